package guestha

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// withRules is Converge for Proxmox VE 9.
func (c *change) withRules(ctx context.Context) error {
	target, err := c.targetRule(ctx)
	if err != nil {
		return err
	}
	if c.live == nil {
		// A rule needs the resource, but HA should not start the guest before it knows where.
		var meanwhile settings.Config
		if target != "" && c.now.Has("state") {
			meanwhile = settings.Config{"state": string(Ignored)}
		}
		if err := c.writeResource(ctx, meanwhile, "failback"); err != nil || target == "" {
			return err
		}
	}
	if err := c.place(ctx, target); err != nil {
		return err
	}
	return c.writeResource(ctx, nil, "failback")
}

// targetRule names the node affinity rule that the guest is to be in, or returns "" if none is declared.
func (c *change) targetRule(ctx context.Context) (string, error) {
	name := ownName(c.sid)
	switch {
	case c.now.Has("group"):
		name = c.now.Text("group")
	case !c.now.Has("nodes"):
		return "", nil
	case c.live == nil:
		return name, nil
	}
	for _, candidate := range []string{name, ConvertedPrefix + name} {
		rule, err := ruleAt(c.api, candidate).Read(ctx)
		if err != nil || rule["type"] == NodeAffinity {
			return candidate, err
		}
	}
	if c.now.Has("group") {
		return "", errNoRule(name)
	}
	return name, nil
}

func errNoRule(name string) error {
	return fmt.Errorf("there is no node affinity rule %q. On Proxmox VE 9 a rule exists only while it has a guest: "+
		"list this guest in the vmIds of a HaRule, or use ha.nodes", name)
}

// place moves the guest into the target rule. Proxmox allows it only one node affinity rule at a time.
func (c *change) place(ctx context.Context, target string) error {
	if target == "" && !c.before.Has("nodes") && !c.before.Has("group") {
		return nil
	}
	err := leaveRules(ctx, c.api, c.sid, func(rule settings.Config) bool {
		declaredBefore := isCalled(rule, ownName(c.sid)) || isCalled(rule, c.before.Text("group"))
		inTheWay := target != "" && !isDisabled(rule)
		return rule["type"] == NodeAffinity && rule["rule"] != target && (declaredBefore || inTheWay)
	})
	if err != nil || target == "" {
		return err
	}
	return ruleAt(c.api, target).Edit(ctx, func(rule settings.Config) (writes settings.Config, err error) {
		switch {
		case c.now.Has("nodes"):
			writes, err = c.planOwnRule(rule)
		case rule == nil:
			return nil, errNoRule(target)
		default:
			writes = settings.Config{}
		}
		if members := membersOf(rule); !slices.Contains(members, c.sid) {
			writes["resources"] = strings.Join(append(members, c.sid), ",")
		}
		return writes, err
	})
}

func (c *change) planOwnRule(rule settings.Config) (settings.Config, error) {
	writes, err := c.plan(table, rule, "nodes", "strict")
	if rule == nil {
		writes["type"], writes["comment"] = NodeAffinity, ownComment(c.sid)
	}
	if isDisabled(rule) {
		writes["disable"] = ""
	}
	return writes, err
}

// leaveRules takes a guest out of the rules that leave picks.
func leaveRules(ctx context.Context, api *pve.Client, sid string, leave func(rule settings.Config) bool) error {
	var rules []pve.Values
	if err := api.Get(ctx, rulesPath, pve.Params{"resource": sid}, &rules); err != nil {
		return err
	}
	for _, rule := range rules {
		if !leave(rule) {
			continue
		}
		if err := leaveRule(ctx, ruleAt(api, rule["rule"]), sid); err != nil {
			return err
		}
	}
	return nil
}

// LeaveRules takes a guest that is no longer under HA out of its rules. Proxmox refuses to write a rule
// that names such a guest, so any others go too, and so does a rule that is left empty.
func LeaveRules(ctx context.Context, api *pve.Client, sid string) error {
	if rules, err := usesRules(ctx, api); !rules {
		return err
	}
	var rules []pve.Values
	if err := api.Get(ctx, rulesPath, pve.Params{"resource": sid}, &rules); err != nil || len(rules) == 0 {
		return err
	}
	managed, err := ResourceIDs(ctx, api)
	if err != nil {
		return err
	}
	for _, listed := range rules {
		rule := ruleAt(api, listed["rule"])
		err := rule.Edit(ctx, func(live settings.Config) (settings.Config, error) {
			others := slices.DeleteFunc(membersOf(live), func(member string) bool {
				_, vmid, _ := strings.Cut(member, ":")
				return managed[vmid] == ""
			})
			switch {
			case !slices.Contains(membersOf(live), sid):
				return nil, nil
			case len(others) == 0:
				return nil, rule.Delete(ctx)
			}
			return settings.Config{"resources": strings.Join(others, ",")}, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// leaveRule deletes the rule along with its last guest, as Proxmox cannot store an empty one.
func leaveRule(ctx context.Context, rule *section.Object, sid string) error {
	return rule.Edit(ctx, func(live settings.Config) (settings.Config, error) {
		members := membersOf(live)
		others := slices.DeleteFunc(slices.Clone(members), func(member string) bool { return member == sid })
		switch {
		case len(others) == len(members):
			return nil, nil
		case len(others) > 0:
			return settings.Config{"resources": strings.Join(others, ",")}, nil
		case !isCalled(live, ownName(sid)):
			pve.Report(ctx).Warn(fmt.Sprintf("%s goes away with its last guest, %s", rule, sid))
		}
		return nil, rule.Delete(ctx)
	})
}

func membersOf(rule settings.Config) []string { return pve.SplitList(rule["resources"]) }

func isDisabled(rule settings.Config) bool { return propstr.Bool(rule["disable"]) }

// isCalled reports whether a group or rule has that name, or is the rule that a group of that name became.
func isCalled(placement settings.Config, name string) bool {
	return name != "" && (placement["group"] == name || placement["rule"] == name || placement["rule"] == ConvertedPrefix+name)
}
