package lifecycle

import (
	"context"
	"maps"
	"reflect"
	"slices"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Change is one leaf that differs. Old is nil for an addition and New for a removal.
type Change struct {
	Path     Path
	Old, New any
	Replaces bool
}

// Known reports whether both sides are known.
func (c Change) Known() bool { return IsKnown(c.Old) && IsKnown(c.New) }

// Diff is the difference between a resource's old and new inputs, for its Compare hook to refine.
// Patterns are dotted paths in which * is any key, and cover everything below them.
type Diff struct {
	// Context is that of the engine's call. It reaches the provider's state; Compare must not use it for requests.
	Context  context.Context
	URN      resource.URN
	Old, New Tree
	// Imported is true when Old was read from the cluster and no program has declared it yet.
	// What the program leaves out is then no change.
	Imported bool
	Changes  []Change
	// Memory is the state's; see [Request.Memory].
	Memory Tree
	// Uncertain lists the properties that a failed run recorded in Old, but may not have applied.
	Uncertain []Path
	// DeleteFirst asks that a replacement, for whatever reason, removes the old resource first.
	DeleteFirst bool
}

// Drop forgets the changes for which same returns true. It is asked only about known values.
func (d *Diff) Drop(same func(Change) bool) {
	d.Changes = slices.DeleteFunc(d.Changes, func(c Change) bool { return c.Known() && same(c) })
}

// Same forgets changes under pattern whose values, nil when absent, mean the same.
func (d *Diff) Same(pattern string, same func(old, now any) bool) {
	d.Drop(func(c Change) bool { return c.Path.Under(pattern) && same(c.Old, c.New) })
}

// Replace makes changes under the patterns replace the resource. An unknown value never does.
func (d *Diff) Replace(patterns ...string) {
	for i, c := range d.Changes {
		if c.Known() && c.Path.Under(patterns...) {
			d.Changes[i].Replaces = true
		}
	}
}

// Changed reports whether anything under the patterns differs.
func (d *Diff) Changed(patterns ...string) bool {
	return slices.ContainsFunc(d.Changes, func(c Change) bool { return c.Path.Under(patterns...) })
}

// Force reports a property as changed although the inputs agree, for what only the state shows.
func (d *Diff) Force(path ...string) {
	if !slices.ContainsFunc(d.Changes, func(c Change) bool { return slices.Equal(c.Path, path) }) {
		d.Changes = append(d.Changes, Change{Path: path, Old: d.Old.Get(path...), New: d.New.Get(path...)})
	}
}

// SameSet reports whether two lists hold the same items, whatever their order and repeats.
func SameSet(old, now any) bool {
	a, _ := old.([]any)
	b, _ := now.([]any)
	within := func(items, set []any) bool {
		return !slices.ContainsFunc(items, func(item any) bool {
			return !slices.ContainsFunc(set, func(member any) bool { return Equal(item, member) })
		})
	}
	return (old == nil) == (now == nil) && within(a, b) && within(b, a)
}

// changes lists the leaves that differ. An object with no fields is a leaf, as declaring a
// device with all its defaults is a change; an empty map is not.
func changes(path Path, s *shape, old, now any) []Change {
	oldTree, oldIsTree := old.(Tree)
	newTree, newIsTree := now.(Tree)
	comparesFields := oldIsTree && (newIsTree || now == nil) || newIsTree && old == nil
	if !comparesFields {
		if Equal(old, now) {
			return nil
		}
		return []Change{{Path: path, Old: old, New: now}}
	}
	keys := maps.Clone(oldTree)
	if keys == nil {
		keys = Tree{}
	}
	maps.Copy(keys, newTree)
	var found []Change
	for _, key := range keys.Keys() {
		found = append(found, changes(path.Child(key), s.child(key), oldTree[key], newTree[key])...)
	}
	if len(found) == 0 && oldIsTree != newIsTree && s != nil && s.kind == reflect.Struct {
		return []Change{{Path: path, Old: old, New: now}}
	}
	return found
}

func (d *Diff) response() p.DiffResponse {
	detailed := make(map[string]p.PropertyDiff, len(d.Changes))
	for _, c := range d.Changes {
		kind, replacing := p.Update, p.UpdateReplace
		switch {
		case c.Old == nil:
			kind, replacing = p.Add, p.AddReplace
		case c.New == nil:
			kind, replacing = p.Delete, p.DeleteReplace
		}
		if c.Replaces {
			kind = replacing
		}
		detailed[c.Path.String()] = p.PropertyDiff{Kind: kind, InputDiff: true}
	}
	return p.DiffResponse{HasChanges: len(detailed) > 0, DetailedDiff: detailed, DeleteBeforeReplace: d.DeleteFirst}
}
