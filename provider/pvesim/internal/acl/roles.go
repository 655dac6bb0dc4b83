package acl

import (
	"maps"
	"slices"
	"strings"
)

// Set is a set of names.
type Set map[string]bool

// NewSet returns the set of the given names.
func NewSet(names ...string) Set {
	set := make(Set, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// Sorted lists the names in order.
func (s Set) Sorted() []string { return slices.Sorted(maps.Keys(s)) }

// area lists the privileges of one kind of object by the least built-in role that holds them.
type area struct{ name, root, admin, user, audit string }

func areas(major int) []area {
	vm := area{
		name: "VM",
		admin: "VM.Config.Disk VM.Config.CPU VM.Config.Memory VM.Config.Network VM.Config.HWType VM.Config.Options " +
			"VM.Allocate VM.Clone VM.Migrate VM.Snapshot VM.Snapshot.Rollback",
		user:  "VM.Config.CDROM VM.Config.Cloudinit VM.Console VM.Backup VM.PowerMgmt",
		audit: "VM.Audit",
	}
	if major < 9 {
		vm.admin += " VM.Monitor"
	} else {
		vm.admin += " VM.Replicate VM.GuestAgent.Unrestricted"
		vm.user += " VM.GuestAgent.FileRead VM.GuestAgent.FileWrite VM.GuestAgent.FileSystemMgmt"
		vm.audit += " VM.GuestAgent.Audit"
	}
	return []area{
		vm,
		{
			name: "Sys", root: "Sys.PowerMgmt Sys.Modify Sys.Incoming Sys.AccessNetwork Permissions.Modify",
			admin: "Sys.Console Sys.Syslog", audit: "Sys.Audit",
		},
		{
			name: "Datastore", admin: "Datastore.Allocate Datastore.AllocateTemplate",
			user: "Datastore.AllocateSpace", audit: "Datastore.Audit",
		},
		{name: "SDN", admin: "SDN.Allocate", user: "SDN.Use", audit: "SDN.Audit"},
		{name: "User", root: "Realm.Allocate", admin: "User.Modify Group.Allocate Realm.AllocateUser"},
		{name: "Pool", admin: "Pool.Allocate", user: "Pool.Audit", audit: "Pool.Audit"},
		{name: "Mapping", admin: "Mapping.Modify", user: "Mapping.Use", audit: "Mapping.Audit"},
	}
}

func builtinRoles(major int) map[string]Set {
	roles := map[string]Set{NoAccess: {}, "PVETemplateUser": NewSet("VM.Clone", "VM.Audit")}
	grant := func(role string, lists ...string) {
		if roles[role] == nil {
			roles[role] = Set{}
		}
		maps.Copy(roles[role], NewSet(strings.Fields(strings.Join(lists, " "))...))
	}
	for _, a := range areas(major) {
		grant(Administrator, a.root, a.admin, a.user, a.audit)
		grant("PVEAdmin", a.admin, a.user, a.audit)
		grant("PVEAuditor", a.audit)
		grant("PVE"+a.name+"Admin", a.admin, a.user, a.audit)
		if a.user != "" {
			grant("PVE"+a.name+"User", a.user, a.audit)
		}
	}
	delete(roles["PVEAdmin"], "Mapping.Modify")
	return roles
}
