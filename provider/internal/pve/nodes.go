package pve

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// A request to a dead node can hang for 30 s. After this long, the cluster is asked whether the node is up.
	checkNodeAfter = 3 * time.Second
	rememberDown   = 5 * time.Second
)

var errNodeOffline = errors.New("node offline")

// nodeOf returns the node that serves an API path, or "".
func nodeOf(path string) string {
	rest, ok := strings.CutPrefix(path, "/nodes/")
	if !ok {
		return ""
	}
	node, _, _ := strings.Cut(rest, "/")
	return node
}

// downNodes remembers nodes that retries did not reach, so that the next callers try only once.
type downNodes struct{ since sync.Map }

func (d *downNodes) mark(node string) {
	if node != "" && !d.has(node) {
		d.since.Store(node, time.Now())
	}
}

func (d *downNodes) clear(node string) { d.since.Delete(node) }

func (d *downNodes) has(node string) bool {
	value, _ := d.since.Load(node)
	since, ok := value.(time.Time)
	return ok && time.Since(since) < rememberDown
}

// nodeOffline asks the cluster. Not knowing counts as online.
func (c *Client) nodeOffline(ctx context.Context, node string) bool {
	if node == "" {
		return false
	}
	nodes, err := c.shared.nodes.Get(ctx, time.Second, c.readNodes)
	return err == nil && slices.ContainsFunc(nodes, func(n Node) bool { return n.Name == node && n.Status == "offline" })
}

// abortIfNodeOffline watches a slow request until stop is called.
func (c *Client) abortIfNodeOffline(ctx context.Context, node string, abort context.CancelCauseFunc) (stop func() bool) {
	if node == "" {
		return func() bool { return false }
	}
	return time.AfterFunc(min(checkNodeAfter, c.timeouts.Unreachable), func() {
		for !c.nodeOffline(ctx, node) {
			if sleep(ctx, checkNodeAfter) != nil {
				return
			}
		}
		abort(errNodeOffline)
	}).Stop
}
