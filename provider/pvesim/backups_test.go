package pvesim_test

import (
	"fmt"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const vzdump = "/nodes/pve1/vzdump"

func archivesOn(t *testing.T, sim *pvesim.Sim, storage string) []map[string]string {
	t.Helper()
	return sim.List(t, "/nodes/pve1/storage/"+storage+"/content", vmParams{"content": "backup"})
}

// lastTask returns the newest task of a type on pve1, running or not, and its log.
func lastTask(t *testing.T, sim *pvesim.Sim, taskType string) (task map[string]string, log string) {
	t.Helper()
	task = sim.List(t, "/nodes/pve1/tasks", vmParams{"typefilter": taskType, "source": "all"})[0]
	for _, line := range sim.List(t, "/nodes/pve1/tasks/"+task["upid"]+"/log", nil) {
		log += line["t"] + "\n"
	}
	return task, log
}

func TestVMDataSurvivesRollbackCloneAndRestore(t *testing.T) {
	t.Parallel()
	sim := withStoredVM(t, vmParams{"scsi0": "lvmthin:1", "scsi1": "lvmthin:1,backup=0"})
	sim.AddStorage(t, pvesim.Storage{ID: "pbs", Type: pvesim.StoragePBS})
	sim.WriteDisk(t, 100, "scsi0", "first")
	sim.Do(t, "POST", vm100+"/snapshot", vmParams{"snapname": "s1"})
	sim.WriteDisk(t, 100, "scsi0", "second")
	archive := sim.BackUp(t, 100, "pbs")
	assert.Regexp(t, `^pbs:backup/vm/100/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$`, archive)
	_, log := lastTask(t, sim, "vzdump")
	assert.Contains(t, log, "exclude disk 'scsi1' 'lvmthin:vm-100-disk-1' (backup=no)")
	assert.Contains(t, log, "INFO:  50% (512.0 MiB of 1.0 GiB)")

	sim.Do(t, "POST", vm100+"/clone", vmParams{"newid": 101, "full": 1})
	sim.Do(t, "POST", vm100+"/clone", vmParams{"newid": 102, "full": 1, "snapname": "s1"})
	sim.Do(t, "POST", vm100+"/snapshot/s1/rollback", nil)
	sim.Do(t, "POST", "/nodes/pve2/qemu", vmParams{"vmid": 103, "archive": archive, "storage": "rbd"})
	for vmid, want := range map[int]string{100: "first", 101: "second", 102: "first", 103: "second"} {
		assert.Equal(t, want, sim.ReadDisk(t, vmid, "scsi0"), vmid)
	}
	assert.NotContains(t, sim.Get(t, "/nodes/pve2/qemu/103/config", nil), "scsi1")
}

func TestContainerBackupHoldsOnlyTheMountsThatAskForIt(t *testing.T) {
	sim := withContainer(t, pvesim.Options{}, vmParams{
		"mp0": "local-lvm:1,mp=/kept,backup=1", "mp1": "local-lvm:1,mp=/skipped", "mp2": "/srv/bind,mp=/bound",
	})
	for _, slot := range []string{"rootfs", "mp0", "mp1"} {
		sim.WriteDisk(t, 200, slot, "in "+slot)
	}
	sim.Do(t, "POST", containerPath+"/firewall/rules", vmParams{"type": "in", "action": "ACCEPT", "macro": "SSH"})
	archive := sim.BackUp(t, 200, "local")
	_, log := lastTask(t, sim, "vzdump")
	assert.Contains(t, log, "excluding bind mount point mp2 ('/bound') from backup (not a volume)")

	withToken(t, sim, sim.APIToken(), "POST", "/nodes/pve1/lxc?vmid=201&restore=1&storage=ceph&ostemplate="+url.QueryEscape(archive))
	task, _ := lastTask(t, sim, "vzrestore")
	assert.Contains(t, task["status"], "restoring 'mp2' to bind mount is only possible for root")

	sim.Do(t, "POST", "/nodes/pve1/lxc", vmParams{"vmid": 201, "restore": 1, "storage": "ceph", "ostemplate": archive})
	for slot, want := range map[string]string{"rootfs": "in rootfs", "mp0": "in mp0", "mp1": ""} {
		assert.Equal(t, want, sim.ReadDisk(t, 201, slot), slot)
	}
	assert.Len(t, sim.List(t, "/nodes/pve1/lxc/201/firewall/rules", nil), 1)
}

func TestContainerDataSurvivesRollbackAndClone(t *testing.T) {
	sim := withContainer(t, pvesim.Options{}, nil)
	sim.WriteDisk(t, 200, "rootfs", "first")
	sim.Do(t, "POST", containerPath+"/snapshot", vmParams{"snapname": "s1"})
	sim.WriteVolume(t, "pve1", "local-lvm:vm-200-disk-0", "second")
	sim.Do(t, "POST", containerPath+"/clone", vmParams{"newid": 201, "full": 1})
	sim.Do(t, "POST", containerPath+"/snapshot/s1/rollback", nil)
	assert.Equal(t, "first", sim.ReadVolume(t, "pve1", "local-lvm:vm-200-disk-0"))
	assert.Equal(t, "second", sim.ReadDisk(t, 201, "rootfs"))
}

func TestAnEncryptedBackupNeedsItsKey(t *testing.T) {
	t.Parallel()
	sim := withStoredVM(t, vmParams{"scsi0": "lvmthin:1"})
	sim.AddStorage(t, pvesim.Storage{ID: "pbs", Type: pvesim.StoragePBS, Options: map[string]string{"encryption-key": "autogen"}})
	key, archive := sim.StorageSecrets("pbs")["encryption-key"], sim.BackUp(t, 100, "pbs")
	restore := vmParams{"vmid": 100, "archive": archive, "force": 1}

	sim.Do(t, "DELETE", "/storage/pbs", nil)
	sim.AddStorage(t, pvesim.Storage{ID: "pbs", Type: pvesim.StoragePBS})
	requireOutcome(t, sim, onPVE1, restore, "missing key")
	sim.Do(t, "PUT", "/storage/pbs", vmParams{"encryption-key": "autogen"})
	requireOutcome(t, sim, onPVE1, restore, "wrong key")
	sim.Do(t, "PUT", "/storage/pbs", vmParams{"encryption-key": key})
	requireOutcome(t, sim, onPVE1, restore, "")
}

func TestBackupAndRestorePrivilegesAreCheckedInTheTask(t *testing.T) {
	t.Parallel()
	sim := withStoredVM(t, vmParams{"scsi0": "lvmthin:1"})
	space := []string{"Datastore.AllocateSpace"}
	assert.Equal(t, "200 OK", withToken(t, sim, sim.NewToken(t, pvesim.Grants{"/storage/local": space}), "POST", vzdump+"?vmid=100"))
	task, _ := lastTask(t, sim, "vzdump")
	assert.Equal(t, "403 Permission check failed (/vms/100, VM.Backup)", task["status"])

	restore := onPVE1 + "?vmid=101&archive=" + url.QueryEscape(sim.BackUp(t, 100, "local"))
	grants := pvesim.Grants{"/storage/local": space, "/vms/101": {"VM.Allocate"}}
	assert.Contains(t, withToken(t, sim, sim.NewToken(t, grants), "POST", restore), "(/vms/100, VM.Backup)")
	grants["/vms/100"] = []string{"VM.Backup"}
	withToken(t, sim, sim.NewToken(t, grants), "POST", restore)
	task, _ = lastTask(t, sim, "qmrestore")
	assert.Contains(t, task["status"], "(/storage/lvmthin, Datastore.AllocateSpace)")
}

func TestBackupOfAGuestOnAnotherNodeIsNoTask(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{})
	var answer string
	require.NoError(t, sim.Call("POST", "/nodes/pve2/vzdump", vmParams{"vmid": 100}, &answer))
	assert.Equal(t, "OK", answer)
}

func TestStopModeRestartsARunningGuest(t *testing.T) {
	t.Parallel()
	sim := withStoredVM(t, vmParams{"scsi0": "lvmthin:1", "start": 1})
	sim.Do(t, "POST", vzdump, vmParams{"vmid": 100})
	assert.Equal(t, 1, sim.VMBoots(t, 100))
	sim.Do(t, "POST", vzdump, vmParams{"vmid": 100, "mode": "stop"})
	assert.Equal(t, 2, sim.VMBoots(t, 100))
	assert.Len(t, archivesOn(t, sim, "local"), 2)
}

func TestStoppedBackupAndRestoreLeaveNoData(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sim := pvesim.Test(t, pvesim.Options{InMemory: true, TaskDuration: time.Minute})
		stopHalfway := func(taskType, path string, params vmParams) error {
			result := make(chan error)
			go func() { result <- sim.Call("POST", path, params, nil) }()
			time.Sleep(40 * time.Second)
			task, log := lastTask(t, sim, taskType)
			assert.Contains(t, log, "50%")
			sim.Do(t, "DELETE", "/nodes/pve1/tasks/"+task["upid"], nil)
			return <-result
		}
		sim.Do(t, "POST", onPVE1, vmParams{"vmid": 100, "scsi0": "local-lvm:1"})
		require.ErrorContains(t, stopHalfway("vzdump", vzdump, vmParams{"vmid": 100}), "interrupted by signal")
		assert.Empty(t, archivesOn(t, sim, "local"))

		require.Error(t, stopHalfway("qmrestore", onPVE1, vmParams{"vmid": 101, "archive": sim.BackUp(t, 100, "local"), "storage": "ceph"}))
		assert.Empty(t, diskVolumes(t, sim, "pve1", "ceph"))
		left := sim.Get(t, onPVE1+"/101/config", nil)
		delete(left, "digest")
		assert.Equal(t, map[string]string{"memory": "128"}, left)
	})
}

func TestABackupPrunesByTheStoragesRetention(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sim := pvesim.Test(t, pvesim.Options{InMemory: true, StatsInterval: 1000 * time.Hour})
		sim.Do(t, "POST", onPVE1, vmParams{"vmid": 100})
		sim.Do(t, "PUT", "/storage/local", vmParams{"prune-backups": "keep-last=1,keep-daily=2", "max-protected-backups": 1})
		// The clock starts at midnight, so each day has two backups.
		for i := range 8 {
			sim.Do(t, "POST", vzdump, vmParams{"vmid": 100, "storage": "local", "notes-template": fmt.Sprint(i), "protected": i == 0})
			time.Sleep(12 * time.Hour)
		}
		kept := ""
		for _, archive := range archivesOn(t, sim, "local") {
			kept += archive["notes"]
		}
		assert.Equal(t, "0357", kept)
		requireOutcome(t, sim, vzdump, vmParams{"vmid": 100, "remove": 0}, "job errors")
		requireOutcome(t, sim, vzdump, vmParams{"vmid": 100, "storage": "local", "protected": 1}, "job errors")
	})
}

func TestAReplicaFollowsMigrationAndOutlivesItsNode(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sim := withStorages(t, pvesim.Test(t, pvesim.Options{InMemory: true}))
		const disk, job = "zfspool:vm-100-disk-0", "/cluster/replication/100-0"
		sim.Do(t, "POST", onPVE1, vmParams{"vmid": 100, "scsi0": "zfspool:1", "start": 1})
		sim.AwaitTasks()
		sim.Do(t, "POST", "/cluster/replication", vmParams{"id": "100-0", "type": "local", "target": "pve2"})
		sim.Do(t, "POST", "/nodes/pve1/replication/100-0/schedule_now", nil)
		sim.WriteDisk(t, 100, "scsi0", "replicated")
		sim.Do(t, "POST", vm100+"/migrate", vmParams{"target": "pve2", "online": 1, "with-local-disks": 1})
		assert.Equal(t, []string{disk}, diskVolumes(t, sim, "pve2", "zfspool"))

		sim.WriteDisk(t, 100, "scsi0", "too late")
		sim.Do(t, "POST", "/cluster/ha/resources", vmParams{"sid": 100})
		sim.SetNodeDown("pve2", true)
		time.Sleep(time.Minute)
		assert.Equal(t, "replicated", sim.ReadDisk(t, 100, "scsi0"))
		status := sim.Get(t, "/nodes/pve1/replication/100-0/status", nil)
		assert.Equal(t, []string{"pve2", "1"}, []string{status["target"], status["fail_count"]})

		sim.SetNodeDown("pve2", false)
		sim.Do(t, "DELETE", job, nil)
		assert.Equal(t, "full", sim.Get(t, job, nil)["remove_job"])
		time.Sleep(2 * time.Minute)
		assert.Empty(t, sim.List(t, "/cluster/replication", nil))
		assert.Empty(t, diskVolumes(t, sim, "pve2", "zfspool"))
	})
}
