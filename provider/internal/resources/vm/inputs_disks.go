package vm

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// Disk is a disk of a VM: its own (storage and size), an existing volume (volumeId) or a device of the node (hostPath).
type Disk struct {
	Storage               *string         `pulumi:"storage,optional"`
	Size                  *string         `pulumi:"size,optional" number:"ok"`
	ImportFrom            *string         `pulumi:"importFrom,optional"`
	Format                *DiskFormat     `pulumi:"format,optional"`
	VolumeID              *string         `pulumi:"volumeId,optional"`
	HostPath              *string         `pulumi:"hostPath,optional"`
	Cache                 *DiskCache      `pulumi:"cache,optional" pve:"/cache" default:"none"`
	Aio                   *DiskAio        `pulumi:"aio,optional" pve:"/aio"`
	Discard               *bool           `pulumi:"discard,optional" pve:"/discard" as:"discard" default:"ignore"`
	Iothread              *bool           `pulumi:"iothread,optional" pve:"/iothread" default:"0" only:"scsi,virtio"`
	Ssd                   *bool           `pulumi:"ssd,optional" pve:"/ssd" default:"0" only:"ide,sata,scsi"`
	Backup                *bool           `pulumi:"backup,optional" pve:"/backup" default:"1"`
	Replicate             *bool           `pulumi:"replicate,optional" pve:"/replicate" default:"1"`
	ReadOnly              *bool           `pulumi:"readOnly,optional" pve:"/ro" default:"0" only:"scsi,virtio"`
	Shared                *bool           `pulumi:"shared,optional" pve:"/shared" default:"0"`
	Snapshot              *bool           `pulumi:"snapshot,optional" pve:"/snapshot" default:"0"`
	DetectZeroes          *bool           `pulumi:"detectZeroes,optional" pve:"/detect_zeroes" default:"1"`
	Queues                *int            `pulumi:"queues,optional" pve:"/queues" range:"2.." only:"scsi"`
	SCSIBlock             *bool           `pulumi:"scsiBlock,optional" pve:"/scsiblock" default:"0" only:"scsi"`
	ReadError             *DiskReadError  `pulumi:"readError,optional" pve:"/rerror"`
	WriteError            *DiskWriteError `pulumi:"writeError,optional" pve:"/werror"`
	Serial                *string         `pulumi:"serial,optional" pve:"/serial" as:"serial"`
	Wwn                   *string         `pulumi:"wwn,optional" pve:"/wwn" match:"0x[0-9a-fA-F]{16}" only:"ide,sata,scsi"`
	Model                 *string         `pulumi:"model,optional" pve:"/model" as:"model" only:"ide"`
	Vendor                *string         `pulumi:"vendor,optional" pve:"/vendor" match:"[\\w -]{1,8}" only:"scsi"`
	Product               *string         `pulumi:"product,optional" pve:"/product" match:"[\\w -]{1,16}" only:"scsi"`
	Mbps                  *float64        `pulumi:"mbps,optional" pve:"/mbps" range:"0.."`
	MbpsBurst             *float64        `pulumi:"mbpsBurst,optional" pve:"/mbps_max" range:"0.."`
	MbpsBurstSeconds      *int            `pulumi:"mbpsBurstSeconds,optional" pve:"/bps_max_length" range:"1.."`
	IOPS                  *int            `pulumi:"iops,optional" pve:"/iops" range:"0.."`
	IOPSBurst             *int            `pulumi:"iopsBurst,optional" pve:"/iops_max" range:"0.."`
	IOPSBurstSeconds      *int            `pulumi:"iopsBurstSeconds,optional" pve:"/iops_max_length" range:"1.."`
	MbpsRead              *float64        `pulumi:"mbpsRead,optional" pve:"/mbps_rd" range:"0.."`
	MbpsReadBurst         *float64        `pulumi:"mbpsReadBurst,optional" pve:"/mbps_rd_max" range:"0.."`
	MbpsReadBurstSeconds  *int            `pulumi:"mbpsReadBurstSeconds,optional" pve:"/bps_rd_max_length" range:"1.."`
	IOPSRead              *int            `pulumi:"iopsRead,optional" pve:"/iops_rd" range:"0.."`
	IOPSReadBurst         *int            `pulumi:"iopsReadBurst,optional" pve:"/iops_rd_max" range:"0.."`
	IOPSReadBurstSeconds  *int            `pulumi:"iopsReadBurstSeconds,optional" pve:"/iops_rd_max_length" range:"1.."`
	MbpsWrite             *float64        `pulumi:"mbpsWrite,optional" pve:"/mbps_wr" range:"0.."`
	MbpsWriteBurst        *float64        `pulumi:"mbpsWriteBurst,optional" pve:"/mbps_wr_max" range:"0.."`
	MbpsWriteBurstSeconds *int            `pulumi:"mbpsWriteBurstSeconds,optional" pve:"/bps_wr_max_length" range:"1.."`
	IOPSWrite             *int            `pulumi:"iopsWrite,optional" pve:"/iops_wr" range:"0.."`
	IOPSWriteBurst        *int            `pulumi:"iopsWriteBurst,optional" pve:"/iops_wr_max" range:"0.."`
	IOPSWriteBurstSeconds *int            `pulumi:"iopsWriteBurstSeconds,optional" pve:"/iops_wr_max_length" range:"1.."`
}

// Annotate describes the fields.
func (d *Disk) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmDisk")
	a.Describe(d, "A disk of a VM: its own (storage and size), an existing volume (volumeId) or a device of the node (hostPath).")
	a.Describe(&d.Storage, "The storage that holds the disk. Changing it moves the disk, live if the VM runs. "+
		"Needed for a new disk; an inherited one stays where it is by default.")
	a.Describe(&d.Size, "The size, such as \"20G\" or \"512M\"; a bare number means GiB. A disk can grow but never shrink. "+
		"Needed for a new empty disk; default: the size of the image or inherited disk.")
	a.Describe(&d.ImportFrom, "Volume id of an image to fill a new disk from. Used at creation only. Default: an empty disk.")
	a.Describe(&d.Format, "The file format on a storage that has a choice. Changing it converts the disk. Default: the storage's.")
	a.Describe(&d.VolumeID, "An existing volume to attach, such as that of a Volume resource. "+
		"One that belongs to another VMID outlives this VM. Default: none.")
	a.Describe(&d.HostPath, "A block device of the node, such as \"/dev/disk/by-id/ata-X\". It is never resized, moved or deleted. "+
		"Needs root@pam or SSH. Default: none.")
	a.Describe(&d.Cache, "The cache mode. Default: none.")
	a.Describe(&d.Aio, "The kind of asynchronous I/O. Default: io_uring where the storage allows it.")
	a.Describe(&d.Discard, "Whether space that the guest trims goes back to the storage. Default: false.")
	a.Describe(&d.Iothread, "Whether the disk has its own I/O thread; on scsi that needs virtio-scsi-single. Default: false.")
	a.Describe(&d.Ssd, "Whether the guest sees a solid-state disk. Default: false.")
	a.Describe(&d.Backup, "Whether backups include the disk. Default: true.")
	a.Describe(&d.Replicate, "Whether replication jobs include the disk. Default: true.")
	a.Describe(&d.ReadOnly, "Whether the guest cannot write to the disk. Default: false.")
	a.Describe(&d.Shared, "Tells Proxmox that every node has this local volume or device. Default: false.")
	a.Describe(&d.Snapshot, "Whether writes are thrown away when the VM stops. Default: false.")
	a.Describe(&d.DetectZeroes, "Whether writes of zeroes are optimised. Default: true.")
	a.Describe(&d.Queues, "The number of queues. Default: QEMU's.")
	a.Describe(&d.SCSIBlock, "Whether SCSI commands pass through to the node's device. Default: false.")
	a.Describe(&d.ReadError, "What a read error does. Default: report.")
	a.Describe(&d.WriteError, "What a write error does. Default: enospc.")
	a.Describe(&d.Serial, "The serial number that the guest sees, up to 20 bytes. Default: none.")
	a.Describe(&d.Wwn, "The world-wide name: 0x and 16 hex digits. Default: none.")
	a.Describe(&d.Model, "The model name that the guest sees, up to 40 bytes. Default: QEMU's.")
	a.Describe(&d.Vendor, "The vendor name that the guest sees, up to 8 bytes. Default: QEMU's.")
	a.Describe(&d.Product, "The product name that the guest sees, up to 16 bytes. Default: QEMU's.")
	a.Describe(&d.Mbps, "Limit of reads and writes together in MB/s. Default: none.")
	a.Describe(&d.MbpsBurst, "Limit of reads and writes together in MB/s during a burst. Default: none.")
	a.Describe(&d.MbpsBurstSeconds, "How many seconds mbpsBurst may last. Default: 1.")
	a.Describe(&d.IOPS, "Limit of reads and writes together in operations per second. Default: none.")
	a.Describe(&d.IOPSBurst, "Limit of reads and writes together in operations per second during a burst. Default: none.")
	a.Describe(&d.IOPSBurstSeconds, "How many seconds iopsBurst may last. Default: 1.")
	a.Describe(&d.MbpsRead, "Limit of reads in MB/s. Default: none.")
	a.Describe(&d.MbpsReadBurst, "Limit of reads in MB/s during a burst. Default: none.")
	a.Describe(&d.MbpsReadBurstSeconds, "How many seconds mbpsReadBurst may last. Default: 1.")
	a.Describe(&d.IOPSRead, "Limit of reads in operations per second. Default: none.")
	a.Describe(&d.IOPSReadBurst, "Limit of reads in operations per second during a burst. Default: none.")
	a.Describe(&d.IOPSReadBurstSeconds, "How many seconds iopsReadBurst may last. Default: 1.")
	a.Describe(&d.MbpsWrite, "Limit of writes in MB/s. Default: none.")
	a.Describe(&d.MbpsWriteBurst, "Limit of writes in MB/s during a burst. Default: none.")
	a.Describe(&d.MbpsWriteBurstSeconds, "How many seconds mbpsWriteBurst may last. Default: 1.")
	a.Describe(&d.IOPSWrite, "Limit of writes in operations per second. Default: none.")
	a.Describe(&d.IOPSWriteBurst, "Limit of writes in operations per second during a burst. Default: none.")
	a.Describe(&d.IOPSWriteBurstSeconds, "How many seconds iopsWriteBurst may last. Default: 1.")
}

// Cdrom is a CD drive of a VM.
type Cdrom struct {
	VolumeID *string `pulumi:"volumeId,optional" pve:"/file" as:"medium" default:"none"`
}

// Annotate describes the fields.
func (c *Cdrom) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmCdrom")
	a.Describe(c, "A CD drive of a VM.")
	a.Describe(&c.VolumeID, "Volume id of the ISO in the drive, or \"cdrom\" for the node's own drive. Default: none, an empty drive.")
}

// EfiDisk is the volume that holds a VM's UEFI variables.
type EfiDisk struct {
	Storage         *string     `pulumi:"storage,optional"`
	Format          *DiskFormat `pulumi:"format,optional"`
	Type            *EfiType    `pulumi:"type,optional" pve:"/efitype" default:"2m" is:"fixed"`
	PreEnrolledKeys *bool       `pulumi:"preEnrolledKeys,optional" pve:"/pre-enrolled-keys" default:"0" is:"fixed"`
}

// Annotate describes the fields.
func (e *EfiDisk) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmEfiDisk")
	a.Describe(e, "The volume that holds a VM's UEFI variables.")
	a.Describe(&e.Storage, "The storage that holds it. Changing it moves the volume. Needed unless the disk is inherited.")
	a.Describe(&e.Format, "The file format on a storage that has a choice. Default: the storage's.")
	a.Describe(&e.Type, "The size of the variable store; Secure Boot needs 4m. It cannot change later. Default for a new disk: 4m.")
	a.Describe(&e.PreEnrolledKeys, "Whether the usual Secure Boot keys are enrolled, which turns Secure Boot on. It cannot change later. "+
		"Default: false.")
}

// Tpm is a virtual TPM.
type Tpm struct {
	Storage *string     `pulumi:"storage,optional"`
	Format  *DiskFormat `pulumi:"format,optional"`
	Version *TpmVersion `pulumi:"version,optional" pve:"/version" default:"v1.2" is:"fixed"`
}

// Annotate describes the fields.
func (t *Tpm) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmTpm")
	a.Describe(t, "A virtual TPM.")
	a.Describe(&t.Storage, "The storage that holds its state. Changing it moves the volume, which needs a stopped VM. "+
		"Needed unless the TPM is inherited.")
	a.Describe(&t.Format, "The file format; other than raw needs Proxmox 9.1. Default: raw.")
	a.Describe(&t.Version, "The TPM's version. It cannot change later. Default for a new TPM: v2.0.")
}

// DiskFormat is the file format of a disk.
type DiskFormat string

// Values lists the members.
func (DiskFormat) Values() []infer.EnumValue[DiskFormat] {
	return lifecycle.Enum[DiskFormat]("raw", "qcow2", "vmdk")
}

// DiskCache is a cache mode.
type DiskCache string

// Values lists the members.
func (DiskCache) Values() []infer.EnumValue[DiskCache] {
	return lifecycle.Enum[DiskCache]("none", "writethrough", "writeback", "unsafe", "directsync")
}

// DiskAio is a kind of asynchronous I/O.
type DiskAio string

// Values lists the members.
func (DiskAio) Values() []infer.EnumValue[DiskAio] {
	return lifecycle.Enum[DiskAio]("native", "threads", "io_uring")
}

// DiskReadError is what a read error does.
type DiskReadError string

// Values lists the members.
func (DiskReadError) Values() []infer.EnumValue[DiskReadError] {
	return lifecycle.Enum[DiskReadError]("ignore", "report", "stop")
}

// DiskWriteError is what a write error does.
type DiskWriteError string

// Values lists the members.
func (DiskWriteError) Values() []infer.EnumValue[DiskWriteError] {
	return lifecycle.Enum[DiskWriteError]("enospc", "ignore", "report", "stop")
}

// EfiType is the size of a UEFI variable store.
type EfiType string

// Values lists the members.
func (EfiType) Values() []infer.EnumValue[EfiType] {
	return []infer.EnumValue[EfiType]{{Name: "Size2M", Value: "2m"}, {Name: "Size4M", Value: "4m"}}
}

// TpmVersion is a version of the TPM standard.
type TpmVersion string

// Values lists the members.
func (TpmVersion) Values() []infer.EnumValue[TpmVersion] {
	return lifecycle.Enum[TpmVersion]("v1.2", "v2.0")
}
