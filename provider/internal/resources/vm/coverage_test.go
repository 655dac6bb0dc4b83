package vm_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/vm"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestEverySettingOfTheSchemaHasAnInputOrAReason(t *testing.T) {
	t.Parallel()
	const (
		call   = "a parameter of the call, not a setting"
		alias  = "another name for an option that has an input"
		volume = "set through storage, size, format, importFrom, volumeId and hostPath"
	)
	leftOut := map[string]string{
		"node": call, "vmid": call, "delete": call, "revert": call, "digest": call, "force": call, "skiplock": call,
		"template":  "the template input converts the VM, which setting the flag does not",
		"lock":      "held by Proxmox's own tasks",
		"unused0":   "kept for detached disks; attach one again with volumeId",
		"cdrom":     "another name for cdroms.ide2",
		"smp":       "the old name of cpu.sockets",
		"autostart": "ignored by Proxmox",
		"bootdisk":  "replaced by bootOrder", "boot/legacy": "replaced by bootOrder",
		"*/file": volume, "*/size": volume, "*/format": volume, "*/import-from": volume, "*/volume": alias,
		"*/media": "follows from whether the slot is under disks or cdroms",
		"*/bps":   "the mbps inputs take fractions", "*/bps_rd": "the mbps inputs take fractions", "*/bps_wr": "the mbps inputs take fractions",
		"*/bps_rd_length": alias, "*/bps_wr_length": alias, "*/iops_rd_length": alias, "*/iops_wr_length": alias,
		"agent/freeze-fs": alias, "agent/guest-fsfreeze": alias,
		"cpu/reported-model": "has an effect only in a custom CPU model",
		"efidisk0/ms-cert":   "Proxmox's own record of the certificates that it enrolled",
		"smbios1/base64":     "the provider always encodes",
		"intel-tdx/type":     "has one value",
	}
	for _, model := range vm.NicModel("").Values() {
		leftOut["net0/"+string(model.Value)] = "short for model and macAddress"
	}
	providertest.RequireCoverage(t, "/nodes/{node}/qemu/{vmid}/config", vm.Table.Table, leftOut)
}

// everything gives every input of the table a value other than its default.
func everything() props {
	common := props{
		"storage": "local-lvm", "size": "1G", "cache": "writeback", "aio": "threads", "discard": true, "backup": false, "replicate": false,
		"shared": true, "snapshot": true, "detectZeroes": false, "readError": "stop", "writeError": "stop", "serial": "S 1",
	}
	split, joint := props{}, props{}
	for _, unit := range []string{"mbps", "iops"} {
		for suffix, value := range map[string]int{"": 10, "Burst": 20, "BurstSeconds": 3} {
			split[unit+"Read"+suffix], split[unit+"Write"+suffix], joint[unit+suffix] = value, value, value
		}
	}
	const wwn = "0x5000c50015ea71ac"
	return props{
		"node": "pve1", "started": false, "name": "all", "description": "all", "tags": []any{"all"}, "onBoot": true, "protection": true,
		"startup": props{"order": 1, "upDelay": 2, "downTimeout": 3}, "hookScript": "local:snippets/hook.sh",
		"cpu": props{
			"cores": 2, "sockets": 2, "type": "host", "flags": []any{"+aes", "-pcid"}, "vcpus": 3,
			"numa": true, "limit": 1.5, "units": 50, "affinity": "0-1,3",
			"hidden": true, "hypervisorVendorId": "acme", "physicalBits": "host", "guestPhysicalBits": 40,
		},
		"memory": 2048, "balloon": 1024, "balloonShares": 5, "hugePages": "2", "keepHugePages": true, "allowKsm": false,
		"numaNodes": props{"numa0": props{"cpus": []any{"0-3"}, "memory": 2048, "hostNodes": []any{"0"}, "policy": "bind"}},
		"osType":    "l26", "bios": "ovmf", "machine": "q35", "architecture": "x86_64", "scsiController": "virtio-scsi-pci",
		"machineOptions": props{"viommu": "intel", "addressWidth": 39, "enableS3": true, "enableS4": true}, "bootOrder": []any{"ide2", "scsi0"},
		"disks": props{
			"scsi0": with(with(common, split), props{
				"iothread": true, "ssd": true, "readOnly": true, "queues": 2, "scsiBlock": true, "wwn": wwn, "vendor": "Acme", "product": "Disk",
			}),
			"ide0": with(with(common, joint), props{"model": "Old disk"}),
		},
		"cdroms":  props{"ide2": props{"volumeId": installer}},
		"efiDisk": props{"storage": "local-lvm", "type": "4m", "preEnrolledKeys": true}, "tpm": props{"storage": "local-lvm", "version": "v2.0"},
		"networks": props{"net0": props{
			"bridge": "vmbr0", "model": "virtio", "macAddress": "BC:24:11:00:00:02", "vlan": 2,
			"trunks": []any{"3", "10-20"}, "firewall": true, "linkDown": true,
			"mtu": 1400, "queues": 2, "rate": 1.5, "ipv4": "192.0.2.2/24", "gateway4": "192.0.2.1",
			"ipv6": "2001:db8::2/64", "gateway6": "2001:db8::1",
		}},
		"cloudInit": props{
			"user": "ops", "password": "hunter22", "sshKeys": []any{firstKey}, "dnsServers": []any{"192.0.2.53"}, "searchDomains": []any{"lab.test"},
			"upgrade": false, "type": "nocloud", "storage": "ceph", "userDataVolumeId": "local:snippets/a.yaml",
			"vendorDataVolumeId":  "local:snippets/a.yaml",
			"networkDataVolumeId": "local:snippets/a.yaml", "metaDataVolumeId": "local:snippets/a.yaml",
		},
		"agent": props{"enabled": true, "type": "isa", "trimClonedDisks": true, "freezeOnBackup": false},
		"pciDevices": props{"hostpci0": props{"mapping": "gpu"}, "hostpci1": props{
			"host": []any{"0000:01:00.0"}, "pcie": true, "romBar": false, "romFile": "a.rom",
			"primaryGpu": true, "legacyIgd": true, "mediatedType": "i915",
			"driver": "keep", "vendorId": "0x10de", "deviceId": "0x1234", "subVendorId": "0x10de", "subDeviceId": "0x1234",
		}},
		"usbDevices":  props{"usb0": props{"host": "046d:c52b", "usb3": true}, "usb1": props{"mapping": "stick"}},
		"serialPorts": props{"serial1": props{"device": "/dev/ttyS0"}}, "parallelPorts": props{"parallel0": props{"device": "/dev/parport0"}},
		"virtiofs": props{"virtiofs0": props{"mapping": "media", "cache": "never", "directIo": true, "exposeAcl": true, "exposeXattr": true}},
		"display":  props{"type": "qxl", "memory": 32, "clipboard": "vnc"}, "audio": props{"device": "AC97", "driver": "none"},
		"rng": props{"source": "/dev/hwrng", "maxBytes": 8, "period": 9}, "watchdog": props{"model": "ib700", "action": "pause"},
		"sharedMemory": props{"size": 32, "name": "glass"}, "spice": props{"folderSharing": true, "videoStreaming": "all"},
		"smbios": props{
			"uuid": "7a4612e4-1b9c-47ab-b415-77876d7cf19a", "manufacturer": "A", "product": "B b",
			"version": "C,c", "serial": "D=d", "sku": "É", "family": "F",
		},
		"amdSev":   props{"type": "es", "allowSmt": false, "kernelHashes": true, "noDebug": true, "noKeySharing": true},
		"intelTdx": props{"attestation": true, "vsockCid": 3, "vsockPort": 4}, "hotplug": []any{"cpu", "disk"},
		"kvm": false, "acpi": false, "tablet": false, "keyboard": "de", "localTime": true,
		"startDate": "2006-06-17", "timeDriftFix": true, "freeze": true,
		"allowGuestReboot": false, "migrateDowntime": 0.5, "migrateSpeed": 100, "stateStorage": "ceph",
		"generationId": "06a0dc73-265b-43af-8a05-e603e1bf7ddd", "qemuArgs": "-no-hpet",
	}
}

func addMappings(l *providertest.Lab) {
	l.Do(l.T, "POST", "/cluster/mapping/usb", pvesim.Params{"id": "stick", "map": []string{"node=pve1,id=046d:c52b"}})
	l.Do(l.T, "POST", "/cluster/mapping/dir", pvesim.Params{"id": "media", "map": []string{"node=pve1,path=/srv/media"}})
	l.Do(l.T, "POST", "/cluster/mapping/pci", pvesim.Params{
		"id": "gpu", "map": []string{"node=pve1,path=0000:01:00.0,id=10de:1234,iommugroup=1"},
	})
}

func TestEveryInputIsWrittenImportedAndRemoved(t *testing.T) {
	l := newLab(t)
	addMappings(l)
	l.StoreFile(t, "pve1", "local:snippets/a.yaml", []byte(userData))
	l.Stack.WithSSH(l.Sim)
	_, err := l.Shell("pve1", "echo true > /var/lib/vz/snippets/hook.sh; chmod 755 /var/lib/vz/snippets/hook.sh")
	require.NoError(t, err)
	program := everything()
	machine := up(l, program)
	machine.RequireSettled(program)

	written := map[string]bool{}
	for key, value := range machine.Config() {
		written[settings.Family(key)+"/"] = true
		for option := range vm.Table.Parse(key, value) {
			written[settings.Family(key)+"/"+option] = true
		}
	}
	for _, m := range vm.Table.Settings() {
		if strings.HasPrefix(m.Path.String(), "disks.") {
			assert.True(t, written["scsi/"+m.Option()] || written["ide/"+m.Option()], m.Path.String())
		} else if !strings.HasPrefix(m.Path.String(), "cdroms.") {
			assert.True(t, written[settings.Family(m.Key)+"/"+m.Option()], m.Path.String())
		}
	}

	imported := l.VM("imported")
	imported.Import(machine.ID)
	assert.Empty(t, imported.Preview(program).Changes)

	machine.Up(props{"started": false})
	left := slices.DeleteFunc(slices.Sorted(maps.Keys(machine.Config())), func(key string) bool { return settings.Family(key) == "unused" })
	assert.Regexp(t, `^<!-- Pulumi id[^>]*>$`, machine.Config()["description"])
	assert.Equal(t, []string{"description", "digest", "meta", "smbios1", "vmgenid"}, left)
	assert.Equal(t, "uuid=7a4612e4-1b9c-47ab-b415-77876d7cf19a", machine.Config()["smbios1"])
}
