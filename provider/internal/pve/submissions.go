package pve

import (
	"context"
	"sync"
	"time"
)

// submissions tracks the writes that await an answer and the tasks already matched to a write,
// so that a write whose answer was lost can find its own task.
type submissions struct {
	mu      sync.Mutex
	claimed map[string]bool
	open    map[*submission]bool
}

type submission struct {
	hint     TaskHint
	at       time.Time
	answered chan struct{}
}

func (t *submissions) begin(hint *TaskHint) *submission {
	s := &submission{at: time.Now(), answered: make(chan struct{})}
	if hint != nil {
		s.hint = *hint
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil {
		t.open = map[*submission]bool{}
	}
	t.open[s] = true
	return s
}

// end records the answer. A submission whose answer was lost stays open until close.
func (t *submissions) end(s *submission, upid string, lost bool) {
	if upid != "" {
		t.claim(upid)
	}
	if !lost {
		t.close(s)
	}
	close(s.answered)
}

func (t *submissions) close(s *submission) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.open, s)
}

func (t *submissions) claim(upid string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.claimed == nil {
		t.claimed = map[string]bool{}
	}
	t.claimed[upid] = true
}

func (t *submissions) isClaimed(upid string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.claimed[upid]
}

// similar returns the other open submissions whose task would look the same.
func (t *submissions) similar(s *submission) []*submission {
	t.mu.Lock()
	defer t.mu.Unlock()
	var found []*submission
	for other := range t.open {
		if other != s && other.hint == s.hint {
			found = append(found, other)
		}
	}
	return found
}

// awaitSimilar lets similar submissions claim their own tasks first.
func (t *submissions) awaitSimilar(ctx context.Context, s *submission) error {
	for _, other := range t.similar(s) {
		select {
		case <-other.answered:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
