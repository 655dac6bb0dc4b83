package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const unlessCreated = "The update fails unless this run creates it first."

// Node checks that a node exists, and reports whether it can be asked anything.
func (c *Checker) Node(name string) bool {
	if name == "" {
		return false
	}
	nodes, ok := look(c, "nodes", c.cluster.API.Nodes)
	if !ok {
		return false
	}
	var names []string
	for _, node := range nodes {
		if node.Name == name {
			if !node.Online {
				c.Warn("node %s is offline", name)
			}
			return node.Online
		}
		names = append(names, node.Name)
	}
	c.Fail("node %q does not exist; the cluster has %s", name, listing(names))
	return false
}

// File checks that a node has an ISO, a snippet, a container template or an image to import. It passes over other volumes.
func (c *Checker) File(node, volumeID string) {
	storage, name, _ := strings.Cut(volumeID, ":")
	content, _, _ := strings.Cut(name, "/")
	// A disk inside an OVA is not listed.
	listed := slices.Contains([]string{"iso", "vztmpl", "import"}, content) && strings.Count(name, "/") == 1
	// Snippets are listed only for a login that may remove them.
	listed = listed || content == "snippets" && c.sees("/storage/"+storage, "Datastore.Allocate")
	elsewhere := c.run.otherNodesOf(volumeID, node)
	if !listed || c.run.expects(File, volumeID) && (len(elsewhere) == 0 || c.isShared(storage)) || !c.Node(node) {
		return
	}
	// Storage reports what is wrong with the storage itself, so a failure here is not worth a word.
	files, err := read(c, "files "+node+" "+storage+" "+content, func(ctx context.Context) ([]string, error) {
		var rows []struct{ VolID pve.String }
		err := c.cluster.API.Get(ctx, pve.Path("nodes", node, "storage", storage, "content"), pve.Params{"content": content}, &rows)
		var ids []string
		for _, row := range rows {
			ids = append(ids, string(row.VolID))
		}
		return ids, err
	})
	switch {
	case err != nil || slices.Contains(files, volumeID):
	case len(elsewhere) > 0:
		c.Warn("%s does not exist on node %s: it is put on %s, and storage %q is not shared. "+
			"The update fails unless this run puts it on %[2]s too.", volumeID, node, listing(elsewhere), storage)
	default:
		c.Warn("%s does not exist on node %s, which has: %s. %s", volumeID, node, listing(files), unlessCreated)
	}
}

// isShared is also true if that cannot be told.
func (c *Checker) isShared(id string) bool {
	storages, _ := c.storages()
	return !slices.ContainsFunc(storages, func(s pve.Storage) bool { return s.ID == id && !s.Shared })
}

// IsCluster reports whether there is more than one node.
func (c *Checker) IsCluster() bool {
	nodes, _ := look(c, "nodes", c.cluster.API.Nodes)
	return len(nodes) > 1
}

// Role checks that a role exists.
func (c *Checker) Role(id string) {
	if id == "" || c.run.expects(Role, id) {
		return
	}
	roles, ok := c.list("roles", "/access/roles", "roleid")
	if ok && !slices.Contains(roles, id) {
		c.Warn("role %q does not exist; %s. %s", id, choices(id, roles), unlessCreated)
	}
}

// list returns one field of each row of a listing.
func (c *Checker) list(what, path, field string) ([]string, bool) {
	return look(c, what, func(ctx context.Context) ([]string, error) {
		var rows []pve.Values
		err := c.cluster.API.Get(ctx, path, nil, &rows)
		var values []string
		for _, row := range rows {
			values = append(values, row[field])
		}
		return values, err
	})
}

func choices(given string, names []string) string {
	if nearest := lifecycle.Nearest(given, names); nearest != "" {
		return fmt.Sprintf("the nearest is %q", nearest)
	}
	return "there are: " + listing(names)
}

// Bridge checks that a node has a bridge or SDN vnet.
func (c *Checker) Bridge(node, name string) {
	if name == "" || c.run.expects(Bridge, node+"/"+name) {
		return
	}
	bridges, ok := c.bridges(node)
	if _, found := bridges[name]; !ok || found {
		return
	}
	var names []string
	for bridge := range bridges {
		names = append(names, bridge)
	}
	if c.sees(localZone+name, "SDN.Audit", "SDN.Use") {
		c.Warn("bridge %q does not exist on node %s, which has: %s. %s", name, node, listing(names), unlessCreated)
	} else {
		c.Warn("bridge %q does not exist on node %s, or %s lacks SDN.Use on it; it sees: %s",
			name, node, c.cluster.API.Identity(), listing(names))
	}
}

const localZone = "/sdn/zones/localnetwork/"

// BridgeUse checks the privilege to plug a guest into a bridge, with a VLAN tag or 0.
// A vnet's privilege is on a path in its zone, which only the server knows, so holding it in any zone counts.
func (c *Checker) BridgeUse(name string, vlan int) {
	if name == "" {
		return
	}
	path := localZone + name
	if vlan != 0 {
		path += "/" + strconv.Itoa(vlan)
	}
	if !c.holdsInOtherZone("SDN.Use") && !c.Holds(localZone+name, "SDN.Use") {
		c.Privilege(path, "SDN.Use", "use bridge "+name)
	}
}

func (c *Checker) bridges(node string) (map[string]bool, bool) {
	if !c.Node(node) {
		return nil, false
	}
	return look(c, "bridges of node "+node, func(ctx context.Context) (map[string]bool, error) {
		var rows []struct{ Iface pve.String }
		err := c.cluster.API.Get(ctx, pve.Path("nodes", node, "network"), pve.Params{"type": "any_bridge"}, &rows)
		bridges := map[string]bool{}
		for _, row := range rows {
			bridges[string(row.Iface)] = true
		}
		return bridges, err
	})
}

// Pool checks that a pool exists.
func (c *Checker) Pool(id string) {
	// Pools are listed only with Pool.Audit, which putting a guest into one does not need.
	if id == "" || c.run.expects(Pool, id) || !c.sees("/pool/"+id, "Pool.Audit") {
		return
	}
	pools, ok := c.list("pools", "/pools", "poolid")
	if ok && !slices.Contains(pools, id) {
		c.Warn("pool %q does not exist; there are: %s. %s", id, listing(pools), unlessCreated)
	}
}

// Guests lists the guests that the login may see, or nothing if it cannot. The slice must not be changed.
func (c *Checker) Guests() []pve.Guest {
	guests, _ := look(c, "guests", c.cluster.API.Guests)
	return guests
}

// Guest checks that a guest exists.
func (c *Checker) Guest(vmid int) {
	id := strconv.Itoa(vmid)
	if vmid == 0 || c.run.expects(Guest, id) || !c.sees("/vms/"+id, "VM.Audit") {
		return
	}
	guests, ok := look(c, "guests", c.cluster.API.Guests)
	if ok && !slices.ContainsFunc(guests, func(g pve.Guest) bool { return g.VMID == vmid }) {
		c.Warn("there is no guest %d. If this program creates it, pass that resource's vmId output.", vmid)
	}
}

// CloneSource finds the guest of a type ("qemu" or "lxc") to clone, by VMID or else by name, preferring a template.
func (c *Checker) CloneSource(guestType string, vmid int, name string) (source pve.Guest, found bool) {
	key := name
	if vmid != 0 {
		key = strconv.Itoa(vmid)
	}
	if key == "" {
		return source, false
	}
	guests, ok := look(c, "guests", c.cluster.API.Guests)
	var templates []string
	for _, guest := range guests {
		if guest.Type != guestType {
			continue
		}
		if (guest.VMID == vmid || vmid == 0 && guest.Name == name) && !source.Template {
			source, found = guest, true
		}
		if guest.Template {
			templates = append(templates, fmt.Sprintf("%s (%d)", guest.Name, guest.VMID))
		}
	}
	if ok && !found && !c.run.expects(Template, key) {
		c.Warn("there is no guest %q to clone that %s may see; the templates are: %s. %s",
			key, c.cluster.API.Identity(), listing(templates), unlessCreated)
	}
	return source, found
}

// FreeID warns if a guest has the VMID. It cannot be an error: the guest may be the one that is being replaced.
func (c *Checker) FreeID(vmid int) {
	if vmid == 0 {
		return
	}
	guests := c.Guests()
	if i, taken := slices.BinarySearchFunc(guests, vmid, func(g pve.Guest, id int) int { return cmp.Compare(g.VMID, id) }); taken {
		c.Warn("VMID %d is taken by %s on node %s. The update fails unless this run deletes that guest first; to manage it, import it, "+
			"or if its resource was renamed, give that the aliases option.",
			vmid, cmp.Or(guests[i].Name, "a guest"), guests[i].Node)
	}
}

// Version returns the version of Proxmox VE, if it can be had.
func (c *Checker) Version() (pve.Version, bool) { return look(c, "version", c.cluster.API.Version) }

// Feature checks that Proxmox VE is recent enough for something.
func (c *Checker) Feature(what string, major, minor int) {
	if version, ok := c.Version(); ok && !version.AtLeast(major, minor) {
		c.Fail("Proxmox VE %d.%d or later is needed for %s; this cluster runs %s", major, minor, what, version)
	}
}

// RootOnly checks a setting that Proxmox allows only to root@pam. With overSSH, the resource can also make it on the node.
func (c *Checker) RootOnly(setting string, overSSH bool) {
	if c.cluster.API.IsRoot() || overSSH && c.cluster.HasSSH() {
		return
	}
	way := "log in with username root@pam and its password"
	if overSSH {
		way = "configure the provider's ssh settings, or " + way
	}
	c.Fail("Proxmox allows only root@pam to set %s, and no API token counts as root: %s", setting, way)
}
