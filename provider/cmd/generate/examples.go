package main

import (
	"fmt"
	"maps"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/example"
	"github.com/proxmox-native/pulumi-proxmox-native/provider"
)

// A layout sets a fenced program below a resource's description.
type layout string

const (
	// The registry shows what is between the shortcodes.
	schemaLayout    layout = "%s\n\n{{%% examples %%}}\n## Example Usage\n\n{{%% example %%}}\n%s\n{{%% /example %%}}\n{{%% /examples %%}}"
	referenceLayout layout = "%s\n\n%s"
)

// withExamples returns a copy of the schema in which each resource's description ends with its example.
func withExamples(spec schema.PackageSpec, examples []example.Example, format layout) schema.PackageSpec {
	spec.Resources = maps.Clone(spec.Resources)
	for _, e := range examples {
		token := provider.Name + ":index:" + e.Type
		if resource, exists := spec.Resources[token]; exists {
			resource.Description = fmt.Sprintf(string(format), resource.Description, "```yaml\n"+e.Program+"```")
			spec.Resources[token] = resource
		}
	}
	return spec
}
