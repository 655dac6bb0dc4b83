package core

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// UPID identifies a task.
type UPID string

// TaskFault makes a task go wrong. Each field is the text to report, or empty.
type TaskFault struct{ FailBefore, FailAfter, Warning string }

// Task is a background worker.
type Task struct {
	*Proc
	UPID        UPID
	Type, ID    string
	PID, PStart int
	Started     time.Time
	// Ended is zero while the task runs.
	Ended      time.Time
	ExitStatus string
	Log        []string

	fault    TaskFault
	worked   bool
	warnings int
	stop     context.CancelFunc
	done     chan struct{}
}

// Fork starts a task on the process's node. The body begins once the caller gives up the mutex.
// It should call Work before it takes effect, and clean up if that fails.
func (p *Proc) Fork(taskType, id string, body func(*Task) error) UPID {
	c := p.Cluster
	c.lastPID++
	ctx, stop := context.WithCancel(c.ctx)
	t := &Task{
		Proc: &Proc{Cluster: c, Node: p.Node, User: p.User, ctx: ctx},
		Type: taskType, ID: id, PID: c.lastPID, PStart: int(time.Since(c.Booted) / (10 * time.Millisecond)),
		Started: time.Now(), fault: p.TaskFault, stop: stop, done: make(chan struct{}),
	}
	p.TaskFault = TaskFault{}
	t.UPID = UPID(fmt.Sprintf("UPID:%s:%08X:%08X:%08X:%s:%s:%s:",
		p.Node.Name, t.PID, t.PStart, t.Started.Unix(), taskType, id, p.User))
	c.tasks[string(t.UPID)] = t
	p.Node.Tasks = append(p.Node.Tasks, t)
	if c.ctx.Err() != nil {
		t.finish(ErrInterrupted)
		return t.UPID
	}
	c.clock.starting++
	c.background.Go(func() {
		c.Do(func() {
			c.clock.starting--
			t.finish(t.run(body))
		})
	})
	return t.UPID
}

// Task returns the task with that UPID, or nil.
func (c *Cluster) Task(upid string) *Task { return c.tasks[upid] }

// Work spends the duration set for the task's type. It fails if the task is stopped or a fault rule says so.
func (t *Task) Work() error { return t.WorkPart(1) }

// WorkPart is Work for a fraction of the duration, for tasks that log progress in between.
func (t *Task) WorkPart(fraction float64) error {
	t.worked = true
	if err := t.Sleep(time.Duration(fraction * float64(t.Cluster.Timing.TaskDuration(t.Type)))); err != nil {
		return err
	}
	if t.fault.FailBefore != "" {
		return errors.New(t.fault.FailBefore)
	}
	return nil
}

// Logf appends to the task's log.
func (t *Task) Logf(format string, args ...any) {
	t.Log = append(t.Log, strings.Split(strings.TrimSuffix(fmt.Sprintf(format, args...), "\n"), "\n")...)
}

// Warnf logs a warning, which turns the result OK into WARNINGS.
func (t *Task) Warnf(format string, args ...any) {
	t.warnings++
	t.Logf("WARN: "+format, args...)
}

// Running reports whether the task has not ended.
func (t *Task) Running() bool { return t.Ended.IsZero() }

// Succeeded reports whether the task ended with OK or warnings.
func (t *Task) Succeeded() bool {
	return t.ExitStatus == "OK" || strings.HasPrefix(t.ExitStatus, "WARNINGS: ")
}

// Stop interrupts the task's current or next wait.
func (t *Task) Stop() { t.stop() }

// Done is closed when the task has ended.
func (t *Task) Done() <-chan struct{} { return t.done }

func (t *Task) run(body func(*Task) error) error {
	if err := body(t); err != nil {
		return err
	}
	if !t.worked {
		if err := t.Work(); err != nil {
			return err
		}
	}
	if t.fault.Warning != "" {
		t.Warnf("%s", t.fault.Warning)
	}
	if t.fault.FailAfter != "" {
		return errors.New(t.fault.FailAfter)
	}
	return nil
}

func (t *Task) finish(err error) {
	switch {
	case err != nil:
		text := err.Error()
		// The line end after the last parameter's message stays, as a blank.
		if failure, ok := errors.AsType[*Error](err); !ok || len(failure.Params) == 0 {
			text = strings.TrimRight(text, "\n")
		}
		t.ExitStatus = strings.ReplaceAll(text, "\n", " ")
		t.Logf("TASK ERROR: %s", t.ExitStatus)
	case t.warnings > 0:
		t.ExitStatus = fmt.Sprintf("WARNINGS: %d", t.warnings)
		t.Logf("TASK %s", t.ExitStatus)
	default:
		t.ExitStatus = "OK"
		t.Logf("TASK OK")
	}
	t.Ended = time.Now()
	t.stop()
	close(t.done)
}
