package network

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{
		lifecycle.Resource(&Bridge{}), lifecycle.Resource(&Bond{}), lifecycle.Resource(&Vlan{}), lifecycle.Resource(&Layout{}),
	}
}

// Bridge is the resource for a Linux bridge.
type Bridge struct {
	single[BridgeArgs, BridgeState]
}

// BridgeArgs are the inputs of a Bridge.
type BridgeArgs struct {
	Identity
	BridgeSettings
}

// BridgeState is the state of a Bridge.
type BridgeState struct {
	BridgeArgs
	Status
}

func (BridgeArgs) kind() string { return kindBridge }

// Annotate implements infer.Annotated.
func (r *Bridge) Annotate(a infer.Annotator) {
	a.SetToken("index", "Bridge")
	a.Describe(r, "A Linux bridge on a node, for guests to plug into. Import one with an id such as `pve1/vmbr5`.")
}

// Bond is the resource for a Linux bond.
type Bond struct {
	single[BondArgs, BondState]
}

// BondArgs are the inputs of a Bond.
type BondArgs struct {
	Identity
	BondSettings
}

// BondState is the state of a Bond.
type BondState struct {
	BondArgs
	Status
}

func (BondArgs) kind() string { return kindBond }

// Annotate implements infer.Annotated.
func (r *Bond) Annotate(a infer.Annotator) {
	a.SetToken("index", "Bond")
	a.Describe(r, "Several NICs of a node that act as one. To bond a NIC that a bridge uses, see `NetworkLayout`. "+
		"Import one with an id such as `pve1/bond0`.")
}

// Vlan is the resource for a VLAN interface.
type Vlan struct {
	single[VlanArgs, VlanState]
}

// VlanArgs are the inputs of a Vlan.
type VlanArgs struct {
	Identity
	VlanSettings
}

// VlanState is the state of a Vlan.
type VlanState struct {
	VlanArgs
	Status
}

func (VlanArgs) kind() string { return kindVlan }

// Annotate implements infer.Annotated.
func (r *Vlan) Annotate(a infer.Annotator) {
	a.SetToken("index", "Vlan")
	a.Describe(r, "An interface of a node for one VLAN of a NIC, bond or bridge. A guest needs none: its NIC has its own `vlan`. "+
		"Import one with an id such as `pve1/eno2.40`.")
}
