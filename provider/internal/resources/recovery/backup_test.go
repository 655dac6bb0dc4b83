package recovery_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

var toNAS = props{"backupBeforeDelete": props{"storage": "nas"}}

func TestBackupBeforeDeleteSaysWhereItIsAndWhatItLeavesOut(t *testing.T) {
	onBothKinds(t, func(s *subject) {
		program := with(s.withData(with(disk("local-lvm", "2G"), props{"backup": false})), props{
			"backupBeforeDelete": props{"storage": "local", "protected": true},
		})
		s.RequireRefused(with(program, props{"backupBeforeDelete": props{"storage": "typo"}}), "typo")
		assert.Contains(s.t, s.Up(program).Preview.Warnings, "will leave out "+s.dat)
		omitted := s.dat + " (" + s.Outputs.Text("volumeIds."+s.dat) + ", deleted with the guest)"
		assert.Contains(s.t, s.Preview(with(program, props{"vmId": 301})).Warnings, "backed up to local first, without "+omitted)

		said := s.Destroy().Warnings
		assert.Contains(s.t, said, "backed up to "+s.newestBackup()+" on node pve1. The backup leaves out "+omitted)
		assert.Equal(s.t, true, s.backups()[0]["protected"])
		assert.Empty(s.t, s.Lab.Guests())
	})
}

func TestFailedBackupDeletesNothingAndTheGuestRunsAgain(t *testing.T) {
	onBothKinds(t, func(s *subject) {
		program := with(s.program, with(toNAS, props{"ha": props{"state": "started"}}))
		s.Apply(program)
		s.Lab.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/vzdump", Message: "No space left on device"})
		_, err := s.TryDestroy()
		require.ErrorContains(s.t, err, "was not deleted")
		require.ErrorContains(s.t, err, "No space left on device")
		assert.Equal(s.t, "running", s.Status())
		s.RequireSettled(program)

		// What Proxmox answers, without making a backup, if the guest has just left the node.
		s.Lab.Inject(pvesim.Fault{Kind: pvesim.Respond, Path: "*/vzdump", Status: http.StatusOK, Body: `{"data":"OK"}`})
		_, err = s.TryDestroy()
		require.ErrorContains(s.t, err, "does not list its backup")

		s.Lab.SetStorageFailure("pve1", "nas", "storage 'nas' is not online")
		assert.Empty(s.t, s.Lab.WritesDuring(func() { _, err = s.TryDestroy() }), "the guest is not even stopped")
		require.ErrorContains(s.t, err, "not online")
	})
}

func TestBackupBeforeDeletePrunesNoOlderBackup(t *testing.T) {
	t.Parallel()
	onKind(t, "VirtualMachine", func(s *subject) {
		s.Lab.Do(s.t, http.MethodPut, "/storage/nas", params{"prune-backups": "keep-last=1"})
		s.Apply(with(s.program, toNAS))
		older := s.Lab.BackUp(s.t, 300, "nas")
		time.Sleep(time.Minute)
		s.Destroy()
		require.Len(s.t, s.backups(), 2)
		assert.Equal(s.t, older, s.backups()[1]["volumeId"])
	})
}

func TestInterruptedBackupIsPickedUpUnlessTheGuestMayHaveRunSince(t *testing.T) {
	for wait, backups := range map[time.Duration]int{0: 1, time.Hour: 2} {
		t.Run(wait.String(), func(t *testing.T) {
			onBothKinds(t, func(s *subject) {
				s.Apply(with(s.program, toNAS))
				s.slowDown("dump")
				result, err := s.interrupt(s.TryDestroy)
				require.ErrorContains(s.t, err, "was not deleted")
				assert.Regexp(s.t, "back up .* 300 to nas: INFO: ", result.Messages, "the task's log is the progress")
				time.Sleep(wait)
				said := s.Destroy().Messages
				assert.Len(s.t, s.backups(), backups)
				assert.Contains(s.t, said, "is backed up to "+s.newestBackup())
				assert.Empty(s.t, s.Lab.Guests())
			})
		})
	}
}

func TestGetBackupsListsEachOnceAndNewestFirst(t *testing.T) {
	t.Parallel()
	onKind(t, "Container", func(s *subject) {
		s.Apply(with(s.program, props{"node": "pve2"}))
		var want []any
		for _, storage := range []string{"pbs", "local", "nas"} {
			want = append([]any{s.Lab.BackUp(s.t, 300, storage)}, want...)
			time.Sleep(time.Minute)
		}
		s.Lab.BackUp(s.t, 9000, "nas")
		var got []any
		for _, backup := range s.backups() {
			got = append(got, backup["volumeId"])
			assert.Equal(s.t, "container", backup["guestType"])
		}
		assert.Equal(s.t, want, got)
		assert.Equal(s.t, "pve2", s.backups()[1]["node"])

		s.Lab.SetStorageFailure("pve1", "nas", "storage 'nas' is not online")
		_, err := s.Lab.Stack.Invoke("getBackups", props{"vmId": 300})
		require.ErrorContains(s.t, err, "not online", "an older backup must not pass for the newest")
		only, err := s.Lab.Stack.Invoke("getBackups", props{"storage": "pbs"})
		require.NoError(s.t, err)
		assert.Len(s.t, only.Get("backups"), 1)
		_, err = s.Lab.Stack.Invoke("getBackups", props{"storage": "local-lvm"})
		require.ErrorContains(s.t, err, "holds backups")
	})
}
