package ha

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/entry"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// HaAffinity says whether guests share a node. The schema takes its name from this type.
type HaAffinity string //nolint:revive // See above.

// The affinities.
const (
	Together HaAffinity = "together"
	Apart    HaAffinity = "apart"
)

var proxmoxAffinities = map[HaAffinity]string{Together: "positive", Apart: "negative"}

// Values lists the affinities for the schema.
func (HaAffinity) Values() []infer.EnumValue[HaAffinity] {
	return []infer.EnumValue[HaAffinity]{
		{Name: "Together", Value: Together, Description: "The guests run on the same node (Proxmox's `positive`)."},
		{Name: "Apart", Value: Apart, Description: "Each guest runs on a different node (Proxmox's `negative`)."},
	}
}

// Rule is the HaRule resource.
type Rule struct {
	lifecycle.Base[RuleArgs, RuleState]
}

// RuleArgs are the inputs of a HaRule.
type RuleArgs struct {
	Name     string         `pulumi:"name"`
	VMIDs    []int          `pulumi:"vmIds"`
	Nodes    map[string]int `pulumi:"nodes,optional"`
	Strict   *bool          `pulumi:"strict,optional"`
	Affinity *HaAffinity    `pulumi:"affinity,optional"`
	Enabled  *bool          `pulumi:"enabled,optional"`
	Comment  *string        `pulumi:"comment,optional"`
}

// RuleState are the outputs of a HaRule.
type RuleState struct{ RuleArgs }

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

// Validate checks the inputs.
func (*Rule) Validate(v *lifecycle.Validation, args RuleArgs) {
	validateName(v, "name")
	validateNodes(v, "nodes", args.Nodes)
	validateComment(v, "comment")
	if garbledInRules.MatchString(entry.Value(args.Comment, "")) {
		v.Fail("comment", "Proxmox garbles a rule's comment unless it is ASCII without percent escapes such as %%20")
	}
	byNodes := v.Inputs.Has("nodes")
	if byNodes == v.Inputs.Has("affinity") {
		v.Fail("nodes", "set either nodes, to prefer some nodes, or affinity, to keep guests together or apart")
	}
	if v.Inputs.Has("strict") && !byNodes {
		v.Fail("strict", "strict needs nodes; an affinity is always strict")
	}
	switch guests := len(entry.ObservedSet(nil, args.VMIDs)); {
	case !v.Inputs.Known("vmIds"):
	case guests == 0:
		v.Fail("vmIds", "list at least one guest: Proxmox cannot store an empty rule")
	case guests == 1 && !byNodes:
		v.Fail("vmIds", "list at least two guests to keep together or apart")
	}
}

// Compare replaces the rule for another name or kind. Two rules about the same guests may conflict, so the old one goes first.
func (*Rule) Compare(d *lifecycle.Diff, _ RuleState, _ RuleArgs) {
	d.Same("vmIds", lifecycle.SameSet)
	d.Replace("name")
	if d.Old.Has("nodes") != d.New.Has("nodes") {
		d.Force("affinity")
		d.Replace("affinity")
	}
	d.DeleteFirst = true
}

var errNoRules = errors.New("HA rules need Proxmox VE 9. On 8, use a HaGroup or each guest's ha.nodes; " +
	"to keep guests apart there, give them different nodes")

func ruleEntry(api *pve.Client, name string) entry.Entry {
	return sectionEntry(api, "HA rule", "HaRule", rulesPath, name)
}

// connectForRules refuses a cluster that has no rules.
func connectForRules(ctx context.Context) (*pve.Client, error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return nil, err
	}
	rules, err := usesRules(ctx, c.API)
	if err == nil && !rules {
		err = errNoRules
	}
	return c.API, err
}

func (r RuleArgs) preview(ctx context.Context) error {
	c, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	if version, known := preflight.New(ctx, c).Version(); known && !version.AtLeast(9, 0) {
		return errNoRules
	}
	return ruleEntry(c.API, r.Name).Preview(ctx, c, func(check *preflight.Checker) { Preflight(check, Settings{Nodes: r.Nodes}) })
}

func vmidOf(sid string) int {
	_, id, _ := strings.Cut(sid, ":")
	vmid, _ := strconv.Atoi(id)
	return vmid
}

// resourceIDs finds out which guests are VMs and which are containers.
func resourceIDs(ctx context.Context, api *pve.Client, vmids []int) ([]string, error) {
	var resources []section
	if err := api.Get(ctx, resourcesPath, nil, &resources); err != nil {
		return nil, err
	}
	sids := make([]string, len(vmids))
	for i, vmid := range vmids {
		at := slices.IndexFunc(resources, func(resource section) bool { return vmidOf(resource["sid"]) == vmid })
		if at < 0 {
			return nil, fmt.Errorf("guest %d is not under HA; give it an ha input, such as {state: \"started\"}", vmid)
		}
		sids[i] = resources[at]["sid"]
	}
	return sids, nil
}

// options returns what to write to the live rule, which is nil if the rule is missing.
func (r RuleArgs) options(ctx context.Context, live section, joining, leaving []string) options {
	request, want := lifecycle.Current(ctx), withMembers(live, joining, leaving)
	set := func(input, key, value string) {
		if request.Manages(input) || request.Dropped(input) || live == nil {
			want[key] = value
		}
	}
	if r.Affinity != nil {
		set("affinity", "affinity", proxmoxAffinities[*r.Affinity])
	} else {
		set("strict", "strict", formatFlag(entry.Value(r.Strict, false)))
		if !maps.Equal(live.nodes(), r.Nodes) {
			set("nodes", "nodes", formatNodes(r.Nodes))
		}
	}
	// Proxmox ignores disable=0, so the key has to go.
	set("enabled", "disable", map[bool]string{false: "1"}[entry.Value(r.Enabled, true)])
	set("comment", "comment", strings.TrimSpace(entry.Value(r.Comment, "")))
	if live == nil {
		want["type"] = map[bool]string{true: nodeAffinity, false: resourceAffinity}[r.Affinity == nil]
	}
	return want
}

// Create makes the rule.
func (*Rule) Create(ctx context.Context, req infer.CreateRequest[RuleArgs]) (infer.CreateResponse[RuleState], error) {
	args := req.Inputs
	response := infer.CreateResponse[RuleState]{ID: args.Name, Output: RuleState{args}}
	if req.DryRun {
		return response, args.preview(ctx)
	}
	api, err := connectForRules(ctx)
	if err != nil {
		return response, err
	}
	sids, err := resourceIDs(ctx, api, args.VMIDs)
	if err != nil {
		return response, err
	}
	params := args.options(ctx, nil, sids, nil).differences(nil)
	params["rule"] = args.Name
	return response, ruleEntry(api, args.Name).Create(ctx, api, pve.Call{Method: "POST", Path: rulesPath, Params: params})
}

// Update changes the rule, and makes it again if Proxmox deleted it with its last guest.
func (*Rule) Update(ctx context.Context, req infer.UpdateRequest[RuleArgs, RuleState]) (infer.UpdateResponse[RuleState], error) {
	args := req.Inputs
	response := infer.UpdateResponse[RuleState]{Output: RuleState{args}}
	if req.DryRun {
		return response, args.preview(ctx)
	}
	api, err := connectForRules(ctx)
	if err != nil {
		return response, err
	}
	request := lifecycle.Current(ctx)
	var joining, leaving []string
	if request.Manages("vmIds") {
		if joining, err = resourceIDs(ctx, api, args.VMIDs); err != nil {
			return response, err
		}
		for _, vmid := range req.State.VMIDs {
			if !request.Imported {
				leaving = append(leaving, fmt.Sprintf("vm:%d", vmid), fmt.Sprintf("ct:%d", vmid))
			}
		}
	}
	return response, editRule(ctx, api, req.ID, func(live section) (options, error) {
		return args.options(ctx, live, joining, leaving), nil
	})
}

// Read reads the rule. Of its guests it reports only the declared ones.
func (*Rule) Read(ctx context.Context, req infer.ReadRequest[RuleArgs, RuleState]) (infer.ReadResponse[RuleArgs, RuleState], error) {
	api, err := connectForRules(ctx)
	var live section
	if err == nil {
		err = api.Get(ctx, sectionPath(rulesPath, req.ID), nil, &live)
	}
	if err != nil {
		return entry.Unread(ctx, req, err)
	}
	all, declared := lifecycle.Current(ctx).Imported, req.Inputs
	var vmids []int
	for _, sid := range live.members() {
		if all || slices.Contains(declared.VMIDs, vmidOf(sid)) {
			vmids = append(vmids, vmidOf(sid))
		}
	}
	args := RuleArgs{
		Name: req.ID, VMIDs: entry.ObservedSet(declared.VMIDs, vmids), Nodes: live.nodes(),
		Strict:  entry.Observed(all, declared.Strict, live.isStrict(), false),
		Enabled: entry.Observed(all, declared.Enabled, !live.flag("disable", false), true),
		Comment: entry.ObservedText(all, declared.Comment, live["comment"]),
	}
	for affinity, name := range proxmoxAffinities {
		if live["type"] == resourceAffinity && live["affinity"] == name {
			args.Affinity = &affinity
		}
	}
	return infer.ReadResponse[RuleArgs, RuleState]{ID: req.ID, Inputs: args, State: RuleState{args}}, nil
}

// Delete removes the rule. Its guests stay under HA.
func (*Rule) Delete(ctx context.Context, req infer.DeleteRequest[RuleState]) (infer.DeleteResponse, error) {
	api, err := connectForRules(ctx)
	if err == nil {
		err = remove(ctx, api, rulesPath, req.ID, "delete HA rule "+req.ID)
	}
	return infer.DeleteResponse{}, err
}
