package qemuconf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const staticMemoryMiB = 1024

var (
	cloudInitKeys = strings.Fields("cicustom cipassword citype ciupgrade ciuser nameserver searchdomain sshkeys")
	metadataKeys  = strings.Fields(`description hookscript lock migrate_downtime migrate_speed name onboot protection
		shares startup tags vmstatestorage`)
)

// IsCloudInitKey reports whether a key only feeds cloud-init.
func IsCloudInitKey(key string) bool {
	return slices.Contains(cloudInitKeys, key) || Family(key) == "ipconfig"
}

// AffectsCloudInit reports whether a change to a key outdates the cloud-init drive.
func AffectsCloudInit(key string) bool {
	return IsCloudInitKey(key) || key == "name" || Family(key) == "net"
}

// IsAlwaysLive reports whether a key changes without involving QEMU.
func IsAlwaysLive(key string) bool { return IsCloudInitKey(key) || slices.Contains(metadataKeys, key) }

// Hotplugs reports whether a feature of the hotplug key is on.
func (c Config) Hotplugs(feature string) bool {
	features, set := c["hotplug"]
	if !set || features == "1" {
		features = "network,disk,usb"
	}
	return slices.Contains(List(features), feature)
}

// RemovesLive reports whether a key can be deleted from the running VM.
func (c Config) RemovesLive(key string) (bool, error) {
	switch {
	case key == "balloon":
		return c["balloon"] != "0", nil
	case key == "agent":
		return false, nil
	case IsDrive(key):
		return c.hotplugsDisk(key), nil
	case Family(key) == "net":
		return c.Hotplugs("network"), nil
	}
	return c.SetsLive(key, "")
}

// SetsLive reports whether a key of the running VM can take a value. An error is an attempt that failed.
func (c Config) SetsLive(key, value string) (bool, error) {
	switch key {
	case "cpulimit", "cpuunits":
		return true, nil
	case "tablet":
		return c.Hotplugs("usb"), nil
	case "hotplug":
		both := c["hotplug"] + value
		return !strings.Contains(both, "cpu") && !strings.Contains(both, "memory"), nil
	case "balloon":
		return (c["balloon"] == "0") == (value == "0"), nil
	case "agent":
		before, after := Split(c["agent"], "enabled"), Split(value, "enabled")
		before.normaliseBooleans("enabled")
		after.normaliseBooleans("enabled")
		return c.Has("agent") && before.Join("", "fstrim_cloned_disks") == after.Join("", "fstrim_cloned_disks"), nil
	case "vcpus":
		if c.Hotplugs("cpu") && (Config{key: value}).Int(key, 0) > c.CPUs() {
			return false, errors.New("you can't add more vcpus than maxcpus")
		}
		return c.Hotplugs("cpu"), nil
	case "memory":
		if !c.Hotplugs("memory") {
			return false, nil
		}
		return true, checkPluggableMemory(Config{key: value}.MemoryMiB())
	}
	return c.setsDeviceLive(key, value)
}

func (c Config) setsDeviceLive(key, value string) (bool, error) {
	switch {
	case IsDrive(key):
		return c.setsDriveLive(ParseDrive(key, value))
	case Family(key) == "usb":
		modern := slices.Contains([]string{"l26", "win8", "win10", "win11"}, c["ostype"])
		return c.Hotplugs("usb") && modern, nil
	case Family(key) == "net":
		return c.Hotplugs("network") || !c.ReplugsNIC(key, value), nil
	}
	return IsAlwaysLive(key), nil
}

// ReplugsNIC reports whether the guest sees a new card when a net key takes a value.
func (c Config) ReplugsNIC(key, value string) bool {
	before, after := ParseNIC(c[key]), ParseNIC(value)
	return before.Differs(after, "model", "macaddr", "queues", "mtu") || before["bridge"] == "" || after["bridge"] == ""
}

func (c Config) setsDriveLive(after Drive) (bool, error) {
	before := c.Drive(after.Slot)
	switch {
	case !slices.Contains(DiskSlots, after.Slot):
		return false, nil
	case !c.Has(after.Slot):
		return c.hotplugsDisk(after.Slot), nil
	case before.IsCDROM() != after.IsCDROM():
		return false, errors.New("unable to change media type")
	case before.IsCDROM():
		return true, nil
	case before.File != after.File:
		return c.hotplugsDisk(after.Slot), nil
	}
	return !before.Differs(after.Options, "aio", "cache", "discard", "iothread", "product", "queues", "ro", "ssd", "vendor"), nil
}

func (c Config) hotplugsDisk(slot string) bool {
	return c.Hotplugs("disk") && (Family(slot) == "scsi" || Family(slot) == "virtio")
}

func checkPluggableMemory(mib int) error {
	if mib < staticMemoryMiB {
		return fmt.Errorf("memory can't be lower than %d MB", staticMemoryMiB)
	}
	return nil
}

// CheckStartable returns why QEMU cannot be given this configuration on a node with hostCPUs.
func (c Config) CheckStartable(hostCPUs int) error {
	q35 := strings.Contains(c["machine"], "q35")
	switch {
	case c.CPUs() > hostCPUs:
		return fmt.Errorf("MAX %d vcpus allowed per VM on this node", hostCPUs)
	case c.Int("vcpus", 0) > c.CPUs():
		return errors.New("start failed: QEMU exited with code 1")
	case c.Has("hugepages") && c["numa"] != "1":
		return errors.New("numa needs to be enabled to use hugepages")
	}
	for _, slot := range c.Slots("hostpci") {
		if Truthy(Split(c[slot], "host")["pcie"]) && !q35 {
			return errors.New("q35 machine model is not enabled")
		}
	}
	if c.Hotplugs("memory") {
		return c.checkMemoryHotplug()
	}
	return nil
}

// StartWarnings returns what a start of this configuration warns about.
func (c Config) StartWarnings() (warnings []string) {
	if c["bios"] == "ovmf" && !c.Has("efidisk0") {
		warnings = append(warnings, "no efidisk configured! Using temporary efivars disk.")
	}
	for _, slot := range c.Slots("scsi") {
		if c.Drive(slot).Options["iothread"] == "1" && c["scsihw"] != "virtio-scsi-single" {
			warnings = append(warnings, "iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring")
		}
	}
	for _, slot := range c.Slots("net") {
		if nic := ParseNIC(c[slot]); nic["mtu"] != "" && nic["model"] != "virtio" {
			warnings = append(warnings, "netdev "+slot+": ignoring MTU '"+nic["mtu"]+"', not using VirtIO")
		}
	}
	return warnings
}

func (c Config) checkMemoryHotplug() error {
	const firstDIMMMiB = 512
	switch memory := c.MemoryMiB(); {
	case c["numa"] != "1":
		return errors.New("NUMA needs to be enabled for memory hotplug")
	case memory < staticMemoryMiB:
		return fmt.Errorf("minimum memory must be %dMB", staticMemoryMiB)
	case len(c.Slots("virtiofs")) > 0:
		return errors.New("Memory hotplug does not work in combination with virtio-fs.") //nolint:staticcheck // Proxmox's wording
	case memory%firstDIMMMiB != 0:
		return fmt.Errorf("memory size (%d) must be aligned to %d for hotplugging", memory, firstDIMMMiB)
	}
	return nil
}
