package pvesim

import (
	"strings"
	"testing"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/nodeshell"
)

func (s *Sim) system(t testing.TB, vmid int) (system *nodeshell.System) {
	t.Helper()
	s.cluster.Do(func() {
		if g := s.cluster.Guests[vmid]; g != nil {
			system = nodeshell.SystemOf(s.cluster, g)
		}
	})
	if system == nil {
		t.Fatalf("there is no guest %d", vmid)
	}
	return system
}

// RunInGuest runs a shell script as root in a VM or container, and returns its output. The test fails if the script does.
func (s *Sim) RunInGuest(t testing.TB, vmid int, script string) string {
	t.Helper()
	p := s.system(t, vmid).Run([]string{"sh", "-c", script}, strings.NewReader(""))
	if p.Status != 0 {
		t.Fatalf("%s: status %d: %s", script, p.Status, &p.Err)
	}
	return p.Out.String()
}

// GuestCommands lists the commands that have run in a VM or container.
func (s *Sim) GuestCommands(t testing.TB, vmid int) [][]string {
	t.Helper()
	return s.system(t, vmid).Commands()
}
