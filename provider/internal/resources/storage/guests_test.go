package storage_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func vmWith(disk *providertest.Resource, changes Props) Props {
	program := Props{"node": "pve1", "started": false}
	if disk != nil {
		program["disks"] = Props{"scsi1": Props{"volumeId": disk.Outputs.Text("volumeId")}}
	}
	return with(program, changes)
}

func applying(r *providertest.Resource, inputs Props) func() error {
	return func() error {
		_, err := r.TryApply(inputs)
		return err
	}
}

func TestIDThatOwnsAVolumeIsNeverGivenToAGuest(t *testing.T) {
	l := newLab(t)
	l.Resource("Volume", "data").Up(with(dataDisk, Props{"node": "pve3", "ownerVmId": 100}))
	l.Do(t, "POST", "/nodes/pve1/storage/ceph/content", pvesim.Params{"vmid": 101, "filename": "vm-101-disk-0", "size": "1G"})

	allocated := l.Resource("VirtualMachine", "allocated")
	allocated.Up(vmWith(nil, nil))
	assert.Equal(t, "102", allocated.ID)
	for _, id := range []int{100, 101} {
		pinned, program := l.Resource("VirtualMachine", "pinned"), vmWith(nil, Props{"vmId": id})
		pinned.RequireRefused(program, fmt.Sprintf("vm-%d-", id), "Choose another id")
		require.ErrorContains(t, applying(pinned, program)(), "owns a disk")
	}
	l.Stack.Run(func() {
		l.Resource("VirtualMachine", "before").Apply(vmWith(nil, nil))
		l.Resource("Volume", "later").Apply(with(dataDisk, Props{"ownerVmId": 104}))
		l.Resource("VirtualMachine", "after").Apply(vmWith(nil, nil))
	})
	assert.Equal(t, map[int]string{102: "pve1", 103: "pve1", 105: "pve1"}, l.Guests())
}

func TestGuestThatHasAVolumesIDIsNotDestroyedWithIt(t *testing.T) {
	l := newLab(t)
	disk, vm := l.Resource("Volume", "data"), l.Resource("VirtualMachine", "db")
	disk.Up(with(dataDisk, Props{"ownerVmId": 100}))
	attach(t, l, "pve1", disk)
	vm.Import("100")
	_, err := vm.TryDestroy()
	require.ErrorContains(t, err, "would go with it")
	assert.Len(t, l.VolumesOn("pve1", "local-lvm"), 1)
}

func TestVolumeIsNotConvertedWithATemplate(t *testing.T) {
	l := newLab(t)
	disk, vm, template := l.Resource("Volume", "data"), l.Resource("VirtualMachine", "db"), Props{"template": true}
	disk.Up(dataDisk)
	vm.RequireRefused(vmWith(nil, with(template, Props{"disks": Props{"scsi1": Props{"volumeId": providertest.Unknown}}})), "scsi1")
	require.ErrorContains(t, applying(vm, vmWith(disk, template))(), "take scsi1 out")
	vm.Up(vmWith(disk, nil))
	vm.RequireRefused(vmWith(disk, template), "take scsi1 out")
	vm.Up(vmWith(nil, template))
	assert.Equal(t, []string{disk.Outputs.Text("volumeId")}, l.VolumesOn("pve1", "local-lvm"))
}

func TestVolumeConvertedByHandIsNotForgotten(t *testing.T) {
	l := newLab(t)
	disk := l.Resource("Volume", "data")
	disk.Up(dataDisk)
	attach(t, l, "pve1", disk)
	l.Do(t, "POST", "/nodes/pve1/qemu/100/template", nil)
	_, err := disk.TryRefresh()
	require.ErrorContains(t, err, "local-lvm:base-999999999-data-")
	assert.NotEmpty(t, disk.ID)
}

func TestVolumesMoveBetweenRunningVMsInOneRun(t *testing.T) {
	t.Parallel()
	providertest.OnFakeClock(t, pvesim.Options{Latency: 20 * time.Millisecond}, func(l *providertest.Lab) {
		one, two := l.Resource("Volume", "one"), l.Resource("Volume", "two")
		a, b := l.Resource("VirtualMachine", "a"), l.Resource("VirtualMachine", "b")
		running := Props{"started": true}
		slotOf := func(vm *providertest.Resource) string {
			return l.Get(l.T, "/nodes/pve1/qemu/"+vm.ID+"/config", nil)["scsi1"]
		}
		one.Up(dataDisk)
		two.Up(dataDisk)
		a.Up(vmWith(one, running))
		b.Up(vmWith(nil, running))
		require.ErrorContains(l.T, applying(b, vmWith(one, running))(), "is attached to guest "+a.ID)

		late := func() error {
			time.Sleep(3 * time.Second)
			return applying(a, vmWith(nil, running))()
		}
		require.NoError(l.T, l.Stack.Together(applying(b, vmWith(one, running)), late))
		assert.Empty(l.T, slotOf(a))
		assert.Contains(l.T, slotOf(b), one.Outputs.Text("volumeId"))

		a.Up(vmWith(two, running))
		require.NoError(l.T, l.Stack.Together(applying(a, vmWith(one, running)), applying(b, vmWith(two, running))))
		assert.Contains(l.T, slotOf(a), one.Outputs.Text("volumeId"))
		assert.Contains(l.T, slotOf(b), two.Outputs.Text("volumeId"))
		assert.Equal(l.T, 1, l.VMBoots(l.T, 101))
	})
}

func TestAttachingVolumesReadsEachOtherGuestOnce(t *testing.T) {
	l := newLab(t)
	for id := 1000; id < 1020; id++ {
		l.Do(t, "POST", "/nodes/pve2/qemu", pvesim.Params{"vmid": id})
	}
	l.ClearRequests()
	l.Stack.Run(func() {
		for i := range 5 {
			disk := l.Resource("Volume", "data"+strconv.Itoa(i))
			disk.Apply(with(dataDisk, Props{"storage": "ceph"}))
			l.Resource("VirtualMachine", "vm"+strconv.Itoa(i)).Apply(vmWith(disk, nil))
		}
	})
	reads, listings := 0, 0
	for _, request := range l.Requests() {
		if strings.HasPrefix(request.Path, "/nodes/pve2/qemu/") {
			reads++
		}
		if request.Path == "/nodes/pve3/storage/local-lvm/content" {
			listings++
		}
	}
	assert.Equal(t, 2*20, reads, "the config and the snapshots of each")
	assert.Equal(t, 1, listings)
}

func TestReplicationThatLeavesAVolumeOutIsWarnedOf(t *testing.T) {
	l := newLab(t)
	l.Do(t, "POST", "/storage", pvesim.Params{"storage": "tank", "type": "zfspool", "pool": "tank"})
	disk, vm := l.Resource("Volume", "data"), l.Resource("VirtualMachine", "db")
	disk.Up(with(dataDisk, Props{"storage": "tank"}))
	program := vmWith(disk, nil)
	program["disks"].(Props)["scsi0"] = Props{"storage": "tank", "size": "1G"}
	assert.Empty(t, vm.Up(program).Warnings)
	assert.Contains(t, vm.Preview(with(program, Props{"ha": Props{"state": "stopped"}})).Warnings, "replication leaves out")

	l.Do(t, "POST", "/cluster/replication", pvesim.Params{"id": vm.ID + "-0", "type": "local", "target": "pve2"})
	assert.Contains(t, vm.Refresh().Warnings, "replication leaves out "+disk.Outputs.Text("volumeId"))
}

func TestRebuiltVMLeavesNoSnapshotsOnItsVolume(t *testing.T) {
	l := newLab(t)
	disk, vm := l.Resource("Volume", "data"), l.Resource("VirtualMachine", "db")
	disk.Up(dataDisk)
	for range 2 {
		vm.Up(vmWith(disk, nil))
		l.Do(t, "POST", "/nodes/pve1/qemu/"+vm.ID+"/snapshot", pvesim.Params{"snapname": "nightly"})
		assert.Contains(t, l.WritesDuring(func() { vm.Destroy() }), "DELETE /nodes/pve1/qemu/100/snapshot/nightly")
	}
	assert.Len(t, l.VolumesOn("pve1", "local-lvm"), 1)
}

func TestSnapshotThatIsNoAncestorStillKeepsAVolume(t *testing.T) {
	l := newLab(t)
	disk := l.Resource("Volume", "data")
	disk.Up(dataDisk)
	l.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100, "scsi0": "local-lvm:1"})
	l.Do(t, "POST", "/nodes/pve1/qemu/100/snapshot", pvesim.Params{"snapname": "first"})
	l.Do(t, "PUT", "/nodes/pve1/qemu/100/config", pvesim.Params{"scsi1": disk.Outputs.Text("volumeId")})
	l.Do(t, "POST", "/nodes/pve1/qemu/100/snapshot", pvesim.Params{"snapname": "second"})
	l.Do(t, "POST", "/nodes/pve1/qemu/100/snapshot/first/rollback", nil)
	l.Do(t, "DELETE", "/nodes/pve1/qemu/100/snapshot/first", nil)
	_, err := disk.TryDestroy()
	assert.ErrorContains(t, err, `snapshot "second"`)
}

func TestVolumeOnThickLVMAllowsSnapshotsAsQcow2(t *testing.T) {
	l := newLab(t)
	l.Do(t, "POST", "/storage", pvesim.Params{"storage": "san", "type": "lvm", "vgname": "san", "snapshot-as-volume-chain": 1})
	disk, program := l.Resource("Volume", "data"), with(dataDisk, Props{"storage": "san", "format": "qcow2"})
	assert.Contains(t, disk.Preview(with(program, Props{"format": nil})).Warnings, "cannot have snapshots")
	disk.Up(program)
	disk.RequireSettled(program)
	attach(t, l, "pve1", disk)
	l.Do(t, "POST", "/nodes/pve1/qemu/100/snapshot", pvesim.Params{"snapname": "before"})
}

func asUTF16(text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = append(encoded, byte(unit), byte(unit>>8))
	}
	return string(encoded)
}

func TestSnippetInUTF16IsDecodedOrRefusedByName(t *testing.T) {
	l := newLab(t).WithSSH()
	file := l.Resource("File", "file")
	from := func(content string) Props {
		return with(snippet, Props{"content": nil, "source": fileAsset(t, content)})
	}
	file.RequireRefused(from(asUTF16(cloudConfig)), "source of web.yaml contains NUL")
	file.RequireRefused(with(snippet, Props{"content": asUTF16(cloudConfig)}), "content: contains NUL")
	file.RequireRefused(from("#cloud-config\npackages: [git\n"), "not valid YAML")

	file.Up(from(asUTF16("\ufeff#cloud-config\r\n# Grüße\r\n")))
	assert.Equal(t, "#cloud-config\n# Grüße\n", l.FileText(snippetID))
	packed := "\x1f\x8b\x08\x00\r\n"
	file.Up(from(packed))
	assert.Equal(t, packed, l.FileText(snippetID))
}

func TestCertificateFileIsReadAsWindowsSavesIt(t *testing.T) {
	l := newLab(t)
	for _, content := range []string{"\ufeff" + l.CACert(), asUTF16("\ufeff" + l.CACert())} {
		l.Stack.Config["caCert"] = fileAsset(t, content).Path
		_, err := l.Stack.Invoke("getVersion", nil)
		require.NoError(t, err)
	}
	l.Stack.Config["caCert"] = fileAsset(t, asUTF16(l.CACert())).Path
	_, err := l.Stack.Invoke("getVersion", nil)
	assert.ErrorContains(t, err, "contains NUL")
}
