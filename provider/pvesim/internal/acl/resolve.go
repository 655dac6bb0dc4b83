package acl

import (
	"maps"
	"regexp"
	"strconv"
	"strings"
)

// Privileges maps each privilege held to whether it propagates.
type Privileges map[string]bool

// Holds reports whether the privilege is held.
func (p Privileges) Holds(privilege string) bool { _, ok := p[privilege]; return ok }

// Privileges resolves what a user or token may do on a path.
func (db *DB) Privileges(id, path string) Privileges {
	held := Privileges{}
	for role, propagate := range db.effectiveRoles(id, path) {
		for privilege := range db.Role(role) {
			held[privilege] = held[privilege] || propagate
		}
	}
	if token := db.Token(id); token != nil && token.Privsep {
		user, _ := SplitToken(id)
		limit := db.Privileges(user, path)
		for privilege := range held {
			held[privilege] = held[privilege] && limit[privilege]
		}
		maps.DeleteFunc(held, func(privilege string, _ bool) bool { return !limit.Holds(privilege) })
	}
	return held
}

// Can reports whether a user or token holds one privilege on a path. It is cheaper than Privileges.
func (db *DB) Can(id, path, privilege string) bool {
	if id == Root {
		return true
	}
	for role := range db.effectiveRoles(id, path) {
		if db.Role(role)[privilege] {
			if token := db.Token(id); token != nil && token.Privsep {
				user, _ := SplitToken(id)
				return db.Can(user, path, privilege)
			}
			return true
		}
	}
	return false
}

// effectiveRoles adds the roles on an object's pools to its own.
func (db *DB) effectiveRoles(id, path string) Grants {
	roles := db.roles(id, path)
	for _, pool := range db.poolsOf(path) {
		for role := range db.roles(id, "/pool/"+pool) {
			if _, has := roles[role]; !has {
				roles[role] = false
			}
		}
	}
	if _, denied := roles[NoAccess]; denied {
		return nil
	}
	return roles
}

func (db *DB) poolsOf(path string) []string {
	var pools []string
	if id, ok := strings.CutPrefix(path, "/vms/"); ok {
		if vmid, err := strconv.Atoi(id); err == nil && db.GuestPool[vmid] != "" {
			pools = append(pools, db.GuestPool[vmid])
		}
	} else if storage, ok := strings.CutPrefix(path, "/storage/"); ok {
		for name, pool := range db.Pools {
			if pool.Storages[storage] {
				pools = append(pools, name)
			}
		}
	}
	return pools
}

// roles finds the deepest entry that applies: it replaces whatever would be inherited.
func (db *DB) roles(id, path string) Grants {
	userID, tokenName := SplitToken(id)
	user := db.Users[userID]
	if path == "" || user == nil || (tokenName != "" && user.Tokens[tokenName] == nil) {
		return Grants{}
	}
	subject, groups := Subject{KindUser, userID}, user.Groups
	if tokenName != "" && user.Tokens[tokenName].Privsep {
		subject, groups = Subject{KindToken, id}, nil
	} else if userID == Root {
		return Grants{Administrator: true}
	}
	found := Grants{}
	for at := path; ; at = parent(at) {
		found.add(db.ACL[at][subject], at == path)
		if len(found) == 0 {
			for group := range groups {
				found.add(db.ACL[at][Subject{KindGroup, group}], at == path)
			}
		}
		if len(found) > 0 || at == "/" {
			return found
		}
	}
}

func (g Grants) add(more Grants, exactPath bool) {
	for role, propagate := range more {
		if propagate || exactPath {
			g[role] = g[role] || propagate
		}
	}
}

func parent(path string) string {
	if slash := strings.LastIndex(path, "/"); slash > 0 {
		return path[:slash]
	}
	return "/"
}

var pathText = regexp.MustCompile(`^[[:alnum:]._/-]*$`)

// NormalizePath removes needless slashes. It returns "", on which nobody holds anything, for a malformed path.
func NormalizePath(path string) string {
	if !pathText.MatchString(path) {
		return ""
	}
	return "/" + strings.Join(strings.FieldsFunc(path, func(r rune) bool { return r == '/' }), "/")
}
