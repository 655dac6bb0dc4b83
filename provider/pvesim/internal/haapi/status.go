package haapi

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

func currentStatus(r *api.Request) (any, error) {
	c := r.Cluster
	list := []object{{"id": "quorum", "type": "quorum", "node": r.Node.Name, "status": "OK", "quorate": 1}}
	if len(c.HA.Resources) > 0 {
		list = append(list, daemons(c)...)
	}
	for _, sid := range sortedKeys(c.HA.Resources) {
		if g := guestOf(c, sid); g != nil {
			list = append(list, service(c, g, c.HA.Resources[sid]))
		}
	}
	return list, nil
}

func daemons(c *core.Cluster) []object {
	now := time.Now()
	daemon := func(id, kind, node, state string) object {
		status := fmt.Sprintf("%s (%s, %s)", node, state, now.Format(time.ANSIC))
		return object{"id": id, "type": kind, "node": node, "status": status, "timestamp": now.Unix()}
	}
	master := c.Nodes[max(0, slices.IndexFunc(c.Nodes, func(node *core.Node) bool { return !node.Down }))].Name
	list := []object{daemon("master", "master", master, "active")}
	if c.Version.AtLeast(9, 0) {
		list = append(list, object{
			"id": "fencing", "type": "fencing", "node": master, "armed-state": "armed", "status": "armed (CRM watchdog active)",
		})
	}
	for _, node := range c.Nodes {
		state := "active, watchdog active"
		if node.Down {
			state = "old timestamp - dead?"
		}
		list = append(list, daemon("lrm:"+node.Name, "lrm", node.Name, state))
	}
	return list
}

func service(c *core.Cluster, g *core.Guest, resource *core.HAResource) object {
	state := cmp.Or(resource.State, "queued")
	if resource.Requested() == stateIgnored {
		state = stateIgnored
	} else if state == stateStarted && !g.Running {
		state = "starting"
	}
	entry := sections.Describe(resource.Config, resourceOptions(c.Version), object{
		"id": "service:" + g.SID(), "type": "service", "sid": g.SID(), "node": g.Node, "request_state": resource.Requested(),
		"status": fmt.Sprintf("%s (%s, %s)", g.SID(), g.Node, state), "max_restart": 1, "max_relocate": 1,
	})
	entry["state"] = state
	if resource.State != "" {
		entry["crm_state"] = resource.State
	}
	if c.Version.AtLeast(9, 0) {
		entry["failback"] = resource.Config.IntOr("failback", 1)
	}
	return entry
}
