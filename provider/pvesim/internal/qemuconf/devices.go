package qemuconf

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// NICModels are the network cards that QEMU emulates.
var NICModels = strings.Fields(`e1000 e1000-82540em e1000-82544gc e1000-82545em e1000e i82551 i82557b i82559er
	ne2k_isa ne2k_pci pcnet rtl8139 virtio vmxnet3`)

// DiskSlots are the slots that can boot, in the order in which Proxmox searches them.
var DiskSlots = slices.Concat(Numbered("ide", 4), Numbered("scsi", 31), Numbered("virtio", 16), Numbered("sata", 6))

// DriveSlots are all the slots that attach a volume.
var DriveSlots = slices.Concat(DiskSlots, []string{"efidisk0", "tpmstate0"})

// UnusedSlots hold volumes that are detached.
var UnusedSlots = Numbered("unused", 256)

var (
	newDiskPattern   = regexp.MustCompile(`^(?:([^/:\s]+):)?(\d+(?:\.\d+)?)$`)
	cloudInitPattern = regexp.MustCompile(`[:/](?:vm-\d+-)?cloudinit(?:\.\w+)?$`)
)

// Numbered returns the first count keys of a family.
func Numbered(family string, count int) []string {
	keys := make([]string, count)
	for i := range keys {
		keys[i] = family + strconv.Itoa(i)
	}
	return keys
}

// IsDrive reports whether a key attaches a volume.
func IsDrive(key string) bool { return slices.Contains(DriveSlots, key) }

// IsUnused reports whether a key holds a detached volume.
func IsUnused(key string) bool { return Family(key) == "unused" }

// Drive is a disk or a CD drive.
type Drive struct {
	Slot string
	File string // a volume id, a path, "none", "cdrom", or a request such as "local-lvm:8"
	Options
}

// ParseDrive reads the value of a drive or unused key.
func ParseDrive(slot, text string) Drive {
	options := Split(text, "file")
	options.rename("volume", "file")
	for _, limit := range []string{"bps_rd", "bps_wr", "iops_rd", "iops_wr"} {
		options.rename(limit+"_length", limit+"_max_length")
	}
	options.normaliseBooleans("backup", "detect_zeroes", "iothread", "pre-enrolled-keys", "replicate", "ro",
		"scsiblock", "shared", "snapshot", "ssd")
	file := options["file"]
	delete(options, "file")
	return Drive{Slot: slot, File: file, Options: options}
}

// Drive returns the drive in a slot.
func (c Config) Drive(slot string) Drive { return ParseDrive(slot, c[slot]) }

// Drives returns the attached drives, sorted by slot.
func (c Config) Drives() []Drive { return c.drives(IsDrive) }

// Volumes returns the attached and the unused drives, sorted by slot.
func (c Config) Volumes() []Drive {
	return c.drives(func(key string) bool { return IsDrive(key) || IsUnused(key) })
}

func (c Config) drives(wanted func(string) bool) []Drive {
	var drives []Drive
	for _, key := range c.Keys() {
		if wanted(key) {
			drives = append(drives, c.Drive(key))
		}
	}
	return drives
}

// CloudInitDrive finds the drive that holds the generated cloud-init data.
func (c Config) CloudInitDrive() (Drive, bool) {
	for _, drive := range c.Drives() {
		if drive.IsCloudInit() {
			return drive, true
		}
	}
	return Drive{}, false
}

func (d Drive) String() string { return d.Join(d.File) }

// WithVolume returns the drive as it reads once it holds a new volume.
func (d Drive) WithVolume(volume, size string) Drive {
	d.File, d.Options = volume, maps.Clone(d.Options)
	delete(d.Options, "format")
	delete(d.Options, "import-from")
	if size != "" && !IsUnused(d.Slot) {
		d.Options["size"] = size
	}
	return d
}

// IsCloudInit reports whether the drive is, or asks for, the generated cloud-init drive.
func (d Drive) IsCloudInit() bool { return cloudInitPattern.MatchString(d.File) }

// IsCDROM reports whether the guest sees a CD drive, which includes the cloud-init drive.
func (d Drive) IsCDROM() bool { return d.Options["media"] == "cdrom" }

// IsRemovable reports whether the drive is a CD drive whose medium the VM does not own.
func (d Drive) IsRemovable() bool { return d.IsCDROM() && !d.IsCloudInit() }

// IsEmpty reports whether the drive names no volume or path.
func (d Drive) IsEmpty() bool { return d.File == "none" || d.File == "cdrom" }

// IsPath reports whether the drive is a file or device of the node.
func (d Drive) IsPath() bool { return strings.HasPrefix(d.File, "/") }

// Storage returns the storage that the drive names, if any.
func (d Drive) Storage() string {
	if storage, _, found := strings.Cut(d.File, ":"); found && !d.IsPath() {
		return storage
	}
	return ""
}

// Allocation reads a request for a new disk. The storage may be left out.
func (d Drive) Allocation() (storage string, bytes int64, ok bool) {
	match := newDiskPattern.FindStringSubmatch(d.File)
	if match == nil {
		return "", 0, false
	}
	gib, err := strconv.ParseFloat(match[2], 64)
	return match[1], int64(math.Ceil(gib*(1<<20))) << 10, err == nil
}

// Consistent reports whether the drive's options can stand together.
func (d Drive) Consistent() bool {
	on := func(key string) bool { return d.Options[key] != "" && d.Options[key] != "0" }
	for _, side := range []string{"", "_rd", "_wr"} {
		bytes := on("mbps"+side) || on("bps"+side)
		switch {
		case on("bps"+side) && on("mbps"+side),
			on("mbps"+side+"_max") && !bytes,
			on("bps"+side+"_max_length") && !on("mbps"+side+"_max"),
			on("iops"+side+"_max_length") && !on("iops"+side+"_max"),
			side != "" && (on("mbps"+side) && on("mbps") || on("iops"+side) && on("iops")):
			return false
		}
	}
	return !d.IsCDROM() || !on("snapshot") && !on("format") && Family(d.Slot) != "virtio"
}

// ParseNIC reads the value of a net key into options that always name model and macaddr apart.
func ParseNIC(text string) Options {
	nic := Split(text, "model")
	for _, model := range NICModels {
		if _, set := nic[model]; set {
			nic["model"] = model
			nic.rename(model, "macaddr")
		}
	}
	nic.normaliseBooleans("firewall", "link_down")
	return nic
}

// FormatNIC is the reverse of ParseNIC.
func FormatNIC(nic Options) string {
	return nic.Join(nic["model"]+"="+nic["macaddr"], "model", "macaddr")
}

// BootOrder returns the devices that the boot key lists.
func (c Config) BootOrder() []string { return List(Split(c["boot"], "legacy")["order"]) }

// FormatBootOrder is the reverse of BootOrder.
func FormatBootOrder(devices []string) string {
	if len(devices) == 0 {
		return ""
	}
	return "order=" + strings.Join(devices, ";")
}

// DefaultBootOrder returns the first disk, the first CD drive and the first network card.
func (c Config) DefaultBootOrder() []string {
	var order []string
	first := func(slots []string, wanted func(string) bool) {
		if i := slices.IndexFunc(slots, func(slot string) bool { return c.Has(slot) && wanted(slot) }); i >= 0 {
			order = append(order, slots[i])
		}
	}
	first(DiskSlots, func(slot string) bool { return !c.Drive(slot).IsCDROM() })
	first(DiskSlots, func(slot string) bool { return c.Drive(slot).IsCDROM() })
	first(Numbered("net", 32), func(string) bool { return true })
	return order
}

// BootDisk returns the first disk that the VM tries to boot from.
func (c Config) BootDisk() (Drive, bool) {
	order := c.BootOrder()
	if len(order) == 0 {
		order = []string{c["bootdisk"]}
	}
	for _, slot := range order {
		if c.Has(slot) && IsDrive(slot) && !c.Drive(slot).IsCDROM() {
			return c.Drive(slot), true
		}
	}
	return Drive{}, false
}
