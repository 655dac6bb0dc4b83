package pvesim

import (
	"maps"
	"slices"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sdnapi"
)

// SDNBehavior is what goes wrong with SDN on a node, from its next network reload on. The zero value is a healthy node.
// To fail just the next reloads, use [Sim.DisturbReloads]. An apply ends OK in all these cases.
type SDNBehavior struct {
	// NoDnsmasq fails every reload while any zone has DHCP, as on a host without that package.
	NoDnsmasq bool
	// FailingVnets are left out by a reload that otherwise succeeds. They get the status error, with this
	// message or, if it is empty, the one that Proxmox gives.
	FailingVnets map[string]string
	// ReloadDelay makes an apply go on without the node, whose reload begins this much later. Until then its vnets are pending.
	ReloadDelay time.Duration
}

// SetSDNBehavior replaces a node's behavior.
func (s *Sim) SetSDNBehavior(node string, behavior SDNBehavior) {
	behavior.FailingVnets = maps.Clone(behavior.FailingVnets)
	s.onNode(node, func(*core.Node) { sdnapi.NodeOf(s.cluster, node).Behavior = sdnapi.Behavior(behavior) })
}

// LiveVnets lists the vnets that are up on a node, so that a guest can use them.
func (s *Sim) LiveVnets(node string) (vnets []string) {
	s.onNode(node, func(n *core.Node) { vnets = slices.Sorted(maps.Keys(n.Vnets)) })
	return vnets
}

// SDNState says where the SDN configuration stands.
type SDNState struct {
	// Staged is whether any edit, of fabrics too, waits for an apply.
	Staged bool
	// Locked is whether somebody holds the lock.
	Locked bool
	// Applies counts the applies that committed the configuration.
	Applies int
}

// SDNState returns the state of the SDN configuration.
func (s *Sim) SDNState() (state SDNState) {
	c := s.cluster
	c.Do(func() {
		state = SDNState{Staged: sdnapi.HasStaged(c), Locked: sdnapi.Locked(c), Applies: sdnapi.Applies(c)}
	})
	return state
}
