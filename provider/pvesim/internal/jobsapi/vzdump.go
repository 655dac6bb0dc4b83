package jobsapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

var compressions = map[string]string{"1": ".lzo", "lzo": ".lzo", "gzip": ".gz", "zstd": ".zst"}

// backUp answers "OK" in place of a task if every guest that it names is on another node.
func backUp(r *api.Request) (any, error) {
	options := r.Params
	onStorage := "/storage/" + options.Or("storage", "local")
	err := cmp.Or(checkRootOnly(r), checkSelection(options), r.Require(onStorage, "Datastore.AllocateSpace"))
	if options.Has("prune-backups") {
		err = cmp.Or(err, r.Require(onStorage, "Datastore.Allocate"))
	}
	vmids := selectedGuests(r)
	for _, vmid := range vmids {
		err = cmp.Or(err, r.Require(acl.GuestPath(vmid), "VM.Backup"))
	}
	switch {
	case err != nil:
		return nil, err
	case len(vmids) == 0 && !options.Bool("all"):
		return "OK", nil
	}
	id := ""
	if len(vmids) == 1 {
		id = strconv.Itoa(vmids[0])
	}
	return r.Fork("vzdump", id, func(t *core.Task) error { return backUpAll(t, vmids, options) }), nil
}

func selectedGuests(r *api.Request) (vmids []int) {
	for _, text := range r.Params.List("vmid") {
		vmid, _ := strconv.Atoi(text)
		if g := r.Cluster.Guests[vmid]; g == nil || g.Node == r.Node.Name {
			vmids = append(vmids, vmid)
		}
	}
	for _, g := range r.Cluster.SortedGuests() {
		inPool := r.Params["pool"] != "" && r.Cluster.Access.GuestPool[g.VMID] == r.Params["pool"]
		inAll := r.Params.Bool("all") && !slices.Contains(r.Params.List("exclude"), g.ID()) && r.Can(acl.GuestPath(g.VMID), "VM.Backup")
		if g.Node == r.Node.Name && (inPool || inAll) {
			vmids = append(vmids, g.VMID)
		}
	}
	return vmids
}

func backUpAll(t *core.Task, vmids []int, options params.Values) (result error) {
	id := options.Or("storage", "local")
	storage, err := t.Cluster.StorageOn(t.Node.Name, id)
	if err != nil {
		return core.Errorf("could not activate storage '%[1]s': %[2]v\ncould not get storage information for '%[1]s': %[2]v", id, err)
	}
	if !storage.Holds("backup") {
		return core.Errorf("could not get storage information for '%[1]s': can't use storage '%[1]s' for backups - wrong content type", id)
	}
	for _, vmid := range vmids {
		if err := backUpGuest(t, vmid, storage, options); err != nil {
			t.Logf("ERROR: Backup of VM %d failed - %v", vmid, err)
			result = core.Errorf("job errors")
		}
	}
	return result
}

func backUpGuest(t *core.Task, vmid int, storage *core.Storage, options params.Values) error {
	g := t.Cluster.Guests[vmid]
	if g == nil {
		return core.Errorf("unable to find VM '%d'", vmid)
	}
	if err := g.CheckLock(); err != nil {
		return err
	}
	backup, err := capture(t.Cluster, g)
	if err != nil {
		return err
	}
	backup.Protected = options.Bool("protected")
	backup.Notes = strings.NewReplacer(
		"{{guestname}}", t.Cluster.CurrentStats(g).Name, "{{vmid}}", g.ID(), "{{node}}", g.Node, "{{cluster}}", core.Name,
	).Replace(options["notes-template"])
	format := "vma" + compressions[options["compress"]]
	if g.Kind == core.LXC {
		format = "tar" + compressions[options["compress"]]
	}
	name := fmt.Sprintf("backup/vzdump-%s-%d-%s.%s", g.Kind, vmid, time.Now().UTC().Format("2006_01_02-15_04_05"), format)
	t.Logf("INFO: creating vzdump archive '%s'", storage.PathOf(name))
	g.Config["lock"] = "backup"
	err = t.Work()
	delete(g.Config, "lock")
	if err != nil {
		return err
	}
	const nominalSize = 1 << 20
	storage.Put(t.Node.Name, &core.Volume{Name: name, Content: "backup", Format: format, Size: nominalSize, Backup: backup})
	return nil
}

// capture leaves out snapshots, pending changes and unused volumes.
func capture(c *core.Cluster, g *core.Guest) (*core.Backup, error) {
	backup := &core.Backup{
		Kind: g.Kind, VMID: g.VMID, Config: maps.Clone(g.Config), RawLines: slices.Clone(g.RawLines),
		Firewall: c.GuestFirewall(g.VMID), Disks: map[string]*core.Volume{},
	}
	maps.DeleteFunc(backup.Config, func(key, _ string) bool { return key == "parent" || strings.HasPrefix(key, "unused") })
	for _, attached := range c.Drivers[g.Kind].Volumes(g.Config) {
		if !attached.Backup || strings.HasPrefix(attached.Source, "/") {
			continue
		}
		volume, err := c.Volume(g.Node, attached.Source)
		if err != nil {
			return nil, err
		}
		saved := *volume
		saved.CopyFrom(volume)
		backup.Disks[attached.Slot] = &saved
	}
	return backup, nil
}
