package firewall

import (
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/fwconfig"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// NodeFirewall is one node's firewall.
type NodeFirewall struct {
	section.Resource[NodeArgs, NodeArgs]
}

type logLevel = fwconfig.FirewallLogLevel

// NodeArgs are the inputs of a NodeFirewall.
type NodeArgs struct {
	Node     string `pulumi:"node" pve:"node" as:"node"`
	Enabled  *bool  `pulumi:"enabled,optional" pve:"enable" default:"1"`
	Nftables *bool  `pulumi:"nftables,optional" pve:"nftables" default:"0"`
	NDP      *bool  `pulumi:"ndp,optional" pve:"ndp" default:"1"`
	fwconfig.RuleList

	InputLogLevel    *logLevel `pulumi:"inputLogLevel,optional" pve:"log_level_in" default:"nolog"`
	OutputLogLevel   *logLevel `pulumi:"outputLogLevel,optional" pve:"log_level_out" default:"nolog"`
	ForwardLogLevel  *logLevel `pulumi:"forwardLogLevel,optional" pve:"log_level_forward" default:"nolog"`
	SmurfFilter      *bool     `pulumi:"smurfFilter,optional" pve:"nosmurfs" default:"1"`
	SmurfLogLevel    *logLevel `pulumi:"smurfLogLevel,optional" pve:"smurf_log_level" default:"nolog"`
	TCPFlagsFilter   *bool     `pulumi:"tcpFlagsFilter,optional" pve:"tcpflags" default:"0"`
	TCPFlagsLogLevel *logLevel `pulumi:"tcpFlagsLogLevel,optional" pve:"tcp_flags_log_level" default:"nolog"`

	SynFlood  *SynFlood  `pulumi:"synFloodProtection,optional"`
	Conntrack *Conntrack `pulumi:"conntrack,optional"`
}

// SynFlood limits how fast one address may open connections.
type SynFlood struct {
	Enabled *bool `pulumi:"enabled,optional" pve:"protection_synflood" default:"0"`
	Rate    *int  `pulumi:"rate,optional" pve:"protection_synflood_rate" default:"200" range:"0.."`
	Burst   *int  `pulumi:"burst,optional" pve:"protection_synflood_burst" default:"1000" range:"0.."`
}

// Conntrack is a node's connection tracking.
type Conntrack struct {
	Max          *int     `pulumi:"max,optional" pve:"nf_conntrack_max" default:"262144" range:"32768.."`
	AllowInvalid *bool    `pulumi:"allowInvalid,optional" pve:"nf_conntrack_allow_invalid" default:"0"`
	Helpers      []string `pulumi:"helpers,optional" pve:"nf_conntrack_helpers" as:"[]conntrackHelper"`
	Log          *bool    `pulumi:"log,optional" pve:"log_nf_conntrack" default:"0"`
	Established  *int     `pulumi:"establishedTimeout,optional" pve:"nf_conntrack_tcp_timeout_established" default:"432000" range:"7875.."`
	SynReceived  *int     `pulumi:"synReceivedTimeout,optional" pve:"nf_conntrack_tcp_timeout_syn_recv" default:"60" range:"30..60"`
}

// Spec implements section.Args.
func (NodeArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "firewall of node", Path: "/nodes/{node}/firewall/options", File: "the nodes' firewalls", Store: nodeStore{},
		Dialect: fwconfig.Dialect, ID: "{node}", ExampleID: "pve1", Needs: needsOn("/nodes/{node}"),
	}
}

type nodeStore struct{ fwconfig.Options }

// Read tells a node that has left the cluster from one that is down.
func (s nodeStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	live, err := s.Options.Read(ctx, o)
	if err == nil || pve.IsForbidden(err) {
		return live, err
	}
	nodes, nodesErr := o.API.Nodes(ctx)
	i := slices.IndexFunc(nodes, func(node pve.Node) bool { return node.Name == o.ID() })
	switch {
	case nodesErr != nil:
		return nil, err
	case i < 0:
		return nil, nil
	case !nodes[i].Online:
		return nil, fmt.Errorf("node %s is offline, so %w: %w", o.ID(), section.ErrHidden, err)
	}
	return nil, err
}

// Annotate describes the resource.
func (f *NodeFirewall) Annotate(a infer.Annotator) {
	a.Describe(f, "One node's firewall. Its rules come before the cluster's, and apply while the `ClusterFirewall` is on. "+
		ownership+"Import it by the node's name.")
}

// Annotate describes the inputs.
func (n *NodeArgs) Annotate(a infer.Annotator) {
	a.Describe(&n.Node, "The node. Changing it replaces the resource.")
	a.Describe(&n.Enabled, "Whether the node's own traffic is filtered. Its guests do not depend on it. Default: true.")
	a.Describe(&n.Nftables, "Whether the node filters with nftables, which forward rules and vnets' rules need. Default: false.")
	a.Describe(&n.NDP, "Whether IPv6 neighbor discovery passes whatever the rules say. Default: true.")
	a.Describe(&n.InputLogLevel, "The level at which the input policy logs. Default: nolog.")
	a.Describe(&n.OutputLogLevel, "The level at which the output policy logs. Default: nolog.")
	a.Describe(&n.ForwardLogLevel, "The level at which the forward policy logs. Default: nolog.")
	a.Describe(&n.SmurfFilter, "Whether packets from a broadcast or multicast address are dropped. Default: true.")
	a.Describe(&n.SmurfLogLevel, "The level at which smurfFilter logs. Default: nolog.")
	a.Describe(&n.TCPFlagsFilter, "Whether packets with an illegal combination of TCP flags are dropped. Default: false.")
	a.Describe(&n.TCPFlagsLogLevel, "The level at which tcpFlagsFilter logs. Default: nolog.")
	a.Describe(&n.SynFlood, "Limits how fast one address may open connections. Default: off.")
	a.Describe(&n.Conntrack, "The settings of connection tracking. Default: Proxmox's.")
}

// Annotate describes the fields.
func (s *SynFlood) Annotate(a infer.Annotator) {
	a.SetToken("index", "NodeFirewallSynFloodProtection")
	a.Describe(s, "A limit on how fast one address may open connections.")
	a.Describe(&s.Enabled, "Whether the limit applies. Default: false.")
	a.Describe(&s.Rate, "SYN packets for each second. Default: 200.")
	a.Describe(&s.Burst, "How many SYN packets pass before the rate applies. Default: 1000.")
}

// Annotate describes the fields.
func (c *Conntrack) Annotate(a infer.Annotator) {
	a.SetToken("index", "NodeFirewallConntrack")
	a.Describe(c, "A node's connection tracking.")
	a.Describe(&c.Max, "The most connections that are tracked, from 32768. Default: 262144.")
	a.Describe(&c.AllowInvalid, "Whether packets that fit no connection pass, as asymmetric routing needs. Default: false.")
	a.Describe(&c.Helpers, "The protocols whose related connections are tracked: "+fwconfig.ConntrackHelpers+". Default: none.")
	a.Describe(&c.Log, "Whether connections are logged. Default: false.")
	a.Describe(&c.Established, "Seconds after which an idle TCP connection is forgotten, from 7875. Default: 432000.")
	a.Describe(&c.SynReceived, "Seconds after which a half-open TCP connection is forgotten, from 30 to 60. Default: 60.")
}

// Validate implements section.Validator.
func (NodeArgs) Validate(v *lifecycle.Validation) {
	fwconfig.ValidateRules(v, fwconfig.HostLevel, "rules")
}

// Preview implements section.Previewer.
func (n NodeArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	if !check.Node(n.Node) {
		return nil
	}
	return fwconfig.Preview(ctx, o, check)
}
