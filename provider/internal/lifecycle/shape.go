package lifecycle

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi-go-provider/infer/types"
)

// shape is what a Go type looks like as Pulumi properties.
type shape struct {
	kind     reflect.Kind // reflect.Interface accepts anything
	fields   map[string]*shape
	elem     *shape
	enum     []any
	optional bool
	secret   bool
	isAsset  bool
	// index finds a field in its struct.
	index []int
	// numeric marks text for which a number is a natural spelling, such as a size. Its tag is number:"ok".
	numeric bool
}

var shapes sync.Map

func shapeFor[T any]() *shape {
	t := reflect.TypeFor[T]()
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := shapeOf(t)
	shapes.Store(t, s)
	return s
}

func shapeOf(t reflect.Type) *shape {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	s := &shape{kind: t.Kind(), enum: EnumValues(t)}
	switch {
	case t == reflect.TypeFor[types.AssetOrArchive]():
		s.kind, s.isAsset = reflect.Interface, true
	case s.kind == reflect.Int64:
		s.kind = reflect.Int
	case s.kind == reflect.Slice || s.kind == reflect.Map:
		s.elem = shapeOf(t.Elem())
	case s.kind == reflect.Struct:
		s.fields = map[string]*shape{}
		for _, field := range reflect.VisibleFields(t) {
			name, options, _ := strings.Cut(field.Tag.Get("pulumi"), ",")
			if name == "" {
				continue
			}
			child := shapeOf(field.Type)
			child.optional = strings.Contains(options, "optional")
			child.secret = strings.Contains(field.Tag.Get("provider"), "secret")
			child.numeric = field.Tag.Get("number") == "ok"
			if child.elem != nil {
				child.elem.numeric = child.numeric
			}
			child.index, s.fields[name] = field.Index, child
		}
	}
	return s
}

// EnumValues lists the values of an enum type as a Tree holds them. It is nil for other types.
func EnumValues(t reflect.Type) []any {
	method := reflect.New(t).MethodByName("Values")
	if !method.IsValid() {
		return nil
	}
	list := method.Call(nil)[0]
	values := make([]any, list.Len())
	for i := range values {
		value := list.Index(i).FieldByName("Value")
		if value.CanInt() {
			values[i] = float64(value.Int())
		} else {
			values[i] = value.String()
		}
	}
	return values
}

// child returns the shape of a field or map entry, or nil.
func (s *shape) child(key string) *shape {
	switch {
	case s == nil:
		return nil
	case s.kind == reflect.Struct:
		return s.fields[key]
	}
	return s.elem
}

// item returns the shape of a list's items, or nil.
func (s *shape) item() *shape {
	if s == nil {
		return nil
	}
	return s.elem
}

func (s *shape) names() []string { return slices.Sorted(maps.Keys(s.fields)) }

func (s *shape) isSecret() bool { return s != nil && s.secret }

// decodable returns value without unknowns and undescribed keys, and with a zero for each required field that is then missing.
func (s *shape) decodable(value any) any {
	if !s.isAsset && s.isMisplaced(value) {
		return nil
	}
	switch value := value.(type) {
	case Unknown:
		return nil
	case []any:
		list := make([]any, 0, len(value))
		for _, item := range value {
			if s.elem != nil {
				item = s.elem.decodable(item)
			}
			if item != nil {
				list = append(list, item)
			}
		}
		return list
	case Tree:
		if s.kind == reflect.Interface {
			return value
		}
		return s.decodableTree(value)
	}
	return value
}

// isMisplaced finds an empty list or map in a field of another type. Earlier releases encoded state with infer,
// which from the fourth level down records an empty value under the name of a sibling.
func (s *shape) isMisplaced(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0 && s.kind != reflect.Slice
	case Tree:
		return len(value) == 0 && s.kind != reflect.Map && s.kind != reflect.Struct
	}
	return false
}

func (s *shape) decodableTree(tree Tree) Tree {
	result := make(Tree, len(tree))
	for key, value := range tree {
		if child := s.child(key); child != nil {
			result.Set(Path{key}, child.decodable(value))
		}
	}
	for key, field := range s.fields {
		if !field.optional && result[key] == nil {
			result.Set(Path{key}, field.zero())
		}
	}
	return result
}

func (s *shape) zero() any {
	switch s.kind {
	case reflect.String:
		return ""
	case reflect.Bool:
		return false
	case reflect.Int, reflect.Float64:
		return 0.0
	case reflect.Slice:
		return []any{}
	case reflect.Map, reflect.Struct:
		return s.decodableTree(nil)
	}
	return nil
}
