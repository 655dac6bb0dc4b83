package storage_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

var dataDisk = Props{"node": "pve1", "storage": "local-lvm", "size": "64G"}

func gibibytes(t *testing.T, l *providertest.Lab, disk *providertest.Resource) int {
	t.Helper()
	size, err := strconv.Atoi(l.Get(t, "/nodes/pve1/storage/"+disk.Outputs.Text("storage")+"/content/"+disk.Outputs.Text("volumeId"),
		nil)["size"])
	require.NoError(t, err)
	return size >> 30
}

func attach(t *testing.T, l *providertest.Lab, node string, disk *providertest.Resource) {
	l.Do(t, "POST", "/nodes/"+node+"/qemu", pvesim.Params{"vmid": 100, "scsi1": disk.Outputs.Text("volumeId")})
}

func TestVolumeIsKnownInPreviewOnEveryKindOfStorage(t *testing.T) {
	l := newLab(t)
	l.Do(t, "POST", "/storage", pvesim.Params{"storage": "files", "type": "dir", "path": "/srv/files"})
	l.Do(t, "POST", "/storage", pvesim.Params{"storage": "tank", "type": "zfspool", "pool": "tank"})
	for storage, format := range map[string]any{"local-lvm": nil, "ceph": nil, "tank": "raw", "files": "qcow2"} {
		disk, inputs := l.Resource("Volume", "DB data/1"), with(dataDisk, Props{"storage": storage, "format": format, "size": "1.3G"})
		created := disk.Up(inputs)
		assert.Regexp(t, `vm-999999999-db-data-1-[0-9a-f]{8}`, disk.Outputs.Text("volumeId"))
		assert.Equal(t, []string{created.Preview.Outputs.Text("volumeId")}, l.VolumesOn("pve1", storage))
		disk.RequireSettled(inputs)
		disk.Destroy()
		assert.Empty(t, l.VolumesOn("pve1", storage))
	}
}

func TestStacksGetVolumesOfTheirOwn(t *testing.T) {
	l := newLab(t)
	l.Resource("Volume", "data").Up(dataDisk)
	l.Stack.Name = "production"
	l.Resource("Volume", "data").Up(dataDisk)
	assert.Len(t, l.VolumesOn("pve1", "local-lvm"), 2)
}

func TestVolumeOutlivesItsVMAndIsNotDeletedWhileAttached(t *testing.T) {
	l := newLab(t)
	disk := l.Resource("Volume", "data")
	disk.Up(with(dataDisk, Props{"storage": "ceph"}))
	attach(t, l, "pve2", disk)

	_, err := disk.TryDestroy()
	require.ErrorContains(t, err, "in use as scsi1 of VM 100")
	l.SetNodeDown("pve2", true)
	_, err = disk.TryDestroy()
	require.ErrorContains(t, err, "cannot tell whether guest 100")
	l.SetNodeDown("pve2", false)

	l.Do(t, "DELETE", "/nodes/pve2/qemu/100", pvesim.Params{"destroy-unreferenced-disks": true})
	assert.Len(t, l.VolumesOn("pve1", "ceph"), 1)
	disk.Destroy()
	assert.Empty(t, l.VolumesOn("pve1", "ceph"))
}

func TestVolumeWhoseRemovalIsPendingIsStillInUse(t *testing.T) {
	l := newLab(t)
	disk := l.Resource("Volume", "data")
	disk.Up(dataDisk)
	l.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100, "scsi1": disk.Outputs.Text("volumeId"), "hotplug": "network"})
	l.Do(t, "POST", "/nodes/pve1/qemu/100/status/start", nil)
	l.Do(t, "PUT", "/nodes/pve1/qemu/100/config", pvesim.Params{"delete": "scsi1"})
	_, err := disk.TryDestroy()
	assert.ErrorContains(t, err, "scsi1 of VM 100")
}

func TestVolumeThatOnlyASnapshotNamesIsStillInUse(t *testing.T) {
	l := newLab(t)
	disk := l.Resource("Volume", "data")
	disk.Up(dataDisk)
	attach(t, l, "pve1", disk)
	l.Do(t, "POST", "/nodes/pve1/qemu/100/snapshot", pvesim.Params{"snapname": "before"})
	l.Do(t, "PUT", "/nodes/pve1/qemu/100/config", pvesim.Params{"delete": "scsi1"})
	_, err := disk.TryDestroy()
	assert.ErrorContains(t, err, `scsi1 of snapshot "before" of VM 100`)
}

func TestVolumeIsNotDeletedByALoginThatCannotSeeEveryGuest(t *testing.T) {
	l := newLab(t)
	l.Stack.Config["apiToken"] = l.NewToken(t, pvesim.Grants{"/storage": {"Datastore.Allocate", "Datastore.AllocateSpace"}})
	disk := l.Resource("Volume", "data")
	disk.Up(dataDisk)
	attach(t, l, "pve1", disk)
	_, err := disk.TryDestroy()
	require.ErrorContains(t, err, "VM.Audit on /vms")
	assert.Len(t, l.VolumesOn("pve1", "local-lvm"), 1)
}

func TestVolumeGrowsThroughTheVMThatHasIt(t *testing.T) {
	l := newLab(t)
	disk, larger := l.Resource("Volume", "data"), with(dataDisk, Props{"size": "100"})
	disk.Up(dataDisk)
	_, err := disk.TryPreview(larger)
	require.ErrorContains(t, err, "Attach it at its present size first")

	attach(t, l, "pve1", disk)
	l.Inject(pvesim.Fault{Kind: pvesim.ReplyLost, Path: "*/resize"})
	id := disk.Outputs.Get("volumeId")
	assert.Equal(t, id, disk.Up(larger).Preview.Outputs.Get("volumeId"))
	assert.Equal(t, 100, gibibytes(t, l, disk))
	disk.RequireSettled(with(larger, Props{"size": "102400M", "format": "raw", "ownerVmId": 999999999}))
}

func TestVolumeGrownByHandIsDriftAndIsNeverShrunk(t *testing.T) {
	l := newLab(t)
	disk := l.Resource("Volume", "data")
	disk.Up(dataDisk)
	attach(t, l, "pve1", disk)
	l.Do(t, "PUT", "/nodes/pve1/qemu/100/resize", pvesim.Params{"disk": "scsi1", "size": "80G"})

	_, err := disk.TryPreview(with(dataDisk, Props{"size": "70G"}))
	require.ErrorContains(t, err, "declare 80G or more")
	assert.Equal(t, []string{"size"}, disk.Refresh().Changes)
	disk.RequireSettled(with(dataDisk, Props{"size": "80G"}))
}

func TestNoChangeOfInputsLosesAVolumesData(t *testing.T) {
	l := newLab(t)
	disk := l.Resource("Volume", "data")
	disk.Up(dataDisk)
	l.ClearRequests()
	for want, change := range map[string]Props{
		"cannot shrink": {"size": "32G"}, "storage cannot change": {"storage": "ceph"}, "node cannot change": {"node": "pve2"},
		"format cannot change": {"format": "qcow2"}, "ownerVmId cannot change": {"ownerVmId": 9999},
	} {
		_, err := disk.TryPreview(with(dataDisk, change))
		assert.ErrorContains(t, err, want)
		_, err = disk.TryApply(with(dataDisk, change))
		assert.ErrorContains(t, err, want)
	}
	unknown := disk.Preview(Props{"node": providertest.Unknown, "storage": providertest.Unknown, "size": providertest.Unknown})
	assert.Equal(t, providertest.Update, unknown.Action)

	disk.ForceReplace = true
	_, err := disk.TryUp(dataDisk)
	require.ErrorContains(t, err, "already exists and is left as it is")
	assert.Empty(t, l.Writes())
}

func TestVolumeIsRemadeWhenTheUserOptsIn(t *testing.T) {
	l := newLab(t)
	disk := l.Resource("Volume", "data")
	disk.ReplaceOnChanges = []string{"size"}
	disk.Up(dataDisk)
	assert.True(t, disk.Up(with(dataDisk, Props{"size": "8G"})).DeleteFirst)
	assert.Equal(t, 8, gibibytes(t, l, disk))
}

func TestVolumeOnSharedStorageCanNameAnotherNode(t *testing.T) {
	l := newLab(t)
	disk := l.Resource("Volume", "data")
	disk.Up(with(dataDisk, Props{"storage": "ceph"}))
	l.ClearRequests()
	disk.Up(with(dataDisk, Props{"storage": "ceph", "node": "pve2"}))
	assert.Empty(t, l.Writes())
}

func TestBadVolumesFailInPreview(t *testing.T) {
	l := newLab(t)
	l.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100})
	for want, change := range map[string]Props{
		"is not a size": {"size": "big"}, "a guest has VMID 100": {"ownerVmId": 100},
		"7 is not a VMID": {"ownerVmId": 7}, "only raw disks": {"format": "qcow2"},
	} {
		_, err := l.Resource("Volume", "data").TryPreview(with(dataDisk, change))
		assert.ErrorContains(t, err, want)
	}
}

func TestVolumeDeletedByHandIsDroppedByRefresh(t *testing.T) {
	l := newLab(t)
	disk := l.Resource("Volume", "data")
	disk.Up(dataDisk)
	l.Do(t, "DELETE", "/nodes/pve1/storage/local-lvm/content/"+disk.Outputs.Text("volumeId"), nil)
	assert.Equal(t, providertest.Delete, disk.Refresh().Action)
}

func TestOnlyADiskThatNoGuestOwnsCanBeImported(t *testing.T) {
	l := newLab(t)
	l.Do(t, "POST", "/nodes/pve1/storage/local-lvm/content", pvesim.Params{"vmid": 9999, "filename": "vm-9999-pvc", "size": "10G"})
	l.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100, "scsi0": "local-lvm:1"})
	disk := l.Resource("Volume", "data")

	program := disk.Import("pve1/local-lvm:vm-9999-pvc")
	assert.Equal(t, with(dataDisk, Props{"size": "10G", "format": "raw", "ownerVmId": 9999}), program)
	disk.RequireSettled(program)
	disk.RequireSettled(with(dataDisk, Props{"size": "10G"}))

	_, err := disk.TryImport("pve1/local-lvm:vm-100-disk-0")
	require.ErrorContains(t, err, "belongs to guest 100")
	_, err = disk.TryImport("vm-9999-pvc")
	require.ErrorContains(t, err, "node/volumeId")
}

func TestVMRebuiltFromANewerImageKeepsItsGrownVolume(t *testing.T) {
	l := newLab(t)
	web := serve(t, map[string]string{"v1.img": qcow2("one"), "v2.img": qcow2("two")})
	image, disk, vm := l.Resource("Download", "image"), l.Resource("Volume", "data"), l.Resource("VirtualMachine", "db")
	vm.ReplaceOnChanges = []string{"disks.scsi0.importFrom"}
	program := func() Props {
		return Props{"node": "pve1", "vmId": 100, "disks": Props{
			"scsi0": Props{"storage": "local-lvm", "size": "8G", "importFrom": image.Outputs.Text("volumeId")},
			"scsi1": Props{"volumeId": disk.Outputs.Text("volumeId")},
		}}
	}
	image.Up(download(web.URL + "v1.img"))
	disk.Up(dataDisk)
	vm.Up(program())
	system, data := l.VMDiskData(t, 100, "scsi0"), l.VMDiskData(t, 100, "scsi1")

	disk.Up(with(dataDisk, Props{"size": "100G"}))
	vm.RequireSettled(program())

	image.Up(download(web.URL + "v2.img"))
	assert.Equal(t, providertest.Replace, vm.Up(program()).Action)
	assert.NotEqual(t, system, l.VMDiskData(t, 100, "scsi0"))
	assert.Equal(t, data, l.VMDiskData(t, 100, "scsi1"))
	assert.Equal(t, 100, gibibytes(t, l, disk))

	vm.Destroy()
	disk.Destroy()
	assert.Empty(t, l.VolumesOn("pve1", "local-lvm"))
}

func TestVmdkVolumeIsRefusedGrowthInPreview(t *testing.T) {
	l := newLab(t)
	l.Do(t, "PUT", "/storage/local", pvesim.Params{"content": "images"})
	disk, program := l.Resource("Volume", "data"), with(dataDisk, Props{"storage": "local", "format": "vmdk"})
	disk.Up(program)
	attach(t, l, "pve1", disk)
	_, err := disk.TryPreview(with(program, Props{"size": "100"}))
	require.ErrorContains(t, err, "does not resize a vmdk")
}

func TestVolumesOfOneStorageShareTheirListings(t *testing.T) {
	l := newLab(t, pvesim.Options{Latency: 20 * time.Millisecond}).WithSSH()
	var creations, refreshes []func() error
	for i := range 10 {
		disk := l.Resource("Volume", "data"+strconv.Itoa(i))
		creations = append(creations, func() error { _, err := disk.TryApply(dataDisk); return err })
		refreshes = append(refreshes, func() error { _, err := disk.TryRefresh(); return err })
	}
	require.NoError(t, l.Stack.Together(creations...))
	l.ClearRequests()
	require.NoError(t, l.Stack.Together(refreshes...))
	assert.Less(t, len(l.Requests()), len(refreshes))
}
