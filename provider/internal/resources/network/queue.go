package network

import (
	"context"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// outcome is what became of a change.
type outcome struct {
	before, after interfaces
	err           error
	// uncertain is set with err when the change may be in effect all the same.
	uncertain bool
}

// ticket is a change and the resource call that waits for it.
type ticket struct {
	change
	ctx  context.Context
	done chan outcome
	// before is the network when the change was first planned.
	before interfaces
}

// submit makes a change live, after or together with the node's other changes.
func submit(ctx context.Context, cl *cluster.Cluster, c change) outcome {
	q, t := cluster.Local[cluster.Queue[*ticket]](cl), &ticket{change: c, ctx: ctx, done: make(chan outcome, 1)}
	pve.Report(ctx).Status("changing the network of " + c.node)
	if q.Add(c.node, t) {
		go work(q, cl.API, c.node)
	}
	select {
	case result := <-t.done:
		return result
	case <-ctx.Done():
	}
	if q.Withdraw(c.node, t) {
		return outcome{err: ctx.Err()}
	}
	return <-t.done
}

func work(q *cluster.Queue[*ticket], api *pve.Client, node string) {
	for tickets := q.Gather(node); len(tickets) > 0; tickets = q.Gather(node) {
		(&transaction{api: api, node: node, tickets: tickets}).run()
	}
}

// Lock keeps this provider from staging or reloading anything on a node until unlock is called.
func Lock(ctx context.Context, api *pve.Client, node string) (unlock func(), err error) {
	return api.Lock(ctx, "the network of "+node)
}

// Interfaces names a node's interfaces, and those with staged edits, which any reload would make live.
func Interfaces(ctx context.Context, api *pve.Client, node string) (all, staged []string, err error) {
	now, err := read(ctx, api, node, nil)
	return now.interfaces.names(), now.staged, err
}
