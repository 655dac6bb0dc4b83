package clusterapi

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/pki"
)

const (
	rootDiskSize = 96 << 30
	rootDiskUsed = 4 << 30
	hostMemory   = 1 << 30
)

func nodeRoutes(r *api.Router) {
	audit := api.Needs("/nodes/{node}", "Sys.Audit")
	r.Add("GET /nodes", api.Route{Handle: listNodes})
	r.Add("GET /nodes/{node}/version", api.Route{Handle: version})
	r.Add("GET /nodes/{node}/status", api.Route{Allow: audit, Handle: nodeStatus})
}

func listNodes(r *api.Request) (any, error) {
	var list []object
	for _, node := range r.Cluster.Nodes {
		entry := nodeEntry(r, node)
		entry["ssl_fingerprint"] = pki.Fingerprint(r.Cluster.WebCertificate(node).Leaf)
		list = append(list, entry)
	}
	return list, nil
}

func nodeEntry(r *api.Request, node *core.Node) object {
	entry := object{"id": "node/" + node.Name, "type": "node", "node": node.Name, "status": "offline"}
	if node.Down {
		return entry
	}
	entry["status"], entry["level"] = "online", ""
	if r.Can("/nodes/"+node.Name, "Sys.Audit") {
		maps.Copy(entry, object{
			"cpu": 0.01, "maxcpu": node.CPUs, "mem": usedMemory(r.Cluster, node), "maxmem": node.Memory,
			"disk": rootDiskUsed, "maxdisk": rootDiskSize, "uptime": uptime(r.Cluster),
		})
	}
	return entry
}

func uptime(c *core.Cluster) int { return 1 + int(time.Since(c.Booted).Seconds()) }

func usedMemory(c *core.Cluster, node *core.Node) int64 {
	used := int64(hostMemory)
	for vmid, g := range c.Guests {
		if stats, ok := c.Stats(vmid); ok && g.Running && g.Node == node.Name {
			used += stats.MaxMem
		}
	}
	return min(used, node.Memory)
}

func nodeStatus(r *api.Request) (any, error) {
	node, used := r.Node, usedMemory(r.Cluster, r.Node)
	return object{
		"cpu": 0.01, "wait": 0, "idle": 0, "uptime": uptime(r.Cluster), "loadavg": []string{"0.00", "0.00", "0.00"},
		"cpuinfo":    object{"cpus": node.CPUs, "cores": node.CPUs, "sockets": 1, "model": cmp.Or(node.CPUModel, "Simulated CPU")},
		"memory":     object{"total": node.Memory, "used": used, "free": node.Memory - used},
		"swap":       object{"total": 0, "used": 0, "free": 0},
		"rootfs":     object{"total": rootDiskSize, "used": rootDiskUsed, "avail": rootDiskSize - rootDiskUsed},
		"pveversion": fmt.Sprintf("pve-manager/%s.1", r.Cluster.Version),
	}, nil
}
