package recovery_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

var beforeUpgrade = props{"vmId": 300, "name": "before-upgrade", "description": "Release 1\n\nZürich: 100%"}

func TestSnapshotIsTakenListedAndDeletedWithoutTouchingItsGuest(t *testing.T) {
	onBothKinds(t, func(s *subject) {
		s.Apply(s.program)
		s.takeByHand("manual")
		time.Sleep(time.Second)
		snapshot, program := s.Lab.Resource("Snapshot", "s"), with(beforeUpgrade, props{"includeMemory": !s.IsContainer()})
		snapshot.Up(program)
		snapshot.RequireSettled(program)
		s.RequireSettled(s.program)

		listed, err := s.Lab.Stack.Invoke("getSnapshots", props{"vmId": 300})
		require.NoError(s.t, err)
		assert.Equal(s.t, props{
			"name": "before-upgrade", "description": beforeUpgrade["description"], "parent": "manual",
			"createdAt": snapshot.Outputs.Text("createdAt"), "hasMemory": !s.IsContainer(),
		}, listed.Get("snapshots[0]"))
		assert.NotContains(s.t, s.Lab.Get(s.t, s.Path("/snapshot/before-upgrade/config"), nil)["description"], "Pulumi")

		s.Set(params{"memory": 2048})
		snapshot.Destroy()
		assert.Equal(s.t, []string{"manual"}, s.snapshots())
		assert.Equal(s.t, "2048", s.Config()["memory"], "nothing is rolled back")
		assert.Equal(s.t, 1, s.Boots())
	})
}

func TestSnapshotOfAContainerWithABindMountIsRefusedNamingIt(t *testing.T) {
	t.Parallel()
	onKind(t, "Container", func(s *subject) {
		s.Apply(s.program)
		snapshot := s.Lab.Resource("Snapshot", "s")
		snapshot.RequireRefused(with(beforeUpgrade, props{"includeMemory": true}), "includeMemory")
		s.Set(params{"mp1": "/srv/media,mp=/media"})
		s.Lab.ClearRequests()
		snapshot.RequireRefused(beforeUpgrade, "mp1 (/srv/media)")
		_, err := snapshot.TryApply(beforeUpgrade)
		require.ErrorContains(s.t, err, "mp1 (/srv/media)")
		assert.Empty(s.t, s.Lab.Writes(), "the mount is never taken off")
		assert.Empty(s.t, snapshot.ID)

		// The preview also knows of a mount that the same run is to make.
		s.Lab.LogIn("root@pam", pvesim.RootPassword)
		s.Lab.Stack.Run(func() {
			s.another("new").Preview(with(s.withData(props{"hostPath": "/srv/photos"}), props{"vmId": 301}))
			snapshot.RequireRefused(with(beforeUpgrade, props{"vmId": 301}), "mp0 (/srv/photos)")
		})
	})
}

func TestSnapshotNamesTheVolumeWhoseStorageHasNone(t *testing.T) {
	onBothKinds(t, func(s *subject) {
		s.Lab.AddStorage(s.t, pvesim.Storage{ID: "thick", Type: pvesim.StorageLVM})
		s.Apply(s.withData(disk("thick", "1G")))
		snapshot := s.Lab.Resource("Snapshot", "s")
		assert.NotContains(s.t, snapshot.RequireRefused(beforeUpgrade, s.dat+" (thick:"), s.sys)
		s.Lab.Stack.Run(func() {
			s.Preview(s.program)
			snapshot.Preview(beforeUpgrade)
		})
	})
}

func TestSnapshotOfARebuiltGuestDoesNotPassAsPresent(t *testing.T) {
	for _, when := range []string{"the same run", "the next run"} {
		t.Run(when, func(t *testing.T) {
			onBothKinds(t, func(s *subject) {
				snapshot := s.Lab.Resource("Snapshot", "s")
				s.Apply(s.program)
				snapshot.Apply(beforeUpgrade)
				s.ForceReplace, s.DeleteBeforeReplace = true, true
				if when == "the next run" {
					s.Apply(s.program)
					s.ForceReplace = false
				}
				s.Lab.Stack.Run(func() {
					s.Preview(s.program)
					assert.Contains(s.t, snapshot.Preview(beforeUpgrade).Warnings, "is lost with the guest")
				})
				s.Lab.Stack.Run(func() {
					s.Apply(s.program)
					assert.Contains(s.t, snapshot.Apply(beforeUpgrade).Warnings, "is lost with the guest")
				})
				assert.Equal(s.t, []string{"before-upgrade"}, s.snapshots())
				s.ForceReplace = false
				s.Lab.Stack.Run(func() {
					s.Apply(with(s.program, props{"memory": 1024}))
					assert.Equal(s.t, providertest.Same, snapshot.Preview(beforeUpgrade).Action)
				})
			})
		})
	}
}

func TestSnapshotOfAnotherGuestWithTheSameIDAndNameIsLeftAlone(t *testing.T) {
	onBothKinds(t, func(s *subject) {
		snapshot := s.Lab.Resource("Snapshot", "s")
		s.Apply(s.program)
		snapshot.Apply(beforeUpgrade)
		s.Destroy()
		s.Guest = s.another("stranger")
		s.Apply(s.program)
		s.takeByHand("before-upgrade")

		s.Lab.ClearRequests()
		_, err := snapshot.TryApply(with(beforeUpgrade, props{"description": "Changed"}))
		require.ErrorContains(s.t, err, "pulumi refresh")
		refreshed := *snapshot
		assert.Equal(s.t, providertest.Delete, refreshed.Refresh().Action)
		assert.Contains(s.t, snapshot.Destroy().Warnings, "is left alone")
		assert.Empty(s.t, s.Lab.Writes())
	})
}

func TestSnapshotIsNotTakenAgainByAnUpdateAndOutlivesItsNodesOutage(t *testing.T) {
	t.Parallel()
	onKind(t, "VirtualMachine", func(s *subject) {
		program, snapshot := with(s.program, props{"node": "pve2"}), s.Lab.Resource("Snapshot", "s")
		s.Apply(program)
		snapshot.Apply(beforeUpgrade)
		s.Lab.SetNodeDown("pve2", true)
		assert.Equal(s.t, providertest.Same, snapshot.Refresh().Action)
		_, err := snapshot.TryDestroy()
		require.Error(s.t, err)
		s.Lab.SetNodeDown("pve2", false)

		s.byHand(http.MethodDelete, "/snapshot/before-upgrade", nil)
		_, err = snapshot.TryApply(with(beforeUpgrade, props{"description": "Changed"}))
		require.ErrorContains(s.t, err, "does not exist")
		assert.Empty(s.t, s.snapshots())
	})
}

func TestInterruptedSnapshotIsPickedUp(t *testing.T) {
	for _, how := range []string{"Ctrl-C", "kill"} {
		t.Run(how, func(t *testing.T) {
			onBothKinds(t, func(s *subject) {
				s.Apply(s.program)
				s.slowDown("snapshot")
				snapshot := s.Lab.Resource("Snapshot", "s")
				_, _ = s.interrupt(func() (*providertest.Result, error) { return snapshot.TryApply(beforeUpgrade) })
				require.NotEmpty(s.t, snapshot.ID)
				if how == "kill" {
					snapshot = s.Lab.Resource("Snapshot", "s")
				}
				snapshot.Refresh()
				snapshot.Up(beforeUpgrade)
				assert.NotContains(s.t, s.Lab.Writes(), "POST "+s.Path("/snapshot"))
				assert.Equal(s.t, []string{"before-upgrade"}, s.snapshots())
				snapshot.RequireSettled(beforeUpgrade)
			})
		})
	}
}

func TestSnapshotsOfOneSecondAreListedNewestFirst(t *testing.T) {
	onBothKinds(t, func(s *subject) {
		s.Apply(s.program)
		for _, name := range []string{"b", "c", "a"} {
			s.takeByHand("manual-" + name)
			s.Lab.SetSnapshotTime(s.t, 300, "manual-"+name, time.Unix(1e9, 0))
		}
		listed, err := s.Lab.Stack.Invoke("getSnapshots", props{"vmId": 300})
		require.NoError(s.t, err)
		for i, name := range []string{"a", "c", "b"} {
			assert.Equal(s.t, "manual-"+name, listed.Text(fmt.Sprintf("snapshots[%d].name", i)))
		}
	})
}
