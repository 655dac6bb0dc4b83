package sdn

import (
	"context"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

func fabricsUnsupported(version pve.Version, _ string, _ bool) error {
	if !version.AtLeast(9, 0) {
		return fmt.Errorf("fabrics need Proxmox VE 9; this cluster runs %s. Give zones and controllers their peers instead", version)
	}
	return nil
}

func fabricStore(protocol string, prepare func(context.Context, *change) error) store {
	return store{fixed: settings.Config{"protocol": protocol}, repeat: "protocol", deleteIsArray: true, prepare: prepare}
}

func fabricSpec(protocol string) section.Spec {
	return complete(section.Spec{
		Noun: "fabric", Path: root + "/fabrics/fabric/{id}", Missing: []string{"fabric '{id}' does not exist"},
		Unsupported: fabricsUnsupported, ExampleID: "mesh", Terraform: "sdn_fabric_" + protocol,
	}, fabricStore(protocol, prepareFabric))
}

// prepareFabric keeps a fabric that has nodes, which Proxmox would delete along with it.
func prepareFabric(ctx context.Context, c *change) error {
	if c.after != nil {
		return nil
	}
	var rows []pve.Values
	err := c.API.Get(ctx, root+pve.Path("fabrics", "node", c.ID()), pve.Params{"running": true}, &rows)
	if err != nil || len(rows) == 0 {
		return err
	}
	return fmt.Errorf("%s still has the nodes %s; delete them first", c, strings.Join(column(rows, "node_id"), ", "))
}

func fabricNodeSpec(protocol string) section.Spec {
	return complete(section.Spec{
		Noun: "fabric node", Path: root + "/fabrics/node/{fabric_id}/{node_id}", ID: "{fabric_id}/{node_id}",
		Missing:     []string{"node '{node_id}' does not exist in fabric '{fabric_id}'", "fabric '{fabric_id}' does not exist"},
		Needs:       []section.Need{{Privilege: "Sys.Modify", On: "/nodes/{node_id}"}},
		Unsupported: fabricsUnsupported, ExampleID: "mesh/pve1", Terraform: "sdn_fabric_node_" + protocol,
		List: section.FromRows(root+"/fabrics/node", func(row pve.Values) string { return idOf("fabric node", row) }),
	}, fabricStore(protocol, onNode("node_id")))
}

const (
	fabricNameDescription = "The fabric's name: 2 to 8 letters, digits and hyphens. Changing it replaces the fabric."
	prefixKept            = " Proxmox cannot remove it, so it stays when it is no longer declared."
)

// OpenFabric is the SdnOpenFabric resource.
type OpenFabric struct {
	section.Resource[OpenFabricArgs, OpenFabricArgs]
}

// OpenFabricArgs are the inputs of an SdnOpenFabric.
type OpenFabricArgs struct {
	Name          string  `pulumi:"name" pve:"id" as:"fabric"`
	IPv4Prefix    *string `pulumi:"ipv4Prefix,optional" pve:"ip_prefix" as:"network4" is:"sticky,unique"`
	IPv6Prefix    *string `pulumi:"ipv6Prefix,optional" pve:"ip6_prefix" as:"network6" is:"sticky,unique"`
	HelloInterval *int    `pulumi:"helloIntervalSeconds,optional" pve:"hello_interval" range:"1..600"`
	CSNPInterval  *int    `pulumi:"csnpIntervalSeconds,optional" pve:"csnp_interval" range:"1..600"`
	Staging
}

// Spec implements section.Args.
func (OpenFabricArgs) Spec() section.Spec { return fabricSpec("openfabric") }

// Validate implements section.Validator.
func (OpenFabricArgs) Validate(v *lifecycle.Validation) {
	requireOne(v, "ipv4Prefix", "ipv6Prefix", false)
}

// Annotate describes the resource.
func (f *OpenFabric) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnOpenFabric")
	a.Describe(f, "A routed network among the nodes that uses OpenFabric, as for a full mesh. Each node joins it with an "+
		"`SdnOpenFabricNode`. Proxmox VE 9 only. Import it by name.")
}

// Annotate describes the inputs.
func (f *OpenFabricArgs) Annotate(a infer.Annotator) {
	a.Describe(&f.Name, fabricNameDescription)
	a.Describe(&f.IPv4Prefix, "The network of the nodes' IPv4 addresses. Give this, `ipv6Prefix` or both."+prefixKept)
	a.Describe(&f.IPv6Prefix, "The network of the nodes' IPv6 addresses."+prefixKept)
	a.Describe(&f.HelloInterval, "The time between hello packets. Default: 3.")
	a.Describe(&f.CSNPInterval, "The time between comparisons of the routing database with the neighbours. Default: 10.")
}

// OspfFabric is the SdnOspfFabric resource.
type OspfFabric struct {
	section.Resource[OspfFabricArgs, OspfFabricArgs]
}

// OspfFabricArgs are the inputs of an SdnOspfFabric.
type OspfFabricArgs struct {
	Name       string `pulumi:"name" pve:"id" as:"fabric"`
	Area       string `pulumi:"area" pve:"area" match:"\\d{1,10}|\\d{1,3}(\\.\\d{1,3}){3}" is:"unique"`
	IPv4Prefix string `pulumi:"ipv4Prefix" pve:"ip_prefix" as:"network4" is:"unique"`
	Staging
}

// Spec implements section.Args.
func (OspfFabricArgs) Spec() section.Spec { return fabricSpec("ospf") }

// Annotate describes the resource.
func (f *OspfFabric) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnOspfFabric")
	a.Describe(f, "A routed network among the nodes that uses OSPF. Each node joins it with an `SdnOspfFabricNode`. "+
		"Proxmox VE 9 only. Import it by name.")
}

// Annotate describes the inputs.
func (f *OspfFabricArgs) Annotate(a infer.Annotator) {
	a.Describe(&f.Name, fabricNameDescription)
	a.Describe(&f.Area, "The OSPF area, as a number or in the form of an IPv4 address, such as `0.0.0.0`.")
	a.Describe(&f.IPv4Prefix, "The network of the nodes' addresses.")
}

// FabricMember names a node of a fabric.
type FabricMember struct {
	Fabric string `pulumi:"fabric" pve:"fabric_id" as:"fabric"`
	Node   string `pulumi:"node" pve:"node_id" as:"node" is:"unique"`
	Staging
}

// Annotate describes the inputs.
func (m *FabricMember) Annotate(a infer.Annotator) {
	a.Describe(&m.Fabric, "The fabric's name. Changing it replaces the resource.")
	a.Describe(&m.Node, "The node that joins the fabric. Changing it replaces the resource.")
}

const (
	interfacesDescription    = "The node's interfaces that lead to its neighbours."
	interfaceNameDescription = "The interface's name, such as `eno2`."
	interfaceIPv4Description = "Its IPv4 address with a prefix length. Default: none, for a direct link to one neighbour."
)

// OpenFabricNode is the SdnOpenFabricNode resource.
type OpenFabricNode struct {
	section.Resource[OpenFabricNodeArgs, OpenFabricNodeArgs]
}

// OpenFabricNodeArgs are the inputs of an SdnOpenFabricNode.
type OpenFabricNodeArgs struct {
	FabricMember
	IPv4       *string               `pulumi:"ipv4,optional" pve:"ip" as:"gateway4" is:"unique"`
	IPv6       *string               `pulumi:"ipv6,optional" pve:"ip6" as:"gateway6" is:"unique"`
	Interfaces []OpenFabricInterface `pulumi:"interfaces,optional" pve:"interfaces"`
}

// OpenFabricInterface is an interface of an SdnOpenFabricNode.
type OpenFabricInterface struct {
	Name            string  `pulumi:"name" pve:"/name" as:"interface"`
	IPv4            *string `pulumi:"ipv4,optional" pve:"/ip" as:"ipv4" match:".+/\\d+"`
	IPv6            *string `pulumi:"ipv6,optional" pve:"/ip6" as:"ipv6" match:".+/\\d+"`
	HelloMultiplier *int    `pulumi:"helloMultiplier,optional" pve:"/hello_multiplier" range:"2..100"`
}

// Spec implements section.Args.
func (OpenFabricNodeArgs) Spec() section.Spec { return fabricNodeSpec("openfabric") }

// Validate implements section.Validator.
func (OpenFabricNodeArgs) Validate(v *lifecycle.Validation) { requireOne(v, "ipv4", "ipv6", false) }

// Annotate describes the resource.
func (n *OpenFabricNode) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnOpenFabricNode")
	a.Describe(n, "A node's part in an `SdnOpenFabric`. Import it as `fabric/node`.")
}

// Annotate describes the inputs.
func (n *OpenFabricNodeArgs) Annotate(a infer.Annotator) {
	a.Describe(&n.IPv4, "The node's address in the fabric's `ipv4Prefix`, if it has one.")
	a.Describe(&n.IPv6, "The node's address in the fabric's `ipv6Prefix`, if it has one.")
	a.Describe(&n.Interfaces, interfacesDescription)
}

// Annotate describes the type.
func (i *OpenFabricInterface) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnOpenFabricInterface")
	a.Describe(i, "An interface on which a node speaks OpenFabric.")
	a.Describe(&i.Name, interfaceNameDescription)
	a.Describe(&i.IPv4, interfaceIPv4Description)
	a.Describe(&i.IPv6, "Its IPv6 address with a prefix length. Default: none.")
	a.Describe(&i.HelloMultiplier, "How many hello packets may go missing before the neighbour counts as down. Default: 10.")
}

// OspfFabricNode is the SdnOspfFabricNode resource.
type OspfFabricNode struct {
	section.Resource[OspfFabricNodeArgs, OspfFabricNodeArgs]
}

// OspfFabricNodeArgs are the inputs of an SdnOspfFabricNode.
type OspfFabricNodeArgs struct {
	FabricMember
	IPv4       string          `pulumi:"ipv4" pve:"ip" as:"gateway4" is:"unique"`
	Interfaces []OspfInterface `pulumi:"interfaces,optional" pve:"interfaces"`
}

// OspfInterface is an interface of an SdnOspfFabricNode.
type OspfInterface struct {
	Name string  `pulumi:"name" pve:"/name" as:"interface"`
	IPv4 *string `pulumi:"ipv4,optional" pve:"/ip" as:"ipv4" match:".+/\\d+"`
}

// Spec implements section.Args.
func (OspfFabricNodeArgs) Spec() section.Spec { return fabricNodeSpec("ospf") }

// Annotate describes the resource.
func (n *OspfFabricNode) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnOspfFabricNode")
	a.Describe(n, "A node's part in an `SdnOspfFabric`. Import it as `fabric/node`.")
}

// Annotate describes the inputs.
func (n *OspfFabricNodeArgs) Annotate(a infer.Annotator) {
	a.Describe(&n.IPv4, "The node's address in the fabric's `ipv4Prefix`.")
	a.Describe(&n.Interfaces, interfacesDescription)
}

// Annotate describes the type.
func (i *OspfInterface) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnOspfInterface")
	a.Describe(i, "An interface on which a node speaks OSPF.")
	a.Describe(&i.Name, interfaceNameDescription)
	a.Describe(&i.IPv4, interfaceIPv4Description)
}
