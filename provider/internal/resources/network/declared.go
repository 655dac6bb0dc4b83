package network

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// declared is one interface in a resource's inputs.
type declared struct {
	name, kind string
	at         lifecycle.Path
}

var numberedVlan = regexp.MustCompile(`^vlan(\d+)$`)

// implied returns the settings that a VLAN's name stands for.
func (d declared) implied() config {
	if parts := dottedVlan.FindStringSubmatch(d.name); parts != nil && d.kind == kindVlan {
		return config{keyParent: parts[1], keyVlanID: parts[2]}
	}
	if parts := numberedVlan.FindStringSubmatch(d.name); parts != nil && d.kind == kindVlan {
		return config{keyVlanID: parts[1]}
	}
	return nil
}

func (d declared) table() *settings.Table { return tables[d.kind] }

// edit says what the request wants of the interface. A property that is no longer declared gets
// its value from earlier, the settings that the interface had before it was taken over, or else its default.
func (d declared) edit(r *lifecycle.Request, earlier config) edit {
	in := settings.InputOf(r, d.at...)
	in.Unread, in.Restore = true, settings.Config{keyAutostart: "1"}
	maps.Copy(in.Restore, earlier)
	maps.Copy(in.Restore, d.implied())
	initial := config{keyAutostart: "1"}
	maps.Copy(initial, d.table().Encode(in.Now))
	return edit{name: d.name, kind: d.kind, want: d.table().Plan(in).Writes, initial: initial}
}

// observe returns the interface's inputs as the node has them.
func (d declared) observe(recorded lifecycle.Tree, live config, imported bool) lifecycle.Tree {
	live = maps.Clone(live)
	live.dropOrphans()
	// What the name implies is not imported.
	for key := range d.implied() {
		if !slices.Contains(d.table().Keys(recorded), key) {
			delete(live, key)
		}
	}
	seen := d.table().Read(recorded, settings.Config(live), imported)
	// A new interface starts by itself, so an import says only when this one does not.
	if imported && !recorded.Has("autostart") {
		delete(seen, "autostart")
		if live[keyAutostart] == "" {
			seen["autostart"] = false
		}
	}
	// It is required, and a hand-written stanza may lack it.
	if d.kind == kindBond && seen["mode"] == nil {
		seen["mode"] = defaultMode
	}
	return seen
}

// dropRespellings forgets the changes of the interface that mean nothing.
func (d declared) dropRespellings(diff *lifecycle.Diff) {
	d.table().Compare(diff, d.at...)
	if autostart := d.at.Child("autostart"); diff.New.Get(autostart...) == false && !diff.Old.Has(autostart...) {
		// The table takes an absent key for off, but an import leaves the input out when it is on.
		diff.Force(autostart...)
	}
	for _, at := range d.table().Settings() {
		if d.implied()[at.Key] != "" {
			diff.Drop(func(c lifecycle.Change) bool { return slices.Equal(c.Path, slices.Concat(d.at, at.Path)) })
		}
	}
}

func number(text string) int {
	value, _ := strconv.Atoi(text)
	return value
}
