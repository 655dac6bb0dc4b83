// Package rollout limits how many guests of a group are down at once. Who is down is recorded on the cluster, so the limit
// holds across runs and kills. This process only adds who is being worked on, which says whether waiting has a point.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const (
	// idleGrace is how long a member that is down may take to get its turn from the engine.
	idleGrace = 30 * time.Second
	// longestWait covers a large group whose members each take long.
	longestWait = 24 * time.Hour
	// recheck is for slots that others free; this process's own wake the next member at once.
	recheck = 2 * time.Second
)

// Settings is a guest's rollout input.
type Settings struct {
	Group          string `pulumi:"group"`
	MaxUnavailable *int   `pulumi:"maxUnavailable,optional"`
	Snapshot       *bool  `pulumi:"snapshot,optional"`
}

// Annotate describes the fields.
func (s *Settings) Annotate(a infer.Annotator) {
	a.SetToken("index", "GuestRollout")
	a.Describe(s, "Keeps the guests of a group from being down together. A guest is down until its `waitFor` passes.")
	a.Describe(&s.Group, "The group's name, within the stack.")
	a.Describe(&s.MaxUnavailable, "How many of the group may be down at once for a restart, a move or a replacement. Default: 1.")
	a.Describe(&s.Snapshot, "Whether a change that restarts the guest is snapshotted first, and rolled back if `waitFor` then fails. "+
		"A rollback loses all that the guest has written since it was started again. Default: false.")
}

// GroupName is the form of a group's name.
var GroupName = settings.NewPattern(`[a-zA-Z0-9][\w-]{0,39}`, "a group's name", "use up to 40 letters, digits, - and _")

// Validate checks the rollout input.
func Validate(v *lifecycle.Validation) {
	if name, known := v.Inputs.Get("rollout", "group").(string); known && !GroupName.Match(name) {
		v.Fail("rollout.group", "%v", GroupName.Check(name))
	}
	if most, known := v.Inputs.Get("rollout", "maxUnavailable").(float64); known && most < 1 {
		v.Fail("rollout.maxUnavailable", "must be at least 1; to keep a guest from restarting, set allowRestart to false")
	}
}

// group is what this process knows of a group.
type group struct {
	privileges pve.Memo[pve.Values]
	// retiring limits the deletion of guests that have a healthy replacement.
	retiring chan struct{}

	mu sync.Mutex
	// working holds the members that are down and being worked on, by owner.
	working map[string]bool
	// idleSince is when a member last found only slots that nobody works on.
	idleSince time.Time
	// changed is closed, and replaced, when a member is done.
	changed            chan struct{}
	done, failed, left []string
}

type groups struct{ sync.Map }

// Member is one guest's part in its group, for one call.
type Member struct {
	// Identity tells the member's guest from any other, and is "" while there is none.
	Identity func() string
	// FormerGroup is the group that the state has for it.
	FormerGroup string

	api            *pve.Client
	group          *group
	groupName      string
	maxUnavailable int
	urn            resource.URN
	// pool is the slot that the member has, or "".
	pool string
}

// Join returns nil for inputs that have no rollout.
func Join(c *cluster.Cluster, urn resource.URN, inputs lifecycle.Tree) *Member {
	name := inputs.Text("rollout", "group")
	if name == "" {
		return nil
	}
	most, _ := inputs.Get("rollout", "maxUnavailable").(float64)
	m := &Member{api: c.API, groupName: name, maxUnavailable: max(int(most), 1), urn: urn, Identity: func() string { return "" }}
	shared, _ := cluster.Local[groups](c).LoadOrStore(name, &group{
		working: map[string]bool{}, changed: make(chan struct{}), retiring: make(chan struct{}, m.maxUnavailable),
	})
	m.group = shared.(*group)
	return m
}

func (m *Member) name() string { return m.urn.Name() }

// HasTurn reports whether the member may be down. A nil member never has a turn.
func (m *Member) HasTurn() bool { return m != nil && m.pool != "" }

// IsDown reports whether the cluster records the member as down.
func (m *Member) IsDown(ctx context.Context) (bool, error) {
	slots, err := slotsQuery(m.api).Get(ctx, m.api)
	return m.ownSlot(slots).pool != "", err
}

// Resume takes up the turn of a member that an earlier run or step left down. It never waits, so such a member can always be repaired.
func (m *Member) Resume(ctx context.Context) error {
	slots, err := slotsQuery(m.api).Get(ctx, m.api)
	own := m.ownSlot(slots)
	if m.pool = own.pool; m.pool == "" {
		return err
	}
	if own.owner != m.owner() {
		if err := m.updateSlot(ctx); err != nil {
			return err
		}
	}
	m.update(func(g *group) { g.working[m.owner()] = true })
	return nil
}

func (m *Member) update(change func(*group)) {
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	change(g)
	g.idleSince = time.Time{}
	close(g.changed)
	g.changed = make(chan struct{})
}

// BlockedError says that the members which are down have not been given to this run. The engine may have them queued
// behind the very calls that wait for them.
type BlockedError struct {
	group string
	slots []slot
}

// Names lists the members that are down.
func (e *BlockedError) Names() string { return namesOf(e.slots) }

func (e *BlockedError) Error() string {
	return fmt.Sprintf("rollout %q: %s is still down from an earlier run, so this guest is left as it is. Repair that one first, with "+
		"`pulumi up --refresh --target '**::%s'`; if it is healthy or no longer in the stack, delete the pool %s",
		e.group, e.Names(), e.slots[0].name, e.slots[0].pool)
}

func namesOf(slots []slot) string {
	var names []string
	for _, s := range slots {
		names = append(names, s.name)
	}
	return strings.Join(names, ", ")
}

// AwaitTurn returns once the member may go down.
func (m *Member) AwaitTurn(ctx context.Context) error {
	if m.HasTurn() {
		return nil
	}
	if err := m.requirePrivileges(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	// Only the first in line asks the cluster.
	unlock, err := m.api.Lock(ctx, "its turn in the rollout "+m.groupName)
	if err != nil {
		return err
	}
	defer unlock()
	for {
		changed, err := m.checkNoneFailed()
		if err != nil {
			return err
		}
		taken, err := m.tryTake(ctx)
		if err != nil {
			return err
		}
		if m.HasTurn() {
			return m.begin(ctx)
		}
		if m.isBlockedBy(taken) {
			return &BlockedError{m.groupName, taken}
		}
		pve.Report(ctx).Status(fmt.Sprintf("rollout %q: waiting for %s to be healthy", m.groupName, cmp.Or(namesOf(taken), "another run")))
		select {
		case <-changed:
		case <-time.After(recheck):
		case <-ctx.Done():
			return fmt.Errorf("rollout %q: stopped waiting for %s: %w", m.groupName, namesOf(taken), ctx.Err())
		}
	}
}

// begin looks once more, as the slot may have been freed by a member that failed and was put back.
func (m *Member) begin(ctx context.Context) error {
	if _, err := m.checkNoneFailed(); err != nil {
		err = errors.Join(err, m.deleteSlot(ctx))
		m.pool = ""
		return err
	}
	m.update(func(g *group) { g.working[m.owner()] = true })
	return nil
}

func (m *Member) checkNoneFailed() (changed <-chan struct{}, err error) {
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.failed) > 0 {
		err = fmt.Errorf("rollout %q stopped because %s failed, so this guest is left as it is. %s",
			m.groupName, strings.Join(g.failed, ", "), g.progress())
	}
	return g.changed, err
}

func (g *group) progress() string {
	return "Done in this run: " + cmp.Or(strings.Join(g.done, ", "), "none")
}

func (m *Member) isBlockedBy(taken []slot) bool {
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(taken) == 0 || slices.ContainsFunc(taken, func(s slot) bool { return g.working[s.owner] }) {
		return false
	}
	if g.idleSince.IsZero() {
		g.idleSince = time.Now()
	}
	return time.Since(g.idleSince) >= idleGrace
}

// Postpone records that the member's change is left for the next run.
func (m *Member) Postpone() {
	m.group.mu.Lock()
	defer m.group.mu.Unlock()
	m.group.left = append(m.group.left, m.name())
}

// Succeed ends the turn of a member that is healthy. It fails if others were postponed for it, so that the run does not pass for complete.
func (m *Member) Succeed(ctx context.Context) error {
	if err := m.deleteSlot(ctx); err != nil {
		return m.Fail(ctx, err, false)
	}
	var left []string
	m.end(func(g *group) { g.done, left, g.left = append(g.done, m.name()), g.left, nil })
	if len(left) > 0 {
		return fmt.Errorf("rollout %q: %s no longer counts as down, but %s had to be passed over while it did; run `pulumi up` once more",
			m.groupName, m.name(), strings.Join(left, ", "))
	}
	return nil
}

// Fail ends the turn, and the rollout for this run. A member that is not healthy goes on counting as down.
func (m *Member) Fail(ctx context.Context, cause error, healthy bool) error {
	var progress string
	// The failure is recorded before the slot is free.
	m.update(func(g *group) { g.failed, progress = append(g.failed, m.name()), g.progress() })
	outcome := m.name() + " counts as down until a run has repaired it"
	if healthy && m.deleteSlot(ctx) == nil {
		outcome = m.name() + " is up"
	} else if ctx.Err() == nil {
		// A new guest has only now got its identity. Without it the slot is still found by name.
		_ = m.updateSlot(ctx)
	}
	m.end(func(*group) {})
	return fmt.Errorf("%w\nRollout %q stops here: %s, and the rest are left as they are. %s", cause, m.groupName, outcome, progress)
}

// Leave ends the turn of a guest that is no longer in a group, whatever its health.
func (m *Member) Leave(ctx context.Context) error {
	err := m.deleteSlot(ctx)
	m.end(func(*group) {})
	return err
}

// HandOver keeps the slot of a deleted guest for the call that creates its replacement. The engine may never make that call.
func (m *Member) HandOver() { m.end(func(*group) {}) }

func (m *Member) end(change func(*group)) {
	m.pool = ""
	m.update(func(g *group) {
		change(g)
		delete(g.working, m.owner())
	})
}

// Retire waits until a guest whose replacement is healthy may be deleted. Nothing is recorded, as nobody is missing meanwhile.
func (m *Member) Retire(ctx context.Context) (done func(), err error) {
	pve.Report(ctx).Status(fmt.Sprintf("rollout %q: the replaced guests are deleted in turn", m.groupName))
	select {
	case m.group.retiring <- struct{}{}:
		return func() { <-m.group.retiring }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
