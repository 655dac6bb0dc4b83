package firewall

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/fwconfig"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// ClusterFirewall is the datacenter's firewall.
type ClusterFirewall struct {
	section.Resource[ClusterArgs, ClusterArgs]
}

// ClusterArgs are the inputs of a ClusterFirewall.
type ClusterArgs struct {
	Enabled       *bool                           `pulumi:"enabled,optional" pve:"enable" default:"0"`
	InputPolicy   *fwconfig.FirewallAction        `pulumi:"inputPolicy,optional" pve:"policy_in" default:"DROP"`
	OutputPolicy  *fwconfig.FirewallAction        `pulumi:"outputPolicy,optional" pve:"policy_out" default:"ACCEPT"`
	ForwardPolicy *fwconfig.FirewallForwardAction `pulumi:"forwardPolicy,optional" pve:"policy_forward" default:"ACCEPT"`
	Ebtables      *bool                           `pulumi:"ebtables,optional" pve:"ebtables" default:"1"`
	LogRateLimit  *LogRateLimit                   `pulumi:"logRateLimit,optional" pve:"log_ratelimit" is:"device"`
	fwconfig.RuleList
}

// LogRateLimit limits how much a rule logs.
type LogRateLimit struct {
	Enabled *bool   `pulumi:"enabled,optional" pve:"/enable" default:"1"`
	Rate    *string `pulumi:"rate,optional" pve:"/rate" default:"1/second" match:"[1-9][0-9]*/(second|minute|hour|day)"`
	Burst   *int    `pulumi:"burst,optional" pve:"/burst" default:"5" range:"0.."`
}

// Spec implements section.Args.
func (ClusterArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "cluster's firewall", Path: fwconfig.Cluster + "/options", File: fwconfig.Cluster, Store: fwconfig.Options{},
		Dialect: fwconfig.Dialect, ID: "cluster", ExampleID: "cluster", Needs: needsOn("/"),
	}
}

// Annotate describes the resource.
func (f *ClusterFirewall) Annotate(a infer.Annotator) {
	a.Describe(f, "The cluster's firewall: the main switch, and the policies and rules of every node. A cluster has one.\n\n"+
		"It is turned on after its rules are in place, on trial, and stays on only if a new connection still reaches the API. "+
		ownership+"Import it as `cluster`.")
}

// Annotate describes the inputs.
func (c *ClusterArgs) Annotate(a infer.Annotator) {
	a.Describe(&c.Enabled, "Whether any node, guest or vnet is filtered. Turning it on takes about 15 seconds. Default: false.")
	a.Describe(&c.InputPolicy, "What happens to traffic for a node that no rule matches. Proxmox still admits corosync, and the API "+
		"and SSH from the nodes' own network and the IP set \"management\". Default: DROP.")
	a.Describe(&c.OutputPolicy, "What happens to traffic from a node that no rule matches. Default: ACCEPT.")
	a.Describe(&c.ForwardPolicy, "What happens to traffic through a node that no rule matches. Needs nftables. Default: ACCEPT.")
	a.Describe(&c.Ebtables, "Whether ebtables rules, which filter MAC addresses, are used. Default: true.")
	a.Describe(&c.LogRateLimit, "How much each rule may log. Default: a burst of 5, then one packet a second.")
}

// Annotate describes the fields.
func (l *LogRateLimit) Annotate(a infer.Annotator) {
	a.SetToken("index", "FirewallLogRateLimit")
	a.Describe(l, "How much each firewall rule may log.")
	a.Describe(&l.Enabled, "Whether logging is limited. Default: true.")
	a.Describe(&l.Rate, "Packets for each second, minute, hour or day, such as \"10/minute\". Default: 1/second.")
	a.Describe(&l.Burst, "How many packets are logged before the rate applies. Default: 5.")
}

// Validate implements section.Validator.
func (ClusterArgs) Validate(v *lifecycle.Validation) {
	fwconfig.ValidateRules(v, fwconfig.HostLevel, "rules")
}

// Preview implements section.Previewer.
func (ClusterArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	return fwconfig.Preview(ctx, o, check)
}
