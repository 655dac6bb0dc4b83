package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// anyGuest stands for every guest that has no ACL entry of its own.
const anyGuest = "/vms/999999999"

// Grants is the answer of /access/permissions: by path, the privileges held and whether each propagates.
type Grants map[string]map[string]pve.Bool

// Holds resolves inheritance from the nearest listed path. It can be wrong where an entry does not propagate.
func (g Grants) Holds(path, privilege string) bool {
	if own, listed := g[path]; listed {
		_, held := own[privilege]
		return held
	}
	for path != "/" {
		path = cmp.Or(path[:max(strings.LastIndex(path, "/"), 0)], "/")
		if above, listed := g[path]; listed {
			return bool(above[privilege])
		}
	}
	return false
}

// Below lists the paths under a prefix that hold a privilege.
func (g Grants) Below(prefix, privilege string) []string {
	var paths []string
	for path, privileges := range g {
		if _, held := privileges[privilege]; held && strings.HasPrefix(path, prefix) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// NoGrantsAdvice explains a login that holds no privilege at all.
func NoGrantsAdvice(identity string) string {
	user, name, isToken := strings.Cut(identity, "!")
	if !isToken {
		return fmt.Sprintf("%s holds no privileges at all. Give it a role:\n  pveum acl modify / --roles <role> --users %s", user, user)
	}
	return fmt.Sprintf("%s holds no privileges at all. Most likely it is a privilege-separated token (the default) with no ACL of its own. "+
		"Give it a role that its user also has:\n  pveum acl modify / --roles <role> --tokens '%s'\n"+
		"or let it act as its user:\n  pveum user token modify %s %s --privsep 0", identity, identity, user, name)
}

type denial struct {
	path, why  string
	privileges []string // any one would do
}

func (c *Checker) grants(path string) (Grants, bool) {
	if c.cluster.API.IsRoot() {
		return nil, false
	}
	params := pve.Params{}
	if path != "" {
		params["path"] = path
	}
	return look(c, strings.TrimSpace("privileges "+path), func(ctx context.Context) (grants Grants, err error) {
		err = c.cluster.API.Get(ctx, "/access/permissions", params, &grants)
		return grants, err
	})
}

// Holds reports whether the login holds any of the privileges on a path. Not knowing counts as holding.
func (c *Checker) Holds(path string, privileges ...string) bool {
	held, known := c.holds(path, privileges)
	return held || !known
}

// sees is Holds for deciding whether an object's absence from a list means anything. Not knowing counts as not seeing.
func (c *Checker) sees(path string, privileges ...string) bool {
	held, known := c.holds(path, privileges)
	return held && known || c.Enabled() && c.cluster.API.IsRoot()
}

func (c *Checker) holds(path string, privileges []string) (held, known bool) {
	anyOn := func(grants Grants, path string) bool {
		return slices.ContainsFunc(privileges, func(privilege string) bool { return grants.Holds(path, privilege) })
	}
	grants, known := c.grants("")
	if _, listed := grants[path]; !known || listed || len(grants) == 0 || anyOn(grants, path) {
		return anyOn(grants, path), known
	}
	// A refusal must not rest on our own reading of inheritance, so the server has the last word.
	if strings.HasPrefix(path, "/vms/") {
		path = anyGuest
	}
	grants, known = c.grants(path)
	return anyOn(grants, path), known
}

func (c *Checker) holdsInOtherZone(privilege string) bool {
	grants, _ := c.grants("")
	return slices.ContainsFunc(grants.Below("/sdn/zones/", privilege), func(path string) bool {
		return !strings.HasPrefix(path+"/", localZone)
	})
}

// Privilege checks a privilege on an ACL path. why completes "needed to ...".
func (c *Checker) Privilege(path, privilege, why string) { c.AnyPrivilege(path, why, privilege) }

// AnyPrivilege checks that at least one of the privileges is held on an ACL path.
func (c *Checker) AnyPrivilege(path, why string, privileges ...string) {
	// An unknown id leaves a gap in the path.
	unknown := path == "" || path != "/" && strings.HasSuffix(path, "/") || strings.Contains(path, "//")
	if !unknown && len(privileges) > 0 && !c.Holds(path, privileges...) {
		c.denials = append(c.denials, denial{path: path, why: why, privileges: privileges})
	}
}

// GuestPrivilege checks that at least one of the privileges is held on a guest, directly or through its pool.
// vmid is 0 and pool is "" where there is none or it is not known yet.
func (c *Checker) GuestPrivilege(vmid int, pool, why string, privileges ...string) {
	path, shown := anyGuest, "/vms"
	if vmid != 0 {
		path = "/vms/" + strconv.Itoa(vmid)
		shown = path
	}
	if len(privileges) == 0 || c.Holds(path, privileges...) || pool != "" && c.Holds("/pool/"+pool, privileges...) {
		return
	}
	if elsewhere := c.heldOnOtherGuests(vmid, pool, privileges); len(elsewhere) > 0 {
		c.Warn("%s holds %s, needed to %s, only on %s. The update fails unless the guest's vmId or pool is among those.",
			c.cluster.API.Identity(), strings.Join(privileges, " or "), why, listing(elsewhere))
		return
	}
	if pool != "" {
		shown = "/pool/" + pool
	}
	c.denials = append(c.denials, denial{path: shown, why: why, privileges: privileges})
}

// heldOnOtherGuests finds the grants that an unknown VMID or pool could turn out to match.
func (c *Checker) heldOnOtherGuests(vmid int, pool string, privileges []string) []string {
	grants, _ := c.grants("")
	var paths []string
	for _, privilege := range privileges {
		if pool == "" {
			paths = append(paths, grants.Below("/pool", privilege)...)
		}
		if vmid == 0 {
			paths = append(paths, grants.Below("/vms/", privilege)...)
		}
	}
	return paths
}

func (c *Checker) reportDenials() {
	denials := c.denials
	if c.denials = nil; len(denials) == 0 {
		return
	}
	identity := c.cluster.API.Identity()
	if grants, _ := c.grants(""); len(grants) == 0 {
		c.Fail("%s", NoGrantsAdvice(identity))
		return
	}
	var paths []string
	for _, d := range denials {
		if !slices.Contains(paths, d.path) {
			paths = append(paths, d.path)
		}
	}
	for _, path := range paths {
		var missing, toGrant []string
		for _, d := range denials {
			if d.path == path && !slices.Contains(toGrant, d.privileges[0]) {
				missing = append(missing, fmt.Sprintf("%s (to %s)", strings.Join(d.privileges, " or "), d.why))
				toGrant = append(toGrant, d.privileges[0])
			}
		}
		message := fmt.Sprintf("%s lacks %s on %s.", identity, strings.Join(missing, ", "), path)
		advice := pve.GrantAdvice(identity, path, strings.Join(toGrant, ","))
		if c.mayBeGranted(path) {
			c.Warn("%s The update fails unless this run grants it first. %s", message, advice)
		} else {
			c.Fail("%s %s", message, advice)
		}
	}
}

// mayBeGranted reports whether the login could give itself more privileges on a path: by an ACL, a role or a group.
// Whether the run does so cannot be known, as resources are previewed in no fixed order.
func (c *Checker) mayBeGranted(path string) bool {
	return c.Holds(path, "Permissions.Modify") || c.Holds("/access", "Sys.Modify") || c.Holds("/access/groups", "User.Modify")
}
