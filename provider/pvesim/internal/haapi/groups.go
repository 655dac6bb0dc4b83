package haapi

import (
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

const groupsMigrated = "ha groups have been migrated to rules"

var groups = sections.Endpoint{
	Path: "/cluster/ha/groups", ID: "group", IDSpec: params.Format(params.ConfigID),
	File: func(c *core.Cluster) sections.File { return c.HA.Groups },
	Options: params.Schema{
		"nodes": nodeListSpec.Required(), "restricted": params.Bool(), "nofailback": params.Bool(), "comment": commentSpec,
	},
	Fixed:     params.Schema{"type": params.Enum("group")},
	HasDigest: true, HasDelete: true, MayList: mayRead, MayRead: mayRead, MayWrite: mayWrite,
	Messages: sections.Messages{
		Exists: "ha group ID '%s' already defined", Missing: "no such ha group '%s'",
		CreateFailed: "create ha group failed: ", UpdateFailed: "update ha group failed: ", DeleteFailed: "delete ha group failed: ",
	},
	Check: checkGroupsExist,
	Prepare: func(_ *api.Request, _ string, group params.Values) error {
		group["type"] = "group"
		normalize(group)
		return nil
	},
	Remove: deleteGroup, Changed: configChanged,
}

func checkGroupsExist(r *api.Request, action string) error {
	switch {
	case !r.Cluster.Version.AtLeast(9, 0):
		return nil
	case action == "index":
		return core.Errorf("cannot index groups: %s", groupsMigrated)
	}
	return core.Errorf("cannot %s group: %s", action, groupsMigrated)
}

func deleteGroup(r *api.Request, id string) error {
	if users := usersOf(r.Cluster, id); len(users) > 0 {
		return core.Errorf("ha group is used by service '%s'", users[0])
	}
	delete(r.Cluster.HA.Groups, id)
	return nil
}

func usersOf(c *core.Cluster, group string) (sids []string) {
	for _, sid := range sortedKeys(c.HA.Resources) {
		if c.HA.Resources[sid].Config["group"] == group {
			sids = append(sids, sid)
		}
	}
	return sids
}

// convertGroups turns each group that has members into a rule named ha-group-<group>. The others are lost.
func convertGroups(c *core.Cluster) {
	for _, id := range sortedKeys(c.HA.Groups) {
		group, users := c.HA.Groups[id], usersOf(c, id)
		if len(users) == 0 {
			continue
		}
		c.HA.Rules["ha-group-"+id] = params.Values{
			"order": nextOrder(c),
			"type":  nodeAffinity, "resources": strings.Join(users, ","), "nodes": group["nodes"],
			"strict": group.Or("restricted", "0"), "comment": group.Or("comment", "Generated from HA group '"+id+"'."),
		}
		for _, sid := range users {
			if group.Bool("nofailback") {
				c.HA.Resources[sid].Config["failback"] = "0"
			}
		}
	}
	for _, resource := range c.HA.Resources {
		delete(resource.Config, "group")
	}
	clear(c.HA.Groups)
}
