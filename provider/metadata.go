package provider

import (
	"strings"

	"github.com/pulumi/pulumi-go-provider/middleware/schema"
)

const module = "github.com/proxmox-native/pulumi-proxmox-native"

// repository is the owner/name on GitHub that a release is built in, which the linker sets. Other builds name no location.
var repository string

// metadata describes the package and names its SDKs. The language settings are plain maps because
// their typed forms would link Pulumi's code generators into the plugin.
func metadata() schema.Metadata {
	const description = "A native Pulumi provider for Proxmox VE."
	m := schema.Metadata{
		DisplayName: "Proxmox VE",
		Description: description,
		Keywords:    []string{"pulumi", "proxmox", "category/infrastructure", "kind/native"},
		License:     "Apache-2.0",
		LanguageMap: map[string]any{
			"go": map[string]any{
				"importBasePath":                 module + "/sdk/go/proxmox",
				"generateResourceContainerTypes": true,
				"respectSchemaVersion":           true,
			},
			"csharp": map[string]any{"rootNamespace": "ProxmoxNative", "respectSchemaVersion": true},
			"java":   map[string]any{"basePackage": "proxmoxnative"},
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
	if repository != "" {
		m.Publisher, _, _ = strings.Cut(repository, "/")
		m.Homepage, m.Repository = "https://github.com/"+repository, "https://github.com/"+repository
		m.PluginDownloadURL = "github://api.github.com/" + repository
		m.LogoURL = "https://raw.githubusercontent.com/" + repository + "/v" + Version + "/docs/logo.svg"
	}
	return m
}
