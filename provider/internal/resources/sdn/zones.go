package sdn

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Zone has the inputs of every type of zone.
type Zone struct {
	Name       string   `pulumi:"name" pve:"zone" as:"sdnName"`
	Nodes      []string `pulumi:"nodes,optional" pve:"nodes" as:"[]node"`
	MTU        *int     `pulumi:"mtu,optional" pve:"mtu" range:"576..65520"`
	IPAM       *string  `pulumi:"ipam,optional" pve:"ipam" as:"plainName"`
	DNS        *string  `pulumi:"dns,optional" pve:"dns" as:"plainName"`
	ReverseDNS *string  `pulumi:"reverseDns,optional" pve:"reversedns" as:"plainName"`
	DNSZone    *string  `pulumi:"dnsZone,optional" pve:"dnszone" as:"name"`
	Staging
}

// Annotate describes the inputs.
func (z *Zone) Annotate(a infer.Annotator) {
	a.Describe(&z.Name, "The zone's name: 2 to 8 letters and digits. Changing it replaces the zone.")
	a.Describe(&z.Nodes, "The nodes that get the zone's vnets. Default: all.")
	a.Describe(&z.MTU, "The MTU of the zone's vnets. Default: 1500, less what the type of zone needs for itself.")
	a.Describe(&z.IPAM, "The IPAM that records the addresses in the zone's subnets; `pve` is built in. "+
		"It cannot change while the zone has subnets. Default: none.")
	a.Describe(&z.DNS, "The SDN's DNS plugin that registers guests' names. Default: none.")
	a.Describe(&z.ReverseDNS, "The SDN's DNS plugin that registers reverse records. Default: none.")
	a.Describe(&z.DNSZone, "The domain in which `dns` registers guests, such as `lab.example.com`.")
}

func zoneSpec(zoneType string) section.Spec {
	return complete(section.Spec{
		Noun: "zone", Path: root + "/zones/{zone}", Missing: []string{"sdn '{zone}' does not exist"},
		ExampleID: "lab", Terraform: "sdn_zone_" + zoneType,
		Advice: map[string]string{
			"can't change ipam": "Remove the zone's subnets in one run, and declare them again with the new ipam in the next.",
			"is used by vnet":   "Delete that vnet first, or move it to another zone.",
		},
	}, store{fixed: settings.Config{"type": zoneType}, repeat: "dns", prepare: prepareZone})
}

func prepareZone(_ context.Context, c *change) error {
	// Without an IPAM, DHCP hands out nothing.
	if c.after["dhcp"] != "" && c.before["dhcp"] == "" && c.after["ipam"] == "" {
		c.after["ipam"] = "pve"
	}
	c.setZone(c.settings())
	return nil
}

// Preview implements section.Previewer.
func (z Zone) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	for _, node := range z.Nodes {
		check.Node(node)
	}
	if bridge := lifecycle.Current(ctx).Inputs.Text("bridge"); bridge != "" && check.Enabled() {
		// The checker reports a cluster that cannot be asked.
		nodes, _ := o.API.Nodes(ctx)
		for _, node := range nodes {
			if lifecycle.Current(ctx).Inputs.Known("nodes") && (len(z.Nodes) == 0 || slices.Contains(z.Nodes, node.Name)) {
				check.Bridge(node.Name, bridge)
			}
		}
	}
	announceZone(ctx, z.Name, o.Store.(store).fixed["type"])
	return z.Staging.Preview(ctx, o, check)
}

// SimpleZone is the SdnSimpleZone resource.
type SimpleZone struct {
	section.Resource[SimpleZoneArgs, SimpleZoneArgs]
}

// SimpleZoneArgs are the inputs of an SdnSimpleZone.
type SimpleZoneArgs struct {
	Zone
	DHCP *bool `pulumi:"dhcp,optional" pve:"dhcp" as:"dhcp"`
}

// Spec implements section.Args.
func (SimpleZoneArgs) Spec() section.Spec { return zoneSpec("simple") }

// Annotate describes the resource.
func (z *SimpleZone) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnSimpleZone")
	a.Describe(z, "An SDN zone whose vnets are isolated bridges, one on each node, which the node can route. Import it by name.")
}

// Annotate describes the inputs.
func (z *SimpleZoneArgs) Annotate(a infer.Annotator) {
	a.Describe(&z.DHCP, "Give guests addresses from their subnet's `dhcpRanges`. The nodes need the dnsmasq package. "+
		"A zone without an `ipam` gets the built-in one. Default: false.")
}

// Uplink has the inputs of the zones that sit on a bridge.
type Uplink struct {
	Bridge      string `pulumi:"bridge" pve:"bridge" as:"interface"`
	MACLearning *bool  `pulumi:"macLearning,optional" pve:"bridge-disable-mac-learning" as:"disable"`
}

const macLearningDescription = "Whether the vnets learn MAC addresses from traffic. Default: true."

// Annotate describes the inputs.
func (u *Uplink) Annotate(a infer.Annotator) {
	a.Describe(&u.Bridge, "The bridge that carries the tagged traffic. Each of the zone's nodes must have it.")
	a.Describe(&u.MACLearning, macLearningDescription)
}

// VlanZone is the SdnVlanZone resource.
type VlanZone struct {
	section.Resource[VlanZoneArgs, VlanZoneArgs]
}

// VlanZoneArgs are the inputs of an SdnVlanZone.
type VlanZoneArgs struct {
	Zone
	Uplink
}

// Spec implements section.Args.
func (VlanZoneArgs) Spec() section.Spec { return zoneSpec("vlan") }

// Annotate describes the resource.
func (z *VlanZone) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnVlanZone")
	a.Describe(z, "An SDN zone whose vnets are VLANs on a bridge. Import it by name.")
}

// VlanProtocol is the kind of a QinQ zone's outer tag.
type VlanProtocol string

// Annotate names the type.
func (*VlanProtocol) Annotate(a infer.Annotator) { a.SetToken("index", "SdnVlanProtocol") }

// Values implements infer.Enum.
func (VlanProtocol) Values() []infer.EnumValue[VlanProtocol] {
	return []infer.EnumValue[VlanProtocol]{{Name: "Dot1q", Value: "802.1q"}, {Name: "Dot1ad", Value: "802.1ad"}}
}

// QinqZone is the SdnQinqZone resource.
type QinqZone struct {
	section.Resource[QinqZoneArgs, QinqZoneArgs]
}

// QinqZoneArgs are the inputs of an SdnQinqZone.
type QinqZoneArgs struct {
	Zone
	Uplink
	ServiceVlan         int           `pulumi:"serviceVlan" pve:"tag" range:"1..4094"`
	ServiceVlanProtocol *VlanProtocol `pulumi:"serviceVlanProtocol,optional" pve:"vlan-protocol" default:"802.1q"`
}

// Spec implements section.Args.
func (QinqZoneArgs) Spec() section.Spec { return zoneSpec("qinq") }

// Annotate describes the resource.
func (z *QinqZone) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnQinqZone")
	a.Describe(z, "An SDN zone whose vnets are VLANs inside one outer VLAN of a bridge. Import it by name.")
}

// Annotate describes the inputs.
func (z *QinqZoneArgs) Annotate(a infer.Annotator) {
	a.Describe(&z.ServiceVlan, "The outer VLAN's id.")
	a.Describe(&z.ServiceVlanProtocol, "The kind of the outer tag. Default: `802.1q`.")
}

const portDescription = "The UDP port of the tunnels. Default: 4789."

// VxlanZone is the SdnVxlanZone resource.
type VxlanZone struct {
	section.Resource[VxlanZoneArgs, VxlanZoneArgs]
}

// VxlanZoneArgs are the inputs of an SdnVxlanZone.
type VxlanZoneArgs struct {
	Zone
	Underlay
	Port *int `pulumi:"port,optional" pve:"vxlan-port" default:"4789" range:"1..65535"`
}

// Spec implements section.Args.
func (VxlanZoneArgs) Spec() section.Spec { return zoneSpec("vxlan") }

// Annotate describes the resource.
func (z *VxlanZone) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnVxlanZone")
	a.Describe(z, "An SDN zone whose vnets span the nodes through VXLAN tunnels. Import it by name.")
}

// Annotate describes the inputs.
func (z *VxlanZoneArgs) Annotate(a infer.Annotator) { a.Describe(&z.Port, portDescription) }

// EvpnZone is the SdnEvpnZone resource.
type EvpnZone struct {
	section.Resource[EvpnZoneArgs, EvpnZoneArgs]
}

// EvpnZoneArgs are the inputs of an SdnEvpnZone.
type EvpnZoneArgs struct {
	Zone
	Controller           string   `pulumi:"controller" pve:"controller" as:"controller"`
	VrfVni               int      `pulumi:"vrfVni" pve:"vrf-vxlan" range:"1..16777215" is:"unique"`
	ExitNodes            []string `pulumi:"exitNodes,optional" pve:"exitnodes" as:"[]node"`
	PrimaryExitNode      *string  `pulumi:"primaryExitNode,optional" pve:"exitnodes-primary" as:"node"`
	ExitNodeLocalRouting *bool    `pulumi:"exitNodeLocalRouting,optional" pve:"exitnodes-local-routing" as:"flag"`
	AdvertiseSubnets     *bool    `pulumi:"advertiseSubnets,optional" pve:"advertise-subnets" as:"flag"`
	ArpNdSuppression     *bool    `pulumi:"arpNdSuppression,optional" pve:"disable-arp-nd-suppression" as:"disable"`
	MACLearning          *bool    `pulumi:"macLearning,optional" pve:"bridge-disable-mac-learning" as:"disable"`
	ImportRouteTargets   []string `pulumi:"importRouteTargets,optional" pve:"rt-import" as:"[]routeTarget"`
	Port                 *int     `pulumi:"port,optional" pve:"vxlan-port" default:"4789" range:"1..65535"`
	MACAddress           *string  `pulumi:"macAddress,optional" pve:"mac" as:"mac" is:"sticky"`
}

// Spec implements section.Args.
func (EvpnZoneArgs) Spec() section.Spec { return zoneSpec("evpn") }

// Annotate describes the resource.
func (z *EvpnZone) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnEvpnZone")
	a.Describe(z, "An SDN zone whose vnets span the nodes and are routed among each other, through BGP EVPN. Import it by name.")
}

// Annotate describes the inputs.
func (z *EvpnZoneArgs) Annotate(a infer.Annotator) {
	a.Describe(&z.Controller, "The name of the `SdnEvpnController`.")
	a.Describe(&z.VrfVni, "The VXLAN id over which the zone routes. No other zone or vnet may have it.")
	a.Describe(&z.ExitNodes, "The nodes that route between the zone and the outside. Default: none.")
	a.Describe(&z.PrimaryExitNode, "The exit node that takes all traffic while it is up, as `snat` needs. Default: all share it.")
	a.Describe(&z.ExitNodeLocalRouting, "Let the exit nodes themselves reach the zone's guests. Default: false.")
	a.Describe(&z.AdvertiseSubnets, "Announce whole subnets, so that guests that have not spoken yet can be reached. Default: false.")
	a.Describe(&z.ArpNdSuppression, "Answer ARP and neighbour discovery on the node. Turn it off for addresses that move "+
		"between guests. Default: true.")
	a.Describe(&z.MACLearning, macLearningDescription)
	a.Describe(&z.ImportRouteTargets, "The route targets of other EVPN networks whose routes are imported, such as `65000:100`.")
	a.Describe(&z.Port, portDescription)
	a.Describe(&z.MACAddress, "The MAC address of the gateways on all nodes. It stays when it is no longer declared. Default: a random one.")
}

// Validate implements section.Validator.
func (z EvpnZoneArgs) Validate(v *lifecycle.Validation) {
	primary := v.Inputs.Text("primaryExitNode")
	if primary != "" && len(z.ExitNodes) > 0 && v.Inputs.Known("exitNodes") && !slices.Contains(z.ExitNodes, primary) {
		v.Fail("primaryExitNode", "%s must be one of exitNodes", primary)
	}
}
