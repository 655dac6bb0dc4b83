package storageapi

import (
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func statusRoutes(r *api.Router) {
	r.Add("GET /nodes/{node}/storage", api.Route{
		Params: params.Schema{
			"storage": params.Format(params.StorageID), "content": params.ListOf(contentType), "enabled": params.Bool(),
			"format": params.Bool(), "target": params.Format(params.NodeName),
		},
		Handle: listStatus,
	})
	r.Add("GET "+onNode+"/status", api.Route{Allow: canSee, Handle: readStatus})
}

func isEnabled(s *core.Storage, node string) bool { return !s.Disabled && s.On(node) }

func isActive(c *core.Cluster, s *core.Storage, node string) bool {
	return isEnabled(s, node) && c.Activate(s, node) == nil
}

func status(c *core.Cluster, s *core.Storage, node string) map[string]any {
	var total, used int64
	enabled, active := isEnabled(s, node), isActive(c, s, node)
	if active {
		total, used = s.Capacity, min(s.Used(node), s.Capacity)
	}
	return map[string]any{
		"type": s.Type, "content": strings.Join(s.Content, ","), "shared": params.Flag(s.Shared),
		"enabled": params.Flag(enabled), "active": params.Flag(active), "total": total, "used": used, "avail": total - used,
	}
}

func readStatus(r *api.Request) (any, error) {
	s, err := r.Cluster.Storage(r.Params["storage"])
	if err != nil {
		return nil, core.BadParam("storage", "No such storage.")
	}
	return status(r.Cluster, s, r.Node.Name), nil
}

func listStatus(r *api.Request) (any, error) {
	if r.Params.Has("storage") {
		if _, err := readStatus(r); err != nil {
			return nil, err
		}
	}
	list := []map[string]any{}
	for _, s := range sortedStorages(r.Cluster) {
		if !isVisible(r, s.ID) || !passesFilters(r, s) {
			continue
		}
		row := status(r.Cluster, s, r.Node.Name)
		row["storage"] = s.ID
		if isActive(r.Cluster, s, r.Node.Name) {
			row["used_fraction"] = float64(min(s.Used(r.Node.Name), s.Capacity)) / float64(s.Capacity)
		}
		if isEnabled(s, r.Node.Name) && r.Params.Bool("format") {
			addFormats(r, s, row)
		}
		list = append(list, row)
	}
	return list, nil
}

func passesFilters(r *api.Request, s *core.Storage) bool {
	node := r.Node.Name
	target := r.Params.Or("target", node)
	switch {
	case r.Params.Or("storage", s.ID) != s.ID:
		return false
	case r.Params.Has("content") && !slices.ContainsFunc(r.Params.List("content"), s.Holds):
		return false
	case r.Params.Has("content") && !isEnabled(s, node):
		return false
	case r.Params.Bool("enabled") && s.Disabled:
		// This filter lets the storages of other nodes pass.
		return false
	}
	return target == node || s.Shared && isEnabled(s, target)
}

func addFormats(r *api.Request, s *core.Storage, row map[string]any) {
	valid := map[string]int{}
	for _, format := range s.Formats() {
		valid[format] = 1
	}
	row["format"] = []any{valid, s.DefaultFormat()}
	if r.Cluster.Version.AtLeast(9, 0) {
		row["formats"] = map[string]any{"supported": slices.Sorted(slices.Values(s.Formats())), "default": s.DefaultFormat()}
	}
}
