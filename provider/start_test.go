package provider_test

import (
	"testing"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider"
)

// Each command starts the plugin anew, and a YAML program also asks for the schema.
func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		_, err := provider.New()
		require.NoError(b, err)
	}
}

func BenchmarkSchema(b *testing.B) {
	for b.Loop() {
		built, err := provider.New()
		require.NoError(b, err)
		_, err = p.GetSchema(b.Context(), provider.Name, provider.Version, built)
		require.NoError(b, err)
	}
}
