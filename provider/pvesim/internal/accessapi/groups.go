package accessapi

import (
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

var groups = sections.Endpoint{
	Path: "/access/groups", ID: "groupid", IDSpec: params.Format(groupName),
	File:     func(c *core.Cluster) sections.File { return c.Access.Groups },
	Options:  params.Schema{"comment": params.String()},
	MayRead:  api.NeedsAny("/access/groups", "Sys.Audit", "Group.Allocate"),
	MayWrite: api.Needs("/access/groups", "Group.Allocate"),
	Messages: sections.Messages{
		Exists: "group '%s' already exists", Missing: "group '%s' does not exist", MissingOnDelete: "group '%s' does not exist",
		CreateFailed: "create group failed: ", UpdateFailed: "update group failed: ", DeleteFailed: "delete group failed: ",
	},
	Item: func(r *api.Request, id string, entry object) {
		clear(entry)
		entry["members"] = members(r.Cluster.Access, id)
		withComment(entry, r.Cluster.Access.Groups[id]["comment"])
	},
	Listed: func(r *api.Request, id string, entry object) bool {
		delete(entry, "comment")
		entry["users"] = strings.Join(members(r.Cluster.Access, id), ",")
		withComment(entry, r.Cluster.Access.Groups[id]["comment"])
		return r.Can("/access/groups/"+id, "User.Modify", "Sys.Audit", "Group.Allocate")
	},
	Remove: deleteGroup,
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

func deleteGroup(r *api.Request, id string) error {
	db := r.Cluster.Access
	delete(db.Groups, id)
	for _, user := range db.Users {
		delete(user.Groups, id)
	}
	revokeAll(db, acl.KindGroup, id)
	return nil
}
