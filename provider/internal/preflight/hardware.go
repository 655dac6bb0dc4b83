package preflight

import (
	"context"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// CPUType checks that a node knows a CPU model.
func (c *Checker) CPUType(node, name string) {
	// Proxmox still takes these, although it no longer lists them.
	if name == "" || strings.HasPrefix(name, "Icelake-Client") || !c.Node(node) {
		return
	}
	models, ok := c.list("CPU types of node "+node, pve.Path("nodes", node, "capabilities", "qemu", "cpu"), "name")
	switch {
	case !ok || len(models) == 0 || slices.Contains(models, name):
	case strings.HasPrefix(name, "custom-"):
		c.Warn("cpu.type: node %s has no CPU type %q, or %s may not see it", node, name, c.cluster.API.Identity())
	default:
		c.Fail("cpu.type: node %s has no CPU type %q; %s", node, name, choices(name, models))
	}
}

// CPUs checks that a node can run a VM with so many CPUs. Only a VM that starts is sure to fail.
func (c *Checker) CPUs(node string, count int, starts bool) {
	nodes, _ := look(c, "nodes", c.cluster.API.Nodes)
	for _, listed := range nodes {
		if listed.Name == node && listed.CPUs > 0 && count > listed.CPUs {
			c.failIf(starts, "cpu.cores: node %s has %d CPUs, so it cannot start a VM with %d (sockets times cores)", node, listed.CPUs, count)
		}
	}
}

// Mapping checks that a resource mapping of a kind ("pci", "usb" or "dir") has an entry for a node.
func (c *Checker) Mapping(node, kind, id string, starts bool) {
	if id == "" || c.IsExpected(Kind("/cluster/mapping/"+kind), id) ||
		!c.sees("/mapping/"+kind+"/"+id, "Mapping.Use", "Mapping.Audit", "Mapping.Modify") {
		return
	}
	type mapping struct {
		ID  pve.String
		Map []pve.String
	}
	mappings, ok := look(c, kind+" mappings", func(ctx context.Context) (rows []mapping, err error) {
		err = c.cluster.API.Get(ctx, pve.Path("cluster", "mapping", kind), nil, &rows)
		return rows, err
	})
	var ids, nodes []string
	for _, row := range mappings {
		ids = append(ids, string(row.ID))
		for _, entry := range row.Map {
			if string(row.ID) == id {
				nodes = append(nodes, propstr.Parse(string(entry), "")["node"])
			}
		}
	}
	switch {
	case !ok:
	case !slices.Contains(ids, id):
		c.failIf(starts, "%s mapping %q does not exist, so the VM cannot start; %s", kind, id, choices(id, ids))
	case node != "" && !slices.Contains(nodes, node):
		c.failIf(starts, "%s mapping %q has no entry for node %s, only for %s, so the VM cannot start there", kind, id, node, listing(nodes))
	}
}

func (c *Checker) failIf(sure bool, format string, args ...any) {
	if sure {
		c.Fail(format, args...)
	} else {
		c.Warn(format, args...)
	}
}
