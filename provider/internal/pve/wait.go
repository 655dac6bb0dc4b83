package pve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	defaultWait = 5 * time.Minute
	// longestOutage ends a wait that may take hours, such as a migration's, when the API has been unreachable for this long.
	longestOutage = 5 * time.Minute
)

// Wait is a named, bounded wait.
type Wait struct {
	What    string        // completes "waiting for ..."
	Advice  string        // what to check when it times out
	Timeout time.Duration // 0 means five minutes
	Poll    func(context.Context) (done bool, seen string, err error)
}

type waitTimeoutError struct {
	wait Wait
	seen string
}

func (e *waitTimeoutError) Error() string {
	message := fmt.Sprintf("timed out after %s waiting for %s%s", e.wait.Timeout, e.wait.What, lastSeen(e.seen))
	return strings.TrimSpace(message + "\n" + e.wait.Advice)
}

func lastSeen(seen string) string {
	if seen == "" {
		return ""
	}
	return "; last seen: " + seen
}

// IsWaitTimeout reports that a [Wait] ran out of time.
func IsWaitTimeout(err error) bool {
	_, ok := errors.AsType[*waitTimeoutError](err)
	return ok
}

// Await polls at once, then ever more slowly. It goes on through transient errors and stops at any other.
func Await(ctx context.Context, w Wait) error {
	w.Timeout = cmp.Or(w.Timeout, defaultWait)
	bounded, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	began := time.Now()
	reached := began
	var seen, shown string
	// However short the timeout, the first poll is completed.
	for pollCtx := ctx; ; pollCtx = bounded {
		done, state, err := w.Poll(pollCtx)
		if !IsUnreachable(err) {
			reached = time.Now()
		}
		switch {
		case err == nil && done:
			return nil
		case isOver(pollCtx):
			// A poll that was cut short saw only its own deadline, which would hide the cause.
		case err == nil:
			seen = cmp.Or(state, seen)
		case IsTransient(err) && time.Since(reached) <= longestOutage:
			seen = asError(err).Reason
		default:
			return fmt.Errorf("waiting for %s: %w", w.What, err)
		}
		if status := "waiting for " + w.What + lastSeen(seen); status != shown {
			shown = status
			Report(ctx).Status(status)
		}
		if sleep(bounded, min(max(time.Since(began)/8, 25*time.Millisecond), 2*time.Second)) == nil {
			continue
		}
		if ctx.Err() != nil {
			return fmt.Errorf("stopped waiting for %s%s: %w", w.What, lastSeen(seen), ctx.Err())
		}
		return &waitTimeoutError{wait: w, seen: seen}
	}
}

// isOver also looks at the clock, as a socket can notice the deadline before the context does.
func isOver(ctx context.Context) bool {
	deadline, bounded := ctx.Deadline()
	return ctx.Err() != nil || bounded && !time.Now().Before(deadline)
}
