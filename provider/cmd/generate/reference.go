package main

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

const referenceIntro = "<!-- Written by `make generate` from the schema. Edit the descriptions in provider/ instead. -->" + `

# Reference

Names are spelt as in TypeScript and YAML. Python uses ` + "`snake_case`, and Go `PascalCase`" + `.
A resource's inputs are also its outputs, so the tables of outputs list only the rest.
`

type reference struct{ bytes.Buffer }

func renderReference(spec schema.PackageSpec) []byte {
	var r reference
	members, functions := resourcesOf(spec), functionsOf(spec)
	r.WriteString(referenceIntro)
	r.paragraph("- [Provider configuration](#provider-configuration)\n" +
		"- [Import ids and privileges](#import-ids-and-privileges)\n- Resources: " + links(members) +
		"\n- Functions: " + links(functions))

	r.paragraph("## Provider configuration")
	r.paragraph("Set each with `pulumi config set proxmox:NAME VALUE`, or on an explicit `Provider`.")
	r.table("Setting", providerOf(spec).inputs)

	r.paragraph("## Import ids and privileges")
	r.paragraph("These are the config objects. The pages on guests, files and networking give the same for theirs.")
	r.specs()

	r.paragraph("## Resources")
	for _, m := range members {
		m.outputs = withoutInputs(m)
		r.member(m)
	}
	r.paragraph("## Functions")
	for _, m := range functions {
		r.member(m)
	}
	r.paragraph("## Types")
	for token, t := range sorted(spec.Types) {
		r.paragraph("### " + shortName(token))
		r.paragraph(t.Description)
		r.table("Field", fieldsOf(&t.ObjectTypeSpec))
		r.enum(t.Enum)
	}
	return r.Bytes()
}

// withoutInputs returns the outputs that say more than the input of the same name.
func withoutInputs(m member) fields {
	rest := map[string]schema.PropertySpec{}
	for name, output := range m.outputs.properties {
		if !reflect.DeepEqual(output, m.inputs.properties[name]) {
			rest[name] = output
		}
	}
	return fields{rest, m.outputs.required}
}

func (r *reference) member(m member) {
	r.paragraph("### " + m.name)
	r.paragraph(m.description)
	r.table("Input", m.inputs)
	r.table("Output", fields{properties: m.outputs.properties})
}

func (r *reference) paragraph(text string) {
	if text = strings.TrimSpace(text); text != "" {
		fmt.Fprintf(r, "\n%s\n", text)
	}
}

func (r *reference) table(heading string, f fields) {
	if len(f.properties) == 0 {
		return
	}
	fmt.Fprintf(r, "\n| %s | Type | Description |\n|---|---|---|\n", heading)
	for name, property := range sorted(f.properties) {
		kind := strings.ReplaceAll(typeName(property.TypeSpec, link), "<", `\<`)
		if f.requires(name) {
			kind += ", required"
		}
		if property.Secret {
			kind += ", secret"
		}
		fmt.Fprintf(r, "| `%s` | %s | %s |\n", name, kind, cell(property.Description))
	}
}

func (r *reference) specs() {
	r.WriteString("\n| Resource | Import id | The login needs |\n|---|---|---|\n")
	for _, t := range section.Types(resources.All()) {
		// A spec names Proxmox's keys, and the reference the inputs.
		var pairs, needs []string
		for _, at := range t.Table().Settings() {
			pairs = append(pairs, "{"+at.Key+"}", "{"+at.Path.String()+"}")
		}
		placeholders := strings.NewReplacer(pairs...)
		for _, need := range t.Spec().Needs {
			text := fmt.Sprintf("`%s` on `%s`", need.Privilege, placeholders.Replace(need.On))
			if need.When != "" {
				text += " (" + need.When + ")"
			}
			needs = append(needs, text)
		}
		fmt.Fprintf(r, "| %s | `%s` | %s |\n", link(t.Name()), t.Spec().ExampleID, strings.Join(needs, ", "))
	}
}

func (r *reference) enum(values []schema.EnumValueSpec) {
	if len(values) == 0 {
		return
	}
	r.WriteString("\nOne of:\n\n")
	for _, value := range values {
		fmt.Fprintln(r, strings.TrimSuffix(fmt.Sprintf("- `%v`: %s", value.Value, cell(value.Description)), ": "))
	}
}

func link(name string) string {
	return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name))
}

func links(members []member) string {
	all := make([]string, len(members))
	for i, m := range members {
		all[i] = link(m.name)
	}
	return strings.Join(all, ", ")
}

// cell fits text on one line of a table.
func cell(text string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "|", `\|`)
}
