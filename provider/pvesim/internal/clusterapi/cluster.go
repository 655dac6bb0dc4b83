// Package clusterapi serves the version, nodes, cluster-wide listings and tasks.
package clusterapi

import (
	"slices"
	"strconv"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

type object = map[string]any

// Module is this area of the API.
var Module = api.Module{Routes: func(r *api.Router) {
	r.Add("GET /version", api.Route{Handle: version})
	r.Add("GET /cluster/status", api.Route{Allow: api.Needs("/", "Sys.Audit"), Handle: status})
	r.Add("GET /cluster/resources", api.Route{
		Params: params.Schema{"type": params.Enum("vm", "storage", "node", "sdn")}, Handle: resources,
	})
	r.Add("GET /cluster/nextid", api.Route{Params: params.Schema{"vmid": params.Int().Check(params.VMID)}, Handle: nextID})
	r.Add("GET /cluster/options", api.Route{Handle: readOptions})
	r.Add("PUT /cluster/options", api.Route{
		Params: options.With(params.Schema{"delete": params.ListOf(params.ConfigID)}),
		Allow:  api.Needs("/", "Sys.Modify"), Handle: updateOptions,
	})
	nodeRoutes(r)
	taskRoutes(r)
}}

var bandwidth = params.Number().Min(0)

var options = params.Schema{
	"next-id": params.Props(params.Schema{
		"lower": params.Int().Range(100, 999999999), "upper": params.Int().Range(100, 1000000000),
	}),
	"tag-style": params.Props(params.Schema{
		"case-sensitive": params.Bool(), "ordering": params.Enum("config", "alphabetical"),
		"shape": params.Enum("full", "circle", "dense", "none"), "color-map": params.String(),
	}),
	"user-tag-access": params.Props(params.Schema{
		"user-allow": params.Enum("none", "list", "existing", "free"), "user-allow-list": params.String(),
	}),
	"bwlimit": params.Props(params.Schema{
		"default": bandwidth, "clone": bandwidth, "migration": bandwidth, "move": bandwidth, "restore": bandwidth,
	}),
	"registered-tags": params.ListOf(params.Tag),
	"description":     params.String(),
	"keyboard":        params.String(),
	"mac_prefix":      params.String(),
	"http_proxy":      params.String().Pattern("http://.*"),
	"max_workers":     params.Int().Min(1),
}

func version(r *api.Request) (any, error) {
	release := r.Cluster.Version.String()
	return object{"release": release, "version": release + ".1", "repoid": core.Digest(release)[:8]}, nil
}

func status(r *api.Request) (any, error) {
	nodes := r.Cluster.Nodes
	var list []object
	for i, node := range nodes {
		list = append(list, object{
			"id": "node/" + node.Name, "type": "node", "name": node.Name, "ip": node.Address, "level": "",
			"nodeid": i + params.Flag(len(nodes) > 1), "online": params.Flag(!node.Down), "local": params.Flag(node == r.Node),
		})
	}
	if len(nodes) == 1 {
		return list, nil
	}
	cluster := object{
		"id": "cluster", "type": "cluster", "name": core.Name, "nodes": len(nodes), "version": len(nodes),
		"quorate": params.Flag(r.Cluster.Quorate()),
	}
	return append([]object{cluster}, list...), nil
}

func nextID(r *api.Request) (any, error) {
	guests := r.Cluster.Guests
	if r.Params.Has("vmid") {
		if guests[r.VMID()] != nil {
			return nil, core.BadParam("vmid", "VM %d already exists", r.VMID())
		}
		return r.Params["vmid"], nil
	}
	bounds := params.Split(r.Cluster.Options["next-id"], "")
	lower, upper := bounds.IntOr("lower", 100), bounds.IntOr("upper", 1000000)
	for vmid := lower; vmid < upper; vmid++ {
		if guests[vmid] == nil {
			return strconv.Itoa(vmid), nil
		}
	}
	return nil, core.Errorf("unable to get any free VMID in range [%d, %d]", lower, upper)
}

func readOptions(r *api.Request) (any, error) {
	answer := object{"allowed-tags": visibleTags(r)}
	if r.Can("/", "Sys.Audit") {
		answer["mac_prefix"], answer["description"] = "BC:24:11", ""
	}
	for key, value := range r.Cluster.Options {
		switch {
		case key != "tag-style" && !r.Can("/", "Sys.Audit"):
		case options[key].Keys() != nil:
			answer[key] = params.Split(value, "")
		default:
			answer[key] = options[key].Typed(value)
		}
	}
	return answer, nil
}

// visibleTags lists the tags that the datacenter registers or that a guest the caller can see has.
func visibleTags(r *api.Request) []string {
	tags := append([]string{}, r.Cluster.Options.List("registered-tags")...)
	for _, g := range r.Cluster.Guests {
		if r.Can(acl.GuestPath(g.VMID), "VM.Audit") {
			tags = append(tags, g.Config.List("tags")...)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func updateOptions(r *api.Request) (any, error) {
	deleted := params.SplitList(r.Params.Take("delete"))
	for key, value := range r.Params {
		r.Cluster.Options[key] = value
	}
	for _, key := range deleted {
		delete(r.Cluster.Options, key)
	}
	return nil, nil
}
