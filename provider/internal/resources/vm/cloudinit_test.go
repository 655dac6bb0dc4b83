package vm_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const userData = "#cloud-config\npackages:\n  - nginx\n"

func TestKeysAndPasswordChangeInPlace(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		program := func(changes props) props {
			return clone(props{"cloudInit": with(props{"user": "ops", "password": "first-password", "sshKeys": []any{firstKey}}, changes)})
		}
		vm := up(l, program(nil))
		generated := func() string {
			var text string
			require.NoError(t, l.Call("GET", vm.Path("/cloudinit/dump"), pvesim.Params{"type": "user"}, &text))
			return text
		}
		assert.True(t, vm.Outputs.IsSecret("cloudInit.password"))
		before, data := vm.Config(), generated()
		assert.NotContains(t, data, "first-password")

		vm.Up(program(props{"dnsServers": []any{"192.0.2.53"}}))
		assert.Equal(t, data, generated(), "the password must not be hashed again")
		vm.RequireSettled(program(props{"dnsServers": []any{"192.0.2.53"}}))

		result := vm.Up(program(props{"sshKeys": []any{secondKey}}))
		assert.Contains(t, result.Preview.Warnings, "next boot")
		data = generated()
		assert.Contains(t, data, secondKey)
		assert.NotContains(t, data, firstKey)

		assert.NotContains(t, vm.Up(program(props{"sshKeys": []any{secondKey}, "password": "second-password"})).Messages, "second-password")
		assert.NotEqual(t, data, generated())
		requireRegenerated(vm)
		assert.Subset(t, vm.Config(), map[string]string{"net0": before["net0"], "scsi0": before["scsi0"]})
		assert.Equal(t, 1, vm.Boots())
	})
}

func TestInheritedDriveIsReusedWhereItIs(t *testing.T) {
	l := newLab(t)
	l.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 800, "scsi0": "ceph:4", "ide0": "ceph:cloudinit", "net0": "virtio,bridge=vmbr0"})
	program := func(address string) props {
		return props{
			"clone": props{"vmId": 800}, "networks": props{"net0": props{"ipv4": address, "gateway4": "192.0.2.1"}}, "waitFor": props{"ipv4": true},
		}
	}
	vm := l.VM("web")
	assert.Equal(t, "192.0.2.10", vm.Up(program("192.0.2.10/24")).Preview.Outputs.Text("ipv4Address"))
	drive := vm.Config()["ide0"]
	vm.Up(program("192.0.2.11/24"))
	assert.Equal(t, "192.0.2.11", vm.Outputs.Text("ipv4Address"))
	assert.Equal(t, drive, vm.Config()["ide0"])
	assert.NotContains(t, vm.Config(), "ide2")
	requireRegenerated(vm)
}

func TestInlineDataNeedsOnlyAToken(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		const network = "version: 2\nethernets: {eth0: {dhcp4: true}}\n"
		program := blank(props{
			"disks":     props{"scsi0": props{"storage": "local-lvm", "importFrom": image}},
			"cloudInit": props{"userData": "\ufeff" + strings.ReplaceAll(userData, "\n", "\r\n"), "networkData": network},
		})
		vm := up(l, program)
		read := l.VMCloudInit(t, vm.VMID())
		assert.Equal(t, userData, read.UserData)
		assert.Equal(t, network, read.NetworkData)
		assert.Equal(t, "order=scsi0;net0", vm.Config()["boot"])
		vm.RequireSettled(with(program, props{"cloudInit": props{"userData": userData, "networkData": network}}))

		vm.Destroy()
		assert.Empty(t, l.Volumes())
	})
}

func TestInstanceIDChangesOnlyWithCloudInitInput(t *testing.T) {
	l := newLab(t)
	program := clone(props{"cloudInit": props{"userData": userData}, "networks": props{"net0": props{"ipv4": "192.0.2.5/24"}}})
	vm := up(l, program)
	identity := l.VMCloudInit(t, vm.VMID()).MetaData
	assert.Contains(t, l.VMCloudInit(t, vm.VMID()).NetworkData, "192.0.2.5")
	assert.Len(t, l.Volumes(), 2, "the disk and the ISO, in place of Proxmox's drive")

	program = with(program, props{"node": "pve2", "tags": []any{"moved"}})
	vm.Up(program)
	assert.Equal(t, 1, vm.Boots())
	vm.Reboot()
	assert.Equal(t, identity, l.VMCloudInit(t, vm.VMID()).MetaData)
	for _, volume := range l.Volumes() {
		assert.Regexp(t, "^pve2/", volume)
	}

	program = with(program, props{"cloudInit": props{"userData": userData + "  - git\n"}})
	changed := vm.Up(program)
	assert.Contains(t, changed.Preview.Warnings, "runs again as for a new instance")
	assert.Equal(t, 2, vm.Boots())
	assert.Len(t, l.Volumes(), 2)
	vm.Reboot()
	assert.NotEqual(t, identity, l.VMCloudInit(t, vm.VMID()).MetaData)

	dropped := vm.Up(with(program, props{"cloudInit": nil, "networks": props{"net0": props{}}}))
	assert.Equal(t, providertest.Update, dropped.Action)
	assert.Contains(t, dropped.Preview.Warnings, "will not run it again")
	assert.Len(t, l.Volumes(), 1)
}

func TestInlineDataGivesWayToProxmoxsOwnDrive(t *testing.T) {
	l := newLab(t)
	vm := up(l, clone(props{"cloudInit": props{"vendorData": userData}}))
	vm.Up(clone(props{"cloudInit": props{"user": "ops"}}))
	vm.Reboot()
	assert.Contains(t, l.VMCloudInit(t, vm.VMID()).UserData, "user: ops")
	assert.NotContains(t, strings.Join(l.Volumes(), " "), ".iso")
}

func TestEjectedSeedIsDrift(t *testing.T) {
	l := newLab(t)
	program := clone(props{"cloudInit": props{"userData": userData}})
	vm := up(l, program)
	vm.Set(pvesim.Params{"ide2": "none,media=cdrom"})
	assert.Equal(t, []string{"cloudInit.userData"}, vm.Refresh().Changes)
	vm.Up(program)
	assert.Contains(t, vm.Config()["ide2"], "pulumi-cloudinit")
}

func TestCloneDoesNotShareItsTemplatesSeed(t *testing.T) {
	l := newLab(t)
	template := l.VM("golden")
	template.Up(blank(props{"template": true, "cloudInit": props{"userData": userData}}))
	vm := up(l, props{"node": "pve2", "clone": props{"name": "golden"}, "cloudInit": props{"user": "ops"}})
	template.Destroy()
	vm.Reboot()
	assert.Contains(t, l.VMCloudInit(t, vm.VMID()).UserData, "user: ops")
}

func TestSnippetIsUsedByVolumeID(t *testing.T) {
	l := newLab(t)
	l.StoreFile(t, "pve1", "local:snippets/web.yaml", []byte(userData))
	vm := up(l, clone(props{"cloudInit": props{"userDataVolumeId": "local:snippets/web.yaml"}}))
	assert.Equal(t, userData, l.VMCloudInit(t, vm.VMID()).UserData)
}

func requireRegenerated(m providertest.Guest) {
	for _, row := range m.Lab.List(m.Lab.T, m.Path("/cloudinit"), nil) {
		require.Empty(m.Lab.T, row["pending"]+row["delete"], row["key"])
	}
}

func TestPasswordIsSentOnceWhenAnUpdateTakesSeveralWrites(t *testing.T) {
	l := newLab(t)
	vm := up(l, clone(props{"started": false}))
	l.ClearRequests()
	result := vm.Up(clone(props{"started": false, "protection": true, "cloudInit": props{"password": "hunter22"}}))
	assert.Len(t, l.Writes(), 2, "the password, then protection")
	assert.NotContains(t, result.Warnings, "differently")
}

func TestRunningVMSwapsItsCloudInitDriveAndLeavesNoVolume(t *testing.T) {
	l := newLab(t)
	fields, text := clone(props{"cloudInit": props{"user": "ops"}}), clone(props{"cloudInit": props{"userData": userData}})
	vm := up(l, fields)
	boot := vm.Config()["boot"]
	on := func(storage string) props { return clone(props{"cloudInit": props{"user": "ops", "storage": storage}}) }
	for _, program := range []props{text, fields, on("ceph"), on("local-lvm"), text} {
		assert.NotContains(t, vm.Up(program).Warnings, "differently")
		assert.Equal(t, boot, vm.Config()["boot"])
		vm.RequireSettled(program)
	}
	assert.Equal(t, 1, vm.Boots())
	vm.Destroy()
	assert.Empty(t, l.Volumes())
}
