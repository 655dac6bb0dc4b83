package cluster

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/mapper"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

// Namespace is the prefix of the provider's keys in stack config.
const Namespace = "proxmox"

// Wrap replaces infer's handling of the configuration, which drops misspelt keys without a word and
// replaces every resource when a setting changes.
func Wrap(provider p.Provider) p.Provider {
	configure := provider.Configure
	provider.CheckConfig = checkConfig
	provider.DiffConfig = diffConfig
	provider.Configure = func(ctx context.Context, req p.ConfigureRequest) error {
		// Keys that a later version stored in the state must not stop this one from destroying.
		check := checker{lenient: true}
		req.Args = check.settings(req.Args)
		if err := check.err(); err != nil {
			return err
		}
		return configure(ctx, req)
	}
	return provider
}

func checkConfig(_ context.Context, req p.CheckRequest) (p.CheckResponse, error) {
	// A project that is itself named "proxmox" keeps its own keys in the provider's namespace.
	check := checker{lenient: req.Urn.IsValid() && req.Urn.Project() == Namespace}
	inputs := check.settings(req.Inputs)
	return p.CheckResponse{Inputs: inputs, Failures: check.failures}, nil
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
	check := checker{lenient: lenient}
	settings := check.settings(property.NewMap(inputs))
	var config Config
	if err := check.err(); err != nil {
		return config, err
	}
	var unwrap func(resource.PropertyValue) (any, bool)
	unwrap = func(value resource.PropertyValue) (any, bool) {
		if value.IsSecret() {
			return value.SecretValue().Element.MapRepl(nil, unwrap), true
		}
		return nil, false
	}
	plain := resource.ToResourcePropertyMap(settings).MapRepl(nil, unwrap)
	if err := mapper.New(&mapper.Opts{IgnoreMissing: true, IgnoreUnrecognized: true}).Decode(plain, &config); err != nil {
		return config, err
	}
	return config, nil
}

func (c *checker) settings(inputs property.Map) property.Map {
	engine := map[string]property.Value{}
	for key, value := range inputs.All {
		if key == "version" || key == "pluginDownloadURL" || strings.HasPrefix(key, "__") {
			engine[key] = value
			inputs = inputs.Delete(key)
		}
	}
	checked := c.object("", reflect.TypeFor[Config](), inputs)
	for key, value := range engine {
		checked = checked.Set(key, value)
	}
	return checked
}

func (c *checker) err() error {
	problems := make([]error, len(c.failures))
	for i, failure := range c.failures {
		problems[i] = fmt.Errorf("%s:%s: %s", Namespace, failure.Property, failure.Reason)
	}
	return errors.Join(problems...)
}
