package pvesim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func assertDataAt(t *testing.T, sim *pvesim.Sim, data pvesim.DataID, volumeID string) {
	t.Helper()
	where, _ := sim.FindData(data)
	assert.Equal(t, volumeID, where)
}

func TestDataIsTracedUntilItIsDestroyed(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"scsi0": "local-lvm:1,discard=on", "start": 1})
	data := sim.VMDiskData(t, 100, "scsi0")

	sim.Do(t, "PUT", vm100+"/resize", vmParams{"disk": "scsi0", "size": "2G"})
	sim.Do(t, "POST", vm100+"/move_disk", vmParams{"disk": "scsi0", "storage": "ceph"})
	assertDataAt(t, sim, data, "ceph:vm-100-disk-0")
	assert.Equal(t, "ceph:vm-100-disk-0,discard=on,size=2G", sim.Get(t, vm100+"/config", nil)["scsi0"])
	assert.NotEqual(t, data, sim.VMDiskData(t, 100, "unused0"))

	sim.Do(t, "POST", vm100+"/clone", vmParams{"newid": 101})
	assert.NotEqual(t, data, sim.VMDiskData(t, 101, "scsi0"))

	sim.Do(t, "POST", vm100+"/status/stop", nil)
	sim.Do(t, "POST", vm100+"/move_disk", vmParams{"disk": "scsi0", "target-vmid": 101, "target-disk": "scsi1"})
	sim.Do(t, "POST", onPVE1+"/101/template", nil)
	assert.Equal(t, data, sim.VolumeData(t, "pve3", "ceph:base-101-disk-1"))

	sim.Do(t, "DELETE", onPVE1+"/101", nil)
	assertDataAt(t, sim, data, "")
}

func TestThinVolumesRoundUpSoAnOddSizeCannotBeRepeated(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"scsi0": "local-lvm:1", "efidisk0": "local-lvm:1,efitype=4m"})
	assert.Equal(t, "local-lvm:vm-100-disk-0,efitype=4m,size=4M", sim.Get(t, vm100+"/config", nil)["efidisk0"])

	odd := vmParams{"disk": "scsi0", "size": "1025M"}
	sim.Do(t, "PUT", vm100+"/resize", odd)
	require.ErrorContains(t, sim.Call("PUT", vm100+"/resize", odd, nil), "shrinking disks is not supported")
	require.ErrorContains(t, sim.Call("PUT", vm100+"/config", vmParams{"scsi1": "local-lvm:1,format=qcow2"}, nil), "unsupported format")
}

func TestVolumeOfAnotherVMIDOutlivesTheVM(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"scsi0": "ceph:1"})
	sim.Do(t, "POST", "/nodes/pve1/storage/ceph/content", vmParams{"vmid": 9999, "filename": "vm-9999-data", "size": "1G"})
	sim.Do(t, "PUT", vm100+"/config", vmParams{"scsi1": "ceph:vm-9999-data", "scsi2": "ceph:vm-9999-data", "scsi3": "/dev/sdb"})

	sim.Do(t, "PUT", vm100+"/config", vmParams{"delete": "scsi2,scsi3"})
	assert.NotContains(t, sim.Get(t, vm100+"/config", nil), "unused0")

	sim.Do(t, "DELETE", vm100, nil)
	assert.Equal(t, []string{"ceph:vm-9999-data"}, diskVolumes(t, sim, "pve1", "ceph"))
}

func TestCloneToAnotherNodeNeedsSharedStorage(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"scsi0": "ceph:1", "tpmstate0": "ceph:1,version=v2.0", "template": 1})
	elsewhere := vmParams{"newid": 101, "target": "pve2"}
	require.ErrorContains(t, sim.Call("POST", onPVE1+"/9000/clone", elsewhere, nil), "VM uses local storage")
	require.ErrorContains(t, sim.Call("POST", vm100+"/clone",
		vmParams{"newid": 101, "target": "pve2", "full": 1, "storage": "local-lvm"}, nil),
		"can't clone to non-shared storage")

	sim.Do(t, "POST", vm100+"/clone", elsewhere)

	assert.Subset(t, sim.Get(t, "/nodes/pve2/qemu/101/config", nil), map[string]string{
		"scsi0": "ceph:base-100-disk-0/vm-101-disk-0,size=1G", "tpmstate0": "ceph:vm-101-disk-1,size=4M,version=v2.0",
	})
	require.ErrorContains(t, sim.Call("DELETE", vm100, nil, nil), "still in use by linked clone")
}

func TestFailedTaskLeavesNoVolumeBehind(t *testing.T) {
	t.Parallel()
	for name, request := range map[string]string{
		"create":  onPVE1 + "?vmid=101&scsi0=ceph:1",
		"clone":   vm100 + "/clone?newid=101&storage=ceph",
		"move":    vm100 + "/move_disk?disk=scsi0&storage=ceph&delete=1",
		"migrate": vm100 + "/migrate?target=pve2&targetstorage=ceph",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sim := withVM(t, vmParams{"scsi0": "local-lvm:1", "ide2": "local-lvm:cloudinit"})
			config, data := sim.Get(t, vm100+"/config", nil), sim.VMDiskData(t, 100, "scsi0")
			sim.Inject(pvesim.Fault{Kind: pvesim.TaskFails})

			require.Equal(t, "200 OK", withToken(t, sim, sim.APIToken(), "POST", request))

			assert.Empty(t, diskVolumes(t, sim, "pve1", "ceph"))
			assert.Equal(t, config, sim.Get(t, vm100+"/config", nil))
			assertDataAt(t, sim, data, "local-lvm:vm-100-disk-0")
			sim.Do(t, "GET", "/cluster/nextid", vmParams{"vmid": 101})
		})
	}
}

func TestLiveMigrationTakesLocalDisksAlongWithoutABoot(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"scsi0": "local-lvm:1", "scsi1": "local-lvm:1", "scsi2": "ceph:1", "ide2": "local-lvm:cloudinit", "start": 1})
	sim.Do(t, "PUT", vm100+"/config", vmParams{"delete": "scsi0", "force": 1})
	data := sim.VMDiskData(t, 100, "scsi1")
	require.ErrorContains(t, sim.Call("POST", vm100+"/migrate", vmParams{"target": "pve2"}, nil), "without --online")
	require.ErrorContains(t, sim.Call("POST", vm100+"/migrate", vmParams{"target": "pve2", "online": 1}, nil), "migration aborted")

	sim.Do(t, "POST", vm100+"/migrate", vmParams{"target": "pve2", "online": 1, "with-local-disks": 1})

	require.ErrorContains(t, sim.Call("GET", vm100+"/config", nil, nil), "does not exist")
	assert.Equal(t, "running", sim.Get(t, "/nodes/pve2/qemu/100/status/current", nil)["status"])
	assert.Equal(t, 1, sim.VMBoots(t, 100))
	assert.Equal(t, data, sim.VMDiskData(t, 100, "scsi1"))
	assert.Empty(t, diskVolumes(t, sim, "pve1", "local-lvm"))
	assert.Equal(t, []string{"local-lvm:vm-100-cloudinit", "local-lvm:vm-100-disk-0"}, diskVolumes(t, sim, "pve2", "local-lvm"))
}

func TestImpossibleMigrationSaysWhyAndLeavesTheVM(t *testing.T) {
	t.Parallel()
	for reason, config := range map[string]vmParams{
		"local cdrom image":                {"ide2": "local:iso/a.iso,media=cdrom"},
		"local file/device":                {"scsi1": "/dev/sdb"},
		"owned by other VM":                {"scsi1": "local-lvm:base-9000-disk-0"},
		"uses local devices: usb0":         {"usb0": "host=1234:5678"},
		"from storage type 'zfspool'":      {"scsi1": "tank:1"},
		"missing mapped devices virtiofs0": {"virtiofs0": "share"},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			sim := withVM(t, vmParams{"scsi0": "local-lvm:1"})
			sim.StoreFile(t, "pve1", "local:iso/a.iso", []byte("image"))
			sim.Do(t, "POST", "/storage", vmParams{"storage": "tank", "type": "zfspool", "pool": "tank", "content": "images"})
			sim.Do(t, "PUT", vm100+"/config", config)

			require.Error(t, sim.Call("POST", vm100+"/migrate", vmParams{"target": "pve2", "targetstorage": "local-lvm"}, nil))

			task := sim.List(t, "/nodes/pve1/tasks", vmParams{"typefilter": "qmigrate"})[0]
			assert.Contains(t, fmt.Sprint(sim.List(t, "/nodes/pve1/tasks/"+task["upid"]+"/log", nil)), reason)
			assert.NotContains(t, sim.Get(t, vm100+"/config", nil), "lock")
			assert.Empty(t, diskVolumes(t, sim, "pve2", "local-lvm"))
		})
	}
}

func TestHAMigratesAManagedVM(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"scsi0": "local-lvm:1", "start": 1})
	data := sim.VMDiskData(t, 100, "scsi0")
	sim.Do(t, "POST", "/cluster/ha/resources", vmParams{"sid": "vm:100"})
	awaitHAState(t, sim, "started")

	sim.Do(t, "POST", vm100+"/migrate", vmParams{"target": "pve3", "online": 1})

	require.Eventually(t, func() bool { return sim.Call("GET", "/nodes/pve3/qemu/100/config", nil, nil) == nil },
		time.Minute, time.Millisecond)
	assert.Len(t, sim.List(t, "/nodes/pve1/tasks", vmParams{"typefilter": "hamigrate"}), 1)
	assert.Equal(t, data, sim.VolumeData(t, "pve3", "local-lvm:vm-100-disk-0"))
}

func awaitHAState(t *testing.T, sim *pvesim.Sim, state string) {
	t.Helper()
	require.Eventually(t, func() bool {
		var status struct{ HA struct{ State string } }
		return sim.Call("GET", vm100+"/status/current", nil, &status) == nil && status.HA.State == state
	}, time.Minute, time.Millisecond)
}

func TestHARefusesAMigrationToAGuestThatARuleKeepsApart(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"start": 1})
	sim.Do(t, "POST", "/nodes/pve2/qemu", vmParams{"vmid": 101, "start": 1})
	for _, sid := range []string{"vm:100", "vm:101"} {
		sim.Do(t, "POST", "/cluster/ha/resources", vmParams{"sid": sid})
	}
	sim.Do(t, "POST", "/cluster/ha/rules", vmParams{"rule": "apart", "type": "resource-affinity",
		"affinity": "negative", "resources": "vm:100,vm:101"})

	require.ErrorContains(t, sim.Call("POST", vm100+"/migrate", vmParams{"target": "pve2", "online": 1}, nil),
		"ha-manager migrate vm:100 pve2")
}

func TestSnapshotKeepsItsDiskFromBeingDeleted(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"scsi0": "local-lvm:1"})
	sim.Do(t, "POST", vm100+"/snapshot", vmParams{"snapname": "before"})
	move := vmParams{"disk": "scsi0", "storage": "ceph", "delete": 1}
	require.ErrorContains(t, sim.Call("POST", vm100+"/move_disk", move, nil), "disk with snapshots")

	sim.Do(t, "DELETE", vm100+"/snapshot/before", nil)
	sim.Do(t, "POST", vm100+"/move_disk", move)
	assert.Empty(t, diskVolumes(t, sim, "pve1", "local-lvm"))
	assert.NotContains(t, sim.Get(t, vm100+"/config", nil), "parent")
}
