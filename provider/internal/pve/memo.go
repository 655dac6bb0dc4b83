package pve

import (
	"context"
	"sync"
	"time"
)

// Memo shares one read among concurrent callers and remembers its result. Failures are not remembered.
// The zero value is ready to use. Callers must not change the value that they get.
type Memo[T any] struct {
	mu     sync.Mutex
	latest *memoRead[T]
	queued *memoRead[T] // begins when latest has ended
}

type memoRead[T any] struct {
	done     chan struct{}
	value    T
	err      error
	ended    time.Time // zero while in memoRead
	outdated bool
}

// Get returns a result that is at most maxAge old, joining a read in memoRead if there is one.
func (m *Memo[T]) Get(ctx context.Context, maxAge time.Duration, read func(context.Context) (T, error)) (T, error) {
	return m.join(ctx, maxAge, read).wait(ctx)
}

// Prefetch begins the read that Get would make, and does not wait for it.
func (m *Memo[T]) Prefetch(ctx context.Context, maxAge time.Duration, read func(context.Context) (T, error)) {
	m.join(ctx, maxAge, read)
}

func (m *Memo[T]) join(ctx context.Context, maxAge time.Duration, read func(context.Context) (T, error)) *memoRead[T] {
	return m.start(ctx, read, func(f *memoRead[T]) bool {
		return !f.outdated && (f.ended.IsZero() || f.err == nil && time.Since(f.ended) < maxAge)
	})
}

// Fresh returns the result of a read that began after this call.
func (m *Memo[T]) Fresh(ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	return m.start(ctx, read, func(*memoRead[T]) bool { return false }).wait(ctx)
}

// Forget makes later callers read again.
func (m *Memo[T]) Forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.latest != nil {
		m.latest.outdated = true
	}
}

// start returns the latest read if it is usable, and else the next one.
func (m *Memo[T]) start(ctx context.Context, read func(context.Context) (T, error), usable func(*memoRead[T]) bool) *memoRead[T] {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.latest
	if f == nil || !usable(f) {
		if m.queued == nil {
			m.queued = &memoRead[T]{done: make(chan struct{})}
			// The read outlives a caller that gives up, as others may be waiting for it.
			go m.load(context.WithoutCancel(ctx), m.latest, m.queued, read)
		}
		f = m.queued
	}
	return f
}

func (f *memoRead[T]) wait(ctx context.Context) (T, error) {
	select {
	case <-f.done:
		return f.value, f.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

func (m *Memo[T]) load(ctx context.Context, previous, f *memoRead[T], read func(context.Context) (T, error)) {
	if previous != nil {
		<-previous.done
	}
	m.mu.Lock()
	m.latest, m.queued = f, nil
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		f.ended = time.Now()
		m.mu.Unlock()
		close(f.done)
	}()
	defer Recover(&f.err)
	f.value, f.err = read(ctx)
}
