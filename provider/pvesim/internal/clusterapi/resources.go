package clusterapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func resources(r *api.Request) (any, error) {
	list := []any{}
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
			entry["cgroup-mode"] = 2
			if len(r.Cluster.HA.Resources) > 0 && !node.Down {
				entry["hastate"] = "online"
			}
			list = append(list, entry)
		}
		if wanted("sdn") {
			list = append(list, zoneResources(r, node)...)
		}
		for _, storage := range r.Cluster.Storages {
			if wanted("storage") && storage.On(node.Name) && !storage.Disabled && r.Can("/storage/"+storage.ID, "Datastore.Audit") {
				list = append(list, StorageEntry(r.Cluster, storage, node))
			}
		}
	}
	return list, nil
}

func zoneResources(r *api.Request, node *core.Node) (list []any) {
	statuses := r.Cluster.SDN.ZoneStatus(node)
	statuses[core.LocalZone] = "ok"
	for _, zone := range slices.Sorted(maps.Keys(statuses)) {
		if r.Can("/sdn/zones/"+zone, "SDN.Audit") {
			list = append(list, zoneEntry(r.Cluster, node, zone, statuses[zone]))
		}
	}
	return list
}

func zoneEntry(c *core.Cluster, node *core.Node, zone, status string) object {
	if !c.Version.AtLeast(9, 1) {
		return object{"id": "sdn/" + node.Name + "/" + zone, "type": "sdn", "sdn": zone, "node": node.Name, "status": status}
	}
	return object{
		"id": "network/" + node.Name + "/zone/" + zone, "type": "network", "network": zone,
		"network-type": "zone", "node": node.Name, "status": status,
	}
}

func guestResources(r *api.Request) []any {
	c := r.Cluster
	var list []any
	for _, g := range c.SortedGuests() {
		if !r.Can(acl.GuestPath(g.VMID), "VM.Audit") {
			continue
		}
		entry := DescribeGuest(c, g)
		entry.Tags, entry.Lock = strings.TrimSpace(g.Config["tags"]), g.Config["lock"]
		if pool := c.Access.GuestPool[g.VMID]; pool != "" && r.Can("/pool/"+pool, "Pool.Audit") {
			entry.Pool = pool
		}
		if resource := c.HA.Resources[g.SID()]; resource != nil {
			entry.HAState = resource.State
		}
		list = append(list, entry)
	}
	return list
}

// GuestEntry is a guest in a listing. It is a struct because maps are slow to encode by the thousand.
type GuestEntry struct {
	ID      string `json:"id"`
	Type    string `json:"type"`
	VMID    int    `json:"vmid"`
	Node    string `json:"node"`
	Status  string `json:"status"`
	Tags    string `json:"tags,omitempty"`
	Lock    string `json:"lock,omitempty"`
	Pool    string `json:"pool,omitempty"`
	HAState string `json:"hastate,omitempty"`
	*guestFigures
}

type guestFigures struct {
	Name      string `json:"name"`
	Template  int    `json:"template"`
	Uptime    int    `json:"uptime"`
	MaxCPU    int    `json:"maxcpu"`
	MaxMem    int64  `json:"maxmem"`
	MaxDisk   int64  `json:"maxdisk"`
	CPU       int    `json:"cpu"`
	Mem       int    `json:"mem"`
	MemHost   *int   `json:"memhost,omitempty"`
	Disk      int    `json:"disk"`
	NetIn     int    `json:"netin"`
	NetOut    int    `json:"netout"`
	DiskRead  int    `json:"diskread"`
	DiskWrite int    `json:"diskwrite"`
}

// DescribeGuest describes a guest from the last statistics, which a new guest does not have yet.
func DescribeGuest(c *core.Cluster, g *core.Guest) *GuestEntry {
	entry := &GuestEntry{ID: g.Kind + "/" + g.ID(), Type: g.Kind, VMID: g.VMID, Node: g.Node, Status: "unknown"}
	stats, known := c.Stats(g.VMID)
	if !known {
		return entry
	}
	entry.Status, entry.guestFigures = stats.Status, &guestFigures{
		Name: stats.Name, Template: params.Flag(stats.Template), Uptime: stats.Uptime,
		MaxCPU: stats.CPUs, MaxMem: stats.MaxMem, MaxDisk: stats.MaxDisk,
	}
	if c.Version.AtLeast(9, 0) {
		entry.MemHost = new(0)
	}
	return entry
}

// StorageEntry describes a storage on a node.
func StorageEntry(c *core.Cluster, storage *core.Storage, node *core.Node) map[string]any {
	entry := object{
		"id": "storage/" + node.Name + "/" + storage.ID, "type": "storage", "storage": storage.ID, "node": node.Name,
		"plugintype": storage.Type, "content": strings.Join(storage.Content, ","), "shared": params.Flag(storage.Shared),
		"status": "unknown",
	}
	if !node.Down && c.Activate(storage, node.Name) == nil {
		entry["status"], entry["maxdisk"], entry["disk"] = "available", storage.Capacity, storage.Used(node.Name)
	}
	return entry
}
