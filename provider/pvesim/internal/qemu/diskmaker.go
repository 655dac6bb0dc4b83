package qemu

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

const (
	cloudInitSize    = 4 << 20
	tpmStateSize     = 4 << 20
	physicalDiskSize = 1 << 40
	importWait       = 30 * time.Second
)

// diskMaker makes the volumes of one VM, and can take them back.
type diskMaker struct {
	actor
	vmid     int
	template bool
	made     []*core.Volume
}

func (m *diskMaker) rollBack() {
	for _, volume := range m.made {
		if err := m.Free(volume); err != nil {
			m.logf("%v", err)
		}
	}
}

func (m *diskMaker) allocate(storageName string, image core.Image) (*core.Volume, error) {
	storage, err := m.Cluster.StorageOn(m.Node.Name, storageName)
	if err != nil {
		return nil, err
	}
	volume, err := m.Allocate(storage, image)
	if err != nil {
		return nil, err
	}
	m.made = append(m.made, volume)
	switch {
	case volume.Format == "qcow2":
		m.logf("Formatting '%s', fmt=qcow2 cluster_size=65536 extended_l2=off preallocation=metadata compression_type=zlib "+
			"size=%d lazy_refcounts=off refcount_bits=16", volume.Path(), volume.Size)
	case storage.IsFileBased():
		m.logf("Formatting '%s', fmt=%s size=%d preallocation=off", volume.Path(), volume.Format, volume.Size)
	case storage.Type == core.LVMThin, storage.Type == core.LVM:
		m.logf("  Logical volume %q created.", volume.Name)
	}
	return volume, nil
}

func asksForCloudInit(drive qemuconf.Drive) bool { return drive.File == drive.Storage()+":cloudinit" }

func cloudInitImage(vmid int, format string) core.Image {
	return core.Image{VMID: vmid, Format: format, Size: cloudInitSize, Name: fmt.Sprintf("vm-%d-cloudinit", vmid)}
}

// firmwareSize returns the fixed size of an EFI or TPM disk, and 0 for other drives.
func firmwareSize(drive qemuconf.Drive) int64 {
	switch {
	case drive.Slot == "tpmstate0":
		return tpmStateSize
	case drive.Slot != "efidisk0":
		return 0
	case drive.Options["efitype"] == "4m":
		return 528 << 10
	}
	return 128 << 10
}

// attach turns a requested drive into the one that is stored, making its volume if need be.
func (m *diskMaker) attach(drive qemuconf.Drive, siblings ...qemuconf.Config) (qemuconf.Drive, error) {
	for _, config := range siblings {
		if other, has := config.CloudInitDrive(); has && drive.IsCloudInit() && other.Slot != drive.Slot {
			return drive, core.Errorf("%s - cloud-init drive is already attached at '%s'", drive.Slot, other.Slot)
		}
	}
	var build func(qemuconf.Drive) (qemuconf.Drive, error)
	switch _, _, isNew := drive.Allocation(); {
	case drive.IsEmpty():
		delete(drive.Options, "size")
		return drive, nil
	case asksForCloudInit(drive):
		build = m.newCloudInitDrive
	case drive.Options["import-from"] != "":
		build = m.importDisk
	case isNew:
		build = m.newDisk
	default:
		return m.existing(drive)
	}
	drive, err := build(drive)
	if err == nil {
		m.logf("%s: successfully created disk '%s'", drive.Slot, drive)
	}
	return drive, err
}

func (m *diskMaker) existing(drive qemuconf.Drive) (qemuconf.Drive, error) {
	if drive.IsPath() {
		drive.Options["size"] = params.FormatSize(physicalDiskSize)
		return drive, nil
	}
	volume, err := m.volume(drive.File)
	switch format := drive.Options["format"]; {
	case err != nil:
		return drive, err
	case format != "" && format != volume.Format:
		return drive, core.Errorf("drive '%s' - volume '%s' - 'format=%s' option different from storage format '%s'",
			drive.Slot, drive.File, format, volume.Format)
	case volume.Size == 0:
		return drive, core.Errorf("volume %s does not exist", drive.File)
	}
	drive.Options["size"] = params.FormatSize(volume.Size)
	return drive, nil
}

func (m *diskMaker) newCloudInitDrive(drive qemuconf.Drive) (qemuconf.Drive, error) {
	storage, err := m.Cluster.Storage(drive.Storage())
	if err != nil {
		return drive, err
	}
	format := formatOn(storage, "qcow2")
	volume, err := m.allocate(storage.ID, cloudInitImage(m.vmid, cmp.Or(drive.Options["format"], format)))
	if err != nil {
		return drive, err
	}
	drive.Options["media"] = "cdrom"
	return drive.WithVolume(volume.ID(), ""), nil
}

func (m *diskMaker) newDisk(drive qemuconf.Drive) (qemuconf.Drive, error) {
	storage, size, _ := drive.Allocation()
	size = cmp.Or(firmwareSize(drive), size)
	format := drive.Options["format"]
	if drive.Slot == "tpmstate0" {
		format = cmp.Or(format, "raw")
	}
	volume, err := m.allocate(storage, core.Image{VMID: m.vmid, Format: format, Size: size})
	if err != nil {
		return drive, err
	}
	if drive.Slot == "efidisk0" {
		size = volume.Size
		if drive.Options["efitype"] == "4m" && drive.Options["pre-enrolled-keys"] == "1" && hasRecentFirmware(m.Cluster) {
			drive.Options["ms-cert"] = "2023k"
		}
	}
	if m.template {
		volume.MakeBase()
	}
	return drive.WithVolume(volume.ID(), params.FormatSize(size)), nil
}

// hasRecentFirmware reports whether OVMF comes with Microsoft's certificates of 2023. The recorded node's does not.
func hasRecentFirmware(c *core.Cluster) bool {
	return c.Version.AtLeast(9, 1) && c.Preset != core.PresetRecorded
}

func (m *diskMaker) importDisk(drive qemuconf.Drive) (qemuconf.Drive, error) {
	from := drive.Options["import-from"]
	source, err := m.importSource(from)
	if err != nil {
		return drive, err
	}
	job := copyJob{drive: drive, source: source, storage: drive.Storage(), format: drive.Options["format"], operation: "clone"}
	if strings.HasPrefix(from, "/") {
		job.format = cmp.Or(job.format, "raw")
	}
	copied := drive
	run := func() (err error) { copied, err = m.copyDisk(job); return err }
	if source.VMID == 0 || source.VMID == m.vmid {
		err = run()
	} else {
		err = m.holding(source.VMID, core.Shared, importWait, run)
	}
	if err != nil {
		return drive, core.Errorf("cannot import from '%s' - %v", from, err)
	}
	return copied, nil
}

func (m *diskMaker) importSource(from string) (*core.Volume, error) {
	if strings.HasPrefix(from, "/") {
		if storage, name, found := m.Cluster.NameAt(m.Node.Name, from); found && storage.Volume(m.Node.Name, name) != nil {
			return storage.Volume(m.Node.Name, name), nil
		}
		return nil, core.Errorf("unable to find file '%s'", from)
	}
	id, name, _ := strings.Cut(from, ":")
	storage, err := m.Cluster.StorageOn(m.Node.Name, id)
	if err != nil {
		return nil, err
	}
	if archive, _, isMember := strings.Cut(name, ".ova/"); isMember {
		name = archive + ".ova"
	}
	source := storage.Volume(m.Node.Name, name)
	if source == nil {
		return nil, core.Errorf("failed to stat '%s'", storage.PathOf(name))
	}
	switch owner := m.Cluster.Guests[source.VMID]; {
	case qemuconf.Drive{File: from}.IsCloudInit():
		return nil, core.Errorf("cannot import from '%s' - cannot import from cloudinit disk", from)
	case owner != nil && owner.Node != m.Node.Name:
		return nil, core.Errorf("cannot import from '%s' - owner VM %d not on local node", from, owner.VMID)
	}
	return source, nil
}
