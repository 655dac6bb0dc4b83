package guest_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestPlacementSpreadsAndMovesNobodyLater(t *testing.T) {
	inGroupsOfBothKinds(t, 4, func(t *testing.T, g *group) {
		g.start(nil)
		before := g.Lab.Guests()
		assert.ElementsMatch(t, []int{2, 1, 1}, slices.Collect(maps.Values(g.perNode())))

		g.grow(9)
		require.NoError(t, g.apply(nil))
		assert.Equal(t, map[string]int{"pve1": 3, "pve2": 3, "pve3": 3}, g.perNode())
		assert.Subset(t, g.Lab.Guests(), before)
		g.requireSettled(nil)
	})
}

func TestTakingANodeOutDrainsIt(t *testing.T) {
	inGroupsOfBothKinds(t, 6, func(t *testing.T, g *group) {
		mostDown := g.start(props{"placement": props{"spread": "control", "nodes": []any{"pve1", "pve2", "pve3"}}})
		drained := props{"placement": props{"spread": "control", "nodes": []any{"pve1", "pve3"}}}
		require.NoError(t, g.apply(drained))
		assert.Equal(t, map[string]int{"pve1": 3, "pve3": 3}, g.perNode())
		assert.Equal(t, byKind(g.subject, 0, 1), mostDown(), "a VM migrates live")
		g.requireSettled(drained)

		require.NoError(t, g.apply(nil))
		assert.Equal(t, map[string]int{"pve1": 3, "pve3": 3}, g.perNode())
	})
}

func TestPlacementPrefersUnreservedMemory(t *testing.T) {
	inGroup(t, "VirtualMachine", 1, func(t *testing.T, g *group) {
		g.Lab.VM("first").Up(props{"node": "pve1", "memory": 8192, "started": false})
		g.Lab.VM("third").Up(props{"node": "pve3", "memory": 4096, "started": false})
		g.Lab.RefreshStats()
		g.start(props{"placement": props{}})
		assert.Equal(t, "pve2", g.members[0].Node())
	})
}

func TestPlacementPassesOverNodesThatDoNotFit(t *testing.T) {
	inGroupsOfBothKinds(t, 2, func(t *testing.T, g *group) {
		g.addStorage("fast", pvesim.StorageType("lvmthin"), "pve1", "pve2")
		g.addBridge("pve2", "vmbr7")
		g.addBridge("pve3", "vmbr7")
		g.base = providertest.With(g.base, props{"networks": nicOn("vmbr7"), "waitFor": props{}})
		g.base = providertest.With(g.base, g.mainDisk(props{"storage": "fast", "size": "8G"}))

		g.Lab.SetNodeDown("pve2", true)
		err := g.apply(nil)
		require.ErrorContains(t, err, `pve1 lacks the bridge "vmbr7"`)
		require.ErrorContains(t, err, `pve2 is offline; pve3 lacks the storage "fast"`)

		g.Lab.SetNodeDown("pve2", false)
		g.start(nil)
		assert.Equal(t, map[string]int{"pve2": 2}, g.perNode())
	})
}

func TestPlacingManyGuestsSharesItsReads(t *testing.T) {
	inGroup(t, "VirtualMachine", 30, func(t *testing.T, g *group) {
		g.start(nil)
		var listings int
		for _, request := range g.Lab.Requests() {
			if strings.HasSuffix(request.Path, "/network") {
				listings++
			}
		}
		assert.Equal(t, 3, listings, "one for each node")
	})
}
