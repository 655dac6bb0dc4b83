package ha

import (
	"context"
	"fmt"
	"maps"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/entry"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// withGroups is Converge for Proxmox VE 8.
func (c *change) withGroups(ctx context.Context) error {
	if c.now.Failback != nil && c.now.Nodes == nil {
		return errFailbackNeedsNodes
	}
	want, own := c.options(), ownName(c.sid)
	leavesOwn := c.now.Nodes == nil && (c.before.Nodes != nil || (c.now.Group != nil && c.live["group"] == own))
	switch {
	case c.now.Nodes != nil:
		if err := c.writeOwnGroup(ctx); err != nil {
			return err
		}
		want["group"] = own
	case c.now.Group != nil:
		if err := c.requireGroup(ctx, *c.now.Group); err != nil {
			return err
		}
		want["group"] = *c.now.Group
	case c.before.Nodes != nil || c.before.Group != nil:
		want["group"] = ""
	}
	if err := c.writeResource(ctx, want); err != nil || !leavesOwn {
		return err
	}
	return removeOwnGroup(ctx, c.api, c.sid)
}

// requireGroup looks for itself, because Proxmox accepts any name for a new resource.
func (c *change) requireGroup(ctx context.Context, name string) error {
	if c.live["group"] == name {
		return nil
	}
	group, err := find(ctx, c.api, groupsPath, name)
	if err == nil && group == nil {
		return fmt.Errorf("there is no HA group %q; declare a HaGroup and pass its name, or use ha.nodes", name)
	}
	return err
}

func (c *change) writeOwnGroup(ctx context.Context) error {
	name := ownName(c.sid)
	group, err := find(ctx, c.api, groupsPath, name)
	if err != nil {
		return err
	}
	want := c.nodeOptions(group, "restricted")
	option(want, "nofailback", c.before.Failback, c.now.Failback, func(failback bool) string { return formatFlag(!failback) })
	params, what := want.differences(group), "set the preferred nodes of "+c.sid
	if group == nil {
		params["group"], params["comment"] = name, ownComment(c.sid)
		return add(ctx, c.api, groupsPath, params, what)
	}
	if len(params) == 0 {
		return nil
	}
	return write(ctx, c.api, pve.Call{Method: "PUT", Path: sectionPath(groupsPath, name), Params: params, What: what})
}

// nodeOptions returns the options that the guest's own group and rule have in common.
func (c *change) nodeOptions(live section, strictKey string) options {
	want := options{}
	if !maps.Equal(live.nodes(), c.now.Nodes) {
		want["nodes"] = formatNodes(c.now.Nodes)
	}
	if strict := entry.Value(c.now.Strict, false); strict != live.isStrict() && (c.now.Strict != nil || c.before.Strict != nil) {
		want[strictKey] = formatFlag(strict)
	}
	return want
}

func ownComment(sid string) string { return "Preferred nodes of " + sid + ", managed by Pulumi" }

func removeOwnGroup(ctx context.Context, api *pve.Client, sid string) error {
	name := ownName(sid)
	group, err := find(ctx, api, groupsPath, name)
	if err != nil || group == nil {
		return err
	}
	err = remove(ctx, api, groupsPath, name, "delete HA group "+name)
	if pve.Mentions(err, "is used by service") {
		pve.Report(ctx).Warn("HA group " + name + " is kept, because another guest was put into it")
		return nil
	}
	return err
}
