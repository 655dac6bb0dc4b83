package provider

import (
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/storage"
)

func resources() []infer.InferredResource {
	return slices.Concat(
		storage.Resources(),
	)
}

func functions() []infer.InferredFunction {
	return slices.Concat(
		storage.Functions(),
	)
}
