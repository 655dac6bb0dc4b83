// Package accessapi serves logins, users, tokens, groups, roles, ACLs and pools.
package accessapi

import (
	"regexp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

type object = map[string]any

// Module is this area of the API.
var Module = api.Module{Routes: func(r *api.Router) {
	ticketRoutes(r)
	userRoutes(r)
	tokenRoutes(r)
	groups.AddTo(r)
	roleRoutes(r)
	aclRoutes(r)
	poolRoutes(r)
	realmRoutes(r)
	syncRoutes(r)
}}

const namePattern = `[A-Za-z][A-Za-z0-9.\-_]+`

var (
	userName  = regexp.MustCompile(`^[^\s:/]+@(` + namePattern + `)$`)
	groupName = params.Matching(`[A-Za-z0-9.\-_]+`, "group name '%s' contains invalid characters")
	roleName  = params.Matching(`[A-Za-z0-9.\-_]+`, "role name '%s' contains invalid characters")
	tokenName = params.Matching(`[^\s:/]+@`+namePattern+`!`+namePattern, "value '%s' does not look like a valid token ID")
)

func checkUserID(id string) error {
	switch {
	case len(id) < 3:
		return core.Errorf("user name '%s' is too short", id)
	case len(id) > 64:
		return core.Errorf("user name '%s' is too long (%d > 64)", id, len(id))
	case !userName.MatchString(id):
		return core.Errorf("value '%s' does not look like a valid user name", id)
	}
	return nil
}

func realmOf(userID string) string { return userID[strings.LastIndex(userID, "@")+1:] }

func findUser(r *api.Request) (*acl.User, error) {
	if user := r.Cluster.Access.Users[r.Params["userid"]]; user != nil {
		return user, nil
	}
	return nil, core.Errorf("no such user ('%s')", r.Params["userid"])
}

// isSelf allows the named user, but none of that user's tokens.
func isSelf(r *api.Request) error {
	if r.User != r.Params["userid"] {
		return core.Forbidden("")
	}
	return nil
}

func mayAllocateInRealm(r *api.Request) error {
	if err := checkUserID(r.Params["userid"]); err != nil {
		return err
	}
	return r.Require("/access/realm/"+realmOf(r.Params["userid"]), "Realm.AllocateUser")
}

// overUser allows callers who hold a privilege on all groups, or on one of the named user's.
func overUser(privileges ...string) api.Permission {
	return func(r *api.Request) error {
		user, err := findUser(r)
		if err == nil && !holdsOverUser(r, user, privileges...) {
			return core.Forbidden("")
		}
		return err
	}
}

func holdsOverUser(r *api.Request, user *acl.User, privileges ...string) bool {
	return r.Can("/access/groups", privileges...) ||
		slices.ContainsFunc(user.Groups.Sorted(), func(group string) bool { return r.Can("/access/groups/"+group, privileges...) })
}

func mayAssignGroups(r *api.Request) error {
	denied := r.Require("/access/groups", "User.Modify")
	groups := r.Params.List("groups")
	if denied == nil || len(groups) == 0 {
		return denied
	}
	for _, group := range groups {
		if err := r.Require("/access/groups/"+group, "User.Modify"); err != nil {
			return err
		}
	}
	return nil
}

// isStored reports whether user.cfg keeps a text. It drops what Perl takes for false.
func isStored(text string) bool { return text != "" && text != "0" }

func withComment(entry object, comment string) object {
	if isStored(comment) {
		entry["comment"] = comment
	}
	return entry
}

func revokeAll(db *acl.DB, kind, id string) {
	db.Revoke(func(_ string, subject acl.Subject, _ string) bool { return subject == acl.Subject{Kind: kind, ID: id} })
}
