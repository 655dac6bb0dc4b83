package sdn

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	// Another stack's edits are staged only for a moment, so they get this long to go away.
	stagedTimeout = 5 * time.Second
	undoTimeout   = 2 * time.Minute
	reloadTimeout = 5 * time.Minute // for each node
	maxConflicts  = 5
	// Two stacks that met step back for a random part of this, so that they do not meet again.
	conflictPause = 2 * time.Second
)

var errConcurrentEdit = errors.New("someone else is editing the SDN or a node's network; run again when they have finished")

// transaction commits several changes with one apply.
type transaction struct {
	api     *pve.Client
	nodes   []string
	changes []*change
	lock    lock
	// foreign names what others had staged when the transaction began, and looked is true once that is known.
	foreign []string
	looked  bool
	// touched has the changes that may have staged something.
	touched []*change
}

// transact gives its own error to each change that fails by itself. It returns an error that concerns them all.
func transact(ctx context.Context, api *pve.Client, nodes []string, changes []*change) error {
	for conflicts := 0; len(unfailed(changes)) > 0; conflicts++ {
		t := &transaction{api: api, nodes: nodes, changes: changes, lock: lock{api: api}}
		retry, err := t.attempt(ctx)
		if !retry || conflicts == maxConflicts {
			return err
		}
		time.Sleep(rand.N(conflictPause))
	}
	return nil
}

func (t *transaction) attempt(ctx context.Context) (retry bool, err error) {
	earlier, err := t.stage(ctx)
	if err != nil || len(unfailed(t.changes)) == 0 {
		undoErr := t.undo(ctx)
		if err == nil && undoErr != nil {
			pve.Report(ctx).Warn(undoErr.Error())
		}
		return errors.Is(err, errConcurrentEdit) && undoErr == nil, errors.Join(err, undoErr)
	}
	var task string
	err = t.api.Run(ctx, pve.Call{
		Method: http.MethodPut, Path: root, Params: t.lock.releasing(), Out: &task, Repeatable: true,
		What: "apply the SDN", Timeout: reloadTimeout * time.Duration(len(t.nodes)),
	})
	if err != nil {
		return false, errors.Join(err, t.afterFailedApply(ctx))
	}
	t.markCommitted()
	return false, verify(ctx, t.api, task, earlier, unfailed(t.changes))
}

func (t *transaction) markCommitted() {
	for _, c := range unfailed(t.changes) {
		c.committed = true
	}
}

// stage does all that comes before the apply, and returns the reloads that the nodes have run so far.
func (t *transaction) stage(ctx context.Context) (earlier []reloadHistory, err error) {
	mayBreak := slices.ContainsFunc(t.changes, func(c *change) bool { return c.breakLock })
	if err := t.lock.acquire(ctx, mayBreak); err != nil {
		return nil, err
	}
	if err := t.awaitForeignEdits(ctx); err != nil {
		return nil, err
	}
	for _, c := range unfailed(t.changes) {
		if c.err = t.admit(c); c.err != nil {
			continue
		}
		t.touched = append(t.touched, c)
		err := c.stageWanted(ctx, t.lock.token)
		if pve.IsOutcomeUnknown(err) || pve.IsUnreachable(err) {
			return nil, err
		}
		c.err = err
	}
	if len(unfailed(t.changes)) == 0 {
		return nil, nil
	}
	readHistories := func() (err error) {
		earlier, err = pve.Collect(t.nodes, func(node string) ([]reloadHistory, error) { return readHistory(ctx, t.api, node) })
		return err
	}
	err = pve.Parallel(readHistories, func() error { return t.confirm(ctx) })
	return earlier, err
}

// admit says why a change may not be staged, if it may not.
func (t *transaction) admit(c *change) error {
	switch {
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	case len(t.foreign) > 0 && !c.applyStaged:
		return foreignEditsError(t.foreign)
	case c.before == nil && c.found != nil && !c.isWanted(c.found):
		return fmt.Errorf("someone has staged another %s; apply and import it, or delete it under Datacenter > SDN", c)
	}
	return nil
}

// awaitForeignEdits finds other people's staged edits, after giving them a moment to go.
// An edit that is just what a change wants is left from a killed run, and is ours.
func (t *transaction) awaitForeignEdits(ctx context.Context) error {
	patient := slices.ContainsFunc(t.changes, func(c *change) bool { return !c.applyStaged })
	look := func(ctx context.Context) (bool, string, error) {
		var ours, staged []string
		err := pve.Parallel(
			func() (err error) { ours, err = t.findOwnEdits(ctx); return err },
			func() (err error) { staged, err = stagedEdits(ctx, t.api, t.nodes, t.lock.clean); return err },
		)
		if err != nil {
			return false, "", err
		}
		t.foreign, t.looked = without(staged, ours), true
		return len(t.foreign) == 0 || !patient, strings.Join(t.foreign, ", "), nil
	}
	// The wait goes on through errors, which must not pass for a look that found nothing.
	if free, _, err := look(ctx); free || err != nil {
		return err
	}
	err := pve.Await(ctx, pve.Wait{What: "other people's staged changes to be applied", Timeout: stagedTimeout, Poll: look})
	if pve.IsWaitTimeout(err) {
		// The last look was cut short.
		_, _, err = look(ctx)
	}
	return err
}

// findOwnEdits notes what is staged for each change, and names those that are staged already as they are wanted.
func (t *transaction) findOwnEdits(ctx context.Context) ([]string, error) {
	return pve.Collect(unfailed(t.changes), func(c *change) (names []string, err error) {
		if c.found, err = readStaged(ctx, c.Object); c.isWanted(c.found) {
			names = []string{c.String()}
		}
		return names, err
	})
}

// confirm is the last look before the apply, as nothing locks the nodes' networks, nor on version 8 the SDN.
func (t *transaction) confirm(ctx context.Context) error {
	staged, err := stagedEdits(ctx, t.api, t.nodes, t.lock.token != "")
	if err != nil {
		return err
	}
	known := slices.Clone(t.foreign)
	for _, c := range t.touched {
		known = append(known, c.String())
	}
	changes := unfailed(t.changes)
	switch {
	case !slices.ContainsFunc(changes, func(c *change) bool { return c.ctx.Err() == nil }):
		return changes[0].ctx.Err()
	case len(without(staged, known)) > 0 && slices.ContainsFunc(changes, func(c *change) bool { return !c.applyStaged }):
		return errConcurrentEdit
	}
	return nil
}

// afterFailedApply cleans up. The request commits before it starts its task, so an error does not say that nothing happened.
func (t *transaction) afterFailedApply(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	for _, c := range unfailed(t.changes) {
		if c.same(c.before, c.after) {
			continue
		}
		running, err := find(ctx, c.Object, pve.Params{"running": true})
		if err == nil && !c.reached(running, c.after) {
			return t.undo(ctx)
		}
		if err != nil {
			t.markCommitted()
			return errors.Join(fmt.Errorf("the change may be applied, or still be staged: %w", err), t.lock.release(ctx, false))
		}
		break
	}
	t.markCommitted()
	return t.lock.release(ctx, false)
}

// undo unstages our edits and releases the lock. They are reversed one by one, because version 8 has no rollback,
// and on 9 it spares nobody's edits and leaves the IPAM as the edits made it.
func (t *transaction) undo(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	var failures []error
	for _, c := range slices.Backward(t.touched) {
		target := c.found
		if c.isWanted(c.found) {
			target = c.before
		}
		if err := c.stage(ctx, t.lock.token, target); err != nil {
			failures = append(failures, err)
		}
	}
	// The rollback also catches a request that arrived after we had given up on it.
	rollBack := t.lock.token != "" && t.lock.clean && t.looked && len(t.foreign) == 0 && len(t.touched) > 0
	if err := t.lock.release(ctx, rollBack); err != nil || rollBack || len(failures) == 0 {
		return err
	}
	return fmt.Errorf("edits may still be staged; look under Datacenter > SDN: %w", errors.Join(failures...))
}

func without(names, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}
