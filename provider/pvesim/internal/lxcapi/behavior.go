package lxcapi

import (
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

// Everyone stands for all containers where a VMID is expected.
const Everyone = 0

// Behavior is how the system inside a container acts.
type Behavior struct {
	IgnoresShutdown bool
	StartFailure    string
	Addresses       [][]string
}

// Host holds what tests decide about containers.
type Host struct {
	Behaviors map[int]Behavior
}

func behaviorOf(c *core.Cluster, vmid int) Behavior {
	all := core.Extension[Host](c).Behaviors
	if behavior, own := all[vmid]; own {
		return behavior
	}
	return all[Everyone]
}

// counters counts what happened to a container.
type counters struct{ boots, addressQueries int }

func countersOf(g *core.Guest) *counters {
	state, known := g.Runtime.(*counters)
	if !known {
		state = &counters{}
		g.Runtime = state
	}
	return state
}

// Boots counts the starts of a container.
func Boots(g *core.Guest) int { return countersOf(g).boots }

// Keys of Volume.Meta for what is inside a root file system.
const (
	metaPassword  = "root-password"
	metaKeys      = "authorized-keys"
	metaTemplate  = "os-template"
	metaNoNetwork = "no-network"
)

// Contents returns what the container's root file system was given at creation.
func Contents(c *core.Cluster, g *core.Guest) (template, password, keys string) {
	if root := rootOf(c, g); root != nil {
		return root.Meta[metaTemplate], root.Meta[metaPassword], root.Meta[metaKeys]
	}
	return "", "", ""
}

func rootOf(c *core.Cluster, g *core.Guest) *core.Volume {
	root, _ := c.Volume(g.Node, options("rootfs", g.Config["rootfs"])["volume"])
	return root
}
