package section

import (
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// compared holds the old inputs of the resources that differ, by URN. The engine tells a Create nothing of what it
// replaces, and previews no Delete, so this is how a preview can speak of the old object.
type compared struct{ inputs sync.Map }

func noteCompared(d *lifecycle.Diff) {
	if c, err := cluster.From(d.Context); err == nil && len(d.Changes) > 0 {
		cluster.Local[compared](c).inputs.Store(d.URN, d.Old)
	}
}

func comparedInputs(c *cluster.Cluster, urn resource.URN) lifecycle.Tree {
	stored, _ := cluster.Local[compared](c).inputs.Load(urn)
	inputs, _ := stored.(lifecycle.Tree)
	return inputs
}
