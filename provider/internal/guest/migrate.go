package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const migrationTimeout = 12 * time.Hour

// Destination is the node that the job takes the guest to, or "". There is one only when the
// declared node changes, so a move made by HA or by hand is not undone.
func (j *Job) Destination() string {
	r := j.Request
	target := r.Inputs.Text("node")
	if j.Node == "" || target == j.Node || !r.Changed("node") || j.HAManaged && r.IsPending(placedOn(target)) {
		return ""
	}
	return target
}

// Plan is what the job has yet to write.
func (j *Job) Plan() *planner.Plan { return j.plan(j.planInput(j.Guest)) }

func (j *Job) migrates() bool { return j.Destination() != "" }

// placedOn names the pending step that says the guest has reached its declared node. If HA then moves
// it elsewhere, it is not migrated back.
func placedOn(node string) string { return "leave to HA, after placing it on " + node }

func (j *Job) migrate(ctx context.Context) error {
	var err error
	if j.migrates() {
		err = j.migrateTo(ctx, j.Destination())
	}
	if err == nil && j.Request.Changed("node") && j.Request.Inputs.Text("node") == j.Node {
		j.Request.AddPending(placedOn(j.Node))
	}
	return err
}

func (j *Job) migrateTo(ctx context.Context, target string) error {
	if err := j.awaitHAReady(ctx); err != nil {
		return err
	}
	if j.haInError() {
		return j.errHAInError()
	}
	if j.Container || j.offlineMigration != "" {
		// Stopping it here lets the update's other changes share the one restart.
		if err := j.pause(ctx); err != nil {
			return err
		}
	}
	if j.Node == target {
		return nil
	}
	err := j.ApplyPlan(ctx, func(in planner.Input) *planner.Plan { return j.planBeforeMigration(ctx, in, target) })
	if err == nil {
		err = j.driver.PrepareMigration(ctx, j)
	}
	if err == nil && j.AllowsRestart() && slices.ContainsFunc(j.Pending, j.isStillAttached) {
		err = j.pause(ctx)
	}
	if err == nil {
		err = j.requestMigration(ctx, target)
	}
	if err == nil || ctx.Err() != nil || j.locate(ctx, j.readAll) != nil || j.Live["lock"] != "" {
		return err
	}
	switch {
	case j.Node == target && pve.IsNotFound(err):
		// HA has already moved it there.
		return nil
	case j.Request.Creating:
		return err
	}
	// The guest stays on its node, so put back what was detached for the migration.
	return errors.Join(err, j.driver.Finish(ctx, j))
}

// isStillAttached reports that the guest did not let go of a device that was removed for the migration.
func (j *Job) isStillAttached(key string) bool { return j.Written[key] && j.Live[key] == "" }

// planBeforeMigration is the part of the plan that the migration profits from, or cannot do without.
func (j *Job) planBeforeMigration(ctx context.Context, in planner.Input, target string) *planner.Plan {
	all, plan := j.Table.Plan(in), planner.NewPlan()
	plan.Moves = slices.DeleteFunc(all.Moves, func(move planner.Move) bool { return !j.movesFirst(ctx, j.Guest, move, target) })
	for _, slot := range j.earlyNICs {
		if value, written := all.Writes[slot]; written {
			plan.Writes[slot] = value
		}
	}
	return plan
}

// movesFirst reports whether a volume is moved before the migration. One that goes to shared storage then needs no copy.
// A migration itself cannot take a linked clone or change a shared storage, changes no storage under HA,
// and otherwise only between some types.
func (j *Job) movesFirst(ctx context.Context, g *Guest, move planner.Move, target string) bool {
	from, to, volume := j.Storage(ctx, move.From), j.Storage(ctx, move.To), j.Table.Volume(move.Key, g.Live[move.Key])
	switch {
	case !to.On(g.Node):
		return false
	case to.Shared, volume.IsLinkedClone() && !from.Shared:
		return true
	}
	return !from.On(target) && (from.Shared || g.HAManaged || !from.CanSend(to, volume.Format()))
}

// migrationMakes reports whether the migration takes a volume to its new storage, so that no move is needed.
func (j *Job) migrationMakes(ctx context.Context, move planner.Move) bool {
	target := j.Destination()
	return target != "" && !j.movesFirst(ctx, j.Guest, move, target) && j.storageMapping(ctx, j.Live, target)[move.From] == move.To
}

func (j *Job) requestMigration(ctx context.Context, target string) error {
	origin, taskType := j.Node, j.pick("qmigrate", "vzmigrate")
	params := pve.Params{"target": target}
	if j.Running {
		params["online"], params["with-local-disks"] = true, true
	}
	mapping := j.storageMapping(ctx, j.Live, target)
	limits := []pve.Limit{pve.NodeLimit(origin)}
	if len(mapping) > 0 {
		var pairs []string
		for _, from := range slices.Sorted(maps.Keys(mapping)) {
			pairs = append(pairs, from+":"+mapping[from])
		}
		params[j.pick("targetstorage", "target-storage")] = strings.Join(pairs, ",")
	}
	var copiedTo []string
	for _, from := range storagesOf(j.Table.Volumes(j.Live)) {
		if to := cmp.Or(mapping[from], from); to != "" && !j.Storage(ctx, to).Shared && !slices.Contains(copiedTo, to) {
			copiedTo = append(copiedTo, to)
			limits = append(limits, pve.StorageLimit(target, to, false))
		}
	}
	arrived := func(ctx context.Context) (bool, error) {
		err := j.locate(ctx, j.readAll)
		return j.Node == target && j.Live["lock"] != "migrate" && !j.haIsMoving(), err
	}
	call := pve.Call{
		Method: http.MethodPost, Path: j.Path("migrate"), Params: params, Done: arrived,
		What: fmt.Sprintf("migrate %s from %s to %s", j, origin, target), Limits: limits,
		Task: j.task(taskType),
	}
	var earlier backgroundTask
	if j.HAManaged {
		earlier = j.newestTask(ctx, origin, taskType)
		call.Task.Type = "hamigrate"
	}
	if err := j.API.Run(ctx, call); err != nil {
		return withLoggedCause(err)
	}
	if !j.HAManaged {
		j.Node = target
	}
	return j.awaitArrival(ctx, target, func(ctx context.Context) (bool, error) {
		done, err := arrived(ctx)
		if err == nil && j.Node == origin && !j.haIsMoving() {
			if task := j.newestTask(ctx, origin, taskType); task.UPID != earlier.UPID {
				err = task.failure(ctx, j.API)
			}
		}
		return done, err
	})
}

var loggedCause = regexp.MustCompile(`can't migrate .*|ERROR: .*`)

// withLoggedCause begins an error with the cause from the task's log. A migration's own says only that it was aborted.
func withLoggedCause(err error) error {
	if failed, ok := errors.AsType[*pve.Error](err); ok {
		if cause := loggedCause.FindString(strings.Join(failed.Log, "\n")); cause != "" {
			return fmt.Errorf("%s\n%w", strings.TrimPrefix(cause, "ERROR: "), err)
		}
	}
	return err
}

// awaitArrival follows a migration that HA runs in its own time.
func (j *Job) awaitArrival(ctx context.Context, target string, arrived func(context.Context) (bool, error)) error {
	lastActive := time.Now()
	return pve.Await(ctx, pve.Wait{
		What: fmt.Sprintf("%s to arrive on %s", j, target), Timeout: migrationTimeout, Advice: "Look at the task log of both nodes.",
		Poll: func(ctx context.Context) (bool, string, error) {
			done, err := arrived(ctx)
			if j.Live["lock"] == "migrate" || j.haIsMoving() {
				lastActive = time.Now()
			} else if err == nil && !done && time.Since(lastActive) > haIdleTimeout {
				err = fmt.Errorf("it is still on %s and no migration is running; "+
					"the reason is in that node's task log, or an HA rule keeps it there", j.Node)
			}
			return done, "on " + j.Node, err
		},
	})
}

// haIdleTimeout is how long HA may take to begin a migration: several of its ten-second rounds.
const haIdleTimeout = time.Minute

// storageMapping redirects the volumes whose storage the target node lacks.
func (j *Job) storageMapping(ctx context.Context, config Config, target string) map[string]string {
	declared := j.Table.DeclaredStorages(j.Request.Inputs)
	mapping := map[string]string{}
	for _, volume := range j.Table.Volumes(config) {
		from, to := volume.Storage(), cmp.Or(declared[volume.Key], j.planInput(j.Guest).Storage)
		if from != "" && to != "" && mapping[from] == "" && !j.Storage(ctx, from).On(target) {
			mapping[from] = to
		}
	}
	return mapping
}
