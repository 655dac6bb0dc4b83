package vm

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// Args is the inputs of a VM.
type Args struct {
	guest.Common
	Name             *string                 `pulumi:"name,optional" pve:"name" as:"name"`
	CPU              *CPU                    `pulumi:"cpu,optional"`
	Memory           *int                    `pulumi:"memory,optional" pve:"memory/current" default:"512" range:"16.."`
	Balloon          *int                    `pulumi:"balloon,optional" pve:"balloon" range:"0.."`
	BalloonShares    *int                    `pulumi:"balloonShares,optional" pve:"shares" default:"1000" range:"0..50000"`
	HugePages        *HugePages              `pulumi:"hugePages,optional" pve:"hugepages"`
	KeepHugePages    *bool                   `pulumi:"keepHugePages,optional" pve:"keephugepages" default:"0"`
	AllowKsm         *bool                   `pulumi:"allowKsm,optional" pve:"allow-ksm" default:"1" since:"9.1"`
	NumaNodes        map[string]NumaNode     `pulumi:"numaNodes,optional" slots:"numa:8"`
	OSType           *OperatingSystem        `pulumi:"osType,optional" pve:"ostype" default:"other"`
	Bios             *Bios                   `pulumi:"bios,optional" pve:"bios" default:"seabios"`
	Machine          *string                 `pulumi:"machine,optional" pve:"machine/type" as:"machine" default:"pc" match:"pc|q35|virt|(pc|pc-i440fx|pc-q35|virt)-\\d+(\\.\\d+)+(\\+pve\\d+)?(\\.pxe)?"`
	MachineOptions   *MachineOptions         `pulumi:"machineOptions,optional" pve:"machine"`
	Architecture     *VmArchitecture         `pulumi:"architecture,optional" pve:"arch"`
	SCSIController   *ScsiController         `pulumi:"scsiController,optional" pve:"scsihw" default:"lsi"`
	BootOrder        []string                `pulumi:"bootOrder,optional" pve:"boot/order" as:"bootOrder"`
	Disks            map[string]Disk         `pulumi:"disks,optional" slots:"ide:4,sata:6,scsi:31,virtio:16" is:"volume"`
	Cdroms           map[string]Cdrom        `pulumi:"cdroms,optional" slots:"ide:4,sata:6,scsi:31"`
	EFIDisk          *EfiDisk                `pulumi:"efiDisk,optional" pve:"efidisk0" is:"device,volume,fixedSize"`
	TPM              *Tpm                    `pulumi:"tpm,optional" pve:"tpmstate0" is:"device,volume,fixedSize"`
	Networks         map[string]Network      `pulumi:"networks,optional" slots:"net:32"`
	CloudInit        *CloudInit              `pulumi:"cloudInit,optional"`
	Agent            *Agent                  `pulumi:"agent,optional" pve:"agent"`
	PCIDevices       map[string]PciDevice    `pulumi:"pciDevices,optional" slots:"hostpci:16"`
	USBDevices       map[string]UsbDevice    `pulumi:"usbDevices,optional" slots:"usb:14"`
	SerialPorts      map[string]SerialPort   `pulumi:"serialPorts,optional" slots:"serial:4"`
	ParallelPorts    map[string]ParallelPort `pulumi:"parallelPorts,optional" slots:"parallel:3"`
	Virtiofs         map[string]Virtiofs     `pulumi:"virtiofs,optional" slots:"virtiofs:10"`
	Display          *Display                `pulumi:"display,optional" pve:"vga"`
	Audio            *Audio                  `pulumi:"audio,optional" pve:"audio0" is:"device"`
	Rng              *Rng                    `pulumi:"rng,optional" pve:"rng0" is:"device"`
	Watchdog         *Watchdog               `pulumi:"watchdog,optional" pve:"watchdog" is:"device"`
	SharedMemory     *SharedMemory           `pulumi:"sharedMemory,optional" pve:"ivshmem" is:"device"`
	Spice            *Spice                  `pulumi:"spice,optional" pve:"spice_enhancements"`
	Smbios           *Smbios                 `pulumi:"smbios,optional" pve:"smbios1"`
	AmdSev           *AmdSev                 `pulumi:"amdSev,optional" pve:"amd-sev" is:"device"`
	IntelTdx         *IntelTdx               `pulumi:"intelTdx,optional" pve:"intel-tdx" is:"device"`
	Hotplug          []string                `pulumi:"hotplug,optional" pve:"hotplug" as:"hotplug" default:"network,disk,usb"`
	Kvm              *bool                   `pulumi:"kvm,optional" pve:"kvm" default:"1"`
	Acpi             *bool                   `pulumi:"acpi,optional" pve:"acpi" default:"1"`
	Tablet           *bool                   `pulumi:"tablet,optional" pve:"tablet" default:"1"`
	Keyboard         *KeyboardLayout         `pulumi:"keyboard,optional" pve:"keyboard"`
	LocalTime        *bool                   `pulumi:"localTime,optional" pve:"localtime"`
	StartDate        *string                 `pulumi:"startDate,optional" pve:"startdate" default:"now" match:"now|\\d{4}-\\d{1,2}-\\d{1,2}(T\\d{1,2}:\\d{1,2}:\\d{1,2})?"`
	TimeDriftFix     *bool                   `pulumi:"timeDriftFix,optional" pve:"tdf" default:"0"`
	Freeze           *bool                   `pulumi:"freeze,optional" pve:"freeze" default:"0"`
	AllowGuestReboot *bool                   `pulumi:"allowGuestReboot,optional" pve:"reboot" default:"1"`
	MigrateDowntime  *float64                `pulumi:"migrateDowntime,optional" pve:"migrate_downtime" default:"0.1" range:"0.."`
	MigrateSpeed     *int                    `pulumi:"migrateSpeed,optional" pve:"migrate_speed" default:"0" range:"0.."`
	StateStorage     *string                 `pulumi:"stateStorage,optional" pve:"vmstatestorage"`
	GenerationID     *string                 `pulumi:"generationId,optional" pve:"vmgenid" is:"sticky,private" match:"0|[a-fA-F0-9]{8}(-[a-fA-F0-9]{4}){3}-[a-fA-F0-9]{12}"`
	QemuArgs         *string                 `pulumi:"qemuArgs,optional" pve:"args"`
	WaitFor          *WaitFor                `pulumi:"waitFor,optional"`
}

// Annotate describes the fields.
func (args *Args) Annotate(a infer.Annotator) {
	a.Describe(&args.Name, "The VM's name, which cloud-init also uses as its hostname. Default: the resource's name, made a valid DNS name.")
	a.Describe(&args.CPU, "The processors. Default: one core of Proxmox's default type.")
	a.Describe(&args.Memory, "Memory in MiB; with ballooning, the most that the VM gets. Default: 512.")
	a.Describe(&args.Balloon, "The least memory in MiB that ballooning leaves the VM; 0 removes the balloon device. Default: all of memory.")
	a.Describe(&args.BalloonShares, "The VM's weight when spare memory is handed out by ballooning. Default: 1000.")
	a.Describe(&args.HugePages, "Backs memory with huge pages of this size in MiB. Needs root@pam or SSH. Default: off.")
	a.Describe(&args.KeepHugePages, "Whether huge pages stay reserved while the VM is off. Needs root@pam or SSH. Default: false.")
	a.Describe(&args.AllowKsm, "Whether the host may merge this VM's memory pages with others. Needs Proxmox 9.1. Default: true.")
	a.Describe(&args.NumaNodes, "The NUMA topology, by slot (numa0 to numa7). Default: one node per socket when cpu.numa is on.")
	a.Describe(&args.OSType, "The guest's operating system, for which Proxmox tunes the hardware; l26 is any current Linux. Default: other.")
	a.Describe(&args.Bios, "The firmware. ovmf is UEFI and wants an efiDisk. Default: seabios.")
	a.Describe(&args.Machine, "The chipset: \"pc\", \"q35\" or a version such as \"pc-q35-9.2\". "+
		"A version that Proxmox pins for Windows is no difference. Default: pc.")
	a.Describe(&args.MachineOptions, "Options of the chipset. Default: none.")
	a.Describe(&args.Architecture, "The emulated architecture. Needs root@pam or SSH. Default: the node's.")
	a.Describe(&args.SCSIController, "The SCSI controller. Default: virtio-scsi-single for a new VM that is no clone.")
	a.Describe(&args.BootOrder, "The slots to boot from, in order, such as [\"scsi0\", \"ide2\", \"net0\"]. "+
		"Default for a new VM that is no clone: its boot disk, its CD drives, its first NIC.")
	a.Describe(&args.Disks, "Disks by slot, such as scsi0. A disk that is removed from the program is detached and kept. Default: none.")
	a.Describe(&args.Cdroms, "CD drives by slot, such as ide2. Default: none.")
	a.Describe(&args.EFIDisk, "The volume that holds the UEFI variables. Default: none.")
	a.Describe(&args.TPM, "A virtual TPM and the volume that holds its state. Default: none.")
	a.Describe(&args.Networks, "NICs by slot (net0 to net31). Default: none.")
	a.Describe(&args.CloudInit, "What cloud-init does in the guest. A running guest sees changes at its next boot. Default: none.")
	a.Describe(&args.Agent, "The channel to the QEMU guest agent, which must be installed in the guest. Default: off.")
	a.Describe(&args.PCIDevices, "PCI devices passed through from the node, by slot (hostpci0 to hostpci15). Default: none.")
	a.Describe(&args.USBDevices, "USB devices passed through from the node, by slot (usb0 to usb13). Default: none.")
	a.Describe(&args.SerialPorts, "Serial ports by slot (serial0 to serial3). "+
		"Default: a socket on serial0 for a new VM that is no clone, as cloud images need one.")
	a.Describe(&args.ParallelPorts, "Parallel ports of the node, by slot (parallel0 to parallel2). Needs root@pam or SSH. Default: none.")
	a.Describe(&args.Virtiofs, "Directories of the node shared with the guest, by slot (virtiofs0 to virtiofs9). Default: none.")
	a.Describe(&args.Display, "The graphics card. Default: standard VGA.")
	a.Describe(&args.Audio, "A sound card. Default: none.")
	a.Describe(&args.Rng, "A random number generator fed by the node. Default: none.")
	a.Describe(&args.Watchdog, "A hardware watchdog. Default: none.")
	a.Describe(&args.SharedMemory, "Memory shared with the node or other VMs. Needs root@pam or SSH. Default: none.")
	a.Describe(&args.Spice, "Extras of the SPICE console. Needs root@pam or SSH. Default: none.")
	a.Describe(&args.Smbios, "What the firmware reports about the system. Default: only a random UUID.")
	a.Describe(&args.AmdSev, "AMD's memory encryption. Needs root@pam or SSH. Default: off.")
	a.Describe(&args.IntelTdx, "Intel's trust domain extensions. Needs Proxmox 9.1, and root@pam or SSH. Default: off.")
	a.Describe(&args.Hotplug, "What may change while the VM runs: any of network, disk, usb, cpu, memory, cloudinit. "+
		"An empty list turns hot-plug off. Default: network, disk, usb.")
	a.Describe(&args.Kvm, "Whether hardware virtualisation is used. Default: true.")
	a.Describe(&args.Acpi, "Whether the VM has ACPI. Default: true.")
	a.Describe(&args.Tablet, "Whether the VM has a USB tablet as its pointer. Default: true.")
	a.Describe(&args.Keyboard, "The keyboard layout of the VNC server. Default: the datacenter's.")
	a.Describe(&args.LocalTime, "Whether the real-time clock runs on local time. Default: true for Windows, else false.")
	a.Describe(&args.StartDate, "The real-time clock's value at start, such as \"2006-06-17T16:01:21\". Default: now.")
	a.Describe(&args.TimeDriftFix, "Whether QEMU makes up for lost timer interrupts. Default: false.")
	a.Describe(&args.Freeze, "Whether the CPU stays paused after start. Default: false.")
	a.Describe(&args.AllowGuestReboot, "If false, a reboot from inside the guest turns the VM off. Default: true.")
	a.Describe(&args.MigrateDowntime, "The longest pause in seconds that a live migration may cause. Default: 0.1.")
	a.Describe(&args.MigrateSpeed, "The limit of a live migration in MB/s. Default: 0, which is none.")
	a.Describe(&args.StateStorage, "Where hibernation and snapshots put the VM's memory. Default: chosen by Proxmox.")
	a.Describe(&args.GenerationID, "The VM generation id as a UUID, or \"0\" for none. Needs root@pam or SSH. Default: random.")
	a.Describe(&args.QemuArgs, "Extra arguments for the QEMU process. Needs root@pam or SSH. Default: none.")
	a.Describe(&args.WaitFor, "What to wait for after the VM is started. Default: nothing.")
}

// WaitFor is what must be true before a started VM counts as ready.
type WaitFor struct {
	guest.WaitFor
	Agent     *bool `pulumi:"agent,optional"`
	CloudInit *bool `pulumi:"cloudInit,optional"`
}

// Annotate describes the fields.
func (w *WaitFor) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmWaitFor")
	a.Describe(w, "What must be true before a started VM counts as ready.")
	a.Describe(&w.Agent, "Wait until the guest agent answers. Needs VM.GuestAgent.Audit (VM.Monitor on Proxmox 8). Default: false.")
	a.Describe(&w.CloudInit, "Wait for cloud-init to finish, and fail with its errors. "+
		"Needs the guest agent, and VM.GuestAgent.Unrestricted (VM.Monitor on Proxmox 8). Default: false.")
}

// HugePages is the size of a huge page in MiB.
type HugePages string

// Values lists the members.
func (HugePages) Values() []infer.EnumValue[HugePages] {
	return []infer.EnumValue[HugePages]{{Name: "Any", Value: "any"}, {Name: "Size2M", Value: "2"}, {Name: "Size1G", Value: "1024"}}
}

// OperatingSystem is the family of a VM's operating system.
type OperatingSystem string

// Values lists the members.
func (OperatingSystem) Values() []infer.EnumValue[OperatingSystem] {
	return lifecycle.Enum[OperatingSystem]("other", "l24", "l26", "solaris", "wxp", "w2k", "w2k3", "w2k8", "wvista", "win7", "win8",
		"win10", "win11")
}

// Bios is a VM's firmware.
type Bios string

// Values lists the members.
func (Bios) Values() []infer.EnumValue[Bios] {
	return lifecycle.Enum[Bios]("seabios", "ovmf")
}

// VmArchitecture is an emulated architecture.
type VmArchitecture string

// Values lists the members.
func (VmArchitecture) Values() []infer.EnumValue[VmArchitecture] {
	return lifecycle.Enum[VmArchitecture]("x86_64", "aarch64")
}

// ScsiController is a model of SCSI controller.
type ScsiController string

// Values lists the members.
func (ScsiController) Values() []infer.EnumValue[ScsiController] {
	return lifecycle.Enum[ScsiController]("lsi", "lsi53c810", "virtio-scsi-pci", "virtio-scsi-single", "megasas", "pvscsi")
}

// KeyboardLayout is a layout of the VNC server.
type KeyboardLayout string

// Values lists the members.
func (KeyboardLayout) Values() []infer.EnumValue[KeyboardLayout] {
	return lifecycle.Enum[KeyboardLayout]("de", "de-ch", "da", "en-gb", "en-us", "es", "fi", "fr", "fr-be", "fr-ca", "fr-ch", "hu", "is",
		"it", "ja", "lt", "mk", "nl", "no", "pl", "pt", "pt-br", "sv", "sl", "tr")
}
