package guest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestFormatThatAStorageLacksIsRefused(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.addStorage("files", pvesim.StorageDirectory)
		s.addStorage("tank", pvesim.StorageZFS)
		for _, storage := range []string{"local-lvm", "tank", "ceph"} {
			s.requireRefusedUntouched(ubuntu(s.mainDisk(props{"storage": storage, "format": "qcow2"})), "cannot hold qcow2")
			s.requireRefusedUntouched(s.program(s.mainDisk(props{"storage": storage, "size": "1G", "format": "vmdk"})), "cannot hold vmdk")
		}
		s.Up(ubuntu(props{"clone": props{"vmId": 9000, "storage": "files"}, "disks": props{"scsi0": props{"format": "qcow2"}}}))
		assert.Regexp(t, `^files:.*\.qcow2`, s.Config()["scsi0"])
		s.requireRefusedUntouched(ubuntu(s.mainDisk(props{"storage": "ceph", "format": "qcow2"})), "cannot hold qcow2")

		imported := s.Lab.VM("imported").Import(s.ID)
		assert.Equal(t, "qcow2", imported["disks"].(props)["scsi0"].(props)["format"])
	})
}

func TestMoveWithoutEffectIsNeverRepeated(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.addStorage("linstor", pvesim.StorageLINSTOR)
		s.Up(s.program())
		for range 2 {
			_, err := s.TryApply(s.program(s.mainDisk(props{"storage": "linstor", "size": "2G", "format": "qcow2"})))
			require.ErrorContains(t, err, "did not give its copy the format qcow2")
		}
		assert.Equal(t, 1, s.count("move_disk"))
		s.Up(s.program(s.diskOn("linstor")))
	})
}

func TestStorageOfAnotherVendorWorks(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.addStorage("linstor", pvesim.StorageLINSTOR)
		s.Up(s.program(s.diskOn("linstor")))
		data := s.Data(s.mainSlot())
		grown := s.program(s.mainDisk(props{"storage": "linstor", "size": "3G"}), props{"node": "pve2"})
		s.Up(grown)
		s.RequireSettled(grown)
		assert.Regexp(t, `^linstor:pm-.*size=3G`, s.Config()[s.mainSlot()])

		imported := s.Lab.Resource(s.kind, "imported")
		imported.Import(s.ID)
		assert.Equal(t, "linstor", imported.Inputs.Text(byKind(s, "disks.scsi0.storage", "rootfs.storage")))
		s.Up(s.program(s.mainDisk(props{"storage": "ceph", "size": "3G"}), props{"node": "pve2"}))
		assert.Equal(t, data, s.Data(s.mainSlot()))
	})
}

func TestContainerVolumesOfOddSizes(t *testing.T) {
	onContainer(t, func(t *testing.T, s *subject) {
		s.addStorage("tank", pvesim.StorageZFS)
		program := func(size string) props {
			return s.program(s.mainDisk(props{"storage": "tank", "size": "0"}),
				props{"mounts": props{"mp0": props{"path": "/data", "storage": "local-lvm", "size": size}}})
		}
		s.requireRefusedUntouched(s.program(s.mainDisk(props{"storage": "local-lvm", "size": "0"})), "cannot hold a volume of size 0")
		// LVM has already rounded the first up to the second.
		for _, size := range []string{"0.1G", "104M", "0.3G"} {
			s.Up(program(size))
			s.RequireSettled(program(size))
		}
		assert.Contains(t, s.Config()["mp0"], "size=308M")
	})
}

func TestOVAIsImportedWithoutADirectoryStorageForImages(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.Lab.Resource("Download", "ova").Up(props{"node": "pve1", "storage": "local", "url": "https://files.example.test/app.ova"})
		storages := s.Lab.List(t, "/storage", nil)
		program := s.program(s.mainDisk(props{"storage": "local-lvm", "importFrom": "local:import/app.ova/disk1.vmdk"}))
		s.Up(program)
		assert.Regexp(t, `^local-lvm:vm-`, s.Config()["scsi0"])
		assert.Len(t, s.Lab.List(t, "/storage", nil), len(storages))

		s.addStorage("files", pvesim.StorageDirectory)
		assert.NotContains(t, s.Lab.WritesDuring(func() { s.Lab.VM("second").Up(program) }), "POST /storage")
	})
}

func TestSnapshotsAreLookedAtBeforeTheFirstWrite(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Up(s.program(s.diskOn("local-lvm")))
		s.snapshot("before")
		s.requireRefusedUntouched(s.program(), "does not move a volume that has snapshots", "snapshot before")
		s.requireRefusedUntouched(s.program(s.diskOn("local-lvm"), props{"template": true}), "that has snapshots")
		s.requireRefusedUntouched(s.program(s.diskOn("local-lvm"), props{"node": "pve2"}), "cannot send the snapshots")
		s.Up(s.program(s.mainDisk(props{"storage": "local-lvm", "size": "3G"})))
	})
}

func TestMoveToThickLVMRestartsAVMOnVersion8(t *testing.T) {
	withSubject(t, "VirtualMachine", pvesim.V8, func(t *testing.T, s *subject) {
		s.addStorage("thick", pvesim.StorageLVM)
		s.Up(s.program())
		assert.Contains(t, s.Up(s.program(s.diskOn("thick"))).Preview.Warnings, "restarted for: moving scsi0")
		assert.Equal(t, "pve1 running ", s.state())
	})
}

func TestReplacedTemplateStaysForItsLinkedClones(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		golden := s.Lab.Resource(s.kind, "golden")
		template := func(id int) props { return s.program(props{"template": true, "vmId": id}) }
		golden.Up(template(900))
		s.Up(s.cloneOf(props{"vmId": 900, "full": false}))
		_, err := golden.TryDestroy()
		require.ErrorContains(t, err, "has linked clones ("+s.ID+")")

		replaced := golden.Up(template(901))
		assert.Contains(t, replaced.Preview.Warnings, "has linked clones ("+s.ID+")")
		assert.Contains(t, replaced.Warnings, "stays on the cluster")
		assert.Contains(t, s.Lab.Guests(), 900)
		golden.RequireSettled(template(901))
	})
}

func TestClonesOfSnapshotsFollowTheStorage(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.addStorage("tank", pvesim.StorageZFS)
		s.Up(s.program(s.diskOn("tank")))
		s.snapshot("zfs")
		clone := func(snapshot string, full bool) props {
			return s.cloneOf(props{"vmId": s.VMID(), "snapshot": snapshot, "full": full})
		}
		s.Lab.VM("copy").RequireRefused(clone("nope", true), `no snapshot "nope"; it has: zfs`)
		s.Lab.VM("copy").RequireRefused(clone("zfs", true), "cannot copy a snapshot")
		s.Lab.VM("copy").RequireRefused(clone("zfs", false), "cannot link a clone to a snapshot")

		s.Lab.Do(t, "DELETE", s.Path("/snapshot/zfs"), nil)
		s.Up(s.program())
		s.snapshot("ceph")
		assert.Empty(t, s.Lab.VM("copy").Up(clone("ceph", false)).Preview.Warnings)
	})
}

func TestReplicatedGuestGetsNoVolumeThatCannotBeReplicated(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.addStorage("tank", pvesim.StorageZFS)
		s.Up(s.program(s.diskOn("tank")))
		s.Lab.Do(t, "POST", "/cluster/replication", pvesim.Params{"id": s.ID + "-0", "type": "local", "target": "pve2"})
		program := func(replicate any) props {
			declared := s.program(s.diskOn("tank"), props{"ha": props{}})
			declared["disks"].(props)["scsi1"] = providertest.With(props{"storage": "local-lvm", "size": "1G"}, props{"replicate": replicate})
			return declared
		}
		s.requireRefusedUntouched(program(nil), "is replicated")
		assert.NotContains(t, s.Preview(s.program(s.diskOn("tank"), props{"ha": props{}})).Warnings, "not shared")
		assert.Contains(t, s.Up(program(false)).Preview.Warnings, `ha: scsi1 is on storage "local-lvm", which is not shared`)
	})
}
