package access

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/entry"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Group is a group of users.
type Group struct {
	lifecycle.Base[GroupArgs, GroupState]
}

// GroupArgs are the inputs of a Group.
type GroupArgs struct {
	Name    string  `pulumi:"name"`
	Comment *string `pulumi:"comment,optional"`
}

// GroupState are the outputs of a Group.
type GroupState struct{ GroupArgs }

// Annotate describes the resource.
func (g *Group) Annotate(a infer.Annotator) {
	a.Describe(g, "A group of users. Users join it through their `groups`, and an `Acl` gives it a role. Import it by name.")
}

// Annotate describes the inputs.
func (g *GroupArgs) Annotate(a infer.Annotator) {
	a.Describe(&g.Name, "The group's name. Changing it replaces the group.")
	a.Describe(&g.Comment, "A note. Default: none.")
}

// Validate checks the inputs.
func (*Group) Validate(v *lifecycle.Validation, _ GroupArgs) { validatePlainName(v, "name") }

// Compare replaces the group for another name.
func (*Group) Compare(d *lifecycle.Diff, _ GroupState, _ GroupArgs) { entry.Identify(d, "name") }

func groupPath(name string) string { return pve.Path("access", "groups", name) }

func groupEntry(api *pve.Client, name string) entry.Entry {
	return at(api, "group", "Group", name, groupPath(name))
}

func (g GroupArgs) apply(ctx context.Context, preview bool) error {
	c, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	group := groupEntry(c.API, g.Name)
	if preview {
		return previewGrant(ctx, c, group, func(check *preflight.Checker) {
			check.Privilege("/access/groups", "Group.Allocate", "manage groups")
		})
	}
	changes := entry.NewChanges(ctx)
	changes.Set("comment", "comment", entry.Value(g.Comment, ""))
	create := pve.Call{Method: "POST", Path: "/access/groups", Params: changes.With(pve.Params{"groupid": g.Name})}
	return group.Apply(ctx, c.API, create, groupPath(g.Name), changes.Params)
}

// Create makes the group.
func (*Group) Create(ctx context.Context, req infer.CreateRequest[GroupArgs]) (infer.CreateResponse[GroupState], error) {
	return infer.CreateResponse[GroupState]{ID: req.Inputs.Name, Output: GroupState{req.Inputs}}, req.Inputs.apply(ctx, req.DryRun)
}

// Update changes the group.
func (*Group) Update(ctx context.Context, req infer.UpdateRequest[GroupArgs, GroupState]) (infer.UpdateResponse[GroupState], error) {
	return infer.UpdateResponse[GroupState]{Output: GroupState{req.Inputs}}, req.Inputs.apply(ctx, req.DryRun)
}

// Read reads the group.
func (*Group) Read(ctx context.Context, req infer.ReadRequest[GroupArgs, GroupState]) (infer.ReadResponse[GroupArgs, GroupState], error) {
	var live pve.Values
	if err := get(ctx, groupPath(req.ID), nil, &live); err != nil {
		return entry.Unread(ctx, req, err)
	}
	args := GroupArgs{Name: req.ID, Comment: entry.ObservedText(lifecycle.Current(ctx).Imported, req.Inputs.Comment, live["comment"])}
	return infer.ReadResponse[GroupArgs, GroupState]{ID: req.ID, Inputs: args, State: GroupState{args}}, nil
}

// Delete removes the group with its ACL entries. Its users stay.
func (*Group) Delete(ctx context.Context, req infer.DeleteRequest[GroupState]) (infer.DeleteResponse, error) {
	c, err := cluster.From(ctx)
	if err == nil {
		err = groupEntry(c.API, req.ID).Delete(ctx, c.API, pve.Call{Method: "DELETE", Path: groupPath(req.ID)})
	}
	return infer.DeleteResponse{}, err
}
