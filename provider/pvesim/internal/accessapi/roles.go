package accessapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func roleRoutes(r *api.Router) {
	fresh := acl.New(r.Version.Major)
	privilege := func(name string) error {
		if !fresh.IsPrivilege(name) {
			return fmt.Errorf("invalid privilege '%s'", name)
		}
		return nil
	}
	modify := api.Needs("/access", "Sys.Modify")
	id := params.Schema{"roleid": params.Format(roleName).Required()}
	settings := id.With(params.Schema{"privs": params.ListOf(privilege)})
	r.Add("GET /access/roles", api.Route{Handle: listRoles})
	r.Add("POST /access/roles", api.Route{Params: settings, Allow: modify, Handle: createRole})
	r.Add("GET /access/roles/{roleid}", api.Route{Params: id, Handle: readRole})
	r.Add("PUT /access/roles/{roleid}", api.Route{
		Params: settings.With(params.Schema{"append": params.Bool().Requires("privs")}), Allow: modify, Handle: updateRole,
	})
	r.Add("DELETE /access/roles/{roleid}", api.Route{Params: id, Allow: modify, Handle: deleteRole})
}

func listRoles(r *api.Request) (any, error) {
	var list []object
	for special, roles := range []map[string]acl.Set{r.Cluster.Access.Roles, r.Cluster.Access.Builtin} {
		for _, id := range slices.Sorted(maps.Keys(roles)) {
			list = append(list, object{"roleid": id, "privs": strings.Join(roles[id].Sorted(), ","), "special": special})
		}
	}
	return list, nil
}

func readRole(r *api.Request) (any, error) {
	role := r.Cluster.Access.Role(r.Params["roleid"])
	if role == nil {
		return nil, core.Errorf("role '%s' does not exist", r.Params["roleid"])
	}
	answer := object{}
	for privilege := range role {
		answer[privilege] = 1
	}
	return answer, nil
}

func createRole(r *api.Request) (any, error) {
	db, id := r.Cluster.Access, r.Params["roleid"]
	if strings.HasPrefix(strings.ToUpper(id), "PVE") {
		return nil, core.BadParam("roleid", "cannot use role ID starting with the (case-insensitive) 'PVE' namespace")
	}
	if db.Role(id) != nil {
		return nil, core.Errorf("create role failed: role '%s' already exists", id)
	}
	db.Roles[id] = acl.NewSet(r.Params.List("privs")...)
	return nil, nil
}

func customRole(r *api.Request, action, participle string) (acl.Set, error) {
	db, id := r.Cluster.Access, r.Params["roleid"]
	switch {
	case db.Builtin[id] != nil:
		return nil, core.Errorf("auto-generated role '%s' cannot be %s", id, participle)
	case db.Roles[id] == nil:
		return nil, core.Errorf("%s role failed: role '%s' does not exist", action, id)
	}
	return db.Roles[id], nil
}

func updateRole(r *api.Request) (any, error) {
	role, err := customRole(r, "update", "modified")
	if err != nil {
		return nil, err
	}
	if !r.Params.Bool("append") {
		clear(role)
	}
	maps.Copy(role, acl.NewSet(r.Params.List("privs")...))
	return nil, nil
}

func deleteRole(r *api.Request) (any, error) {
	if _, err := customRole(r, "delete", "deleted"); err != nil {
		return nil, err
	}
	db, id := r.Cluster.Access, r.Params["roleid"]
	delete(db.Roles, id)
	db.Revoke(func(_ string, _ acl.Subject, role string) bool { return role == id })
	return nil, nil
}
