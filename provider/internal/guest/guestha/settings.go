// Package guestha manages a guest's high availability, and says where Proxmox keeps HA's objects.
//
// Proxmox VE 8 places guests by groups and 9 by node affinity rules. The upgrade turns each group that has members
// into a rule named ha-group-<group>, so on 9 a name stands for either rule.
package guestha

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// HaState is the state that HA keeps a guest in. The schema takes its name from this type.
type HaState string //nolint:revive // See above.

// The states.
const (
	Started  HaState = "started"
	Stopped  HaState = "stopped"
	Disabled HaState = "disabled"
	Ignored  HaState = "ignored"
)

// Values lists the states for the schema.
func (HaState) Values() []infer.EnumValue[HaState] {
	return []infer.EnumValue[HaState]{
		{Name: "Started", Value: Started, Description: "HA keeps the guest running, and restarts it elsewhere if its node fails."},
		{Name: "Stopped", Value: Stopped, Description: "HA keeps the guest stopped, and still moves it off a failed node."},
		{Name: "Disabled", Value: Disabled, Description: "HA stops the guest and never moves it. This also clears the error state."},
		{Name: "Ignored", Value: Ignored, Description: "HA leaves the guest alone, and keeps its settings."},
	}
}

// Settings is the ha input of a guest. Its keys are those of the HA resource and the guest's own rule on Proxmox VE 9.
type Settings struct {
	State       *HaState       `pulumi:"state,optional" pve:"state" as:"haState" default:"started"`
	Nodes       map[string]int `pulumi:"nodes,optional" pve:"nodes" as:"haNodes"`
	Strict      *bool          `pulumi:"strict,optional" pve:"strict" default:"0"`
	Group       *string        `pulumi:"group,optional" pve:"group" as:"configID"`
	Failback    *bool          `pulumi:"failback,optional" pve:"failback" default:"1"`
	MaxRestart  *int           `pulumi:"maxRestart,optional" pve:"max_restart" default:"1" range:"0.."`
	MaxRelocate *int           `pulumi:"maxRelocate,optional" pve:"max_relocate" default:"1" range:"0.."`
	Comment     *string        `pulumi:"comment,optional" pve:"comment" as:"line"`
}

var table = settings.NewTable[Settings](dialect)

// Annotate describes the settings in the schema.
func (s *Settings) Annotate(a infer.Annotator) {
	a.SetToken("index", "GuestHa")
	a.Describe(s, "How high availability manages a guest. The same settings work on Proxmox VE 8 and 9.")
	a.Describe(&s.State, "The state that HA keeps the guest in. Default: `started`.")
	a.Describe(&s.Nodes, "Preferred nodes, each with a priority from 0 to 1000; the highest that is online wins. "+
		"It becomes a group (on 8) or a node affinity rule (on 9) of the guest's own. Cannot be combined with `group`.")
	a.Describe(&s.Strict, "Whether the guest may run only on `nodes`. Default: false.")
	a.Describe(&s.Group, "An existing HA group (on 8) or node affinity rule (on 9) to join. Cannot be combined with `nodes`.")
	a.Describe(&s.Failback, "Whether the guest moves back when a node of higher priority returns. On 8 it needs `nodes`. Default: true.")
	a.Describe(&s.MaxRestart, "How often a failed start is tried again on the same node. Default: 1.")
	a.Describe(&s.MaxRelocate, "How many other nodes are tried after that. Default: 1.")
	a.Describe(&s.Comment, "A one-line note on the HA entry. Default: none.")
}

// Validate checks a guest's ha input.
func Validate(v *lifecycle.Validation) {
	table.Validate(v, "ha")
	declared := v.Inputs.Sub("ha")
	if declared.Has("nodes") && declared.Has("group") {
		v.Fail("ha.group", "set either nodes or group: a group already says which nodes it prefers")
	}
	if declared.Has("strict") && !declared.Has("nodes") {
		v.Fail("ha.strict", "strict needs nodes; for a group, set it on the HaGroup or HaRule")
	}
}

// Preview reports what would keep a guest's ha input from being applied.
func Preview(c *preflight.Checker, declared lifecycle.Tree) {
	for _, need := range needs {
		c.Privilege(need.On, need.Privilege, "manage HA")
	}
	for _, node := range declared.Sub("nodes").Keys() {
		c.Node(node)
	}
	version, known := c.Version()
	if known && !UsesRules(version) && declared.Has("group") && declared.Has("failback") {
		c.Fail("%v", errFailbackNeedsNodes)
	}
}
