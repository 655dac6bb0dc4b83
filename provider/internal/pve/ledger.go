package pve

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// ledger knows which tasks already have an owner, and which requests are still waiting to learn theirs.
type ledger struct {
	mu      sync.Mutex
	claimed map[string]bool
	open    map[*submission]bool
}

type submission struct {
	hint     TaskHint
	at       time.Time
	answered chan struct{}
}

func (l *ledger) begin(hint *TaskHint) *submission {
	s := &submission{at: time.Now(), answered: make(chan struct{})}
	if hint != nil {
		s.hint = *hint
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil {
		l.open = map[*submission]bool{}
	}
	l.open[s] = true
	return s
}

// end records the answer. A submission whose answer was lost stays open until close.
func (l *ledger) end(s *submission, upid string, lost bool) {
	if upid != "" {
		l.claim(upid)
	}
	if !lost {
		l.close(s)
	}
	close(s.answered)
}

func (l *ledger) close(s *submission) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, s)
}

func (l *ledger) claim(upid string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.claimed == nil {
		l.claimed = map[string]bool{}
	}
	l.claimed[upid] = true
}

func (l *ledger) isClaimed(upid string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.claimed[upid]
}

// rivals are the other open submissions whose task would look the same.
func (l *ledger) rivals(s *submission) []*submission {
	l.mu.Lock()
	defer l.mu.Unlock()
	var rivals []*submission
	for other := range l.open {
		if other != s && other.hint == s.hint {
			rivals = append(rivals, other)
		}
	}
	return rivals
}

// awaitRivals lets the rivals claim their own tasks first.
func (l *ledger) awaitRivals(ctx context.Context, s *submission) error {
	for _, rival := range l.rivals(s) {
		select {
		case <-rival.answered:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// serverClock follows the server's time through Date headers, as this machine's clock may be far off.
type serverClock struct {
	mu     sync.Mutex
	known  bool
	offset time.Duration
}

func (k *serverClock) observe(date string) {
	stamp, err := http.ParseTime(date)
	if err != nil {
		return
	}
	// A Date is truncated and stale by the time it arrives, so the largest offset is the closest, unless a clock was set.
	offset := time.Until(stamp)
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.known || offset > k.offset || offset < k.offset-5*time.Second {
		k.known, k.offset = true, offset
	}
}

// at is the server's time at the local time t, never later than the truth.
func (k *serverClock) at(t time.Time) time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	return t.Add(k.offset)
}
