package diskpools_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

func TestZFSPoolTakesNoUsedDiskAndIsKeptWhileItHoldsAnything(t *testing.T) {
	l := providertest.NewLab(t, pvesim.Options{})
	pool := l.Resource("ZfsPool", "tank")
	program := props{"node": "pve1", "name": "tank", "layout": "raid10", "disks": []any{"/dev/sdb", "/dev/sdc", "/dev/sdd", "/dev/sde"}}
	pool.RequireRefused(providertest.With(program, props{"layout": "mirror", "disks": []any{"/dev/sdb", "/dev/sda"}}), "is in use (LVM)")
	pool.Up(program)
	imported := l.NewStack("other").Resource("ZfsPool", "tank")
	assert.Equal(t, "raid10", imported.Import("pve1/tank")["layout"])
	assert.Empty(t, l.WritesDuring(func() { imported.Up(program) }), "the same disks under other paths")

	l.FillZFSPool("pve1", "tank", 20<<20)
	_, err := pool.TryDestroy()
	require.ErrorContains(t, err, "holds 20 MiB of data")
	l.FillZFSPool("pve1", "tank", 0)
	storage := l.Resource("ZfsStorage", "tank")
	storage.Up(props{"name": "tank", "pool": "tank/guests"})
	_, err = pool.TryDestroy()
	require.ErrorContains(t, err, "holds the storage tank")

	storage.Destroy()
	pool.Destroy()
	pool.Up(program)
}

func TestCephPoolIsKeptWhileAnyClientHasDataInIt(t *testing.T) {
	l := providertest.NewLab(t, pvesim.Options{})
	pool := l.Resource("CephPool", "fast")
	program := props{"name": "fast", "autoscale": "on", "pgCount": 32}
	pool.Up(program)
	l.Do(t, "PUT", "/nodes/pve2/ceph/pool/fast", pvesim.Params{"pg_num": 256})
	pool.RequireSettled(program)

	l.FillCephPool("fast", 1<<20)
	_, err := pool.TryDestroy()
	require.ErrorContains(t, err, "holds 1048576 bytes")
	_, err = pool.TryApply(providertest.With(program, props{"application": "rgw"}))
	require.ErrorContains(t, err, "holds 1048576 bytes")
	assert.Len(t, l.List(t, "/nodes/pve1/ceph/pool", nil), 1)
}

func TestCephPoolWithAStorageIsKept(t *testing.T) {
	l := providertest.NewLab(t, pvesim.Options{})
	pool := l.Resource("CephPool", "fast")
	pool.Up(providertest.Props{"name": "fast"})
	l.Do(t, "POST", "/storage", pvesim.Params{"storage": "guests", "type": "rbd", "pool": "fast"})
	_, err := pool.TryDestroy()
	require.ErrorContains(t, err, "the storage guests")
	l.Do(t, "DELETE", "/storage/guests", nil)
	pool.Destroy()
}

func TestPoolIsKeptForAVMsDiskAfterItsStorageWasRemovedByHand(t *testing.T) {
	for kind, c := range map[string]struct {
		program     props
		storageType string
	}{
		"ZfsPool":  {props{"node": "pve1", "name": "tank", "layout": "single", "disks": []any{"/dev/sdb"}}, "zfspool"},
		"CephPool": {props{"name": "tank"}, "rbd"},
	} {
		t.Run(kind, func(t *testing.T) {
			l := providertest.NewLab(t, pvesim.Options{})
			pool := l.Resource(kind, "tank")
			pool.Up(c.program)
			l.Do(t, "POST", "/storage", pvesim.Params{"storage": "guests", "type": c.storageType, "pool": "tank"})
			l.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100, "scsi0": "guests:1"})
			l.Do(t, "DELETE", "/storage/guests", nil)
			_, err := pool.TryDestroy()
			require.ErrorContains(t, err, "was not deleted, as it holds")
		})
	}
}
