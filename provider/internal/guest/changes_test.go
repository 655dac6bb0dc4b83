package guest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func onVM(t *testing.T, test func(*testing.T, *subject)) {
	withSubject(t, "VirtualMachine", pvesim.V9, test)
}

func onContainer(t *testing.T, test func(*testing.T, *subject)) {
	withSubject(t, "Container", pvesim.V9, test)
}

func (s *subject) addStorage(id string, storageType pvesim.StorageType, nodes ...string) {
	s.Lab.AddStorage(s.Lab.T, pvesim.Storage{ID: id, Type: storageType, Nodes: nodes})
}

func (s *subject) addBridge(node, name string) {
	s.Lab.Do(s.Lab.T, "POST", "/nodes/"+node+"/network", pvesim.Params{"iface": name, "type": "bridge", "autostart": 1})
	s.Lab.Do(s.Lab.T, "PUT", "/nodes/"+node+"/network", nil)
}

func (s *subject) snapshot(name string) {
	s.Lab.Do(s.Lab.T, "POST", s.Path("/snapshot"), pvesim.Params{"snapname": name})
}

// mainDisk declares the guest's first volume.
func (s *subject) mainDisk(disk props) props {
	return byKind(s, props{"disks": props{"scsi0": disk}}, props{"rootfs": disk})
}

func (s *subject) mainSlot() string { return byKind(s, "scsi0", "rootfs") }

func (s *subject) requireNothingPending() {
	s.Lab.T.Helper()
	for _, row := range s.Lab.List(s.Lab.T, s.Path("/pending"), nil) {
		require.Empty(s.Lab.T, row["pending"]+row["delete"], "%s is pending", row["key"])
	}
}

// requireRefusedUntouched checks that both the preview and an update without one refuse, and that nothing is written.
func (s *subject) requireRefusedUntouched(program props, texts ...string) {
	s.Lab.T.Helper()
	assert.Empty(s.Lab.T, s.Lab.WritesDuring(func() {
		s.RequireRefused(program, texts...)
		_, err := s.TryApply(program)
		require.ErrorContains(s.Lab.T, err, texts[0])
	}))
}

func (s *subject) count(request string) int {
	return strings.Count(strings.Join(s.Lab.Writes(), "\n"), request)
}

// ubuntu declares a VM with an installed system, which lets go of devices when it is asked to.
func ubuntu(changes props) props {
	return providertest.With(props{"node": "pve1", "clone": props{"vmId": providertest.TemplateID}}, changes)
}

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

func TestRefusedNICChangeLeavesTheGuestOnItsNetwork(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		program := func(nic props) props {
			return byKind(s, ubuntu(props{"networks": props{"net0": nic}}), s.program(props{"networks": props{"net0": nic}}))
		}
		s.Up(program(props{"bridge": "vmbr0"}))
		config := s.Config()
		for _, nic := range []props{{"bridge": "vmbr9"}, {"bridge": "vmbr9", "macAddress": "BC:24:11:00:00:09"}} {
			_, err := s.TryUp(providertest.With(program(nic), s.needsRestart()))
			require.ErrorContains(t, err, "vmbr9")
			require.NotContains(t, err.Error(), "could not be put back")
			assert.Contains(t, strings.SplitN(err.Error(), "\n", 2)[0], "vmbr9")
			s.requireNothingPending()
			assert.Equal(t, config, s.Config())
			assert.Equal(t, 1, s.Boots())
			if !s.IsContainer() {
				assert.Equal(t, "vmbr0", s.Lab.VMBridge(t, s.VMID(), "net0"))
			}
		}
		s.Up(program(props{"bridge": "vmbr0"}))
		s.RequireSettled(program(props{"bridge": "vmbr0"}))
	})
}

func TestGuestThatDoesNotStartWithAChangeRunsWithoutIt(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.addBridge("pve1", "vmbr5")
		s.Up(s.program(props{"networks": nicOn("vmbr5")}))
		config := s.Config()
		// Only the start finds out that the node has too few CPUs, or lacks the bridge.
		_, err := s.TryApply(s.program(props{"networks": nicOn("vmbr5")}, byKind(s, props{"cpu": props{"cores": 512}}, props{"node": "pve2"})))
		require.Error(t, err)
		assert.Equal(t, "pve1 running ", s.state())
		assert.Equal(t, config, s.Config())
	})
}

func TestDiskOptionThatStopsTheStartIsTakenBack(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.Up(s.program())
		config := s.Config()
		s.Lab.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/status/start", Count: 2})
		result, err := s.TryUp(s.program(s.mainDisk(props{"storage": "ceph", "size": "2G", "cache": "writeback"})))
		require.Error(t, err)
		assert.Contains(t, result.Warnings, "runs with its earlier settings")
		assert.Equal(t, "pve1 running ", s.state())
		assert.Equal(t, config, s.Config())
	})
}

func TestFailedStepLeavesTheGuestRunningWithNothingPending(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Up(s.program())
		volumes := s.Lab.Volumes()
		moved := s.program(s.diskOn("local-lvm"), s.needsRestart())
		if !s.IsContainer() {
			moved["disks"].(props)["sata1"] = props{"storage": "ceph", "size": "1G"}
		}
		for path, program := range map[string]props{"*/move_*": moved, "*/template": s.program(props{"template": true})} {
			s.Lab.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: path})
			_, err := s.TryUp(program)
			require.Error(t, err, path)
			assert.Equal(t, "pve1 running ", s.state(), path)
			s.requireNothingPending()
			assert.Equal(t, volumes, s.Lab.Volumes())
		}
	})
}

func TestTakingBackAFailedConversionKeepsTheGuest(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Up(s.program())
		id, volumes := s.ID, s.Lab.Volumes()
		s.Lab.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/template"})
		_, err := s.TryUp(s.program(props{"template": true}))
		require.Error(t, err)

		assert.Equal(t, providertest.Update, s.Up(s.program()).Action)
		assert.Equal(t, id, s.ID)
		assert.Equal(t, volumes, s.Lab.Volumes())
		s.RequireSettled(s.program())
	})
}

func TestConversionThatFailedLateIsNotTakenBackInSilence(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Up(s.program(props{"started": false}))
		s.Lab.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/template"})
		_, err := s.TryUp(s.program(props{"template": true, "onBoot": true}))
		require.Error(t, err)
		s.Lab.Do(t, "POST", "/nodes/pve1/"+byKind(s, "qemu/", "lxc/")+s.ID+"/template", nil)

		_, err = s.TryUp(s.program())
		require.ErrorContains(t, err, "did turn")
		s.Up(s.program(props{"template": true}))
		assert.Equal(t, providertest.Replace, s.Preview(s.program()).Action)
	})
}

func TestDeviceThatTheGuestKeepsStaysPendingWithoutRestarts(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.Lab.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{IgnoresUnplug: true})
		s.Up(s.program(props{"allowRestart": false}))
		config := s.Config()
		s.Up(s.program(props{"allowRestart": false, "networks": nil}))
		assert.Contains(t, s.Outputs.Get("pendingChanges"), "net0")

		s.Up(s.program(props{"allowRestart": false}))
		s.requireNothingPending()
		assert.Equal(t, config, s.Config(), "the NIC has its MAC address and its place in the boot order")
	})
}

func TestUndoingAPendingRemovalKeepsTheData(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		slot, data := byKind(s, "sata1", "mp0"), props{"storage": "ceph", "size": "5G"}
		without, with := s.program(props{"allowRestart": false}), s.program(props{"allowRestart": false})
		if s.IsContainer() {
			with["mounts"] = props{slot: providertest.With(data, props{"path": "/data"})}
		} else {
			with["disks"].(props)[slot] = data
		}
		s.Up(with)
		kept := s.Data(slot)
		s.Up(without)
		s.Up(with)
		s.requireNothingPending()
		s.Reboot()
		assert.Equal(t, kept, s.Data(slot))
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
				"node=pve1,path=0000:03:00,id=10de:2204", "node=pve2,path=0000:03:00,id=10de:2204",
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

func TestMoveToThickLVMRestartsAVMOnVersion8(t *testing.T) {
	withSubject(t, "VirtualMachine", pvesim.V8, func(t *testing.T, s *subject) {
		s.addStorage("thick", pvesim.StorageLVM)
		s.Up(s.program())
		assert.Contains(t, s.Up(s.program(s.diskOn("thick"))).Preview.Warnings, "restarted for: moving scsi0")
		assert.Equal(t, "pve1 running ", s.state())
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

func TestTakenIDPointsARenamedResourceToAliases(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Up(s.program(props{"vmId": 200}))
		result, err := s.Lab.Resource(s.kind, "renamed").TryUp(s.program(props{"vmId": 200}))
		assert.Contains(t, result.Preview.Warnings, "aliases")
		assert.ErrorContains(t, err, "aliases")
	})
}

func TestLongestDescriptionIsStored(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		text := strings.Repeat("x", 8150)
		s.Up(s.program(props{"description": text}))
		assert.Contains(t, s.Config()["description"], text)
		s.RequireSettled(s.program(props{"description": text}))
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

func TestPreviewKnowsTheNodesHardware(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.RequireRefused(s.program(props{"cpu": props{"type": "hots"}}), `no CPU type "hots"`, `"host"`)
		for want, change := range map[string]props{
			"cannot start a VM with 64":         {"cpu": props{"cores": 32, "sockets": 2}},
			`pci mapping "nope" does not exist`: {"pciDevices": props{"hostpci0": props{"mapping": "nope"}}},
		} {
			s.RequireRefused(s.program(change), want)
			assert.Contains(t, s.Preview(s.program(change, props{"started": false})).Warnings, want)
		}

		s.Up(s.program(props{"started": false}))
		s.Set(pvesim.Params{"sockets": 4, "cores": 16})
		assert.Empty(t, s.Preview(s.program(props{"started": false, "description": "untouched"})).Warnings)
		s.RequireRefused(s.program(props{"started": true}), "cannot start a VM with 64")
	})
}

func TestPreviewWarnsOfAFileOnAnotherNodeAndOfAMissingRole(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.Lab.Stack.Run(func() {
			s.Lab.Resource("Download", "image").Preview(props{"node": "pve1", "storage": "local", "url": "https://files.example.test/os.qcow2"})
			disk := s.mainDisk(props{"storage": "ceph", "importFrom": "local:import/os.qcow2"})
			assert.Contains(t, s.Preview(s.program(disk, props{"node": "pve2"})).Warnings, "it is put on pve1")
		})
		const snippet = "local:snippets/user.yaml"
		s.Lab.StoreFile(t, "pve1", snippet, []byte("#cloud-config\n"))
		program := s.program(props{"cloudInit": props{"userDataVolumeId": snippet}})
		assert.Empty(t, s.Up(program).Preview.Warnings)
		assert.Contains(t, s.Preview(providertest.With(program, props{"node": "pve2"})).Warnings, snippet+" does not exist on node pve2")

		grant := s.Lab.Resource("Acl", "grant").Preview(props{"path": "/vms", "role": "PVEVMUsr", "user": "pulumi@pve"})
		assert.Contains(t, grant.Warnings, `role "PVEVMUsr" does not exist; the nearest is "PVEVMUser"`)
	})
}

func TestPrivilegeVerdictIsTheSameWhateverWasPreviewedBefore(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.Lab.Stack.Config["apiToken"] = s.Lab.NewToken(t, pvesim.Grants{"/": {"Sys.Audit", "Datastore.Audit"}})
		s.Lab.Stack.Run(func() {
			_, _ = s.Lab.Resource("Group", "ops").TryPreview(props{"name": "ops"})
			s.RequireRefused(s.program(), "lacks VM.Allocate")
		})
	})
}

func TestGrantsByVLANAreEnoughForTrunks(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		const bridge = "/sdn/zones/localnetwork/vmbr0/"
		s.Lab.Stack.Config["apiToken"] = s.Lab.NewToken(t, pvesim.Grants{
			"/vms": guestPrivileges(), "/storage/ceph": {"Datastore.AllocateSpace"}, "/storage/local-lvm": {"Datastore.Audit"},
			bridge + "10": {"SDN.Use"}, bridge + "20": {"SDN.Use"},
		})
		program := func(trunks ...any) props {
			return s.program(props{
				"networks": props{"net0": props{"bridge": "vmbr0", "trunks": trunks}}, "cloudInit": props{"storage": "local-lvm"},
			})
		}
		s.RequireRefused(program("10", "30"), bridge+"30")
		s.Up(program("10", "20"))
	})
}

func TestBootDiskThatChangesSlotStillBoots(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.Up(s.program())
		data := s.Data("scsi0")
		result := s.Up(s.program(props{"disks": props{"virtio0": props{"volumeId": s.Outputs.Text("volumeIds.scsi0")}}}))
		assert.NotContains(t, result.Preview.Warnings, "detached")
		assert.Equal(t, "order=virtio0;net0", s.CurrentConfig()["boot"])
		assert.Equal(t, data, s.Data("virtio0"))
		assert.Equal(t, 2, s.Boots())

		fresh := s.program(props{"disks": props{"sata0": props{"storage": "ceph", "size": "1G"}}})
		assert.Contains(t, s.Preview(fresh).Warnings, "no disk is left in the boot order")
	})
}

func TestEmptyCDDriveEjectsOnlyWhenItIsDeclared(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		const iso = "local:iso/installer.iso"
		s.Lab.StoreFixture(iso, make([]byte, 4096))
		s.Lab.VM("golden").Up(s.program(props{"vmId": 900, "template": true, "cdroms": props{"ide0": props{"volumeId": iso}}}))
		program := props{"node": "pve2", "clone": props{"vmId": 900}, "cdroms": props{"ide0": props{}}}
		s.Lab.VM("keeps").RequireRefused(providertest.With(program, props{"cdroms": nil}), "ide0 holds "+iso)
		s.Up(program)
		assert.Equal(t, "none,media=cdrom", s.Config()["ide0"])

		s.Set(pvesim.Params{"ide0": iso + ",media=cdrom"})
		s.Up(providertest.With(program, props{"description": "unrelated"}))
		assert.Contains(t, s.Config()["ide0"], iso)
	})
}

func TestOddButUntouchedSettingsOfAnImportedGuestAreLeftAlone(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Up(s.program())
		if s.IsContainer() {
			s.Set(pvesim.Params{"net1": "name=eth1,bridge=vmbr0,ip=manual,gw=192.0.2.1", "nameserver": "192.0.2.53"})
			s.Lab.RunOn("pve1", "echo 'lxc.cap.drop: sys_time' > /tmp/lines; echo 'lxc.idmap: u 0 100000 65536' >> /tmp/lines; "+
				"cat /tmp/lines /etc/pve/lxc/"+s.ID+".conf > /tmp/conf; cat /tmp/conf > /etc/pve/lxc/"+s.ID+".conf")
		} else {
			s.Set(pvesim.Params{"sockets": 2})
			s.Lab.PlantVMConfig(t, s.VMID(), map[string]string{"boot": "order=scsi0;ide3", "balloon": "4096", "memory": "1024"})
		}
		imported := s.Lab.Resource(s.kind, "imported")
		program := imported.Import(s.ID)
		imported.Up(program)
		assert.Equal(t, []string{byKind(s, "POST ", "PUT ") + s.Path("/config")},
			s.Lab.WritesDuring(func() { imported.Up(providertest.With(program, props{"description": "new"})) }))
	})
}

func TestNumberForFreeTextIsWarnedOf(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		assert.Contains(t, s.Preview(s.program(props{"tags": []any{24.10}})).Warnings, "tags: a number was given for text")
		assert.Empty(t, s.Preview(s.program(s.mainDisk(props{"storage": "ceph", "size": 2}), props{"shutdownTimeout": 90})).Warnings)
	})
}

func TestImportedHexTextMayComeBackAsANumber(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.Up(s.program(s.mainDisk(props{"storage": "ceph", "size": "1G", "wwn": "0x5000c50011223344"})))
		imported := s.Lab.VM("imported")
		program := imported.Import(s.ID)
		program["disks"].(props)["scsi0"].(props)["wwn"] = float64(0x5000c50011223344)
		imported.RequireSettled(program)
	})
}

func TestGuestsAreKeptApartOnAClustersFirstUseOfHA(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		for _, id := range []int{201, 202} {
			s.Lab.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": id})
		}
		for _, id := range []string{"vm:201", "vm:202"} {
			s.Lab.Do(t, "POST", "/cluster/ha/resources", pvesim.Params{"sid": id, "state": "stopped"})
		}
		s.Lab.Resource("HaRule", "apart").Apply(props{"name": "apart", "vmIds": []any{201, 202}, "affinity": "apart"})
		assert.Len(t, s.placements(), 1)
	})
}
