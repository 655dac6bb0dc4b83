package guest_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// withDataDisk adds a second volume to a program, and returns its slot.
func (s *subject) withDataDisk(program, disk props) (_ props, slot string) {
	if s.IsContainer() {
		return providertest.With(program, props{"mounts": props{"mp0": providertest.With(disk, props{"path": "/data"})}}), "mp0"
	}
	disks := props{"scsi1": disk}
	declared, _ := program["disks"].(props)
	maps.Copy(disks, declared)
	return providertest.With(program, props{"disks": disks}), "scsi1"
}

func (s *subject) deleteByHand(volumeID string) {
	storage, _, _ := strings.Cut(volumeID, ":")
	s.Lab.Do(s.Lab.T, "DELETE", "/nodes/pve1/storage/"+storage+"/content/"+volumeID, nil)
}

func TestFailedUpdateAttachesTheDiskThatItRemoved(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		without := byKind(s, ubuntu(nil), s.program())
		with, slot := s.withDataDisk(without, props{"storage": "ceph", "size": "1G"})
		s.Up(with)
		data := s.Data(slot)
		_, err := s.TryApply(providertest.With(without, props{"pool": "mistyped"}))
		require.Error(t, err)
		assert.Equal(t, "pve1 running ", s.state())
		s.requireNothingPending()
		s.Up(with)
		assert.Equal(t, data, s.Data(slot))

		s.Up(without)
		assert.Contains(t, s.Preview(with).Warnings, "unused ones ("+s.Config()["unused0"]+")")
	})
}

func TestFailedUpdatePutsTheBootDiskBackInItsSlot(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.Up(s.program())
		config := s.Config()
		moved := props{"disks": props{"virtio0": props{"volumeId": s.Outputs.Text("volumeIds.scsi0")}}, "cpu": props{"cores": 512}}
		_, err := s.TryApply(s.program(moved))
		require.Error(t, err)
		assert.Equal(t, "pve1 running ", s.state())
		assert.Equal(t, config, s.Config())
	})
}

func TestFailedWaitOrHAPutsTheGuestBackOnItsNetwork(t *testing.T) {
	for cause, inputs := range map[string]struct{ cloudInit, failing props }{
		"no route":  {props{"userData": "#cloud-config\n{}"}, props{"waitFor": props{"cloudInit": true}}},
		"HA is off": {props{"user": "ops"}, props{"ha": props{}}},
	} {
		t.Run(cause, func(t *testing.T) {
			onVM(t, func(t *testing.T, s *subject) {
				s.Lab.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{CloudInitErrors: []string{"no route"}})
				s.Lab.Inject(pvesim.Fault{Kind: pvesim.Respond, Status: 500, Message: "HA is off", Method: "POST", Path: "*/ha/resources",
					Count: pvesim.Always})
				program := func(vlan int, address string) props {
					return ubuntu(props{
						"networks":  props{"net0": props{"bridge": "vmbr0", "vlan": vlan, "ipv4": address}},
						"cloudInit": inputs.cloudInit,
					})
				}
				s.Up(program(5, "192.0.2.5/24"))
				config := s.Config()
				requireAsBefore := func(changed props, boots int) {
					_, err := s.TryApply(providertest.With(changed, inputs.failing))
					require.ErrorContains(t, err, cause)
					require.NotContains(t, err.Error(), "could not be put back")
					assert.Equal(t, "pve1 running ", s.state())
					s.requireNothingPending()
					for _, key := range []string{"net0", "ipconfig0", "ide2", "boot"} {
						assert.Equal(t, config[key], s.Config()[key])
					}
					assert.Equal(t, boots, s.Boots())
				}
				requireAsBefore(program(6, "192.0.2.5/24"), 1)
				// A guest that has booted with the new address takes the old one only by another boot.
				requireAsBefore(providertest.With(program(6, "192.0.2.6/24"), s.needsRestart()), 3)

				s.Up(program(6, "192.0.2.6/24"))
				s.RequireSettled(program(6, "192.0.2.6/24"))
			})
		})
	}
}

func TestPendingChangeOfSomebodyElseStopsNoGuest(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.Up(ubuntu(nil))
		s.Set(pvesim.Params{"cores": 512})
		_, err := s.TryApply(ubuntu(props{"networks": nicOn("vmbr9")}))
		require.Error(t, err)
		s.Up(ubuntu(props{"networks": nicOn("vmbr0")}))
		assert.Equal(t, 1, s.Boots())

		result, err := s.TryApply(ubuntu(props{"networks": nicOn("vmbr0"), "cpu": props{"type": "host"}}))
		require.Error(t, err)
		assert.Contains(t, result.Warnings, `cores to "512"`)
		assert.Equal(t, "pve1 running ", s.state())
	})
}

func TestVMIsNotRestartedWithoutItsISO(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		const iso = "local:iso/installer.iso"
		s.Lab.StoreFixture(iso, make([]byte, 4096))
		installer := props{"cdroms": props{"ide0": props{"volumeId": iso}}}
		s.Up(s.program(installer))
		s.deleteByHand(iso)
		s.Up(s.program(installer, props{"description": "needs no restart"}))

		assert.Empty(t, s.Lab.WritesDuring(func() {
			result, err := s.TryUp(s.program(installer, s.needsRestart()))
			assert.Contains(t, result.Preview.Warnings, iso+" does not exist")
			require.ErrorContains(t, err, "would not start again")
		}))
		s.Up(s.program(props{"cdroms": props{"ide0": props{}}}, s.needsRestart()))
		assert.Equal(t, 2, s.Boots())
	})
}

func TestVolumeThatIsRenamedOrDeletedByHandGetsAdvice(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		declared := props{"node": "pve1", "storage": "ceph", "size": "1G"}
		attaching := func(volumeID any) props {
			program, _ := s.withDataDisk(ubuntu(nil), props{"volumeId": volumeID})
			return program
		}
		data, other := s.Lab.Resource("Volume", "data"), s.Lab.Resource("Volume", "other")
		data.Up(declared)
		s.Up(attaching(data.Outputs.Text("volumeId")))
		s.Lab.Stack.Run(func() {
			warnings := s.Preview(attaching(other.Preview(declared).Outputs.Text("volumeId"))).Warnings
			assert.Contains(t, warnings, "aliases")
			assert.NotContains(t, warnings, "does not exist")
		})

		other.Up(declared)
		s.deleteByHand(other.Outputs.Text("volumeId"))
		result, err := s.TryUp(attaching(other.Outputs.Text("volumeId")))
		assert.Contains(t, result.Preview.Warnings, "pulumi refresh")
		require.Error(t, err)
		assert.Contains(t, strings.SplitN(err.Error(), "\n", 2)[0], "pulumi refresh")
	})
}

func TestHibernatedVMIsRefusedInPreview(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.Up(ubuntu(nil))
		s.Lab.Do(t, "POST", s.Path("/status/suspend"), pvesim.Params{"todisk": 1})
		s.requireRefusedUntouched(ubuntu(props{"memory": 4096}), "is hibernated")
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
