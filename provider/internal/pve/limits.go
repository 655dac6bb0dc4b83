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
// storage's lock is cluster-wide and slow. The bound widens while tasks succeed and halves when one times out on the lock.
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
	mu    sync.Mutex
	gates map[Limit]*gate
}

type gate struct {
	width, inside int
	ceiling       int
	narrowings    int
	queue         []chan struct{}
}

// pass is a place inside a gate.
type pass struct {
	limit      Limit
	gate       *gate
	narrowings int
}

func (l *limiter) acquire(ctx context.Context, what string, limits []Limit) ([]pass, error) {
	limits = slices.Clone(limits)
	slices.SortFunc(limits, func(a, b Limit) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.key, b.key)) })
	var passes []pass
	for _, limit := range slices.Compact(limits) {
		if limit.start == 0 {
			continue
		}
		p, err := l.enter(ctx, what, limit)
		if err != nil {
			l.release(passes, err)
			return nil, err
		}
		passes = append(passes, p)
	}
	return passes, nil
}

func (l *limiter) enter(ctx context.Context, what string, limit Limit) (pass, error) {
	turn := make(chan struct{})
	l.mu.Lock()
	if l.gates == nil {
		l.gates = map[Limit]*gate{}
	}
	g := l.gates[limit]
	if g == nil {
		g = &gate{width: limit.start, ceiling: limit.most}
		l.gates[limit] = g
	}
	g.queue = append(g.queue, turn)
	g.admit()
	queued := len(g.queue) > 0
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
	if i := slices.Index(g.queue, turn); i >= 0 {
		g.queue = slices.Delete(g.queue, i, i+1)
		return pass{}, ctx.Err()
	}
	return pass{limit: limit, gate: g, narrowings: g.narrowings}, nil
}

func (g *gate) admit() {
	for len(g.queue) > 0 && g.inside < g.width {
		g.inside++
		close(g.queue[0])
		g.queue = g.queue[1:]
	}
}

func (g *gate) narrow() {
	g.ceiling = max(g.width*3/4, 2)
	g.width = max(g.width/2, 2)
	g.narrowings++
}

// starve narrows the storages' gates for a task that timed out on a lock and succeeded all the same.
func (l *limiter) starve(limits []Limit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, limit := range limits {
		// A gate with more inside than its width has just been narrowed for the same burst.
		if g := l.gates[limit]; g != nil && limit.rank == rankStorage && g.inside <= g.width {
			g.narrow()
		}
	}
}

// hasStarved reports whether any storage's lock has timed out.
func (l *limiter) hasStarved() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, g := range l.gates {
		if g.narrowings > 0 {
			return true
		}
	}
	return false
}

func (l *limiter) release(passes []pass, outcome error) {
	starved := obstacleOf(outcome) == obstacleFileLock && Mentions(outcome, "storage")
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range passes {
		g := p.gate
		switch {
		case p.limit.rank != rankStorage || p.narrowings != g.narrowings:
			// Calls admitted before the last narrowing say nothing about the present width.
		case starved:
			g.narrow()
		case outcome == nil && len(g.queue) > 0:
			g.width = min(g.width+1, g.ceiling)
		}
		g.inside--
		g.admit()
	}
}
