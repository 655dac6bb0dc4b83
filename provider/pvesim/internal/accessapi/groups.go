package accessapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func groupRoutes(r *api.Router) {
	allocate := api.Needs("/access/groups", "Group.Allocate")
	id := params.Schema{"groupid": params.Format(groupName).Required()}
	settings := id.With(params.Schema{"comment": params.String()})
	r.Add("GET /access/groups", api.Route{Handle: listGroups})
	r.Add("POST /access/groups", api.Route{Params: settings, Allow: allocate, Handle: createGroup})
	r.Add("GET /access/groups/{groupid}", api.Route{
		Params: id, Allow: api.NeedsAny("/access/groups", "Sys.Audit", "Group.Allocate"), Handle: readGroup,
	})
	r.Add("PUT /access/groups/{groupid}", api.Route{Params: settings, Allow: allocate, Handle: updateGroup})
	r.Add("DELETE /access/groups/{groupid}", api.Route{Params: id, Allow: allocate, Handle: deleteGroup})
}

func members(db *acl.DB, group string) []string {
	list := []string{}
	for id, user := range db.Users {
		if user.Groups[group] {
			list = append(list, id)
		}
	}
	slices.Sort(list)
	return list
}

func findGroup(r *api.Request, prefix string) (id string, err error) {
	id = r.Params["groupid"]
	if _, exists := r.Cluster.Access.Groups[id]; !exists {
		return "", core.Errorf("%sgroup '%s' does not exist", prefix, id)
	}
	return id, nil
}

func listGroups(r *api.Request) (any, error) {
	db, list := r.Cluster.Access, []object{}
	for _, id := range slices.Sorted(maps.Keys(db.Groups)) {
		if r.Can("/access/groups/"+id, "User.Modify", "Sys.Audit", "Group.Allocate") {
			list = append(list, withComment(object{"groupid": id, "users": strings.Join(members(db, id), ",")}, db.Groups[id]))
		}
	}
	return list, nil
}

func readGroup(r *api.Request) (any, error) {
	id, err := findGroup(r, "")
	if err != nil {
		return nil, err
	}
	return withComment(object{"members": members(r.Cluster.Access, id)}, r.Cluster.Access.Groups[id]), nil
}

func createGroup(r *api.Request) (any, error) {
	if id, err := findGroup(r, ""); err == nil {
		return nil, core.Errorf("create group failed: group '%s' already exists", id)
	}
	r.Cluster.Access.Groups[r.Params["groupid"]] = r.Params["comment"]
	return nil, nil
}

func updateGroup(r *api.Request) (any, error) {
	id, err := findGroup(r, "update group failed: ")
	if err != nil {
		return nil, err
	}
	groups := r.Cluster.Access.Groups
	groups[id] = r.Params.Or("comment", groups[id])
	return nil, nil
}

func deleteGroup(r *api.Request) (any, error) {
	id, err := findGroup(r, "delete group failed: ")
	if err != nil {
		return nil, err
	}
	db := r.Cluster.Access
	delete(db.Groups, id)
	for _, user := range db.Users {
		delete(user.Groups, id)
	}
	revokeAll(db, acl.KindGroup, id)
	return nil, nil
}
