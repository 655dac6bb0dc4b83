package ha

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/guestha"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// Group is the HaGroup resource.
type Group struct {
	section.Resource[GroupArgs, GroupArgs]
}

// GroupArgs are the inputs of a HaGroup.
type GroupArgs struct {
	Name string `pulumi:"name" pve:"group" as:"configID"`
	guestha.GroupSettings
	Comment *string `pulumi:"comment,optional" pve:"comment" as:"line"`
}

// Spec implements section.Args.
func (GroupArgs) Spec() section.Spec {
	spec := guestha.GroupSpec()
	spec.Store, spec.Unsupported, spec.ExampleID = groupStore{section.Named{Listed: true}}, groupsUnsupported, "web"
	return spec
}

// Annotate describes the resource.
func (g *Group) Annotate(a infer.Annotator) {
	a.SetToken("index", "HaGroup")
	a.Describe(g, "An HA group: nodes that guests prefer, which join it through `ha.group`. "+
		"Proxmox VE 8 only; on 9 use `HaRule`, or a guest's `ha.nodes`, which works on both. Import it by name.")
}

// Annotate describes the inputs.
func (g *GroupArgs) Annotate(a infer.Annotator) {
	a.Describe(&g.Name, "The group's name. Changing it replaces the group.")
	a.Describe(&g.Comment, "A one-line note. Default: none.")
}

// Preview implements section.Previewer.
func (g GroupArgs) Preview(_ context.Context, _ *section.Object, check *preflight.Checker) error {
	checkNodes(check, g.Nodes)
	return nil
}
