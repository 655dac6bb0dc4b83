package storage

import (
	"context"
	"sync"
)

// claims records which resources of the running program stand for which volume.
//
// When a resource is renamed or replaced by force, the engine makes the new one first and deletes the old one last,
// perhaps in a later run. Either way it has by then created or compared the new one in this process, and that
// leaves a claim, which the old one's Delete respects.
type claims struct {
	mu    sync.Mutex
	held  map[string]claim // by fingerprint
	turns map[string]chan struct{}
}

type claim struct {
	location
	fingerprint string
	owned       bool
}

func (c *claims) add(held claim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		c.held = map[string]claim{}
	}
	c.held[held.fingerprint] = held
}

// release drops a claim and returns another on the same volume, if there is one.
func (c *claims) release(held claim, shared bool) (successor claim, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.held, held.fingerprint)
	for _, other := range c.held {
		if other.volumeID == held.volumeID && (shared || other.node == held.node) && !successor.owned {
			successor, found = other, true
		}
	}
	return successor, found
}

// lock lets one resource at a time look at a volume and act on what it saw.
func (c *claims) lock(ctx context.Context, l location, shared bool) (unlock func(), err error) {
	if shared {
		l.node = ""
	}
	c.mu.Lock()
	if c.turns == nil {
		c.turns = map[string]chan struct{}{}
	}
	turn := c.turns[l.id()]
	if turn == nil {
		turn = make(chan struct{}, 1)
		c.turns[l.id()] = turn
	}
	c.mu.Unlock()
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
