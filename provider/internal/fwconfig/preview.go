package fwconfig

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// previewed holds the changes that the previews of one provider have planned so far.
type previewed struct {
	mu      sync.Mutex
	changes map[string]change
}

// preview is the checks of one resource.
type preview struct {
	check *preflight.Checker
	// after has the run's changes, this resource's included.
	after *view
}

func (p preview) fresh() *view {
	return &view{ctx: p.after.ctx, api: p.after.api, changes: p.after.changes}
}

// Preview warns of what would do nothing, of names that stand for nothing, and of a lock-out.
// o is one of the cluster's sets, aliases or groups, or the options of the cluster, a node or a vnet.
func Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	c, err := cluster.From(ctx)
	if err != nil || !check.Enabled() {
		return err
	}
	r := lifecycle.Current(ctx)
	in := settings.InputOf(r)
	if !slices.Contains(strings.Split(o.Path(), "/")[1:], "") {
		if in.Live, err = o.Read(ctx); err != nil {
			check.Warn("could not check %s: %v", o, err)
		} else if in.Live == nil && isVnet(o) && !preflight.IsExpected(c, "/cluster/sdn/vnets", o.ID()) {
			check.Warn("vnet %q does not exist. The update fails unless this run creates it first.", o.ID())
		}
	}
	plan := o.Table.Plan(in)
	planned := change{config: plan.Result(in.Live), undecided: len(plan.Undecided) > 0 || err != nil}

	run := cluster.Local[previewed](c)
	run.mu.Lock()
	before := &view{ctx: ctx, api: c.API, changes: run.changes}
	p := preview{check, before.with(o, planned)}
	run.changes = p.after.changes
	run.mu.Unlock()

	items := knownItems(r.Inputs)
	p.checkItems(items, nil)
	if hasSwitch := o.Table.Default("enable") != ""; hasSwitch && err == nil {
		p.checkSwitches(o, planned.config, items, r.Inputs.Known("enabled"))
	} else if hasForward(items) {
		p.checkNftables("")
	}
	if !isVnet(o) {
		warnOfLockOut(check, before, p.after)
	}
	return nil
}

func isVnet(o *section.Object) bool { return strings.Contains(o.Spec.Path, "{vnet}") }

// knownItems returns the rules and entries among the inputs, without the fields that are not known yet.
func knownItems(inputs lifecycle.Tree) (items []settings.Config) {
	rules, _ := inputs.Get(rulesKey).([]any)
	for _, input := range rules {
		tree, _ := input.(lifecycle.Tree)
		rule, _ := encodeRule(tree)
		items = append(items, rule)
	}
	entries, _ := inputs.Get(entriesKey).([]any)
	for _, input := range entries {
		tree, _ := input.(lifecycle.Tree)
		items = append(items, settings.Config{"cidr": tree.Text("cidr")})
	}
	return items
}

func hasForward(rules []settings.Config) bool {
	return slices.ContainsFunc(rules, func(rule settings.Config) bool { return rule["type"] == "forward" && rule["enable"] == "1" })
}

// checkItems checks macros and names. guestHas tells which objects a guest has of its own, and is nil elsewhere.
func (p preview) checkItems(items []settings.Config, guestHas func(reference) bool) {
	checked := map[reference]bool{}
	for _, item := range items {
		if item["macro"] != "" {
			p.checkMacro(item["macro"])
		}
		for _, ref := range referencesIn(item) {
			if checked[ref] || ref.scope == "sdn" || ref.scope != "dc" && guestHas != nil && guestHas(ref) {
				continue
			}
			checked[ref] = true
			if ref.scope == "guest" {
				p.check.Warn("%s %q is named as a guest's own, but there is none of that name; declare it in the guest's firewall",
					ref.kind.noun(), ref.name)
			} else {
				p.checkExists(ref)
			}
		}
	}
}

func (p preview) checkExists(ref reference) {
	v := p.fresh()
	_, made := v.changes[objectPath(Cluster, ref.kind, ref.name)]
	_, unnamed := v.changes[Cluster+"/"+string(ref.kind)+"/"]
	if made || unnamed {
		return
	}
	existing := v.names(Cluster, ref.kind)
	if v.blind || slices.Contains(existing, ref.name) {
		return
	}
	hint, outcome := "", "the update fails"
	if nearest := lifecycle.Nearest(ref.name, existing); nearest != "" {
		hint = fmt.Sprintf("; the nearest is %q", nearest)
	}
	if ref.kind == Groups {
		outcome = "the rule that names it does nothing"
	}
	p.check.Warn("%s %q does not exist%s. Unless this run creates it first, %s.", ref.kind.noun(), ref.name, hint, outcome)
}

func (p preview) checkMacro(name string) {
	var macros []string
	for _, row := range look[[]pve.Values](p.fresh(), Cluster+"/macros") {
		if strings.EqualFold(row["macro"], name) {
			return
		}
		macros = append(macros, row["macro"])
	}
	if nearest := lifecycle.Nearest(name, macros); nearest != "" {
		p.check.Fail("Proxmox has no macro %q; the nearest is %q", name, nearest)
	} else if len(macros) > 0 {
		p.check.Fail("Proxmox has no macro %q; give protocol and destinationPort instead", name)
	}
}

// checkSwitches warns where the rules of the cluster, a node or a vnet will do nothing.
func (p preview) checkSwitches(o *section.Object, options settings.Config, rules []settings.Config, switchKnown bool) {
	if len(rules) > 0 && switchKnown && !isEnabled(o, options) {
		p.check.Warn("these rules will do nothing, since %s is off; set enabled to true", o)
	}
	if baseOf(o) != Cluster && (len(rules) > 0 || isVnet(o) && isEnabled(o, options)) {
		p.checkCluster()
	}
	if hasForward(rules) || isVnet(o) && len(rules) > 0 || options["policy_forward"] == drop {
		p.checkNftables(o.Names["node"])
	}
}

func (p preview) checkCluster() {
	if v := p.fresh(); !v.clusterIsOn() && !v.blind {
		p.check.Warn("this firewall will do nothing while the cluster's is off. Turn that on with a ClusterFirewall, and depend on it")
	}
}

// checkNftables looks at one node, or with "" at all.
func (p preview) checkNftables(only string) {
	nodes, _ := p.after.api.Nodes(p.after.ctx)
	var without []string
	for _, node := range nodes {
		v := p.fresh()
		if node.Online && (only == "" || only == node.Name) && v.options(nodeBase(node.Name))["nftables"] != "1" && !v.blind {
			without = append(without, node.Name)
		}
	}
	if len(without) > 0 {
		p.check.Warn("forward rules and policies will do nothing on %s, since they need nftables; set that in a NodeFirewall, and depend on it",
			some(without))
	}
}
