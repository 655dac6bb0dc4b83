package network

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	// Another stack's edits are staged only for a moment, so they get this long to go away.
	stagedTimeout = 2 * time.Second
	// A request cut short may still take effect after the undo, so a cancelled call gets this long to finish it.
	cancelGrace   = 3 * time.Second
	undoTimeout   = 30 * time.Second
	reloadTimeout = 5 * time.Minute
	maxConflicts  = 5
	// Two stacks that met step back for a random part of this, so that they do not meet again.
	conflictPause = time.Second
)

var errConcurrentEdit = errors.New("someone else is editing the node's network at the same time; run again when they have finished")

// transaction makes the changes of several tickets live with one reload. A change that fails is
// answered and left out, and the rest start over.
type transaction struct {
	api     *pve.Client
	node    string
	tickets []*ticket

	before    reading
	target    interfaces
	written   []string // interfaces that we have sent edits for
	conflicts int
}

func (t *transaction) run() {
	defer func() {
		if cause := recover(); cause != nil {
			t.answerAll(outcome{err: fmt.Errorf("internal error while changing the network of %s: %v", t.node, cause), uncertain: true})
		}
	}()
	for len(t.tickets) > 0 {
		ctx, release := t.context()
		t.attempt(ctx)
		release()
		t.answer(func(member *ticket) (outcome, bool) { return outcome{err: member.ctx.Err()}, member.ctx.Err() != nil })
	}
}

// context ends a little after the first ticket's does.
func (t *transaction) context() (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.tickets[0].ctx))
	for _, member := range t.tickets {
		stop := context.AfterFunc(member.ctx, func() { time.AfterFunc(cancelGrace, cancel) })
		context.AfterFunc(ctx, func() { stop() })
	}
	return ctx, cancel
}

func (t *transaction) interrupted() bool {
	return slices.ContainsFunc(t.tickets, func(member *ticket) bool { return member.ctx.Err() != nil })
}

// answer ends the tickets for which decide returns true.
func (t *transaction) answer(decide func(*ticket) (outcome, bool)) {
	var open []*ticket
	for _, member := range t.tickets {
		if result, decided := decide(member); decided {
			result.before = member.before
			if member.before == nil {
				result.before = t.before.interfaces
			}
			member.done <- result
		} else {
			open = append(open, member)
		}
	}
	t.tickets = open
}

func (t *transaction) answerAll(result outcome) {
	t.answer(func(*ticket) (outcome, bool) { return result, true })
}

func (t *transaction) names() []string {
	var names []string
	for _, member := range t.tickets {
		names = append(names, member.names()...)
	}
	return names
}

func (t *transaction) read(ctx context.Context) (reading, error) {
	return read(ctx, t.api, t.node, append(t.names(), t.written...))
}

// attempt answers at least one ticket, unless one was cancelled or someone else got in the way.
func (t *transaction) attempt(ctx context.Context) {
	unlock, err := Lock(ctx, t.api, t.node)
	if err == nil {
		defer unlock()
		err = t.prepare(ctx)
	}
	if err != nil {
		if !t.interrupted() {
			t.answerAll(outcome{err: err})
		}
		return
	}
	if len(t.tickets) == 0 {
		return
	}
	list := steps(t.before.interfaces, t.target)
	t.written = append(t.written, t.before.interfaces.changedIn(t.target)...)
	err = stage(ctx, t.api, t.node, list, t.interrupted)
	if err == nil {
		err = t.confirmStaged(ctx)
	}
	if err != nil {
		t.abort(ctx, err)
		return
	}
	t.activate(ctx)
}

// prepare reads the node, plans the target, and answers the tickets that cannot or need not go on.
func (t *transaction) prepare(ctx context.Context) (err error) {
	changes := make([]change, len(t.tickets))
	for i, member := range t.tickets {
		changes[i] = member.change
	}
	var foreign []string
	if t.before, foreign, err = readWhenFree(ctx, t.api, t.node, changes, t.written); err != nil {
		return err
	}
	if t.before.dirty && len(foreign) == 0 {
		if err = t.discard(ctx); err == nil {
			t.before, err = t.read(ctx)
		}
		if err != nil {
			return err
		}
	}
	t.target = t.before.interfaces
	t.answer(func(member *ticket) (outcome, bool) {
		if member.before != nil {
			member.startOver(t.written)
		}
		next, err := member.plan(t.target, t.api.Endpoint().Hostname())
		// What only the staged file or another ticket's plan shows is not live yet.
		notLive := append(t.before.interfaces.changedIn(t.target), t.before.staged...)
		inDoubt := len(common(member.names(), notLive)) > 0
		switch {
		case err == nil && !member.reload && !inDoubt && len(t.target.changedIn(next)) == 0:
			return outcome{after: t.before.interfaces}, true
		case len(foreign) > 0 && !member.applyStaged:
			return outcome{err: stagedError(t.node, foreign)}, true
		case err != nil:
			return outcome{err: err}, true
		}
		t.target = next
		if member.before == nil {
			member.before = t.before.interfaces
		}
		return outcome{}, false
	})
	return nil
}

// startOver allows for someone else's reload having made the edits of an earlier attempt live.
func (member *ticket) startOver(written []string) {
	member.edits = slices.Clone(member.edits)
	for i, e := range member.edits {
		member.edits[i].mustBeNew = e.mustBeNew && !slices.Contains(written, e.name)
	}
}

// readWhenFree reads the node and names the interfaces with other people's staged edits, after
// giving those a moment to go. Edits that already give what a change wants are left from a killed run.
func readWhenFree(
	ctx context.Context, api *pve.Client, node string, changes []change, written []string,
) (now reading, foreign []string, err error) {
	names, patient := slices.Clone(written), false
	for _, c := range changes {
		names, patient = append(names, c.names()...), patient || !c.applyStaged
	}
	look := func(ctx context.Context) (bool, string, error) {
		found, err := read(ctx, api, node, names)
		if err != nil {
			return false, "", err
		}
		ours := slices.Clone(written)
		for _, c := range changes {
			for _, e := range c.edits {
				if found.explains(e) || found.showsFirstStep(e) {
					ours = append(ours, e.name)
				}
			}
		}
		now, foreign = found, without(found.staged, withBondPorts(ours, found.interfaces))
		return len(foreign) == 0 || !patient, strings.Join(foreign, ", "), nil
	}
	if free, _, err := look(ctx); free || err != nil {
		return now, foreign, err
	}
	err = pve.Await(ctx, pve.Wait{What: "the network changes staged on " + node + " to be applied", Timeout: stagedTimeout, Poll: look})
	if pve.IsWaitTimeout(err) {
		err = nil
	}
	return now, foreign, err
}

// withBondPorts adds the ports of the named bonds, which Proxmox edits too: it makes them start at boot.
func withBondPorts(names []string, networks ...interfaces) []string {
	all := slices.Clone(names)
	for _, name := range names {
		for _, network := range networks {
			all = append(all, strings.Fields(network[name][keyBondPorts])...)
		}
	}
	return all
}

func stagedError(node string, names []string) error {
	return fmt.Errorf("%s has network changes that someone staged and did not apply (%s), and Proxmox can only apply all or none. "+
		"Apply or revert them under %s > System > Network, or set applyStagedChanges to apply them along with this resource",
		node, strings.Join(names, ", "), node)
}

// foreignEdits names the interfaces that someone else has staged edits for since we began.
func (t *transaction) foreignEdits(now reading) []string {
	changed := common(t.before.interfaces.changedIn(now.interfaces), now.staged)
	return without(changed, withBondPorts(t.written, t.before.interfaces, t.target))
}

// confirmStaged is the last look before the reload, as nothing locks the staged file.
func (t *transaction) confirmStaged(ctx context.Context) error {
	now, err := t.read(ctx)
	strict := slices.ContainsFunc(t.tickets, func(member *ticket) bool { return !member.applyStaged })
	switch {
	case err != nil:
		return err
	case t.interrupted():
		return context.Canceled
	case strict && len(t.foreignEdits(now)) > 0:
		return errConcurrentEdit
	}
	return t.checkReached(now.interfaces)
}

// checkReached fails unless the network has all that the tickets want.
func (t *transaction) checkReached(now interfaces) error {
	for _, member := range t.tickets {
		for _, e := range member.edits {
			target, live := t.target[e.name], now[e.name]
			if (target == nil) != (live == nil) {
				return errConcurrentEdit
			}
			for _, key := range live.differing(target) {
				if _, owned := e.want[key]; owned {
					return fmt.Errorf("%s of %s was staged as %q but reads back as %q. Either Proxmox cannot store that value, or %w",
						key, e.name, target[key], live[key], errConcurrentEdit)
				}
			}
		}
	}
	return nil
}

// abort takes back what was staged, and answers the tickets that the cause concerns.
func (t *transaction) abort(ctx context.Context, cause error) {
	if err := t.undo(ctx); err != nil {
		t.answerAll(outcome{err: errors.Join(cause, err)})
		return
	}
	refused, _ := errors.AsType[*refusal](cause)
	switch {
	case t.interrupted():
	case refused != nil:
		if conflict := t.target.conflict(refused.name, t.node); conflict != nil {
			cause = conflict
		}
		t.answer(func(member *ticket) (outcome, bool) {
			return outcome{err: cause}, slices.Contains(member.names(), refused.name)
		})
	case errors.Is(cause, errConcurrentEdit) && t.conflicts < maxConflicts:
		t.conflicts++
		time.Sleep(rand.N(conflictPause))
	default:
		t.answerAll(outcome{err: cause})
	}
}

// undo unstages our edits: all at once if the file holds nothing else, and otherwise one by one.
func (t *transaction) undo(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	now, err := t.read(ctx)
	switch {
	case err != nil || !now.dirty:
	case len(t.before.staged) == 0 && len(t.foreignEdits(now)) == 0:
		err = t.discard(ctx)
	default:
		err = t.stageInverse(ctx, now)
	}
	if err != nil {
		return fmt.Errorf("edits may still be staged; revert them under %s > System > Network: %w", t.node, err)
	}
	return nil
}

func (t *transaction) stageInverse(ctx context.Context, now reading) error {
	restored := maps.Clone(now.interfaces)
	for _, name := range t.before.interfaces.changedIn(t.target) {
		restored[name] = t.before.interfaces[name]
		if restored[name] == nil {
			delete(restored, name)
		}
	}
	return stage(ctx, t.api, t.node, steps(now.interfaces, restored), func() bool { return false })
}

func (t *transaction) discard(ctx context.Context) error {
	return t.api.Run(ctx, pve.Call{
		Method: http.MethodDelete, Path: pve.Path("nodes", t.node, "network"), Repeatable: true,
		What: "discard the staged network edits on " + t.node,
	})
}
