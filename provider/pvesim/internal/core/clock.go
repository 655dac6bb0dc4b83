package core

import (
	"runtime"
	"time"
)

// clock is the real time plus what Advance has skipped.
type clock struct {
	skipped time.Duration
	waits   map[*wait]bool
	// starting counts the tasks that are forked and have not yet had the mutex.
	starting int
}

// wait is a sleep or a timeout that has begun, and whose owner has not yet taken the mutex again.
type wait struct {
	until time.Time
	timer *time.Timer
	// others end the wait before its time.
	others []<-chan struct{}
}

// Now is the cluster's time, by which it measures every delay and lifetime.
func (c *Cluster) Now() time.Time { return time.Now().Add(c.clock.skipped) }

// Since is the time that has passed for the cluster.
func (c *Cluster) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// beginWait returns a channel that fires after d. Like end, it needs the mutex.
func (c *Cluster) beginWait(d time.Duration, others ...<-chan struct{}) (due <-chan time.Time, end func()) {
	w := &wait{until: c.Now().Add(d), timer: time.NewTimer(d), others: others}
	c.clock.waits[w] = true
	return w.timer.C, func() {
		w.timer.Stop()
		delete(c.clock.waits, w)
	}
}

// Advance skips time. It goes from one deadline to the next, so that what follows from each happens too.
func (c *Cluster) Advance(d time.Duration) {
	for left := d; ; runtime.Gosched() {
		done := false
		c.Do(func() {
			next, resting := c.untilNextDeadline()
			if !resting {
				return
			}
			step := min(next, left)
			done, left = left == 0, left-step
			c.clock.skipped += step
			for w := range c.clock.waits {
				w.timer.Reset(w.until.Sub(c.Now()))
			}
		})
		if done {
			return
		}
	}
}

// untilNextDeadline reports false while something has been woken and has yet to run.
func (c *Cluster) untilNextDeadline() (next time.Duration, resting bool) {
	next = time.Duration(1<<63 - 1)
	for w := range c.clock.waits {
		next = min(next, w.until.Sub(c.Now()))
		for _, other := range w.others {
			select {
			case <-other:
				return 0, false
			default:
			}
		}
	}
	return next, next > 0 && c.clock.starting == 0
}
