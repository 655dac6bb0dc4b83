package guest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const (
	osTemplate = "local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst"
	// haRound is long enough for a request to be answered before HA has acted on it.
	haRound = 40 * time.Millisecond
)

// subject is the guest under test, a VM or a container.
type subject struct {
	providertest.Guest
	kind string
}

// withSubject runs a test on a fake clock, so that HA's timing is the same on any machine.
func withSubject(t *testing.T, kind string, version pvesim.Version, test func(*testing.T, *subject)) {
	t.Parallel()
	providertest.OnFakeClock(t, pvesim.Options{Version: version, HADelay: haRound}, func(l *providertest.Lab) {
		l.StoreFixture(osTemplate, make([]byte, 4096))
		test(l.T, &subject{Guest: providertest.Guest{Resource: l.Resource(kind, "db"), Lab: l}, kind: kind})
	})
}

func onBothKinds(t *testing.T, test func(*testing.T, *subject), versions ...pvesim.Version) {
	t.Parallel()
	if len(versions) == 0 {
		versions = []pvesim.Version{pvesim.V9}
	}
	for _, kind := range []string{"VirtualMachine", "Container"} {
		for _, version := range versions {
			t.Run(kind+" on "+string(version), func(t *testing.T) { withSubject(t, kind, version, test) })
		}
	}
}

func byKind[T any](s *subject, forVM, forContainer T) T {
	if s.IsContainer() {
		return forContainer
	}
	return forVM
}

// program declares a guest on pve1 with its disk on shared storage.
func (s *subject) program(changes ...props) props {
	program := providertest.With(s.diskOn("ceph"), props{"node": "pve1", "networks": nicOn("vmbr0")})
	for _, change := range changes {
		program = providertest.With(program, change)
	}
	return program
}

func (s *subject) diskOn(storage any) props {
	disk := props{"storage": storage, "size": "2G"}
	return byKind(s, props{"disks": props{"scsi0": disk}}, props{"rootfs": disk, "osTemplate": osTemplate})
}

func nicOn(bridge any) props {
	return props{"net0": props{"bridge": bridge}}
}

// needsRestart is a change that a running guest cannot take.
func (s *subject) needsRestart() props {
	return byKind(s, props{"cpu": props{"cores": 4}}, props{"dnsServers": []any{"192.0.2.53"}})
}

func (s *subject) sid() string { return byKind(s, "vm:", "ct:") + s.ID }

// state is the node, the power state and HA's view, as in "pve1 running started".
func (s *subject) state() string {
	var status struct {
		Status string
		HA     struct{ State string }
	}
	node := s.Node()
	_ = s.Lab.Call("GET", s.Path("/status/current"), nil, &status)
	return fmt.Sprint(node, " ", status.Status, " ", status.HA.State)
}

func (s *subject) awaitHA(state string) {
	s.Lab.T.Helper()
	for deadline := time.Now().Add(30 * time.Second); s.state() != state; time.Sleep(haRound / 4) {
		require.True(s.Lab.T, time.Now().Before(deadline), "expected %q, but it is %q", state, s.state())
	}
}

func (s *subject) moveByHA(node string) {
	s.Lab.Do(s.Lab.T, "POST", s.Path("/migrate"),
		byKind(s, pvesim.Params{"target": node, "online": 1}, pvesim.Params{"target": node, "restart": 1}))
}

func (s *subject) haEntry() map[string]string {
	return s.Lab.Get(s.Lab.T, "/cluster/ha/resources/"+s.sid(), nil)
}

// placements lists the HA groups or rules.
func (s *subject) placements() []map[string]string {
	if s.Lab.Version() == pvesim.V8 {
		return s.Lab.List(s.Lab.T, "/cluster/ha/groups", nil)
	}
	return s.Lab.List(s.Lab.T, "/cluster/ha/rules", nil)
}

func (s *subject) requireDestroyed() {
	s.Lab.T.Helper()
	id := s.VMID()
	s.Destroy()
	require.NotContains(s.Lab.T, s.Lab.Guests(), id)
	require.Empty(s.Lab.T, s.Lab.List(s.Lab.T, "/cluster/ha/resources", nil))
}

func onVM(t *testing.T, test func(*testing.T, *subject)) {
	withSubject(t, "VirtualMachine", pvesim.V9, test)
}

func onContainer(t *testing.T, test func(*testing.T, *subject)) {
	withSubject(t, "Container", pvesim.V9, test)
}

func (s *subject) addStorage(id string, storageType pvesim.StorageType, nodes ...string) {
	s.Lab.AddStorage(s.Lab.T, pvesim.Storage{ID: id, Type: storageType, Nodes: nodes})
}

func (s *subject) addBridge(node, name string) {
	s.Lab.Do(s.Lab.T, "POST", "/nodes/"+node+"/network", pvesim.Params{"iface": name, "type": "bridge", "autostart": 1})
	s.Lab.Do(s.Lab.T, "PUT", "/nodes/"+node+"/network", nil)
}

func (s *subject) snapshot(name string) {
	s.Lab.Do(s.Lab.T, "POST", s.Path("/snapshot"), pvesim.Params{"snapname": name})
}

// mainDisk declares the guest's first volume.
func (s *subject) mainDisk(disk props) props {
	return byKind(s, props{"disks": props{"scsi0": disk}}, props{"rootfs": disk})
}

func (s *subject) mainSlot() string { return byKind(s, "scsi0", "rootfs") }

func (s *subject) requireNothingPending() {
	s.Lab.T.Helper()
	for _, row := range s.Lab.List(s.Lab.T, s.Path("/pending"), nil) {
		require.Empty(s.Lab.T, row["pending"]+row["delete"], "%s is pending", row["key"])
	}
}

// requireRefusedUntouched checks that both the preview and an update without one refuse, and that nothing is written.
func (s *subject) requireRefusedUntouched(program props, texts ...string) {
	s.Lab.T.Helper()
	assert.Empty(s.Lab.T, s.Lab.WritesDuring(func() {
		s.RequireRefused(program, texts...)
		_, err := s.TryApply(program)
		require.ErrorContains(s.Lab.T, err, texts[0])
	}))
}

func (s *subject) count(request string) int {
	return strings.Count(strings.Join(s.Lab.Writes(), "\n"), request)
}

// ubuntu declares a VM with an installed system, which lets go of devices when it is asked to.
func ubuntu(changes props) props {
	return providertest.With(props{"node": "pve1", "clone": props{"vmId": providertest.TemplateID}}, changes)
}
