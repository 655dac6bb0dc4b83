package settings

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// Table maps the inputs of one resource type to Proxmox's config keys.
type Table struct {
	Dialect
	root *node
}

// Dialect is what the tags cannot say.
type Dialect struct {
	// Codecs adds to the shared ones that an `as` tag can name.
	Codecs map[string]Codec
	// Formats describes the property strings, by key family.
	Formats map[string]Format
	// Holder names the top-level input that a live value belongs to, where several share slots.
	// Its second result is false for keys that only one input can hold.
	Holder func(key, value string) (input string, shared bool)
}

// node is an input: an object, a map of slots, or a setting.
type node struct {
	children map[string]*node
	// names lists the children in order.
	names []string
	// path is set for a top-level input, as every walk passes all of those.
	path    lifecycle.Path
	slots   map[string]int
	key     string
	flags   []string
	setting *setting
}

type setting struct {
	key, option            string
	codec                  Codec
	assumed, bounds, since string
	pattern                *regexp.Regexp
	only                   []string
	enum                   []any
}

// NewTable reads the tags of a struct of inputs. Fields without a mapping are left to the caller.
func NewTable[Args any](dialect Dialect) *Table {
	table := &Table{Dialect: dialect}
	table.root = table.object(reflect.TypeFor[Args]())
	for name, input := range table.root.children {
		input.path = lifecycle.Path{name}
	}
	return table
}

func (t *Table) object(structType reflect.Type) *node {
	n := &node{children: map[string]*node{}}
	for _, field := range reflect.VisibleFields(structType) {
		name, _, _ := strings.Cut(field.Tag.Get("pulumi"), ",")
		if name == "" || field.Tag.Get("pve") == "-" {
			continue
		}
		if child := t.field(field); child != nil {
			n.children[name] = child
		}
	}
	n.names = slices.Sorted(maps.Keys(n.children))
	return n
}

func (t *Table) field(field reflect.StructField) *node {
	fieldType, tag := field.Type, field.Tag
	if fieldType.Kind() == reflect.Pointer || tag.Get("slots") != "" {
		fieldType = fieldType.Elem()
	}
	flags := strings.Split(tag.Get("is"), ",")
	if fieldType.Kind() != reflect.Struct {
		if tag.Get("pve") == "" {
			return nil
		}
		if fieldType.Kind() == reflect.Slice && fieldType.Elem().Kind() == reflect.Struct && tag.Get("as") == "" {
			flags = append(flags, "array")
		}
		return &node{flags: flags, setting: t.setting(fieldType, tag, slices.Contains(flags, "array"))}
	}
	n := t.object(fieldType)
	if len(n.children) == 0 {
		return nil
	}
	n.key, n.flags = tag.Get("pve"), flags
	if slots := tag.Get("slots"); slots != "" {
		n.flags, n.slots = append(flags, "device"), map[string]int{}
		for entry := range strings.SplitSeq(slots, ",") {
			family, count, _ := strings.Cut(entry, ":")
			n.slots[family], _ = strconv.Atoi(count)
		}
	}
	return n
}

func (t *Table) setting(fieldType reflect.Type, tag reflect.StructTag, isArray bool) *setting {
	s := &setting{assumed: tag.Get("default"), bounds: tag.Get("range"), since: tag.Get("since"), enum: lifecycle.EnumValues(fieldType)}
	s.key, s.option, _ = strings.Cut(tag.Get("pve"), "/")
	if pattern := tag.Get("match"); pattern != "" {
		s.pattern = regexp.MustCompile("^(?:" + pattern + ")$")
	}
	if only := tag.Get("only"); only != "" {
		s.only = strings.Split(only, ",")
	}
	switch {
	case !isArray || fieldType.Kind() == reflect.Map || fieldType.Elem().Kind() == reflect.Struct && tag.Get("as") != "":
		s.codec = t.codec(cmp.Or(tag.Get("as"), fieldType.Kind().String()))
	case fieldType.Elem().Kind() == reflect.Struct:
		s.codec = Array(t.propertyString(s.key, fieldType.Elem()))
	default:
		s.codec = Array(t.codec(cmp.Or(tag.Get("as"), fieldType.Elem().Kind().String())))
	}
	if slices.Contains(strings.Split(tag.Get("is"), ","), "unordered") {
		s.codec = unordered(s.codec)
	}
	return s
}

func (t *Table) codec(name string) Codec {
	if item, isSet := strings.CutPrefix(name, "[]"); isSet {
		set := List(",", false, t.codec(item))
		set.Absent = []any{}
		return set
	}
	if codec, known := t.Codecs[name]; known {
		return codec
	}
	if codec, known := sharedCodecs[name]; known {
		return codec
	}
	panic("no codec named " + name)
}

// propertyString makes the codec of an object in an array, whose fields are the options of one item.
func (t *Table) propertyString(key string, structType reflect.Type) Codec {
	const input = "item"
	fields := t.object(structType)
	fields.key = key
	item := &Table{Dialect: t.Dialect, root: &node{children: map[string]*node{input: fields}, names: []string{input}}}
	return Codec{
		Encode: func(value any) (string, error) {
			plan := item.Plan(Input{Now: lifecycle.Tree{input: value}})
			return plan.Writes[key], plan.Err()
		},
		Decode: func(stored string) any { return item.Import(Config{key: stored})[input] },
	}
}

// Keys returns the config keys that inputs declare.
func (t *Table) Keys(inputs lifecycle.Tree) []string {
	var keys []string
	t.WalkDeclared(func(at Place) bool {
		if at.Key != "" && !slices.Contains(keys, at.Key) {
			keys = append(keys, at.Key)
		}
		return true
	}, inputs)
	return keys
}

// Settings lists every input that is mapped to a key or an option, with slot 0 standing for its family.
func (t *Table) Settings() []Place {
	var found []Place
	firstSlots := func(at Place) []string {
		var slots []string
		for family := range at.slots {
			slots = append(slots, family+"0")
		}
		return slots
	}
	t.walk(firstSlots, func(at Place) bool {
		if at.setting != nil && at.setting.appliesTo(at.Key) {
			found = append(found, at)
		}
		return true
	})
	return found
}

// Requirement is a declared input that older versions of Proxmox lack.
type Requirement struct {
	Input        string
	Major, Minor int
}

// Requirements lists the declared inputs that need a recent Proxmox.
func (t *Table) Requirements(inputs lifecycle.Tree) []Requirement {
	var found []Requirement
	t.WalkDeclared(func(at Place) bool {
		if at.setting != nil && at.setting.since != "" {
			major, minor, _ := strings.Cut(at.setting.since, ".")
			r := Requirement{Input: at.Path.String()}
			r.Major, _ = strconv.Atoi(major)
			r.Minor, _ = strconv.Atoi(minor)
			found = append(found, r)
		}
		return true
	}, inputs)
	return found
}

func (s *setting) appliesTo(key string) bool {
	return s.only == nil || slices.Contains(s.only, Family(key))
}

// whole finds the setting that is all of a key.
func (t *Table) whole(key string) (Place, bool) {
	settings := t.Settings()
	i := slices.IndexFunc(settings, func(at Place) bool { return at.Key == key && at.setting.option == "" })
	if i < 0 {
		return Place{}, false
	}
	return settings[i], true
}

// Default returns the text that Proxmox assumes when a key is absent, or "".
func (t *Table) Default(key string) string {
	if at, found := t.whole(key); found {
		return at.setting.assumed
	}
	return ""
}

// IsArray reports whether Proxmox takes a key as a repeated parameter.
func (t *Table) IsArray(key string) bool {
	at, found := t.whole(key)
	return found && at.Is("array")
}
