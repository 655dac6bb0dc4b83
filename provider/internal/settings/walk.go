package settings

import (
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// Place is an input at a concrete path, with the config key that it has there.
type Place struct {
	*node
	Path lifecycle.Path
	Key  string
}

// Is reports whether the input has a flag in its `is` tag.
func (n *node) Is(flag string) bool { return slices.Contains(n.flags, flag) }

// InSlot reports whether the input is a device in a map of slots.
func (n *node) InSlot() bool { return n.slots != nil }

// IsSetting reports whether the input is a value, not an object.
func (n *node) IsSetting() bool { return n.setting != nil }

// Option is a setting's name within its key's property string, or "" if it is the whole key.
func (n *node) Option() string { return n.setting.option }

// Name is a setting's key, followed for an option by a slash and that option.
func (p Place) Name() string { return strings.TrimSuffix(p.Key+"/"+p.Option(), "/") }

// Default is the text that Proxmox assumes when a setting is absent.
func (n *node) Default() string { return n.setting.assumed }

// Enum lists the values that a setting may have, or is nil.
func (n *node) Enum() []any { return n.setting.enum }

// Same reports whether two stored texts of a setting mean the same.
func (n *node) Same(a, b string) bool {
	return a == b || n.setting.canonical(a) == n.setting.canonical(b)
}

// walk visits the objects and settings in order. slotsOf says which slots of a map to enter, and
// visit returns whether to enter an object.
func (t *Table) walk(slotsOf func(Place) []string, visit func(Place) bool) {
	var enter func(parent Place)
	enter = func(parent Place) {
		for _, name := range parent.names {
			child := parent.children[name]
			here := Place{node: child, Path: child.path, Key: child.key}
			if here.Path == nil {
				here.Path = parent.Path.Child(name)
			}
			switch {
			case child.setting != nil:
				here.Key = resolveKey(child.setting.key, parent.Key)
				visit(here)
			case child.slots != nil:
				for _, slot := range slotsOf(here) {
					device := Place{node: child, Path: here.Path.Child(slot), Key: slot}
					if visit(device) {
						enter(device)
					}
				}
			case visit(here):
				enter(here)
			}
		}
	}
	enter(Place{node: t.root})
}

// WalkDeclared visits what inputs declare. visit returns whether to enter an object.
func (t *Table) WalkDeclared(visit func(Place) bool, inputs lifecycle.Tree) {
	declaredSlots := func(at Place) []string { return inputs.Sub(at.Path...).Keys() }
	t.walk(declaredSlots, func(at Place) bool { return inputs.Has(at.Path...) && visit(at) })
}

// WalkLive visits the devices that a config has, and all other inputs.
func (t *Table) WalkLive(visit func(Place) bool, config Config) {
	var numbered []string
	for key := range config {
		if Family(key) != key {
			numbered = append(numbered, key)
		}
	}
	slices.SortFunc(numbered, CompareSlots)
	liveSlots := func(at Place) []string {
		return slices.DeleteFunc(slices.Clone(numbered), func(key string) bool { return !at.hasSlot(key) })
	}
	t.walk(liveSlots, func(at Place) bool { return (!at.Is("device") || t.present(config, at)) && visit(at) })
}

func (t *Table) present(config Config, device Place) bool {
	return config[device.Key] != "" && t.holds(device, config[device.Key])
}

// holds reports whether the live value of a device's key is that device, and not another input's.
func (t *Table) holds(device Place, value string) bool {
	if t.Holder == nil {
		return true
	}
	input, shared := t.Holder(device.Key, value)
	return !shared || input == device.Path[0]
}

func resolveKey(key, enclosing string) string {
	if key == "" || enclosing == "" {
		return key + enclosing
	}
	return strings.Replace(key, "#", strings.TrimPrefix(enclosing, Family(enclosing)), 1)
}

func (n *node) hasSlot(slot string) bool {
	family := Family(slot)
	index, err := strconv.Atoi(slot[len(family):])
	return err == nil && index < n.slots[family] && slot == family+strconv.Itoa(index)
}

// Family returns a key without its slot number: "scsi" for "scsi0".
func Family(key string) string {
	return strings.TrimRightFunc(key, func(r rune) bool { return r >= '0' && r <= '9' })
}

// CompareSlots orders keys by family and then by number, so that net2 comes before net10.
func CompareSlots(a, b string) int {
	if Family(a) == Family(b) && len(a) != len(b) {
		return len(a) - len(b)
	}
	return strings.Compare(a, b)
}
