package qemu

import (
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

const (
	idRanges  = `\d+(?:-\d+)?(?:;\d+(?:-\d+)?)*`
	uuidText  = `[a-fA-F0-9]{8}(?:-[a-fA-F0-9]{4}){3}-[a-fA-F0-9]{12}`
	pciDevice = `(?:[a-f0-9]{4,}:)?[a-f0-9]{2}:[a-f0-9]{2}(?:\.[a-f0-9])?`
)

var (
	flag         = params.Bool()
	text         = params.String()
	integer      = params.Int()
	storageID    = params.Format(params.StorageID)
	configID     = params.Format(params.ConfigID)
	nodeName     = params.Format(params.NodeName)
	poolID       = params.Format(params.PoolID)
	otherVMID    = params.Int().Check(params.VMID)
	digest       = text.MaxLen(40)
	natural      = integer.Min(0)
	imageFormat  = enum("raw qcow2 vmdk")
	isVolumeID   = params.Matching(`(?i)[a-z][a-z0-9\-_.]*[a-z0-9]:.+`, "unable to parse volume ID '%s'")
	volumeID     = params.Format(isVolumeID)
	hotplugNames = params.Matching(`network|disk|cpu|memory|usb|cloudinit`, "invalid hotplug feature '%s'")
)

func enum(values string) params.Spec { return params.Enum(strings.Fields(values)...) }

// configSpecs lists the keys of a VM's configuration that the API lets a client write.
func configSpecs(version core.Version) params.Schema {
	return generalSpecs().With(
		processorSpecs(version), boardSpecs(version), peripheralSpecs(), passthroughSpecs(), networkSpecs(),
		cloudInitSpecs(), driveSpecs(version))
}

func generalSpecs() params.Schema {
	return params.Each("autostart freeze localtime onboot protection reboot tdf template", flag).With(params.Schema{
		"args":             text,
		"description":      text.MaxLen(8192),
		"hookscript":       volumeID,
		"hotplug":          params.Format(checkHotplug),
		"lock":             enum("backup clone create migrate rollback snapshot snapshot-delete suspending suspended"),
		"migrate_downtime": params.Number().Min(0),
		"migrate_speed":    natural,
		"name":             params.Format(params.DNSName),
		"ostype":           enum("other wxp w2k w2k3 w2k8 wvista win7 win8 win10 win11 l24 l26 solaris"),
		"startdate":        text.Pattern(`now|\d{4}-\d{1,2}-\d{1,2}(T\d{1,2}:\d{1,2}:\d{1,2})?`),
		"startup":          params.Format(params.Startup),
		"tags":             params.ListOf(params.Tag),
		"vmgenid":          text.Pattern(uuidText + `|[01]`),
		"vmstatestorage":   storageID,
	})
}

func checkHotplug(features string) error {
	if features == "0" || features == "1" {
		return nil
	}
	for _, feature := range params.SplitList(features) {
		if err := hotplugNames(feature); err != nil {
			return err
		}
	}
	return nil
}

func processorSpecs(version core.Version) params.Schema {
	specs := params.Each("keephugepages kvm numa", flag).With(params.Each("cores smp sockets vcpus", integer.Min(1)), params.Schema{
		"affinity":  params.Format(params.Matching(`\s*\d+(-\d+)?\s*(,\s*\d+(-\d+)?\s*)*`, "invalid range: %s")),
		"arch":      enum("x86_64 aarch64"),
		"balloon":   natural,
		"cpu":       cpuSpec(version),
		"cpulimit":  params.Number().Range(0, 128),
		"cpuunits":  integer.Range(1, 262144),
		"hugepages": enum("any 2 1024"),
		"memory":    params.Props(params.Schema{"current": integer.Min(16).Required().DefaultKey()}),
		"shares":    integer.Range(0, 50000),
		"amd-sev": params.Props(params.Each("allow-smt kernel-hashes no-debug no-key-sharing", flag).With(params.Schema{
			"type": enum("std es snp").Required().DefaultKey(),
		})),
	}, params.Slots("numa", 8, params.Props(params.Schema{
		"cpus": text.Pattern(idRanges).Required(), "hostnodes": text.Pattern(idRanges),
		"memory": params.Number(), "policy": enum("preferred bind interleave"),
	})))
	if version.AtLeast(9, 0) {
		specs["allow-ksm"] = flag
		specs["intel-tdx"] = params.Props(params.Schema{
			"type": enum("tdx").Required().DefaultKey(), "attestation": flag.Required(),
			"vsock-cid": integer.Min(2), "vsock-port": natural,
		})
	}
	return specs
}

func boardSpecs(version core.Version) params.Schema {
	agent := params.Schema{
		"enabled": flag.Required().DefaultKey(), "fstrim_cloned_disks": flag, "freeze-fs-on-backup": flag,
		"type": enum("virtio isa"),
	}
	machine := params.Schema{
		"enable-s3": flag, "enable-s4": flag, "viommu": enum("intel virtio"),
		"type": text.MaxLen(40).DefaultKey().Pattern(
			`pc|q35|pc(-i440fx|-q35)?-\d+(\.\d+)+(\+pve\d+)?(\.pxe)?|virt(-\d+(\.\d+)+)?(\+pve\d+)?`),
	}
	if version.AtLeast(9, 0) {
		agent = agent.With(params.Each("freeze-fs-on-backup guest-fsfreeze", params.Alias("freeze-fs")), params.Each("freeze-fs", flag))
		machine["aw-bits"] = params.Number().Range(32, 64)
	}
	smbios := params.Each("family manufacturer product serial sku version", text.Pattern(`[A-Za-z0-9+/]+={0,2}`))
	return params.Schema{
		"acpi": flag, "agent": params.Props(agent), "bios": enum("seabios ovmf"), "machine": params.Props(machine),
		"boot": params.Props(params.Schema{
			"legacy": text.Pattern(`[acdn]{1,4}`).DefaultKey(), "order": params.ListOf(checkBootDevice),
		}),
		"bootdisk": params.Format(checkBootDisk),
		"scsihw":   enum("lsi lsi53c810 virtio-scsi-pci virtio-scsi-single megasas pvscsi"),
		"smbios1":  params.Props(smbios.With(params.Schema{"uuid": text.Pattern(uuidText), "base64": flag})).MaxLen(512),
	}
}

func checkBootDisk(slot string) error {
	if !slices.Contains(qemuconf.DiskSlots, slot) {
		return core.Errorf("invalid boot disk '%s'", slot)
	}
	return nil
}

var bootDevices = slices.Concat(qemuconf.DiskSlots,
	qemuconf.Numbered("net", 32), qemuconf.Numbered("usb", 14), qemuconf.Numbered("hostpci", 16))

func checkBootDevice(slot string) error {
	if !slices.Contains(bootDevices, slot) {
		return core.Errorf("invalid boot device '%s'", slot)
	}
	return nil
}

func peripheralSpecs() params.Schema {
	return params.Schema{
		"audio0": params.Props(params.Schema{
			"device": enum("ich9-intel-hda intel-hda AC97").Required(), "driver": enum("spice none"),
		}),
		"ivshmem":  params.Props(params.Schema{"name": text.Pattern(`[a-zA-Z0-9\-]+`), "size": integer.Min(1).Required()}),
		"keyboard": enum("de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr"),
		"rng0": params.Props(params.Schema{
			"source":    enum("/dev/urandom /dev/random /dev/hwrng").Required().DefaultKey(),
			"max_bytes": integer, "period": integer,
		}),
		"spice_enhancements": params.Props(params.Schema{"foldersharing": flag, "videostreaming": enum("off all filter")}),
		"tablet":             flag,
		"vga": params.Props(params.Schema{
			"type":      enum("cirrus qxl qxl2 qxl3 qxl4 none serial0 serial1 serial2 serial3 std virtio virtio-gl vmware").DefaultKey(),
			"clipboard": enum("vnc"), "memory": integer.Range(4, 512),
		}),
		"watchdog": params.Props(params.Schema{
			"model": enum("i6300esb ib700").DefaultKey(), "action": enum("reset shutdown poweroff pause debug none"),
		}),
	}
}

func passthroughSpecs() params.Schema {
	pci := params.Each("legacy-igd pcie rombar x-vga", flag).With(
		params.Each("device-id sub-device-id sub-vendor-id vendor-id", text.Pattern(`0x[0-9a-fA-F]{4}`)),
		params.Schema{
			"host": text.Pattern(pciDevice + `(;` + pciDevice + `)*`).DefaultKey(), "mapping": configID,
			"driver": enum("vfio keep"), "mdev": text.Pattern(`[^/.:]+`), "romfile": text.Pattern(`[^,;]+`),
		})
	usb := params.Schema{
		"host":    text.Pattern(`(0x)?[0-9A-Fa-f]{4}:(0x)?[0-9A-Fa-f]{4}|\d+-\d+(\.\d+)*|(?i:spice)`).DefaultKey(),
		"mapping": configID, "usb3": flag,
	}
	virtiofs := params.Each("direct-io expose-acl expose-xattr", flag).With(params.Schema{
		"dirid": configID.Required().DefaultKey(), "cache": enum("auto always metadata never"),
	})
	return params.Slots("hostpci", 16, params.Props(pci)).With(
		params.Slots("usb", 14, params.Props(usb)),
		params.Slots("virtiofs", 10, params.Props(virtiofs)),
		params.Slots("serial", 4, text.Pattern(`/dev/.+|socket`)),
		params.Slots("parallel", 3, text.Pattern(`/dev/parport\d+|/dev/usb/lp\d+`)))
}

func networkSpecs() params.Schema {
	nic := params.Schema{
		"model": params.Enum(qemuconf.NICModels...).Required().DefaultKey(), "macaddr": params.Format(params.MAC),
		"bridge": params.Format(params.BridgeID), "firewall": flag, "link_down": flag,
		"mtu": integer.Range(1, 65520), "queues": integer.Range(0, 64), "rate": params.Number().Min(0),
		"tag": integer.Range(1, 4094), "trunks": text.Pattern(idRanges),
	}
	for _, model := range qemuconf.NICModels {
		nic[model] = params.KeyAlias("model", "macaddr")
	}
	return params.Slots("net", 32, params.Props(nic))
}

func cloudInitSpecs() params.Schema {
	return params.Each("cipassword ciuser searchdomain", text).With(params.Schema{
		"cicustom":   params.Props(params.Each("meta network user vendor", volumeID)),
		"citype":     enum("configdrive2 nocloud opennebula"),
		"ciupgrade":  flag,
		"nameserver": params.ListOf(params.Address),
		"sshkeys":    params.Format(params.URLEncoded),
	}, params.Slots("ipconfig", 32, params.Props(params.Schema{
		"ip": params.Format(params.IPv4Config), "gw": params.Format(params.IPv4).Requires("ip"),
		"ip6": params.Format(params.IPv6Config), "gw6": params.Format(params.IPv6).Requires("ip6"),
	})))
}
