package guest_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

var pinnedUnderHA = props{"vmId": 100, "started": false, "ha": props{"state": "stopped"}}

// referByHand names guest 100 wherever a guest can be named, beside two others.
func (s *subject) referByHand() {
	l := s.Lab
	for _, id := range []int{101, 102} {
		l.VM(fmt.Sprint("other", id)).Apply(providertest.With(pinnedUnderHA, props{"vmId": id, "node": "pve1"}))
	}
	l.Do(l.T, "POST", "/access/groups", pvesim.Params{"groupid": "ops"})
	l.Do(l.T, "PUT", "/access/acl", pvesim.Params{"path": "/vms/100", "groups": "ops", "roles": "PVEVMUser"})
	l.Do(l.T, "POST", "/pools", pvesim.Params{"poolid": "prod"})
	l.Do(l.T, "PUT", "/pools", pvesim.Params{"poolid": "prod", "vms": 100})
	l.Do(l.T, "POST", "/cluster/backup", pvesim.Params{"id": "alone", "vmid": "100", "schedule": "02:00", "storage": "local"})
	l.Do(l.T, "POST", "/cluster/backup", pvesim.Params{"id": "shared", "vmid": "100,101", "schedule": "02:00", "storage": "local"})
	l.Do(l.T, "POST", "/cluster/ha/rules", pvesim.Params{
		"rule": "near", "type": "resource-affinity", "affinity": "positive", "resources": s.sid() + ",vm:101,vm:102",
	})
}

// references lists what names guest 100.
func (s *subject) references() (found []string) {
	for path, field := range map[string]string{"/access/acl": "path", "/cluster/backup": "vmid", "/cluster/ha/rules": "resources"} {
		for _, row := range s.Lab.List(s.Lab.T, path, nil) {
			if namesGuest100.MatchString(row[field]) {
				found = append(found, path)
			}
		}
	}
	if namesGuest100.MatchString(s.Lab.List(s.Lab.T, "/pools", pvesim.Params{"poolid": "prod"})[0]["members"]) {
		found = append(found, "/pools")
	}
	return found
}

var (
	namesGuest100 = regexp.MustCompile(`\b100\b`)
	allReferences = []string{"/access/acl", "/cluster/backup", "/cluster/backup", "/cluster/ha/rules", "/pools"}
)

func TestRebuildKeepsWhatRefersToTheIDAndDestroyDoesNot(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		program := s.program(pinnedUnderHA)
		s.Up(program)
		s.referByHand()
		s.ForceReplace, s.DeleteBeforeReplace = true, true
		s.Up(program)
		require.ElementsMatch(t, allReferences, s.references())

		// The create fails, and the next run makes up for it.
		_, err := s.TryApply(s.program(pinnedUnderHA, props{"clone": props{"vmId": 555}, "osTemplate": nil}))
		require.ErrorContains(t, err, "nothing to clone")
		s.Up(program)
		require.ElementsMatch(t, allReferences, s.references())

		// The old and the new guest have different providers, and both last until the end of the run.
		s.Lab.Stack.Run(func() {
			s.Destroy()
			s.Resource = s.Lab.NewStack("test").Resource(s.kind, "db")
			s.Apply(program)
		})
		require.ElementsMatch(t, allReferences, s.references())

		s.Destroy()
		s.Lab.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100})
		assert.Empty(t, s.references())
		assert.Len(t, s.Lab.List(t, "/cluster/backup", nil), 1)
	})
}

func TestRebuildKeepsReplication(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Lab.Do(t, "POST", "/storage", pvesim.Params{"storage": "tank", "type": "zfspool", "pool": "rpool/data", "content": "images,rootdir"})
		program := s.program(s.diskOn("tank"), notStarted, props{"vmId": 100})
		s.Up(program)
		s.Lab.Do(t, "POST", "/cluster/replication", pvesim.Params{"id": "100-0", "type": "local", "target": "pve2", "schedule": "*/5"})
		jobs := s.Lab.List(t, "/cluster/replication", nil)
		s.ForceReplace, s.DeleteBeforeReplace = true, true
		s.Up(program)
		assert.Equal(t, jobs, s.Lab.List(t, "/cluster/replication", nil))
		s.requireDestroyed()
		assert.Empty(t, s.Lab.List(t, "/cluster/replication", nil))
	})
}

func TestPreviewOfAReplacementNamesWhatIsLost(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		pinned := props{"vmId": 100, "started": false}
		s.Up(s.program(pinned))
		s.Lab.Do(t, "POST", s.Path("/snapshot"), pvesim.Params{"snapname": "golden"})
		s.Lab.Do(t, "POST", s.Path("/firewall/rules"), pvesim.Params{"type": "in", "action": "ACCEPT"})
		check := func(warnings string) {
			for _, lost := range []string{s.mainSlot() + " (ceph:vm-100-disk-0, 2G)", "snapshots golden", "firewall rules (1)"} {
				assert.Contains(t, warnings, lost)
			}
			assert.NotContains(t, warnings, "is taken")
		}

		check(s.Preview(s.program(pinned, props{"vmId": 200})).Warnings)
		unknown := s.Preview(s.program(pinned, props{"vmId": providertest.Unknown})).Warnings
		assert.Contains(t, unknown, "may be replaced")
		check(unknown)
		s.ReplaceOnChanges = []string{"memory"}
		check(s.Preview(s.program(pinned, props{"memory": 1024})).Warnings)
		s.ForceReplace, s.DeleteBeforeReplace = true, true
		check(s.Preview(s.program(pinned)).Warnings)
	})
}
