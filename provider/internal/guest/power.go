package guest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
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
	// haTimeout covers HA's rounds of ten seconds, and its own shutdown of a guest.
	haTimeout = 5 * time.Minute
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
	case r.Manages("started") && r.Inputs.Known("started"), r.Creating, r.IsPending(pendingStart):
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
	if err := j.awaitHAReady(ctx); err != nil {
		return err
	}
	j.wentDown = true
	verb, params := "shutdown", pve.Params{"timeout": int(grace.Round(time.Second).Seconds()), "forceStop": true}
	if grace < time.Second {
		verb, params = "stop", nil
	}
	err := j.switchPower(ctx, verb, params, false)
	if pve.Mentions(err, "not running") {
		j.Running, err = false, nil
	} else if err == nil {
		err = j.awaitPower(ctx, false, grace+haTimeout, true)
	}
	if err != nil {
		return err
	}
	// Stopping applies what was pending.
	return j.ReadConfig(ctx)
}

// pause stops a guest that is to be started again, even by the next run.
func (j *Job) pause(ctx context.Context) error {
	if !j.Running {
		return nil
	}
	// The turn is taken already, unless the restart could not be foreseen.
	if !j.Request.Creating {
		if err := j.awaitTurn(ctx); err != nil {
			return err
		}
	}
	j.Request.AddPending(pendingStart)
	return j.stop(ctx)
}

func (j *Job) startIfWanted(ctx context.Context) error {
	if j.Running || j.wantedPower() != running {
		return nil
	}
	return j.start(ctx)
}

func (j *Job) start(ctx context.Context) error {
	// A guest refers to its vnet, so the subnet that gives it an address may still be on its way.
	unlock, err := j.API.Lock(ctx, pve.SDNChanges)
	if err != nil {
		return err
	}
	unlock()
	if err := j.switchPower(ctx, "start", nil, true); err != nil && !pve.Mentions(err, "already running") {
		return err
	}
	j.booted, j.Deferred = true, false
	if err := j.awaitPower(ctx, true, haTimeout, true); err != nil || len(j.Pending) == 0 {
		return err
	}
	return j.ReadConfig(ctx)
}

func (j *Job) switchPower(ctx context.Context, verb string, params pve.Params, on bool) error {
	if j.haInError() {
		return j.errHAInError()
	}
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
	return j.API.Run(ctx, call)
}

// haHasStopped tells a guest that HA keeps stopped from one that is down on its way to another node,
// or whose stop request HA has yet to read.
func (g *Guest) haHasStopped() bool { return g.haState == "stopped" || g.haState == "disabled" }

// awaitPower waits for HA, whose task only queues the request. errorIsFinal is false when HA has just
// been told to leave its error state.
func (j *Job) awaitPower(ctx context.Context, on bool, timeout time.Duration, errorIsFinal bool) error {
	if !j.HAManaged {
		j.Running = on
		return nil
	}
	reached := func() bool { return j.Running == on && (on || !j.HAManaged || j.haHasStopped()) }
	verb := "stop"
	if on {
		verb = "start"
	}
	err := j.awaitHA(ctx, verb, timeout, func() bool { return reached() || errorIsFinal && j.haInError() })
	if err == nil && !reached() {
		return j.errHAInError()
	}
	return err
}

func (j *Job) awaitHA(ctx context.Context, verb string, timeout time.Duration, done func() bool) error {
	return pve.Await(ctx, pve.Wait{
		What: fmt.Sprintf("HA to %s %s", verb, j), Timeout: timeout, Advice: haAdvice,
		Poll: func(ctx context.Context) (bool, string, error) {
			err := j.locate(ctx, j.readStatus)
			seen := fmt.Sprintf("HA state %q", j.haState)
			if j.haState == "" {
				seen = "and HA has not taken it up; check that the cluster has quorum and that pve-ha-crm and pve-ha-lrm run"
			}
			return done(), fmt.Sprintf("%s on %s, %s", powerName(j.Running), j.Node, seen), err
		},
	})
}

// offlineReason names a change that needs the guest stopped, or is "". A new volume in a container's
// occupied slot is one: left pending, it would have no volume id to record.
func (j *Job) offlineReason(ctx context.Context, plan *planner.Plan) string {
	for _, key := range plan.Keys() {
		if j.Container && j.Current[key] != "" && j.Table.Allocates(key, plan.Writes[key]) {
			return "a new volume in " + key
		}
	}
	for _, move := range plan.Moves {
		if j.movesOffline(ctx, move) && !j.migrationMakes(ctx, move) {
			return "moving " + move.Key
		}
	}
	if j.migrates() && j.offlineMigration != "" {
		return j.offlineMigration
	}
	if j.AllowsRestart() {
		return plan.StopFirst
	}
	return ""
}

// stopIfNeeded stops the guest ahead of the config's changes, if one of them needs that.
func (j *Job) stopIfNeeded(ctx context.Context) error {
	if j.Running && j.offlineReason(ctx, j.Plan()) != "" {
		return j.pause(ctx)
	}
	return nil
}

// restartKeys returns the pending keys that this update changes, and so may restart the guest for.
func (j *Job) restartKeys(pending []string) []string {
	r := j.Request
	if r.Resuming && r.Creating || r.Before.Get("allowRestart") == false || !r.Before.Known("allowRestart") {
		return pending
	}
	changed := j.Table.ChangedKeys(j.planInput(j.Guest))
	return slices.DeleteFunc(slices.Clone(pending), func(key string) bool {
		return !j.Written[key] && !r.IsPending(pendingWrite+key) && !slices.Contains(changed, key)
	})
}

// WillRestart reports whether the job is going to restart the running guest.
func (j *Job) WillRestart() bool {
	return j.Running && j.AllowsRestart() && (len(j.restartKeys(j.Pending)) > 0 || j.Request.IsPending(PendingRestart))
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

// notePlanRestart says beforehand which changes need a restart, and returns whether there will be one.
func (j *Job) notePlanRestart(ctx context.Context, plan *planner.Plan) bool {
	if !j.Running || j.wantedPower() == stopped {
		return false
	}
	keys := slices.DeleteFunc(j.restartKeys(slices.Clone(j.Pending)), func(key string) bool {
		_, written := plan.Writes[key]
		return written
	})
	for _, key := range plan.Keys() {
		w := Write{Key: key, Old: j.Current[key], New: plan.Writes[key]}
		if w.Old != w.New && j.driver.NeedsRestart(w, j.Current) {
			keys = append(keys, key)
		}
	}
	if reason := j.offlineReason(ctx, plan); reason != "" {
		keys = append(keys, reason)
	}
	undecided := slices.DeleteFunc(slices.Clone(plan.Undecided), func(key string) bool {
		return !j.driver.NeedsRestart(Write{Key: key, Old: j.Current[key]}, j.Current)
	})
	switch {
	case len(keys) > 0:
		j.NoteRestart(ctx, strings.Join(keys, ", "))
	case len(undecided) > 0 && j.AllowsRestart():
		pve.Report(ctx).Warn(fmt.Sprintf("%s may be restarted, depending on values that are not known yet: %s",
			j, strings.Join(undecided, ", ")))
	}
	return j.AllowsRestart() && len(keys)+len(undecided) > 0
}

// WillRun reports whether the guest is running once the job is done.
func (j *Job) WillRun() bool {
	power := j.wantedPower()
	return j.Request.Inputs.Known("started") && (power == running || power == unchanged && j.Running)
}

// NoteRestart warns that a change needs a restart of the running guest.
func (j *Job) NoteRestart(ctx context.Context, what string) {
	j.restartNoted = j.Running && j.wantedPower() != stopped && j.AllowsRestart()
	switch {
	case !j.Running || j.wantedPower() == stopped, j.mustStop && !j.AllowsRestart():
	case j.mustStop:
		pve.Report(ctx).Warn(fmt.Sprintf("%s will be restarted for: %s", j, what))
	case j.AllowsRestart():
		pve.Report(ctx).Warn(fmt.Sprintf("%s will be restarted for: %s. Set allowRestart to false to leave such changes pending", j, what))
	default:
		pve.Report(ctx).Warn(fmt.Sprintf("%s needs a restart for: %s. As allowRestart is false, that stays pending", j, what))
	}
}
