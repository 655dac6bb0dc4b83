package cluster

import (
	"context"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	contexts "github.com/pulumi/pulumi-go-provider/middleware/context"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// Namespace is the prefix of the provider's keys in stack config.
const Namespace = "proxmox"

// Wrap replaces infer's handling of the configuration, which silently drops misspelt keys and
// replaces every resource when a setting changes. It also binds the resources to the configured cluster.
func Wrap(provider p.Provider) p.Provider {
	provider = contexts.Wrap(provider, func(ctx context.Context) context.Context { return lifecycle.WithBinding(ctx, bindingFrom) })
	configure := provider.Configure
	provider.CheckConfig = checkConfig
	provider.DiffConfig = diffConfig
	provider.Configure = func(ctx context.Context, req p.ConfigureRequest) error {
		// Keys that a later version stored in the state must not stop this one from destroying.
		args, _, failures := checkSettings(req.Args, true)
		if len(failures) > 0 {
			return errorOf(failures)
		}
		req.Args = args
		return configure(ctx, req)
	}
	return provider
}

func bindingFrom(ctx context.Context) *lifecycle.Binding {
	c, err := From(ctx)
	if err != nil {
		return nil // the resource reports it
	}
	return c.binding
}

func checkConfig(_ context.Context, req p.CheckRequest) (p.CheckResponse, error) {
	// A project that is itself named "proxmox" keeps its own keys in the provider's namespace.
	inputs, _, failures := checkSettings(req.Inputs, req.Urn.IsValid() && req.Urn.Project() == Namespace)
	return p.CheckResponse{Inputs: inputs, Failures: failures}, nil
}

func diffConfig(_ context.Context, req p.DiffRequest) (p.DiffResponse, error) {
	olds := req.OldInputs
	if olds.Len() == 0 {
		olds = req.State
	}
	changes := map[string]p.PropertyDiff{}
	for key, old := range olds.All {
		if value, kept := req.Inputs.GetOk(key); !kept {
			changes[key] = p.PropertyDiff{Kind: p.Delete, InputDiff: true}
		} else if !value.Equals(old) {
			changes[key] = p.PropertyDiff{Kind: p.Update, InputDiff: true}
		}
	}
	for key := range req.Inputs.All {
		if _, had := olds.GetOk(key); !had {
			changes[key] = p.PropertyDiff{Kind: p.Add, InputDiff: true}
		}
	}
	for key := range changes {
		if strings.HasPrefix(key, "__") {
			delete(changes, key)
		}
	}
	return p.DiffResponse{HasChanges: len(changes) > 0, DetailedDiff: changes}, nil
}

// ParseConfig reads settings as stack config holds them, with objects and lists as JSON text.
// With lenient set, keys that are no settings are skipped.
func ParseConfig(values map[string]string, lenient bool) (Config, error) {
	inputs := map[string]property.Value{}
	for key, value := range values {
		inputs[key] = property.New(value)
	}
	_, settings, failures := checkSettings(property.NewMap(inputs), lenient)
	if len(failures) > 0 {
		return Config{}, errorOf(failures)
	}
	return lifecycle.Decode[Config](settings)
}
