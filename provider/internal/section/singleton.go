package section

import (
	"context"
	"maps"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Singleton is a set of options that always exists: GET, and PUT with a delete parameter and perhaps a digest.
// Its resource owns the options that it declares. It cannot be created while one of those is set, and deleting it unsets them,
// unless the spec says that it restores.
// Where the path has no name in it, Spec.ID is a fixed word.
type Singleton struct{ Named }

// Create implements [Store]. It is reached only if what the options belong to is missing, which Proxmox then says.
func (Singleton) Create(ctx context.Context, o *Object, values settings.Config) error {
	return o.store().Update(ctx, o, settings.Config{}, o.withoutNames(values))
}

// Update implements [Store].
func (s Singleton) Update(ctx context.Context, o *Object, live, writes settings.Config) error {
	return o.Step(s.Named.Update(ctx, o, live, writes))
}

// Delete implements [Store].
func (Singleton) Delete(ctx context.Context, o *Object) error {
	return o.Edit(ctx, func(live settings.Config) (settings.Config, error) { return Removal(ctx, o, live), nil })
}

// Removal returns the writes that take back what the resource has declared.
func Removal(ctx context.Context, o *Object, live settings.Config) settings.Config {
	r := lifecycle.Current(ctx)
	return o.withoutNames(o.plan(r, settings.Input{Before: r.Inputs, Live: live}).Writes)
}

func (Singleton) alwaysExists() {}

func (o *Object) isSingleton() bool {
	_, is := o.store().(interface{ alwaysExists() })
	return is
}

// isTaken reports whether creating the resource would take over someone else's object, or their options.
func (o *Object) isTaken(r *lifecycle.Request, live settings.Config) bool {
	if o.isPermanent() || o.restores() {
		return false
	}
	if live == nil || !o.isSingleton() {
		return live != nil
	}
	options := o.withoutNames(live)
	return !o.changed && slices.ContainsFunc(o.Table.Settings(), func(at settings.Place) bool {
		return r.Inputs.Has(at.Path...) && !at.Same(o.Table.Stored(options, at), "")
	})
}

// isBlank reports a singleton of which no option is set.
func (o *Object) isBlank(live settings.Config) bool {
	options := o.withoutNames(live)
	return o.isSingleton() && !slices.ContainsFunc(o.Table.Settings(), func(at settings.Place) bool { return options[at.Key] != "" })
}

func (o *Object) withoutNames(config settings.Config) settings.Config {
	config = maps.Clone(config)
	for key := range o.Names {
		delete(config, key)
	}
	return config
}
