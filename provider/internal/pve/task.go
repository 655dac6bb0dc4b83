package pve

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	logTailLines  = 12
	logPageLines  = 500
	progressEvery = 2 * time.Second
)

var lockTimeout = regexp.MustCompile(`can't lock file '[^']*' - got timeout|got lock request timeout`)

// follow waits for a task, showing its log as progress, and turns its end into an error or warnings.
func (c *Client) follow(ctx context.Context, call Call, task UPID) error {
	began := time.Now()
	exit, err := c.awaitTask(ctx, call, task)
	if err != nil {
		return err
	}
	// A VM's destruction only logs a disk that it could not free, and a lock takes seconds to time out.
	if exit == "OK" && task.Type == "qmdestroy" && (time.Since(began) > time.Second || c.limits.anyLockTimedOut()) {
		c.removeLeftoverVolumes(ctx, call, task, c.readLogEnd(ctx, task))
	}
	return c.taskResult(ctx, call, task, exit)
}

// Follow waits for a task that an earlier run began, showing its log as progress. The task's failure is no error.
func (c *Client) Follow(ctx context.Context, what string, task UPID) (ok bool, err error) {
	exit, err := c.awaitTask(ctx, Call{What: what}, task)
	c.outdate(Path("nodes", task.Node, "tasks"))
	if err != nil {
		return false, fmt.Errorf("%s: %w", what, err)
	}
	return succeeded(exit), nil
}

func (c *Client) awaitTask(ctx context.Context, call Call, task UPID) (exit string, err error) {
	timeout := cmp.Or(call.Timeout, defaultCallTimeout)
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	w := c.watch(task)
	defer c.unwatch(w)
	Report(ctx).Status(call.What)

	log := taskLog{client: c, task: task}
	for {
		// Reading logs costs a request per task, so it slows down as tasks multiply.
		pause := time.NewTimer(max(progressEvery, time.Duration(c.watching(task.Node))*progressEvery/4))
		select {
		case end := <-w.ended:
			pause.Stop()
			if end.err != nil {
				return "", lostTask(call, task, end.err)
			}
			return end.exit, nil
		case <-bounded.Done():
			pause.Stop()
			return "", abandonedTask(ctx, call, task, timeout, log.last)
		case <-pause.C:
			if log.advance(bounded) {
				Report(ctx).Status(call.What + ": " + log.last)
			}
			if strings.HasPrefix(log.last, "TASK ") {
				c.askDirectly(w)
			}
		}
	}
}

func abandonedTask(ctx context.Context, call Call, task UPID, timeout time.Duration, seen string) error {
	e := &Error{
		Method: call.Method, Path: call.Path, Task: task.Text, fault: faultCancelled, unknown: true, cause: ctx.Err(),
		Reason: fmt.Sprintf("stopped waiting: %v", ctx.Err()),
		Advice: "The task goes on running on " + task.Node + "; its log is in that node's task history.",
	}
	if ctx.Err() == nil {
		e.Reason = fmt.Sprintf("timed out after %s%s", timeout, lastSeen(seen))
		e.cause = &waitTimeoutError{wait: Wait{What: call.What, Timeout: timeout}, seen: seen}
	}
	return e
}

func lostTask(call Call, task UPID, cause error) error {
	e := Error{Method: call.Method, Path: call.Path, Reason: cause.Error()}
	if failure := asError(cause); failure != nil {
		e = *failure
	}
	e.Task, e.unknown = task.Text, true
	e.Reason = "lost contact with the running task: " + e.Reason
	return &e
}

func (c *Client) taskResult(ctx context.Context, call Call, task UPID, exit string) error {
	if exit == "OK" {
		return nil
	}
	lines := c.readLogEnd(ctx, task)
	c.removeLeftoverVolumes(ctx, call, task, lines)
	if strings.HasPrefix(exit, "WARNINGS") {
		warnings := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.HasPrefix(line, "WARN") })
		if len(warnings) == 0 {
			warnings = tail(lines)
		}
		Report(ctx).Warn(c.Scrub(fmt.Sprintf("%s ended with %s\n%s", call.What, exit, strings.Join(tail(warnings), "\n"))))
		return nil
	}
	e := &Error{Method: call.Method, Path: call.Path, Task: task.Text, Reason: c.Scrub(shorten(exit, maxReason)), raw: exit}
	for _, line := range tail(lines) {
		if line != "TASK ERROR: "+exit {
			e.Log = append(e.Log, c.Scrub(shorten(line, maxReason)))
		}
	}
	// After an error of several lines, the cause is only in the log.
	if i := slices.IndexFunc(lines, isTaskError); i >= 0 && exit == "unexpected status" {
		e.raw = strings.Join(lines[i:], "\n")
	}
	// An aborted migration has been undone, so it can be tried again once the lock is free.
	if i := slices.IndexFunc(lines, lockTimeout.MatchString); i >= 0 && exit == "migration aborted" {
		e.raw = exit + ": " + lines[i]
	}
	e.Advice = c.adviseDenied(e)
	return e
}

func isTaskError(line string) bool { return strings.HasPrefix(line, "TASK ERROR") }

func tail(lines []string) []string { return lines[max(0, len(lines)-logTailLines):] }

// readLogEnd returns nothing if the log cannot be read: the task's result is known without it.
func (c *Client) readLogEnd(ctx context.Context, task UPID) []string {
	lines, total := c.readLog(ctx, task, 0)
	if total > logPageLines {
		lines, _ = c.readLog(ctx, task, total-logPageLines)
	}
	return lines
}

func (c *Client) readLog(ctx context.Context, task UPID, start int) (lines []string, total int) {
	var rows []struct{ T String }
	envelope, err := c.GetEnvelope(ctx, task.path("log"), Params{"start": start, "limit": logPageLines}, &rows)
	// An empty log is served as one made-up line.
	if err != nil || len(rows) == 1 && rows[0].T == "no content" {
		return nil, start
	}
	for _, row := range rows {
		if line := strings.TrimSpace(string(row.T)); line != "" {
			lines = append(lines, line)
		}
	}
	return lines, envelope.Total
}

// taskLog follows the last line of a running task's log.
type taskLog struct {
	client *Client
	task   UPID
	read   int
	last   string
}

func (l *taskLog) advance(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, progressEvery)
	defer cancel()
	lines, total := l.client.readLog(ctx, l.task, l.read)
	l.read = max(l.read, total-1)
	if len(lines) == 0 {
		return false
	}
	previous := l.last
	l.last = shorten(l.client.Scrub(lines[len(lines)-1]), 160)
	return l.last != previous
}
