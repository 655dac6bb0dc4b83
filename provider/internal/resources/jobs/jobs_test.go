package jobs_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type (
	props  = providertest.Props
	params = pvesim.Params
	lab    = providertest.Lab
)

var with = providertest.With

const nightlyPath = "/cluster/backup/nightly"

var nightly = props{"name": "nightly", "schedule": "02:00", "storage": "local"}

func onBothVersions(t *testing.T, test func(*testing.T, *lab)) {
	t.Parallel()
	for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			providertest.OnFakeClock(t, pvesim.Options{Version: version}, func(l *lab) {
				l.AddStorage(l.T, pvesim.Storage{ID: "tank", Type: pvesim.StorageZFS})
				test(l.T, l)
			})
		})
	}
}

func vmWithID(id int) props {
	return props{"node": "pve1", "vmId": id, "disks": props{"scsi0": props{"storage": "tank", "size": "2G"}}}
}

func TestBackupJobKeepsExactlyOneKindOfSelection(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		l.Do(t, http.MethodPost, "/pools", params{"poolid": "prod"})
		job, all := l.Resource("BackupJob", "nightly"), props{"all": true, "excludeVmIds": []any{131, 130}}
		job.Up(with(nightly, all))
		for _, step := range []struct {
			selection props
			stored    string
		}{{props{"pool": "prod"}, "||prod|"}, {props{"vmIds": []any{131, 130}}, "|||130,131"}, {all, "1|130,131||"}} {
			program := with(nightly, step.selection)
			assert.Equal(t, providertest.Update, job.Up(program).Action)
			live := l.Get(t, nightlyPath, nil)
			assert.Equal(t, step.stored, live["all"]+"|"+live["exclude"]+"|"+live["pool"]+"|"+live["vmid"])
			job.RequireSettled(program)
		}
		job.RequireSettled(with(nightly, props{"all": true, "excludeVmIds": []any{130, 131}}))
		job.RequireRefused(nightly, "exactly one way")
		job.RequireRefused(with(nightly, with(all, props{"schedule": "every night"})), "calendar event")
		_, err := job.TryUp(with(nightly, with(all, props{"storage": "local-lvm"})))
		require.ErrorContains(t, err, "backup content")
	})
}

func TestBackupJobStoresItsOptionsAndDropsThem(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		job, bare := l.Resource("BackupJob", "nightly"), with(nightly, props{"all": true})
		job.Up(bare)
		before := l.Get(t, nightlyPath, nil)
		program := with(bare, props{
			"node": "pve2", "enabled": false, "comment": "Zürich: 100%", "mode": "stop", "compression": "zstd", "protectBackups": true,
			"retention": props{"keepDaily": 7}, "fleecing": props{"enabled": true, "storage": "local-lvm"}, "repeatMissed": true,
			"notifications": props{"mode": "legacy-sendmail", "mailTo": []any{"ops@example.test"}, "mailOnlyFailures": true},
			"notesTemplate": "{{guestname}}\n" + `C:\new`, "bandwidthLimit": 100, "maxWorkers": 2, "excludePaths": []any{"/tmp/*", "/a b"},
			"changeDetection": "metadata",
		})
		job.Up(program)
		assert.Subset(t, l.Get(t, nightlyPath, nil), map[string]string{
			"node": "pve2", "enabled": "0", "mode": "stop", "compress": "zstd", "protected": "1", "mailnotification": "failure",
			"notes-template": `{{guestname}}\nC:\\new`, "exclude-path": `["/tmp/*","/a b"]`,
		})
		job.RequireSettled(program)

		job.Up(bare)
		job.RequireSettled(bare)
		for key := range l.Get(t, nightlyPath, nil) {
			assert.Contains(t, before, key)
		}
	})
}

func TestBackupJobCoversAReplacedGuestInTheSameRun(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		vm, job := l.VM("db"), l.Resource("BackupJob", "nightly")
		covering := func(id int) props {
			return with(nightly, props{
				"vmIds": []any{id}, "retention": props{"keepLast": 2}, "fleecing": props{"enabled": true, "storage": "local-lvm"},
			})
		}
		vm.Up(vmWithID(200))
		job.Up(covering(200))
		archive := l.BackUp(t, 200, "local")
		// The first replacement empties the job, so Proxmox deletes it. The second changes none of the job's inputs.
		for _, forced := range []bool{false, true} {
			vm.ForceReplace, vm.DeleteBeforeReplace = forced, true
			l.Stack.Run(func() {
				vm.Apply(vmWithID(201))
				job.Apply(covering(201))
			})
			assert.Equal(t, "201", l.Get(t, nightlyPath, nil)["vmid"])
			job.RequireSettled(covering(201))
		}
		job.Destroy()
		assert.Contains(t, l.VolumesOn("pve1", "local"), archive)
	})
}

var toPve2 = props{"vmId": 200, "target": "pve2"}

func targets(l *lab) (found []string) {
	for _, job := range l.List(l.T, "/cluster/replication", nil) {
		found = append(found, job["id"]+" "+job["target"]+job["remove_job"])
	}
	return found
}

func TestReplicationTurnedRoundIsNoDriftAndItsRemovalIsAwaited(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		vm, job := l.VM("db"), l.Resource("ReplicationJob", "copy")
		vm.Up(vmWithID(200))
		job.Up(toPve2)
		l.Do(t, http.MethodPost, "/nodes/pve1/replication/200-0/schedule_now", nil)
		l.Do(t, http.MethodPost, vm.Path("/migrate"), params{"target": "pve2", "online": 1, "with-local-disks": 1})
		require.Equal(t, []string{"200-0 pve1"}, targets(l))

		assert.Empty(t, l.WritesDuring(func() {
			job.Refresh()
			assert.Equal(t, providertest.Same, job.Up(toPve2).Action)
		}))
		assert.Equal(t, "pve1", job.Outputs.Get("currentTarget"))
		assert.Equal(t, providertest.Update, job.Up(with(toPve2, props{"schedule": "hourly"})).Action)

		job.Destroy()
		assert.Empty(t, targets(l))
		job.Up(props{"vmId": 200, "target": "pve1"})
		assert.Equal(t, []string{"200-0 pve1"}, targets(l))
	})
}

func TestReplicationJobCoversARebuiltGuestInTheSameRun(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		vm, job := l.VM("db"), l.Resource("ReplicationJob", "copy")
		vm.Up(vmWithID(200))
		job.Up(toPve2)
		vm.ForceReplace, vm.DeleteBeforeReplace = true, true
		l.Stack.Run(func() {
			vm.Apply(vmWithID(200))
			job.Apply(toPve2)
		})
		assert.Equal(t, []string{"200-0 pve2"}, targets(l))
		job.RequireSettled(toPve2)
	})
}
