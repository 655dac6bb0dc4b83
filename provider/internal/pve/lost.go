package pve

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const (
	clockSlack = time.Second // between the nodes of a cluster
	// Start times are whole seconds, so for this long a task of the previous run can pass for a new one.
	startupWindow = 4 * time.Second
	listLimit     = 1000
)

var cloneTarget = regexp.MustCompile(`^creating a clone of \w+ \d+ with ID (\d+)`)

// recoverLost finds out what became of a write whose answer was lost.
func (c *Client) recoverLost(ctx context.Context, call Call, sent *submission, lost error) (again bool, err error) {
	if ctx.Err() != nil {
		return false, lost
	}
	Report(ctx).Status(call.What + ": the answer was lost; checking whether it took effect")
	found, err := c.awaitLostTasks(ctx, call, sent)
	if err != nil && (!call.Repeatable || !IsForbidden(err)) {
		return false, unresolved(ctx, lost, err)
	}
	// Only Done can tell our success from that of another stack with the same login.
	if found.ours != nil && (call.Done == nil || !succeeded(found.exit)) {
		c.submissions.claim(found.ours.Text)
		call.accept()
		return c.afterTimeout(ctx, call, c.taskResult(ctx, call, *found.ours, found.exit))
	}
	if call.Done == nil {
		if call.Repeatable || call.Task != nil && found.count == 0 {
			return true, lost
		}
		return false, unresolved(ctx, lost, nil)
	}
	c.outdate(call.Path)
	done, err := call.Done(ctx)
	switch {
	case err != nil:
		return call.Repeatable && !IsUnreachable(err), unresolved(ctx, lost, err)
	case !done:
		return true, lost
	}
	call.accept()
	if found.ours != nil {
		c.submissions.claim(found.ours.Text)
		return false, c.taskResult(ctx, call, *found.ours, found.exit)
	}
	return false, nil
}

func succeeded(exit string) bool { return exit == "OK" || strings.HasPrefix(exit, "WARNINGS") }

func unresolved(ctx context.Context, lost, lookErr error) error {
	e := *asError(lost)
	e.Advice = "The request may have taken effect; the next run looks at the cluster again."
	if lookErr != nil {
		e.Advice += " Looking now failed: " + lookErr.Error()
	}
	e.cause = ctx.Err()
	return &e
}

// lostTasks is what the task list says about a lost request.
type lostTasks struct {
	count int   // tasks that it may have started; all have ended
	ours  *UPID // set when just one can be meant
	exit  string
}

func (c *Client) awaitLostTasks(ctx context.Context, call Call, sent *submission) (lostTasks, error) {
	// The request may still be on its way through a busy server, the more likely the longer it took to fail.
	grace := min(max(time.Since(sent.at), 200*time.Millisecond), 10*time.Second)
	if call.Task == nil {
		if call.Done != nil && grace > time.Second {
			return lostTasks{}, sleep(ctx, grace)
		}
		return lostTasks{}, nil
	}
	candidates, err := c.candidates(ctx, call, sent)
	if err == nil && len(candidates) == 0 {
		if err = sleep(ctx, grace); err == nil {
			candidates, err = c.candidates(ctx, call, sent)
		}
	}
	if err != nil {
		return lostTasks{}, err
	}
	alone := len(c.submissions.similar(sent)) == 0
	var found lostTasks
	for _, task := range candidates {
		exit, err := c.awaitTask(ctx, call, task)
		if err != nil {
			return lostTasks{}, err
		}
		// A clone's task is named after its source. Only the log, on newer versions, names the new guest.
		newID, isClone := call.Params["newid"]
		target := ""
		if isClone {
			target = c.cloneTargetOf(ctx, task)
			if target != "" && target != fmt.Sprint(newID) {
				continue
			}
		}
		found.count++
		found.ours, found.exit = nil, exit
		if found.count == 1 && (target != "" || !isClone && alone) {
			found.ours = &task
		}
	}
	return found, nil
}

func (c *Client) cloneTargetOf(ctx context.Context, task UPID) string {
	lines, _ := c.readLog(ctx, task, 0)
	for _, line := range lines {
		if match := cloneTarget.FindStringSubmatch(line); match != nil {
			return match[1]
		}
	}
	return ""
}

// candidates are the unclaimed tasks of the hinted kind that this login began after the request was sent.
func (c *Client) candidates(ctx context.Context, call Call, sent *submission) ([]UPID, error) {
	tasks, err := c.tasksLike(ctx, *call.Task, sent.at)
	if err != nil {
		return nil, err
	}
	if err := c.submissions.awaitSimilar(ctx, sent); err != nil {
		return nil, err
	}
	var unclaimed []UPID
	for _, task := range tasks {
		if !c.submissions.isClaimed(task.Text) {
			unclaimed = append(unclaimed, task)
		}
	}
	return unclaimed, nil
}

func (c *Client) tasksLike(ctx context.Context, hint TaskHint, after time.Time) ([]UPID, error) {
	since := c.clock.at(after).Add(-clockSlack).Unix()
	var rows []listedTask
	params := Params{"source": "all", "typefilter": hint.Type, "since": since, "limit": listLimit}
	if err := c.Get(ctx, Path("nodes", hint.Node, "tasks"), params, &rows); err != nil {
		return nil, err
	}
	// This reply may be the first that tells the server's time.
	corrected := c.clock.at(after).Add(-clockSlack).Unix()
	if corrected < since-1 {
		return c.tasksLike(ctx, hint, after)
	}
	since = max(since, corrected)
	var tasks []UPID
	seen := map[string]bool{}
	for _, row := range rows {
		task, err := ParseUPID(string(row.UPID))
		if err == nil && !seen[task.Text] && task.User == c.Identity() && task.Type == hint.Type &&
			(hint.ID == "" || task.ID == hint.ID) && task.Started >= since {
			seen[task.Text] = true
			tasks = append(tasks, task)
		}
	}
	return tasks, nil
}

// noteEarlierTasks rules out the previous run's last tasks for a call that has no Done to check a match against.
func (c *Client) noteEarlierTasks(ctx context.Context, call Call) {
	if call.Task == nil || call.Done != nil || time.Since(c.created) > startupWindow {
		return
	}
	// If this fails, so will the call, and with a better message.
	tasks, _ := c.tasksLike(ctx, *call.Task, time.Now())
	if len(c.submissions.similar(&submission{hint: *call.Task})) > 0 {
		return
	}
	for _, task := range tasks {
		c.submissions.claim(task.Text)
	}
}
