package storage

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// Resources returns the package's resources for one provider.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{
		lifecycle.Resource(&File{}),
		lifecycle.Resource(&Download{}),
		lifecycle.Resource(&StorageContent{}),
		lifecycle.Resource(&Volume{}),
	}
}

// Functions returns the package's functions.
func Functions() []infer.InferredFunction {
	return []infer.InferredFunction{
		infer.Function(&GetNodes{}), infer.Function(&GetStorages{}), infer.Function(&GetFiles{}), infer.Function(&GetVersion{}),
	}
}
