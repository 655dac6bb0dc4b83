package network

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// activate reloads the node's network and answers every ticket.
func (t *transaction) activate(ctx context.Context) {
	err := t.reload(ctx)
	switch {
	case err == nil:
		// The change is live, so failing to read it back must not lose track of it.
		now, err := t.read(ctx)
		if err == nil && t.checkReached(now.interfaces) != nil {
			err = errConcurrentEdit
		}
		t.answerAll(outcome{after: now.interfaces, err: err, uncertain: err != nil})
	case pve.IsOutcomeUnknown(err):
		// Whether the reload ran is unknown. What it has not taken must not stay staged.
		if !pve.IsUnreachable(err) {
			err = errors.Join(err, t.undo(ctx))
		}
		t.answerAll(outcome{err: err, uncertain: true})
	default:
		t.answerAll(t.rollBack(ctx, err))
	}
}

// reload rides out the loss of the connection, which a reload may cause for as long as a switch takes to forward again.
func (t *transaction) reload(ctx context.Context) error {
	path := pve.Path("nodes", t.node, "network")
	call := pve.Call{
		Method: http.MethodPut, Path: path, What: "reload the network of " + t.node, Timeout: reloadTimeout,
		Task: &pve.TaskHint{Node: t.node, Type: "srvreload", ID: "networking"}, Repeatable: true,
	}
	lost := t.api.Run(ctx, call)
	if !pve.IsOutcomeUnknown(lost) || !pve.IsUnreachable(lost) {
		return lost
	}
	err := pve.Await(ctx, pve.Wait{
		What: t.node + " to answer after reloading its network", Timeout: reloadTimeout,
		Advice: "If its address changed, set the provider's endpoint to the new one and run again. " +
			"Otherwise check /etc/network/interfaces on its console.",
		Poll: func(ctx context.Context) (bool, string, error) {
			return true, "", t.api.Get(ctx, path, nil, nil)
		},
	})
	if err != nil {
		return errors.Join(lost, err)
	}
	// The task's result is lost, and a second reload tells whether the file works.
	if err = t.api.Run(ctx, call); err != nil && !pve.WasAccepted(err) {
		return errors.Join(lost, err)
	}
	return err
}

// rollBack follows a failed reload. Proxmox installs the file before it tries it, and leaves it installed.
func (t *transaction) rollBack(ctx context.Context, cause error) outcome {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reloadTimeout)
	defer cancel()
	now, err := t.read(ctx)
	installed := err == nil && len(without(t.before.interfaces.changedIn(t.target), now.staged)) > 0
	if !installed || !pve.WasAccepted(cause) {
		undoErr := t.undo(ctx)
		return outcome{err: errors.Join(cause, undoErr), uncertain: pve.WasAccepted(cause) && (err != nil || undoErr != nil)}
	}
	if err = t.stageInverse(ctx, now); err == nil {
		err = t.reload(ctx)
	}
	if err == nil {
		return outcome{err: fmt.Errorf("%w\nThe previous settings are in effect again", cause)}
	}
	if now, readErr := t.read(ctx); readErr == nil && !now.dirty && pve.WasAccepted(err) && !pve.IsOutcomeUnknown(err) {
		return outcome{err: fmt.Errorf("%w\nThe previous settings are back in /etc/network/interfaces, but reloading them failed too, "+
			"so the cause lies elsewhere in that file; run `ifreload -a` on %s to see it", cause, t.node)}
	}
	return outcome{err: errors.Join(cause, fmt.Errorf("restoring the previous settings failed: %w", err), t.undo(ctx)), uncertain: true}
}
