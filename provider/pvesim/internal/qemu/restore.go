package qemu

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

// restore makes a VM from a backup, or with force overwrites one. The overrides are the request's configuration keys.
func (g authorizer) restore(overrides qemuconf.Config, request params.Values) (any, error) {
	if drives := overrides.Drives(); len(drives) > 0 {
		return nil, core.BadParam(drives[0].Slot, "option conflicts with option 'archive'")
	}
	archive, err := g.volume(request["archive"])
	if err := cmp.Or(g.RequireContent(g.vmid, request["archive"], "backup"), err); err != nil {
		return nil, err
	}
	err = g.CheckOverwritable(core.QEMU, g.vmid, request.Bool("force"))
	v, missing := g.vm(g.vmid)
	if err == nil && missing != nil {
		v, err = g.claim(g.vmid)
	}
	if err != nil {
		return nil, core.Errorf("unable to restore VM %d - %v", g.vmid, err)
	}
	v.Config["lock"] = "create"
	return g.fork("qmrestore", g.vmid, func(a actor) error {
		err := a.exclusively(v.VMID, func() error { return a.unpack(v, archive, overrides, request) })
		delete(v.Config, "lock")
		if err != nil {
			// Unlike a failed creation, this leaves the VM behind, without disks.
			a.logf("error before or during data restore, some or all disks were not completely restored. VM %d state is NOT cleaned up.", v.VMID)
			return err
		}
		if request.Bool("live-restore") {
			request["start"] = "1"
		}
		a.commission(v, request)
		return nil
	}), nil
}

// checkRestorable runs in the task, before anything is overwritten.
func (a actor) checkRestorable(archive *core.Volume, overrides qemuconf.Config, request params.Values) error {
	backup := archive.Backup
	switch {
	case archive.Format == "pbs-ct":
		return core.Errorf("got unexpected backup format '%s'", archive.Format)
	case backup == nil || backup.Kind != core.QEMU:
		return core.Errorf("ERROR: file '%s' does not look like a QemuServer vzdump backup", archive.Path())
	case request.Bool("live-restore") && archive.Storage.Type != core.PBS:
		return core.Errorf("live-restore is only compatible with backup images from a Proxmox Backup Server")
	}
	merged := qemuconf.Config(maps.Clone(backup.Config))
	maps.Copy(merged, overrides)
	if err := cmp.Or(archive.CheckKey(), eachKey(merged, a.bridgeAccess), eachKey(merged, a.hostAccess)); err != nil {
		return err
	}
	for _, drive := range merged.Drives() {
		if backup.Disks[drive.Slot] == nil && !drive.IsCloudInit() {
			continue
		}
		storage, err := a.Cluster.StorageOn(a.Node.Name, restoreStorage(drive, request["storage"]))
		if err != nil {
			return err
		}
		if !storage.Holds("images") {
			return core.Errorf("Content type 'images' is not available on storage '%s'", storage.ID)
		}
		if err := a.needSpace(storage.ID); err != nil {
			return err
		}
	}
	return nil
}

func restoreStorage(drive qemuconf.Drive, requested string) string {
	return cmp.Or(requested, drive.Storage(), "local")
}

func (a actor) unpack(v vm, archive *core.Volume, overrides qemuconf.Config, request params.Values) error {
	if err := a.checkRestorable(archive, overrides, request); err != nil {
		return err
	}
	backup := archive.Backup
	if err := a.freeOverwritten(v, backup); err != nil {
		return err
	}
	v.Config = params.Values{"memory": "128", "lock": "create"}
	v.Pending, v.PendingDelete, v.Snapshots = params.Values{}, map[string]bool{}, nil
	maker, config := &diskMaker{actor: a, vmid: v.VMID}, qemuconf.Config(maps.Clone(backup.Config))
	for _, drive := range config.Drives() {
		if err := maker.restoreDrive(config, drive, backup.Disks[drive.Slot], request["storage"]); err != nil {
			maker.rollBack()
			return err
		}
	}
	if err := a.extract(backup); err != nil {
		maker.rollBack()
		return err
	}
	renewIdentifiers(a.Cluster, config, request.Bool("unique"))
	maps.Copy(config, overrides)
	v.Config = params.Values(config)
	a.rescan(v)
	v.save()
	if backup.Firewall != nil {
		a.Cluster.SetGuestFirewall(v.VMID, backup.Firewall)
	}
	return nil
}

// extract takes the task's time, and reports progress.
func (a actor) extract(backup *core.Backup) error {
	const steps = 4
	started := time.Now()
	for step := int64(1); step <= steps; step++ {
		if err := a.work(1.0 / steps); err != nil {
			return err
		}
		a.logf("progress %d%% (read %d bytes, duration %d sec)",
			100*step/steps, backup.DiskBytes()*step/steps, int(time.Since(started).Seconds()))
	}
	return nil
}

// rescan records as unused every volume that has the VM's id in its name and is in none of its slots.
func (a actor) rescan(v vm) {
	a.logf("rescan volumes...")
	for _, id := range a.imagesOf(v.VMID) {
		if !v.inUse(qemuconf.Drive{File: id}) && !strings.Contains(id, "-state-") && !(qemuconf.Drive{File: id}).IsCloudInit() {
			a.logf("VM %d add unreferenced volume '%s' as '%s' to config", v.VMID, id, v.keepUnused(id))
		}
	}
}

// freeOverwritten destroys the VM's own volumes in the slots that the backup fills.
func (a actor) freeOverwritten(v vm, backup *core.Backup) (err error) {
	for _, drive := range v.allVolumes() {
		if !drive.IsRemovable() && a.owns(v, drive) && (backup.Disks[drive.Slot] != nil || drive.IsCloudInit()) {
			err = cmp.Or(err, a.free(drive.File))
		}
	}
	for _, id := range v.memoryVolumes() {
		err = cmp.Or(err, a.free(id))
	}
	return err
}

// restoreDrive puts a saved disk into a new volume of the VM's own, whoever owned the original.
func (m *diskMaker) restoreDrive(config qemuconf.Config, drive qemuconf.Drive, saved *core.Volume, storageName string) error {
	if drive.Options["backup"] == "0" {
		// Proxmox comments the line out, which makes it a part of the description.
		config["description"] = strings.TrimLeft(config["description"]+"\n"+drive.Slot+": "+config[drive.Slot], "\n")
		delete(config, drive.Slot)
		return nil
	}
	if saved == nil && !drive.IsCloudInit() {
		return nil
	}
	storage, err := m.usableImageStorage(m.Node.Name, restoreStorage(drive, storageName))
	if err != nil {
		return err
	}
	image := cloudInitImage(m.vmid, formatOn(storage, "qcow2"))
	if saved != nil {
		image = core.Image{VMID: m.vmid, Format: formatOn(storage, saved.Format), Size: saved.Size}
	}
	volume, err := m.allocate(storage.ID, image)
	if err != nil {
		return err
	}
	m.logf("new volume ID is '%s'", volume.ID())
	if saved != nil {
		volume.CopyFrom(saved)
		if config.IsTemplate() {
			volume.MakeBase()
		}
	}
	config[drive.Slot] = drive.WithVolume(volume.ID(), drive.Options["size"]).String()
	return nil
}

// renewIdentifiers always changes the generation id. MACs and the SMBIOS UUID change only if the copy is to be unique.
func renewIdentifiers(c *core.Cluster, config qemuconf.Config, unique bool) {
	if config.Has("vmgenid") && config["vmgenid"] != "0" {
		config["vmgenid"] = uuid.NewString()
	}
	if !unique {
		return
	}
	for _, slot := range config.Slots("net") {
		nic := qemuconf.ParseNIC(config[slot])
		nic["macaddr"] = c.RandomMAC()
		config[slot] = qemuconf.FormatNIC(nic)
	}
	if !config.Has("smbios1") {
		return
	}
	smbios := qemuconf.Split(config["smbios1"], "")
	smbios["uuid"] = uuid.NewString()
	config["smbios1"] = smbios.Join("")
}
