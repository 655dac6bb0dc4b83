package pve

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// Limit bounds how many calls work on one thing at once.
type Limit struct {
	rank        int // limits are taken in one order, so that calls cannot deadlock
	key         string
	start, most int
	storage     string
}

const (
	rankLock = iota
	rankExclusive
	rankStorage
	rankNode
)

// Exclusive lets one call at a time hold the key.
func Exclusive(key string) Limit { return Limit{rank: rankExclusive, key: key, start: 1, most: 1} }

// NodeLimit bounds the heavy tasks on a node.
func NodeLimit(node string) Limit {
	return Limit{rank: rankNode, key: "node " + node, start: 64, most: 64}
}

// StorageLimit bounds the tasks that allocate or free volumes. They queue on a lock for at most ten seconds, and a shared
// storage's lock is cluster-wide and slow. The bound grows while tasks succeed and halves when one times out on the lock.
func StorageLimit(node, storage string, shared bool) Limit {
	if shared {
		return Limit{rank: rankStorage, key: "storage " + storage, start: 12, most: 32, storage: storage}
	}
	return Limit{rank: rankStorage, key: "storage " + storage + " on " + node, start: 64, most: 64, storage: storage}
}

// Cautious is a storage's limit for calls that cannot recover from a timeout on its lock.
func (l Limit) Cautious() Limit {
	l.start, l.most = 8, 8
	return l
}

type limiter struct {
	mu         sync.Mutex
	semaphores map[Limit]*semaphore
}

// semaphore is a first-come, first-served semaphore whose size can change.
type semaphore struct {
	size, holders int
	maxSize       int
	reductions    int
	queue         []chan struct{}
}

// permit is one holder's share of a semaphore.
type permit struct {
	limit      Limit
	semaphore  *semaphore
	reductions int
}

func (l *limiter) acquire(ctx context.Context, what string, limits []Limit) ([]permit, error) {
	limits = slices.Clone(limits)
	slices.SortFunc(limits, func(a, b Limit) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.key, b.key)) })
	var permits []permit
	for _, limit := range slices.Compact(limits) {
		if limit.start == 0 {
			continue
		}
		p, err := l.enter(ctx, what, limit)
		if err != nil {
			l.release(permits, err)
			return nil, err
		}
		permits = append(permits, p)
	}
	return permits, nil
}

func (l *limiter) enter(ctx context.Context, what string, limit Limit) (permit, error) {
	turn := make(chan struct{})
	l.mu.Lock()
	if l.semaphores == nil {
		l.semaphores = map[Limit]*semaphore{}
	}
	sem := l.semaphores[limit]
	if sem == nil {
		sem = &semaphore{size: limit.start, maxSize: limit.most}
		l.semaphores[limit] = sem
	}
	sem.queue = append(sem.queue, turn)
	sem.admit()
	queued := len(sem.queue) > 0
	l.mu.Unlock()

	if queued {
		Report(ctx).Status(what + ": queued for " + limit.key)
	}
	select {
	case <-turn:
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(sem.queue, turn); i >= 0 {
		sem.queue = slices.Delete(sem.queue, i, i+1)
		return permit{}, ctx.Err()
	}
	return permit{limit: limit, semaphore: sem, reductions: sem.reductions}, nil
}

func (sem *semaphore) admit() {
	for len(sem.queue) > 0 && sem.holders < sem.size {
		sem.holders++
		close(sem.queue[0])
		sem.queue = sem.queue[1:]
	}
}

func (sem *semaphore) reduce() {
	sem.maxSize = max(sem.size*3/4, 2)
	sem.size = max(sem.size/2, 2)
	sem.reductions++
}

// reduceStorageLimits lowers the storages' limits after a task that timed out on a lock but still succeeded.
func (l *limiter) reduceStorageLimits(limits []Limit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, limit := range limits {
		// More holders than the size means that this burst has already reduced it.
		if sem := l.semaphores[limit]; sem != nil && limit.rank == rankStorage && sem.holders <= sem.size {
			sem.reduce()
		}
	}
}

// anyLockTimedOut reports whether any storage's lock has timed out.
func (l *limiter) anyLockTimedOut() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, sem := range l.semaphores {
		if sem.reductions > 0 {
			return true
		}
	}
	return false
}

func (l *limiter) release(permits []permit, outcome error) {
	lockTimedOut := obstacleOf(outcome) == obstacleFileLock && Mentions(outcome, "storage")
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range permits {
		sem := p.semaphore
		switch {
		case p.limit.rank != rankStorage || p.reductions != sem.reductions:
			// Calls admitted before the last reduction say nothing about the present size.
		case lockTimedOut:
			sem.reduce()
		case outcome == nil && len(sem.queue) > 0:
			sem.size = min(sem.size+1, sem.maxSize)
		}
		sem.holders--
		sem.admit()
	}
}
