package network

import (
	"maps"
	"regexp"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/mapper"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// declared is one interface in a resource's inputs.
type declared struct {
	name, kind string
	at         lifecycle.Path
}

var numberedVlan = regexp.MustCompile(`^vlan(\d+)$`)

// implied returns the settings that a VLAN's name stands for.
func (d declared) implied() settings {
	if parts := dottedVlan.FindStringSubmatch(d.name); parts != nil && d.kind == kindVlan {
		return settings{keyParent: parts[1], keyVlanID: parts[2]}
	}
	if parts := numberedVlan.FindStringSubmatch(d.name); parts != nil && d.kind == kindVlan {
		return settings{keyVlanID: parts[1]}
	}
	return nil
}

var defaults = settings{keyAutostart: "1"}

// edit says what the request wants of the interface. A property that is no longer declared gets
// its value from earlier, the settings that the interface had before it was taken over, or else its default.
func (d declared) edit(r *lifecycle.Request, earlier settings) edit {
	e := edit{name: d.name, kind: d.kind, want: settings{}, initial: maps.Clone(defaults)}
	for _, p := range propertiesOf(d.kind) {
		path := d.at.Child(p.name)
		if !r.Inputs.Known(path...) {
			continue
		}
		if r.Inputs.Has(path...) {
			e.initial[p.key] = p.encode(r.Inputs.Get(path...))
		}
		switch value, recorded := earlier[p.key]; {
		case r.Manages(path...):
			e.want[p.key] = e.initial[p.key]
		case !r.Dropped(path...) || d.implied()[p.key] != "":
		case recorded:
			e.want[p.key] = value
		default:
			e.want[p.key] = defaults[p.key]
		}
	}
	return e
}

// observe puts live values into inputs: those of declared properties that differ, or with all, whatever is set.
func (d declared) observe(inputs lifecycle.Tree, live settings, all bool) {
	live = maps.Clone(live)
	live.dropOrphans()
	for _, p := range propertiesOf(d.kind) {
		path, value := d.at.Child(p.name), live[p.key]
		switch current := inputs.Get(path...); {
		case current != nil && p.same(p.encode(current), value):
		case current != nil, all && !p.same(value, defaults[p.key]) && d.implied()[p.key] == "":
			inputs.Set(path, p.decode(value))
		}
	}
	// Both are required, and a hand-written stanza may lack them.
	if d.kind == kindBond && !inputs.Has(d.at.Child("mode")...) {
		inputs.Set(d.at.Child("mode"), defaultMode)
	}
	if d.kind == kindBond && !inputs.Has(d.at.Child("ports")...) {
		inputs.Set(d.at.Child("ports"), []any{})
	}
}

// dropRespellings forgets the changes of the interface that mean nothing.
func (d declared) dropRespellings(diff *lifecycle.Diff) {
	for _, p := range propertiesOf(d.kind) {
		path := d.at.Child(p.name).String()
		diff.Drop(func(c lifecycle.Change) bool {
			if c.Path.String() != path {
				return false
			}
			return d.implied()[p.key] != "" || c.Old != nil && c.New != nil && p.same(p.encode(c.Old), p.encode(c.New))
		})
	}
}

// decode fills a struct of inputs or state from a tree. What is unknown stays zero.
func decode[T any](tree lifecycle.Tree) (T, error) {
	var value T
	if err := mapper.New(&mapper.Opts{IgnoreMissing: true, IgnoreUnrecognized: true}).Decode(knownPart(tree), &value); err != nil {
		return value, err
	}
	return value, nil
}

func knownPart(tree lifecycle.Tree) map[string]any {
	known := map[string]any{}
	for key, value := range tree {
		if sub, isTree := value.(lifecycle.Tree); isTree {
			known[key] = knownPart(sub)
		} else if lifecycle.IsKnown(value) {
			known[key] = value
		}
	}
	return known
}

func number(text string) int {
	value, _ := strconv.Atoi(text)
	return value
}
