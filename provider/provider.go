// Package provider is the Pulumi provider for Proxmox VE.
package provider

import (
	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources"
)

// Name is the Pulumi package and config namespace.
const Name = "proxmox"

// Version is the one version number of the plugin and its SDKs.
var Version = "0.3.0"

// New builds a provider. Providers share no state.
func New() (p.Provider, error) {
	built := infer.Provider(infer.Options{
		Metadata:  metadata(),
		Config:    infer.Config(&cluster.Config{}),
		Resources: resources.All(),
		Functions: lifecycle.RememberTokens(resources.Functions()),
		ModuleMap: modules(),
	})
	return lifecycle.WithShutdown(cluster.Wrap(lifecycle.Functions(built))), nil
}

// modules puts everything in the index module. infer would name each type's module after its Go package.
func modules() map[tokens.ModuleName]tokens.ModuleName {
	flat := map[tokens.ModuleName]tokens.ModuleName{}
	packages := []tokens.ModuleName{
		"access", "cluster", "container", "firewall", "fwconfig", "guest", "guestha", "ha", "inventory", "jobs", "network",
		"recovery", "sdn", "storage", "storagedef", "vm", "certificates", "diskpools", "hardware", "lookup", "notifications", "options",
		"realms", "rollout", "inguest",
	}
	for _, name := range packages {
		flat[name] = "index"
	}
	return flat
}
