package adopt

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/vm"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// addBelongings lists the interfaces, files and disks of the nodes, and the snapshots of the guests that are listed already.
func (f *findings) addBelongings(ctx context.Context, api *pve.Client, o options, nodes []pve.Node, guests []pve.Guest) {
	rows := func(parts ...any) []pve.Values {
		found, err := section.Rows(ctx, api, pve.Path(parts...))
		if err != nil {
			f.skip(pve.Path(parts...), err.Error())
		}
		return found
	}
	listed := map[string]bool{}
	for _, r := range f.resources {
		listed[r.id] = true
	}
	for _, guest := range guests {
		if id := strconv.Itoa(guest.VMID); listed[id] && o.wants("Snapshot") {
			f.addSnapshots(id, rows("nodes", guest.Node, guest.Type, id, "snapshot"))
		}
	}
	if o.wants("StorageContent") {
		f.addLocalContent(rows("storage"))
	}
	sharedSeen := map[string]bool{}
	for _, node := range nodes {
		if !node.Online {
			f.skip("the settings, interfaces and files of node "+node.Name, "it is offline")
			continue
		}
		if o.wants("Bridge", "Bond", "Vlan") {
			f.addInterfaces(node.Name, rows("nodes", node.Name, "network"))
		}
		if !o.wants("File", "Download", "Volume") {
			continue
		}
		for _, storage := range rows("nodes", node.Name, "storage") {
			if id := storage["storage"]; storage["active"] == "1" && !sharedSeen[id] {
				sharedSeen[id] = storage["shared"] == "1"
				f.addContent(ctx, api, node.Name, rows("nodes", node.Name, "storage", id, "content"))
			}
		}
	}
}

// addLocalContent lists what has been turned on for the storage local, which is built in.
func (f *findings) addLocalContent(storages []pve.Values) {
	for _, storage := range storages {
		for _, content := range slices.Sorted(strings.SplitSeq(storage["content"], ",")) {
			if storage["storage"] == "local" && slices.Contains([]string{"images", "import", "rootdir", "snippets"}, content) {
				f.add("StorageContent", "local/"+content)
			}
		}
	}
}

func (f *findings) addSnapshots(vmid string, snapshots []pve.Values) {
	byTime := func(a, b pve.Values) int { return cmp.Compare(a["snaptime"], b["snaptime"]) }
	for _, snapshot := range slices.SortedStableFunc(slices.Values(snapshots), byTime) {
		if snapshot["name"] != "current" && snapshot["snapstate"] == "" {
			f.add("Snapshot", vmid+"/"+snapshot["name"])
		}
	}
}

func (f *findings) addInterfaces(node string, interfaces []pve.Values) {
	kinds := map[string]string{"bridge": "Bridge", "bond": "Bond", "vlan": "Vlan"}
	byName := func(a, b pve.Values) int { return cmp.Compare(a["iface"], b["iface"]) }
	for _, row := range slices.SortedFunc(slices.Values(interfaces), byName) {
		switch id := node + "/" + row["iface"]; {
		case strings.HasPrefix(row["type"], "OVS"):
			f.skip("interface "+id, "Open vSwitch is not managed by this provider")
		case row["iface"] == "vmbr0":
			f.skip("Bridge "+id, "it comes with the installation, and carries the node's own address")
		case kinds[row["type"]] != "":
			f.add(kinds[row["type"]], id)
			parent, _, _ := strings.Cut(cmp.Or(row["vlan-raw-device"], row["iface"]), ".")
			isParent := func(other pve.Values) bool { return other["iface"] == parent && other["type"] == "bridge" }
			if row["type"] == "vlan" && slices.ContainsFunc(interfaces, isParent) {
				f.resources[len(f.resources)-1].follows = "Bridge"
			}
		}
	}
}

// addContent takes a disk for a Volume if no guest has the id that it is named after.
func (f *findings) addContent(ctx context.Context, api *pve.Client, node string, volumes []pve.Values) {
	guests, _ := api.Guests(ctx)
	for _, volume := range volumes {
		id, content := volume["volid"], volume["content"]
		r := resource{id: node + "/" + id, name: path.Base(id[strings.Index(id, ":")+1:]), qualifier: node}
		owner, _ := strconv.Atoi(volume["vmid"])
		_, hasGuest := slices.BinarySearchFunc(guests, owner, func(g pve.Guest, vmid int) int { return g.VMID - vmid })
		switch {
		case content == "snippets":
			r.kind = "File"
		case content == "iso" && vm.IsSeed(id):
			continue
		case content == "iso", content == "vztmpl", content == "import":
			r.kind = "Download"
		case (content == "images" || content == "rootdir") && owner != 0 && !hasGuest:
			// The login may just not see the guest.
			if taken, err := api.IDTaken(ctx, owner); taken || err != nil {
				continue
			}
			r.kind = "Volume"
		default:
			continue
		}
		f.resources = append(f.resources, r)
	}
}
