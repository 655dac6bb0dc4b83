package provider

import "github.com/pulumi/pulumi-go-provider/middleware/schema"

const repository = "github.com/proxmox-native/pulumi-proxmox-native"

// metadata describes the package and names its SDKs. The language settings are plain maps because
// their typed forms would link Pulumi's code generators into the plugin.
func metadata() schema.Metadata {
	const description = "A native Pulumi provider for Proxmox VE."
	return schema.Metadata{
		DisplayName: "Proxmox VE",
		Description: description,
		Keywords:    []string{"pulumi", "proxmox", "category/infrastructure", "kind/native"},
		Homepage:    "https://" + repository,
		Repository:  "https://" + repository,
		License:     "Apache-2.0",
		LanguageMap: map[string]any{
			"go": map[string]any{
				"importBasePath":                 repository + "/sdk/go/proxmox",
				"generateResourceContainerTypes": true,
				"respectSchemaVersion":           true,
			},
			"nodejs": map[string]any{
				"packageName":          "pulumi-proxmox-native",
				"packageDescription":   description,
				"typescriptVersion":    "^5.0.0",
				"respectSchemaVersion": true,
			},
			"python": map[string]any{
				"packageName":          "pulumi_proxmox_native",
				"inputTypes":           "classes-and-dicts",
				"pyproject":            map[string]any{"enabled": true},
				"respectSchemaVersion": true,
			},
		},
	}
}
