package lxcapi

import (
	"maps"
	"slices"
	"strconv"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// restore makes a container from a backup, or with force overwrites one. The archive is not opened before the task.
func (c creation) restore() (any, error) {
	if err := c.authorizeRestore(); err != nil {
		return nil, err
	}
	ownMounts := len(mounts(c.settings)) > 0
	if err := c.takeDisks(); err != nil {
		return nil, err
	}
	g, isNew := c.Cluster.Guests[c.VMID()], false
	if g == nil {
		isNew = true
		g, _ = c.Cluster.AddGuest(core.LXC, c.VMID(), c.Node.Name)
	}
	g.Config["lock"] = "create"
	return c.Fork("vzrestore", g.ID(), func(t *core.Task) error {
		err := locked(t.Proc, g.VMID, func(*core.Guest) error {
			backup, err := c.openArchive(t, !isNew && !g.Config.Bool("unprivileged"))
			if err == nil && !ownMounts {
				err = c.planRestoredDisks(backup)
			}
			if err != nil {
				return err
			}
			// From here on a failure loses the container that is being overwritten.
			isNew = true
			return c.unpack(t, g, backup)
		})
		if err == nil {
			return c.commission(t, g)
		}
		delete(g.Config, "lock")
		if isNew {
			delete(t.Cluster.Guests, g.VMID)
		}
		return core.Errorf("unable to restore CT %d - %v", g.VMID, err)
	}), nil
}

func (c creation) authorizeRestore() error {
	vmid, pool, force := c.VMID(), c.Params["pool"], c.Params.Bool("force")
	if c.Params.Bool("ha-managed") && !c.Can("/", "Sys.Console") {
		return c.Require("/", "Sys.Console")
	}
	if err := firstOf(c.CheckOverwritable(core.LXC, vmid, force), c.RequirePool(pool)); err != nil {
		return err
	}
	if c.RequireOnGuest(vmid, pool, "VM.Allocate") != nil && !c.MayOverwrite(core.LXC, vmid, force) {
		return core.Forbidden("")
	}
	// The backup's own setting is not known yet, so features need unprivileged in the request.
	allowed := access{Proc: c.Proc, vmid: vmid, pool: pool, unprivileged: c.Params.Bool("unprivileged")}
	return firstOf(allowed.require(c.settings), c.RequireContent(vmid, c.Params["ostemplate"], "backup"))
}

// openArchive fails unless the caller may have the container that the backup describes.
func (c creation) openArchive(t *core.Task, wasPrivileged bool) (*core.Backup, error) {
	t.Logf("recovering backed-up configuration from '%s'", c.Params["ostemplate"])
	archive, err := t.Cluster.Volume(t.Node.Name, c.Params["ostemplate"])
	if err != nil {
		return nil, err
	}
	backup := archive.Backup
	if backup == nil || backup.Kind != core.LXC {
		return nil, core.Errorf("ERROR: archive contains no configuration file")
	}
	err = archive.CheckKey()
	for _, key := range slots(backup.Config, "net") {
		if !c.settings.Has(key) {
			err = firstOf(err, requireNIC(t.Proc, key, backup.Config[key]))
		}
	}
	if !c.restoresUnprivileged(backup) && !wasPrivileged && t.Cluster.Version.AtLeast(9, 0) {
		err = firstOf(err, t.Require("/", "Sys.Modify"))
	}
	return backup, err
}

func (c creation) restoresUnprivileged(backup *core.Backup) bool {
	return c.Params.BoolOr("unprivileged", backup.Config.Bool("unprivileged"))
}

// planRestoredDisks makes each of the backup's mounts anew, even one whose files were left out of it.
func (c creation) planRestoredDisks(backup *core.Backup) error {
	for _, key := range mounts(backup.Config) {
		mount := options(key, backup.Config[key])
		switch kind := mountType(mount["volume"]); {
		case kind == volumeMount:
			bytes, _ := params.ParseSize(mount.Take("size"))
			mount["volume"] = c.Params.Or("storage", "local") + ":" + strconv.FormatFloat(float64(bytes)/(1<<30), 'f', -1, 64)
		case key == "rootfs":
			return core.Errorf("restoring rootfs to %s mount is only possible by specifying -rootfs manually!", kind)
		case !c.IsRoot():
			return core.Errorf("restoring '%s' to %s mount is only possible for root", key, kind)
		}
		c.disks[key] = printOptions(key, mount)
	}
	return nil
}

// unpack makes the new volumes before it frees those of a container that it overwrites. On failure it leaves none behind.
func (c creation) unpack(t *core.Task, g *core.Guest, backup *core.Backup) (err error) {
	var made []*core.Volume
	defer func() {
		if err != nil {
			freeAll(t, made)
		}
	}()
	config := maps.Clone(backup.Config)
	maps.DeleteFunc(config, func(key, _ string) bool { return isMount(key) || key == "unprivileged" })
	for _, key := range mounts(c.disks) {
		volume, value, err := allocateMount(t.Proc, g.VMID, key, c.disks[key])
		if err != nil {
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
		if config.Bool("template") {
			volume.MakeBase()
			repoint(config, key, volume)
		}
	}
	if err := freeVolumes(t, g, false); err != nil {
		return err
	}
	t.Logf("restoring '%s' now..", c.Params["ostemplate"])
	if err := t.Work(); err != nil {
		return err
	}
	if backup.Firewall != nil {
		t.Cluster.SetGuestFirewall(g.VMID, backup.Firewall)
	}
	return c.merge(t, g, config, backup)
}

// merge gives the container the restored configuration, with the request's settings over it.
func (c creation) merge(t *core.Task, g *core.Guest, config params.Values, backup *core.Backup) error {
	t.Logf("merging backed-up and given configuration..")
	if c.restoresUnprivileged(backup) {
		config["unprivileged"] = "1"
	}
	if c.Params.Bool("unique") {
		renewMACs(c.Cluster, config)
		// The backup's NICs, with new addresses, then win over those in the request.
		for _, key := range slots(config, "net") {
			delete(c.settings, key)
		}
	}
	g.Config, g.RawLines, g.Snapshots = config, slices.Clone(backup.RawLines), nil
	g.Pending, g.PendingDelete = params.Values{}, map[string]bool{}
	if len(g.RawLines) > 0 && !c.IsRoot() {
		t.Warnf("skipping custom lxc options, restore manually as root:")
		for _, line := range g.RawLines {
			t.Logf("%s: %s", line[0], line[1])
		}
		g.RawLines = nil
	}
	if err := queue(t.Proc, g, c.settings, nil, nil); err != nil {
		return err
	}
	applyAllPending(t, g)
	return nil
}

func renewMACs(c *core.Cluster, config params.Values) {
	for _, key := range slots(config, "net") {
		nic := options(key, config[key])
		nic["hwaddr"] = c.RandomMAC()
		config[key] = printOptions(key, nic)
	}
}
