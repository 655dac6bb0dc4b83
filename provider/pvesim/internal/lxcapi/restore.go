package lxcapi

import (
	"maps"
	"slices"
	"strconv"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// restore makes a container from a backup, or with force overwrites one.
func (c creation) restore() (any, error) {
	vmid, id := c.VMID(), c.Params["ostemplate"]
	archive, missing := c.Cluster.Volume(c.Node.Name, id)
	err := firstOf(c.CheckOverwritable(core.LXC, vmid, c.Params.Bool("force")), c.RequirePool(c.Params["pool"]),
		c.RequireOnGuest(vmid, c.Params["pool"], "VM.Allocate"), requireContent(c.Proc, vmid, id, "backup"), missing)
	if err != nil {
		return nil, err
	}
	backup := archive.Backup
	if backup == nil || backup.Kind != core.LXC {
		return nil, core.Errorf("ERROR: file '%s' does not look like a container backup", archive.Path())
	}
	allowed := access{Proc: c.Proc, vmid: vmid, pool: c.Params["pool"], unprivileged: backup.Config.Bool("unprivileged")}
	if err := firstOf(allowed.require(c.settings), c.planRestoredDisks(backup)); err != nil {
		return nil, err
	}
	g := c.Cluster.Guests[vmid]
	isNew := g == nil
	if isNew {
		if g, err = c.Cluster.AddGuest(core.LXC, vmid, c.Node.Name); err != nil {
			return nil, err
		}
	}
	g.Config["lock"] = "create"
	return forkLocked(c.Request, "vzrestore", func(t *core.Task, g *core.Guest) error {
		if err := c.unpack(t, g, backup); err != nil {
			delete(g.Config, "lock")
			if isNew {
				delete(t.Cluster.Guests, vmid)
			}
			return core.Errorf("unable to restore CT %d - %v", vmid, err)
		}
		t.Cluster.JoinPool(vmid, c.Params["pool"])
		if c.Params.Bool("start") {
			return start(t, g, false)
		}
		return nil
	}), nil
}

// planRestoredDisks takes the request's mounts if it has a rootfs. Otherwise each of the backup's is made anew, even one left out of it.
func (c creation) planRestoredDisks(backup *core.Backup) error {
	if c.settings.Has("rootfs") {
		return c.takeDisks()
	}
	for _, key := range mounts(backup.Config) {
		mount := options(key, backup.Config[key])
		if mountType(mount["volume"]) == volumeMount {
			bytes, _ := params.ParseSize(mount.Take("size"))
			mount["volume"] = c.Params.Or("storage", "local") + ":" + strconv.FormatFloat(float64(bytes)/(1<<30), 'f', -1, 64)
		}
		c.disks[key] = printOptions(key, mount)
	}
	return c.checkDiskStorages()
}

func (c creation) unpack(t *core.Task, g *core.Guest, backup *core.Backup) error {
	if err := t.Work(); err != nil {
		return err
	}
	if err := freeVolumes(t, g, false); err != nil {
		return err
	}
	config := maps.Clone(backup.Config)
	maps.DeleteFunc(config, func(key, _ string) bool { return isMount(key) })
	var made []*core.Volume
	for _, key := range mounts(c.disks) {
		volume, value, err := allocateMount(t.Proc, g.VMID, key, c.disks[key])
		if err != nil {
			freeAll(t, made)
			return err
		}
		config[key] = value
		if volume == nil {
			continue
		}
		made = append(made, volume)
		if saved := backup.Disks[key]; saved != nil {
			volume.CopyFrom(saved)
		}
	}
	if c.Params.Bool("unique") {
		renewMACs(config)
	}
	g.Config, g.RawLines, g.Snapshots = config, slices.Clone(backup.RawLines), nil
	g.Pending, g.PendingDelete = params.Values{}, map[string]bool{}
	if backup.Firewall != nil {
		t.Cluster.SetGuestFirewall(g.VMID, backup.Firewall)
	}
	if err := queue(t.Proc, g, c.settings, nil, nil); err != nil {
		return err
	}
	applyAllPending(t, g)
	return nil
}

func renewMACs(config params.Values) {
	for _, key := range slots(config, "net") {
		nic := options(key, config[key])
		nic["hwaddr"] = core.RandomMAC()
		config[key] = printOptions(key, nic)
	}
}
