package vm_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestGoldenTemplateFeedsAFleetThatOutlivesIt(t *testing.T) {
	l := newLab(t)
	golden := func(from string) props {
		return props{
			"node": "pve1", "name": "golden", "template": true, "agent": props{"enabled": true}, "cloudInit": props{},
			"disks": props{"scsi0": props{"storage": "ceph", "importFrom": from}}, "networks": props{"net0": props{"bridge": "vmbr0"}},
		}
	}
	template := l.VM("golden")
	template.Up(golden(image))
	member := func(i int) props {
		return props{
			"node": fmt.Sprint("pve", i+1), "clone": props{"vmId": template.VMID()},
			"cpu": props{"cores": 2, "sockets": 1, "numa": true}, "memory": 4096,
			"disks": props{"scsi0": props{"size": "32G"}}, "hotplug": []any{"disk", "network", "usb"}, "bios": "ovmf", "machine": "q35",
			"efiDisk":  props{"storage": "ceph"},
			"networks": props{"net0": props{"vlan": 400, "firewall": true, "ipv4": fmt.Sprintf("192.0.2.%d/24", 10+i), "gateway4": "192.0.2.1"}},
			"cloudInit": props{
				"user": "ops", "password": "hunter22", "sshKeys": []any{firstKey}, "dnsServers": []any{"192.0.2.53"}, "upgrade": false,
				"vendorData": "#cloud-config\npackages: [qemu-guest-agent]\n",
			},
		}
	}
	fleet := []providertest.Guest{l.VM("k3s-0"), l.VM("k3s-1"), l.VM("k3s-2")}
	var steps []func() error
	for i, vm := range fleet {
		steps = append(steps, func() error { _, err := vm.TryUp(member(i)); return err })
	}
	require.NoError(t, l.Stack.Together(steps...))

	template.ReplaceOnChanges = []string{"disks.scsi0.importFrom"}
	assert.Equal(t, providertest.Replace, template.Up(golden(newerImage)).Action)
	for i, vm := range fleet {
		assert.Equal(t, providertest.Update, vm.Up(member(i)).Action)
		assert.Equal(t, 1, vm.Boots())
		assert.Equal(t, fmt.Sprint("192.0.2.", 10+i), vm.Outputs.Text("ipv4Address"))
		assert.Contains(t, l.VMCloudInit(t, vm.VMID()).VendorData, "qemu-guest-agent")
		vm.RequireSettled(member(i))
	}
}

func TestWindowsKeepsItsFirmwareStateAndPinnedMachine(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		l.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{NoAgent: true})
		loaded := props{"volumeId": installer}
		program := blank(props{
			"osType": "win11", "machine": "q35", "bios": "ovmf", "cpu": props{"type": "host", "cores": 4}, "memory": 8192, "balloon": 0,
			"efiDisk": props{"storage": "local-lvm", "type": "4m", "preEnrolledKeys": true}, "tpm": props{"storage": "local-lvm", "version": "v2.0"},
			"disks": props{"sata0": with(disk("64G"), props{"cache": "writeback"})}, "agent": props{"enabled": true},
			"cdroms": props{"ide0": loaded, "ide1": loaded, "ide2": loaded}, "display": props{"type": "qxl", "memory": 64}, "audio": props{},
			"usbDevices": props{"usb0": props{"host": "spice"}},
		})
		vm := up(l, program)
		pinned, efi, tpm := vm.Config()["machine"], vm.Data("efidisk0"), vm.Data("tpmstate0")
		assert.Regexp(t, `^pc-q35-\d`, pinned)
		vm.RequireSettled(program)

		program = with(program, props{"cdroms": props{"ide0": props{}, "ide1": props{}, "ide2": props{}}})
		vm.Up(program)
		assert.Equal(t, 1, vm.Boots())
		program = with(program, props{"memory": 4096, "cdroms": nil})
		vm.Up(program)
		vm.RequireSettled(program)
		assert.Equal(t, []any{pinned, efi, tpm}, []any{vm.Config()["machine"], vm.Data("efidisk0"), vm.Data("tpmstate0")})
	})
}

func TestGPUIsPassedThroughByMappingWithAToken(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		addMappings(l)
		program := func(primary bool) props {
			return blank(props{
				"machine": "q35", "bios": "ovmf", "cpu": props{"type": "host", "hidden": true}, "balloon": 0, "display": props{"type": "none"},
				"pciDevices": props{"hostpci0": props{"mapping": "gpu", "pcie": true, "romBar": true, "primaryGpu": primary}},
			})
		}
		vm := up(l, program(false))
		vm.RequireSettled(program(false))
		assert.Contains(t, vm.Up(program(true)).Preview.Warnings, "will be restarted for: hostpci0")
		assert.Equal(t, "mapping=gpu,pcie=1,x-vga=1", vm.Config()["hostpci0"])
		vm.RequireSettled(program(true))
	})
}

func TestPhysicalDisksAreNeverResizedOrMovedAndImportCleanly(t *testing.T) {
	l := newLab(t)
	l.Stack.WithSSH(l.Sim)
	disks := props{"scsi0": with(disk("32G"), props{"discard": true, "ssd": true})}
	for i := 1; i <= 4; i++ {
		disks[fmt.Sprint("scsi", i)] = props{"hostPath": fmt.Sprint("/dev/disk/by-id/ata-WD_", i), "backup": false, "serial": fmt.Sprint("WD", i)}
	}
	program := blank(props{
		"protection": true, "onBoot": true, "startup": props{"order": 1, "upDelay": 90}, "machine": "q35", "bios": "ovmf",
		"efiDisk": props{"storage": "local-lvm", "preEnrolledKeys": false}, "cpu": props{"type": "host"}, "memory": 16384, "balloon": 0,
		"agent": props{"enabled": true, "trimClonedDisks": true}, "disks": disks, "cdroms": props{"ide2": props{"volumeId": installer}},
		"bootOrder": []any{"scsi0", "ide2", "net0"},
	})
	vm := up(l, program)
	assert.Regexp(t, `^/dev/disk/by-id/ata-WD_1,backup=0,serial=WD1`, vm.Config()["scsi1"])
	vm.RequireSettled(program)

	delete(l.Stack.Config, "ssh")
	imported := l.VM("imported")
	adopted := imported.Import(vm.ID)
	assert.Equal(t, disks["scsi1"], adopted["disks"].(props)["scsi1"])
	imported.RequireSettled(adopted)
	imported.Up(with(adopted, props{"description": "needs no root"}))
}
