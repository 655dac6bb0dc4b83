package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"text/template"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

//go:embed overview.md.tmpl
var overviewText string

// The registry's own shortcodes use the usual delimiters.
var overviewTemplate = template.Must(template.New("overview").Delims("[[", "]]").Parse(overviewText))

type tab struct{ Language, Text string }

// renderOverview writes the package's front page in the registry.
func renderOverview(spec schema.PackageSpec, program map[string]string) ([]byte, error) {
	untested := fenced("sh", "pulumi package add proxmox@"+spec.Version) + "\n\nThis generates the SDK on your machine. It is untested."
	installation := []tab{
		{"typescript", fenced("sh", fmt.Sprintf("npm install ./pulumi-proxmox-native-%s.tgz", spec.Version))},
		{"python", fenced("sh", fmt.Sprintf("pip install ./pulumi_proxmox_native-%s-py3-none-any.whl", spec.Version))},
		{"go", fenced("sh", `go mod edit -replace github.com/proxmox-native/pulumi-proxmox-native="$CHECKOUT" # a clone of the release's tag`)},
		{"csharp", untested},
		{"java", untested},
		{"yaml", "YAML needs only the plugin."},
	}
	var example []tab
	for _, name := range []string{"typescript", "python", "go", "yaml"} {
		example = append(example, tab{name, fenced(name, program[name])})
	}
	var settings reference
	settings.WriteString("\n| Setting | Description |\n|---|---|\n")
	writeSettings(&settings, spec, "", providerOf(spec).inputs)

	var page bytes.Buffer
	err := overviewTemplate.Execute(&page, map[string]any{
		"Version": spec.Version, "Installation": installation, "Example": example, "Settings": settings.String(),
	})
	return append(bytes.TrimSpace(page.Bytes()), '\n'), err
}

// writeSettings lists nested settings by their paths, as the page has no types to link to.
func writeSettings(r *reference, spec schema.PackageSpec, prefix string, f fields) {
	for name, property := range sorted(f.properties) {
		fmt.Fprintf(r, "| `%s%s` | %s |\n", prefix, name, cell(property.Description))
		if token, ours := referencedToken(property.TypeSpec); ours && property.Ref != "" {
			nested := spec.Types[token].ObjectTypeSpec
			writeSettings(r, spec, prefix+name+".", fieldsOf(&nested))
		}
	}
}
