package storage

import (
	"context"
	"sync"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
)

// claims records which resources of the running program manage which volume.
//
// When a resource is renamed or replaced by force, the engine creates the new one first and deletes the old one last,
// perhaps in a later run. By then it has called Create or Diff for the new one in this process. Both add a claim,
// and the old resource's Delete leaves a claimed volume in place.
type claims struct {
	mu   sync.Mutex
	held map[string]claim // by fingerprint
}

// addClaim does nothing while the provider's config is unknown, as nothing is deleted then.
func addClaim(ctx context.Context, held claim) {
	if c, err := cluster.From(ctx); err == nil {
		cluster.Local[claims](c).add(held)
	}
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
