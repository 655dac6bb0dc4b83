package haapi

import (
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const groupsMigrated = "ha groups have been migrated to rules"

var groupOptions = params.Schema{
	"nodes": nodeListSpec, "restricted": params.Bool(), "nofailback": params.Bool(), "comment": commentSpec,
}

func groupRoutes(r *api.Router) {
	const path = "/cluster/ha/groups"
	id := params.Schema{"group": params.Format(params.ConfigID).Required()}
	create := id.With(groupOptions, params.Schema{"nodes": nodeListSpec.Required(), "type": params.Enum("group")})
	add := func(pattern, action string, route api.Route) {
		if r.Version.AtLeast(9, 0) {
			route.Handle = func(*api.Request) (any, error) { return nil, core.Errorf("cannot %s: %s", action, groupsMigrated) }
		}
		r.Add(pattern, route)
	}
	add("GET "+path, "index groups", api.Route{Allow: mayRead, Handle: listGroups})
	add("POST "+path, "create group", api.Route{Params: create, Allow: mayWrite, Handle: writing(createGroup)})
	add("GET "+path+"/{group}", "read group", api.Route{Params: id, Allow: mayRead, Handle: readGroup})
	add("PUT "+path+"/{group}", "update group", api.Route{Params: id.With(groupOptions, editParams), Allow: mayWrite, Handle: writing(updateGroup)})
	add("DELETE "+path+"/{group}", "delete group", api.Route{Params: id, Allow: mayWrite, Handle: writing(deleteGroup)})
}

func describeGroup(c *core.Cluster, id, digest string) object {
	return describe(c.HA.Groups[id], groupOptions, object{"group": id, "type": "group", "digest": digest})
}

func listGroups(r *api.Request) (any, error) {
	list, digest := []object{}, core.Digest(r.Cluster.HA.Groups)
	for _, id := range sortedKeys(r.Cluster.HA.Groups) {
		list = append(list, describeGroup(r.Cluster, id, digest))
	}
	return list, nil
}

func readGroup(r *api.Request) (any, error) {
	groups, id := r.Cluster.HA.Groups, r.Params["group"]
	if groups[id] == nil {
		return nil, core.Errorf("no such ha group '%s'", id)
	}
	return describeGroup(r.Cluster, id, core.Digest(groups)), nil
}

func createGroup(r *api.Request) (err error) {
	groups, id := r.Cluster.HA.Groups, r.Params["group"]
	if groups[id] != nil {
		return core.Errorf("create ha group failed: ha group ID '%s' already defined", id)
	}
	groups[id], err = edited(r, nil, groupOptions, nil)
	return err
}

func updateGroup(r *api.Request) error {
	groups, id := r.Cluster.HA.Groups, r.Params["group"]
	if groups[id] == nil {
		return core.Errorf("update ha group failed: no such ha group '%s'", id)
	}
	group, err := edited(r, groups[id], groupOptions, func() string { return core.Digest(groups) })
	if err != nil {
		return core.Errorf("update ha group failed: %v", err)
	}
	groups[id] = group
	return nil
}

func deleteGroup(r *api.Request) error {
	if users := usersOf(r.Cluster, r.Params["group"]); len(users) > 0 {
		return core.Errorf("delete ha group failed: ha group is used by service '%s'", users[0])
	}
	delete(r.Cluster.HA.Groups, r.Params["group"])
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
		addRule(c, "ha-group-"+id, params.Values{
			"type": nodeAffinity, "resources": strings.Join(users, ","), "nodes": group["nodes"],
			"strict": group.Or("restricted", "0"), "comment": group.Or("comment", "Generated from HA group '"+id+"'."),
		})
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
