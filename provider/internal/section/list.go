package section

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

type described interface {
	Spec() Spec
	Table() *settings.Table
}

// Type is a resource type that is made from a spec.
type Type struct {
	infer.InferredResource
	described
}

// Register makes an infer resource of r, which embeds [Resource].
func Register[R interface {
	lifecycle.Managed[A, S]
	described
}, A, S any](r R) infer.InferredResource {
	return Type{lifecycle.Resource(r), r}
}

// Name is the type's name in the package, such as HaGroup.
func (t Type) Name() string {
	token, _ := t.GetToken()
	return string(token.Name())
}

// Types picks the resources that are made from a spec.
func Types(resources []infer.InferredResource) []Type {
	var types []Type
	for _, resource := range resources {
		if t, ok := resource.(Type); ok {
			types = append(types, t)
		}
	}
	return types
}
