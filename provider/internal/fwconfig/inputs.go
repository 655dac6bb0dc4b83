package fwconfig

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// The enums. The schema takes their names from these types.
type (
	// FirewallDirection is the traffic that a rule looks at.
	FirewallDirection string
	// FirewallAction is a verdict.
	FirewallAction string
	// FirewallForwardAction is a verdict on forwarded traffic, which cannot be rejected.
	FirewallForwardAction string
	// FirewallLogLevel is a syslog level, or nolog.
	FirewallLogLevel string
)

// Values lists the members for the schema.
func (FirewallDirection) Values() []infer.EnumValue[FirewallDirection] {
	return lifecycle.Enum[FirewallDirection]("in", "out", "forward")
}

// Values lists the members for the schema.
func (FirewallAction) Values() []infer.EnumValue[FirewallAction] {
	return []infer.EnumValue[FirewallAction]{{Name: "Accept", Value: accept}, {Name: "Drop", Value: drop}, {Name: "Reject", Value: reject}}
}

// Values lists the members for the schema.
func (FirewallForwardAction) Values() []infer.EnumValue[FirewallForwardAction] {
	return []infer.EnumValue[FirewallForwardAction]{{Name: "Accept", Value: accept}, {Name: "Drop", Value: drop}}
}

// Values lists the members for the schema.
func (FirewallLogLevel) Values() []infer.EnumValue[FirewallLogLevel] {
	return lifecycle.Enum[FirewallLogLevel]("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug", "nolog")
}

const (
	accept = "ACCEPT"
	drop   = "DROP"
	reject = "REJECT"
)

// Rule is one rule of a list. Proxmox stores its group as the action of a rule of type "group".
type Rule struct {
	Direction       *FirewallDirection `pulumi:"direction,optional" pve:"type"`
	Action          *FirewallAction    `pulumi:"action,optional" pve:"action"`
	Group           *string            `pulumi:"group,optional" pve:"group"`
	Enabled         *bool              `pulumi:"enabled,optional" pve:"enable" default:"1"`
	Macro           *string            `pulumi:"macro,optional" pve:"macro"`
	Protocol        *string            `pulumi:"protocol,optional" pve:"proto" number:"ok"`
	Source          *string            `pulumi:"source,optional" pve:"source"`
	SourcePort      *string            `pulumi:"sourcePort,optional" pve:"sport" number:"ok"`
	Destination     *string            `pulumi:"destination,optional" pve:"dest"`
	DestinationPort *string            `pulumi:"destinationPort,optional" pve:"dport" number:"ok"`
	ICMPType        *string            `pulumi:"icmpType,optional" pve:"icmp-type"`
	Interface       *string            `pulumi:"interface,optional" pve:"iface"`
	LogLevel        *FirewallLogLevel  `pulumi:"logLevel,optional" pve:"log" default:"nolog"`
	Comment         *string            `pulumi:"comment,optional" pve:"comment" as:"line"`
}

// Annotate describes the fields.
func (r *Rule) Annotate(a infer.Annotator) {
	a.SetToken("index", "FirewallRule")
	a.Describe(r, "A firewall rule. Give direction and action, or a group.")
	a.Describe(&r.Direction, "The traffic that the rule looks at. Guests have no forward rules, and vnets have no others.")
	a.Describe(&r.Action, "What happens to a packet that matches.")
	a.Describe(&r.Group, "The name of a `FirewallGroup`, whose rules apply at this place. Goes only with enabled, interface and comment.")
	a.Describe(&r.Enabled, "Whether the rule applies. Default: true.")
	a.Describe(&r.Macro, "One of Proxmox's names for a service's protocols and ports, such as \"HTTPS\" or \"Ping\". Default: none.")
	a.Describe(&r.Protocol, "An IP protocol's name or number, such as \"tcp\". Default: any.")
	a.Describe(&r.Source, "Addresses and networks separated by commas, a range such as \"192.0.2.10-192.0.2.20\", "+
		"or the `reference` of an IP set or alias. A guest's own are \"+guest/set\" and \"guest/alias\". Default: any.")
	a.Describe(&r.SourcePort, "Written like destinationPort. Default: any.")
	a.Describe(&r.Destination, "Written like source. Default: any.")
	a.Describe(&r.DestinationPort, "Ports, service names and ranges separated by commas, such as \"80,443,8000:8010\". "+
		"Needs a protocol. Default: any.")
	a.Describe(&r.ICMPType, "The type of an icmp or ipv6-icmp packet, such as \"echo-request\". Default: any.")
	a.Describe(&r.Interface, "A node's interface, or a guest's NIC such as \"net0\". Not in a group or on a vnet. Default: any.")
	a.Describe(&r.LogLevel, "The level at which matches are logged. Default: nolog.")
	a.Describe(&r.Comment, "A one-line note. Default: none.")
}

// RuleList is the rules input.
type RuleList struct {
	Rules []Rule `pulumi:"rules,optional" pve:"rules" as:"rules"`
}

// Annotate describes the field.
func (l *RuleList) Annotate(a infer.Annotator) {
	a.Describe(&l.Rules, "The whole list, of up to 1,000 rules; the first that matches decides. Default: the list is left as it is.")
}

// Entry is one entry of an IP set.
type Entry struct {
	CIDR    string  `pulumi:"cidr" pve:"cidr"`
	NoMatch *bool   `pulumi:"noMatch,optional" pve:"nomatch" as:"flag"`
	Comment *string `pulumi:"comment,optional" pve:"comment" as:"line"`
}

// Annotate describes the fields.
func (e *Entry) Annotate(a infer.Annotator) {
	a.SetToken("index", "FirewallIpSetEntry")
	a.Describe(e, "An entry of an IP set.")
	a.Describe(&e.CIDR, "An address, a network, or the `reference` of an alias.")
	a.Describe(&e.NoMatch, "Whether the entry is an exception from a wider one. Default: false.")
	a.Describe(&e.Comment, "A one-line note. Default: none.")
}

// SetSettings is an IP set without its name.
type SetSettings struct {
	Entries []Entry `pulumi:"entries,optional" pve:"entries" as:"entries"`
	Comment *string `pulumi:"comment,optional" pve:"comment" as:"line"`
}

// Annotate describes the fields.
func (s *SetSettings) Annotate(a infer.Annotator) {
	a.Describe(&s.Entries, "All of the set's entries, up to 20,000, in any order. Default: they are left as they are.")
	a.Describe(&s.Comment, "A one-line note. Default: none.")
}

// AliasSettings is an alias without its name.
type AliasSettings struct {
	CIDR    string  `pulumi:"cidr" pve:"cidr" as:"network"`
	Comment *string `pulumi:"comment,optional" pve:"comment" as:"line"`
}

// Annotate describes the fields.
func (s *AliasSettings) Annotate(a infer.Annotator) {
	a.Describe(&s.CIDR, "The address or network that the alias stands for.")
	a.Describe(&s.Comment, "A one-line note. Default: none.")
}

// Guest is the firewall input of a VM or container.
type Guest struct {
	Enabled      *bool           `pulumi:"enabled,optional" pve:"enable" default:"0"`
	InputPolicy  *FirewallAction `pulumi:"inputPolicy,optional" pve:"policy_in" default:"DROP"`
	OutputPolicy *FirewallAction `pulumi:"outputPolicy,optional" pve:"policy_out" default:"ACCEPT"`
	// DHCP has no default, as Proxmox documents one and applies the other.
	DHCP                 *bool             `pulumi:"dhcp,optional" pve:"dhcp"`
	NDP                  *bool             `pulumi:"ndp,optional" pve:"ndp" default:"1"`
	RouterAdvertisements *bool             `pulumi:"routerAdvertisements,optional" pve:"radv" default:"0"`
	MACFilter            *bool             `pulumi:"macFilter,optional" pve:"macfilter" default:"1"`
	IPFilter             *bool             `pulumi:"ipFilter,optional" pve:"ipfilter" default:"0"`
	InputLogLevel        *FirewallLogLevel `pulumi:"inputLogLevel,optional" pve:"log_level_in" default:"nolog"`
	OutputLogLevel       *FirewallLogLevel `pulumi:"outputLogLevel,optional" pve:"log_level_out" default:"nolog"`
	RuleList
	IPSets  map[string]GuestSet   `pulumi:"ipSets,optional"`
	Aliases map[string]GuestAlias `pulumi:"aliases,optional"`
}

// Annotate describes the fields.
func (g *Guest) Annotate(a infer.Annotator) {
	a.SetToken("index", "GuestFirewall")
	a.Describe(g, "A guest's firewall. It filters a NIC only while it, the NIC's `firewall` and the cluster's firewall are all on.")
	a.Describe(&g.Enabled, "Whether the guest's firewall is on. Default: false.")
	a.Describe(&g.InputPolicy, "What happens to incoming traffic that no rule matches, SSH included. Default: DROP.")
	a.Describe(&g.OutputPolicy, "What happens to outgoing traffic that no rule matches. Default: ACCEPT.")
	a.Describe(&g.DHCP, "Whether DHCP passes whatever the rules say. Default: true.")
	a.Describe(&g.NDP, "Whether IPv6 neighbor discovery passes whatever the rules say. Default: true.")
	a.Describe(&g.RouterAdvertisements, "Whether the guest may send IPv6 router advertisements. Default: false.")
	a.Describe(&g.MACFilter, "Whether the guest may send only from its NICs' MAC addresses. Default: true.")
	a.Describe(&g.IPFilter, "Whether a NIC may send only from the addresses in its set, such as \"ipfilter-net0\", "+
		"its link-local address and a container's static addresses. Default: false.")
	a.Describe(&g.InputLogLevel, "The level at which the input policy logs. Default: nolog.")
	a.Describe(&g.OutputLogLevel, "The level at which the output policy logs. Default: nolog.")
	a.Describe(&g.IPSets, "The guest's own IP sets, by name in lower case. Its rules name one as \"+guest/name\". Others are left alone.")
	a.Describe(&g.Aliases, "The guest's own aliases, by name. Its rules and sets name one as \"guest/name\". Others are left alone.")
}

// GuestSet is an IP set of one guest.
type GuestSet struct{ SetSettings }

// Annotate describes the type.
func (s *GuestSet) Annotate(a infer.Annotator) {
	a.SetToken("index", "GuestFirewallIpSet")
	a.Describe(s, "An IP set of one guest.")
}

// GuestAlias is an alias of one guest.
type GuestAlias struct{ AliasSettings }

// Annotate describes the type.
func (s *GuestAlias) Annotate(a infer.Annotator) {
	a.SetToken("index", "GuestFirewallAlias")
	a.Describe(s, "A name for an address or network, for one guest.")
}
