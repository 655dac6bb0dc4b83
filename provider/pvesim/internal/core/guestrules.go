package core

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// RequireVolume fails unless the caller may use a volume, or a path of the node, for the given guest.
func (p *Proc) RequireVolume(vmid int, volumeID string) error {
	id, name, managed := strings.Cut(volumeID, ":")
	if !managed || strings.HasPrefix(volumeID, "/") {
		if p.IsRoot() {
			return nil
		}
		return Errorf("Only root can pass arbitrary filesystem paths. at /usr/share/perl5/PVE/Storage.pm line 651.")
	}
	storage, err := p.Cluster.Storage(id)
	if err != nil {
		return err
	}
	parsed, err := storage.ParseName(name)
	switch path := "/storage/" + id; {
	case err != nil:
		return err
	case p.Can(path, "Datastore.Allocate"), parsed.VMID != 0 && parsed.VMID == vmid:
		return nil
	case BackupOwner(name) != 0:
		return p.RequireBackup(id, name)
	case slices.Contains([]string{"iso", "vztmpl", "import"}, parsed.Content):
		return p.RequireAny(path, "Datastore.AllocateSpace", "Datastore.Audit")
	case parsed.VMID != 0:
		if err := p.Require(path, "Datastore.Audit"); err != nil {
			return err
		}
		return p.Require(acl.GuestPath(parsed.VMID), "VM.Config.Disk")
	}
	return Errorf("missing privileges to access %s", volumeID)
}

// RequireContent fails unless the caller may use the volume, and its name says that it holds such content.
func (p *Proc) RequireContent(vmid int, volumeID, content string) error {
	if id, name, managed := strings.Cut(volumeID, ":"); managed {
		storage, err := p.Cluster.Storage(id)
		if err != nil {
			return err
		}
		parsed, err := storage.ParseName(name)
		if err != nil {
			return err
		}
		if parsed.Content != content && (content != "rootdir" || parsed.Content != "images") {
			return Errorf("unable to use volume %s - content type needs to be '%s'", volumeID, content)
		}
	}
	return p.RequireVolume(vmid, volumeID)
}

// CheckHookScript fails unless the volume is an executable snippet on the process's node.
func (p *Proc) CheckHookScript(volumeID string) error {
	id, name, _ := strings.Cut(volumeID, ":")
	storage, err := p.Cluster.Storage(id)
	if err != nil {
		return err
	}
	parsed, err := storage.ParseName(name)
	switch script := storage.Volume(p.Node.Name, name); {
	case err != nil:
		return err
	case parsed.Content != "snippets":
		return Errorf("'%s' is not in the snippets directory", volumeID)
	case script == nil:
		return Errorf("script '%s' does not exist", volumeID)
	default:
		if mode, _ := strconv.ParseUint(script.Meta["mode"], 8, 32); mode&0o111 == 0 {
			return Errorf("script '%s' is not executable", volumeID)
		}
	}
	return nil
}

// RequireBridge fails unless the caller may attach a guest to a bridge with this VLAN tag and these trunks.
func (p *Proc) RequireBridge(bridge, tag, trunks string) error {
	if bridge == "" {
		return nil
	}
	zone, _ := p.Cluster.SDN.Staged.VnetZone(bridge)
	path := "/sdn/zones/" + cmp.Or(zone, LocalZone) + "/" + bridge
	vlans := params.SplitList(tag)
	for _, trunk := range params.SplitList(trunks) {
		from, to, _ := strings.Cut(trunk, "-")
		bounds := params.Values{"from": from, "to": to}
		for vlan := bounds.Int("from"); vlan <= min(4094, max(bounds.Int("from"), bounds.Int("to"))); vlan++ {
			vlans = append(vlans, strconv.Itoa(vlan))
		}
	}
	if len(vlans) == 0 {
		return p.Require(path, "SDN.Use")
	}
	for _, vlan := range vlans {
		if err := p.Require(path+"/"+vlan, "SDN.Use"); err != nil {
			return err
		}
	}
	return nil
}

// RequireTags fails unless the caller may change a guest's tags from one list to another.
func (p *Proc) RequireTags(vmid int, before, after string) error {
	if err := p.Require(acl.GuestPath(vmid), "VM.Config.Options"); err != nil {
		return err
	}
	old, wanted := params.SplitList(before), params.SplitList(after)
	for _, tag := range slices.Concat(old, wanted) {
		changed := slices.Contains(old, tag) != slices.Contains(wanted, tag)
		if changed && !p.Cluster.isFreeTag(tag) {
			return p.requireForTag(tag)
		}
	}
	return nil
}

func (p *Proc) requireForTag(tag string) error {
	if p.Can("/", "Sys.Modify") {
		return nil
	}
	return Forbidden("/, Sys.Modify for modifying tag '" + tag + "'")
}

func (c *Cluster) isFreeTag(tag string) bool {
	if slices.Contains(c.Options.List("registered-tags"), tag) {
		return false
	}
	access := params.Split(c.Options["user-tag-access"], "")
	listed := slices.Contains(access.List("user-allow-list"), tag)
	switch access["user-allow"] {
	case "none":
		return false
	case "list":
		return listed
	case "existing":
		return listed || slices.ContainsFunc(c.SortedGuests(), func(g *Guest) bool {
			return slices.Contains(g.Config.List("tags"), tag)
		})
	}
	return true
}

// NormalizeTags returns a list of tags as the datacenter's tag style stores it.
func (c *Cluster) NormalizeTags(list string) string {
	style := params.Split(c.Options["tag-style"], "")
	if !style.Bool("case-sensitive") {
		list = strings.ToLower(list)
	}
	var tags []string
	for _, tag := range params.SplitList(list) {
		if !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	if style["ordering"] != "config" {
		slices.Sort(tags)
	}
	return strings.Join(tags, ";")
}

type leases struct{ byMAC map[string]string }

// AddressOf returns the IPv4 address that DHCP gives to a card: on loopback, its own, and the same each time.
func (c *Cluster) AddressOf(mac string) string {
	const hostsPerBlock = 250
	table, mac := Extension[leases](c), strings.ToLower(mac)
	if table.byMAC == nil {
		table.byMAC = map[string]string{}
	}
	if n := len(table.byMAC); table.byMAC[mac] == "" {
		table.byMAC[mac] = fmt.Sprintf("127.1.%d.%d", n/hostsPerBlock, 2+n%hostsPerBlock)
	}
	return table.byMAC[mac]
}

// InterfaceAddress returns the IPv6 address that a card derives from its MAC within a /64, such as "fe80::".
func InterfaceAddress(prefix, mac string) string {
	hardware, err := net.ParseMAC(mac)
	if err != nil {
		return prefix
	}
	address := net.ParseIP(prefix)
	copy(address[8:], []byte{hardware[0] ^ 2, hardware[1], hardware[2], 0xff, 0xfe, hardware[3], hardware[4], hardware[5]})
	return address.String()
}
