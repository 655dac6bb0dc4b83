package network_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

var bonded = props{
	"node":    "pve1",
	"bonds":   props{"bond0": props{"ports": []string{"eno1", "eno2"}, "mode": "802.3ad"}},
	"bridges": props{"vmbr0": props{"ports": []string{"bond0"}}},
}

func TestManagementBridgeMovesOntoABondAndBackInOneReloadEach(t *testing.T) {
	l := newLab(t)
	layout, before := l.Resource("NetworkLayout", "uplink"), live(l, "vmbr0")

	assert.Empty(t, layout.Up(bonded).Preview.Warnings)

	networks := l.Reloads("pve1")
	require.Len(t, networks, 1)
	assert.Equal(t, "eno1 eno2", networks[0]["bond0"]["slaves"])
	assert.Subset(t, networks[0]["vmbr0"], map[string]string{
		"bridge_ports": "bond0", "cidr": before["cidr"], "gateway": before["gateway"], "method": "static",
	})
	layout.RequireSettled(bonded)

	layout.Destroy()

	assert.Equal(t, 2, reloads(l))
	assert.Nil(t, live(l, "bond0"))
	assert.Equal(t, before, live(l, "vmbr0"))
}

func TestBondOnAUsedPortPointsToTheLayout(t *testing.T) {
	l := newLab(t)
	result, err := l.Resource("Bond", "uplink").TryUp(on("bond0", props{"ports": []string{"eno1", "eno2"}, "mode": "802.3ad"}))

	require.ErrorContains(t, err, "NetworkLayout")
	assert.Contains(t, result.Preview.Warnings, "the port eno1: on pve1 it belongs to vmbr0")
	assert.Nil(t, live(l, "bond0"))
	assert.Zero(t, reloads(l))
}

func TestManagementAddressMovesOntoAVlanAndBack(t *testing.T) {
	l := newLab(t)
	layout, before := l.Resource("NetworkLayout", "management"), live(l, "vmbr0")
	tagged := props{
		"node":    "pve1",
		"bridges": props{"vmbr0": props{"vlanAware": true, "ipv4": ""}},
		"vlans":   props{"vmbr0.10": props{"ipv4": before["cidr"], "gateway4": before["gateway"]}},
	}

	layout.Up(tagged)

	assert.Equal(t, 1, reloads(l))
	assert.Empty(t, live(l, "vmbr0")["cidr"]+live(l, "vmbr0")["gateway"])
	assert.Equal(t, before["gateway"], live(l, "vmbr0.10")["gateway"])
	layout.RequireSettled(tagged)

	layout.Destroy()
	assert.Equal(t, before, live(l, "vmbr0"))
	assert.Nil(t, live(l, "vmbr0.10"))
}

func TestBridgesSwapPortsAndTheStackChangesItsMTU(t *testing.T) {
	l := newLab(t)
	layout := l.Resource("NetworkLayout", "lans")
	program := func(first, second string, mtu int) props {
		return props{
			"node":    "pve1",
			"bridges": props{"vmbr1": props{"ports": []string{first}, "mtu": mtu}, "vmbr2": props{"ports": []string{second}}},
			"vlans":   props{"vmbr1.7": props{"mtu": mtu}},
		}
	}
	layout.Up(program("eno2", "eno3", 1500))

	layout.Up(program("eno3", "eno2", 1400))

	assert.Equal(t, 2, reloads(l))
	assert.Subset(t, live(l, "vmbr1"), map[string]string{"bridge_ports": "eno3", "mtu": "1400"})
	assert.Equal(t, "eno2", live(l, "vmbr2")["bridge_ports"])
	assert.Equal(t, "1400", live(l, "vmbr1.7")["mtu"])
}

func TestWhatLeavesALayoutIsRestoredOrDeleted(t *testing.T) {
	l := newLab(t)
	stageBridge(l, "vmbr1", pvesim.Params{"comments": "theirs", "cidr": "198.51.100.1/24"})
	applyByHand(l)
	layout := l.Resource("NetworkLayout", "lans")
	bridges := func(all props) props { return props{"node": "pve1", "bridges": all} }
	layout.Up(bridges(props{"vmbr1": props{"comment": "ours", "mtu": 1400}, "vmbr2": props{}, "vmbr3": props{}}))

	layout.Up(bridges(props{"vmbr1": props{"mtu": 1400}, "vmbr2": props{}}))
	assert.Equal(t, "theirs\n", live(l, "vmbr1")["comments"])
	assert.Nil(t, live(l, "vmbr3"))

	stageEdit(l, "vmbr1", pvesim.Params{"cidr": "198.51.100.2/24"})
	applyByHand(l)
	layout.Destroy()
	assert.Empty(t, live(l, "vmbr1")["mtu"])
	assert.Equal(t, "198.51.100.2/24", live(l, "vmbr1")["cidr"], "never set by the layout, so not its to restore")
	assert.Nil(t, live(l, "vmbr2"))
}

func TestLayoutRemakesAMemberDeletedByHand(t *testing.T) {
	l := newLab(t)
	layout, program := l.Resource("NetworkLayout", "lans"), props{"node": "pve1", "bridges": props{"vmbr1": props{}, "vmbr2": props{}}}
	layout.Up(program)
	layout.RequireSettled(program)
	l.Do(t, "DELETE", networkPath+"/vmbr2", nil)
	applyByHand(l)

	assert.Equal(t, []string{"bridges.vmbr2"}, layout.Refresh().Changes)
	assert.Equal(t, providertest.Update, layout.Up(program).Action)
	assert.NotNil(t, live(l, "vmbr2"))
}

func TestImportedLayoutLeavesItsInterfacesBehind(t *testing.T) {
	l := newLab(t)
	l.Resource("NetworkLayout", "first").Up(bonded)
	l.ClearRequests()
	layout := l.Resource("NetworkLayout", "second")

	layout.RequireSettled(layout.Import("pve1/bond0,vmbr0"))
	layout.Destroy()

	assert.Empty(t, l.Writes())
}

func TestRefusedMemberTakesTheWholeLayoutBack(t *testing.T) {
	l := newLab(t)
	file := l.InterfacesFile("pve1")

	_, err := l.Resource("NetworkLayout", "uplink").TryApply(with(bonded, props{"vlans": props{"vmbr0.9": props{"mtu": 9000}}}))

	require.ErrorContains(t, err, "MTU cannot exceed")
	assert.Nil(t, live(l, "bond0"))
	assert.Equal(t, file, l.InterfacesFile("pve1"))
}
