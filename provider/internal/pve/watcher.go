package pve

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	minPollGap = 15 * time.Millisecond
	maxPollGap = time.Second
	// The gap is this fraction of the task's age, so waiting adds about 4% to a task of any length.
	pollGapDivisor = 12
	// Up to this many tasks are asked about one by one, which costs a node less than listing its history.
	fewTasks = 2
)

// watcher polls running tasks, with one loop for each node that has any.
type watcher struct {
	mu    sync.Mutex
	nodes map[string]*nodeWatch
}

type nodeWatch struct {
	name    string
	watches map[*watch]bool
	wake    chan struct{}
	noList  bool // the node refused to list its tasks; used only by its loop
}

type watch struct {
	task  UPID
	began time.Time
	ended chan taskEnd

	due    time.Time // guarded by watcher.mu, as is direct
	direct bool

	failingSince time.Time // used only by the node's loop
}

type taskEnd struct {
	exit string
	err  error
}

func (c *Client) watch(task UPID) *watch {
	w := &watch{task: task, began: time.Now(), ended: make(chan taskEnd, 1)}
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	n := c.watcher.nodes[task.Node]
	if n == nil {
		n = &nodeWatch{name: task.Node, watches: map[*watch]bool{}, wake: make(chan struct{}, 1)}
		if c.watcher.nodes == nil {
			c.watcher.nodes = map[string]*nodeWatch{}
		}
		c.watcher.nodes[task.Node] = n
		go c.pollNode(n)
	}
	n.watches[w] = true
	select {
	case n.wake <- struct{}{}:
	default:
	}
	return w
}

func (c *Client) unwatch(w *watch) {
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	if n := c.watcher.nodes[w.task.Node]; n != nil {
		delete(n.watches, w)
	}
}

func (c *Client) watching(node string) int {
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	if n := c.watcher.nodes[node]; n != nil {
		return len(n.watches)
	}
	return 0
}

// askDirectly is for a task whose log has ended: the list can go on calling it running for ten seconds.
func (c *Client) askDirectly(w *watch) {
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	w.direct = true
}

func (c *Client) pollNode(n *nodeWatch) {
	for {
		watches, wait := c.nextRound(n)
		if len(watches) == 0 {
			return
		}
		if wait > 0 {
			select {
			case <-n.wake:
			case <-time.After(wait):
			}
			continue
		}
		began := time.Now()
		c.pollRound(n, watches)
		if len(watches) > fewTasks {
			// New tasks keep a busy node due all the time. Resting in step with its answers eases off when it is slow.
			time.Sleep(min(max(time.Since(began)/2, minPollGap), maxPollGap/4))
		}
	}
}

// nextRound returns the node's tasks and the time until one is due. It retires a node that has none.
func (c *Client) nextRound(n *nodeWatch) ([]*watch, time.Duration) {
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	if len(n.watches) == 0 {
		delete(c.watcher.nodes, n.name)
	}
	wait := maxPollGap
	for w := range n.watches {
		wait = min(wait, time.Until(w.due))
	}
	return slices.Collect(maps.Keys(n.watches)), wait
}

func (c *Client) pollRound(n *nodeWatch, watches []*watch) {
	ctx := context.Background()
	var listed map[string]string
	if len(watches) > fewTasks && !n.noList {
		var err error
		if listed, err = c.listStatuses(ctx, n.name, watches); IsUnreachable(err) {
			for _, w := range watches {
				c.settle(ctx, w, "", err)
			}
			return
		}
		n.noList = err != nil && !IsTransient(err)
	}
	var asking sync.WaitGroup
	for _, w := range watches {
		c.watcher.mu.Lock()
		due, direct := time.Until(w.due) <= 0, w.direct
		c.watcher.mu.Unlock()
		// The list may cut an error short, and leaves out what is too old or not the caller's to see.
		switch status, isListed := listed[w.task.Text]; {
		case isListed && (status == "OK" || status == "" && !direct):
			c.settle(ctx, w, status, nil)
		case isListed || due:
			asking.Go(func() {
				exit, err := c.taskExit(ctx, w.task)
				c.settle(ctx, w, exit, err)
			})
		}
	}
	asking.Wait()
}

// settle ends a watch or schedules its next poll. An empty exit means that the task is running.
func (c *Client) settle(ctx context.Context, w *watch, exit string, err error) {
	gap := time.Since(w.began) / pollGapDivisor
	switch {
	case err == nil:
		w.failingSince = time.Time{}
	case w.failingSince.IsZero():
		w.failingSince, err = time.Now(), nil
	case c.worthWaiting(ctx, w, err):
		gap, err = max(gap, time.Since(w.failingSince)/2), nil
	}
	if exit != "" || err != nil {
		c.unwatch(w)
		w.ended <- taskEnd{exit: exit, err: err}
		return
	}
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	w.due = time.Now().Add(min(max(gap, minPollGap), maxPollGap))
}

// worthWaiting rides out a restart of the API or of the network, which the task itself survives.
func (c *Client) worthWaiting(ctx context.Context, w *watch, err error) bool {
	failing := time.Since(w.failingSince)
	if !IsTransient(err) {
		return failing < c.timeouts.Unreachable/4
	}
	e := asError(err)
	return failing < c.timeouts.TaskSilence && e.fault != faultOffline && (!e.hopFailed() || !c.nodeOffline(ctx, w.task.Node))
}

func (c *Client) taskExit(ctx context.Context, task UPID) (_ string, err error) {
	defer Recover(&err)
	var state struct{ Status, ExitStatus String }
	if err := c.getOnce(ctx, task.path("status"), nil, &state); err != nil || state.Status != "stopped" {
		return "", err
	}
	if state.ExitStatus == "" {
		return "unexpected status", nil
	}
	return string(state.ExitStatus), nil
}

type listedTask struct{ UPID, Status String }

// listStatuses maps UPIDs to their result, or to "" while they run. Running tasks come first, then the latest to end.
func (c *Client) listStatuses(ctx context.Context, node string, watches []*watch) (_ map[string]string, err error) {
	defer Recover(&err)
	since := watches[0].task.Started
	for _, w := range watches {
		since = min(since, w.task.Started)
	}
	user, _, _ := strings.Cut(c.Identity(), "!")
	var rows []listedTask
	params := Params{"source": "all", "since": since, "userfilter": user, "limit": 2*len(watches) + 64}
	if err := c.getOnce(ctx, Path("nodes", node, "tasks"), params, &rows); err != nil {
		return nil, err
	}
	statuses := make(map[string]string, len(rows))
	for _, row := range rows {
		if strings.EqualFold(string(row.Status), "running") {
			row.Status = ""
		}
		statuses[string(row.UPID)] = string(row.Status)
	}
	return statuses, nil
}
