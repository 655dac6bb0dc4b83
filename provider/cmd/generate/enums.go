package main

import (
	"cmp"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

// describeEnums gives each enum the first sentence of the first field that takes it, since infer cannot describe one.
func describeEnums(spec schema.PackageSpec) {
	describe := func(properties map[string]schema.PropertySpec) {
		for _, property := range sorted(properties) {
			token := strings.TrimPrefix(cmp.Or(property.Items, property.AdditionalProperties, &property.TypeSpec).Ref, "#/types/")
			if enum := spec.Types[token]; enum.Enum != nil && enum.Description == "" {
				sentence, _, _ := strings.Cut(property.Description, ". ")
				enum.Description = strings.TrimSuffix(sentence, ".") + "."
				spec.Types[token] = enum
			}
		}
	}
	for _, resource := range sorted(spec.Resources) {
		describe(resource.InputProperties)
	}
	for _, object := range sorted(spec.Types) {
		describe(object.Properties)
	}
	for _, m := range membersOf(spec) {
		describe(m.inputs.properties)
		describe(m.outputs.properties)
	}
}
