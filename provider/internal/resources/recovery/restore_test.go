package recovery_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestCopyBesideItsOriginalHasItsOwnIdentity(t *testing.T) {
	onBothKinds(t, func(s *subject) {
		// The backup is made while the original still has the marks of its creation.
		var archive string
		s.Lab.Stack.Run(func() {
			s.Apply(with(s.program, props{"description": "Zürich: 100%\n#2", "memory": 1024}))
			archive = s.Lab.BackUp(s.t, 300, "pbs")
		})
		original, copied := s.Config(), s.another("copy")
		program := props{"node": "pve2", "restore": props{"volumeId": archive, "storage": "ceph"}, "tags": []any{"copy"}}
		copied.Up(program)
		copied.RequireSettled(program)

		config := copied.Config()
		assert.Regexp(s.t, `^Zürich: 100%\n#2\n\n<!-- Pulumi id[^>]*>\n?$`, config["description"])
		assert.Subset(s.t, config, map[string]string{"memory": "1024", "tags": "copy"})
		assert.Regexp(s.t, "^ceph:.*-"+copied.ID+"-", config[s.dat])
		assert.NotEqual(s.t, s.Outputs.Text("macAddresses.net0"), copied.Outputs.Text("macAddresses.net0"))
		assert.True(s.t, s.IsContainer() || config["smbios1"] != original["smbios1"])
		assert.Equal(s.t, "running", copied.Status())
		copied.Destroy()
		assert.Equal(s.t, original, s.Config())
	})
}

func TestRestoreNeverOverwritesAndIsNotTakenForItsOriginal(t *testing.T) {
	onBothKinds(t, func(s *subject) {
		named := with(s.program, props{"started": false, map[bool]string{true: "hostname", false: "name"}[s.IsContainer()]: "db"})
		s.Apply(named)
		program, rescued := restoring(named, s.Lab.BackUp(s.t, 300, "nas")), s.another("rescued")
		original := s.Config()
		_, err := rescued.TryApply(program)
		require.ErrorContains(s.t, err, "another guest has the id 300")
		assert.Equal(s.t, original, s.Config())

		s.RemoveByHand()
		rescued.Apply(program)
		assert.Contains(s.t, s.Destroy().Warnings, "left alone")
		rescued.RequireSettled(program)
	})
}

func TestRestoreIsRefusedInPreview(t *testing.T) {
	onBothKinds(t, func(s *subject) {
		s.Apply(s.program)
		archive, rescued := s.Lab.BackUp(s.t, 300, "local"), s.another("rescued")
		program := with(restoring(s.program, archive), props{"vmId": nil})
		rescued.RequireRefused(with(program, props{"clone": props{"vmId": 9000}}), "cannot be combined")
		rescued.RequireRefused(restoring(program, "/var/lib/vz/dump/a.vma"), "not the volume id of a backup")
		rescued.RequireRefused(restoring(program, archive+".gone"), "nothing to restore", archive+" on node pve1")
		rescued.RequireRefused(with(program, props{"node": "pve2"}), "which is on node pve1")
		rescued.RequireRefused(with(restoring(s.withData(disk("local-lvm", "1G")), archive), props{"vmId": nil}), "shrink")
		other := map[string]string{"Container": "VirtualMachine", "VirtualMachine": "Container"}[s.kind]
		s.Lab.Resource(other, "other").RequireRefused(restoring(nil, archive), "restore it as a "+s.kind)
		rescued.Preview(with(program, props{"restore": props{"volumeId": providertest.Unknown}}))

		s.Lab.Stack.Config["apiToken"] = providertest.Secret(s.Lab.NewToken(s.t, pvesim.Grants{"/": {"VM.Audit", "Datastore.AllocateSpace"}}))
		rescued.RequireRefused(program, "VM.Backup")
	})
}

func TestRestoreFindsAStorageOrAsksForOne(t *testing.T) {
	onBothKinds(t, func(s *subject) {
		s.Lab.AddStorage(s.t, pvesim.Storage{ID: "tank", Type: pvesim.StorageZFS, Nodes: []string{"pve1"}})
		s.Apply(s.withData(with(disk("tank", "2G"), props{"backup": true})))
		archive, rescued := s.Lab.BackUp(s.t, 300, "nas"), s.another("rescued")
		rescued.RequireRefused(restoring(props{"node": "pve2"}, archive), "restore.storage", s.dat)
		program := with(restoring(s.withData(disk("ceph", "3G")), archive), props{"node": "pve2", "vmId": nil})
		rescued.Up(program)
		rescued.RequireSettled(program)
		assert.Regexp(s.t, "^local-lvm:", rescued.Config()[s.sys])
		assert.Regexp(s.t, "^ceph:.*size=3G", rescued.Config()[s.dat])
	})
}

func TestRestoredGuestHasNoneOfItsOriginalsVolumes(t *testing.T) {
	onBothKinds(t, func(s *subject) {
		s.Apply(s.program)
		s.byHand(http.MethodPost, "/status/stop", nil)
		kept := "mp1"
		if s.IsContainer() {
			s.Set(params{kept: "/srv/media,mp=/media"})
		} else {
			kept = "efidisk0"
			s.Set(params{kept: "local-lvm:1"})
		}
		copied := s.another("copy")
		result := copied.Up(restoring(nil, s.Lab.BackUp(s.t, 300, "nas")))
		assert.Contains(s.t, result.Preview.Warnings, "holds no data of "+kept)
		assert.NotContains(s.t, copied.Config(), kept)
		assert.NotRegexp(s.t, "-300-", copied.Config())
	})
}

func TestFailedRestoreLeavesNothing(t *testing.T) {
	onBothKinds(t, func(s *subject) {
		s.Apply(with(s.program, toNAS))
		s.Destroy()
		program := restoring(s.program, s.newestBackup())
		s.Lab.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Method: http.MethodPost})
		_, err := s.TryApply(program)
		require.ErrorContains(s.t, err, "simulated task failure")
		assert.Empty(s.t, s.Lab.Guests())
		s.Apply(program)
	})
}

func TestInterruptedRestoreIsPickedUp(t *testing.T) {
	for _, how := range []string{"Ctrl-C", "kill"} {
		t.Run(how, func(t *testing.T) {
			onBothKinds(t, func(s *subject) {
				s.Apply(s.program)
				program, copied := restoring(nil, s.Lab.BackUp(s.t, 300, "nas")), s.another("copy")
				s.slowDown("restore")
				_, _ = s.interrupt(func() (*providertest.Result, error) { return copied.TryApply(program) })
				id := copied.ID
				if how == "kill" {
					copied = s.another("copy")
				}
				copied.Up(program)
				assert.Equal(s.t, id, copied.ID)
				assert.Len(s.t, s.Lab.Guests(), 2)
				assert.Equal(s.t, "running", copied.Status())
				copied.RequireSettled(program)
			})
		})
	}
}
