package firewall

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/fwconfig"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// VnetFirewall is the firewall of an SDN vnet.
type VnetFirewall struct {
	section.Resource[VnetArgs, VnetArgs]
}

// VnetArgs are the inputs of a VnetFirewall.
type VnetArgs struct {
	Vnet            string                          `pulumi:"vnet" pve:"vnet" match:"[a-zA-Z][a-zA-Z0-9]{1,7}"`
	Enabled         *bool                           `pulumi:"enabled,optional" pve:"enable" default:"0"`
	ForwardPolicy   *fwconfig.FirewallForwardAction `pulumi:"forwardPolicy,optional" pve:"policy_forward" default:"ACCEPT"`
	ForwardLogLevel *logLevel                       `pulumi:"forwardLogLevel,optional" pve:"log_level_forward" default:"nolog"`
	fwconfig.RuleList
}

// Spec implements section.Args.
func (VnetArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "firewall of vnet", Path: "/cluster/sdn/vnets/{vnet}/firewall/options", File: "the vnets' firewalls",
		Store: fwconfig.Options{}, Dialect: fwconfig.Dialect, ID: "{vnet}", ExampleID: "labnet",
		Missing: []string{fwconfig.MissingVnet},
		Advice:  map[string]string{fwconfig.MissingVnet: "The vnet must exist and be applied; take its name from its SdnVnet."},
		Needs:   []section.Need{{Privilege: "SDN.Allocate", On: "/sdn/zones", When: "or on the vnet or its zone"}},
	}
}

// Annotate describes the resource.
func (f *VnetFirewall) Annotate(a infer.Annotator) {
	a.Describe(f, "The firewall of an SDN vnet, for the traffic that crosses it. It applies on nodes with `nftables`, "+
		"while the `ClusterFirewall` is on. "+ownership+"Import it by the vnet's name.")
}

// Annotate describes the inputs.
func (v *VnetArgs) Annotate(a infer.Annotator) {
	a.Describe(&v.Vnet, "The vnet's name. Changing it replaces the resource.")
	a.Describe(&v.Enabled, "Whether the vnet's traffic is filtered. Default: false.")
	a.Describe(&v.ForwardPolicy, "What happens to traffic that no rule matches. Default: ACCEPT.")
	a.Describe(&v.ForwardLogLevel, "The level at which the policy logs. Default: nolog.")
}

// Validate implements section.Validator.
func (VnetArgs) Validate(v *lifecycle.Validation) {
	fwconfig.ValidateRules(v, fwconfig.VnetLevel, "rules")
}

// Preview implements section.Previewer.
func (VnetArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	return fwconfig.Preview(ctx, o, check)
}
