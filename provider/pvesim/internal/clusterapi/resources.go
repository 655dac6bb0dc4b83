package clusterapi

import (
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func resources(r *api.Request) (any, error) {
	list := []object{}
	wanted := func(kind string) bool { return r.Params.Or("type", kind) == kind }
	if wanted("pool") {
		for id := range r.Cluster.Access.Pools {
			if r.Can("/pool/"+id, "Pool.Audit") {
				list = append(list, object{"id": "/pool/" + id, "type": "pool", "pool": id})
			}
		}
	}
	if wanted("vm") {
		list = append(list, guestResources(r)...)
	}
	for _, node := range r.Cluster.Nodes {
		if wanted("node") {
			entry := nodeEntry(r, node)
			if entry["cgroup-mode"] = 2; len(r.Cluster.HA.Resources) > 0 && !node.Down {
				entry["hastate"] = "online"
			}
			list = append(list, entry)
		}
		if wanted("sdn") && r.Can("/sdn/zones/localnetwork", "SDN.Audit") {
			list = append(list, localZone(r.Cluster, node))
		}
		for _, storage := range r.Cluster.Storages {
			if wanted("storage") && storage.On(node.Name) && !storage.Disabled && r.Can("/storage/"+storage.ID, "Datastore.Audit") {
				list = append(list, StorageEntry(storage, node))
			}
		}
	}
	return list, nil
}

func localZone(c *core.Cluster, node *core.Node) object {
	if !c.Version.AtLeast(9, 1) {
		return object{"id": "sdn/" + node.Name + "/localnetwork", "type": "sdn", "sdn": "localnetwork", "node": node.Name, "status": "ok"}
	}
	return object{
		"id": "network/" + node.Name + "/zone/localnetwork", "type": "network", "network": "localnetwork",
		"network-type": "zone", "node": node.Name, "status": "ok",
	}
}

func guestResources(r *api.Request) []object {
	c := r.Cluster
	var list []object
	for _, g := range c.SortedGuests() {
		if !r.Can(acl.GuestPath(g.VMID), "VM.Audit") {
			continue
		}
		entry := GuestEntry(c, g)
		for _, key := range []string{"tags", "lock"} {
			if value := g.Config[key]; strings.TrimSpace(value) != "" {
				entry[key] = value
			}
		}
		if pool := c.Access.GuestPool[g.VMID]; pool != "" && r.Can("/pool/"+pool, "Pool.Audit") {
			entry["pool"] = pool
		}
		if resource := c.HA.Resources[g.SID()]; resource != nil && resource.State != "" {
			entry["hastate"] = resource.State
		}
		list = append(list, entry)
	}
	return list
}

// GuestEntry describes a guest from the last statistics, which a new guest does not have yet.
func GuestEntry(c *core.Cluster, g *core.Guest) map[string]any {
	stats, known := c.Stats(g.VMID)
	if !known {
		return object{"id": g.Kind + "/" + g.ID(), "type": g.Kind, "vmid": g.VMID, "node": g.Node, "status": "unknown"}
	}
	entry := object{
		"id": g.Kind + "/" + g.ID(), "type": g.Kind, "vmid": g.VMID, "node": g.Node, "status": stats.Status,
		"name": stats.Name, "template": params.Flag(stats.Template), "uptime": stats.Uptime,
		"maxcpu": stats.CPUs, "maxmem": stats.MaxMem, "maxdisk": stats.MaxDisk,
		"cpu": 0, "mem": 0, "disk": 0, "netin": 0, "netout": 0, "diskread": 0, "diskwrite": 0,
	}
	if c.Version.AtLeast(9, 0) {
		entry["memhost"] = 0
	}
	return entry
}

// StorageEntry describes a storage on a node.
func StorageEntry(storage *core.Storage, node *core.Node) map[string]any {
	entry := object{
		"id": "storage/" + node.Name + "/" + storage.ID, "type": "storage", "storage": storage.ID, "node": node.Name,
		"plugintype": storage.Type, "content": strings.Join(storage.Content, ","), "shared": params.Flag(storage.Shared),
		"status": "unknown",
	}
	if !node.Down {
		entry["status"], entry["maxdisk"], entry["disk"] = "available", storage.Capacity, storage.Used(node.Name)
	}
	return entry
}
