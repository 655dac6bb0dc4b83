package vm_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func seeded(version string) props {
	return blank(props{"started": false, "cloudInit": props{"userData": "#cloud-config\n# " + version + "\n"}})
}

func attachedSeed(vm providertest.Guest) string {
	id, _, _ := strings.Cut(vm.Config()["scsi30"], ",")
	return id
}

// unrecorded runs an update whose result the engine never stores, as when it is killed.
func unrecorded(vm providertest.Guest, program props) {
	lost := *vm.Resource
	_, _ = lost.TryApply(program)
}

func TestSeedOfAKilledUpdateIsUndoneAndRemoved(t *testing.T) {
	l := newLab(t)
	for _, stopAt := range []pvesim.Fault{{Path: "*/config"}, {Method: "DELETE"}, {Path: "/nothing"}} {
		vm := up(l, seeded("one"))
		declared := attachedSeed(vm)
		stopAt.Kind, stopAt.Status, stopAt.Message, stopAt.Count = pvesim.Respond, 400, "killed", pvesim.Always
		if stopAt.Method == "" {
			stopAt.Method = "POST"
		}
		l.Inject(stopAt)
		unrecorded(vm, seeded("two"))
		l.ClearFaults()

		vm.Refresh()
		vm.Up(seeded("one"))
		assert.Equal(t, declared, attachedSeed(vm))
		assert.Contains(t, l.FileText(declared), "# one")
		vm.RequireSettled(seeded("one"))
		vm.Destroy()
		assert.Empty(t, l.VolumesOn("pve1", "local"))
	}
}

func TestSeedThatAKilledUpdateFirstAttachedGivesWayToTheDrive(t *testing.T) {
	l := newLab(t)
	fields := blank(props{"started": false, "cloudInit": props{"user": "ops"}})
	vm := up(l, fields)
	unrecorded(vm, seeded("one"))
	vm.Refresh()
	vm.Up(fields)
	assert.Contains(t, vm.Config()["ide2"], "cloudinit,")
	assert.Empty(t, l.VolumesOn("pve1", "local"))
	vm.RequireSettled(fields)
}

func TestSeedOfAnotherVMWithTheSameIDIsLeftAlone(t *testing.T) {
	l := newLab(t)
	const theirs = "local:iso/pulumi-cloudinit-100-0123456789abcdef0123456789abcdef01234567.iso"
	l.StoreFile(t, "pve1", theirs, []byte("of another cluster"))
	up(l, seeded("one")).Destroy()
	assert.Equal(t, []string{theirs}, l.VolumesOn("pve1", "local"))
}

func TestMissingSeedIsPutBack(t *testing.T) {
	l := newLab(t)
	vm := up(l, seeded("one"))
	id := attachedSeed(vm)
	assert.GreaterOrEqual(t, len(l.FileText(id)), 64<<10, "Talos skips a smaller device")
	l.Do(t, "DELETE", "/nodes/pve1/storage/local/content/"+id, nil)
	assert.Equal(t, providertest.Update, vm.Refresh().Action)
	vm.Up(seeded("one"))
	vm.RequireSettled(seeded("one"))

	l.Do(t, "DELETE", "/nodes/pve1/storage/local/content/"+id, nil)
	vm.Up(with(seeded("one"), props{"started": true}))
	assert.Equal(t, 1, vm.Boots())
}

func TestSeedStaysWhileASnapshotNamesIt(t *testing.T) {
	l := newLab(t)
	vm := up(l, seeded("one"))
	l.Do(t, "POST", vm.Path("/snapshot"), pvesim.Params{"snapname": "before"})
	vm.Up(seeded("two"))
	vm.RequireSettled(seeded("two"))
	declared := attachedSeed(vm)

	l.Do(t, "POST", vm.Path("/snapshot/before/rollback"), nil)
	l.Do(t, "POST", vm.Path("/status/start"), nil)
	l.Do(t, "POST", vm.Path("/status/stop"), nil)
	assert.Equal(t, providertest.Update, vm.Refresh().Action)
	vm.Up(seeded("two"))
	assert.Equal(t, declared, attachedSeed(vm))

	l.Do(t, "DELETE", vm.Path("/snapshot/before"), nil)
	vm.Up(with(seeded("two"), props{"description": "edited"}))
	assert.Equal(t, []string{declared}, l.VolumesOn("pve1", "local"))

	l.Do(t, "POST", vm.Path("/snapshot"), pvesim.Params{"snapname": "last"})
	vm.Destroy()
	assert.Empty(t, l.VolumesOn("pve1", "local"))
}

func TestSeedStaysWhileACloneNamesIt(t *testing.T) {
	l := newLab(t)
	vm := up(l, seeded("one"))
	first := attachedSeed(vm)
	l.Do(t, "POST", vm.Path("/clone"), pvesim.Params{"newid": 500})
	vm.Up(seeded("two"))
	assert.Contains(t, vm.Destroy().Warnings, "scsi30 of VM 500")
	assert.Equal(t, []string{first}, l.VolumesOn("pve1", "local"))
}

func TestSeedGoesToSharedStorageWithTheDisks(t *testing.T) {
	l := newLab(t)
	l.Do(t, "POST", "/storage", pvesim.Params{"storage": "nas", "type": "nfs", "server": "127.0.0.9", "export": "/x", "content": "iso"})
	vm := up(l, seeded("one"))
	require.Regexp(t, "^local:", attachedSeed(vm))
	shared := with(seeded("one"), props{"disks": props{"scsi0": props{"storage": "ceph", "size": "4G"}}})
	vm.Up(shared)
	require.Regexp(t, "^nas:", attachedSeed(vm))
	assert.Empty(t, l.VolumesOn("pve1", "local"))

	l.Do(t, "POST", vm.Path("/snapshot"), pvesim.Params{"snapname": "before"})
	vm.Up(with(shared, props{"node": "pve2"}))
	assert.Equal(t, map[int]string{100: "pve2"}, l.Guests())
}

func TestSeedWithAStaticAddressTakesTheNodesSearchDomain(t *testing.T) {
	l := newLab(t)
	domain := l.Get(t, "/nodes/pve1/dns", nil)["search"]
	require.NotEmpty(t, domain)
	vm := up(l, with(seeded("one"), props{"networks": props{"net0": props{"bridge": "vmbr0", "ipv4": "192.0.2.10/24"}}}))
	assert.Contains(t, l.FileText(attachedSeed(vm)), "- \""+domain+"\"")
}

func TestWindowsGuestIsToldWhatCloudbaseInitReads(t *testing.T) {
	l := newLab(t)
	vm := l.VM("web")
	nic := props{"bridge": "vmbr0", "ipv4": "dhcp", "ipv6": "auto"}
	result := vm.Up(with(seeded("one"), props{"osType": "win11", "networks": props{"net0": nic}}))
	assert.Contains(t, result.Preview.Warnings, "NoCloudConfigDriveService")
	image := l.FileText(l.VolumesOn("pve1", "local")[0])
	assert.Contains(t, image, "type: \"dhcp\"")
	assert.NotContains(t, image, "slaac")
}

func TestTextThatCloudInitCannotReadIsRefusedInPreview(t *testing.T) {
	l := newLab(t)
	vm := l.VM("web")
	given := func(input, text string) props { return blank(props{"cloudInit": props{input: text}}) }
	vm.RequireRefused(given("userData", "#cloud-config\npackages: [git\n x: : y"), "cloudInit.userData", "not valid YAML", "line")
	vm.RequireRefused(given("vendorData", "#cloud-config\n- git\n"), "cloudInit.vendorData", "not a YAML mapping")
	vm.RequireRefused(given("networkData", "v\x00e\x00r\x00"), "cloudInit.networkData", "NUL")
	for _, text := range []string{"#cloud-config\na: 1\na: 2\n", "## template: jinja\n#cloud-config\n{% if x %}\n", "#!/bin/sh\n[ x: : y"} {
		vm.Preview(given("userData", text))
	}
	hashed := blank(props{"cloudInit": props{"userData": userData, "password": "$y$j9T$salt$hash"}})
	assert.Contains(t, vm.Preview(hashed).Warnings, "only for a named user")
}
