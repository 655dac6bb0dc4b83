package pve

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

const (
	// Copying or migrating terabytes takes hours, and giving up on a task that is still working helps nobody.
	defaultCallTimeout = 12 * time.Hour
	maxRepeats         = 3
)

// Call is one write, which Proxmox answers at once or with a task.
type Call struct {
	Method, Path string
	Params       Params
	Out          any    // receives the reply's data; left alone if the reply was lost
	What         string // "clone VM 9000 to 120", for progress and errors
	Limits       []Limit
	Upload       *Upload
	Timeout      time.Duration // for each try's task; 0 means twelve hours

	// When the answer is lost, the tasks that match Task are awaited, then Done is asked. The request is sent again
	// only if one of them shows that it had no effect, or if it is Repeatable.
	Task       *TaskHint
	Done       func(context.Context) (bool, error)
	Repeatable bool

	Accepted func()           // called, perhaps more than once, when the server is known to have taken the request
	GiveUp   func(error) bool // picks errors to return at once although they could be retried
}

// TaskHint describes the task that a call starts. An empty ID matches any.
type TaskHint struct{ Node, Type, ID string }

func (call Call) accept() {
	if call.Accepted != nil {
		call.Accepted()
	}
}

// Run carries out a write and waits for its task. If ctx ends first the task is left running,
// and the error satisfies [WasAccepted] and [IsOutcomeUnknown].
func (c *Client) Run(ctx context.Context, call Call) error {
	if err := AllowWrite(ctx); err != nil {
		return err
	}
	call.What = c.Scrub(cmp.Or(call.What, call.Method+" "+call.Path))
	c.redactParams(call.Params)
	if err := c.run(ctx, call); err != nil {
		if IsIDConflict(err) {
			c.ids.noteConflict(call)
		}
		return fmt.Errorf("%s: %w", call.What, err)
	}
	return nil
}

func (c *Client) run(ctx context.Context, call Call) error {
	retries := retrier{client: c, node: nodeOf(call.Path), what: call.What}
	for repeats := 0; ; {
		again, err := c.tryWithinLimits(ctx, call)
		switch {
		case err == nil || call.GiveUp != nil && call.GiveUp(err):
			return err
		case again:
			repeats++
			if repeats > maxRepeats || sleep(ctx, backoff(repeats)) != nil {
				return err
			}
		case IsOutcomeUnknown(err):
			return err
		default:
			if err = retries.pause(ctx, err); err != nil {
				return err
			}
		}
	}
}

// tryWithinLimits holds the limits for one try only, so that a call waiting out a lock keeps nobody else waiting.
func (c *Client) tryWithinLimits(ctx context.Context, call Call) (again bool, err error) {
	permits, err := c.limits.acquire(ctx, call.What, call.Limits)
	if err != nil {
		return false, err
	}
	defer func() {
		c.outdate(call.Path)
		c.limits.release(permits, err)
	}()
	return c.try(ctx, call)
}

// try sends the call once and waits for its result. again says that it is safe and worthwhile to send it again.
func (c *Client) try(ctx context.Context, call Call) (again bool, err error) {
	c.noteEarlierTasks(ctx, call)
	req := request{method: call.Method, path: call.Path, params: call.Params, upload: call.Upload}
	sent := c.submissions.begin(call.Task)
	rep, err := c.submit(ctx, req, sent)
	task, isTask := taskOf(rep)
	c.outdate(call.Path)
	if IsOutcomeUnknown(err) {
		defer c.submissions.close(sent)
		return c.recoverLost(ctx, call, sent, err)
	}
	if err == nil {
		call.accept()
		err = rep.decode(req, call.Out)
		if err == nil && isTask {
			err = c.follow(ctx, call, task)
		}
		// An upload's task runs on the node that took the request. If that node is down, the target may still be up.
		if call.Upload != nil && call.Repeatable && IsUnreachable(err) && task.Node != nodeOf(call.Path) {
			return true, err
		}
	}
	return c.afterTimeout(ctx, call, err)
}

// submit sends a write and records its answer, even on a panic, as others may be waiting for it.
func (c *Client) submit(ctx context.Context, req request, sent *submission) (rep *reply, err error) {
	defer func() {
		task, _ := taskOf(rep)
		c.submissions.end(sent, task.Text, IsOutcomeUnknown(err))
	}()
	return c.send(ctx, req)
}

func taskOf(rep *reply) (UPID, bool) {
	var text string
	if rep == nil || json.Unmarshal(rep.Data, &text) != nil {
		return UPID{}, false
	}
	task, err := ParseUPID(text)
	return task, err == nil
}

// afterTimeout handles a command that Proxmox stopped waiting for, which may or may not have done its work.
func (c *Client) afterTimeout(ctx context.Context, call Call, err error) (again bool, _ error) {
	timedOut := answer(err) != nil && obstacleOf(err) == obstacleNone && Mentions(err, "got timeout", "locked command timed out")
	// A guest that ignores a shutdown request will ignore the next one too.
	if !timedOut || !call.Repeatable || strings.HasSuffix(call.Path, "/shutdown") || strings.HasSuffix(call.Path, "/reboot") {
		return false, err
	}
	if call.Done != nil {
		if done, lookErr := call.Done(ctx); lookErr == nil && done {
			return false, nil
		}
	}
	return true, err
}
