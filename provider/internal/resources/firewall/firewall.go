// Package firewall has the firewalls of the cluster, a node and a vnet, and the groups, sets and aliases that rules name.
// A guest's own firewall input, and all that it shares with these, is in package fwconfig.
package firewall

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{
		section.Register(&ClusterFirewall{}),
		section.Register(&NodeFirewall{}),
		section.Register(&VnetFirewall{}),
		section.Register(&Group{}),
		section.Register(&IPSet{}),
		section.Register(&Alias{}),
	}
}

func needsOn(path string) []section.Need {
	return []section.Need{{Privilege: "Sys.Modify", On: path}, {Privilege: "Sys.Audit", On: path}}
}

const ownership = "Only the declared options are managed, and deleting the resource unsets them. "
