package ha

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// maxRuleEdits bounds the retries of an edit that other clients keep outdating.
const maxRuleEdits = 20

// withRules is Converge for Proxmox VE 9.
func (c *change) withRules(ctx context.Context) error {
	want := c.options()
	option(want, "failback", c.before.Failback, c.now.Failback, formatFlag)
	target, err := c.targetRule(ctx)
	if err != nil {
		return err
	}
	if c.live == nil {
		// A rule needs the resource, but HA should not start the guest before it knows where.
		first := maps.Clone(want)
		if target != "" && c.now.State != nil {
			first["state"] = string(Ignored)
		}
		if err := c.writeResource(ctx, first); err != nil {
			return err
		}
	}
	if err := c.place(ctx, target); err != nil {
		return err
	}
	return c.writeResource(ctx, want)
}

// targetRule names the node affinity rule that the guest is to be in, or returns "" if none is declared.
func (c *change) targetRule(ctx context.Context) (string, error) {
	name := ownName(c.sid)
	switch {
	case c.now.Group != nil:
		name = *c.now.Group
	case c.now.Nodes == nil:
		return "", nil
	case c.live == nil:
		return name, nil
	}
	for _, candidate := range []string{name, convertedPrefix + name} {
		rule, err := find(ctx, c.api, rulesPath, candidate)
		if err != nil || rule["type"] == nodeAffinity {
			return candidate, err
		}
	}
	if c.now.Group != nil {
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
	if target == "" && c.before.Nodes == nil && c.before.Group == nil {
		return nil
	}
	err := leaveRules(ctx, c.api, c.sid, func(rule section) bool {
		declaredBefore := rule.isCalled(ownName(c.sid)) || (c.before.Group != nil && rule.isCalled(*c.before.Group))
		inTheWay := target != "" && !rule.flag("disable", false)
		return rule["type"] == nodeAffinity && rule.name() != target && (declaredBefore || inTheWay)
	})
	if err != nil || target == "" {
		return err
	}
	return editRule(ctx, c.api, target, func(rule section) (options, error) {
		if c.now.Nodes == nil {
			if rule == nil {
				return nil, errNoRule(target)
			}
			return withMembers(rule, []string{c.sid}, nil), nil
		}
		want := withMembers(rule, []string{c.sid}, nil)
		maps.Copy(want, c.nodeOptions(rule, "strict"))
		if want["disable"] = ""; rule == nil {
			want["type"], want["comment"] = nodeAffinity, ownComment(c.sid)
		}
		return want, nil
	})
}

func leaveRules(ctx context.Context, api *pve.Client, sid string, leave func(rule section) bool) error {
	var rules []section
	if err := api.Get(ctx, rulesPath, pve.Params{"resource": sid}, &rules); err != nil {
		return err
	}
	for _, rule := range rules {
		if !leave(rule) {
			continue
		}
		if len(rule.members()) == 1 && !rule.isCalled(ownName(sid)) {
			pve.Report(ctx).Warn(fmt.Sprintf("HA rule %q goes away with its last guest, %s", rule.name(), sid))
		}
		err := editRule(ctx, api, rule.name(), func(rule section) (options, error) {
			return withMembers(rule, nil, []string{sid}), nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// withMembers returns the option that adds and removes members, or no option if that changes nothing.
func withMembers(rule section, joining, leaving []string) options {
	current := slices.Sorted(slices.Values(rule.members()))
	members := slices.DeleteFunc(slices.Clone(current), func(sid string) bool { return slices.Contains(leaving, sid) })
	members = slices.Compact(slices.Sorted(slices.Values(append(members, joining...))))
	if slices.Equal(members, current) {
		return options{}
	}
	return options{"resources": strings.Join(members, ",")}
}

// editRule reads a rule, nil if it is missing, and writes what edit returns, unless someone else wrote in between.
// It creates a missing rule and deletes one that is left without members.
func editRule(ctx context.Context, api *pve.Client, name string, edit func(rule section) (options, error)) (err error) {
	turn := sharedOf(api).editingRules
	if err := turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer turn.Release(1)
	for range maxRuleEdits {
		if err = editRuleOnce(ctx, api, name, edit); !pve.IsDigestMismatch(err) {
			break
		}
	}
	return err
}

func editRuleOnce(ctx context.Context, api *pve.Client, name string, edit func(rule section) (options, error)) error {
	rule, err := find(ctx, api, rulesPath, name)
	if err != nil {
		return err
	}
	want, err := edit(rule)
	if err != nil {
		return err
	}
	params := want.differences(rule)
	switch members, changed := want["resources"]; {
	case len(params) == 0:
		return nil
	case changed && members == "":
		return remove(ctx, api, rulesPath, name, "delete HA rule "+name)
	case rule == nil:
		params["rule"] = name
		return add(ctx, api, rulesPath, params, "create HA rule "+name)
	}
	params["type"], params["digest"] = rule["type"], rule["digest"]
	return write(ctx, api, pve.Call{Method: "PUT", Path: sectionPath(rulesPath, name), Params: params, What: "update HA rule " + name})
}
