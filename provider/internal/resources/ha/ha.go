// Package ha has the resources HaGroup and HaRule. A guest's own ha input is in package guestha.
package ha

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{
		section.Register(&Group{}),
		section.Register(&Rule{}),
	}
}

func checkNodes(check *preflight.Checker, nodes map[string]int) {
	for _, node := range slices.Sorted(maps.Keys(nodes)) {
		check.Node(node)
	}
}
