package vm

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// PciDevice is a PCI device passed through to a VM.
type PciDevice struct {
	Mapping      *string    `pulumi:"mapping,optional" pve:"/mapping"`
	Host         []string   `pulumi:"host,optional" pve:"/host" as:"pciAddresses"`
	Pcie         *bool      `pulumi:"pcie,optional" pve:"/pcie" default:"0"`
	RomBar       *bool      `pulumi:"romBar,optional" pve:"/rombar" default:"1"`
	RomFile      *string    `pulumi:"romFile,optional" pve:"/romfile"`
	PrimaryGpu   *bool      `pulumi:"primaryGpu,optional" pve:"/x-vga" default:"0"`
	LegacyIgd    *bool      `pulumi:"legacyIgd,optional" pve:"/legacy-igd" default:"0"`
	MediatedType *string    `pulumi:"mediatedType,optional" pve:"/mdev"`
	Driver       *PciDriver `pulumi:"driver,optional" pve:"/driver" default:"vfio" since:"9.1"`
	VendorID     *string    `pulumi:"vendorId,optional" pve:"/vendor-id" match:"0x[0-9a-fA-F]{4}"`
	DeviceID     *string    `pulumi:"deviceId,optional" pve:"/device-id" match:"0x[0-9a-fA-F]{4}"`
	SubVendorID  *string    `pulumi:"subVendorId,optional" pve:"/sub-vendor-id" match:"0x[0-9a-fA-F]{4}"`
	SubDeviceID  *string    `pulumi:"subDeviceId,optional" pve:"/sub-device-id" match:"0x[0-9a-fA-F]{4}"`
}

// Annotate describes the fields.
func (p *PciDevice) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmPciDevice")
	a.Describe(p, "A PCI device passed through to a VM.")
	a.Describe(&p.Mapping, "A cluster-wide resource mapping, which an API token may use. Give this or host.")
	a.Describe(&p.Host, "Addresses on the node, such as [\"0000:01:00.0\"]. Needs root@pam or SSH. Give this or mapping.")
	a.Describe(&p.Pcie, "Whether the device is on a PCI Express bus, which needs the q35 machine. Default: false.")
	a.Describe(&p.RomBar, "Whether the guest sees the device's ROM. Default: true.")
	a.Describe(&p.RomFile, "A ROM file in /usr/share/kvm. Needs root@pam or SSH. Default: the device's own.")
	a.Describe(&p.PrimaryGpu, "Whether the device is the guest's primary graphics card. Default: false.")
	a.Describe(&p.LegacyIgd, "Whether an Intel GPU is passed in legacy mode. Default: false.")
	a.Describe(&p.MediatedType, "The type of mediated device to create. Default: none, the whole device.")
	a.Describe(&p.Driver, "Whether the device is bound to vfio or keeps its driver. Needs Proxmox 9.1. Default: vfio.")
	a.Describe(&p.VendorID, "The vendor id that the guest sees, such as \"0x10de\". Default: the real one.")
	a.Describe(&p.DeviceID, "The device id that the guest sees. Default: the real one.")
	a.Describe(&p.SubVendorID, "The subsystem vendor id that the guest sees. Default: the real one.")
	a.Describe(&p.SubDeviceID, "The subsystem device id that the guest sees. Default: the real one.")
}

// UsbDevice is a USB device passed through to a VM.
type UsbDevice struct {
	Mapping *string `pulumi:"mapping,optional" pve:"/mapping"`
	Host    *string `pulumi:"host,optional" pve:"/host" match:"(0x)?[0-9A-Fa-f]{4}:(0x)?[0-9A-Fa-f]{4}|\\d+-\\d+(\\.\\d+)*|(?i:spice)"`
	USB3    *bool   `pulumi:"usb3,optional" pve:"/usb3" default:"0"`
}

// Annotate describes the fields.
func (u *UsbDevice) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmUsbDevice")
	a.Describe(u, "A USB device passed through to a VM.")
	a.Describe(&u.Mapping, "A cluster-wide resource mapping, which an API token may use. Give this or host.")
	a.Describe(&u.Host, "\"vendor:product\" or \"bus-port\", which need root@pam or SSH, or \"spice\". Give this or mapping.")
	a.Describe(&u.USB3, "Whether the port is USB 3; current machine versions always use that. Default: false.")
}

// SerialPort is a serial port of a VM.
type SerialPort struct {
	Device *string `pulumi:"device,optional" pve:"/device" default:"socket" match:"socket|/dev/.+"`
}

// Annotate describes the fields.
func (s *SerialPort) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmSerialPort")
	a.Describe(s, "A serial port of a VM.")
	a.Describe(&s.Device, "\"socket\", or a device of the node, which needs root@pam or SSH. Default: socket.")
}

// ParallelPort is a parallel port of the node, given to a VM.
type ParallelPort struct {
	Device string `pulumi:"device" pve:"/device" match:"/dev/parport\\d+|/dev/usb/lp\\d+"`
}

// Annotate describes the fields.
func (p *ParallelPort) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmParallelPort")
	a.Describe(p, "A parallel port of the node, given to a VM.")
	a.Describe(&p.Device, "The device, such as \"/dev/parport0\".")
}

// Virtiofs is a directory of the node, shared with a VM.
type Virtiofs struct {
	Mapping     string         `pulumi:"mapping" pve:"/dirid"`
	Cache       *VirtiofsCache `pulumi:"cache,optional" pve:"/cache" default:"auto"`
	DirectIo    *bool          `pulumi:"directIo,optional" pve:"/direct-io" default:"0"`
	ExposeACL   *bool          `pulumi:"exposeAcl,optional" pve:"/expose-acl" default:"0"`
	ExposeXattr *bool          `pulumi:"exposeXattr,optional" pve:"/expose-xattr" default:"0"`
}

// Annotate describes the fields.
func (v *Virtiofs) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmVirtiofs")
	a.Describe(v, "A directory of the node, shared with a VM.")
	a.Describe(&v.Mapping, "The directory mapping, which is also the tag that the guest mounts.")
	a.Describe(&v.Cache, "The cache policy. Default: auto.")
	a.Describe(&v.DirectIo, "Whether the guest's O_DIRECT is honoured. Default: false.")
	a.Describe(&v.ExposeACL, "Whether POSIX ACLs are supported. Default: false.")
	a.Describe(&v.ExposeXattr, "Whether extended attributes are supported. Default: false.")
}

// Display is a VM's graphics card.
type Display struct {
	Type      *DisplayType      `pulumi:"type,optional" pve:"/type" default:"std"`
	Memory    *int              `pulumi:"memory,optional" pve:"/memory" range:"4..512"`
	Clipboard *DisplayClipboard `pulumi:"clipboard,optional" pve:"/clipboard"`
}

// Annotate describes the fields.
func (d *Display) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmDisplay")
	a.Describe(d, "A VM's graphics card.")
	a.Describe(&d.Type, "The card, or a serial port to use as the console. Default: std.")
	a.Describe(&d.Memory, "Video memory in MiB. Default: 16.")
	a.Describe(&d.Clipboard, "Shares the clipboard with VNC, which prevents live migration. Default: SPICE's own.")
}

// Audio is a VM's sound card.
type Audio struct {
	Device *AudioDevice `pulumi:"device,optional" pve:"/device" default:"ich9-intel-hda"`
	Driver *AudioDriver `pulumi:"driver,optional" pve:"/driver" default:"spice"`
}

// Annotate describes the fields.
func (args *Audio) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmAudio")
	a.Describe(args, "A VM's sound card.")
	a.Describe(&args.Device, "The emulated card. Default: ich9-intel-hda.")
	a.Describe(&args.Driver, "Where the sound goes. Default: spice.")
}

// Rng is a VM's random number generator.
type Rng struct {
	Source   *string `pulumi:"source,optional" pve:"/source" default:"/dev/urandom" match:"/dev/(urandom|random|hwrng)"`
	MaxBytes *int    `pulumi:"maxBytes,optional" pve:"/max_bytes" default:"1024" range:"0.."`
	Period   *int    `pulumi:"period,optional" pve:"/period" default:"1000" range:"1.."`
}

// Annotate describes the fields.
func (r *Rng) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmRng")
	a.Describe(r, "A VM's random number generator.")
	a.Describe(&r.Source, "\"/dev/urandom\", \"/dev/random\" or \"/dev/hwrng\" on the node. Default: /dev/urandom.")
	a.Describe(&r.MaxBytes, "The most bytes per period; 0 is no limit. Default: 1024.")
	a.Describe(&r.Period, "The period in milliseconds. Default: 1000.")
}

// Watchdog is a VM's hardware watchdog.
type Watchdog struct {
	Model  *WatchdogModel  `pulumi:"model,optional" pve:"/model" default:"i6300esb"`
	Action *WatchdogAction `pulumi:"action,optional" pve:"/action"`
}

// Annotate describes the fields.
func (w *Watchdog) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmWatchdog")
	a.Describe(w, "A VM's hardware watchdog.")
	a.Describe(&w.Model, "The emulated device. Default: i6300esb.")
	a.Describe(&w.Action, "What happens when the guest stops feeding it. Default: reset.")
}

// SharedMemory is memory that a VM shares with its node or other VMs.
type SharedMemory struct {
	Size int     `pulumi:"size" pve:"/size" range:"1.."`
	Name *string `pulumi:"name,optional" pve:"/name" match:"[a-zA-Z0-9-]+"`
}

// Annotate describes the fields.
func (s *SharedMemory) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmSharedMemory")
	a.Describe(s, "Memory that a VM shares with its node or other VMs.")
	a.Describe(&s.Size, "The size in MiB.")
	a.Describe(&s.Name, "The end of the file's name in /dev/shm. Default: the VMID.")
}

// Spice is extras of the SPICE console.
type Spice struct {
	FolderSharing  *bool           `pulumi:"folderSharing,optional" pve:"/foldersharing" default:"0"`
	VideoStreaming *SpiceStreaming `pulumi:"videoStreaming,optional" pve:"/videostreaming" default:"off"`
}

// Annotate describes the fields.
func (s *Spice) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmSpice")
	a.Describe(s, "Extras of the SPICE console.")
	a.Describe(&s.FolderSharing, "Whether the client can share a folder. Default: false.")
	a.Describe(&s.VideoStreaming, "Which fast-changing areas are compressed as video. Default: off.")
}

// PciDriver is the host driver of a passed-through device.
type PciDriver string

// Values lists the members.
func (PciDriver) Values() []infer.EnumValue[PciDriver] {
	return lifecycle.Enum[PciDriver]("vfio", "keep")
}

// VirtiofsCache is a cache policy of a shared directory.
type VirtiofsCache string

// Values lists the members.
func (VirtiofsCache) Values() []infer.EnumValue[VirtiofsCache] {
	return lifecycle.Enum[VirtiofsCache]("auto", "always", "metadata", "never")
}

// DisplayType is a graphics card.
type DisplayType string

// Values lists the members.
func (DisplayType) Values() []infer.EnumValue[DisplayType] {
	return lifecycle.Enum[DisplayType]("std", "cirrus", "vmware", "qxl", "qxl2", "qxl3", "qxl4", "virtio", "virtio-gl", "serial0",
		"serial1", "serial2", "serial3", "none")
}

// DisplayClipboard is a way to share the clipboard.
type DisplayClipboard string

// Values lists the members.
func (DisplayClipboard) Values() []infer.EnumValue[DisplayClipboard] {
	return lifecycle.Enum[DisplayClipboard]("vnc")
}

// AudioDevice is an emulated sound card.
type AudioDevice string

// Values lists the members.
func (AudioDevice) Values() []infer.EnumValue[AudioDevice] {
	return lifecycle.Enum[AudioDevice]("ich9-intel-hda", "intel-hda", "AC97")
}

// AudioDriver is where a VM's sound goes.
type AudioDriver string

// Values lists the members.
func (AudioDriver) Values() []infer.EnumValue[AudioDriver] {
	return lifecycle.Enum[AudioDriver]("spice", "none")
}

// WatchdogModel is an emulated watchdog.
type WatchdogModel string

// Values lists the members.
func (WatchdogModel) Values() []infer.EnumValue[WatchdogModel] {
	return lifecycle.Enum[WatchdogModel]("i6300esb", "ib700")
}

// WatchdogAction is what a watchdog does when it times out.
type WatchdogAction string

// Values lists the members.
func (WatchdogAction) Values() []infer.EnumValue[WatchdogAction] {
	return lifecycle.Enum[WatchdogAction]("reset", "shutdown", "poweroff", "pause", "debug", "none")
}

// SpiceStreaming is which areas SPICE compresses as video.
type SpiceStreaming string

// Values lists the members.
func (SpiceStreaming) Values() []infer.EnumValue[SpiceStreaming] {
	return lifecycle.Enum[SpiceStreaming]("off", "all", "filter")
}
