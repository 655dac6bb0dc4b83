package guestha

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// GroupSettings are the settings of an HA group, which on Proxmox VE 8 also hold a guest's preferred nodes.
type GroupSettings struct {
	Nodes    map[string]int `pulumi:"nodes" pve:"nodes" as:"haNodes"`
	Strict   *bool          `pulumi:"strict,optional" pve:"restricted" default:"0"`
	Failback *bool          `pulumi:"failback,optional" pve:"nofailback" as:"inverted" default:"0"`
}

// Annotate describes the settings.
func (g *GroupSettings) Annotate(a infer.Annotator) {
	a.Describe(&g.Nodes, "The nodes, each with a priority from 0 to 1000; the highest that is online wins.")
	a.Describe(&g.Strict, "Whether guests may run only on these nodes (Proxmox's `restricted`). Default: false.")
	a.Describe(&g.Failback, "Whether guests move back when a node of higher priority returns. Default: true.")
}

var groupTable = settings.NewTable[GroupSettings](dialect)

var errFailbackNeedsNodes = errors.New("on Proxmox VE 8, ha.failback needs ha.nodes; for a group, set failback on the HaGroup")

// withGroups is Converge for Proxmox VE 8.
func (c *change) withGroups(ctx context.Context) error {
	own := ownName(c.sid)
	if c.now.Has("nodes") {
		if err := c.writeOwnGroup(ctx); err != nil {
			return err
		}
		return c.writeResource(ctx, settings.Config{"group": own})
	}
	if c.now.Has("failback") {
		return errFailbackNeedsNodes
	}
	group := c.now.Text("group")
	if err := c.requireGroup(ctx, group); err != nil {
		return err
	}
	if !c.before.Has("nodes") && (group == "" || c.live["group"] != own) {
		return c.writeResource(ctx, nil, "group")
	}
	if err := c.writeResource(ctx, settings.Config{"group": group}); err != nil {
		return err
	}
	return removeOwnGroup(ctx, c.api, c.sid)
}

// requireGroup looks for itself, because Proxmox accepts any name for a new resource.
func (c *change) requireGroup(ctx context.Context, name string) error {
	if name == "" || name == c.live["group"] {
		return nil
	}
	group, err := groupAt(c.api, name).Read(ctx)
	if err == nil && group == nil {
		return fmt.Errorf("there is no HA group %q; declare a HaGroup and pass its name, or use ha.nodes", name)
	}
	return err
}

func (c *change) writeOwnGroup(ctx context.Context) error {
	return groupAt(c.api, ownName(c.sid)).Edit(ctx, func(live settings.Config) (settings.Config, error) {
		writes, err := c.plan(groupTable, live, "nodes", "strict", "failback")
		if live == nil {
			writes["comment"] = ownComment(c.sid)
		}
		return writes, err
	})
}

func removeOwnGroup(ctx context.Context, api *pve.Client, sid string) error {
	group := groupAt(api, ownName(sid))
	if live, err := group.Read(ctx); live == nil {
		return err
	}
	err := group.Delete(ctx)
	if pve.Mentions(err, "is used by service") {
		pve.Report(ctx).Warn(group.String() + " is kept, because another guest was put into it")
		return nil
	}
	return err
}
