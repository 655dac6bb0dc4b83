package recovery_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const orders = "order 1, order 2"

func TestDataComesBackUnderManagementAfterEachKindOfLoss(t *testing.T) {
	t.Parallel()
	// Each loses the data in its own way, and returns the program that gets it back.
	for name, lose := range map[string]func(s *subject, program props) props{
		"destroy": func(s *subject, program props) props {
			s.Destroy()
			return restoring(program, s.newestBackup())
		},
		"replacement": func(s *subject, program props) props {
			s.ForceReplace, s.DeleteBeforeReplace = true, true
			s.Up(program)
			s.ForceReplace = false
			require.Empty(s.t, s.Lab.ReadDisk(s.t, 300, s.dat))
			// Adding restore to a guest that exists rebuilds nothing by itself.
			s.ReplaceOnChanges = []string{"restore"}
			return restoring(program, s.newestBackup())
		},
		"rollback": func(s *subject, program props) props {
			s.Lab.Resource("Snapshot", "s").Up(beforeUpgrade)
			program = with(program, props{"memory": 2048})
			s.Up(program)
			s.Lab.WriteDisk(s.t, 300, s.dat, "ruined by the upgrade")
			s.byHand(http.MethodPost, "/snapshot/before-upgrade/rollback", nil)
			s.Refresh()
			return with(program, props{"started": true})
		},
		"lost node": func(s *subject, program props) props {
			archive := s.Lab.BackUp(s.t, 300, "pbs")
			s.Lab.SetNodeDown("pve2", true)
			// As after `pulumi state delete`. The lost node still holds the id.
			s.Guest = s.another("db")
			return with(restoring(program, archive), props{"node": "pve3", "vmId": 301})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(s *subject) {
				program := with(s.program, with(toNAS, props{"node": "pve2"}))
				s.Up(program)
				s.Lab.WriteDisk(s.t, 300, s.dat, orders)

				program = lose(s, program)
				s.Up(program)

				assert.Equal(s.t, orders, s.Lab.ReadDisk(s.t, s.VMID(), s.dat))
				assert.Equal(s.t, "running", s.Status())
				s.RequireSettled(program)
			})
		})
	}
}

func TestRestoredVMGetsItsVolumeBackAsItIsNow(t *testing.T) {
	t.Parallel()
	onKind(t, "VirtualMachine", func(s *subject) {
		volume := s.Lab.Resource("Volume", "data").Up(props{"node": "pve1", "storage": "ceph", "size": "2G"}).Outputs.Text("volumeId")
		program := with(s.withData(props{"volumeId": volume, "backup": false}), toNAS)
		s.Up(program)
		s.Lab.WriteDisk(s.t, 300, s.sys, "the system")
		s.Destroy()
		s.Lab.WriteVolume(s.t, "pve1", volume, orders)

		program = restoring(program, s.newestBackup())
		s.Up(program)

		assert.Equal(s.t, "the system", s.Lab.ReadDisk(s.t, 300, s.sys))
		assert.Equal(s.t, orders, s.Lab.ReadDisk(s.t, 300, s.dat))
		s.RequireSettled(program)
	})
}

func TestVolumeInABackupComesBackAsItIsNowOrAsItWas(t *testing.T) {
	t.Parallel()
	onKind(t, "VirtualMachine", func(s *subject) {
		volume := s.Lab.Resource("Volume", "data").Up(props{"node": "pve1", "storage": "ceph", "size": "2G"}).Outputs.Text("volumeId")
		program := with(s.withData(props{"volumeId": volume}), toNAS)
		s.Up(program)
		s.Lab.WriteDisk(s.t, 300, s.dat, "as it was")
		s.Destroy()
		archive := s.newestBackup()
		s.Lab.WriteVolume(s.t, "pve1", volume, "as it is now")

		result := s.Up(restoring(program, archive))
		assert.Contains(s.t, result.Preview.Warnings, s.dat+" is detached, and its copy is kept as an unused disk")
		assert.Equal(s.t, "as it is now", s.Lab.ReadDisk(s.t, 300, s.dat))
		assert.Contains(s.t, s.Config(), "unused0")
		s.Destroy()

		program = restoring(s.withData(props{}), archive)
		s.Up(program)
		assert.Equal(s.t, "as it was", s.Lab.ReadDisk(s.t, 300, s.dat))
		s.RequireSettled(program)
	})
}
