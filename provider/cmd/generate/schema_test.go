package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEverythingInTheSchemaHasADescription(t *testing.T) {
	t.Parallel()
	spec, err := providerSchema(t.Context())
	require.NoError(t, err)
	require.NotEmpty(t, spec.Resources)

	var missing []string
	need := func(name, description string) {
		if strings.TrimSpace(description) == "" {
			missing = append(missing, name)
		}
	}
	needAll := func(owner string, f fields) {
		for name, property := range sorted(f.properties) {
			need(owner+"."+name, property.Description)
		}
	}
	for _, m := range membersOf(spec) {
		need(m.name, m.description)
		needAll(m.name+".in", m.inputs)
		needAll(m.name+".out", m.outputs)
	}
	for token, typ := range sorted(spec.Types) {
		if typ.Enum != nil {
			need(shortName(token), typ.Description)
		}
		needAll(shortName(token), fieldsOf(&typ.ObjectTypeSpec))
	}
	assert.Empty(t, missing)
}

func TestNothingReleasedIsBroken(t *testing.T) {
	t.Parallel()
	spec, err := providerSchema(t.Context())
	require.NoError(t, err)
	released, err := readSurface("released.txt")
	require.NoError(t, err)
	require.NotEmpty(t, released)

	assert.Empty(t, surfaceOf(spec).breaks(released))
}
