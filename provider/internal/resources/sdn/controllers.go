package sdn

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Underlay says how the nodes reach each other.
type Underlay struct {
	Peers  []string `pulumi:"peers,optional" pve:"peers" as:"[]address"`
	Fabric *string  `pulumi:"fabric,optional" pve:"fabric" as:"fabric" since:"9.0"`
}

// Annotate describes the inputs.
func (u *Underlay) Annotate(a infer.Annotator) {
	a.Describe(&u.Peers, "The addresses of all nodes and other peers, in any order. Give either this or `fabric`.")
	a.Describe(&u.Fabric, "The name of the fabric whose nodes are the peers. Proxmox VE 9 only.")
}

// Validate implements section.Validator.
func (Underlay) Validate(v *lifecycle.Validation) { requireOne(v, "peers", "fabric", true) }

func controllerSpec(controllerType string) section.Spec {
	return complete(section.Spec{
		Noun: "controller", Path: root + "/controllers/{controller}", Missing: []string{"sdn '{controller}' does not exist"},
		ExampleID: controllerType + "1", Terraform: "sdn_controller_" + controllerType,
		Advice: map[string]string{
			"only 1 global evpn": "A cluster has one EVPN controller. Import the one that exists, or name it in the zone.",
			"is used by":         "Delete that zone first.",
		},
	}, store{fixed: settings.Config{"type": controllerType}, prepare: onNode("node")})
}

// onNode prepares the change of an object that belongs to the node in one of its keys, or else to all.
func onNode(key string) func(context.Context, *change) error {
	return func(_ context.Context, c *change) error {
		if node := c.settings()[key]; node != "" {
			c.nodes = []string{node}
		}
		return nil
	}
}

const controllerNameDescription = "The controller's name. Changing it replaces the controller."

// EvpnController is the SdnEvpnController resource.
type EvpnController struct {
	section.Resource[EvpnControllerArgs, EvpnControllerArgs]
}

// EvpnControllerArgs are the inputs of an SdnEvpnController.
type EvpnControllerArgs struct {
	Name string `pulumi:"name" pve:"controller" as:"controller"`
	ASN  int    `pulumi:"asn" pve:"asn" range:"1..4294967295"`
	Underlay
	Staging
}

// Spec implements section.Args.
func (EvpnControllerArgs) Spec() section.Spec { return controllerSpec("evpn") }

// Compare deletes before it replaces, as a cluster has only one such controller.
func (c *EvpnController) Compare(d *lifecycle.Diff, state, args EvpnControllerArgs) {
	c.Resource.Compare(d, state, args)
	d.DeleteFirst = true
}

// Annotate describes the resource.
func (c *EvpnController) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnEvpnController")
	a.Describe(c, "The controller of the cluster's EVPN zones; there can be one. The nodes need the frr package. Import it by name.")
}

// Annotate describes the inputs.
func (c *EvpnControllerArgs) Annotate(a infer.Annotator) {
	a.Describe(&c.Name, controllerNameDescription)
	a.Describe(&c.ASN, "The cluster's autonomous system number, such as 65000.")
}

// BgpController is the SdnBgpController resource.
type BgpController struct {
	section.Resource[BgpControllerArgs, BgpControllerArgs]
}

// BgpControllerArgs are the inputs of an SdnBgpController.
type BgpControllerArgs struct {
	Name           string   `pulumi:"name" pve:"controller" as:"controller"`
	Node           string   `pulumi:"node" pve:"node" as:"node" is:"unique"`
	ASN            int      `pulumi:"asn" pve:"asn" range:"1..4294967295"`
	Peers          []string `pulumi:"peers" pve:"peers" as:"[]address"`
	EBGP           *bool    `pulumi:"ebgp,optional" pve:"ebgp" as:"flag"`
	EBGPMultihop   *int     `pulumi:"ebgpMultihop,optional" pve:"ebgp-multihop" range:"1..255"`
	MultipathRelax *bool    `pulumi:"multipathRelax,optional" pve:"bgp-multipath-as-path-relax" as:"flag"`
	Loopback       *string  `pulumi:"loopback,optional" pve:"loopback" as:"interface"`
	Staging
}

// Spec implements section.Args.
func (BgpControllerArgs) Spec() section.Spec { return controllerSpec("bgp") }

// Annotate describes the resource.
func (c *BgpController) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnBgpController")
	a.Describe(c, "One node's BGP sessions, such as those with the routers outside an EVPN zone. "+
		"The node needs the frr package. Import it by name.")
}

// Annotate describes the inputs.
func (c *BgpControllerArgs) Annotate(a infer.Annotator) {
	a.Describe(&c.Name, controllerNameDescription)
	a.Describe(&c.Node, "The node that holds the sessions.")
	a.Describe(&c.ASN, "The node's autonomous system number.")
	a.Describe(&c.Peers, "The addresses of the peers, in any order.")
	a.Describe(&c.EBGP, "The peers are in another autonomous system. Default: false.")
	a.Describe(&c.EBGPMultihop, "How many hops away such a peer may be. Default: 1.")
	a.Describe(&c.MultipathRelax, "Share traffic among equally long paths through different autonomous systems. Default: false.")
	a.Describe(&c.Loopback, "The interface whose address is the source of the sessions. Default: none.")
}

// Validate implements section.Validator.
func (c BgpControllerArgs) Validate(v *lifecycle.Validation) {
	if len(c.Peers) == 0 && v.Inputs.Known("peers") {
		v.Fail("peers", "give at least one address")
	}
}
