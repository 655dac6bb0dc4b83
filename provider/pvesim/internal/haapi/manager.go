package haapi

import (
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const (
	stateStarted  = "started"
	stateStopped  = "stopped"
	stateDisabled = "disabled"
	stateIgnored  = "ignored"
	stateError    = "error"
	stateMigrate  = "migrate"
	stateRecovery = "recovery"
)

// manager brings guests to their requested states, in rounds that run Timing.HADelay after something changed.
type manager struct {
	cluster   *core.Cluster
	scheduled bool
	// activeFrom is when the manager first runs. It is zero until a guest is put under HA.
	activeFrom time.Time
	// failedMoves holds, by resource, the target that is not tried again until the configuration changes.
	failedMoves map[string]string
}

func startManager(c *core.Cluster) error {
	m := core.Extension[manager](c)
	m.cluster, m.failedMoves, c.HA.Wake = c, map[string]string{}, m.wake
	return nil
}

func (m *manager) wake() {
	if !m.scheduled && len(m.cluster.HA.Resources) > 0 {
		m.scheduled = true
		if m.activeFrom.IsZero() {
			m.activeFrom = m.cluster.Now().Add(m.cluster.Timing.HADelay)
		}
		m.cluster.After(m.cluster.Timing.HADelay, m.round)
	}
}

// knownNodes counts the nodes in the manager's status, which is empty until it first runs.
func knownNodes(c *core.Cluster) int {
	if from := core.Extension[manager](c).activeFrom; from.IsZero() || c.Now().Before(from) {
		return 0
	}
	return len(c.Nodes)
}

func (m *manager) round() {
	m.scheduled = false
	c := m.cluster
	placement := newPlacement(c)
	for _, sid := range sortedKeys(c.HA.Resources) {
		resource := c.HA.Resources[sid]
		// A change of the manager's state erases the requests that it has queued for the guest.
		if resource.State == "" || resource.State == stateMigrate || resource.State == "request_stop" {
			resource.StopAsked, resource.MoveTo = false, ""
		}
		if resource.StopAsked {
			resource.Config["state"], resource.StopAsked = stateStopped, false
		}
		if g := guestOf(c, sid); g != nil && !resource.Busy {
			m.step(g, resource, placement)
		}
	}
}

func (m *manager) step(g *core.Guest, resource *core.HAResource, placement *placement) {
	requested := resource.Requested()
	switch {
	case requested == stateIgnored:
		resource.State = ""
	case resource.State == stateError && requested != stateDisabled:
	case m.cluster.Node(g.Node).Down && !m.recover(g, resource, placement):
	case requested != stateStarted && g.Running:
		m.stop(g, resource)
	default:
		if target := m.target(g, resource, placement); target != g.Node {
			placement.nodes[g.SID()] = target
			m.migrate(g, resource, target)
		} else if requested == stateStarted && !g.Running {
			m.start(g, resource)
		} else {
			resource.State = requested
		}
	}
}

// recover takes a guest from a fenced node. Only its configuration moves: local disks stay behind, unless replicated.
func (m *manager) recover(g *core.Guest, resource *core.HAResource, placement *placement) bool {
	m.cluster.SetRunning(g, false)
	if resource.Requested() == stateDisabled {
		resource.State = stateDisabled
		return false
	}
	target := placement.best(g, g.Node)
	if target == "" {
		resource.State = stateRecovery
		return false
	}
	m.cluster.MoveGuest(g, target)
	placement.nodes[g.SID()] = target
	return true
}

func (m *manager) target(g *core.Guest, resource *core.HAResource, placement *placement) string {
	target := resource.MoveTo
	resource.MoveTo = ""
	if target == "" && resource.Requested() == stateStarted {
		target = placement.best(g, "")
	}
	if node := m.cluster.Node(target); node == nil || node.Down || m.failedMoves[g.SID()] == target {
		return g.Node
	}
	return target
}

// act runs a task as root on the guest's node, reports its result, and asks for another round.
func (m *manager) act(g *core.Guest, resource *core.HAResource, action string, body func(*core.Task) error, done func(error)) {
	taskType := "qm" + strings.TrimPrefix(action, "m")
	if g.Kind == core.LXC {
		taskType = "vz" + action
	}
	resource.Busy = true
	m.cluster.NewProc(m.cluster.Node(g.Node), acl.Root).Fork(taskType, g.ID(), func(t *core.Task) error {
		err := body(t)
		resource.Busy = false
		done(err)
		m.wake()
		return err
	})
}

func (m *manager) start(g *core.Guest, resource *core.HAResource) {
	c := m.cluster
	resource.State = stateStarted
	m.act(g, resource, "start", func(t *core.Task) error { return c.Drivers[g.Kind].Start(t, g) }, func(err error) {
		elsewhere := newPlacement(c).best(g, g.Node)
		switch {
		case err == nil || g.Running:
			resource.Restarts, resource.Relocations = 0, 0
		case resource.Restarts < resource.Config.IntOr("max_restart", 1):
			resource.Restarts++
		case resource.Relocations < resource.Config.IntOr("max_relocate", 1) && elsewhere != "":
			resource.Restarts, resource.MoveTo, m.failedMoves[g.SID()] = 0, elsewhere, g.Node
			resource.Relocations++
		default:
			resource.State, resource.Restarts, resource.Relocations = stateError, 0, 0
		}
	})
}

func (m *manager) stop(g *core.Guest, resource *core.HAResource) {
	resource.State = "request_stop"
	m.act(g, resource, "shutdown", func(t *core.Task) error { return m.cluster.Drivers[g.Kind].Stop(t, g) }, func(error) {
		resource.State = stateStopped
		if g.Running && resource.Requested() != stateDisabled {
			resource.State = stateError
		}
	})
}

func (m *manager) migrate(g *core.Guest, resource *core.HAResource, target string) {
	resource.State = stateMigrate
	m.act(g, resource, "migrate", func(t *core.Task) error { return moveGuest(t, g, target) }, func(err error) {
		if err != nil {
			m.failedMoves[g.SID()] = target
		}
	})
}

// moveGuest migrates a guest with its local disks.
func moveGuest(t *core.Task, g *core.Guest, target string) error {
	if migrate := t.Cluster.Drivers[g.Kind].Migrate; migrate != nil {
		return migrate(t, g, t.Cluster.Node(target))
	}
	unlock, err := t.LockGuest(g.Kind, g.VMID, core.Exclusive, core.StandardLockWait)
	if err != nil {
		return err
	}
	defer unlock()
	if err := g.CheckLock(); err != nil {
		return err
	}
	g.Config["lock"] = "migrate"
	defer delete(g.Config, "lock")
	if err := t.Work(); err != nil {
		return err
	}
	local := localVolumes(t.Cluster, g)
	for _, volume := range local {
		if volume.VMID != g.VMID || volume.Base != nil || !volume.Storage.On(target) {
			t.Logf("ERROR: can't migrate local disk '%s'", volume.ID())
			return core.Errorf("migration aborted")
		}
	}
	for _, volume := range local {
		volume.Remove()
		volume.Storage.Put(target, volume)
	}
	t.Cluster.MoveGuest(g, target)
	return nil
}

func localVolumes(c *core.Cluster, g *core.Guest) (local []*core.Volume) {
	for _, value := range g.Config {
		volume, err := c.Volume(g.Node, params.Split(value, "volume")["volume"])
		if err == nil && !volume.Storage.Shared && volume.Content != "snippets" {
			local = append(local, volume)
		}
	}
	return local
}
