package network

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// A reload takes seconds and disturbs traffic, so a transaction waits until changes stop arriving.
const (
	quietPeriod = 200 * time.Millisecond
	maxGather   = 3 * time.Second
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

// queues holds the waiting tickets of each node that has a worker.
type queues struct {
	mutex   sync.Mutex
	waiting map[string][]*ticket
}

// submit makes a change live, after or together with the node's other changes.
func submit(ctx context.Context, cl *cluster.Cluster, c change) outcome {
	q, t := cluster.Local[queues](cl), &ticket{change: c, ctx: ctx, done: make(chan outcome, 1)}
	pve.Report(ctx).Status("changing the network of " + c.node)
	if q.add(t) {
		go q.work(cl.API, c.node)
	}
	select {
	case result := <-t.done:
		return result
	case <-ctx.Done():
	}
	if q.withdraw(t) {
		return outcome{err: ctx.Err()}
	}
	return <-t.done
}

func (q *queues) add(t *ticket) (needsWorker bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.waiting == nil {
		q.waiting = map[string][]*ticket{}
	}
	waiting, hasWorker := q.waiting[t.node]
	q.waiting[t.node] = append(waiting, t)
	return !hasWorker
}

func (q *queues) withdraw(t *ticket) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	index := slices.Index(q.waiting[t.node], t)
	if index >= 0 {
		q.waiting[t.node] = slices.Delete(q.waiting[t.node], index, index+1)
	}
	return index >= 0
}

func (q *queues) work(api *pve.Client, node string) {
	for tickets := q.gather(node); len(tickets) > 0; tickets = q.gather(node) {
		(&transaction{api: api, node: node, tickets: tickets}).run()
	}
}

// gather takes the node's tickets once they stop arriving. If there are none, the worker retires.
func (q *queues) gather(node string) []*ticket {
	for seen, deadline := 0, time.Now().Add(maxGather); ; time.Sleep(quietPeriod) {
		q.mutex.Lock()
		waiting := q.waiting[node]
		settled := len(waiting) <= seen || time.Now().After(deadline)
		if len(waiting) == 0 {
			delete(q.waiting, node)
		} else if settled {
			q.waiting[node] = nil
		}
		q.mutex.Unlock()
		if settled {
			return waiting
		}
		seen = len(waiting)
	}
}
