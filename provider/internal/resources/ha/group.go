package ha

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/entry"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Group is the HaGroup resource.
type Group struct {
	lifecycle.Base[GroupArgs, GroupState]
}

// GroupArgs are the inputs of a HaGroup.
type GroupArgs struct {
	Name     string         `pulumi:"name"`
	Nodes    map[string]int `pulumi:"nodes"`
	Strict   *bool          `pulumi:"strict,optional"`
	Failback *bool          `pulumi:"failback,optional"`
	Comment  *string        `pulumi:"comment,optional"`
}

// GroupState are the outputs of a HaGroup.
type GroupState struct{ GroupArgs }

// Annotate describes the resource.
func (g *Group) Annotate(a infer.Annotator) {
	a.SetToken("index", "HaGroup")
	a.Describe(g, "An HA group: nodes that guests prefer, which join it through `ha.group`. "+
		"Proxmox VE 8 only; on 9 use `HaRule`, or a guest's `ha.nodes`, which works on both. Import it by name.")
}

// Annotate describes the inputs.
func (g *GroupArgs) Annotate(a infer.Annotator) {
	a.Describe(&g.Name, "The group's name. Changing it replaces the group.")
	a.Describe(&g.Nodes, "The nodes, each with a priority from 0 to 1000; the highest that is online wins.")
	a.Describe(&g.Strict, "Whether guests may run only on these nodes (Proxmox's `restricted`). Default: false.")
	a.Describe(&g.Failback, "Whether guests move back when a node of higher priority returns. Default: true.")
	a.Describe(&g.Comment, "A one-line note. Default: none.")
}

// Validate checks the inputs.
func (*Group) Validate(v *lifecycle.Validation, args GroupArgs) {
	validateName(v, "name")
	validateNodes(v, "nodes", args.Nodes)
	validateComment(v, "comment")
}

// Compare replaces the group for another name.
func (*Group) Compare(d *lifecycle.Diff, _ GroupState, _ GroupArgs) { entry.Identify(d, "name") }

const groupsAreGone = "Proxmox VE 9 has no HA groups"

func convertedAdvice(name string) string {
	return fmt.Sprintf("%s: the upgrade turned %q, if it had guests, into the rule %q, which their ha.group still finds. "+
		"Remove this HaGroup from the program, which leaves the rule alone, and run `pulumi import proxmox:index:HaRule <name> %[3]s`",
		groupsAreGone, name, convertedPrefix+name)
}

func sectionEntry(api *pve.Client, kind, resourceType, list, name string) entry.Entry {
	return entry.Entry{Kind: kind, Type: resourceType, ID: name, File: entry.HAConfig, Find: func(ctx context.Context) error {
		return api.Get(ctx, sectionPath(list, name), nil, nil)
	}}
}

func groupEntry(api *pve.Client, name string) entry.Entry {
	return sectionEntry(api, "HA group", "HaGroup", groupsPath, name)
}

// apply makes or changes the group. The advice is for a cluster that has no groups.
func (g GroupArgs) apply(ctx context.Context, preview bool, advice string) error {
	c, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	group := groupEntry(c.API, g.Name)
	if preview {
		if version, known := preflight.New(ctx, c).Version(); known && version.AtLeast(9, 0) {
			return errors.New(advice)
		}
		return group.Preview(ctx, c, func(check *preflight.Checker) { Preflight(check, Settings{Nodes: g.Nodes}) })
	}
	if rules, err := usesRules(ctx, c.API); err != nil {
		return err
	} else if rules {
		return errors.New(advice)
	}
	changes := entry.NewChanges(ctx)
	changes.Set("nodes", "nodes", formatNodes(g.Nodes))
	changes.Set("strict", "restricted", entry.Value(g.Strict, false))
	changes.Set("failback", "nofailback", !entry.Value(g.Failback, true))
	changes.Set("comment", "comment", entry.Value(g.Comment, ""))
	create := pve.Call{Method: "POST", Path: groupsPath, Params: changes.With(pve.Params{"group": g.Name})}
	return group.Apply(ctx, c.API, create, sectionPath(groupsPath, g.Name), changes.Params)
}

// Create makes the group.
func (*Group) Create(ctx context.Context, req infer.CreateRequest[GroupArgs]) (infer.CreateResponse[GroupState], error) {
	err := req.Inputs.apply(ctx, req.DryRun, groupsAreGone+"; use a HaRule with nodes, or each guest's ha.nodes")
	return infer.CreateResponse[GroupState]{ID: req.Inputs.Name, Output: GroupState{req.Inputs}}, err
}

// Update changes the group.
func (*Group) Update(ctx context.Context, req infer.UpdateRequest[GroupArgs, GroupState]) (infer.UpdateResponse[GroupState], error) {
	return infer.UpdateResponse[GroupState]{Output: GroupState{req.Inputs}}, req.Inputs.apply(ctx, req.DryRun, convertedAdvice(req.ID))
}

// Read reads the group. After the upgrade to 9 it keeps the state, and says what to declare instead.
func (*Group) Read(ctx context.Context, req infer.ReadRequest[GroupArgs, GroupState]) (infer.ReadResponse[GroupArgs, GroupState], error) {
	type response = infer.ReadResponse[GroupArgs, GroupState]
	c, err := cluster.From(ctx)
	if err != nil {
		return response{}, err
	}
	var live section
	err = c.API.Get(ctx, sectionPath(groupsPath, req.ID), nil, &live)
	r := lifecycle.Current(ctx)
	switch converted := pve.Mentions(err, "migrated to rules"); {
	case converted && r.Importing:
		return response{}, errors.New(convertedAdvice(req.ID))
	case converted:
		pve.Report(ctx).Warn(convertedAdvice(req.ID))
		return response(req), nil
	case err != nil:
		return entry.Unread(ctx, req, err)
	}
	args := GroupArgs{
		Name: req.ID, Nodes: live.nodes(),
		Strict:   entry.Observed(r.Imported, req.Inputs.Strict, live.isStrict(), false),
		Failback: entry.Observed(r.Imported, req.Inputs.Failback, !live.flag("nofailback", false), true),
		Comment:  entry.ObservedText(r.Imported, req.Inputs.Comment, pve.AsWritten(live["comment"])),
	}
	return response{ID: req.ID, Inputs: args, State: GroupState{args}}, nil
}

// Delete removes the group. A rule that it became is left alone, since a HaRule may have imported it.
func (*Group) Delete(ctx context.Context, req infer.DeleteRequest[GroupState]) (infer.DeleteResponse, error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return infer.DeleteResponse{}, err
	}
	err = groupEntry(c.API, req.ID).Delete(ctx, c.API, pve.Call{Method: "DELETE", Path: sectionPath(groupsPath, req.ID)})
	switch {
	case pve.Mentions(err, "migrated to rules"):
		err = nil
	case pve.Mentions(err, "is used by service"):
		err = fmt.Errorf("%w\nTake that guest out of the group first", err)
	}
	return infer.DeleteResponse{}, err
}
