package planner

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

// Table maps the inputs of one kind of guest to Proxmox's config keys.
type Table struct {
	Dialect
	root *node
}

// Dialect is what the tags cannot say about a kind of guest.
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
	slots    map[string]int
	key      string
	device   bool
	volume   bool
	setting  *setting
}

type setting struct {
	key, option                    string
	codec                          Codec
	assumed, bounds, since         string
	pattern                        *regexp.Regexp
	only                           []string
	enum                           []any
	sticky, fixed, masked, private bool
}

// NewTable reads the tags of a resource's input struct.
func NewTable[Args any](dialect Dialect) *Table {
	table := &Table{Dialect: dialect}
	table.root = table.object(reflect.TypeFor[Args]())
	return table
}

func (t *Table) object(structType reflect.Type) *node {
	n := &node{children: map[string]*node{}}
	for _, field := range reflect.VisibleFields(structType) {
		name, _, _ := strings.Cut(field.Tag.Get("pulumi"), ",")
		if child := t.field(field); name != "" && child != nil {
			n.children[name] = child
		}
	}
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
		return &node{setting: t.setting(fieldType, tag, flags)}
	}
	n := t.object(fieldType)
	n.key, n.volume = tag.Get("pve"), slices.Contains(flags, "volume")
	n.device = n.volume || slices.Contains(flags, "device")
	if slots := tag.Get("slots"); slots != "" {
		n.device, n.slots = true, map[string]int{}
		for entry := range strings.SplitSeq(slots, ",") {
			family, count, _ := strings.Cut(entry, ":")
			n.slots[family], _ = strconv.Atoi(count)
		}
	}
	if len(n.children) == 0 {
		return nil
	}
	return n
}

func (t *Table) setting(fieldType reflect.Type, tag reflect.StructTag, flags []string) *setting {
	s := &setting{
		assumed: tag.Get("default"), bounds: tag.Get("range"), since: tag.Get("since"), enum: lifecycle.EnumValues(fieldType),
		sticky: slices.Contains(flags, "sticky"), fixed: slices.Contains(flags, "fixed"),
		masked: slices.Contains(flags, "masked"), private: slices.Contains(flags, "private"),
	}
	s.key, s.option, _ = strings.Cut(tag.Get("pve"), "/")
	if pattern := tag.Get("match"); pattern != "" {
		s.pattern = regexp.MustCompile("^(?:" + pattern + ")$")
	}
	if only := tag.Get("only"); only != "" {
		s.only = strings.Split(only, ",")
	}
	name := tag.Get("as")
	if name == "" {
		name = fieldType.Kind().String()
	}
	var known bool
	if s.codec, known = t.Codecs[name]; !known {
		if s.codec, known = sharedCodecs[name]; !known {
			panic("no codec named " + name)
		}
	}
	return s
}

// place is a node at a concrete path, with the key that it resolves to there.
type place struct {
	*node
	path lifecycle.Path
	key  string
}

// walk visits the objects and settings in order. slotsOf says which slots of a map to enter, and
// visit returns whether to enter an object.
func (t *Table) walk(slotsOf func(path lifecycle.Path, n *node) []string, visit func(place) bool) {
	var enter func(parent place)
	enter = func(parent place) {
		for _, name := range slices.Sorted(maps.Keys(parent.children)) {
			child := parent.children[name]
			here := place{node: child, path: parent.path.Child(name), key: child.key}
			switch {
			case child.setting != nil:
				here.key = resolveKey(child.setting.key, parent.key)
				visit(here)
			case child.slots != nil:
				for _, slot := range slotsOf(here.path, child) {
					if device := (place{node: child, path: here.path.Child(slot), key: slot}); visit(device) {
						enter(device)
					}
				}
			case visit(here):
				enter(here)
			}
		}
	}
	enter(place{node: t.root})
}

// walkDeclared visits what any of the trees declares.
func (t *Table) walkDeclared(visit func(place) bool, trees ...lifecycle.Tree) {
	t.walk(func(path lifecycle.Path, _ *node) []string {
		slots := lifecycle.Tree{}
		for _, tree := range trees {
			maps.Copy(slots, tree.Sub(path...))
		}
		return slots.Keys()
	}, func(at place) bool {
		return slices.ContainsFunc(trees, func(tree lifecycle.Tree) bool { return tree.Has(at.path...) }) && visit(at)
	})
}

func resolveKey(key, enclosing string) string {
	if key == "" {
		return enclosing
	}
	return strings.Replace(key, "#", strings.TrimPrefix(enclosing, Family(enclosing)), 1)
}

func (n *node) hasSlot(slot string) bool {
	family := Family(slot)
	index, err := strconv.Atoi(slot[len(family):])
	return err == nil && index < n.slots[family] && slot == family+strconv.Itoa(index)
}

// Family returns a key without its slot number: "scsi" for "scsi0".
func Family(key string) string { return strings.TrimRight(key, "0123456789") }

// CompareSlots orders keys by family and then by number, so that net2 comes before net10.
func CompareSlots(a, b string) int {
	if Family(a) == Family(b) && len(a) != len(b) {
		return len(a) - len(b)
	}
	return strings.Compare(a, b)
}

// Keys returns the config keys that inputs declare.
func (t *Table) Keys(inputs lifecycle.Tree) []string {
	keys := inputs.Sub(extraConfig).Keys()
	t.walkDeclared(func(at place) bool {
		if at.key != "" && !slices.Contains(keys, at.key) {
			keys = append(keys, at.key)
		}
		return true
	}, inputs)
	return keys
}

// Describe names the inputs behind a write, for messages. It falls back on the key.
func (t *Table) Describe(key, value string, inputs lifecycle.Tree) string {
	var names []string
	t.walkDeclared(func(at place) bool {
		if at.key == key && (at.device || at.setting != nil && t.stored(map[string]string{key: value}, at) != "") {
			name := at.path
			if inputs.Has(name.Child(inputHostPath)...) {
				name = name.Child(inputHostPath)
			}
			names = append(names, name.String())
			return false
		}
		return true
	}, inputs)
	return cmp.Or(strings.Join(names, ", "), key)
}

// Mapping is a config key, or an option of one, and the input that sets it.
type Mapping struct {
	Key, Option string
	Input       string
	Enum        []any
}

// Mappings lists everything that the table covers, with slot 0 standing for its family.
func (t *Table) Mappings() []Mapping {
	var mappings []Mapping
	t.walk(func(_ lifecycle.Path, n *node) []string {
		var slots []string
		for family := range n.slots {
			slots = append(slots, family+"0")
		}
		return slots
	}, func(at place) bool {
		if at.setting != nil && at.setting.appliesTo(at.key) {
			mappings = append(mappings, Mapping{Key: at.key, Option: at.setting.option, Input: at.path.String(), Enum: at.setting.enum})
		}
		return true
	})
	return mappings
}

// Requirement is a declared input that older versions of Proxmox lack.
type Requirement struct {
	Input        string
	Major, Minor int
}

// Requirements lists the declared inputs that need a recent Proxmox.
func (t *Table) Requirements(inputs lifecycle.Tree) []Requirement {
	var found []Requirement
	t.walkDeclared(func(at place) bool {
		if at.setting != nil && at.setting.since != "" {
			major, minor, _ := strings.Cut(at.setting.since, ".")
			r := Requirement{Input: at.path.String()}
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

// holds reports whether the live value of a device's key is that device, and not another input's.
func (t *Table) holds(device place, value string) bool {
	if t.Holder == nil {
		return true
	}
	input, shared := t.Holder(device.key, value)
	return !shared || input == device.path[0]
}
