package sdn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/network"
)

// A request cut short may still take effect after the undo, so a cancelled run gets this long to finish it.
const cancelGrace = 3 * time.Second

// check prepares a change. That may wait for a guest, which may wait for another change, so it comes before the queue.
func check(ctx context.Context, c *change) error {
	cl, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	defer cluster.Local[cluster.Queue[*change]](cl).Expect(root)()
	// The transaction finds the nodes and the version in the client's cache.
	return pve.Parallel(
		func() error { return c.store.prepare(ctx, c) },
		func() error { _, err := cl.API.Nodes(ctx); return err },
		func() error { _, err := cl.API.Version(ctx); return err },
	)
}

// enqueue makes a change live, after or together with the others.
func enqueue(ctx context.Context, c *change) error {
	cl, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	pve.Report(ctx).Status("changing the SDN")
	queue := cluster.Local[cluster.Queue[*change]](cl)
	c.done = make(chan struct{})
	if queue.Add(root, c) {
		go work(queue, cl.API)
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		if queue.Withdraw(root, c) {
			return ctx.Err()
		}
		<-c.done
	}
	return c.err
}

func work(queue *cluster.Queue[*change], api *pve.Client) {
	// Only a context that ends can fail the wait for a lock.
	unlock, _ := api.Lock(context.Background(), pve.SDNChanges)
	defer unlock()
	for changes := queue.Gather(root); len(changes) > 0; changes = queue.Gather(root) {
		ctx, cancel := contextOfAll(changes)
		fail(changes, makeLive(ctx, api, changes))
		cancel()
		for _, c := range changes {
			close(c.done)
		}
	}
}

// contextOfAll ends a little after the last of the calls that wait for the changes.
func contextOfAll(changes []*change) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(changes[0].ctx))
	go func() {
		for _, c := range changes {
			select {
			case <-c.ctx.Done():
			case <-ctx.Done():
				return
			}
		}
		time.AfterFunc(cancelGrace, cancel)
	}()
	return ctx, cancel
}

// makeLive applies the changes, and takes back those that a node cannot carry out. Its error is for all that have none of their own.
func makeLive(ctx context.Context, api *pve.Client, changes []*change) (err error) {
	defer pve.Recover(&err)
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return err
	}
	var online []string
	for _, node := range nodes {
		if !node.Online {
			excuseOrFail(changes, node.Name)
			continue
		}
		// An apply reloads every node, and would take along the bridges that we are still staging.
		unlock, err := network.Lock(ctx, api, node.Name)
		if err != nil {
			return err
		}
		defer unlock()
		online = append(online, node.Name)
	}
	if err := transact(ctx, api, online, changes); err != nil {
		return err
	}
	takeBack(ctx, api, online, changes)
	return nil
}

// excuseOrFail deals with an offline node. It stops only the changes that are meant to be live there.
func excuseOrFail(changes []*change, node string) {
	for _, c := range unfailed(changes) {
		switch {
		case !c.concerns(node):
		case c.after != nil && (c.zone != nil || len(c.nodes) > 0):
			c.err = fmt.Errorf("node %s is offline, so %s cannot go live on it. Start the node, or leave it out of the zone's nodes", node, c)
		default:
			pve.Report(c.ctx).Warn("node " + node + " is offline; apply the SDN under Datacenter > SDN once it is back")
		}
	}
}

// takeBack restores what the failed changes have replaced. Left in place, a bad one would fail every later reload of its nodes.
func takeBack(ctx context.Context, api *pve.Client, nodes []string, changes []*change) {
	var failed, inverses []*change
	for _, c := range changes {
		if c.err != nil && c.committed && !c.same(c.before, c.after) {
			failed, inverses = append(failed, c), append(inverses, c.inverse())
		}
	}
	fail(inverses, transact(ctx, api, nodes, inverses))
	for i, c := range failed {
		switch back := inverses[i]; {
		case back.err == nil:
			c.committed, c.err = false, fmt.Errorf("%w\nThe change was taken back", c.err)
		case errors.Is(back.err, errNotLive):
			c.committed = false
			c.err = fmt.Errorf("%w\nThe change was taken back, and the node fails without it too; run `ifreload -a` there to see why", c.err)
		default:
			c.err = fmt.Errorf("%w\nTaking the change back failed: %w", c.err, back.err)
		}
	}
}

func unfailed(changes []*change) []*change {
	return slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return c.err != nil })
}

func fail(changes []*change, err error) {
	for _, c := range unfailed(changes) {
		c.err = err
	}
}
