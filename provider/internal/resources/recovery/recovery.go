// Package recovery is the Snapshot resource, and the functions that list snapshots and backups.
package recovery

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/container"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/vm"
)

// Resources returns the resource for one provider.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{lifecycle.Resource(&Snapshot{})}
}

// Functions returns the functions for one provider.
func Functions() []infer.InferredFunction {
	return []infer.InferredFunction{infer.Function(&GetSnapshots{}), infer.Function(&GetBackups{})}
}

func findGuest(ctx context.Context, vmid int) (*guest.Job, error) {
	return guest.Find(ctx, vmid, vm.Finder(), container.Finder())
}
