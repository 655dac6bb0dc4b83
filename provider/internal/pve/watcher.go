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
	// A gap counts from the start of one poll to that of the next, so the network's latency does not add to it.
	minPollGap = 25 * time.Millisecond
	maxPollGap = time.Second
	// The gap is this fraction of the task's age, so waiting adds about 2% to a task of any length.
	pollGapDivisor    = 24
	rememberedLengths = 4
	// Up to this many tasks are asked about one by one, which costs a node less than listing its history.
	fewTasks = 2
	// The list calls an ended task running for up to ten seconds if the API worker that began it has been replaced.
	spotCheckEvery = time.Second
)

// watcher polls running tasks, with one loop for each node that has any.
type watcher struct {
	mu    sync.Mutex
	nodes map[string]*nodeWatch
	// lengths holds how long the latest tasks of each type took to succeed.
	lengths map[string][]time.Duration
}

// gap is the time to a task's next poll, which grows with its age. A task counts as at least as old as the
// quickest recent one of its type. Otherwise a stream of new tasks would keep a node polled at full rate.
func (r *watcher) gap(w *watch) time.Duration {
	age := time.Since(w.began)
	if lengths := r.lengths[w.task.Type]; len(lengths) == rememberedLengths {
		age = max(age, slices.Min(lengths))
	}
	return min(max(age/pollGapDivisor, minPollGap), maxPollGap)
}

func (r *watcher) remember(w *watch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lengths == nil {
		r.lengths = map[string][]time.Duration{}
	}
	lengths := append(r.lengths[w.task.Type], time.Since(w.began))
	r.lengths[w.task.Type] = lengths[max(0, len(lengths)-rememberedLengths):]
}

type nodeWatch struct {
	name    string
	watches map[*watch]bool
	wake    chan struct{}

	// These are used only by the node's loop.
	noList    bool // the node refused to list its tasks
	spotCheck time.Time
}

type watch struct {
	task  UPID
	began time.Time
	ended chan taskEnd

	due    time.Time // guarded by watcher.mu, as is direct
	direct bool

	failingSince, checked time.Time // used only by the node's loop
}

type taskEnd struct {
	exit string
	err  error
}

func (c *Client) watch(task UPID) *watch {
	w := &watch{task: task, began: time.Now(), ended: make(chan taskEnd, 1)}
	w.checked = w.began
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	n := c.watcher.nodes[task.Node]
	if n == nil {
		n = &nodeWatch{name: task.Node, watches: map[*watch]bool{}, wake: make(chan struct{}, 1), spotCheck: w.began.Add(spotCheckEvery)}
		if c.watcher.nodes == nil {
			c.watcher.nodes = map[string]*nodeWatch{}
		}
		c.watcher.nodes[task.Node] = n
		go c.pollNode(n)
	}
	if len(n.watches) >= fewTasks {
		w.due = w.began.Add(c.watcher.gap(w))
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

// askDirectly polls a task's own status from now on, as its log says that it has ended.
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
		if took := time.Since(began); len(watches) > fewTasks {
			// On a busy node some task is always due, so pause: the longer, the slower the node answers.
			time.Sleep(min(max((took-minPollGap)/2, minPollGap-took), maxPollGap/4))
		}
	}
}

// nextRound returns the node's tasks and the time until one is due. It forgets a node that has none.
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
	ctx, began := context.Background(), time.Now()
	var listed map[string]string
	if len(watches) > fewTasks && !n.noList {
		var err error
		if listed, err = c.listStatuses(ctx, n.name, watches); IsUnreachable(err) {
			for _, w := range watches {
				c.recordPoll(ctx, w, began, "", err)
			}
			return
		}
		n.noList = err != nil && !IsTransient(err)
	}
	recheck := n.recheck(watches, listed)
	var asking sync.WaitGroup
	for _, w := range watches {
		c.watcher.mu.Lock()
		due, direct := time.Until(w.due) <= 0, w.direct || w == recheck
		c.watcher.mu.Unlock()
		// The list may cut an error short, and leaves out what is too old or not the caller's to see.
		status, isListed := listed[w.task.Text]
		switch {
		case isListed && (status == "OK" || status == "" && !direct):
			c.recordPoll(ctx, w, began, status, nil)
		case isListed || due:
			asking.Go(func() {
				exit, err := c.taskExit(ctx, w.task)
				if w == recheck && exit == "" {
					n.spotCheck = time.Now().Add(spotCheckEvery)
				}
				c.recordPoll(ctx, w, began, exit, err)
			})
		}
	}
	asking.Wait()
}

// recheck picks a task to ask about although the list, which can be stale, calls it running: the one
// that was asked about longest ago. As long as such tasks turn out to have ended, every round picks one.
func (n *nodeWatch) recheck(watches []*watch, listed map[string]string) (oldest *watch) {
	if time.Until(n.spotCheck) > 0 {
		return nil
	}
	for _, w := range watches {
		status, isListed := listed[w.task.Text]
		if isListed && status == "" && (oldest == nil || w.checked.Before(oldest.checked)) {
			oldest = w
		}
	}
	if oldest != nil {
		oldest.checked = time.Now()
	}
	return oldest
}

// recordPoll ends a watch or schedules its next poll. An empty exit means that the task is running.
func (c *Client) recordPoll(ctx context.Context, w *watch, began time.Time, exit string, err error) {
	var backOff time.Duration
	switch {
	case err == nil:
		w.failingSince = time.Time{}
	case w.failingSince.IsZero():
		w.failingSince, err = time.Now(), nil
	case c.shouldKeepPolling(ctx, w, err):
		backOff, err = min(time.Since(w.failingSince)/2, maxPollGap), nil
	}
	if exit == "OK" {
		c.watcher.remember(w)
	}
	if exit != "" || err != nil {
		c.unwatch(w)
		w.ended <- taskEnd{exit: exit, err: err}
		return
	}
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	w.due = began.Add(max(c.watcher.gap(w), backOff))
}

// shouldKeepPolling rides out a restart of the API or of the network, which the task itself survives.
func (c *Client) shouldKeepPolling(ctx context.Context, w *watch, err error) bool {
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
	params := Params{"source": "all", "since": since, "userfilter": user, "limit": len(watches) + 64}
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
