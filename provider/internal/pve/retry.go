package pve

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"time"
)

// obstacle is a reason for failure that passes by itself.
type obstacle int

const (
	obstacleNone obstacle = iota
	obstacleUnreachable
	obstacleFileLock  // Proxmox waited for a lock and gave up
	obstacleGuestLock // the guest's config has a lock key
	obstacleQuorum
	obstacleNoWorker
)

const (
	backupLockFactor = 12 // a backup holds its guest far longer than any other lock
	noWorkerTimeout  = 15 * time.Second
	minTries         = 3
)

var guestLock = regexp.MustCompile(`(?:VM|CT)(?: \d+)? is locked \(([\w-]+)\)`)

func obstacleOf(err error) obstacle {
	e := asError(err)
	switch {
	case e == nil:
		return obstacleNone
	case e.fault == faultConnection || e.fault == faultGateway || e.hopFailed():
		return obstacleUnreachable
	case e.fault != faultNone:
		return obstacleNone
	case Mentions(e, "no quorum"):
		return obstacleQuorum
	case Mentions(e, "got lock request timeout") || Mentions(e, "can't lock file") && Mentions(e, "got timeout"):
		return obstacleFileLock
	case Mentions(e, "got no worker upid"):
		return obstacleNoWorker
	case !slices.Contains([]string{"", "suspended", "mounted"}, lockName(e)):
		return obstacleGuestLock
	}
	return obstacleNone
}

func lockName(e *Error) string {
	if match := guestLock.FindStringSubmatch(e.text()); match != nil {
		return match[1]
	}
	return ""
}

// retrier is the whole retry policy for one read or write.
type retrier struct {
	client *Client
	node   string
	what   string

	obstacle obstacle
	since    time.Time
	tries    int
	total    int
}

// pause waits before the next try, or returns the error to give up with.
func (r *retrier) pause(ctx context.Context, err error) error {
	met := obstacleOf(err)
	if met == obstacleNone || ctx.Err() != nil {
		return err
	}
	if met != r.obstacle {
		r.obstacle, r.since, r.tries = met, time.Now(), 0
	}
	r.tries++
	r.total++
	e := asError(err)
	if r.exhausted(ctx, e) {
		return r.giveUp(e)
	}
	if r.what != "" {
		Report(ctx).Status(fmt.Sprintf("%s: waiting to try again: %s", r.what, e.Reason))
	}
	if sleep(ctx, backoff(r.tries)) != nil {
		stopped := *e
		stopped.cause = ctx.Err()
		stopped.Advice = fmt.Sprintf("Stopped retrying after %s: %v.", time.Since(r.since).Round(time.Second), ctx.Err())
		return &stopped
	}
	return nil
}

func (r *retrier) exhausted(ctx context.Context, e *Error) bool {
	const maxTries = 2000 // ends a run of alternating obstacles
	c, waited := r.client, time.Since(r.since)
	if r.total > maxTries {
		return true
	}
	timeout := c.timeouts.Lock
	switch r.obstacle {
	case obstacleUnreachable:
		if e.hopFailed() && (c.down.has(r.node) || r.tries > 1 && c.nodeOffline(ctx, r.node)) {
			return true
		}
		if e.fault == faultConnection && !c.accepted.Load() {
			return r.tries >= minTries // a wrong address is likelier than a restart
		}
		return r.tries > 1 && waited >= c.timeouts.Unreachable
	case obstacleQuorum:
		timeout = c.timeouts.Quorum
	case obstacleNoWorker:
		timeout = noWorkerTimeout
	case obstacleGuestLock:
		if lockName(e) == "backup" {
			timeout *= backupLockFactor
		}
	case obstacleNone, obstacleFileLock:
	}
	return r.tries >= minTries && waited >= timeout
}

func (r *retrier) giveUp(e *Error) error {
	advice := fmt.Sprintf("Gave up after %d tries in %s.", r.tries, time.Since(r.since).Round(time.Second))
	switch r.obstacle {
	case obstacleUnreachable:
		if e.Status == statusHopRefused {
			r.client.down.mark(r.node)
		}
		return e
	case obstacleGuestLock:
		advice += " If no task is working on the guest, the lock is stale: clear it on the node with `qm unlock <vmid>` or `pct unlock <vmid>`."
	case obstacleFileLock:
		advice += " Another task holds the lock; see the node's task list."
	case obstacleQuorum:
		advice += " Too few nodes see each other; check `pvecm status`."
	case obstacleNone, obstacleNoWorker:
	}
	return withAdvice(e, advice)
}

// backoff doubles from 50 ms to 2 s, with jitter so that callers who met at a lock do not meet again.
func backoff(tries int) time.Duration {
	step := min(50*time.Millisecond<<min(tries-1, 6), 2*time.Second)
	return step/2 + rand.N(step/2)
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return nil
	}
}
