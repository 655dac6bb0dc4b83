package guest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

func underHA(settings props) props {
	return props{"ha": providertest.With(props{"state": "started"}, settings)}
}

func (s *subject) upUnderHA(settings props) props {
	s.Lab.T.Helper()
	program := s.program(underHA(settings))
	s.Up(program)
	s.awaitHA("pve1 running started")
	return program
}

func TestHAGuestIsMadeStoppedStartedAndDestroyed(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		settings := props{"nodes": props{"pve1": 2, "pve2": 1}, "strict": true, "maxRestart": 3, "comment": "database"}
		s.RequireSettled(s.upUnderHA(settings))
		assert.Subset(t, s.haEntry(), map[string]string{"state": "started", "max_restart": "3", "comment": "database"})
		assert.Equal(t, "pve1:2,pve2:1", s.placements()[0]["nodes"])

		for _, step := range [][2]string{{"stopped", "stopped"}, {"started", "running"}, {"disabled", "stopped"}, {"started", "running"}} {
			settings["state"] = step[0]
			s.Up(s.program(underHA(settings)))
			assert.Contains(t, s.state(), "pve1 "+step[1], "the run waits for HA")
			assert.Equal(t, step[0], s.haEntry()["state"])
			assert.Equal(t, step[1], s.Outputs.Get("status"))
			s.RequireSettled(s.program(underHA(settings)))
		}
		s.requireDestroyed()
		assert.Empty(t, s.placements())
	}, pvesim.V8, pvesim.V9)
}

func TestHAWithoutAStateFollowsStarted(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Up(s.program(props{"ha": props{}, "started": false}))
		s.awaitHA("pve1 stopped stopped")
		s.Up(s.program(props{"ha": props{"maxRestart": 2}}))
		assert.Equal(t, "stopped", s.haEntry()["state"])
		assert.Zero(t, s.Boots())
		s.Up(s.program(props{"ha": props{}, "started": true}))
		assert.Equal(t, "pve1 running started", s.state())
		assert.NotContains(t, s.haEntry(), "max_restart")

		s.Lab.Do(t, "PUT", "/cluster/ha/resources/"+s.sid(), pvesim.Params{"state": "ignored"})
		s.Up(s.program(props{"ha": props{}, "started": false}))
		assert.Equal(t, "ignored", s.haEntry()["state"], "an undeclared state stays")
		assert.Equal(t, "stopped", s.Outputs.Get("status"))
	})
}

func TestJoiningAndLeavingHANeverRestarts(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Up(s.program())
		s.upUnderHA(props{"nodes": props{"pve1": 1}})
		s.Up(s.program())
		assert.Empty(t, s.Lab.List(t, "/cluster/ha/resources", nil))
		assert.Empty(t, s.placements())
		assert.Equal(t, "pve1 running ", s.state())
		assert.Equal(t, 1, s.Boots())
	}, pvesim.V8, pvesim.V9)
}

func TestRestartUnderHAHappensOnceAndLeavesItStarted(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.upUnderHA(nil)
		program := s.program(underHA(nil), s.needsRestart())
		s.Up(program)
		assert.Equal(t, "pve1 running started", s.state())
		assert.Equal(t, "started", s.haEntry()["state"])
		assert.Empty(t, s.Outputs.Get("pendingChanges"))
		assert.Equal(t, 2, s.Boots())
		s.RequireSettled(program)
	})
}

func TestGuestThatHAMovedIsUpdatedWhereItIs(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.upUnderHA(nil)
		for i, node := range []string{"pve2", "pve3"} {
			s.moveByHA(node)
			s.awaitHA(node + " running started")
			if node == "pve3" {
				assert.Equal(t, providertest.Same, s.Refresh().Action)
			}
			s.Apply(s.program(underHA(nil), props{"memory": 1024 << i}))
			assert.Equal(t, node, s.Outputs.Get("currentNode"))
			assert.Equal(t, node+" running started", s.state())
		}
		assert.Equal(t, "2048", s.CurrentConfig()["memory"])
	})
}

func TestGuestRecoveredFromADeadNodeIsFound(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		settings := props{"nodes": props{"pve2": 2, "pve3": 1}}
		s.Up(s.program(underHA(settings), props{"node": "pve2"}))
		s.awaitHA("pve2 running started")
		s.Lab.SetNodeDown("pve2", true)
		s.awaitHA("pve3 running started")
		s.Up(s.program(underHA(settings), props{"node": "pve2", "description": "survived"}))
		assert.Contains(t, s.CurrentConfig()["description"], "survived")
		s.requireDestroyed()
	})
}

func TestGuestThatHAMovesDuringARunIsFollowed(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.upUnderHA(nil)
		s.Lab.Stack.OnMessage = providertest.Once("will be restarted", func() {
			s.moveByHA("pve2")
			s.awaitHA("pve2 running started")
		})
		program := s.program(underHA(nil), s.needsRestart())
		s.Apply(program)
		assert.Equal(t, "pve2 running started", s.state())
		assert.Empty(t, s.Outputs.Get("pendingChanges"))
		s.RequireSettled(program)
	})
}

func TestRequestsWaitUntilHAHasTakenTheGuestOn(t *testing.T) {
	for name, change := range map[string]props{"pve1 stopped stopped": {"started": false}, "pve2 running started": {"node": "pve2"}} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, s *subject) {
				s.Timeout = 20 * time.Second
				s.Apply(s.program(props{"ha": props{}}))
				s.Apply(s.program(props{"ha": props{}}, change))
				assert.Equal(t, name, s.state())
			})
		})
	}
}

func TestMigrationThatHAHasBegunIsWaitedOut(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.upUnderHA(nil)
		s.Lab.SetTaskDuration(byKind(s, "qmigrate", "vzmigrate"), 10*haRound)
		s.moveByHA("pve2")
		s.awaitHA("pve1 running migrate")
		s.Apply(s.program(underHA(nil), s.needsRestart()))
		assert.Equal(t, "pve2 running started", s.state())
		assert.Empty(t, s.Outputs.Get("pendingChanges"))

		s.moveByHA("pve3")
		s.requireDestroyed()
	})
}

func TestNewGuestThatHATakesElsewhereIsNotFetchedBack(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		watcher := *s
		watcher.Resource = s.Lab.Resource(s.kind, "watcher")
		watcher.ID = "120"
		lastHAWrite := "PUT /cluster/ha/resources"
		if s.Lab.Version() == pvesim.V8 {
			lastHAWrite = "POST /cluster/ha/resources"
		}
		s.Lab.Stack.OnMessage = providertest.Once(lastHAWrite, func() {
			watcher.awaitHA("pve2 running started")
		})
		program := s.program(underHA(props{"nodes": props{"pve2": 1}}), props{"vmId": 120})
		s.Apply(program)
		assert.Equal(t, "pve2", s.Outputs.Get("currentNode"))
		assert.Empty(t, s.CurrentConfig()["description"])
		s.RequireSettled(program)
	}, pvesim.V8, pvesim.V9)
}

func TestChangingTheNodeMigratesThroughHAAndAwaitsArrival(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.upUnderHA(nil)
		s.Up(s.program(underHA(nil), props{"node": "pve2", "description": "moved"}))
		assert.Equal(t, "pve2 running started", s.state())
		assert.Contains(t, s.CurrentConfig()["description"], "moved")
		assert.Equal(t, byKind(s, 1, 2), s.Boots())

		for _, node := range []string{"pve3", "pve1"} {
			program := s.program(underHA(props{"nodes": props{node: 1}, "strict": true}), props{"node": node})
			s.Up(program)
			assert.Equal(t, node+" running started", s.state())
			s.RequireSettled(program)
		}
	}, pvesim.V8, pvesim.V9)
}

func TestMigrationAgainstHAsPreferenceIsToldInPreview(t *testing.T) {
	withSubject(t, "VirtualMachine", pvesim.V9, func(t *testing.T, s *subject) {
		s.upUnderHA(nil)
		away, preferred := props{"node": "pve2"}, props{"pve1": 2, "pve2": 1}
		assert.Contains(t, s.RequireRefused(s.program(away, underHA(props{"nodes": props{"pve1": 1}, "strict": true}))), "pve2 is not among them")
		assert.Contains(t, s.Preview(s.program(away, underHA(props{"nodes": preferred}))).Warnings, "HA prefers pve1")
		assert.Empty(t, s.Preview(s.program(away, underHA(props{"nodes": preferred, "failback": false}))).Warnings)
	})
}

func TestMigrationThatFailsUnderHAIsReportedWithItsReason(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Lab.Do(t, "POST", "/storage", pvesim.Params{
			"storage": "only-here", "type": "zfspool", "pool": "tank", "nodes": "pve1", "content": "images,rootdir",
		})
		s.Up(s.program(underHA(nil), s.diskOn("only-here")))
		s.awaitHA("pve1 running started")
		_, err := s.TryApply(s.program(underHA(nil), s.diskOn("only-here"), props{"node": "pve2"}))
		require.ErrorContains(t, err, "HA cannot change a storage on the way")
		s.Up(s.program(underHA(nil), props{"node": "pve2"}))
		assert.Equal(t, "pve2 running started", s.state())
		s.requireDestroyed()

		s.Lab.Do(t, "POST", "/storage", pvesim.Params{"storage": "tank", "type": "zfspool", "pool": "tank", "content": "images,rootdir"})
		s.Lab.Resource(s.kind, "golden").Up(s.program(s.diskOn("tank"), props{"vmId": 900, "template": true}))
		linked := providertest.With(s.cloneOf(props{"vmId": 900, "full": false}), underHA(nil))
		s.Up(linked)
		s.awaitHA("pve1 running started")
		// A login that may not see the storage cannot foresee the refusal.
		s.Lab.Stack.Config["apiToken"] = s.Lab.NewToken(t, pvesim.Grants{"/vms": guestPrivileges(), "/": {"Sys.Audit", "Sys.Console"}})
		_, err = s.TryApply(providertest.With(linked, props{"node": "pve2"}))
		require.ErrorContains(t, err, "migration aborted")
		require.ErrorContains(t, err, "-900-disk-0")
		s.awaitHA("pve1 running started")
	})
}

// breakStart makes HA give up on the guest at its next start.
func (s *subject) breakStart(broken bool) {
	bridge, failure := "vmbr0", ""
	if broken {
		bridge, failure = "vmbr9", "no init"
	}
	if s.IsContainer() {
		s.Lab.SetContainerBehavior(s.VMID(), pvesim.ContainerBehavior{StartFailure: failure})
		return
	}
	if broken {
		s.Lab.Do(s.Lab.T, "PUT", s.Path("/config"), pvesim.Params{"hotplug": "0"})
	}
	s.Lab.Do(s.Lab.T, "PUT", s.Path("/config"), pvesim.Params{"net1": "virtio,bridge=" + bridge})
}

func (s *subject) upIntoErrorState() props {
	program := s.upUnderHA(props{"maxRestart": 0, "maxRelocate": 0})
	s.breakStart(true)
	s.Lab.Do(s.Lab.T, "POST", s.Path("/status/stop"), nil)
	s.awaitHA("pve1 stopped stopped")
	s.Lab.Do(s.Lab.T, "POST", s.Path("/status/start"), nil)
	s.awaitHA("pve1 stopped error")
	return program
}

func TestGuestInTheErrorStateIsDestroyedInOneRun(t *testing.T) {
	onBothKinds(t, func(_ *testing.T, s *subject) {
		s.upIntoErrorState()
		s.requireDestroyed()
	})
}

func TestErrorStateIsExplainedAndLeftThroughDisabled(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		program := s.upIntoErrorState()
		s.breakStart(false)
		assert.Contains(t, s.Refresh().Warnings, "error state")
		_, err := s.TryUp(providertest.With(program, props{"description": "changed"}))
		require.ErrorContains(t, err, "set ha.state to disabled for one run")
		s.Up(s.program(underHA(props{"state": "disabled"})))
		s.Apply(program)
		assert.Equal(t, "pve1 running started", s.state())
	})
}

func TestRestartThatEndsInTheErrorStateIsTriedAgainByTheNextRun(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		program := providertest.With(s.upUnderHA(props{"maxRestart": 0, "maxRelocate": 0}), s.needsRestart())
		s.breakStart(true)
		_, err := s.TryUp(program)
		require.ErrorContains(t, err, "error state")
		s.breakStart(false)
		s.Up(program)
		assert.Equal(t, "pve1 running started", s.state())
		s.RequireSettled(program)
	})
}

func TestLoginWithNoSayInHAStillRestartsAndDestroysItsGuest(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.upUnderHA(nil)
		s.Lab.Stack.Config["apiToken"] = s.Lab.NewToken(t, pvesim.Grants{
			"/vms": {"VM.Audit", "VM.Allocate", "VM.PowerMgmt", "VM.Config.CPU", "VM.Config.Network"},
		})
		program := s.program(underHA(nil), s.needsRestart())
		s.Up(program)
		assert.Equal(t, "pve1 running started", s.state())
		s.RequireSettled(program)
		assert.Contains(t, s.RequireRefused(s.program(underHA(props{"maxRestart": 2}))), "Sys.Console")
		s.requireDestroyed()
	})
}

func TestPreferredNodesAndGroupsSurviveTheUpgrade(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Lab.Resource("HaGroup", "fast").Up(props{"name": "fast", "nodes": props{"pve1": 1}})
		member, joined := s.Lab.Resource(s.kind, "member"), s.program(underHA(props{"group": "fast"}))
		member.Up(joined)
		program := s.upUnderHA(props{"nodes": props{"pve1": 2, "pve2": 1}, "failback": false})
		s.Lab.Upgrade()
		s.RequireSettled(program)
		member.RequireSettled(joined)

		s.Up(s.program(underHA(props{"nodes": props{"pve1": 5}})))
		assert.Len(t, s.placements(), 2)
		s.Up(joined)
		require.Len(t, s.placements(), 1)
		assert.Contains(t, s.placements()[0]["resources"], s.sid())
		s.RequireSettled(joined)
		assert.Equal(t, 1, s.Boots())
	}, pvesim.V8)
}

func TestOwnGroupGoesWithAGuestThatWasDeletedByHand(t *testing.T) {
	withSubject(t, "Container", pvesim.V8, func(t *testing.T, s *subject) {
		s.upUnderHA(props{"nodes": props{"pve1": 1}})
		s.Lab.Do(t, "DELETE", s.Path(""), pvesim.Params{"force": 1, "purge": 1})
		s.requireDestroyed()
		assert.Empty(t, s.placements())
	})
}

func TestMissingGroupIsExplainedAndTheGuestIsTracked(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		_, err := s.TryUp(s.program(underHA(props{"group": "absent"})))
		require.ErrorContains(t, err, "or use ha.nodes")
		s.RequireSettled(s.upUnderHA(nil))
	}, pvesim.V8, pvesim.V9)
}

func TestSettingsThatAFailedRunWasToRemoveAreRemovedByTheNext(t *testing.T) {
	withSubject(t, "Container", pvesim.V9, func(t *testing.T, s *subject) {
		s.upUnderHA(props{"nodes": props{"pve1": 1}, "maxRestart": 4})
		s.Lab.Inject(pvesim.Fault{Kind: pvesim.Respond, Method: "PUT", Path: "*/config", Message: "disk full"})
		program := s.program(underHA(nil), props{"memory": 1024})
		_, err := s.TryUp(program)
		require.ErrorContains(t, err, "disk full")
		s.Up(program)
		assert.NotContains(t, s.haEntry(), "max_restart")
		assert.Empty(t, s.placements())
	})
}

func TestHADriftShowsAndIsUndoneUnlessIgnored(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		program := s.upUnderHA(nil)
		stopByHand := func() {
			s.Lab.Do(t, "POST", s.Path("/status/stop"), nil)
			s.awaitHA("pve1 stopped stopped")
		}
		stopByHand()
		assert.Equal(t, []string{"ha.state"}, s.Refresh().Changes)
		s.Up(program)
		assert.Equal(t, "pve1 running started", s.state())

		s.Lab.Do(t, "DELETE", "/cluster/ha/resources/"+s.sid(), nil)
		assert.Equal(t, providertest.Update, s.Refresh().Action)
		s.upUnderHA(nil)

		stopByHand()
		s.IgnoreChanges = []string{"ha.state"}
		s.Up(s.program(underHA(props{"maxRestart": 2})))
		assert.Subset(t, s.haEntry(), map[string]string{"state": "stopped", "max_restart": "2"})
	})
}

func TestImportedHAGuestPreviewsClean(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		declared := underHA(props{"nodes": props{"pve1": 2}, "maxRelocate": 2})
		s.upUnderHA(declared["ha"].(props))
		s.Lab.ClearRequests()
		imported := s.Lab.Resource(s.kind, "imported")
		program := imported.Import(s.ID)
		assert.Equal(t, declared["ha"], program["ha"])
		assert.NotContains(t, program, "started")
		imported.RequireSettled(program)
		assert.Equal(t, providertest.Same, imported.Up(props{"started": true}).Action)
		assert.Empty(t, s.Lab.Writes())
	}, pvesim.V8, pvesim.V9)
}

func TestContradictingHAIsRefused(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		assert.Contains(t, s.RequireRefused(s.program(underHA(nil), props{"started": false})), "started: contradicts ha.state")
		assert.Contains(t, s.RequireRefused(s.program(underHA(props{"state": "disabled"}), props{"started": true})),
			"started: contradicts ha.state")
		assert.Contains(t, s.RequireRefused(s.program(underHA(nil), props{"template": true})), "a template never runs")
		assert.Contains(t, s.RequireRefused(s.program(underHA(props{"nodes": props{"pve9": 1}}))), `node "pve9" does not exist`)
		for _, unknown := range []any{providertest.Unknown, props{"state": providertest.Unknown, "nodes": providertest.Unknown}} {
			s.Preview(s.program(props{"ha": unknown, "started": false}))
		}
	})
}

func TestInlineUserDataOfAnHAVMLivesOnSharedStorage(t *testing.T) {
	withSubject(t, "VirtualMachine", pvesim.V9, func(t *testing.T, s *subject) {
		const userData = "#cloud-config\npackages: [htop]\n"
		seeded := props{"cloudInit": props{"userData": userData}}
		assert.Contains(t, s.RequireRefused(s.program(seeded, underHA(nil))), "needs a shared storage")
		s.Up(s.program(seeded))

		s.Lab.Do(t, "POST", "/storage", pvesim.Params{
			"storage": "nas", "type": "nfs", "server": "127.0.0.9", "export": "/isos", "content": "iso",
		})
		program := s.program(seeded, underHA(nil))
		s.Up(program)
		isos := func(storage string) []map[string]string {
			return s.Lab.List(t, "/nodes/pve2/storage/"+storage+"/content", pvesim.Params{"content": "iso"})
		}
		assert.Len(t, isos("nas"), 1)
		assert.Empty(t, s.Lab.List(t, "/nodes/pve1/storage/local/content", pvesim.Params{"content": "iso"}))

		s.awaitHA("pve1 running started")
		s.moveByHA("pve2")
		s.awaitHA("pve2 running started")
		s.RequireSettled(program)
		s.Up(providertest.With(program, s.needsRestart()))
		assert.Equal(t, userData, s.Lab.VMCloudInit(t, s.VMID()).UserData)
		s.requireDestroyed()
		assert.Empty(t, isos("nas"))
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
