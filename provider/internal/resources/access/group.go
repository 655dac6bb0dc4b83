package access

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// Group is a group of users.
type Group struct {
	section.Resource[GroupArgs, GroupArgs]
}

// GroupArgs are the inputs of a Group.
type GroupArgs struct {
	Name    string  `pulumi:"name" pve:"groupid" as:"plainName"`
	Comment *string `pulumi:"comment,optional" pve:"comment" as:"comment"`
}

// Spec implements section.Args.
func (GroupArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "group", Path: "/access/groups/{groupid}", File: pve.UserConfig, Store: accessStore,
		Missing:   []string{"group '{groupid}' does not exist"},
		Needs:     []section.Need{{Privilege: "Group.Allocate", On: "/access/groups"}},
		ExampleID: "ops", Terraform: "group",
	}
}

// Annotate describes the resource.
func (g *Group) Annotate(a infer.Annotator) {
	a.Describe(g, "A group of users. Users join it through their `groups`, and an `Acl` gives it a role. Import it by name.")
}

// Annotate describes the inputs.
func (g *GroupArgs) Annotate(a infer.Annotator) {
	a.Describe(&g.Name, "The group's name. Changing it replaces the group.")
	a.Describe(&g.Comment, "A note. Default: none.")
}
