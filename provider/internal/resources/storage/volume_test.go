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

func gibibytes(t *testing.T, sim *pvesim.Sim, disk *providertest.Resource) int {
	t.Helper()
	size, err := strconv.Atoi(sim.Get(t, "/nodes/pve1/storage/"+disk.Outputs.Text("storage")+"/content/"+disk.Outputs.Text("volumeId"), nil)["size"])
	require.NoError(t, err)
	return size >> 30
}

func attach(t *testing.T, sim *pvesim.Sim, node string, disk *providertest.Resource) {
	sim.Do(t, "POST", "/nodes/"+node+"/qemu", pvesim.Params{"vmid": 100, "scsi1": disk.Outputs.Text("volumeId")})
}

func TestVolumeIsKnownInPreviewOnEveryKindOfStorage(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	sim.Do(t, "POST", "/storage", pvesim.Params{"storage": "files", "type": "dir", "path": "/srv/files"})
	sim.Do(t, "POST", "/storage", pvesim.Params{"storage": "tank", "type": "zfspool", "pool": "tank"})
	for storage, format := range map[string]any{"local-lvm": nil, "ceph": nil, "tank": "raw", "files": "qcow2"} {
		disk, inputs := stack.Resource("Volume", "DB data/1"), with(dataDisk, Props{"storage": storage, "format": format, "size": "1.3G"})
		created := disk.Up(inputs)
		assert.Regexp(t, `vm-999999999-db-data-1-[0-9a-f]{8}`, disk.Outputs.Text("volumeId"))
		assert.Equal(t, []string{created.Preview.Outputs.Text("volumeId")}, volumes(t, sim, "pve1", storage))
		disk.RequireSettled(inputs)
		disk.Destroy()
		assert.Empty(t, volumes(t, sim, "pve1", storage))
	}
}

func TestStacksGetVolumesOfTheirOwn(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	stack.Resource("Volume", "data").Up(dataDisk)
	stack.Name = "production"
	stack.Resource("Volume", "data").Up(dataDisk)
	assert.Len(t, volumes(t, sim, "pve1", "local-lvm"), 2)
}

func TestVolumeOutlivesItsVMAndIsNotDeletedWhileAttached(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	disk := stack.Resource("Volume", "data")
	disk.Up(with(dataDisk, Props{"storage": "ceph"}))
	attach(t, sim, "pve2", disk)

	_, err := disk.TryDestroy()
	require.ErrorContains(t, err, "in use as scsi1 of VM 100")
	sim.SetNodeDown("pve2", true)
	_, err = disk.TryDestroy()
	require.ErrorContains(t, err, "cannot tell whether guest 100")
	sim.SetNodeDown("pve2", false)

	sim.Do(t, "DELETE", "/nodes/pve2/qemu/100", pvesim.Params{"destroy-unreferenced-disks": true})
	assert.Len(t, volumes(t, sim, "pve1", "ceph"), 1)
	disk.Destroy()
	assert.Empty(t, volumes(t, sim, "pve1", "ceph"))
}

func TestVolumeWhoseRemovalIsPendingIsStillInUse(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	disk := stack.Resource("Volume", "data")
	disk.Up(dataDisk)
	sim.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100, "scsi1": disk.Outputs.Text("volumeId"), "hotplug": "network"})
	sim.Do(t, "POST", "/nodes/pve1/qemu/100/status/start", nil)
	sim.Do(t, "PUT", "/nodes/pve1/qemu/100/config", pvesim.Params{"delete": "scsi1"})
	_, err := disk.TryDestroy()
	assert.ErrorContains(t, err, "scsi1 of VM 100")
}

func TestVolumeThatOnlyASnapshotNamesIsStillInUse(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	disk := stack.Resource("Volume", "data")
	disk.Up(dataDisk)
	attach(t, sim, "pve1", disk)
	sim.Do(t, "POST", "/nodes/pve1/qemu/100/snapshot", pvesim.Params{"snapname": "before"})
	sim.Do(t, "PUT", "/nodes/pve1/qemu/100/config", pvesim.Params{"delete": "scsi1"})
	_, err := disk.TryDestroy()
	assert.ErrorContains(t, err, `scsi1 of snapshot "before" of VM 100`)
}

func TestVolumeIsNotDeletedByALoginThatCannotSeeEveryGuest(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	stack.Config["apiToken"] = sim.NewToken(t, pvesim.Grants{"/storage": {"Datastore.Allocate", "Datastore.AllocateSpace"}})
	disk := stack.Resource("Volume", "data")
	disk.Up(dataDisk)
	attach(t, sim, "pve1", disk)
	_, err := disk.TryDestroy()
	require.ErrorContains(t, err, "VM.Audit on /vms")
	assert.Len(t, volumes(t, sim, "pve1", "local-lvm"), 1)
}

func TestVolumeGrowsThroughTheVMThatHasIt(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	disk, larger := stack.Resource("Volume", "data"), with(dataDisk, Props{"size": "100"})
	disk.Up(dataDisk)
	_, err := disk.TryPreview(larger)
	require.ErrorContains(t, err, "Attach it at its present size first")

	attach(t, sim, "pve1", disk)
	sim.Inject(pvesim.Fault{Kind: pvesim.ReplyLost, Path: "*/resize"})
	id := disk.Outputs.Get("volumeId")
	assert.Equal(t, id, disk.Up(larger).Preview.Outputs.Get("volumeId"))
	assert.Equal(t, 100, gibibytes(t, sim, disk))
	disk.RequireSettled(with(larger, Props{"size": "102400M", "format": "raw", "ownerVmId": 999999999}))
}

func TestVolumeGrownByHandIsDriftAndIsNeverShrunk(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	disk := stack.Resource("Volume", "data")
	disk.Up(dataDisk)
	attach(t, sim, "pve1", disk)
	sim.Do(t, "PUT", "/nodes/pve1/qemu/100/resize", pvesim.Params{"disk": "scsi1", "size": "80G"})

	_, err := disk.TryPreview(with(dataDisk, Props{"size": "70G"}))
	require.ErrorContains(t, err, "declare 80G or more")
	assert.Equal(t, []string{"size"}, disk.Refresh().Changes)
	disk.RequireSettled(with(dataDisk, Props{"size": "80G"}))
}

func TestNoChangeOfInputsLosesAVolumesData(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	disk := stack.Resource("Volume", "data")
	disk.Up(dataDisk)
	sim.ClearRequests()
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
	assert.Empty(t, providertest.Writes(sim))
}

func TestVolumeIsRemadeWhenTheUserOptsIn(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	disk := stack.Resource("Volume", "data")
	disk.ReplaceOnChanges = []string{"size"}
	disk.Up(dataDisk)
	assert.True(t, disk.Up(with(dataDisk, Props{"size": "8G"})).DeleteFirst)
	assert.Equal(t, 8, gibibytes(t, sim, disk))
}

func TestVolumeOnSharedStorageCanNameAnotherNode(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	disk := stack.Resource("Volume", "data")
	disk.Up(with(dataDisk, Props{"storage": "ceph"}))
	sim.ClearRequests()
	disk.Up(with(dataDisk, Props{"storage": "ceph", "node": "pve2"}))
	assert.Empty(t, providertest.Writes(sim))
}

func TestBadVolumesFailInPreview(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	sim.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100})
	for want, change := range map[string]Props{
		"is not a size": {"size": "big"}, "a guest has VMID 100": {"ownerVmId": 100}, "a VMID is between": {"ownerVmId": 7}, "only raw disks": {"format": "qcow2"},
	} {
		_, err := stack.Resource("Volume", "data").TryPreview(with(dataDisk, change))
		assert.ErrorContains(t, err, want)
	}
}

func TestVolumeDeletedByHandIsDroppedByRefresh(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	disk := stack.Resource("Volume", "data")
	disk.Up(dataDisk)
	sim.Do(t, "DELETE", "/nodes/pve1/storage/local-lvm/content/"+disk.Outputs.Text("volumeId"), nil)
	assert.Equal(t, providertest.Delete, disk.Refresh().Action)
}

func TestOnlyADiskThatNoGuestOwnsCanBeImported(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	sim.Do(t, "POST", "/nodes/pve1/storage/local-lvm/content", pvesim.Params{"vmid": 9999, "filename": "vm-9999-pvc", "size": "10G"})
	sim.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100, "scsi0": "local-lvm:1"})
	disk := stack.Resource("Volume", "data")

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
	sim, stack := startWithoutSSH(t)
	web := serve(t, map[string]string{"v1.img": qcow2("one"), "v2.img": qcow2("two")})
	image, disk, vm := stack.Resource("Download", "image"), stack.Resource("Volume", "data"), stack.Resource("VirtualMachine", "db")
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
	system, data := sim.VMDiskData(t, 100, "scsi0"), sim.VMDiskData(t, 100, "scsi1")

	disk.Up(with(dataDisk, Props{"size": "100G"}))
	vm.RequireSettled(program())

	image.Up(download(web.URL + "v2.img"))
	assert.Equal(t, providertest.Replace, vm.Up(program()).Action)
	assert.NotEqual(t, system, sim.VMDiskData(t, 100, "scsi0"))
	assert.Equal(t, data, sim.VMDiskData(t, 100, "scsi1"))
	assert.Equal(t, 100, gibibytes(t, sim, disk))

	vm.Destroy()
	disk.Destroy()
	assert.Empty(t, volumes(t, sim, "pve1", "local-lvm"))
}

func TestVmdkVolumeIsRefusedGrowthInPreview(t *testing.T) {
	sim, stack := startWithoutSSH(t)
	sim.Do(t, "PUT", "/storage/local", pvesim.Params{"content": "images"})
	disk, program := stack.Resource("Volume", "data"), with(dataDisk, Props{"storage": "local", "format": "vmdk"})
	disk.Up(program)
	attach(t, sim, "pve1", disk)
	_, err := disk.TryPreview(with(program, Props{"size": "100"}))
	require.ErrorContains(t, err, "does not resize a vmdk")
}

func TestVolumesOfOneStorageShareTheirListings(t *testing.T) {
	sim, stack := startWith(t, pvesim.Options{Latency: 20 * time.Millisecond})
	var creations, refreshes []func() error
	for i := range 10 {
		disk := stack.Resource("Volume", "data"+strconv.Itoa(i))
		creations = append(creations, func() error { _, err := disk.TryApply(dataDisk); return err })
		refreshes = append(refreshes, func() error { _, err := disk.TryRefresh(); return err })
	}
	require.NoError(t, stack.Together(creations...))
	sim.ClearRequests()
	require.NoError(t, stack.Together(refreshes...))
	assert.Less(t, len(sim.Requests()), len(refreshes))
}
