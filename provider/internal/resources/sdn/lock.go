package sdn

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	lockPath = root + "/lock"
	// The lock is held only while edits are staged, which takes seconds.
	lockTimeout = 30 * time.Second
	lockedText  = "invalid lock token"
	forceAdvice = "free it with `pvesh delete /cluster/sdn/lock --force 1` on a node, or set breakLock"
)

// lock is the SDN's lock on version 9. It never expires and names no owner. On version 8 it is never held.
type lock struct {
	api   *pve.Client
	token string
	// clean is Proxmox's word that no zone, vnet, subnet or controller was staged when the lock was taken.
	clean bool
}

func (l *lock) acquire(ctx context.Context, mayBreak bool) error {
	version, err := l.api.Version(ctx)
	if err != nil || !version.AtLeast(9, 0) {
		return err
	}
	wait := pve.Wait{
		What: "the SDN's lock", Timeout: lockTimeout,
		Advice: "The lock never expires. If no other run or tool is changing the SDN, it was left by one that crashed: " + forceAdvice + ".",
		// A request that the wait's end cut short could take the lock and lose its token.
		Poll: func(context.Context) (bool, string, error) {
			err := l.try(ctx)
			if pve.Mentions(err, lockedText) {
				return false, "someone else holds it", nil
			}
			return l.token != "", "", err
		},
	}
	if taken, _, err := wait.Poll(ctx); taken || err != nil {
		return err
	}
	if err = pve.Await(ctx, wait); !mayBreak || !pve.IsWaitTimeout(err) {
		return err
	}
	pve.Report(ctx).Warn("taking the SDN's lock away from its holder, as breakLock is set")
	if err := l.free(ctx, pve.Params{"force": true}); err != nil {
		return err
	}
	return pve.Await(ctx, wait)
}

// try asks for the lock once. Without an error and a token, it may be asked for again.
func (l *lock) try(ctx context.Context) error {
	// Releasing without a token changes nothing, and fails if anybody holds the lock.
	if err := l.free(ctx, nil); err != nil {
		return err
	}
	take := func(params pve.Params) error {
		return l.api.Run(ctx, pve.Call{Method: http.MethodPost, Path: lockPath, Params: params, Out: &l.token, What: "lock the SDN"})
	}
	err := take(nil)
	l.clean = err == nil
	if pve.Mentions(err, "pending changes") {
		err = take(pve.Params{"allow-pending": true})
	}
	if !pve.IsOutcomeUnknown(err) {
		return err
	}
	// The lock was free a moment ago, so if it is held now, its token was in the reply that we lost.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	if err = l.free(ctx, nil); pve.Mentions(err, lockedText) {
		err = l.free(ctx, pve.Params{"force": true})
	}
	return stillLocked(err)
}

func (l *lock) free(ctx context.Context, params pve.Params) error {
	return l.api.Run(ctx, pve.Call{
		Method: http.MethodDelete, Path: lockPath, Params: params, Repeatable: true, What: "get the SDN's lock free",
	})
}

// releasing gives the parameters that make an apply or a rollback release the lock, which by default they do not.
func (l *lock) releasing() pve.Params {
	if l.token == "" {
		return nil
	}
	return pve.Params{"lock-token": l.token, "release-lock": true}
}

// release gives the lock up, if we still have it. With rollBack, it first drops all that is staged.
func (l *lock) release(ctx context.Context, rollBack bool) error {
	if l.token == "" {
		return nil
	}
	var rollbackErr error
	params := pve.Params{"lock-token": l.token}
	if rollBack {
		// It keeps the lock, so that a repeat cannot drop what someone else has staged since.
		rollbackErr = l.api.Run(ctx, pve.Call{
			Method: http.MethodPost, Path: root + "/rollback", Params: pve.Params{"lock-token": l.token, "release-lock": false},
			Repeatable: true, What: "roll the staged SDN back",
		})
	}
	if err := l.free(ctx, params); err != nil && !pve.Mentions(err, lockedText) {
		return stillLocked(err)
	}
	return rollbackErr
}

func stillLocked(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\nThe SDN may still be locked; %s", err, forceAdvice)
}
