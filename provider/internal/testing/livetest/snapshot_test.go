package livetest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// snapshot holds a cluster's objects by name, without the values that change by themselves.
type snapshot map[string]pve.Values

// readFunc decodes a path's data, and returns the staged changes that a node's network listing carries beside it.
type readFunc func(path string, params pve.Params, out any) (staged string, err error)

type listing struct {
	kind, path string
	params     pve.Params
	// key names a row. A row without these fields is passed over.
	key []string
	// fields is what is compared; nil is everything but the noise.
	fields, noise []string
	// unordered has the fields that are lists in no fixed order.
	unordered []string
}

func (s settings) storageIDs() []string {
	ids := slices.DeleteFunc([]string{s.diskStorage, s.secondStorage, s.fileStorage}, func(id string) bool { return id == "" })
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (s settings) listings() []listing {
	// A digest covers its whole file, which Proxmox may write back in another order.
	digest, pending := []string{"digest"}, pve.Params{"pending": true}
	listings := []listing{
		{kind: "guest", path: "/cluster/resources", key: []string{"vmid"}, fields: []string{"vmid", "type", "node", "pool"}},
		{kind: "power of VM", path: pve.Path("nodes", s.node, "qemu"), key: []string{"vmid"}, fields: []string{"status"}},
		{kind: "power of container", path: pve.Path("nodes", s.node, "lxc"), key: []string{"vmid"}, fields: []string{"status"}},
		{kind: "interface", path: pve.Path("nodes", s.node, "network"), key: []string{"iface"}, noise: []string{"priority", "active"}},
		{kind: "storage", path: "/storage", key: []string{"storage"}, noise: digest, unordered: []string{"content", "nodes"}},
		{kind: "pool", path: "/pools", key: []string{"poolid"}},
		{kind: "user", path: "/access/users", key: []string{"userid"}, fields: []string{"enable", "expire"}},
		{kind: "group", path: "/access/groups", key: []string{"groupid"}, noise: []string{"users"}},
		{kind: "role", path: "/access/roles", key: []string{"roleid"}},
		{kind: "HA resource", path: "/cluster/ha/resources", key: []string{"sid"}, noise: digest},
		{kind: "permission", path: "/access/acl", key: []string{"path", "ugid", "roleid"}},
		{kind: "firewall alias", path: aliases.path, key: []string{aliases.key}, noise: digest},
		{kind: "IP set", path: ipSets.path, key: []string{ipSets.key}, noise: digest},
		{kind: "firewall group", path: firewallGroups.path, key: []string{firewallGroups.key}, noise: digest},
		{kind: "rule of the cluster", path: clusterFirewall + "/rules", key: []string{"pos"}, noise: digest},
		{kind: "rule of the node", path: s.nodeFirewall() + "/rules", key: []string{"pos"}, noise: digest},
		{kind: "zone", path: zones.path, params: pending, key: []string{zones.key}, fields: []string{"type", "state"}},
		{kind: "vnet", path: vnets.path, params: pending, key: []string{vnets.key}, fields: []string{"zone", "tag", "state"}},
		{kind: "backup job", path: backupJobs.path, key: []string{backupJobs.key}, fields: []string{"enabled", "schedule", "vmid", "exclude"}},
	}
	for _, c := range []collection{pciMappings, usbMappings, realms, syncJobs, metricServers} {
		listings = append(listings, listing{kind: "entry of " + c.path, path: c.path, key: []string{c.key}, fields: []string{"type"}})
	}
	for _, id := range s.storageIDs() {
		listings = append(listings, listing{
			kind: "volume", path: pve.Path("nodes", s.node, "storage", id, "content"), key: []string{"volid"}, fields: []string{"vmid", "size"},
		})
	}
	return listings
}

func takeSnapshot(read readFunc, s settings) (snapshot, error) {
	objects := snapshot{}
	for _, l := range s.listings() {
		var rows []pve.Values
		staged, err := read(l.path, l.params, &rows)
		if err != nil && !pve.IsForbidden(err) {
			return nil, err
		}
		if staged != "" {
			objects[stagedChanges] = pve.Values{"diff": staged}
		}
		for _, row := range rows {
			objects.add(l, row)
		}
	}
	for _, base := range []string{clusterFirewall, s.nodeFirewall()} {
		var options pve.Values
		if _, err := read(base+"/options", nil, &options); err != nil && !pve.IsForbidden(err) {
			return nil, err
		}
		delete(options, "digest")
		objects["options of "+base] = options
	}
	for name, guest := range objects {
		if !strings.HasPrefix(name, "guest ") || guest["node"] != s.node {
			continue
		}
		var config pve.Values
		if _, err := read(pve.Path("nodes", s.node, guest["type"], guest["vmid"], "config"), nil, &config); err != nil {
			return nil, err
		}
		// The digest covers the whole config file, with pending changes and snapshots.
		guest["config digest"] = config["digest"]
	}
	return objects, nil
}

const stagedChanges = "staged network changes"

func (s snapshot) add(l listing, row pve.Values) {
	name := l.kind
	for _, field := range l.key {
		if row[field] == "" {
			return
		}
		name += " " + row[field]
	}
	maps.DeleteFunc(row, func(field, _ string) bool {
		return slices.Contains(l.noise, field) || l.fields != nil && !slices.Contains(l.fields, field)
	})
	for _, field := range l.unordered {
		row[field] = strings.Join(slices.Sorted(strings.SplitSeq(row[field], ",")), ",")
	}
	s[name] = row
}

func (s snapshot) differences(after snapshot) []string {
	var lines []string
	for name, old := range s {
		if now, exists := after[name]; !exists {
			lines = append(lines, name+" is gone")
		} else if !maps.Equal(old, now) {
			lines = append(lines, fmt.Sprintf("%s changed from %v to %v", name, old, now))
		}
	}
	for name := range after {
		if _, existed := s[name]; !existed {
			lines = append(lines, name+" is new")
		}
	}
	slices.Sort(lines)
	return lines
}
