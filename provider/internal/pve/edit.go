package pve

import (
	"context"
	"errors"
	"fmt"
)

// maxEditTries bounds the retries of an edit that other clients keep outdating.
const maxEditTries = 20

// ErrOutdated has [Client.Edit] start over, for an edit that sees by itself that someone else has written.
var ErrOutdated = errors.New("the config is not as this edit left it")

// SDNChanges is the key of the [Client.Lock] that is held while changes of the SDN are queued or being applied.
const SDNChanges = "the changes of the SDN"

// Lock lets one caller of this client at a time hold the key, which progress messages show.
// It is not reentrant, and is separate from an [Exclusive] limit with the same key.
func (c *Client) Lock(ctx context.Context, key string) (unlock func(), err error) {
	permits, err := c.limits.acquire(ctx, "waiting", []Limit{{rank: rankLock, key: key, start: 1, most: 1}})
	if err != nil {
		return nil, err
	}
	return func() { c.limits.release(permits, nil) }, nil
}

// Edit runs edit, which reads a config and then writes with the digest that it read. It runs edit again if the
// digest has gone stale. The key names what the digest covers, and is locked so that our own edits do not collide.
func (c *Client) Edit(ctx context.Context, key string, edit func() error) error {
	unlock, err := c.Lock(ctx, key)
	if err != nil {
		return err
	}
	defer unlock()
	for range maxEditTries {
		if err = edit(); !IsDigestMismatch(err) && !errors.Is(err, ErrOutdated) {
			return err
		}
	}
	return fmt.Errorf("%w\nSomething else changed %s during each of %d tries; run again once it has stopped", err, key, maxEditTries)
}
