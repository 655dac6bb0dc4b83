// Package resources lists everything that the provider offers. Each area has a package below it.
package resources

import (
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/access"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/certificates"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/container"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/diskpools"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/firewall"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/ha"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/hardware"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/inguest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/inventory"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/jobs"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/lookup"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/network"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/notifications"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/options"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/realms"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/recovery"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/sdn"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storage"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storagedef"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/vm"
)

// All lists the resources.
func All() []infer.InferredResource {
	return slices.Concat(
		vm.Resources(),
		container.Resources(),
		storage.Resources(),
		storagedef.Resources(),
		jobs.Resources(),
		network.Resources(),
		firewall.Resources(),
		sdn.Resources(),
		access.Resources(),
		ha.Resources(),
		recovery.Resources(),
		hardware.Resources(),
		options.Resources(),
		realms.Resources(),
		certificates.Resources(),
		notifications.Resources(),
		diskpools.Resources(),
		inguest.Resources(),
	)
}

// Functions lists the functions.
func Functions() []infer.InferredFunction {
	return slices.Concat(
		vm.Functions(),
		container.Functions(),
		storage.Functions(),
		inventory.Functions(),
		recovery.Functions(),
		hardware.Functions(),
		lookup.Functions(),
	)
}
