// Package ha manages high availability: a guest's ha input, and the HaGroup and HaRule resources.
//
// Proxmox VE 8 places guests by groups and 9 by node affinity rules. The upgrade turns each group that has members
// into a rule named ha-group-<group>, so on 9 a name stands for either rule.
package ha

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/entry"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
)

// HaState is the state that HA keeps a guest in. The schema takes its name from this type.
type HaState string //nolint:revive // See above.

// State is HaState.
type State = HaState

// The states.
const (
	Started  State = "started"
	Stopped  State = "stopped"
	Disabled State = "disabled"
	Ignored  State = "ignored"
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

// Settings is the ha input of a guest. A nil field is not declared.
type Settings struct {
	State       *State         `pulumi:"state,optional"`
	Nodes       map[string]int `pulumi:"nodes,optional"`
	Strict      *bool          `pulumi:"strict,optional"`
	Group       *string        `pulumi:"group,optional"`
	Failback    *bool          `pulumi:"failback,optional"`
	MaxRestart  *int           `pulumi:"maxRestart,optional"`
	MaxRelocate *int           `pulumi:"maxRelocate,optional"`
	Comment     *string        `pulumi:"comment,optional"`
}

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

const maxPriority = 1000

var (
	configID = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]+$`)
	nodeName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?$`)
	oneLine  = regexp.MustCompile(`^[^\r\n]*$`)
)

// Validate checks the settings found at path among a guest's inputs.
func Validate(v *lifecycle.Validation, path string, s Settings) {
	declared := v.Inputs.Sub(strings.Split(path, ".")...)
	if declared.Has("nodes") && declared.Has("group") {
		v.Fail(path+".group", "set either nodes or group: a group already says which nodes it prefers")
	}
	if declared.Has("strict") && !declared.Has("nodes") {
		v.Fail(path+".strict", "strict needs nodes; for a group, set it on the HaGroup or HaRule")
	}
	validateNodes(v, path+".nodes", s.Nodes)
	validateName(v, path+".group")
	validateComment(v, path+".comment")
	if entry.Value(s.MaxRestart, 0) < 0 {
		v.Fail(path+".maxRestart", "it cannot be negative")
	}
	if entry.Value(s.MaxRelocate, 0) < 0 {
		v.Fail(path+".maxRelocate", "it cannot be negative")
	}
}

func validateName(v *lifecycle.Validation, path string) {
	entry.Match(v, path, configID, "use a letter followed by at least one more letter, digit, - or _")
}

func validateComment(v *lifecycle.Validation, path string) {
	entry.Match(v, path, oneLine, "HA comments are one line")
}

func validateNodes(v *lifecycle.Validation, path string, nodes map[string]int) {
	if declared, known := v.Inputs.Get(strings.Split(path, ".")...).(lifecycle.Tree); known && len(declared) == 0 {
		v.Fail(path, "name at least one node, as in {pve1: 2, pve2: 1}")
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if !nodeName.MatchString(name) {
			v.Fail(path, "%q is not a node name", name)
		}
		if nodes[name] < 0 || nodes[name] > maxPriority {
			v.Fail(path, "the priority of %s must be from 0 to %d", name, maxPriority)
		}
	}
}

// Preflight adds to a preview what would keep the settings from being applied.
func Preflight(c *preflight.Checker, s Settings) {
	c.Privilege("/", "Sys.Audit", "read the HA configuration")
	c.Privilege("/", "Sys.Console", "change the HA configuration")
	for _, node := range slices.Sorted(maps.Keys(s.Nodes)) {
		c.Node(node)
	}
	if version, known := c.Version(); known && !version.AtLeast(9, 0) && s.Group != nil && s.Failback != nil {
		c.Fail("%v", errFailbackNeedsNodes)
	}
}

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{lifecycle.Resource(&Group{}), lifecycle.Resource(&Rule{})}
}
