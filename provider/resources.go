package provider

import (
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/access"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/container"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/ha"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/inventory"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/network"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storage"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/vm"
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
