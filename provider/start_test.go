package provider_test

import (
	"testing"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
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

func BenchmarkCloneRefreshDestroy(b *testing.B) {
	stack := providertest.On(b, pvesim.Test(b, pvesim.Options{}))
	stack.Run(func() {
		for b.Loop() {
			vm := stack.Resource("VirtualMachine", "web")
			vm.Apply(providertest.Props{
				"node": "pve1", "clone": providertest.Props{"vmId": 9000}, "started": false, "memory": 3072,
				"disks": providertest.Props{"scsi0": providertest.Props{"size": "10G"}},
			})
			vm.Refresh()
			vm.Destroy()
		}
	})
}
