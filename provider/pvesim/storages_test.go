package pvesim_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// withStorages adds a storage of each type, named after that type.
func withStorages(t *testing.T, sim *pvesim.Sim) *pvesim.Sim {
	t.Helper()
	for _, kind := range []pvesim.StorageType{
		pvesim.StorageDirectory, pvesim.StorageLVM, pvesim.StorageLVMThin, pvesim.StorageZFS, pvesim.StorageRBD, pvesim.StorageLINSTOR,
	} {
		sim.AddStorage(t, pvesim.Storage{ID: string(kind), Type: kind})
	}
	return sim
}

// withStoredVM returns a cluster with every type of storage, and VM 100 on pve1.
func withStoredVM(t *testing.T, config vmParams) *pvesim.Sim {
	t.Helper()
	sim := withStorages(t, pvesim.Test(t, pvesim.Options{}))
	config["vmid"] = 100
	sim.Do(t, "POST", onPVE1, config)
	sim.AwaitTasks()
	return sim
}

// requireOutcome makes a POST, which must succeed if refusal is empty and otherwise fail with it.
func requireOutcome(t *testing.T, sim *pvesim.Sim, path string, params vmParams, refusal string) {
	t.Helper()
	err := sim.Call("POST", path, params, nil)
	if refusal == "" {
		require.NoError(t, err)
	} else {
		require.ErrorContains(t, err, refusal)
	}
}

func TestWhatEachStorageCanDoWithSnapshots(t *testing.T) {
	t.Parallel()
	const none, noLink, noCopy = "feature is not available", "Linked clone feature", "Full clone feature"
	for disk, want := range map[string]struct{ snapshot, link, copy, oldRollback, migrate string }{
		"dir:1":              {snapshot: none},
		"lvm:1":              {snapshot: none},
		"dir:1,format=qcow2": {link: noLink},
		"lvmthin:1":          {migrate: "migration aborted"},
		"zfspool:1":          {link: noLink, copy: noCopy, oldRollback: "not most recent snapshot"},
		"rbd:1":              {},
	} {
		t.Run(disk, func(t *testing.T) {
			sim := withStoredVM(t, vmParams{"scsi0": disk})
			requireOutcome(t, sim, vm100+"/snapshot", vmParams{"snapname": "old"}, want.snapshot)
			if want.snapshot != "" {
				return
			}
			sim.Do(t, "POST", vm100+"/snapshot", vmParams{"snapname": "new"})
			requireOutcome(t, sim, vm100+"/clone", vmParams{"newid": 101, "snapname": "old", "full": 0}, want.link)
			requireOutcome(t, sim, vm100+"/clone", vmParams{"newid": 102, "snapname": "old", "full": 1}, want.copy)
			requireOutcome(t, sim, vm100+"/snapshot/old/rollback", nil, want.oldRollback)
			requireOutcome(t, sim, vm100+"/migrate", vmParams{"target": "pve2"}, want.migrate)
			if want.migrate == "" {
				sim.Do(t, "POST", "/nodes/pve2/qemu/100/snapshot/new/rollback", nil)
			}
		})
	}
}

func TestOfflineMigrationNeedsACommonStreamFormat(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ disk, target, refusal string }{
		{"lvmthin:1", "dir", ""}, {"dir:1", "lvm", ""}, {"zfspool:1", "zfspool", ""},
		{"lvmthin:1", "zfspool", "aborted"}, {"zfspool:1", "dir", "aborted"}, {"dir:1,format=qcow2", "lvmthin", "aborted"},
	} {
		sim := withStoredVM(t, vmParams{"scsi0": c.disk})
		requireOutcome(t, sim, vm100+"/migrate", vmParams{"target": "pve2", "targetstorage": c.target}, c.refusal)
	}
}

func TestSnapshotThatNamesALocalISOPreventsMigration(t *testing.T) {
	t.Parallel()
	sim := withStoredVM(t, vmParams{"scsi0": "rbd:1"})
	sim.Do(t, "POST", "/nodes/pve1/storage/local/download-url",
		vmParams{"url": "https://example.com/a", "content": "iso", "filename": "a.iso"})
	sim.Do(t, "PUT", vm100+"/config", vmParams{"ide2": "local:iso/a.iso,media=cdrom"})
	sim.Do(t, "POST", vm100+"/snapshot", vmParams{"snapname": "s1"})
	sim.Do(t, "PUT", vm100+"/config", vmParams{"delete": "ide2"})

	require.Contains(t, sim.Get(t, vm100+"/migrate", nil)["local_disks"], "local:iso/a.iso")
	requireOutcome(t, sim, vm100+"/migrate", vmParams{"target": "pve2"}, "migration aborted")
	sim.Do(t, "DELETE", vm100+"/snapshot/s1", nil)
	requireOutcome(t, sim, vm100+"/migrate", vmParams{"target": "pve2"}, "")
}

func TestMovesThatRelease8Refuses(t *testing.T) {
	onBothVersions(t, func(t *testing.T, sim *pvesim.Sim) {
		withStorages(t, sim).Do(t, "POST", onPVE1, vmParams{"vmid": 100, "scsi0": "lvmthin:1"})
		sim.Do(t, "POST", vm100+"/status/start", nil)
		var sameStorage, toThickLVM string
		if sim.Version() == pvesim.V8 {
			sameStorage, toThickLVM = "same storage with same format", "aio=io_uring"
		}
		requireOutcome(t, sim, vm100+"/move_disk", vmParams{"disk": "scsi0", "storage": "lvmthin", "format": "qcow2"}, sameStorage)
		require.NotContains(t, sim.Get(t, vm100+"/config", nil)["scsi0"], "qcow2")
		requireOutcome(t, sim, vm100+"/move_disk", vmParams{"disk": "scsi0", "storage": "lvm"}, toThickLVM)
	})
}

func TestThickLVMHasNoLinkedClonesAndOnRelease9HoldsQcow2(t *testing.T) {
	t.Parallel()
	sim := withStoredVM(t, vmParams{"scsi0": "lvm:1"})
	sim.Do(t, "POST", vm100+"/template", nil)
	requireOutcome(t, sim, vm100+"/clone", vmParams{"newid": 101}, "Linked clone feature is not supported")

	sim.AddStorage(t, pvesim.Storage{ID: "chain", Type: pvesim.StorageLVM, Options: map[string]string{"snapshot-as-volume-chain": "1"}})
	sim.Do(t, "POST", onPVE1, vmParams{"vmid": 102, "scsi0": "chain:2.2"})
	require.Equal(t, "chain:vm-102-disk-0.qcow2,size=2306868K", sim.Get(t, onPVE1+"/102/config", nil)["scsi0"])
	sim.Do(t, "POST", onPVE1+"/102/snapshot", vmParams{"snapname": "s1"})
}

func TestForeignStorageNamesItsOwnVolumes(t *testing.T) {
	t.Parallel()
	sim := withStoredVM(t, vmParams{"scsi0": "drbd:1"})
	require.Regexp(t, `^drbd:pm-[0-9a-f]{8}_100,`, sim.Get(t, vm100+"/config", nil)["scsi0"])
	require.Equal(t, "100", sim.List(t, "/nodes/pve2/storage/drbd/content", nil)[0]["vmid"])
	sim.Do(t, "DELETE", vm100, nil)
	require.Empty(t, diskVolumes(t, sim, "pve1", "drbd"))
}

func TestOVANeedsAWorkingStorage(t *testing.T) {
	t.Parallel()
	sim := withStoredVM(t, vmParams{})
	sim.Do(t, "POST", "/nodes/pve1/storage/local/download-url",
		vmParams{"url": "https://example.com/a.ova", "content": "import", "filename": "a.ova"})
	request := vmParams{"scsi0": "lvmthin:0,import-from=local:import/a.ova/disk.vmdk"}
	requireOutcome(t, sim, vm100+"/config", request, "import working storage 'local' does not support")
	request["import-working-storage"] = "lvmthin"
	requireOutcome(t, sim, vm100+"/config", request, "is not file based")
	request["import-working-storage"] = "dir"
	requireOutcome(t, sim, vm100+"/config", request, "")
	require.Len(t, diskVolumes(t, sim, "pve1", "lvmthin"), 1)
}

func TestContainerOnZFSHasSize0AndMigratesWithSnapshots(t *testing.T) {
	sim := withStorages(t, withContainer(t, pvesim.Options{}, nil))
	sim.Do(t, "POST", containerPath+"/snapshot", vmParams{"snapname": "thin"})
	requireOutcome(t, sim, containerPath+"/migrate", vmParams{"target": "pve2"}, "migration aborted")
	sim.Do(t, "DELETE", containerPath+"/snapshot/thin", nil)

	require.ErrorContains(t, sim.Call("PUT", containerPath+"/config", vmParams{"mp0": "lvmthin:0,mp=/m"}, nil), "size zero")
	sim.Do(t, "PUT", containerPath+"/config", vmParams{"mp0": "zfspool:0,mp=/m"})
	sim.Do(t, "POST", containerPath+"/move_volume", vmParams{"volume": "rootfs", "storage": "zfspool", "delete": 1})
	sim.Do(t, "POST", containerPath+"/snapshot", vmParams{"snapname": "zfs"})
	require.JSONEq(t, `["pve2","pve3"]`, sim.Get(t, containerPath+"/migrate", nil)["allowed-nodes"])
	sim.Do(t, "POST", containerPath+"/migrate", vmParams{"target": "pve2"})
	sim.Do(t, "POST", "/nodes/pve2/lxc/200/snapshot/zfs/rollback", nil)
	require.Contains(t, sim.Get(t, "/nodes/pve2/lxc/200/config", nil)["mp0"], "size=0T")
}
