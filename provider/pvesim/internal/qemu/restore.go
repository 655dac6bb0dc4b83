package qemu

import (
	"cmp"
	"maps"
	"strings"

	"github.com/google/uuid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

// restore makes a VM from a backup, or with force overwrites one. The overrides are the request's configuration keys.
func (g authorizer) restore(overrides qemuconf.Config, request params.Values) (any, error) {
	if drives := overrides.Drives(); len(drives) > 0 {
		return nil, core.BadParam("archive", "option conflicts with other options (%s)", drives[0].Slot)
	}
	archive, err := g.volume(request["archive"])
	if err := cmp.Or(g.RequireVolume(g.vmid, request["archive"]), err); err != nil {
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
		switch {
		case err != nil && missing != nil:
			delete(a.Cluster.Guests, v.VMID)
		case err == nil:
			a.Cluster.JoinPool(v.VMID, request["pool"])
			if request.Bool("start") {
				a.requestStart(v.VMID, false)
			}
		}
		return err
	}), nil
}

func (a actor) unpack(v vm, archive *core.Volume, overrides qemuconf.Config, request params.Values) error {
	backup := archive.Backup
	if backup == nil || backup.Kind != core.QEMU {
		return core.Errorf("ERROR: file '%s' does not look like a QemuServer vzdump backup", archive.Path())
	}
	if err := a.work(1); err != nil {
		return err
	}
	kept, err := a.freeOverwritten(v, backup)
	if err != nil {
		return err
	}
	maker, config := &diskMaker{actor: a, vmid: v.VMID}, qemuconf.Config(maps.Clone(backup.Config))
	for _, drive := range config.Drives() {
		if err := maker.restoreDrive(config, drive, backup.Disks[drive.Slot], request["storage"]); err != nil {
			maker.rollBack()
			return err
		}
	}
	renewIdentifiers(config, request.Bool("unique"))
	maps.Copy(config, overrides)
	v.Config, v.Pending, v.PendingDelete, v.Snapshots = params.Values(config), params.Values{}, map[string]bool{}, nil
	for _, id := range kept {
		v.keepUnused(id)
	}
	v.save()
	if backup.Firewall != nil {
		a.Cluster.SetGuestFirewall(v.VMID, backup.Firewall)
	}
	return nil
}

// freeOverwritten destroys the VM's own volumes in the slots that the backup fills. It returns the rest of its own.
func (a actor) freeOverwritten(v vm, backup *core.Backup) (kept []string, err error) {
	for _, drive := range v.allVolumes() {
		switch {
		case drive.IsRemovable() || !a.owns(v, drive):
		case backup.Disks[drive.Slot] != nil, drive.IsCloudInit():
			err = cmp.Or(err, a.free(drive.File))
		default:
			kept = append(kept, drive.File)
		}
	}
	for _, id := range v.memoryVolumes() {
		err = cmp.Or(err, a.free(id))
	}
	return kept, err
}

// restoreDrive puts a saved disk into a new volume of the VM's own, whoever owned the original.
func (m *diskMaker) restoreDrive(config qemuconf.Config, drive qemuconf.Drive, saved *core.Volume, storageName string) error {
	if drive.IsRemovable() || drive.IsPath() {
		return nil
	}
	if saved == nil && !drive.IsCloudInit() {
		// Proxmox comments the line out, which makes it a part of the description.
		config["description"] = strings.TrimLeft(config["description"]+"\n"+drive.Slot+": "+config[drive.Slot], "\n")
		delete(config, drive.Slot)
		return nil
	}
	storage, err := m.usableImageStorage(m.Node.Name, cmp.Or(storageName, drive.Storage()))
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
func renewIdentifiers(config qemuconf.Config, unique bool) {
	if config.Has("vmgenid") && config["vmgenid"] != "0" {
		config["vmgenid"] = uuid.NewString()
	}
	if !unique {
		return
	}
	for _, slot := range config.Slots("net") {
		nic := qemuconf.ParseNIC(config[slot])
		nic["macaddr"] = core.RandomMAC()
		config[slot] = qemuconf.FormatNIC(nic)
	}
	smbios := qemuconf.Split(config["smbios1"], "")
	smbios["uuid"] = uuid.NewString()
	config["smbios1"] = smbios.Join("")
}
