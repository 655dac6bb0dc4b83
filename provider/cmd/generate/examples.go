package main

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/example"
	"github.com/proxmox-native/pulumi-proxmox-native/provider"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

func tokenOf(e example.Example) string { return provider.Name + ":index:" + e.Type }

// withSections returns a copy of the schema in which each resource's description ends with what sections makes of its example.
func withSections(spec schema.PackageSpec, examples []example.Example, sections func(example.Example) string) schema.PackageSpec {
	spec.Resources = maps.Clone(spec.Resources)
	for _, e := range examples {
		if resource, exists := spec.Resources[tokenOf(e)]; exists {
			resource.Description += "\n\n" + sections(e)
			spec.Resources[tokenOf(e)] = resource
		}
	}
	return spec
}

func fenced(language, text string) string {
	return "```" + language + "\n" + strings.TrimSpace(text) + "\n```"
}

func referenceSections(e example.Example) string {
	return fenced("yaml", e.Program) + "\n\nRun against: " + example.TestBeds[e.TestedOn] + "."
}

// registrySections follows the registry's convention: it shows one of the programs between the shortcodes.
func (p programs) registrySections(e example.Example) string {
	lines := []string{"{{% examples %}}", "## Example Usage", "", "{{% example %}}"}
	for _, l := range languages {
		lines = append(lines, fenced(l.name, p[e.Type][l.name]))
	}
	lines = append(lines, fenced("yaml", e.Program), "{{% /example %}}", "{{% /examples %}}", "", "## Import", "", importSection(e))
	return strings.Join(lines, "\n")
}

func importSection(e example.Example) string {
	if reason := e.Skip["import"]; reason != "" {
		return "This resource cannot be imported: " + strings.TrimSuffix(reason, ".") + "."
	}
	return fenced("sh", fmt.Sprintf("pulumi import %s %s '%s'", tokenOf(e), e.Subject().Name, importID(e)))
}

func importID(e example.Example) string {
	for _, t := range section.Types(resources.All()) {
		if t.Name() == e.Type {
			return cmp.Or(e.ImportID, t.Spec().ExampleID)
		}
	}
	return e.ImportID
}
