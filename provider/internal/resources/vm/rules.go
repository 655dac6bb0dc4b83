package vm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

var (
	rootOnlyKeys = []string{
		"args", "hookscript", "affinity", "arch", "vmgenid", "hugepages", "keephugepages", "ivshmem",
		"spice_enhancements", "amd-sev", "intel-tdx", "parallel",
	}
	cloudInitKeys = []string{"ciuser", "cipassword", "sshkeys", "nameserver", "searchdomain", "ciupgrade", "citype", "cicustom", "ipconfig"}
	liveKeys      = []string{
		"name", "description", "tags", "onboot", "startup", "protection", "shares", "hookscript", "vmstatestorage",
		"migrate_downtime", "migrate_speed", "cpulimit", "cpuunits",
	}
	coldDriveOptions = []string{"aio", "cache", "discard", "iothread", "queues", "ssd", "ro", "vendor", "product"}
	privilegeKeys    = map[string][]string{
		"VM.Config.CPU":    {"cores", "sockets", "cpu", "numa", "vcpus", "cpulimit", "cpuunits"},
		"VM.Config.Memory": {"memory", "balloon", "shares", "allow-ksm"},
		"VM.Config.HWType": {"machine", "scsihw", "vga", "smbios", "hotplug", "tablet", "serial", "rng", "usb", "hostpci", "kvm", "acpi",
			"watchdog", "audio"},
		"VM.Config.Options": {
			"name", "description", "agent", "bios", "ostype", "onboot", "protection", "tags", "startup", "keyboard", "localtime",
			"migrate_downtime", "migrate_speed", "reboot", "startdate", "tdf",
		},
		"VM.Config.Disk":    {"boot", "efidisk", "tpmstate", "vmstatestorage"},
		"VM.Config.Network": {"net"},
	}
)

// RootOnly knows the keys and values that Proxmox keeps for root@pam.
func (*driver) RootOnly(w guest.Write, _ guest.Config) bool {
	either := func(raw func(propstr.Options) bool) bool {
		return raw(table.Parse(w.Key, w.Old)) || raw(table.Parse(w.Key, w.New))
	}
	family := settings.Family(w.Key)
	switch {
	case family == "serial":
		return either(func(o propstr.Options) bool { return strings.HasPrefix(o["device"], "/") })
	case family == "usb":
		return either(func(o propstr.Options) bool { return o["host"] != "" && !strings.EqualFold(o["host"], "spice") })
	case family == "hostpci":
		return either(func(o propstr.Options) bool { return o["host"] != "" || o["romfile"] != "" })
	case isDrive(w.Key):
		options := table.Parse(w.Key, w.New)
		return strings.HasPrefix(options["file"], "/") || strings.HasPrefix(options["import-from"], "/")
	default:
		return slices.Contains(rootOnlyKeys, family)
	}
}

// NeedsRestart follows Proxmox's hot-plug rules. It only informs the preview: the pending list decides.
func (*driver) NeedsRestart(w guest.Write, live guest.Config) bool {
	noHotplug := func(feature string) bool { return !slices.Contains(hotplugged(live["hotplug"]), feature) }
	old, now := table.Parse(w.Key, w.Old), table.Parse(w.Key, w.New)
	differs := func(options ...string) bool {
		return slices.ContainsFunc(options, func(option string) bool { return old[option] != now[option] })
	}
	family := settings.Family(w.Key)
	switch {
	case slices.Contains(liveKeys, family), slices.Contains(cloudInitKeys, family):
		return false
	case family == "net":
		return noHotplug("network") && differs("model", "macaddr", "queues", "mtu")
	case isDrive(w.Key) && old["media"] == "cdrom" && (now["media"] == "cdrom" || cloudInitPattern.MatchString(now["file"])):
		return false
	case isDrive(w.Key) && differs("file"):
		return noHotplug("disk") || family == "ide" || family == "sata"
	case isDrive(w.Key):
		return differs(coldDriveOptions...)
	case family == "usb", family == "tablet":
		return noHotplug("usb")
	case family == "vcpus":
		return noHotplug("cpu")
	case family == "memory":
		return noHotplug("memory")
	case family == "balloon":
		return w.Old == "0" || w.New == "0"
	case family == "agent":
		return differs("enabled", "type")
	case family == "hotplug":
		changed := func(feature string) bool { return noHotplug(feature) == slices.Contains(hotplugged(w.New), feature) }
		return changed("cpu") || changed("memory")
	}
	return true
}

// Privileges is empty where Proxmox's rule is not certain, as a preview must not block a valid program.
func (*driver) Privileges(w guest.Write) []string {
	family := settings.Family(w.Key)
	input, _ := holder(w.Key, cmp.Or(w.New, w.Old))
	switch {
	case input == "disks":
		return []string{"VM.Config.Disk"}
	case input != "":
		return []string{"VM.Config.CDROM"}
	case slices.Contains(cloudInitKeys, family):
		return []string{"VM.Config.Cloudinit", "VM.Config.Network"}
	}
	if privilege := guest.PrivilegeFor(privilegeKeys, w.Key); privilege != "" {
		return []string{privilege}
	}
	return nil
}

// Fingerprint is the SMBIOS UUID, which Proxmox makes anew for every VM and clone.
func (*driver) Fingerprint(live guest.Config) string {
	return cmp.Or(strings.ToLower(table.Parse("smbios1", live["smbios1"])["uuid"]), "none")
}

// Recognize compares UUIDs.
func (d *driver) Recognize(fingerprint string, g *guest.Guest, inputs lifecycle.Tree) (bool, error) {
	return d.Fingerprint(g.Live) == fingerprint || d.Fingerprint(g.Current) == fingerprint ||
		strings.EqualFold(d.Fingerprint(g.Live), inputs.Text("smbios", "uuid")), nil
}

// IsDistinct is false for a declared UUID.
func (*driver) IsDistinct(inputs lifecycle.Tree, _ guest.Config) bool {
	return !inputs.Has("smbios", "uuid")
}

// NICs gives each NIC the static addresses that cloud-init is told to set.
func (d *driver) NICs(live guest.Config) []guest.NIC {
	var nics []guest.NIC
	// A network config of the user's own replaces those addresses.
	generated := !d.ownNetworkData && table.Parse("cicustom", live["cicustom"])["network"] == ""
	for _, slot := range guest.Slots(live, "net") {
		nic := guest.NIC{Slot: slot, MAC: strings.ToUpper(table.Parse(slot, live[slot])["macaddr"])}
		if generated {
			addresses := addressesOf(live, slot)
			nic.IPv4, nic.IPv6 = guest.StaticAddress(addresses["ip"]), guest.StaticAddress(addresses["ip6"])
		}
		nics = append(nics, nic)
	}
	return nics
}

func addressesOf(live guest.Config, slot string) propstr.Options {
	return propstr.Parse(live["ipconfig"+strings.TrimPrefix(slot, "net")], "")
}

// CanReport is true if the VM has the guest agent's channel.
func (*driver) CanReport(live guest.Config) bool {
	return propstr.Bool(table.Parse("agent", live["agent"])["enabled"])
}
