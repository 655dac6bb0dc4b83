package guest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestVMThatCannotMigrateLiveMovesWithARestart(t *testing.T) {
	for reason, prepare := range map[string]func(*subject) props{
		"snapshots on local storage": func(s *subject) props {
			s.Up(s.program(s.diskOn("tank")))
			s.snapshot("before")
			return s.diskOn("tank")
		},
		"not replicated to": func(s *subject) props {
			s.Up(s.program(s.diskOn("tank")))
			s.Lab.Do(s.Lab.T, "POST", "/cluster/replication", pvesim.Params{"id": s.ID + "-0", "type": "local", "target": "pve3"})
			return s.diskOn("tank")
		},
		"migration with hostpci0": func(s *subject) props {
			s.Lab.Do(s.Lab.T, "POST", "/cluster/mapping/pci", pvesim.Params{"id": "gpu", "map": []string{
				"node=pve1,path=0000:7e:00,id=10de:2204", "node=pve2,path=0000:7e:00,id=10de:2204",
			}})
			gpu := props{"pciDevices": props{"hostpci0": props{"mapping": "gpu"}}}
			s.Up(s.program(gpu))
			s.RequireRefused(s.program(gpu, props{"node": "pve3"}), "has no entry for node pve3")
			return gpu
		},
		"migration with hostpci1": func(s *subject) props {
			s.Lab.LogIn("root@pam", pvesim.RootPassword)
			gpu := props{"pciDevices": props{"hostpci1": props{"host": []any{"0000:03:00"}}}}
			s.Up(s.program(gpu))
			s.RequireRefused(s.program(gpu, props{"node": "pve2"}), "device in hostpci1")
			return nil
		},
		"away from bridge vmbr5": func(s *subject) props {
			s.addBridge("pve1", "vmbr5")
			s.addBridge("pve2", "vmbr6")
			s.Up(s.program(props{"networks": nicOn("vmbr5")}))
			return props{"networks": nicOn("vmbr6")}
		},
	} {
		t.Run(reason, func(t *testing.T) {
			onVM(t, func(t *testing.T, s *subject) {
				s.addStorage("tank", pvesim.StorageZFS)
				moved := s.program(prepare(s), props{"node": "pve2"})
				s.RequireRefused(providertest.With(moved, props{"allowRestart": false}), reason, "allow a restart")
				warnings := s.Up(moved).Preview.Warnings
				assert.Contains(t, warnings, reason)
				assert.NotContains(t, warnings, "Set allowRestart to false")
				assert.Equal(t, "pve2 running ", s.state())
				assert.Equal(t, 2, s.Boots())
			})
		})
	}
}

func TestNICLeavesItsBridgeBeforeALiveMigration(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.addBridge("pve1", "vmbr5")
		s.Up(s.program(props{"networks": nicOn("vmbr5")}))
		s.Up(s.program(props{"node": "pve2"}))
		assert.Equal(t, "pve2 running ", s.state())
		assert.Equal(t, 1, s.Boots())
	})
}

func TestFailedMigrationNamesItsCauseFirst(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.addBridge("pve1", "vmbr5")
		s.Up(s.program(props{"networks": nicOn("vmbr5")}))
		_, err := s.TryUp(s.program(props{"networks": nicOn("vmbr5"), "node": "pve2"}))
		require.Error(t, err)
		assert.Contains(t, strings.SplitN(err.Error(), "\n", 2)[0], "bridge 'vmbr5' does not exist")
		assert.Equal(t, "pve1 running ", s.state())
	})
}

func TestCloudInitDriveMovesBeforeAMigration(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.addStorage("thin", pvesim.StorageLVMThin, "pve1")
		s.Up(s.program(s.diskOn("thin"), props{"cloudInit": props{"user": "ops"}}))
		s.requireRefusedUntouched(s.program(props{"node": "pve2", "cloudInit": props{"user": "ops"}}), "shared storage in cloudInit.storage")
		s.Up(s.program(props{"node": "pve2", "cloudInit": props{"user": "ops", "storage": "ceph"}}))
		assert.Equal(t, "pve2 running ", s.state())
		assert.Empty(t, s.Lab.VolumesOn("pve1", "thin"))
	})
}

func TestVMUnderHAThatCannotMigrateLiveMovesWithARestart(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.addStorage("tank", pvesim.StorageZFS)
		s.Up(s.program(s.diskOn("tank"), underHA(nil)))
		s.awaitHA("pve1 running started")
		s.snapshot("before")
		s.Up(s.program(s.diskOn("tank"), underHA(nil), props{"node": "pve2"}))
		s.awaitHA("pve2 running started")
	})
}

func TestWayToAnotherNodeIsJudgedByStorageType(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.addStorage("thin", pvesim.StorageLVMThin, "pve1")
		s.addStorage("far", pvesim.StorageZFS, "pve2")
		s.addStorage("tank", pvesim.StorageZFS)
		golden := s.Lab.Resource(s.kind, "golden")
		golden.Up(s.program(s.diskOn("thin"), props{"template": true, "vmId": 900}))
		s.requireRefusedUntouched(props{"node": "pve2", "clone": props{"vmId": 900, "storage": "far"}}, "cannot send", "zfspool")

		s.Up(s.program(s.diskOn("thin"), props{"started": false}))
		s.requireRefusedUntouched(s.program(s.diskOn("far"), props{"started": false, "node": "pve2"}), "cannot send")
		s.Up(s.program(s.diskOn("tank"), props{"started": false, "node": "pve2"}))
		assert.Equal(t, "pve2 stopped ", s.state())
	})
}

func TestLinkedClonesTieGuestsToTheirNode(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.addStorage("tank", pvesim.StorageZFS)
		golden, template := s.Lab.Resource(s.kind, "golden"), s.program(s.diskOn("tank"), props{"template": true, "vmId": 900})
		golden.Up(template)
		linked := s.cloneOf(props{"vmId": 900, "full": false})
		s.Up(linked)
		s.requireRefusedUntouched(providertest.With(linked, props{"node": "pve2"}), "is a linked clone")
		golden.RequireRefused(providertest.With(template, props{"node": "pve2"}), "linked clones ("+s.ID+")")
		rolled := s.Preview(s.cloneOf(props{"vmId": providertest.Unknown, "full": false}))
		assert.Contains(t, rolled.Warnings, "stays a linked clone of its old template")

		s.Up(providertest.With(providertest.With(linked, s.mainDisk(props{"storage": "local-lvm"})), props{"node": "pve2"}))
		assert.Equal(t, "pve2 running ", s.state())
	})
}
