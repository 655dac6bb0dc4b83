package main

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

// fields is one set of properties: the inputs or outputs of something, or an object type's own.
type fields struct {
	properties map[string]schema.PropertySpec
	required   []string
}

func (f fields) requires(name string) bool { return slices.Contains(f.required, name) }

// A member is the provider, a resource or a function.
type member struct {
	name, description string
	inputs, outputs   fields
}

func fieldsOf(object *schema.ObjectTypeSpec) fields {
	if object == nil {
		return fields{}
	}
	return fields{object.Properties, object.Required}
}

func resourceMember(name string, r schema.ResourceSpec) member {
	return member{name, r.Description, fields{r.InputProperties, r.RequiredInputs}, fieldsOf(&r.ObjectTypeSpec)}
}

func providerOf(spec schema.PackageSpec) member {
	if spec.Provider == nil {
		return member{name: "Provider"}
	}
	return resourceMember("Provider", *spec.Provider)
}

func resourcesOf(spec schema.PackageSpec) []member {
	var members []member
	for token, r := range sorted(spec.Resources) {
		members = append(members, resourceMember(shortName(token), r))
	}
	return members
}

func functionsOf(spec schema.PackageSpec) []member {
	var members []member
	for token, f := range sorted(spec.Functions) {
		outputs := f.Outputs
		if f.ReturnType != nil {
			outputs = f.ReturnType.ObjectTypeSpec
		}
		members = append(members, member{shortName(token), f.Description, fieldsOf(f.Inputs), fieldsOf(outputs)})
	}
	return members
}

func membersOf(spec schema.PackageSpec) []member {
	return slices.Concat([]member{providerOf(spec)}, resourcesOf(spec), functionsOf(spec))
}

// shortName drops what nearly every token starts with. Any other module stays in the name.
func shortName(token string) string {
	return strings.TrimPrefix(token, "proxmox:index:")
}

// typeName spells a type as `string`, `Disk[]` or `map<Disk>`, passing named types through decorate.
func typeName(t schema.TypeSpec, decorate func(string) string) string {
	switch {
	case t.Items != nil:
		return typeName(*t.Items, decorate) + "[]"
	case t.AdditionalProperties != nil:
		return "map<" + typeName(*t.AdditionalProperties, decorate) + ">"
	case t.Ref == "":
		return t.Type
	}
	if token, ours := referencedToken(t); ours {
		return decorate(shortName(token))
	}
	return strings.TrimPrefix(t.Ref, "pulumi.json#/")
}

// referencedToken returns the type of this package that t is, or holds as its elements.
func referencedToken(t schema.TypeSpec) (string, bool) {
	switch {
	case t.Items != nil:
		return referencedToken(*t.Items)
	case t.AdditionalProperties != nil:
		return referencedToken(*t.AdditionalProperties)
	}
	return strings.CutPrefix(t.Ref, "#/types/")
}

func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}
