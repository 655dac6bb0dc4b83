package vm_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestRemovedDiskIsDetachedKeptAndAloneInThat(t *testing.T) {
	l := newLab(t)
	disks := props{"scsi0": disk("4G"), "scsi1": disk("1G"), "scsi2": disk("2G"), "virtio0": disk("3G")}
	vm := up(l, blank(props{"disks": disks}))
	before, removed := vm.Config(), vm.Data("scsi1")

	result := vm.Up(blank(props{"disks": with(disks, props{"scsi1": nil})}))
	assert.Equal(t, []string{"disks.scsi1.size", "disks.scsi1.storage"}, result.Changes)
	assert.Contains(t, result.Preview.Warnings, "is kept as an unused disk")
	assert.NotContains(t, vm.Config(), "scsi1")
	for _, slot := range []string{"scsi0", "scsi2", "virtio0"} {
		assert.Equal(t, before[slot], vm.Config()[slot])
	}

	vm.Up(blank(props{"disks": with(disks, props{"scsi1": disk("5G")})}))
	assert.Contains(t, vm.Config()["scsi1"], "size=5G")
	assert.NotEqual(t, removed, vm.Data("scsi1"))
	l.RequireKept(removed)
	assert.Equal(t, 1, vm.Boots())
}

func TestDiskGrowsAndMovesLiveButNeverShrinks(t *testing.T) {
	l := newLab(t)
	program := func(store, size string) props {
		return blank(props{"disks": props{"scsi0": props{"storage": store, "size": size, "ssd": true, "serial": "a b,c"}}})
	}
	vm := up(l, program("local-lvm", "4G"))
	data := vm.Data("scsi0")

	assert.Empty(t, vm.Up(program("ceph", "8G")).Preview.Warnings)
	assert.Regexp(t, `^ceph:.*serial=a%20b%2Cc,size=8G,ssd=1`, vm.Config()["scsi0"])
	assert.Equal(t, data, vm.Data("scsi0"))
	assert.Len(t, l.Volumes(), 1)
	assert.Equal(t, 1, vm.Boots())
	assert.Equal(t, providertest.Same, vm.Preview(program("ceph", "8192M")).Action)

	assert.Empty(t, l.WritesDuring(func() {
		for _, verb := range []func(props) (*providertest.Result, error){vm.TryPreview, vm.TryApply} {
			_, err := verb(with(program("ceph", "6G"), props{"memory": 1024}))
			require.ErrorContains(t, err, "disks.scsi0.size: cannot shrink from 8G to 6G")
		}
	}))
	_, err := l.VM("small").TryPreview(clone(props{"disks": props{"scsi0": props{"size": "2G"}}}))
	assert.ErrorContains(t, err, "cannot shrink from 3G to 2G")
}

func TestPendingOptionsFollowADiskThatMovesAndGrows(t *testing.T) {
	l := newLab(t)
	program := func(store, size, cache string) props {
		return blank(props{"allowRestart": false, "disks": props{"scsi0": props{"storage": store, "size": size, "cache": cache}}})
	}
	vm := up(l, program("local-lvm", "4G", "none"))
	data := vm.Data("scsi0")
	for _, next := range []props{program("ceph", "5G", "writeback"), program("local-lvm", "6G", "writeback")} {
		vm.Up(next)
		assert.Equal(t, []any{"scsi0"}, vm.Outputs.Get("pendingChanges"))
		vm.RequireSettled(next)
	}
	vm.Reboot()
	assert.Regexp(t, `^local-lvm:.*cache=writeback,size=6G`, vm.Config()["scsi0"])
	assert.Equal(t, data, vm.Data("scsi0"))
}

func TestDiskGrownByHandDoesNotBlockOtherChanges(t *testing.T) {
	l := newLab(t)
	vm := up(l, blank(nil))
	l.Do(t, "PUT", vm.Path("/resize"), pvesim.Params{"disk": "scsi0", "size": "9G"})
	assert.Contains(t, vm.Up(blank(props{"onBoot": true})).Warnings, "grown to 9G outside Pulumi")
	assert.Equal(t, []string{"disks.scsi0.size"}, vm.Refresh().Changes)
}

func TestColdDiskIsImportedAndGrownWithinOneRestart(t *testing.T) {
	l := newLab(t)
	vm := up(l, blank(nil))
	program := blank(props{"disks": props{"scsi0": disk("4G"), "sata0": props{"storage": "local-lvm", "importFrom": image, "size": "6G"}}})
	assert.Contains(t, vm.Up(program).Preview.Warnings, "will be restarted for: sata0")
	assert.Contains(t, vm.Config()["sata0"], "size=6G")
	assert.Equal(t, 2, vm.Boots())
	vm.RequireSettled(program)
}

func foreignVolume(l *providertest.Lab) (string, pvesim.DataID) {
	l.Do(l.T, "POST", "/nodes/pve1/storage/local-lvm/content", pvesim.Params{"vmid": 9999, "filename": "vm-9999-pvc", "size": "1G"})
	return "local-lvm:vm-9999-pvc", l.VolumeData(l.T, "pve1", "local-lvm:vm-9999-pvc")
}

func TestVolumeOfAStorageDriverIsLeftAlone(t *testing.T) {
	l := newLab(t)
	vm := up(l, blank(nil))
	id, data := foreignVolume(l)
	vm.Set(pvesim.Params{"scsi1": id})
	vm.RequireSettled(blank(nil))

	_, err := vm.TryPreview(blank(props{"disks": props{"scsi0": disk("4G"), "scsi1": disk("5G")}}))
	require.ErrorContains(t, err, "does not belong to this guest")
	vm.Up(blank(props{"disks": props{"scsi0": disk("8G")}}))
	assert.Equal(t, data, vm.Data("scsi1"))
	vm.Destroy()
	l.RequireKept(data)
}

func TestDataVolumeSurvivesARebuildAndIsNeverShared(t *testing.T) {
	l := newLab(t, pvesim.Options{TaskDurations: map[string]time.Duration{"qmdestroy": 100 * time.Millisecond}})
	id, data := foreignVolume(l)
	program := func(from string) props {
		return blank(props{
			"vmId": 120, "disks": props{"scsi0": props{"storage": "local-lvm", "importFrom": from}, "scsi1": props{"volumeId": id}},
		})
	}
	vm := up(l, program(image))
	system := vm.Data("scsi0")

	kept := vm.Up(program(newerImage))
	assert.Equal(t, providertest.Update, kept.Action)
	assert.Contains(t, kept.Preview.Warnings, "disks.scsi0.importFrom is used at creation only")
	assert.Equal(t, system, vm.Data("scsi0"))

	vm.ReplaceOnChanges = []string{"disks.*.importFrom"}
	rebuilt := vm.Up(program(image))
	assert.Equal(t, providertest.Replace, rebuilt.Action)
	assert.True(t, rebuilt.Preview.DeleteFirst)
	assert.NotEqual(t, system, vm.Data("scsi0"))
	assert.Equal(t, data, vm.Data("scsi1"))

	second := l.VM("second")
	_, err := second.TryUp(blank(props{"disks": props{"scsi1": props{"volumeId": id}}}))
	require.ErrorContains(t, err, "is attached to guest 120 as scsi1")
	assert.NotContains(t, second.Config(), "scsi1")
}

func TestFirmwareVolumesCannotBeRemadeByAnOption(t *testing.T) {
	l := newLab(t)
	vm := up(l, blank(props{"efiDisk": props{"storage": "local-lvm"}, "tpm": props{"storage": "local-lvm"}}))
	assert.Contains(t, vm.Config()["efidisk0"], "efitype=4m")
	_, err := vm.TryPreview(blank(props{
		"efiDisk": props{"storage": "local-lvm", "type": "2m"}, "tpm": props{"storage": "local-lvm", "version": "v1.2"},
	}))
	require.ErrorContains(t, err, "efiDisk.type: cannot change from 4m")
	require.ErrorContains(t, err, "tpm.version: cannot change from v2.0")

	state := vm.Data("tpmstate0")
	moved := vm.Up(blank(props{"efiDisk": props{"storage": "ceph"}, "tpm": props{"storage": "ceph"}}))
	assert.Contains(t, moved.Preview.Warnings, "restarted for: moving tpmstate0")
	assert.Equal(t, state, vm.Data("tpmstate0"))
	assert.Equal(t, "running", vm.Status())
}

func TestCDDriveLeavesAnUndeclaredBootOrderAlone(t *testing.T) {
	l := newLab(t)
	vm := up(l, blank(props{"started": false}))
	vm.Set(pvesim.Params{"boot": "c", "bootdisk": "scsi0"})
	vm.Up(blank(props{"started": false, "cdroms": props{"ide0": props{"volumeId": installer}}}))
	assert.Subset(t, vm.Config(), map[string]string{"boot": "c", "bootdisk": "scsi0"})

	vm.Set(pvesim.Params{"boot": "order=scsi0"})
	vm.Up(blank(props{"started": true, "cdroms": props{"ide0": props{"volumeId": installer}}}))
	ejected := blank(props{"cdroms": props{"ide0": props{}}})
	vm.Up(ejected)
	assert.Subset(t, vm.Config(), map[string]string{"boot": "order=scsi0", "ide0": "none,media=cdrom"})
	assert.Equal(t, 1, vm.Boots())
	vm.RequireSettled(ejected)
}

func TestFailedUpdateOwesNoBootOrderForDevicesThatWereNeverMade(t *testing.T) {
	l := newLab(t)
	before := blank(props{"started": false})
	vm := up(l, before)
	l.Inject(pvesim.Fault{Kind: pvesim.Respond, Method: "PUT", Path: "*/config", Status: 500, Message: "no"})
	_, err := vm.TryUp(with(before, props{"cdroms": props{"ide2": props{}}, "bootOrder": []any{"ide2", "scsi0", "net0"}}))
	require.Error(t, err)
	vm.Up(before)
	assert.NotContains(t, vm.Config()["boot"], "ide2")
	vm.RequireSettled(before)
}

func TestVmdkGrowsOnlyAsAnotherFormat(t *testing.T) {
	l := newLab(t)
	l.Do(t, "PUT", "/storage/local", pvesim.Params{"content": "images,iso,import"})
	program := func(size string, format any) props {
		return blank(props{"started": false, "disks": props{"scsi0": with(props{"storage": "local", "size": size}, props{"format": format})}})
	}
	vm := up(l, program("1G", "vmdk"))
	for _, format := range []any{"vmdk", nil} {
		_, err := vm.TryPreview(program("2G", format))
		require.ErrorContains(t, err, "does not resize a vmdk")
	}
	vm.Up(program("2G", "qcow2"))
	assert.Regexp(t, `\.qcow2,size=2G`, vm.Config()["scsi0"])
}

func TestProtectionIsLiftedBeforeDisksChangeAndSetAfter(t *testing.T) {
	l := newLab(t)
	three := props{"scsi0": disk("4G"), "scsi1": disk("1G"), "scsi2": disk("1G")}
	vm := up(l, blank(props{"disks": three}))
	vm.Up(blank(props{"protection": true, "disks": with(three, props{"scsi2": nil})}))
	_, err := vm.TryPreview(blank(props{"protection": true}))
	require.ErrorContains(t, err, "set protection to false")
	vm.Up(blank(nil))
	assert.NotContains(t, vm.Config(), "scsi1")
	assert.NotContains(t, vm.Config(), "protection")
}
