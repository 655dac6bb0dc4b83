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

var (
	passwordSpec = params.String().MinLen(8).MaxLen(64)
	userInPath   = params.Schema{"userid": params.Format(checkUserID).Required()}
	userDetails  = params.Schema{
		"comment": params.String().MaxLen(2048), "firstname": params.String().MaxLen(1024), "lastname": params.String().MaxLen(1024),
		"keys": params.String().Pattern(`[0-9a-zA-Z!=]*`),
		"email": params.Format(params.Matching(`|[\w+\-~]+(\.[\w+\-~]+)*@[a-zA-Z0-9\-]+(\.[a-zA-Z0-9\-]+)*`,
			"value does not look like a valid email address")),
	}
)

func userRoutes(r *api.Router) {
	settings := userInPath.With(userDetails, params.Schema{
		"enable": params.Bool(), "expire": params.Int().Min(0), "groups": params.ListOf(groupName),
	})
	r.Add("GET /access/users", api.Route{Params: params.Schema{"enabled": params.Bool(), "full": params.Bool()}, Handle: listUsers})
	r.Add("POST /access/users", api.Route{
		Params: settings.With(params.Schema{"password": passwordSpec}),
		Allow:  api.All(mayAllocateInRealm, mayAssignGroups), Handle: createUser,
	})
	r.Add("GET /access/users/{userid}", api.Route{Params: userInPath, Allow: overUser("User.Modify", "Sys.Audit"), Handle: readUser})
	r.Add("PUT /access/users/{userid}", api.Route{
		Params: settings.With(params.Schema{"append": params.Bool().Requires("groups")}),
		Allow:  api.All(overUser("User.Modify"), mayAssignGroups), Handle: updateUser,
	})
	r.Add("DELETE /access/users/{userid}", api.Route{
		Params: userInPath, Allow: api.All(mayAllocateInRealm, overUser("User.Modify")), Handle: deleteUser,
	})
}

func describeUser(user *acl.User) object {
	entry := object{"enable": params.Flag(user.Enabled), "expire": user.Expire}
	for key, value := range user.Details {
		if isStored(value) {
			entry[key] = value
		}
	}
	return entry
}

func listUsers(r *api.Request) (any, error) {
	list := []object{}
	users := r.Cluster.Access.Users
	for _, id := range slices.Sorted(maps.Keys(users)) {
		user := users[id]
		if (id != r.User && !holdsOverUser(r, user, "User.Modify", "Sys.Audit")) || r.Params.BoolOr("enabled", user.Enabled) != user.Enabled {
			continue
		}
		entry := describeUser(user)
		entry["userid"] = id
		if realm := realmsOf(r.Cluster)[realmOf(id)]; realm != nil {
			entry["realm-type"] = realm["type"]
		}
		if r.Params.Bool("full") {
			entry["groups"], entry["tokens"] = strings.Join(user.Groups.Sorted(), ","), tokenList(user)
		}
		list = append(list, entry)
	}
	return list, nil
}

func readUser(r *api.Request) (any, error) {
	user, err := findUser(r)
	if err != nil {
		return nil, err
	}
	entry := describeUser(user)
	entry["groups"], entry["tokens"] = append([]string{}, user.Groups.Sorted()...), nil
	if len(user.Tokens) > 0 {
		tokens := object{}
		for name, token := range user.Tokens {
			tokens[name] = describeToken(token)
		}
		entry["tokens"] = tokens
	}
	return entry, nil
}

func createUser(r *api.Request) (any, error) {
	id, user := r.Params["userid"], acl.NewUser()
	if r.Cluster.Access.Users[id] != nil {
		return nil, core.Errorf("create user failed: user '%s' already exists", id)
	}
	user.Password = r.Params["password"]
	if user.Password != "" && realmOf(id) != "pve" {
		if realmOf(id) == "pam" {
			return nil, core.Errorf("create user failed: change password failed: user '%s' does not exist", strings.TrimSuffix(id, "@pam"))
		}
		return nil, core.Errorf("create user failed: auth domain '%s' does not exist", realmOf(id))
	}
	if err := configureUser(r, user); err != nil {
		return nil, core.Errorf("create user failed: %v", err)
	}
	r.Cluster.Access.Users[id] = user
	return nil, nil
}

func updateUser(r *api.Request) (any, error) {
	user, err := findUser(r)
	if err == nil {
		err = configureUser(r, user)
	}
	if err != nil {
		return nil, core.Errorf("update user failed: %v", err)
	}
	return nil, nil
}

func configureUser(r *api.Request, user *acl.User) error {
	groups := r.Params.List("groups")
	for _, group := range groups {
		if _, exists := r.Cluster.Access.Groups[group]; !exists {
			return core.Errorf("no such group '%s'", group)
		}
	}
	if r.Params.Has("groups") && !r.Params.Bool("append") {
		clear(user.Groups)
	}
	maps.Copy(user.Groups, acl.NewSet(groups...))
	user.Enabled = r.Params.BoolOr("enable", user.Enabled)
	user.Expire = int64(r.Params.IntOr("expire", int(user.Expire)))
	for key := range userDetails {
		user.Details[key] = r.Params.Or(key, user.Details[key])
	}
	return nil
}

func deleteUser(r *api.Request) (any, error) {
	db, id := r.Cluster.Access, r.Params["userid"]
	db.Revoke(func(_ string, subject acl.Subject, _ string) bool {
		owner, _ := acl.SplitToken(subject.ID)
		return subject.Kind != acl.KindGroup && owner == id
	})
	if id != acl.Root {
		delete(db.Users, id)
		return nil, nil
	}
	// The host's root account comes back, bare, whenever the configuration is read.
	root := acl.NewUser()
	root.Password, db.Users[id] = db.Users[id].Password, root
	return nil, nil
}
