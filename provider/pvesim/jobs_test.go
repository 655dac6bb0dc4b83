package pvesim_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestReplicationJobFollowsItsGuestAndGoesWithAPurge(t *testing.T) {
	t.Parallel()
	sim := withStoredVM(t, vmParams{"scsi0": "zfspool:1", "scsi1": "lvmthin:1"})
	job := vmParams{"id": "100-0", "type": "local", "target": "pve2"}
	requireOutcome(t, sim, "/cluster/replication", job, "missing replicate feature")
	sim.Do(t, "PUT", vm100+"/unlink", vmParams{"idlist": "scsi1", "force": 1})
	requireOutcome(t, sim, "/cluster/replication", job, "")
	requireOutcome(t, sim, vm100+"/config", vmParams{"scsi1": "lvmthin:1"}, "non-replicatable volume")

	sim.Do(t, "POST", vm100+"/snapshot", vmParams{"snapname": "s1"})
	sim.Do(t, "POST", vm100+"/status/start", nil)
	requireOutcome(t, sim, vm100+"/migrate", vmParams{"target": "pve3", "online": 1, "with-local-disks": 1}, "not a replication target")
	requireOutcome(t, sim, vm100+"/migrate", vmParams{"target": "pve2", "online": 1, "with-local-disks": 1}, "")
	require.Equal(t, "pve1", sim.Get(t, "/cluster/replication/100-0", nil)["target"])

	const moved = "/nodes/pve2/qemu/100"
	sim.Do(t, "POST", moved+"/status/stop", nil)
	require.ErrorContains(t, sim.Call("DELETE", moved, nil, nil), "There is a replication job '100-0'")
	sim.Do(t, "DELETE", moved, vmParams{"purge": 1})
	require.Empty(t, sim.List(t, "/cluster/replication", nil))
}

func TestRestoreMakesAForeignDiskTheGuestsOwn(t *testing.T) {
	t.Parallel()
	sim := withStoredVM(t, vmParams{"scsi0": "lvmthin:1"})
	const foreign = "lvmthin:vm-999-data"
	sim.Do(t, "POST", "/nodes/pve1/storage/lvmthin/content", vmParams{"vmid": 999, "filename": "vm-999-data", "size": "1G"})
	sim.Do(t, "PUT", vm100+"/config", vmParams{"scsi1": foreign})
	before := sim.Get(t, vm100+"/config", nil)

	archive := sim.BackUp(t, 100, "local")
	sim.Do(t, "POST", onPVE1, vmParams{"vmid": 100, "archive": archive, "force": 1})

	after := sim.Get(t, vm100+"/config", nil)
	require.Equal(t, "lvmthin:vm-100-disk-1,size=1G", after["scsi1"])
	require.Equal(t, before["smbios1"], after["smbios1"])
	require.Contains(t, diskVolumes(t, sim, "pve1", "lvmthin"), foreign)
}

func TestApartRuleIsRefusedUntilTheHAManagerRuns(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sim := pvesim.Test(t, pvesim.Options{InMemory: true, HADelay: 10 * time.Second})
		for _, vmid := range []int{100, 101} {
			sim.Do(t, "POST", onPVE1, vmParams{"vmid": vmid})
			sim.Do(t, "POST", "/cluster/ha/resources", vmParams{"sid": vmid})
		}
		rule := vmParams{"rule": "apart", "type": "resource-affinity", "affinity": "negative", "resources": "vm:100,vm:101"}
		requireOutcome(t, sim, "/cluster/ha/rules", rule, "more resources than available nodes")
		time.Sleep(10 * time.Second)
		requireOutcome(t, sim, "/cluster/ha/rules", rule, "")
	})
}

func TestReplicatedContainerTakesOnlyReplicableMounts(t *testing.T) {
	sim := withStorages(t, withContainer(t, pvesim.Options{}, nil))
	sim.Do(t, "POST", containerPath+"/move_volume", vmParams{"volume": "rootfs", "storage": "zfspool", "delete": 1})
	sim.Do(t, "POST", "/cluster/replication", vmParams{"id": "200-0", "type": "local", "target": "pve2"})
	require.ErrorContains(t, sim.Call("PUT", containerPath+"/config", vmParams{"mp0": "lvmthin:1,mp=/m"}, nil), "non-replicatable")
	sim.Do(t, "PUT", containerPath+"/config", vmParams{"mp0": "lvmthin:1,mp=/m,replicate=0"})
}
