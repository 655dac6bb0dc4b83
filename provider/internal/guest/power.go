package guest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

type power int

const (
	unchanged power = iota
	running
	stopped
)

const (
	shutdownGrace = 3 * time.Minute
	destroyGrace  = 30 * time.Second
	// haPatience covers HA's rounds of ten seconds, and its own shutdown of a guest.
	haPatience = 5 * time.Minute
)

// haPower is what a declared HA state demands.
func haPower(inputs lifecycle.Tree) power {
	switch inputs.Text("ha", "state") {
	case "started":
		return running
	case "stopped", "disabled":
		return stopped
	}
	return unchanged
}

func (j *Job) wantedPower() power {
	r := j.Request
	switch {
	case r.Inputs.Get("template") == true:
		return stopped
	case haPower(r.Inputs) != unchanged && r.Manages("ha", "state"):
		return haPower(r.Inputs)
	case r.Manages("started") && r.Inputs.Get("started") == false:
		return stopped
	case r.Manages("started") && r.Inputs.Known("started"), r.Creating, r.Owes(owedStart):
		return running
	}
	return unchanged
}

func (j *Job) stop(ctx context.Context) error {
	return j.shutDown(ctx, j.duration(shutdownGrace, "shutdownTimeout"))
}

// shutDown asks the guest to shut down, and stops it hard once grace has passed.
func (j *Job) shutDown(ctx context.Context, grace time.Duration) error {
	if !j.Running {
		return nil
	}
	verb, params := "shutdown", pve.Params{"timeout": int(grace.Round(time.Second).Seconds()), "forceStop": true}
	if grace < time.Second {
		verb, params = "stop", nil
	}
	// A request of ours would overwrite the state that HA has just been given.
	if !j.HAManaged || haPower(j.Request.Inputs) != stopped {
		if err := j.switchPower(ctx, verb, params, false); err != nil {
			return err
		}
	}
	if err := j.awaitPower(ctx, false, grace+haPatience); err != nil {
		return err
	}
	// Stopping applies what was pending.
	return j.ReadConfig(ctx)
}

// pause stops a guest that is to be started again, even by the next run.
func (j *Job) pause(ctx context.Context) error {
	if j.Running {
		j.Request.Owe(owedStart)
	}
	return j.stop(ctx)
}

func (j *Job) startIfWanted(ctx context.Context) error {
	if j.Running || j.wantedPower() != running {
		return nil
	}
	if err := j.switchPower(ctx, "start", nil, true); err != nil {
		return err
	}
	j.booted, j.Deferred = true, false
	if err := j.awaitPower(ctx, true, haPatience); err != nil || len(j.Pending) == 0 {
		return err
	}
	return j.ReadConfig(ctx)
}

func (j *Job) switchPower(ctx context.Context, verb string, params pve.Params, on bool) error {
	call := pve.Call{
		Method: http.MethodPost, Path: j.Path("status", verb), Params: params, What: verb + " " + j.String(), Repeatable: true,
		Done: func(ctx context.Context) (bool, error) {
			err := j.readStatus(ctx)
			return j.Running == on, err
		},
	}
	if !j.HAManaged {
		call.Task = j.task(j.taskType(verb))
	}
	err := j.API.Run(ctx, call)
	if on && pve.Mentions(err, "already running") || !on && pve.Mentions(err, "not running") {
		return nil
	}
	return err
}

// awaitPower waits for HA, whose task only files the request.
func (j *Job) awaitPower(ctx context.Context, on bool, timeout time.Duration) error {
	if !j.HAManaged {
		j.Running = on
		return nil
	}
	return pve.Await(ctx, pve.Wait{
		What: fmt.Sprintf("HA to leave %s %s", j, powerName(on)), Timeout: timeout,
		Advice: "Look at `ha-manager status` and the node's task log.",
		Poll: func(ctx context.Context) (bool, string, error) {
			err := j.locate(ctx, j.readStatus)
			if err == nil && j.Running != on && j.haState == "error" {
				err = fmt.Errorf("HA has put %s into its error state; find the cause in the node's task log, then set ha.state to disabled for one run", j)
			}
			return j.Running == on, powerName(j.Running), err
		},
	})
}

// restartKeys returns those of the pending keys that are this program's to apply.
func (j *Job) restartKeys(pending []string) []string {
	r := j.Request
	if r.Resuming || r.Before.Get("allowRestart") == false {
		return pending
	}
	owned := append(j.Table.Keys(r.Inputs), j.Table.Keys(r.Before)...)
	return slices.DeleteFunc(slices.Clone(pending), func(key string) bool { return !j.Written[key] && !slices.Contains(owned, key) })
}

// WillRestart reports whether the job is going to restart the running guest.
func (j *Job) WillRestart() bool {
	return j.Running && j.AllowsRestart() && (len(j.restartKeys(j.Pending)) > 0 || j.Request.Owes(OwedRestart))
}

// stopForRestart is the first half of a restart. Proxmox's own reboot ends its task before the guest is back.
func (j *Job) stopForRestart(ctx context.Context) error {
	if !j.WillRestart() {
		return nil
	}
	if err := j.pause(ctx); err != nil {
		return err
	}
	// A disk that was pending can be resized only now.
	return j.configure(ctx)
}

// noteRestart says beforehand which changes need a restart, and returns whether there will be one.
func (j *Job) noteRestart(ctx context.Context, plan *planner.Plan) bool {
	if !j.Running || j.wantedPower() == stopped {
		return false
	}
	keys := slices.DeleteFunc(j.restartKeys(slices.Clone(j.Pending)), func(key string) bool {
		_, written := plan.Writes[key]
		return written
	})
	for _, key := range plan.Keys() {
		if w := (Write{Key: key, Old: j.Current[key], New: plan.Writes[key]}); w.Old != w.New && j.driver.NeedsRestart(w, j.Current) {
			keys = append(keys, key)
		}
	}
	if reason := j.stopReason(plan); reason != "" {
		keys = append(keys, reason)
	}
	undecided := slices.DeleteFunc(slices.Clone(plan.Undecided), func(key string) bool {
		return !j.driver.NeedsRestart(Write{Key: key, Old: j.Current[key]}, j.Current)
	})
	report := pve.Report(ctx)
	switch {
	case len(keys) > 0 && j.AllowsRestart():
		report.Warn(fmt.Sprintf("%s will be restarted for: %s. Set allowRestart to false to leave such changes pending", j, strings.Join(keys, ", ")))
	case len(keys) > 0:
		report.Warn(fmt.Sprintf("%s needs a restart for: %s. As allowRestart is false, that stays pending", j, strings.Join(keys, ", ")))
	case len(undecided) > 0 && j.AllowsRestart():
		report.Warn(fmt.Sprintf("%s may be restarted, depending on values that are not known yet: %s", j, strings.Join(undecided, ", ")))
	}
	return j.AllowsRestart() && len(keys)+len(undecided) > 0
}
