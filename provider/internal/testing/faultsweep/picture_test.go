package faultsweep_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// picture is what a cluster holds, a line for each fact, as an administrator would find it by hand.
type picture struct {
	facts []string
	// generated holds the addresses, UUIDs and the like that the facts leave out.
	generated []string
}

// generated matches what differs between two runs that are both right.
var generated = regexp.MustCompile(`(?i)([0-9a-f]{2}:){5}[0-9a-f]{2}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|-[0-9a-f]{12,}\b|-disk-\d+`)

var incidental = []string{"digest", "meta", "ctime", "cipassword", "used", "order"}

func (p *picture) note(format string, args ...any) {
	fact := fmt.Sprintf(format, args...)
	if strings.HasPrefix(fact, "qemu/") || strings.HasPrefix(fact, "lxc/") || strings.Contains(fact, " has ") {
		fact = generated.ReplaceAllStringFunc(fact, func(text string) string {
			p.generated = append(p.generated, text)
			return "*"
		})
	}
	p.facts = append(p.facts, fact)
}

func (p *picture) noteFields(subject string, fields map[string]string) {
	for key, value := range fields {
		if !slices.Contains(incidental, key) {
			p.note("%s %s=%s", subject, key, value)
		}
	}
}

// beyond returns the facts that other lacks. A fact that is there twice counts twice.
func (p picture) beyond(other picture) []string {
	counts := map[string]int{}
	for _, fact := range other.facts {
		counts[fact]++
	}
	var extra []string
	for _, fact := range p.facts {
		if counts[fact]--; counts[fact] < 0 {
			extra = append(extra, fact)
		}
	}
	slices.Sort(extra)
	return extra
}

func (p picture) differences(want picture) (lines []string) {
	for _, fact := range p.beyond(want) {
		lines = append(lines, "+ "+fact)
	}
	for _, fact := range want.beyond(p) {
		lines = append(lines, "- "+fact)
	}
	return lines
}

func (l *lab) picture() picture {
	l.AwaitTasks()
	var p picture
	l.noteGuests(&p)
	l.noteStorages(&p)
	l.noteEntries(&p)
	for _, node := range l.Nodes() {
		p.note("%s staged=%t", node, l.HasStagedNetwork(node))
		for stanza := range strings.SplitSeq(l.InterfacesFile(node), "\n\n") {
			// Proxmox makes a bond's ports start at boot, for good.
			if strings.Contains(stanza, "iface ") {
				p.note("%s installed %s", node, portAtBoot.ReplaceAllString(stanza, ""))
			}
		}
		if reloads := l.Reloads(node); len(reloads) > 0 {
			for _, row := range l.List(l.t, "/nodes/"+node+"/network", nil) {
				if live := reloads[len(reloads)-1][row["iface"]]; live == nil || row["comments"] != live["comments"] {
					p.note("%s has not reloaded %s", node, row["iface"])
				}
			}
		}
	}
	return p
}

func (l *lab) guests() []map[string]string {
	return slices.DeleteFunc(l.List(l.t, "/cluster/resources", params{"type": "vm"}), func(row map[string]string) bool {
		return row["vmid"] == "9000"
	})
}

func (l *lab) noteGuests(p *picture) {
	for _, row := range l.guests() {
		path := "/nodes/" + row["node"] + "/" + row["id"]
		status := l.Get(l.t, path+"/status/current", nil)["status"]
		p.note("%s is %s on %s in pool %q", row["id"], status, row["node"], row["pool"])
		for _, key := range l.List(l.t, path+"/pending", nil) {
			p.noteFields(row["id"], map[string]string{key["key"]: key["value"]})
			if key["pending"]+key["delete"] != "" {
				p.note("%s has %s pending", row["id"], key["key"])
			}
		}
		var vmid int
		if _, err := fmt.Sscanf(row["id"], "qemu/%d", &vmid); err == nil && status == "running" {
			p.note("%s booted with %s", row["id"], l.VMCloudInit(l.t, vmid).UserData)
		}
	}
}

func (l *lab) noteStorages(p *picture) {
	for _, storage := range l.List(l.t, "/storage", nil) {
		id, nodes := storage["storage"], l.Nodes()
		p.note("storage %s holds %v", id, slices.Sorted(strings.SplitSeq(storage["content"], ",")))
		if id == "ceph" {
			nodes = nodes[:1]
		}
		for _, node := range nodes {
			for _, volume := range l.List(l.t, "/nodes/"+node+"/storage/"+id+"/content", nil) {
				l.noteVolume(p, node, volume)
			}
		}
	}
}

// disks identifies the data on every disk.
func (l *lab) disks() (data []pvesim.DataID) {
	for _, place := range [][2]string{{"pve1", "ceph"}, {"pve1", "local-lvm"}, {"pve2", "local-lvm"}} {
		for _, volume := range l.List(l.t, "/nodes/"+place[0]+"/storage/"+place[1]+"/content", nil) {
			if !strings.Contains(volume["volid"], "cloudinit") {
				data = append(data, l.VolumeData(l.t, place[0], volume["volid"]))
			}
		}
	}
	return data
}

func (l *lab) noteVolume(p *picture, node string, volume map[string]string) {
	id := volume["volid"]
	file, isFile := l.StoredFile(node, id)
	switch {
	case strings.Contains(id, "cloudinit"):
		p.note("%s has %s", node, id)
	case isFile:
		p.note("%s has %s with sum %s", node, id, file.SHA256)
	default:
		p.note("%s has %s of %s bytes", node, id, volume["size"])
	}
}

func (l *lab) noteEntries(p *picture) {
	lists := map[string]params{"/access/acl": nil, "/access/groups": nil, "/access/users": {"full": 1}, "/cluster/ha/resources": nil, "/pools": nil}
	lists[map[pvesim.Version]string{pvesim.V8: "/cluster/ha/groups", pvesim.V9: "/cluster/ha/rules"}[l.Version()]] = nil
	for path, query := range lists {
		for _, row := range l.List(l.t, path, query) {
			maps.DeleteFunc(row, func(key, _ string) bool { return slices.Contains(incidental, key) })
			p.note("%s %v", path, row)
		}
	}
	for _, role := range l.List(l.t, "/access/roles", nil) {
		if role["special"] != "1" {
			p.note("role %s has %s", role["roleid"], role["privs"])
		}
	}
	for _, pool := range l.List(l.t, "/pools", nil) {
		members := l.List(l.t, "/pools", params{"poolid": pool["poolid"]})[0]["members"]
		p.note("pool %s has %v", pool["poolid"], slices.Sorted(slices.Values(memberID.FindAllString(members, -1))))
	}
}

var (
	memberID   = regexp.MustCompile(`(qemu|lxc|storage)/[\w/-]+`)
	portAtBoot = regexp.MustCompile(`^auto eno\d\n`)
)
