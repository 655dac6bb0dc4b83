package provider

import (
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/access"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/container"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/ha"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/inventory"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/network"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/storage"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/vm"
)

func resources() []infer.InferredResource {
	return slices.Concat(
		vm.Resources(),
		container.Resources(),
		storage.Resources(),
		network.Resources(),
		access.Resources(),
		ha.Resources(),
	)
}

func functions() []infer.InferredFunction {
	return slices.Concat(
		vm.Functions(),
		container.Functions(),
		storage.Functions(),
		inventory.Functions(),
	)
}
