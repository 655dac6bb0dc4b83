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

var aclPath = params.Anchored(strings.ReplaceAll(
	`/|/access|/access/(?:groups|realm)(?:/N)?|/(?:nodes|storage)(?:/N)?|/pool(?:/N){0,3}|/vms(?:/[1-9][0-9]{2,})?|`+
		`/mapping(?:/N){0,2}|/sdn|/sdn/(?:controllers|dns|ipams|fabrics)(?:/N)?|/sdn/zones(?:/N(?:/N(?:/[1-9][0-9]{0,3})?)?)?`,
	"N", `[[:alnum:]._-]+`))

func aclRoutes(r *api.Router) {
	r.Add("GET /access/acl", api.Route{Handle: listACL})
	r.Add("PUT /access/acl", api.Route{
		Allow:  func(r *api.Request) error { return mayModifyACL(r, acl.NormalizePath(r.Params["path"])) },
		Handle: updateACL,
		Params: params.Schema{
			"path": params.String().Required(), "roles": params.ListOf(roleName).Required(),
			"users": params.ListOf(checkUserID), "groups": params.ListOf(groupName), "tokens": params.ListOf(tokenName),
			"propagate": params.Bool(), "delete": params.Bool(),
		},
	})
	r.Add("GET /access/permissions", api.Route{
		Params: params.Schema{"path": params.String(), "userid": params.String()}, Handle: permissions,
	})
}

// mayModifyACL also lets those who can allocate an object share it.
func mayModifyACL(r *api.Request, path string) error {
	privileges := []string{"Permissions.Modify"}
	for prefix, privilege := range map[string]string{"/vms/": "VM.Allocate", "/storage/": "Datastore.Allocate", "/pool/": "Pool.Allocate"} {
		if strings.HasPrefix(path, prefix) {
			privileges = append(privileges, privilege)
		}
	}
	return r.RequireAny(path, privileges...)
}

func listACL(r *api.Request) (any, error) {
	entries, list := r.Cluster.Access.ACL, []object{}
	auditor := r.Can("/access", "Sys.Audit")
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		if !auditor && mayModifyACL(r, path) != nil {
			continue
		}
		for subject, grants := range entries[path] {
			for role, propagate := range grants {
				list = append(list, object{
					"path": path, "type": subject.Kind, "ugid": subject.ID, "roleid": role, "propagate": params.Flag(propagate),
				})
			}
		}
	}
	return list, nil
}

func updateACL(r *api.Request) (any, error) {
	db, path, roles := r.Cluster.Access, acl.NormalizePath(r.Params["path"]), r.Params.List("roles")
	var subjects []acl.Subject
	for _, kind := range []string{acl.KindGroup, acl.KindUser, acl.KindToken} {
		for _, id := range r.Params.List(kind + "s") {
			subjects = append(subjects, acl.Subject{Kind: kind, ID: id})
		}
	}
	if len(subjects) == 0 {
		const problem = "either 'users', 'groups' or 'tokens' is required."
		return nil, core.BadParams(map[string]string{"users": problem, "groups": problem, "tokens": problem})
	}
	if !aclPath.MatchString(path) && !r.Params.Bool("delete") {
		return nil, core.BadParam("path", "invalid ACL path '%s'", r.Params["path"])
	}
	if err := checkGrant(r, path, roles, subjects); err != nil {
		return nil, core.Errorf("ACL update failed: %v", err)
	}
	if r.Params.Bool("delete") {
		db.Revoke(func(at string, subject acl.Subject, role string) bool {
			return at == path && slices.Contains(subjects, subject) && slices.Contains(roles, role)
		})
		return nil, nil
	}
	for _, subject := range subjects {
		for _, role := range roles {
			db.Grant(path, subject, role, r.Params.BoolOr("propagate", true))
		}
	}
	return nil, nil
}

func checkGrant(r *api.Request, path string, roles []string, subjects []acl.Subject) error {
	db := r.Cluster.Access
	for _, role := range roles {
		if db.Role(role) == nil {
			return core.Errorf("role '%s' does not exist", role)
		}
		beyondOwn := role == acl.NoAccess || r.Require(path, db.Role(role).Sorted()...) != nil
		if beyondOwn && !r.Can(path, "Permissions.Modify") {
			return core.BadParam("role", "Cannot add role '%s' - requires 'Permissions.Modify' or superset of privileges.", role)
		}
	}
	for _, subject := range subjects {
		_, isGroup := db.Groups[subject.ID]
		user, token := acl.SplitToken(subject.ID)
		switch {
		case subject.Kind == acl.KindGroup && !isGroup, subject.Kind == acl.KindUser && db.Users[subject.ID] == nil:
			return core.Errorf("%s '%s' does not exist", subject.Kind, subject.ID)
		case subject.Kind == acl.KindToken && db.Token(subject.ID) == nil:
			return core.Errorf("no such token '%s' for user '%s'", token, user)
		}
	}
	return nil
}

// knownPaths lists the top-level paths, those with entries, and the members of pools.
func knownPaths(db *acl.DB) acl.Set {
	paths := acl.NewSet("/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms")
	for path := range db.ACL {
		paths[path] = true
	}
	for vmid := range db.GuestPool {
		paths[acl.GuestPath(vmid)] = true
	}
	for _, pool := range db.Pools {
		for storage := range pool.Storages {
			paths["/storage/"+storage] = true
		}
	}
	return paths
}

func permissions(r *api.Request) (any, error) {
	db, id := r.Cluster.Access, r.Params.Or("userid", r.User)
	if owner, _ := acl.SplitToken(id); id != r.User && owner != r.User {
		if err := r.Require("/access", "Sys.Audit"); err != nil {
			return nil, err
		}
	}
	paths := acl.NewSet(r.Params["path"])
	if !r.Params.Has("path") {
		paths = knownPaths(db)
	}
	answer := object{}
	for path := range paths {
		flags := map[string]int{}
		for privilege, propagate := range db.Privileges(id, acl.NormalizePath(path)) {
			flags[privilege] = params.Flag(propagate)
		}
		if len(flags) > 0 || r.Params.Has("path") {
			answer[path] = flags
		}
	}
	return answer, nil
}
