package lifecycle

import (
	"fmt"
	"reflect"

	"github.com/pulumi/pulumi-go-provider/infer/types"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

// Decode turns a tree into a struct with pulumi tags. Unknown values and empty lists become nil or zero.
//
// Pulumi's mapper gives the same results, but reads all tags on every call, which would double the plugin's CPU time.
func Decode[T any](tree Tree) (value T, err error) {
	s := shapeFor[T]()
	err = s.decode(s.decodableTree(tree), reflect.ValueOf(&value).Elem())
	return value, err
}

func (s *shape) decode(value any, into reflect.Value) error {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	tree, isTree := value.(Tree)
	list, isList := value.([]any)
	switch {
	case s.isAsset:
		into.Set(reflect.ValueOf(assetOf(value)))
	case s.kind == reflect.Struct && isTree:
		return s.decodeFields(tree, into)
	case s.kind == reflect.Map && isTree:
		return s.decodeEntries(tree, into)
	case s.kind == reflect.Slice && isList:
		return s.decodeItems(list, into)
	case reflect.ValueOf(value).CanConvert(into.Type()):
		into.Set(reflect.ValueOf(value).Convert(into.Type()))
	default:
		return fmt.Errorf("expected %s, found %T", into.Type(), value)
	}
	return nil
}

func (s *shape) decodeFields(tree Tree, into reflect.Value) error {
	for key, value := range tree {
		field := s.fields[key]
		if err := field.decode(value, into.FieldByIndex(field.index)); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

func (s *shape) decodeEntries(tree Tree, into reflect.Value) error {
	into.Set(reflect.MakeMapWithSize(into.Type(), len(tree)))
	for key, value := range tree {
		entry := reflect.New(into.Type().Elem()).Elem()
		if err := s.elem.decode(value, entry); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		into.SetMapIndex(reflect.ValueOf(key), entry)
	}
	return nil
}

func (s *shape) decodeItems(list []any, into reflect.Value) error {
	into.Grow(len(list))
	into.SetLen(len(list))
	for i, item := range list {
		if err := s.elem.decode(item, into.Index(i)); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}

// assetOf leaves both halves unset for a value of another type, which is for the resource to refuse.
func assetOf(value any) (file types.AssetOrArchive) {
	switch given, _ := value.(property.Value); {
	case given.IsAsset():
		file.Asset = given.AsAsset()
	case given.IsArchive():
		file.Archive = given.AsArchive()
	}
	return file
}

// Encode turns a struct with pulumi tags, or a pointer to one, into a tree. Nil gives nil.
func Encode[T any](value T) Tree {
	tree, _ := shapeFor[T]().encode(reflect.ValueOf(value)).(Tree)
	return tree
}

func (s *shape) encode(from reflect.Value) any {
	from = reflect.Indirect(from)
	switch {
	case !from.IsValid() || s.elem != nil && from.IsNil():
		return nil
	case s.isAsset:
		return encodeAsset(from.Interface().(types.AssetOrArchive))
	case s.kind == reflect.Struct:
		tree := Tree{}
		for key, field := range s.fields {
			if value := field.encode(from.FieldByIndex(field.index)); value != nil {
				tree[key] = value
			}
		}
		return tree
	case s.kind == reflect.Map:
		tree := make(Tree, from.Len())
		for key, entry := range from.Seq2() {
			tree.Set(Path{key.String()}, s.elem.encode(entry))
		}
		return tree
	case s.kind == reflect.Slice:
		list := make([]any, from.Len())
		for i := range list {
			list[i] = s.elem.encode(from.Index(i))
		}
		return list
	case s.kind == reflect.Int:
		return float64(from.Int())
	case s.kind == reflect.String:
		return from.String()
	}
	return from.Interface()
}

func encodeAsset(file types.AssetOrArchive) any {
	switch {
	case file.Asset != nil:
		return property.New(file.Asset)
	case file.Archive != nil:
		return property.New(file.Archive)
	}
	return nil
}

// encodeLike is Encode for a value that a resource has made from the given tree. A list or map
// that was empty there, and is nil in the value, stays empty.
func encodeLike[T any](value T, given Tree) Tree {
	tree, s := Encode(value), shapeFor[T]()
	s.keepEmpty(tree, s.decodableTree(given))
	return tree
}

func (s *shape) keepEmpty(encoded, given any) any {
	switch given := given.(type) {
	case []any:
		list, _ := encoded.([]any)
		if encoded == nil && len(given) == 0 {
			return given
		}
		for i := range min(len(list), len(given)) {
			list[i] = s.elem.keepEmpty(list[i], given[i])
		}
	case Tree:
		if encoded == nil && len(given) == 0 && s.kind == reflect.Map {
			return given
		}
		if tree, isTree := encoded.(Tree); isTree {
			for key, child := range given {
				tree.Set(Path{key}, s.child(key).keepEmpty(tree[key], child))
			}
		}
	}
	return encoded
}
