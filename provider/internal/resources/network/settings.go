package network

import "github.com/pulumi/pulumi-go-provider/infer"

// Target says which node a resource changes, and how.
type Target struct {
	Node               string `pulumi:"node"`
	ApplyStagedChanges *bool  `pulumi:"applyStagedChanges,optional"`
}

// Annotate implements infer.Annotated.
func (t *Target) Annotate(a infer.Annotator) {
	a.Describe(&t.Node, "The node whose network this is part of. Changing it replaces the resource.")
	a.Describe(&t.ApplyStagedChanges, "Go ahead even if someone else has staged network changes on the node, which then go live too. "+
		"By default that is an error.")
}

// Identity names an interface on a node.
type Identity struct {
	Target
	Name string `pulumi:"name"`
}

// Annotate implements infer.Annotated.
func (i *Identity) Annotate(a infer.Annotator) {
	a.Describe(&i.Name, "The interface's name on the node, of at most 15 characters: `vmbr1` for a bridge, `bond0` for a bond, "+
		"`eno2.40` for a VLAN. Changing it replaces the interface.")
}

// Status is what the node reports about an interface.
type Status struct {
	Active bool `pulumi:"active"`
}

// Annotate implements infer.Annotated.
func (s *Status) Annotate(a infer.Annotator) { a.Describe(&s.Active, "Whether the interface is up.") }

// CommonSettings are those of every kind of interface.
type CommonSettings struct {
	IPv4      *string `pulumi:"ipv4,optional" pve:"cidr"`
	Gateway4  *string `pulumi:"gateway4,optional" pve:"gateway"`
	IPv6      *string `pulumi:"ipv6,optional" pve:"cidr6" as:"ipv6"`
	Gateway6  *string `pulumi:"gateway6,optional" pve:"gateway6" as:"ipv6"`
	MTU       *int    `pulumi:"mtu,optional" pve:"mtu"`
	Comment   *string `pulumi:"comment,optional" pve:"comments" as:"comment"`
	Autostart *bool   `pulumi:"autostart,optional" pve:"autostart" as:"flag"`
}

// Annotate implements infer.Annotated.
func (s *CommonSettings) Annotate(a infer.Annotator) {
	a.Describe(&s.IPv4, "The node's own IPv4 address on this interface, such as `192.0.2.1/24`. An empty string means none.")
	a.Describe(&s.Gateway4, "The node's default IPv4 gateway. Only one interface of a node can have it. An empty string means none.")
	a.Describe(&s.IPv6, "The node's own IPv6 address on this interface, such as `fd00::1/64`. An empty string means none.")
	a.Describe(&s.Gateway6, "The node's default IPv6 gateway. Only one interface of a node can have it. An empty string means none.")
	a.Describe(&s.MTU, "The largest packet in bytes, from 1280 to 65520. A bridge's or VLAN's cannot exceed that of what it is built on.")
	a.Describe(&s.Comment, "A note, shown in the web interface.")
	a.Describe(&s.Autostart, "Bring the interface up now and at boot. A new interface has it on.")
}

// BridgeSettings describe a Linux bridge.
type BridgeSettings struct {
	CommonSettings
	Ports     []string `pulumi:"ports,optional" pve:"bridge_ports" as:"ports"`
	VlanAware *bool    `pulumi:"vlanAware,optional" pve:"bridge_vlan_aware" as:"flag"`
	VlanIDs   []string `pulumi:"vlanIds,optional" pve:"bridge_vids" as:"vlans" default:"2-4094" number:"ok"`
}

// Annotate implements infer.Annotated.
func (s *BridgeSettings) Annotate(a infer.Annotator) {
	a.Describe(&s.Ports, "The NICs, bonds or VLANs that connect the bridge to the outside. A bridge without ports connects only guests.")
	a.Describe(&s.VlanAware, "Filter by VLAN in the bridge itself, which guests with trunks need.")
	a.Describe(&s.VlanIDs, "The VLANs that a VLAN-aware bridge carries, as ids and ranges such as `10` and `20-30`. "+
		"Proxmox's default is `2-4094`.")
}

// BondMode is how a bond uses its ports.
type BondMode string

// Values implements infer.Enum.
func (BondMode) Values() []infer.EnumValue[BondMode] {
	return []infer.EnumValue[BondMode]{
		{Name: "ActiveBackup", Value: modeActiveBackup},
		{Name: "Lacp", Value: modeLACP},
		{Name: "BalanceRr", Value: defaultMode},
		{Name: "BalanceXor", Value: modeXOR},
		{Name: "BalanceTlb", Value: "balance-tlb"},
		{Name: "BalanceAlb", Value: "balance-alb"},
		{Name: "Broadcast", Value: "broadcast"},
	}
}

const (
	modeActiveBackup = "active-backup"
	defaultMode      = "balance-rr"
	modeLACP         = "802.3ad"
	modeXOR          = "balance-xor"
)

// BondHashPolicy is what a bond picks a port by.
type BondHashPolicy string

// Values implements infer.Enum.
func (BondHashPolicy) Values() []infer.EnumValue[BondHashPolicy] {
	return []infer.EnumValue[BondHashPolicy]{
		{Name: "Layer2", Value: "layer2"},
		{Name: "Layer2And3", Value: "layer2+3"},
		{Name: "Layer3And4", Value: "layer3+4"},
	}
}

// BondSettings describe a Linux bond.
type BondSettings struct {
	CommonSettings
	Ports      []string        `pulumi:"ports" pve:"slaves" as:"ports"`
	Mode       BondMode        `pulumi:"mode" pve:"bond_mode" default:"balance-rr"`
	HashPolicy *BondHashPolicy `pulumi:"hashPolicy,optional" pve:"bond_xmit_hash_policy"`
	Primary    *string         `pulumi:"primary,optional" pve:"bond-primary"`
}

// Annotate implements infer.Annotated.
func (s *BondSettings) Annotate(a infer.Annotator) {
	a.Describe(&s.Ports, "The NICs to bond.")
	a.Describe(&s.Mode, "How the ports are used. `active-backup` works with any switch; `802.3ad` needs LACP on the switch.")
	a.Describe(&s.HashPolicy, "What picks the port for a packet, in the modes `802.3ad` and `balance-xor`.")
	a.Describe(&s.Primary, "The port to prefer, in the mode `active-backup`.")
}

// VlanSettings describe a VLAN interface.
type VlanSettings struct {
	CommonSettings
	Parent *string `pulumi:"parent,optional" pve:"vlan-raw-device"`
	VlanID *int    `pulumi:"vlanId,optional" pve:"vlan-id"`
}

// Annotate implements infer.Annotated.
func (s *VlanSettings) Annotate(a infer.Annotator) {
	a.Describe(&s.Parent, "The NIC, bond or bridge that carries the VLAN. A name such as `eno2.40` implies it.")
	a.Describe(&s.VlanID, "The VLAN's tag, from 1 to 4094. A name such as `eno2.40` or `vlan40` implies it.")
}
