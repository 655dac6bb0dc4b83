// Package clusterapi serves the version, nodes, cluster-wide listings and tasks.
package clusterapi

import (
	"strconv"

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
		Params: optionsIn(r.Version).With(params.Schema{"delete": params.ListOf(params.ConfigID)}),
		Allow:  api.Needs("/", "Sys.Modify"), Handle: updateOptions,
	})
	nodeRoutes(r)
	taskRoutes(r)
}}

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
