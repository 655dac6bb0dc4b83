package pve

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
)

// Query is a read that all callers of a client share, until its answer is too old or the client writes.
// Failures are not kept. Callers must not change the value that they get.
type Query[T any] struct {
	// Key tells queries apart. Two with the same key must read the same thing.
	Key    string
	MaxAge time.Duration
	// OutdatedBy lists the API's top-level paths, such as "/storage", whose writes may change the answer.
	// If it is empty, every write may.
	OutdatedBy []string
	Read       func(context.Context) (T, error)
}

// RowsQuery is the query for a listing. Those with the same path, parameters and outdatedBy share their answers.
func (c *Client) RowsQuery(path string, params Params, maxAge time.Duration, outdatedBy ...string) Query[[]Values] {
	return Query[[]Values]{
		Key: fmt.Sprint("rows of ", path, params, outdatedBy), MaxAge: maxAge, OutdatedBy: outdatedBy,
		Read: func(ctx context.Context) (rows []Values, err error) {
			err = c.Get(ctx, path, params, &rows)
			return rows, err
		},
	}
}

// Get returns the kept answer, or reads.
func (q Query[T]) Get(ctx context.Context, c *Client) (T, error) {
	return q.memo(c).Get(ctx, q.MaxAge, q.Read)
}

// Fresh returns the answer to a read that began after this call.
func (q Query[T]) Fresh(ctx context.Context, c *Client) (T, error) {
	return q.memo(c).Fresh(ctx, q.Read)
}

// Prefetch begins the read and does not wait for it.
func (q Query[T]) Prefetch(ctx context.Context, c *Client) { q.memo(c).Prefetch(ctx, q.MaxAge, q.Read) }

func (q Query[T]) memo(c *Client) *Memo[T] {
	cache := &c.cache
	cache.mu.Lock()
	defer cache.mu.Unlock()
	writes := c.Writes()
	if len(q.OutdatedBy) > 0 {
		writes = 0
		for _, path := range q.OutdatedBy {
			writes += cache.writes[path]
		}
	}
	entry, found := cache.entries[q.Key]
	if !found {
		entry.memo = new(Memo[T])
	}
	memo := entry.memo.(*Memo[T])
	if entry.writes != writes {
		memo.Forget()
	}
	cache.entries[q.Key] = cacheEntry{memo: memo, writes: writes}
	return memo
}

type cache struct {
	mu      sync.Mutex
	entries map[string]cacheEntry
	writes  map[string]uint64 // by top-level path
}

type cacheEntry struct {
	memo   any
	writes uint64
}

func (c *cache) noteWrite(path string) {
	top, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writes["/"+top]++
}
