package ha

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/guestha"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// HaAffinity says whether guests share a node. The schema takes its name from this type.
type HaAffinity string //nolint:revive // See above.

// The affinities.
const (
	Together HaAffinity = "together"
	Apart    HaAffinity = "apart"
)

// Values lists the affinities for the schema.
func (HaAffinity) Values() []infer.EnumValue[HaAffinity] {
	return []infer.EnumValue[HaAffinity]{
		{Name: "Together", Value: Together, Description: "The guests run on the same node (Proxmox's `positive`)."},
		{Name: "Apart", Value: Apart, Description: "Each guest runs on a different node (Proxmox's `negative`)."},
	}
}

// Rule is the HaRule resource.
type Rule struct {
	section.Resource[RuleArgs, RuleArgs]
}

// RuleArgs are the inputs of a HaRule.
type RuleArgs struct {
	Name     string         `pulumi:"name" pve:"rule" as:"configID"`
	VMIDs    []int          `pulumi:"vmIds" pve:"resources" as:"[]vmid" is:"members"`
	Nodes    map[string]int `pulumi:"nodes,optional" pve:"nodes" as:"haNodes"`
	Strict   *bool          `pulumi:"strict,optional" pve:"strict" default:"0"`
	Affinity *HaAffinity    `pulumi:"affinity,optional" pve:"affinity" as:"haAffinity"`
	Enabled  *bool          `pulumi:"enabled,optional" pve:"disable" as:"disable"`
	Comment  *string        `pulumi:"comment,optional" pve:"comment" as:"line"`
}

// Spec implements section.Args.
func (RuleArgs) Spec() section.Spec {
	spec := guestha.RuleSpec()
	spec.Store, spec.Unsupported, spec.ExampleID = ruleStore{spec.Store}, rulesUnsupported, "databases"
	// Proxmox deletes a rule with its last guest.
	spec.Recreate = true
	return spec
}

// Annotate describes the resource.
func (r *Rule) Annotate(a infer.Annotator) {
	a.SetToken("index", "HaRule")
	a.Describe(r, "An HA rule: with `nodes`, the nodes that guests prefer; with `affinity`, guests to keep together or apart. "+
		"Proxmox VE 9 only; on 8 use `HaGroup`, or a guest's `ha.nodes`, which works on both. Import it by name.")
}

// Annotate describes the inputs.
func (r *RuleArgs) Annotate(a infer.Annotator) {
	a.Describe(&r.Name, "The rule's name. Changing it replaces the rule.")
	a.Describe(&r.VMIDs, "The VMs and containers, which must have `ha` set: at least one with `nodes`, and two with `affinity`. "+
		"Guests that join by hand or through their `ha.group` are left alone.")
	a.Describe(&r.Nodes, "The nodes, each with a priority from 0 to 1000; the highest that is online wins. Set this or `affinity`.")
	a.Describe(&r.Strict, "Whether the guests may run only on `nodes`. Default: false.")
	a.Describe(&r.Affinity, "Whether to keep the guests together or apart. Set this or `nodes`.")
	a.Describe(&r.Enabled, "Whether the rule is in force. Default: true.")
	a.Describe(&r.Comment, "A one-line note in ASCII, as Proxmox garbles other text here. Default: none.")
}

// Proxmox percent-decodes the comment of a rule as it arrives.
var garbledInRules = regexp.MustCompile(`[^\x00-\x7f]|%[0-9A-Fa-f]{2}`)

// Validate implements section.Validator.
func (r RuleArgs) Validate(v *lifecycle.Validation) {
	if garbledInRules.MatchString(v.Inputs.Text("comment")) {
		v.Fail("comment", "Proxmox garbles a rule's comment unless it is ASCII without percent escapes such as %%20")
	}
	byNodes := v.Inputs.Has("nodes")
	if byNodes == v.Inputs.Has("affinity") {
		v.Fail("nodes", "set either nodes, to prefer some nodes, or affinity, to keep guests together or apart")
	}
	if v.Inputs.Has("strict") && !byNodes {
		v.Fail("strict", "strict needs nodes; an affinity is always strict")
	}
	switch guests := len(slices.Compact(slices.Sorted(slices.Values(r.VMIDs)))); {
	case !v.Inputs.Known("vmIds"):
	case guests == 0:
		v.Fail("vmIds", "list at least one guest: Proxmox cannot store an empty rule")
	case guests == 1 && !byNodes:
		v.Fail("vmIds", "list at least two guests to keep together or apart")
	}
}

// Compare also replaces the rule for another kind. Two rules about the same guests may conflict, so the old one goes first.
func (r *Rule) Compare(d *lifecycle.Diff, state, args RuleArgs) {
	r.Resource.Compare(d, state, args)
	if d.Old.Has("nodes") != d.New.Has("nodes") {
		d.Force("affinity")
		d.Replace("affinity")
	}
	d.DeleteFirst = true
}

// Preview implements section.Previewer.
func (r RuleArgs) Preview(_ context.Context, _ *section.Object, check *preflight.Checker) error {
	checkNodes(check, r.Nodes)
	return nil
}

// ruleStore writes what Proxmox wants beyond the inputs: the rule's type, and whether each guest is a VM or a container.
type ruleStore struct{ section.Store }

func (s ruleStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	version, err := o.API.Version(ctx)
	if err == nil {
		err = rulesUnsupported(version, o.ID(), false)
	}
	if err != nil {
		return nil, err
	}
	return s.Store.Read(ctx, o)
}

func (s ruleStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	values["type"] = guestha.NodeAffinity
	if values["affinity"] != "" {
		values["type"] = guestha.ResourceAffinity
	}
	if err := nameGuests(ctx, o.API, values); err != nil {
		return err
	}
	err := s.Store.Create(ctx, o, values)
	if !pve.Mentions(err, tooFewNodes) {
		return err
	}
	// Proxmox counts the nodes that HA's manager knows, and that starts only some seconds after the cluster's first HA guest is added.
	nodes, nodesErr := o.API.Nodes(ctx)
	if nodesErr != nil || len(pve.SplitList(values["resources"])) > len(nodes) {
		return err
	}
	return pve.Await(ctx, pve.Wait{
		What: "HA's manager to know the cluster's nodes", Timeout: 2 * time.Minute, Advice: "Look at `ha-manager status`.",
		Poll: func(ctx context.Context) (bool, string, error) {
			err := s.Store.Create(ctx, o, values)
			if pve.Mentions(err, tooFewNodes) {
				return false, err.Error(), nil
			}
			return err == nil, "", err
		},
	})
}

const tooFewNodes = "more resources than available nodes"

func (s ruleStore) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	if err := nameGuests(ctx, o.API, writes); err != nil {
		return err
	}
	return s.Store.Update(ctx, o, live, writes)
}

// nameGuests turns the VMIDs among the writes into the ids of HA resources.
func nameGuests(ctx context.Context, api *pve.Client, writes settings.Config) error {
	guests := pve.SplitList(writes["resources"])
	if len(guests) == 0 {
		return nil
	}
	ids, err := guestha.ResourceIDs(ctx, api)
	if err != nil {
		return err
	}
	for i, vmid := range guests {
		if ids[vmid] == "" {
			return fmt.Errorf(`guest %s is not under HA; give it an ha input, such as {state: "started"}`, vmid)
		}
		guests[i] = ids[vmid]
	}
	writes["resources"] = strings.Join(guests, ",")
	return nil
}
