package faultsweep_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// area is a set of parts of a cluster. A case reads only those that its scenario touches,
// so that a new area does not slow the other cases.
type area int

const (
	guestArea area = 1 << iota
	storageArea
	networkArea
	accessArea
	poolArea
	haArea
	firewallArea
	sdnArea

	everything = ^area(0)
)

// snapshot is what a cluster holds, a line for each fact, as an administrator would find it by hand.
type snapshot struct {
	facts []string
	// generated holds the addresses, UUIDs and the like that the facts leave out.
	generated []string
}

// generated matches what differs between two runs that are both right.
var generated = regexp.MustCompile(
	`(?i)([0-9a-f]{2}:){5}[0-9a-f]{2}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|-[0-9a-f]{12,}\b|-disk-\d+`)

// lastingID is in the notes of a guest that was picked up after a kill, among others.
var lastingID = regexp.MustCompile(`<!-- Pulumi id.*?-->`)

// incidental are the fields that differ between two runs that are both right.
var incidental = []string{"digest", "meta", "ctime", "cipassword", "used"}

func (s *snapshot) note(format string, args ...any) {
	fact := fmt.Sprintf(format, args...)
	if strings.HasPrefix(fact, "qemu/") || strings.HasPrefix(fact, "lxc/") || strings.Contains(fact, " has ") {
		fact = generated.ReplaceAllStringFunc(fact, func(text string) string {
			s.generated = append(s.generated, text)
			return "*"
		})
	}
	s.facts = append(s.facts, fact)
}

// without returns the facts that other lacks. A fact that is there twice counts twice.
func (s snapshot) without(other snapshot) []string {
	counts := map[string]int{}
	for _, fact := range other.facts {
		counts[fact]++
	}
	var extra []string
	for _, fact := range s.facts {
		counts[fact]--
		if counts[fact] < 0 {
			extra = append(extra, fact)
		}
	}
	slices.Sort(extra)
	return extra
}

func (s snapshot) differences(want snapshot) (lines []string) {
	for _, fact := range s.without(want) {
		lines = append(lines, "+ "+fact)
	}
	for _, fact := range want.without(s) {
		lines = append(lines, "- "+fact)
	}
	return lines
}

func (l *lab) snapshot(areas area) (s snapshot) {
	l.AwaitTasks()
	for part, note := range map[area]func(*snapshot){
		guestArea: l.noteGuests, storageArea: l.noteStorages, networkArea: l.noteNetworks,
		accessArea: l.noteAccess, poolArea: l.notePools, haArea: l.noteHA,
		firewallArea: l.noteFirewall, sdnArea: l.noteSDN,
	} {
		if areas&part != 0 {
			note(&s)
		}
	}
	// The longest first, so that replacing one does not break another that contains it.
	slices.SortFunc(s.generated, func(a, b string) int { return len(b) - len(a) })
	return s
}

func (l *lab) noteGuests(s *snapshot) {
	for _, row := range l.List(l.T, "/cluster/resources", params{"type": "vm"}) {
		vmid, err := strconv.Atoi(row["vmid"])
		require.NoError(l.T, err)
		if vmid == providertest.TemplateID {
			continue
		}
		path := "/nodes/" + row["node"] + "/" + row["id"]
		status := l.Get(l.T, path+"/status/current", nil)["status"]
		s.note("%s is %s on %s in pool %q", row["id"], status, row["node"], row["pool"])
		for _, key := range l.List(l.T, path+"/pending", nil) {
			value := strings.TrimSpace(lastingID.ReplaceAllString(key["value"], ""))
			if !slices.Contains(incidental, key["key"]) && (value != "" || key["key"] != "description") {
				s.note("%s %s=%s", row["id"], key["key"], value)
			}
			if key["pending"]+key["delete"] != "" {
				s.note("%s has %s pending", row["id"], key["key"])
			}
		}
		if row["type"] == "qemu" && status == "running" {
			s.note("%s booted with %s", row["id"], l.VMCloudInit(l.T, vmid).UserData)
		}
	}
}

func (l *lab) noteNetworks(s *snapshot) {
	for _, node := range l.Nodes() {
		s.note("%s staged=%t", node, l.HasStagedNetwork(node))
		for stanza := range strings.SplitSeq(l.InterfacesFile(node), "\n\n") {
			if strings.Contains(stanza, "iface ") {
				// Proxmox makes a bond's ports start at boot, for good.
				s.note("%s installed %s", node, portAtBoot.ReplaceAllString(stanza, ""))
			}
		}
		reloads := l.Reloads(node)
		if len(reloads) == 0 {
			continue
		}
		for _, row := range l.List(l.T, "/nodes/"+node+"/network", nil) {
			live := reloads[len(reloads)-1][row["iface"]]
			if live == nil || row["comments"] != live["comments"] {
				s.note("%s has not reloaded %s", node, row["iface"])
			}
		}
	}
}

func (l *lab) noteStorages(s *snapshot) {
	for _, storage := range l.List(l.T, "/storage", nil) {
		id, nodes := storage["storage"], l.Nodes()
		s.note("storage %s holds %v", id, slices.Sorted(strings.SplitSeq(storage["content"], ",")))
		if id == "ceph" {
			nodes = nodes[:1]
		}
		for _, node := range nodes {
			for _, volume := range l.List(l.T, "/nodes/"+node+"/storage/"+id+"/content", nil) {
				l.noteVolume(s, node, volume)
			}
		}
	}
}

func (l *lab) noteVolume(s *snapshot, node string, volume map[string]string) {
	id := volume["volid"]
	file, isFile := l.StoredFile(node, id)
	switch {
	case strings.Contains(id, "cloudinit"):
		s.note("%s has %s", node, id)
	case isFile:
		s.note("%s has %s with sum %s", node, id, file.SHA256)
	default:
		s.note("%s has %s of %s bytes", node, id, volume["size"])
	}
}

// diskData identifies the data on every disk.
func (tr *trial) diskData() (data []pvesim.DataID) {
	if tr.touches&storageArea == 0 {
		return nil
	}
	for _, place := range [][2]string{{"pve1", "ceph"}, {"pve1", "local-lvm"}, {"pve2", "local-lvm"}} {
		node, storage := place[0], place[1]
		for _, volume := range tr.List(tr.T, "/nodes/"+node+"/storage/"+storage+"/content", nil) {
			if !strings.Contains(volume["volid"], "cloudinit") {
				data = append(data, tr.VolumeData(tr.T, node, volume["volid"]))
			}
		}
	}
	return data
}

func (l *lab) noteRows(s *snapshot, path string, query params) {
	for _, row := range l.List(l.T, path, query) {
		maps.DeleteFunc(row, func(key, _ string) bool { return slices.Contains(incidental, key) })
		s.note("%s %v", path, row)
	}
}

func (l *lab) noteAccess(s *snapshot) {
	l.noteRows(s, "/access/acl", nil)
	l.noteRows(s, "/access/groups", nil)
	l.noteRows(s, "/access/users", params{"full": 1})
}

func (l *lab) notePools(s *snapshot) {
	for _, pool := range l.List(l.T, "/pools", nil) {
		members := l.List(l.T, "/pools", params{"poolid": pool["poolid"]})[0]["members"]
		ids := slices.Sorted(slices.Values(memberID.FindAllString(members, -1)))
		s.note("pool %s has %v and the comment %q", pool["poolid"], ids, pool["comment"])
	}
}

func (l *lab) noteHA(s *snapshot) {
	l.noteRows(s, "/cluster/ha/resources", nil)
	if l.Version() == pvesim.V8 {
		l.noteRows(s, "/cluster/ha/groups", nil)
	} else {
		l.noteRows(s, "/cluster/ha/rules", nil)
	}
}

func (l *lab) noteFirewall(s *snapshot) {
	const firewall = "/cluster/firewall"
	options := l.Get(l.T, firewall+"/options", nil)
	s.note("the firewall is on=%t with the policy %q", options["enable"] == "1", options["policy_in"])
	l.noteRows(s, firewall+"/rules", nil)
	for collection, key := range map[string]string{"/groups": "group", "/ipset": "name"} {
		l.noteRows(s, firewall+collection, nil)
		for _, row := range l.List(l.T, firewall+collection, nil) {
			l.noteRows(s, firewall+collection+"/"+row[key], nil)
		}
	}
}

func (l *lab) noteSDN(s *snapshot) {
	state := l.SDNState()
	s.note("the SDN is staged=%t locked=%t", state.Staged, state.Locked)
	l.noteRows(s, "/cluster/sdn/vnets", params{"running": 1})
	for _, node := range l.Nodes() {
		s.note("%s runs the vnets %v", node, l.LiveVnets(node))
	}
}

var (
	memberID   = regexp.MustCompile(`(qemu|lxc|storage)/[\w/-]+`)
	portAtBoot = regexp.MustCompile(`^auto eno\d\n`)
)
