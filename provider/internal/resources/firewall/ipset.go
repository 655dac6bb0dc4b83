package firewall

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/fwconfig"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// IPSet is the FirewallIpSet resource.
type IPSet struct {
	section.Resource[IPSetArgs, IPSetState]
}

// IPSetArgs are the inputs of a FirewallIpSet.
type IPSetArgs struct {
	Name string `pulumi:"name" pve:"name" as:"setName"`
	fwconfig.SetSettings
}

// IPSetState is a FirewallIpSet's inputs and outputs.
type IPSetState struct {
	IPSetArgs
	Reference string `pulumi:"reference"`
}

// Spec implements section.Args.
func (IPSetArgs) Spec() section.Spec {
	spec := fwconfig.SetSpec(fwconfig.Cluster)
	spec.Needs, spec.ExampleID = needsOn("/"), "admins"
	return spec
}

// Annotate describes the resource.
func (s *IPSet) Annotate(a infer.Annotator) {
	a.SetToken("index", "FirewallIpSet")
	a.Describe(s, "A set of addresses and networks that any rule can name. It cannot be deleted while one does. Import it by name.")
}

// Annotate describes the inputs.
func (s *IPSetArgs) Annotate(a infer.Annotator) {
	a.Describe(&s.Name, "The set's name, in lower case. Proxmox admits a set called \"management\" to the API and SSH. "+
		"Changing it replaces the set.")
}

// Annotate describes the outputs.
func (s *IPSetState) Annotate(a infer.Annotator) {
	a.Describe(&s.Reference, "What a rule's source or destination calls the set, such as \"+dc/admins\".")
}

// Complete implements section.Completer.
func (s *IPSetState) Complete() { s.Reference = reference("+dc/", s.Name) }

// Preview implements section.Previewer.
func (IPSetArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	return previewNamed(ctx, o, check)
}

// reference is empty while the name is not known.
func reference(prefix, name string) string {
	if name == "" {
		return ""
	}
	return prefix + name
}

func previewNamed(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	if r := lifecycle.Current(ctx); !r.Inputs.Known("name") {
		r.MarkUnknown("reference")
	}
	return fwconfig.Preview(ctx, o, check)
}
