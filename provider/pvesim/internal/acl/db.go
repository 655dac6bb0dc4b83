// Package acl holds users, tokens, roles, pools and access control lists, and resolves privileges.
package acl

import (
	"maps"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Names with a fixed meaning.
const (
	Root          = "root@pam"
	Administrator = "Administrator"
	NoAccess      = "NoAccess"
)

// User is an account.
type User struct {
	Enabled    bool
	Expire     int64
	Password   string
	TOTPSecret string
	// Details holds comment, email, firstname, lastname and keys.
	Details map[string]string
	Groups  Set
	Tokens  map[string]*Token
}

// NewUser returns an enabled account without a password.
func NewUser() *User {
	return &User{Enabled: true, Details: map[string]string{}, Groups: Set{}, Tokens: map[string]*Token{}}
}

// Token is an API token.
type Token struct {
	Secret  string
	Comment string
	Expire  int64
	Privsep bool
}

// Pool is a resource pool. Its guests are in DB.GuestPool.
type Pool struct {
	Comment  string
	Storages Set
}

// Kinds of Subject.
const (
	KindUser  = "user"
	KindGroup = "group"
	KindToken = "token"
)

// Subject is whom an ACL entry is for.
type Subject struct{ Kind, ID string }

// Grants maps the roles of one subject on one path to whether they propagate.
type Grants map[string]bool

// DB is the cluster's user configuration.
type DB struct {
	Users  map[string]*User
	Groups map[string]params.Values
	// Roles holds the custom roles.
	Roles     map[string]Set
	Builtin   map[string]Set
	Pools     map[string]*Pool
	GuestPool map[int]string
	ACL       map[string]map[Subject]Grants
}

// New returns the configuration of a fresh installation of the given major version.
func New(major int) *DB {
	return &DB{
		Users: map[string]*User{Root: NewUser()}, Groups: map[string]params.Values{}, Roles: map[string]Set{},
		Builtin: builtinRoles(major), Pools: map[string]*Pool{}, GuestPool: map[int]string{},
		ACL: map[string]map[Subject]Grants{},
	}
}

// Upgrade switches to the privileges of another major version. Custom roles lose those that are gone.
func (db *DB) Upgrade(major int) {
	db.Builtin = builtinRoles(major)
	for _, role := range db.Roles {
		maps.DeleteFunc(role, func(privilege string, _ bool) bool { return !db.IsPrivilege(privilege) })
	}
}

// IsPrivilege reports whether this version knows the privilege.
func (db *DB) IsPrivilege(name string) bool { return db.Builtin[Administrator][name] }

// Role returns the privileges of a built-in or custom role, or nil.
func (db *DB) Role(id string) Set {
	if role, ok := db.Builtin[id]; ok {
		return role
	}
	return db.Roles[id]
}

// Token returns the token with a full id such as user@pve!name, or nil.
func (db *DB) Token(id string) *Token {
	userID, name := SplitToken(id)
	if user := db.Users[userID]; user != nil {
		return user.Tokens[name]
	}
	return nil
}

// SplitToken splits user@realm!name. The name is empty for a user.
func SplitToken(id string) (user, name string) {
	if bang := strings.LastIndex(id, "!"); bang > strings.LastIndex(id, "@") {
		return id[:bang], id[bang+1:]
	}
	return id, ""
}

// Grant gives a role to a subject on a path.
func (db *DB) Grant(path string, subject Subject, role string, propagate bool) {
	// Proxmox accepts an entry for root, and leaves it out when it saves the file.
	if subject == (Subject{Kind: KindUser, ID: Root}) {
		return
	}
	if db.ACL[path] == nil {
		db.ACL[path] = map[Subject]Grants{}
	}
	if db.ACL[path][subject] == nil {
		db.ACL[path][subject] = Grants{}
	}
	db.ACL[path][subject][role] = propagate
}

// Revoke removes the ACL entries that match.
func (db *DB) Revoke(match func(path string, subject Subject, role string) bool) {
	for path, subjects := range db.ACL {
		for subject, grants := range subjects {
			maps.DeleteFunc(grants, func(role string, _ bool) bool { return match(path, subject, role) })
			if len(grants) == 0 {
				delete(subjects, subject)
			}
		}
		if len(subjects) == 0 {
			delete(db.ACL, path)
		}
	}
}

// ForgetGuest removes a guest's ACL entries and pool membership.
func (db *DB) ForgetGuest(vmid int) {
	delete(db.ACL, GuestPath(vmid))
	delete(db.GuestPool, vmid)
}

// ForgetStorage removes a storage's ACL entries and pool memberships.
func (db *DB) ForgetStorage(id string) {
	delete(db.ACL, "/storage/"+id)
	for _, pool := range db.Pools {
		delete(pool.Storages, id)
	}
}

// GuestPath returns the ACL path of a guest.
func GuestPath(vmid int) string { return "/vms/" + strconv.Itoa(vmid) }
