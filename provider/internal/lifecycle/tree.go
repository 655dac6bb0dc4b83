package lifecycle

import (
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

// Tree holds properties without their marks. A value is a string, float64, bool, []any, Tree or
// Unknown, or a property.Value for an asset. Nulls are left out.
type Tree map[string]any

// Unknown stands for a value that is not known yet. It never equals anything.
type Unknown struct{}

// Path names a property by its keys. A list is a leaf, so a path holds no index.
type Path []string

// String spells the path as the engine does.
func (p Path) String() string {
	segments := make(resource.PropertyPath, len(p))
	for i, key := range p {
		segments[i] = key
	}
	return segments.String()
}

// Child returns a new path one level down.
func (p Path) Child(key string) Path { return append(slices.Clip(p), key) }

// Under reports whether the path is at or below one of the dotted patterns, where * is any key.
func (p Path) Under(patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return p.below(strings.Split(pattern, ".")) })
}

func (p Path) below(pattern Path) bool {
	return len(pattern) <= len(p) &&
		slices.EqualFunc(pattern, p[:len(pattern)], func(want, key string) bool { return want == "*" || want == key })
}

// Get returns the value at path, nil if there is none, and Unknown if a parent is unknown.
func (t Tree) Get(path ...string) any {
	var value any = t
	for _, key := range path {
		switch parent := value.(type) {
		case Tree:
			value = parent[key]
		case Unknown:
			return parent
		default:
			return nil
		}
	}
	return value
}

// Has reports whether something, known or not, is at path. It tells an empty list from none.
func (t Tree) Has(path ...string) bool { return t.Get(path...) != nil }

// reaches is Has for a path that may lead into the items of a list.
func (t Tree) reaches(path Path) bool {
	for i := range path {
		if _, isList := t.Get(path[:i]...).([]any); isList {
			return true
		}
	}
	return t.Has(path...)
}

// Known reports whether nothing at, above or below path is unknown.
func (t Tree) Known(path ...string) bool { return IsKnown(t.Get(path...)) }

// Sub returns the object at path, or nil.
func (t Tree) Sub(path ...string) Tree {
	sub, _ := t.Get(path...).(Tree)
	return sub
}

// Text returns the string at path, or "".
func (t Tree) Text(path ...string) string {
	text, _ := t.Get(path...).(string)
	return text
}

// Texts returns the strings of the list at path.
func (t Tree) Texts(path ...string) []string { return texts(t.Get(path...)) }

func texts(value any) []string {
	list, _ := value.([]any)
	var found []string
	for _, item := range list {
		if text, ok := item.(string); ok {
			found = append(found, text)
		}
	}
	return found
}

// List turns strings into a list value.
func List(texts []string) []any {
	list := make([]any, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}

// Keys returns the keys in order.
func (t Tree) Keys() []string { return slices.Sorted(maps.Keys(t)) }

// Expand returns the paths in the tree that a dotted pattern names, where * is any key.
func (t Tree) Expand(pattern string) []Path {
	paths := []Path{nil}
	for want := range strings.SplitSeq(pattern, ".") {
		var deeper []Path
		for _, path := range paths {
			for _, key := range t.Sub(path...).Keys() {
				if want == "*" || want == key {
					deeper = append(deeper, path.Child(key))
				}
			}
		}
		paths = deeper
	}
	return paths
}

// Set stores value at path, making the parents it needs. A nil value removes the property.
func (t Tree) Set(path Path, value any) {
	key := path[0]
	switch {
	case len(path) > 1:
		child, ok := t[key].(Tree)
		if !ok {
			if value == nil {
				return
			}
			child = Tree{}
			t[key] = child
		}
		child.Set(path[1:], value)
	case value == nil:
		delete(t, key)
	default:
		t[key] = value
	}
}

// Clone copies the objects of the tree; lists are shared.
func (t Tree) Clone() Tree {
	clone := make(Tree, len(t))
	for key, value := range t {
		if child, ok := value.(Tree); ok {
			value = child.Clone()
		}
		clone[key] = value
	}
	return clone
}

// IsKnown reports whether value holds no Unknown.
func IsKnown(value any) bool {
	switch value := value.(type) {
	case Unknown:
		return false
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !IsKnown(item) })
	case Tree:
		for _, child := range value {
			if !IsKnown(child) {
				return false
			}
		}
	}
	return true
}

// Equal reports whether two values are known and the same.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case Unknown:
		return false
	case []any:
		list, ok := b.([]any)
		return ok && slices.EqualFunc(a, list, Equal)
	case Tree:
		tree, ok := b.(Tree)
		return ok && maps.EqualFunc(a, tree, Equal)
	case property.Value:
		other, ok := b.(property.Value)
		return ok && a.Equals(other)
	}
	return a == b
}

func treeOf(properties property.Map) Tree {
	tree := make(Tree, properties.Len())
	for key, value := range properties.All {
		if !value.IsNull() {
			tree[key] = plain(value)
		}
	}
	return tree
}

func plain(value property.Value) any {
	switch {
	case value.IsNull():
		return nil
	case value.IsComputed():
		return Unknown{}
	case value.IsString():
		return value.AsString()
	case value.IsNumber():
		return value.AsNumber()
	case value.IsBool():
		return value.AsBool()
	case value.IsMap():
		return treeOf(value.AsMap())
	case value.IsArray():
		list := make([]any, value.AsArray().Len())
		for i, item := range value.AsArray().All {
			list[i] = plain(item)
		}
		return list
	}
	return value.WithSecret(false).WithDependencies(nil)
}

func (t Tree) properties() property.Map {
	properties := make(map[string]property.Value, len(t))
	for key, value := range t {
		properties[key] = propertyOf(value)
	}
	return property.NewMap(properties)
}

func propertyOf(value any) property.Value {
	switch value := value.(type) {
	case Unknown:
		return property.New(property.Computed)
	case string:
		return property.New(value)
	case float64:
		return property.New(value)
	case bool:
		return property.New(value)
	case Tree:
		return property.New(value.properties())
	case []any:
		list := make([]property.Value, len(value))
		for i, item := range value {
			list[i] = propertyOf(item)
		}
		return property.New(list)
	case property.Value:
		return value
	}
	return property.Value{}
}
