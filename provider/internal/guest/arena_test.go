package guest_test

import (
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const (
	arenaOSTemplate = "local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst"
	// haRound is long enough for a request to be answered before HA has acted on it.
	haRound = 40 * time.Millisecond
)

// arena is a simulated cluster with one guest, of either kind, under test.
type arena struct {
	*pvesim.Sim
	*providertest.Resource
	t     *testing.T
	stack *providertest.Stack
	kind  string
}

// inArena runs a test on a fake clock, so that HA's rounds fall alike on any machine.
func inArena(t *testing.T, kind string, version pvesim.Version, test func(*testing.T, *arena)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sim := pvesim.Test(t, pvesim.Options{Version: version, HADelay: haRound, InMemory: true})
		for _, node := range sim.Nodes() {
			sim.StoreFile(t, node, arenaOSTemplate, make([]byte, 4096))
		}
		stack := providertest.On(t, sim)
		stack.Transport = sim.Transport()
		// Idle connections end.
		defer time.Sleep(time.Minute)
		test(t, &arena{Sim: sim, Resource: stack.Resource(kind, "db"), t: t, stack: stack, kind: kind})
	})
}

func onBothKinds(t *testing.T, test func(*testing.T, *arena), versions ...pvesim.Version) {
	t.Parallel()
	if len(versions) == 0 {
		versions = []pvesim.Version{pvesim.V9}
	}
	for _, kind := range []string{"VirtualMachine", "Container"} {
		for _, version := range versions {
			t.Run(kind+" on "+string(version), func(t *testing.T) { inArena(t, kind, version, test) })
		}
	}
}

func byKind[T any](s *arena, forVM, forContainer T) T {
	if s.kind == "Container" {
		return forContainer
	}
	return forVM
}

// program declares a guest on pve1 with its disk on shared storage.
func (s *arena) program(changes ...providertest.Props) providertest.Props {
	program := providertest.With(s.diskOn("ceph"), providertest.Props{"node": "pve1", "networks": nicOn("vmbr0")})
	for _, change := range changes {
		program = providertest.With(program, change)
	}
	return program
}

func (s *arena) diskOn(storage any) providertest.Props {
	disk := providertest.Props{"storage": storage, "size": "2G"}
	return byKind(s, providertest.Props{"disks": providertest.Props{"scsi0": disk}}, providertest.Props{"rootfs": disk, "osTemplate": arenaOSTemplate})
}

func nicOn(bridge any) providertest.Props {
	return providertest.Props{"net0": providertest.Props{"bridge": bridge}}
}

// needsRestart is a change that a running guest cannot take.
func (s *arena) needsRestart() providertest.Props {
	return byKind(s, providertest.Props{"cpu": providertest.Props{"cores": 4}}, providertest.Props{"dnsServers": []any{"192.0.2.53"}})
}

func (s *arena) vmid() int {
	id, err := strconv.Atoi(s.ID)
	require.NoError(s.t, err)
	return id
}

func (s *arena) sid() string { return byKind(s, "vm:", "ct:") + s.ID }

func (s *arena) nodeOf(id string) string {
	for _, row := range s.List(s.t, "/cluster/resources", pvesim.Params{"type": "vm"}) {
		if row["vmid"] == id {
			return row["node"]
		}
	}
	return ""
}

func (s *arena) path(rest string) string {
	return fmt.Sprintf("/nodes/%s/%s/%s%s", s.nodeOf(s.ID), byKind(s, "qemu", "lxc"), s.ID, rest)
}

func (s *arena) config() map[string]string {
	return s.Get(s.t, s.path("/config"), pvesim.Params{"current": 1})
}

// whereabouts is the node, the power state and HA's view, as in "pve1 running started".
func (s *arena) whereabouts() string {
	var status struct {
		Status string
		HA     struct{ State string }
	}
	node := s.nodeOf(s.ID)
	_ = s.Call("GET", s.path("/status/current"), nil, &status)
	return fmt.Sprint(node, " ", status.Status, " ", status.HA.State)
}

func (s *arena) awaitHA(whereabouts string) {
	s.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); s.whereabouts() != whereabouts; time.Sleep(haRound / 4) {
		require.True(s.t, time.Now().Before(deadline), "expected %q, but it is %q", whereabouts, s.whereabouts())
	}
}

func (s *arena) boots() int {
	if s.kind == "Container" {
		return s.InspectContainer(s.vmid()).Boots
	}
	return s.VMBoots(s.t, s.vmid())
}

func (s *arena) moveByHA(node string) {
	s.Do(s.t, "POST", s.path("/migrate"), byKind(s, pvesim.Params{"target": node, "online": 1}, pvesim.Params{"target": node, "restart": 1}))
}

func (s *arena) haEntry() map[string]string { return s.Get(s.t, "/cluster/ha/resources/"+s.sid(), nil) }

// placements lists the groups or rules.
func (s *arena) placements() []map[string]string {
	return s.List(s.t, map[pvesim.Version]string{pvesim.V8: "/cluster/ha/groups", pvesim.V9: "/cluster/ha/rules"}[s.Version()], nil)
}

func (s *arena) requireDestroyed() {
	s.t.Helper()
	id := s.ID
	s.Destroy()
	require.Empty(s.t, s.nodeOf(id))
	require.Empty(s.t, s.List(s.t, "/cluster/ha/resources", nil))
}

func (s *arena) refusal(program providertest.Props) string {
	s.t.Helper()
	_, err := s.TryPreview(program)
	require.Error(s.t, err)
	return err.Error()
}
