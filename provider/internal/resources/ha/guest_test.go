package ha_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestGuestWithPreferredNodesIsUnchangedByTheUpgrade(t *testing.T) {
	t.Parallel()
	f := setUp(t, pvesim.V8, 0)
	vm := f.resource("VirtualMachine")
	inputs := props{"node": "pve1", "vmId": 100, "ha": props{"state": "started", "nodes": props{"pve2": 2, "pve1": 1}, "strict": true}}
	vm.Up(inputs)
	f.awaitService(100, "pve2, started")
	vm.RequireSettled(inputs)
	f.Upgrade()
	vm.RequireSettled(inputs)

	inputs["ha"] = props{"state": "started", "nodes": props{"pve3": 1}}
	assert.Equal(t, providertest.Update, vm.Up(inputs).Action)
	f.awaitService(100, "pve3, started")
	vm.Destroy()
	assert.Empty(t, f.placements())
	assert.Empty(t, f.List(t, "/cluster/ha/resources", nil))
}

func TestPreviewRefusesSettingsThatCannotWork(t *testing.T) {
	t.Parallel()
	f := setUp(t, pvesim.V8, 0)
	for want, settings := range map[string]props{
		"either nodes or group": {"nodes": props{"pve1": 1}, "group": "web"},
		"strict needs nodes":    {"group": "web", "strict": true},
		"the least is 0":        {"maxRestart": -1},
		"use a letter":          {"group": "1st"},
		"use one of started":    {"state": "running"},
		"needs ha.nodes":        {"group": "web", "failback": false},
	} {
		_, err := f.resource("VirtualMachine").TryPreview(props{"node": "pve1", "ha": settings})
		assert.ErrorContains(t, err, want)
	}
}

func TestForcedReplacementWarnsOnlyOfAnUndeclaredHAResource(t *testing.T) {
	t.Parallel()
	f := setUp(t, pvesim.V9, 0)
	inputs := props{"node": "pve1", "vmId": 100, "ha": props{"state": "started"}}
	f.resource("VirtualMachine").Up(inputs)
	f.awaitService(100, "pve1, started")

	// Under --replace the provider sees no earlier state, as with a new resource.
	warnings := f.resource("VirtualMachine").Preview(inputs).Warnings
	assert.Contains(t, warnings, "exists, under the same name")
	assert.NotContains(t, warnings, "its HA resource")

	delete(inputs, "ha")
	assert.Contains(t, f.resource("VirtualMachine").Preview(inputs).Warnings, "its HA resource")
}
