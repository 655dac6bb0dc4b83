package sdnapi

import (
	"maps"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

// view holds the sections of a read by id.
type view map[string]versions

// versions is a section in a view. The pending view has the running section as current, and what is to become of it.
type versions struct {
	current, staged params.Values
	// state is new, changed, deleted or empty.
	state string
}

// listKeys are the options that are repeated keys. Their order is no change.
var listKeys = []string{"dhcp-range", "interfaces"}

// viewOf picks the staged, the running or the pending view, as the request says.
func viewOf(r *api.Request, staged, running sections.File) view {
	if r.Params.Bool("pending") {
		return pendingView(staged, running)
	}
	if r.Params.Bool("running") {
		staged = running
	}
	shown := view{}
	for id, section := range staged {
		shown[id] = versions{current: section}
	}
	return shown
}

func pendingView(staged, running sections.File) view {
	shown := view{}
	for id, section := range running {
		shown[id] = versions{current: section, state: "deleted"}
	}
	for id, section := range staged {
		both := versions{current: running[id], staged: section}
		if both.current == nil {
			both.state = "new"
		} else if len(both.changes()) > 0 {
			both.state = "changed"
		}
		shown[id] = both
	}
	return shown
}

// changes holds the staged values that differ, and the word deleted for each key that is to go.
func (v versions) changes() params.Values {
	changes := params.Values{}
	if v.staged == nil {
		return changes
	}
	for key := range v.current {
		if !v.staged.Has(key) {
			changes[key] = "deleted"
		}
	}
	for key, value := range v.staged {
		if !slices.Equal(slices.Sorted(slices.Values(v.staged.Array(key))), slices.Sorted(slices.Values(v.current.Array(key)))) {
			changes[key] = value
		}
	}
	return changes
}

// settled is the top level of an answer: the current values, but the staged type and vnet.
func (v versions) settled() params.Values {
	values := params.Values{}
	maps.Copy(values, v.current)
	for _, key := range []string{"type", "vnet"} {
		if v.staged.Has(key) {
			values[key] = v.staged[key]
		}
	}
	return values
}

// either has each key that the section has in any version.
func (v versions) either() params.Values {
	values := params.Values{}
	maps.Copy(values, v.staged)
	maps.Copy(values, v.settled())
	return values
}

func (v versions) describe(options params.Schema) sections.Entry {
	entry := typed(v.settled(), options)
	if v.state != "" {
		changes := v.changes()
		delete(changes, "type")
		delete(changes, "vnet")
		entry["state"], entry["pending"] = v.state, typed(changes, options)
	}
	return entry
}

func typed(values params.Values, options params.Schema) sections.Entry {
	entry := sections.Describe(values, options, sections.Entry{})
	for _, key := range listKeys {
		if values[key] == "" && values.Has(key) {
			entry[key] = []string{}
		} else if values.Has(key) && values[key] != "deleted" {
			entry[key] = values.Array(key)
		}
	}
	return entry
}

// hasPending reports whether the configurations differ in anything but fabrics, which Proxmox's own check overlooks.
func hasPending(staged, running core.SDNConfig) bool {
	return differ(staged.Zones, running.Zones) || differ(staged.Vnets, running.Vnets) ||
		differ(staged.Subnets, running.Subnets) || differ(staged.Controllers, running.Controllers)
}

func differ(staged, running sections.File) bool {
	for _, section := range pendingView(staged, running) {
		if section.state != "" {
			return true
		}
	}
	return false
}
