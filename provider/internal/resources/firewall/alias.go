package firewall

import (
	"context"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/fwconfig"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// Alias is the FirewallAlias resource.
type Alias struct {
	section.Resource[AliasArgs, AliasState]
}

// AliasArgs are the inputs of a FirewallAlias.
type AliasArgs struct {
	Name string `pulumi:"name" pve:"name" as:"aliasName"`
	fwconfig.AliasSettings
}

// AliasState is a FirewallAlias's inputs and outputs.
type AliasState struct {
	AliasArgs
	Reference string `pulumi:"reference"`
}

// Spec implements section.Args.
func (AliasArgs) Spec() section.Spec {
	spec := fwconfig.AliasSpec(fwconfig.Cluster)
	spec.Needs, spec.ExampleID = needsOn("/"), "office"
	return spec
}

// Annotate describes the resource.
func (r *Alias) Annotate(a infer.Annotator) {
	a.SetToken("index", "FirewallAlias")
	a.Describe(r, "A name for an address or network, for any rule or IP set. It cannot be deleted while one names it. Import it by name.")
}

// Annotate describes the inputs.
func (r *AliasArgs) Annotate(a infer.Annotator) {
	a.Describe(&r.Name, "The alias's name, whose case does not count. One called \"local_network\" says what the nodes' own network is. "+
		"Changing it replaces the alias.")
}

// Annotate describes the outputs.
func (s *AliasState) Annotate(a infer.Annotator) {
	a.Describe(&s.Reference, "What a rule or an IP set's entry calls the alias, such as \"dc/office\".")
}

// Complete implements section.Completer.
func (s *AliasState) Complete() { s.Reference = reference("dc/", strings.ToLower(s.Name)) }

// Preview implements section.Previewer.
func (AliasArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	return previewNamed(ctx, o, check)
}
