package pvesim_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestVolumesOutliveTheirStorageDefinition(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	define := func(id, export string) {
		sim.Do(t, "POST", "/storage", pvesim.Params{"storage": id, "type": "nfs", "server": "nas.example", "export": export})
	}
	volumes := func(id string) []map[string]string { return sim.List(t, "/nodes/pve2/storage/"+id+"/content", nil) }
	define("old", "/vms")
	sim.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100, "scsi0": "old:1"})
	data := sim.VMDiskData(t, 100, "scsi0")

	sim.Do(t, "DELETE", "/storage/old", nil)
	_, kept := sim.FindData(data)
	assert.True(t, kept)
	define("old", "/other")
	assert.Empty(t, volumes("old"))
	define("new", "/vms")
	assert.Equal(t, data, sim.VolumeData(t, "pve2", "new:100/vm-100-disk-0.raw"))

	define("newer", "/vms")
	sim.Do(t, "DELETE", "/storage/new", nil)
	assert.Len(t, volumes("newer"), 1)
}

func TestPointingAStorageAtAnotherPoolHidesItsVolumes(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100, "scsi0": "ceph:1"})
	sim.Do(t, "PUT", "/storage/ceph", pvesim.Params{"pool": "other"})
	assert.Empty(t, sim.List(t, "/nodes/pve1/storage/ceph/content", nil))
	sim.Do(t, "PUT", "/storage/ceph", pvesim.Params{"pool": "ceph"})
	assert.Len(t, sim.List(t, "/nodes/pve1/storage/ceph/content", nil), 1)
}

func TestANewStorageIsActivatedOnlyOnTheAnsweringNode(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	tank := pvesim.Params{"storage": "tank", "type": "zfspool", "pool": "tank"}
	active := func(node string) string { return sim.Get(t, "/nodes/"+node+"/storage/tank/status", nil)["active"] }
	sim.SetStorageFailure("pve1", "tank", "no such pool")
	sim.SetStorageFailure("pve2", "tank", "no such pool")
	require.ErrorContains(t, sim.Call("POST", "/storage", tank, nil), "create storage failed: no such pool")

	sim.SetStorageFailure("pve1", "tank", "")
	sim.Do(t, "POST", "/storage", tank)
	assert.Equal(t, "1", active("pve1"))
	assert.Equal(t, "0", active("pve2"))
	assert.ErrorContains(t, sim.Call("POST", "/nodes/pve2/qemu", pvesim.Params{"vmid": 100, "scsi0": "tank:1"}, nil), "no such pool")
}

func TestEachAutogenMakesANewKeyAndDeletingErasesIt(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	var answer struct{ Config map[string]string }
	require.NoError(t, sim.Call("POST", "/storage", pvesim.Params{
		"storage": "pbs", "type": "pbs", "server": "pbs.example", "datastore": "main", "password": "one", "encryption-key": "autogen",
	}, &answer))
	key := answer.Config["encryption-key"]
	shown := sim.Get(t, "/storage/pbs", nil)
	assert.Contains(t, key, `"fingerprint":"`+shown["encryption-key"]+`"`)
	assert.NotContains(t, shown, "password")

	sim.Do(t, "PUT", "/storage/pbs", pvesim.Params{"password": "two"})
	require.Error(t, sim.Call("PUT", "/storage/pbs", pvesim.Params{"password": "three", "encryption-key": "nonsense"}, nil))
	assert.Equal(t, map[string]string{"password": "two", "encryption-key": key}, sim.StorageSecrets("pbs"))
	sim.Do(t, "PUT", "/storage/pbs", pvesim.Params{"encryption-key": "autogen"})
	assert.NotEqual(t, key, sim.StorageSecrets("pbs")["encryption-key"])

	sim.Do(t, "DELETE", "/storage/pbs", nil)
	sim.AddStorage(t, pvesim.Storage{ID: "pbs", Type: pvesim.StoragePBS})
	assert.NotContains(t, sim.StorageSecrets("pbs"), "encryption-key")
}

func TestAnISCSIStorageStaysWhileAVolumeGroupIsOnIt(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.AddStorage(t, pvesim.Storage{ID: "san", Type: pvesim.StorageISCSI})
	lun := sim.List(t, "/nodes/pve1/storage/san/content", nil)[0]["volid"]
	sim.Do(t, "POST", "/storage", pvesim.Params{"storage": "onsan", "type": "lvm", "vgname": "vg1", "base": lun, "shared": 1})
	assert.ErrorContains(t, sim.Call("POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100, "scsi0": "san:1"}, nil), "can't allocate space")
	assert.ErrorContains(t, sim.Call("DELETE", "/storage/san", nil, nil), "used as base")
	sim.Do(t, "DELETE", "/storage/onsan", nil)
	sim.Do(t, "DELETE", "/storage/san", nil)
}
