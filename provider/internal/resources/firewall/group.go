package firewall

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/fwconfig"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// Group is the FirewallGroup resource.
type Group struct {
	section.Resource[GroupArgs, GroupArgs]
}

// GroupArgs are the inputs of a FirewallGroup.
type GroupArgs struct {
	Name string `pulumi:"name" pve:"group" as:"groupName"`
	fwconfig.RuleList
	Comment *string `pulumi:"comment,optional" pve:"comment" as:"line"`
}

// Spec implements section.Args.
func (GroupArgs) Spec() section.Spec {
	spec := fwconfig.GroupSpec()
	spec.Needs, spec.ExampleID, spec.Terraform = needsOn("/"), "web", "cluster_firewall_security_group"
	return spec
}

// Annotate describes the resource.
func (g *Group) Annotate(a infer.Annotator) {
	a.SetToken("index", "FirewallGroup")
	a.Describe(g, "A security group: rules that other lists include through a rule's `group`. "+
		"It cannot be deleted while a rule names it. Import it by name.")
}

// Annotate describes the inputs.
func (g *GroupArgs) Annotate(a infer.Annotator) {
	a.Describe(&g.Name, "The group's name: 2 to 18 characters, in lower case. Changing it replaces the group.")
	a.Describe(&g.Comment, "A one-line note. Default: none.")
}

// Validate implements section.Validator.
func (GroupArgs) Validate(v *lifecycle.Validation) {
	fwconfig.ValidateRules(v, fwconfig.GroupLevel, "rules")
}

// Preview implements section.Previewer.
func (GroupArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	return fwconfig.Preview(ctx, o, check)
}
