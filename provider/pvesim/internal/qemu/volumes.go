package qemu

import (
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

func (a actor) parseVolume(id string) (core.VolumeName, error) {
	storageName, name, _ := strings.Cut(id, ":")
	storage, err := a.Cluster.Storage(storageName)
	if err != nil {
		return core.VolumeName{}, err
	}
	return storage.ParseName(name)
}

func (a actor) volume(id string) (*core.Volume, error) { return a.Cluster.Volume(a.Node.Name, id) }

// imageStorage returns a storage that a request names for new disks.
func (a actor) imageStorage(id string) (*core.Storage, error) {
	storage, err := a.Cluster.Storage(id)
	if err == nil && !storage.Holds("images") {
		return nil, core.BadParam("storage", "storage '%s' does not support vm images", id)
	}
	return storage, err
}

// usableImageStorage is imageStorage for a storage that must be enabled on a node.
func (a actor) usableImageStorage(node, id string) (*core.Storage, error) {
	if _, err := a.Cluster.StorageOn(node, id); err != nil {
		return nil, err
	}
	return a.imageStorage(id)
}

func (a actor) owns(v vm, drive qemuconf.Drive) bool {
	if drive.Storage() == "" {
		return false
	}
	name, err := a.parseVolume(drive.File)
	return err == nil && name.VMID == v.VMID
}

// free destroys a volume, if it still exists.
func (a actor) free(id string) error {
	if _, err := a.Cluster.StorageOn(a.Node.Name, qemuconf.Drive{File: id}.Storage()); err != nil {
		return err
	}
	if volume, _ := a.volume(id); volume != nil {
		return a.Free(volume)
	}
	return nil
}

// inUse reports whether another slot or a snapshot has the drive's volume.
func (v vm) inUse(drive qemuconf.Drive) bool {
	others := slices.DeleteFunc(v.current().Drives(), func(other qemuconf.Drive) bool { return other.Slot == drive.Slot })
	others = append(others, v.snapshotDrives()...)
	return slices.ContainsFunc(others, func(other qemuconf.Drive) bool { return other.File == drive.File && !other.IsCDROM() })
}

// keepUnused records a volume in the first free unused slot, and returns that.
func (v vm) keepUnused(id string) string {
	if i := slices.IndexFunc(qemuconf.UnusedSlots, func(slot string) bool { return v.Config[slot] == id }); i >= 0 {
		return qemuconf.UnusedSlots[i]
	}
	for _, slot := range qemuconf.UnusedSlots {
		if !v.Config.Has(slot) {
			v.Config[slot] = id
			return slot
		}
	}
	return ""
}

// detach deals with the volume of a drive that leaves its slot.
func (a actor) detach(v vm, drive qemuconf.Drive) {
	switch {
	case drive.IsCloudInit():
		if err := a.free(drive.File); err != nil {
			a.logf("%v", err)
		}
		clear(v.outdated)
	case !drive.IsCDROM() && a.owns(v, drive):
		v.keepUnused(drive.File)
	}
}

// discard destroys the volume of a drive, if it is the VM's own.
func (a actor) discard(v vm, drive qemuconf.Drive) error {
	if drive.IsRemovable() || !a.owns(v, drive) {
		return nil
	}
	if err := a.needSpace(drive.Storage()); err != nil {
		return err
	}
	if v.inUse(drive) {
		return core.Errorf("unable to delete '%s' - volume is still in use (snapshot?)", drive.File)
	}
	return a.free(drive.File)
}
