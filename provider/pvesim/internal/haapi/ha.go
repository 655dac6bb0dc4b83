// Package haapi serves high-availability resources, groups and rules, and runs the HA manager.
package haapi

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

type object = map[string]any

// Module is this area of the API.
var Module = api.Module{
	Routes: func(r *api.Router) {
		resourceRoutes(r)
		groups.AddTo(r)
		if r.Version.AtLeast(9, 0) {
			rules.AddTo(r)
		}
		r.Add("GET /cluster/ha/status/current", api.Route{Allow: mayRead, Handle: currentStatus})
	},
	Setup:   startManager,
	Upgrade: convertGroups,
}

var (
	mayRead  = api.Needs("/", "Sys.Audit")
	mayWrite = api.Needs("/", "Sys.Console")

	commentSpec  = params.String().MaxLen(4096)
	nodeListSpec = params.ListOf(params.Matching(
		`[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?(?::\d+)?`, "value does not look like a valid HA node"))
	editParams = params.Schema{"delete": params.ListOf(params.ConfigID).MaxLen(4096), "digest": params.Digest}
)

// writing wakes the manager after a change.
func writing(change func(*api.Request) error) api.Handler {
	return func(r *api.Request) (any, error) {
		if err := change(r); err != nil {
			return nil, err
		}
		configChanged(r.Cluster)
		return nil, nil
	}
}

func configChanged(c *core.Cluster) {
	clear(core.Extension[manager](c).failedMoves)
	c.HA.Wake()
}

// normalize changes a section as writing and reading its file does.
func normalize(section params.Values) {
	for _, key := range []string{"nodes", "resources"} {
		if section.Has(key) {
			section[key] = strings.Join(slices.Compact(slices.Sorted(slices.Values(section.List(key)))), ",")
		}
	}
	section["comment"] = strings.TrimSpace(section["comment"])
	// Perl takes "0" for false.
	if section["comment"] == "" || section["comment"] == "0" {
		delete(section, "comment")
	}
}

// priorities reads a list of node[:priority].
func priorities(section params.Values) map[string]int {
	nodes := map[string]int{}
	for _, entry := range section.List("nodes") {
		name, priority, _ := strings.Cut(entry, ":")
		nodes[name], _ = strconv.Atoi(priority)
	}
	return nodes
}

func guestOf(c *core.Cluster, sid string) *core.Guest {
	_, id, _ := strings.Cut(sid, ":")
	vmid, _ := strconv.Atoi(id)
	if g := c.Guests[vmid]; g != nil && g.SID() == sid {
		return g
	}
	return nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
