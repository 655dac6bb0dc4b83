package lifecycle

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// secrets remembers where a request's secrets were and what they say. The items of a list share
// the list's path, so a mark holds for all of them, in whatever order they come back.
type secrets struct {
	pve.Scrubber
	paths []Path
}

func secretsIn(shape *shape, properties property.Map) *secrets {
	s := &secrets{}
	s.collect(nil, shape, property.New(properties), false)
	return s
}

func (s *secrets) collect(path Path, shape *shape, value property.Value, insideSecret bool) {
	if !insideSecret && (value.Secret() || shape.isSecret()) {
		insideSecret = true
		s.paths = append(s.paths, path)
	}
	switch {
	case value.IsMap():
		for key, child := range value.AsMap().All {
			s.collect(path.Child(key), shape.child(key), child, insideSecret)
		}
	case value.IsArray():
		for _, item := range value.AsArray().All {
			s.collect(path, shape.item(), item, insideSecret)
		}
	case insideSecret && value.IsString():
		s.Add(value.AsString())
	}
}

// covers reports whether path is at or below a secret.
func (s *secrets) covers(path Path) bool { return slices.ContainsFunc(s.paths, path.below) }

// mark returns the tree with a secret mark at each remembered path and each field tagged secret.
func (s *secrets) mark(shape *shape, tree Tree) property.Map {
	return s.markValue(nil, shape, tree).AsMap()
}

func (s *secrets) markValue(path Path, shape *shape, value any) property.Value {
	if shape.isSecret() || slices.ContainsFunc(s.paths, func(p Path) bool { return slices.Equal(p, path) }) {
		return propertyOf(value).WithSecret(true)
	}
	switch value := value.(type) {
	case Tree:
		properties := make(map[string]property.Value, len(value))
		for key, child := range value {
			properties[key] = s.markValue(path.Child(key), shape.child(key), child)
		}
		return property.New(properties)
	case []any:
		items := make([]property.Value, len(value))
		for i, item := range value {
			items[i] = s.markValue(path, shape.item(), item)
		}
		return property.New(items)
	}
	return propertyOf(value)
}

// markDerived makes secret each output that repeats a secret, such as a volume id made of a secret
// file name. An output that only echoes an input keeps that input's marks.
func (s *secrets) markDerived(inputs, outputs Tree) {
	eachLeaf(nil, outputs, func(leaf Path, value any) {
		echoed := inputs.Has(leaf...) && Equal(inputs.Get(leaf...), value)
		eachScalar(leaf, value, func(path Path, scalar any) {
			if text, ok := scalar.(string); ok && !echoed && s.Finds(text) {
				s.paths = append(s.paths, path)
			}
		})
	})
}

// secrecyChanges lists the inputs that have become secret or stopped being so. That includes a
// secret which the old outputs hold in plain text.
func (w *wrapped[I, O]) secrecyChanges(r *Request, oldInputs, state property.Map) (changed []Path) {
	before, stored := secretsIn(w.inputs, oldInputs), secretsIn(w.outputs, state)
	if len(before.paths)+len(r.secrets.paths) == 0 {
		return nil
	}
	old, outputs := treeOf(oldInputs), treeOf(state)
	eachLeaf(nil, r.Inputs, func(leaf Path, value any) {
		differs := false
		eachScalar(leaf, value, func(path Path, _ any) {
			secret := r.secrets.covers(path)
			exposed := secret && !stored.covers(path) && Equal(outputs.Get(leaf...), value)
			differs = differs || exposed || secret != before.covers(path)
		})
		if differs && old.Has(leaf...) {
			changed = append(changed, leaf)
		}
	})
	return changed
}

// warnOfSecretID tells the user what no mark can hide.
func (r *Request) warnOfSecretID(ctx context.Context, id string) {
	// The scrubber knows neither numbers nor short texts.
	isPartOfID := func(path Path) bool {
		return slices.Contains(strings.Split(id, "/"), fmt.Sprint(r.Inputs.Get(path...)))
	}
	if r.secrets.Finds(id) || id != "" && slices.ContainsFunc(r.secrets.paths, isPartOfID) {
		pve.Report(ctx).Warn("a secret is part of this resource's id, which Pulumi stores and shows in plain text; " +
			"to keep it hidden, name the resource with a value that is not secret")
	}
}

var (
	quotedText = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	longWord   = regexp.MustCompile(`[\pL\pN]{4,}`)
)

// scrubQuotes hides each quoted text that shares a word with a secret, as a validator may quote a
// part of a value or suggest a corrected one.
func (s *secrets) scrubQuotes(message string) string {
	return quotedText.ReplaceAllStringFunc(s.Scrub(message), func(quoted string) string {
		if slices.ContainsFunc(longWord.FindAllString(quoted, -1), s.IsPartOfSecret) {
			return `"` + pve.Hidden + `"`
		}
		return quoted
	})
}

// eachLeaf visits the values that are not objects.
func eachLeaf(path Path, value any, visit func(Path, any)) {
	tree, ok := value.(Tree)
	if !ok {
		visit(path, value)
	}
	for key, child := range tree {
		eachLeaf(path.Child(key), child, visit)
	}
}

// eachScalar is eachLeaf that also enters lists.
func eachScalar(path Path, value any, visit func(Path, any)) {
	eachLeaf(path, value, func(path Path, leaf any) {
		list, ok := leaf.([]any)
		if !ok {
			visit(path, leaf)
		}
		for _, item := range list {
			eachScalar(path, item, visit)
		}
	})
}
