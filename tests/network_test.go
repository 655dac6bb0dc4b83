package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

const routerHost = `
resources:
  wan:
    type: proxmox:Bridge
    properties: {node: pve2, name: vmbr1, ports: [eno3], comment: WAN}
  lan:
    type: proxmox:Bridge
    properties: {node: pve2, name: vmbr2, ports: [eno4], vlanAware: true, vlanIds: [10, 20-30]}
  dmz:
    type: proxmox:Bridge
    properties: {node: pve2, name: vmbr3, ports: []}
  iot:
    type: proxmox:Vlan
    properties: {node: pve2, name: eno2.40}
  uplink:
    type: proxmox:NetworkLayout
    properties:
      node: pve1
      bonds:
        bond0: {ports: [eno1, eno2], mode: 802.3ad, hashPolicy: layer3+4}
      bridges:
        vmbr0: {ports: [bond0]}
      vlans:
        vmbr0.10: {ipv4: 198.51.100.1/24}
`

func TestHostNetworkDeploysSettlesAndIsRestored(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	stack := engine.YAML(t, sim.Env(), routerHost)

	stack.Up()

	require.Len(t, sim.Reloads("pve1"), 1)
	assert.Equal(t, "bond0", sim.Reloads("pve1")[0]["vmbr0"]["bridge_ports"])
	assert.Less(t, len(sim.Reloads("pve2")), 4, "interfaces that are created together share a reload")
	assert.Empty(t, stack.Refresh().Changes)
	assert.Empty(t, stack.Preview().Changes)

	stack.Destroy()

	for _, node := range []string{"pve1", "pve2"} {
		assert.Len(t, sim.List(t, "/nodes/"+node+"/network", nil), 5, "four NICs and vmbr0")
		assert.Equal(t, "eno1", sim.Get(t, "/nodes/"+node+"/network/vmbr0", nil)["bridge_ports"])
		assert.False(t, sim.HasStagedNetwork(node))
	}
}
