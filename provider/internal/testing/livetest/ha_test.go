package livetest

import (
	"context"
	"net/http"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

// testHA keeps its guest in the state ignored, so that HA neither starts nor moves it.
func testHA(l *liveRun) {
	l.needSwitch(l.ha, "HA", "a watchdog may be armed, as a cluster's first HA resource does")
	l.needGuests("images")
	l.needPrivileges("/", "Sys.Audit", "Sys.Console")
	version, err := l.API.Version(context.Background())
	require.NoError(l, err)

	vm := l.create("VirtualMachine", "vm", l.vm("vm", props{"started": nil, "ha": props{
		"state": "ignored", "maxRestart": 3, "comment": oddText, "nodes": props{l.node: 2}, "strict": true,
	}}))
	resourcePath := pve.Path("cluster", "ha", "resources", "vm:"+vm.ID)
	assert.Subset(l, l.get(resourcePath, nil), pve.Values{"state": "ignored", "max_restart": "3"})

	vm.update("drop the HA settings", props{"ha": props{"state": "ignored"}})
	assert.NotContains(l, l.get(resourcePath, nil), "comment")
	assert.NotEqual(l, "3", l.get(resourcePath, nil)["max_restart"])

	typeName, collection, strictKey := "HaGroup", haGroups, "restricted"
	program := props{"name": l.name("nodes"), "nodes": props{l.node: 1}, "strict": true, "comment": "a: b; c=d"}
	if version.AtLeast(9, 0) {
		typeName, collection, strictKey = "HaRule", haRules, "strict"
		program["vmIds"] = []any{vm.vmID()}
	}
	l.usedConfig = append(l.usedConfig, collection)
	placement := l.create(typeName, "nodes", program)
	path := collection.at(placement.ID)
	assert.Subset(l, l.get(path, nil), pve.Values{"nodes": l.node + ":1", strictKey: "1", "comment": "a: b; c=d"})

	placement.update("change the priority, and drop the rest", props{"nodes": props{l.node: 5}, "strict": nil, "comment": nil})
	changed := l.get(path, nil)
	assert.Equal(l, l.node+":5", changed["nodes"])
	assert.NotEqual(l, "1", changed[strictKey])
	assert.NotContains(l, changed, "comment")
	l.requireImportable(placement)

	l.byHand("delete "+path, http.MethodDelete, path, nil)
	placement.requireGone()

	l.byHand("take the guest out of HA", http.MethodDelete, resourcePath, nil)
	require.NotEmpty(l, vm.Refresh().Changes)
	vm.apply("put it back", providertest.Update, vm.program)
	assert.Equal(l, "ignored", l.get(resourcePath, nil)["state"])

	sid := "vm:" + vm.ID
	vm.destroyGuest()
	assert.Nil(l, find(l.list("/cluster/ha/resources"), "sid", sid))
}
