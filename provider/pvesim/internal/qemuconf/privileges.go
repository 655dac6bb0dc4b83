package qemuconf

import (
	"slices"
	"strings"
)

var keysByPrivilege = map[string][]string{
	"VM.Config.CPU":    strings.Fields("cores cpu cpulimit cpuunits numa smp sockets vcpus"),
	"VM.Config.Memory": strings.Fields("allow-ksm balloon memory shares"),
	"VM.Config.HWType": strings.Fields("acpi audio0 hotplug kvm machine rng0 scsihw smbios1 tablet vga watchdog"),
	"VM.Config.Disk":   strings.Fields("boot bootdisk vmstatestorage"),
	"VM.PowerMgmt":     {"freeze"},
	"VM.Config.Options": strings.Fields(`agent autostart bios description keyboard localtime migrate_downtime
		migrate_speed name onboot ostype protection reboot startdate startup tdf template`),
}

// Privileges returns the privileges of which any one allows changing a key. A key without any is for root alone.
func Privileges(key string) []string {
	switch {
	case IsCloudInitKey(key):
		return []string{"VM.Config.Cloudinit", "VM.Config.Network"}
	case Family(key) == "net":
		return []string{"VM.Config.Network"}
	case Family(key) == "numa":
		return []string{"VM.Config.CPU"}
	}
	for privilege, keys := range keysByPrivilege {
		if slices.Contains(keys, key) {
			return []string{privilege}
		}
	}
	return nil
}

// IsGuardedByValue reports whether the right to change a key depends on its value.
func IsGuardedByValue(key string) bool {
	return IsDrive(key) || key == "tags" ||
		slices.Contains([]string{"unused", "serial", "usb", "hostpci", "virtiofs"}, Family(key))
}
