package tests

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

func TestDMZExampleDeploysFromOutsideTheNodesNetwork(t *testing.T) {
	t.Parallel()
	const runner = "127.7.7.7"
	var tenants []map[string]any
	for i, name := range []string{"acme", "globex", "initech"} {
		prefix := fmt.Sprint("127.8.", i, ".")
		tenants = append(tenants, map[string]any{
			"name": name, "vlan": 101 + i, "network": prefix + "0/24", "gateway": prefix + "1", "address": prefix + "10/24",
		})
	}
	sim := pvesim.Test(t, pvesim.Options{})
	sim.SetClientAddress(runner)
	stack := engine.Example(t, nil, "dmz")
	stack.SetConfig(map[string]any{"adminNetworks": []string{runner}, "tenants": tenants})
	useReadmeRole(t, stack, sim, "dmz", "Dmz")
	before := everythingOn(t, sim)

	assert.Empty(t, warningsIn(stack.Preview().Text+stack.Up().Text))

	assert.False(t, sim.FirewallAdmits("pve2", "127.8.0.10", 8006))
	assert.Equal(t, []string{"acme", "globex", "initech"}, sim.LiveVnets("pve3"))
	ids := exported(t, stack)["vmIds"].(map[string]any)
	assert.Len(t, ids, len(tenants))
	for name, id := range ids {
		vm := fmt.Sprint("/nodes/pve1/qemu/", id)
		assert.Contains(t, sim.Get(t, vm+"/config", nil)["net0"], "bridge="+name+",firewall=1")
		assert.Equal(t, "running", sim.Get(t, vm+"/status/current", nil)["status"])
		assert.Subset(t, sim.List(t, vm+"/firewall/rules", nil)[0], map[string]string{"type": "group", "action": "web", "enable": "1"})
	}

	settleAndDestroy(t, stack, sim, before)
	assert.True(t, sim.FirewallAdmits("pve2", "127.8.0.10", 8006))
	assert.Empty(t, sim.LiveVnets("pve3"))
	assert.Empty(t, sim.List(t, "/cluster/firewall/ipset", nil))
}
