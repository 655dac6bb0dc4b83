package core

import (
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// HA is the high-availability configuration, and what the manager is doing about it.
type HA struct {
	Resources map[string]*HAResource
	Groups    map[string]params.Values
	Rules     map[string]params.Values
	// Wake tells the manager that something changed.
	Wake func()
}

// HAResource is a guest under HA.
type HAResource struct {
	Config params.Values
	// State is the manager's view: empty until it has seen the resource, then started, stopped, error and so on.
	State string
	// StopAsked is a stop call that the manager has yet to write into Config.
	StopAsked bool
	// StopTimeout is how long the guest gets to shut down for that stop, if the call said so.
	StopTimeout *time.Duration
	// MoveTo is the target of a requested migration.
	MoveTo string
	// Busy is set while a task acts for the manager.
	Busy bool
	// Restarts and Relocations count the attempts since the last successful start.
	Restarts, Relocations int
}

// Requested returns the state that the configuration asks for.
func (r *HAResource) Requested() string {
	if state := r.Config.Or("state", "started"); state != "enabled" {
		return state
	}
	return "started"
}

func newHA() HA {
	return HA{
		Resources: map[string]*HAResource{}, Groups: map[string]params.Values{}, Rules: map[string]params.Values{},
		Wake: func() {},
	}
}

// SID is the guest's id in HA, such as vm:100.
func (g *Guest) SID() string { return strings.ToLower(g.Label()) + ":" + g.ID() }

// InHA reports whether the guest has an HA entry, in any state.
func (c *Cluster) InHA(g *Guest) bool { return c.HA.Resources[g.SID()] != nil }

// HAManaged reports whether power and migration calls go to HA instead of acting at once.
func (c *Cluster) HAManaged(g *Guest) bool {
	resource := c.HA.Resources[g.SID()]
	return resource != nil && resource.Requested() != "ignored"
}

// HAStatus returns the ha object of a guest's status.
func (c *Cluster) HAStatus(g *Guest) map[string]any {
	resource := c.HA.Resources[g.SID()]
	if !c.HAManaged(g) {
		return map[string]any{"managed": 0}
	}
	status := map[string]any{"managed": 1, "state": nil}
	if resource.State != "" {
		status["state"] = resource.State
	}
	if group := resource.Config["group"]; group != "" {
		status["group"] = group
	}
	return status
}

// AddToHA puts a guest under HA in the given state.
func (c *Cluster) AddToHA(g *Guest, state string) {
	c.HA.Resources[g.SID()] = &HAResource{Config: params.Values{"state": state}}
	c.HA.Wake()
}

// PurgeFromHA removes an HA entry and takes it out of its rules. Rules left empty are deleted.
func (c *Cluster) PurgeFromHA(sid string) {
	delete(c.HA.Resources, sid)
	for id, rule := range c.HA.Rules {
		rest := slices.DeleteFunc(rule.List("resources"), func(member string) bool { return member == sid })
		rule["resources"] = strings.Join(rest, ",")
		if len(rest) == 0 {
			delete(c.HA.Rules, id)
		}
	}
}

// RequestHAState answers a start or stop call on a managed guest: its task only files the request.
func (p *Proc) RequestHAState(g *Guest, state string) UPID {
	if state == "started" {
		return p.requestHA("hastart", g, func(_ *Task, resource *HAResource) error {
			resource.Config["state"] = state
			return nil
		})
	}
	return p.requestHA("hastop", g, func(_ *Task, resource *HAResource) error {
		resource.StopAsked = true
		return nil
	})
}

// RequestHAMigration answers a migrate call on a managed guest: its task only files the request.
func (p *Proc) RequestHAMigration(g *Guest, target string) UPID {
	return p.requestHA("hamigrate", g, func(t *Task, resource *HAResource) error {
		if blocking := t.Cluster.BlockingHAResources(g, target); len(blocking) > 0 {
			t.Logf("cannot migrate resource '%s' to node '%s':", g.SID(), target)
			t.Logf("- resource '%s' on target node '%s' in negative affinity with resource '%s'", blocking[0]["sid"], target, g.SID())
			return Errorf("command 'ha-manager migrate %s %s' failed: exit code 2", g.SID(), target)
		}
		resource.MoveTo = target
		return nil
	})
}

func (p *Proc) requestHA(taskType string, g *Guest, file func(*Task, *HAResource) error) UPID {
	return p.Fork(taskType, g.ID(), func(t *Task) error {
		action := strings.TrimPrefix(taskType, "ha")
		if action == "migrate" {
			action = "migration"
		}
		t.Logf("Requesting HA %s for %s %d", action, g.Label(), g.VMID)
		if err := t.Work(); err != nil {
			return err
		}
		resource := t.Cluster.HA.Resources[g.SID()]
		if resource == nil {
			return Errorf("no such resource '%s'", g.SID())
		}
		if resource.State == "error" {
			return Errorf("service '%s' in error state, must be disabled and fixed first", g.SID())
		}
		defer t.Cluster.HA.Wake()
		return file(t, resource)
	})
}

// affinityPartners lists the resources that share a rule of that affinity with the guest.
func (c *Cluster) affinityPartners(g *Guest, affinity string) []string {
	partners := []string{}
	for _, rule := range c.HA.Rules {
		members := rule.List("resources")
		if rule["affinity"] == affinity && !rule.Bool("disable") && slices.Contains(members, g.SID()) {
			partners = append(partners, slices.DeleteFunc(members, func(sid string) bool { return sid == g.SID() })...)
		}
	}
	slices.Sort(partners)
	return slices.Compact(partners)
}

// DependentHAResources lists the resources that move whenever the guest does.
func (c *Cluster) DependentHAResources(g *Guest) []string { return c.affinityPartners(g, "positive") }

// BlockingHAResources lists the resources that keep a managed guest off a node, as the migration check answers them.
func (c *Cluster) BlockingHAResources(g *Guest, node string) (blocking []map[string]string) {
	partners := c.affinityPartners(g, "negative")
	for _, other := range c.SortedGuests() {
		if other.Node == node && slices.Contains(partners, other.SID()) && c.HAManaged(other) && c.HAManaged(g) {
			blocking = append(blocking, map[string]string{"sid": other.SID(), "cause": "resource-affinity"})
		}
	}
	return blocking
}
