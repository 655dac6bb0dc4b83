// Package options has the settings of the cluster and of its nodes. They exist before any program, so each resource changes only what
// it declares, and puts back what it has changed.
package options

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{
		section.Register(&ClusterOptions{}), section.Register(&NodeOptions{}), section.Register(&NodeDNS{}),
		section.Register(&NodeHostsEntry{}), section.Register(&NodeTimeZone{}), section.Register(&NodeAptRepository{}),
	}
}

const restoresNote = " Only what is declared is changed. Dropping an input, or the resource, puts back the value from before."

// OnNode is the input that names a resource's node.
type OnNode struct {
	Node string `pulumi:"node" pve:"node" as:"node"`
}

// Annotate describes the input.
func (n *OnNode) Annotate(a infer.Annotator) {
	a.Describe(&n.Node, "The node. Changing it replaces the resource.")
}

// nodeSpec is that of a singleton at /nodes/{node}/<part>, which takes Sys.Audit and Sys.Modify on an ACL path.
func nodeSpec(noun, part, aclPath string, store section.Store) section.Spec {
	return section.Spec{
		Noun: noun + " of node", Path: "/nodes/{node}/" + part, File: "the nodes' " + part, Store: store, Restores: true,
		Needs: needsOn(aclPath), ID: "{node}", ExampleID: "pve1",
	}
}

func needsOn(path string) []section.Need {
	return []section.Need{{Privilege: "Sys.Modify", On: path}, {Privilege: "Sys.Audit", On: path}}
}
