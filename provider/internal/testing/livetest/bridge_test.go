package livetest

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

func (l *liveRun) networkPath(parts ...any) string {
	return pve.Path(append([]any{"nodes", l.node, "network"}, parts...)...)
}

// testBridge gives the bridge no port and no address, so that it carries nothing of the node's.
func testBridge(l *liveRun) {
	l.needSetting(l.newBridge, "NEW_BRIDGE", "an unused name such as vmbr99, if the node's network may be reloaded")
	l.needPrivileges("/nodes/"+l.node, "Sys.Audit", "Sys.Modify")
	l.needPrivileges("/sdn/zones/localnetwork/"+l.newBridge, "SDN.Use")
	applied := func() pve.Values {
		var interfaces []pve.Values
		staged, err := l.read(l.networkPath(), nil, &interfaces)
		require.NoError(l, err)
		require.Empty(l, staged)
		return find(interfaces, "iface", l.newBridge)
	}
	if staged, err := l.read(l.networkPath(), nil, new([]pve.Values)); err == nil && staged != "" {
		l.Skipf("node %s has staged network changes, which a reload would put live", l.node)
	}

	l.usedBridge = true
	bridge := l.create("Bridge", "bridge", props{"node": l.node, "name": l.newBridge, "comment": l.name("bridge")})
	assert.Subset(l, applied(), pve.Values{"type": "bridge", "active": "1", "comments": l.name("bridge") + "\n"})

	bridge.update("change the MTU and the comment", props{"mtu": 1400, "comment": l.name("changed")})
	assert.Subset(l, applied(), pve.Values{"mtu": "1400", "comments": l.name("changed") + "\n"})

	l.requireImportable(bridge)

	bridge.destroy()
	assert.Nil(l, applied())
}
