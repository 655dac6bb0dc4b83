package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/rollout"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Steps that a failed job leaves to the next.
const (
	pendingStart = "start"
	// pendingWrite is followed by a key, whose pending change is then this resource's own.
	pendingWrite = "wrote "
	// PendingRestart is recorded by a driver whose change needs a restart that Proxmox does not know of.
	PendingRestart = "restart"
)

// Update converges the guest. Nothing is written if the plan is invalid.
func (k *Kind) Update(ctx context.Context, driver Driver, previous Outputs, name string, preview bool) (Result, error) {
	j, err := k.newJob(ctx, driver, previous)
	if err != nil {
		return Result{}, err
	}
	if preview {
		return j.previewUpdate(ctx, name)
	}
	defer j.announceDetaches()()
	if err := j.resumeTurnInUpdate(ctx); err != nil {
		return Result{}, err
	}
	result, err := j.update(ctx)
	if err = j.endTurn(ctx, err); err == nil {
		delete(j.Request.Memory, predecessorsKey)
	}
	return result, err
}

func (j *Job) update(ctx context.Context) (Result, error) {
	if j.wentDown {
		j.Request.AddPending(pendingStart)
	}
	err := j.findForWriting(ctx, j.readAll)
	switch {
	case errors.Is(err, errGone) && !errors.Is(err, errReused) && j.Request.Creating:
		return j.recreate(ctx)
	case err != nil:
		return Result{}, j.explain(err)
	}
	j.noteCreationOnly(ctx)
	if err := j.place(ctx); err != nil {
		return Result{}, err
	}
	plan, err := j.validatedPlan(ctx, j.Guest)
	if err != nil {
		return Result{}, err
	}
	if j.notePlanRestart(ctx, plan) || j.restartNoted {
		err = j.prepareRestart(ctx, plan)
	}
	if blocked, is := errors.AsType[*rollout.BlockedError](err); is {
		return j.postpone(ctx, blocked)
	} else if err != nil {
		return Result{}, err
	}
	return j.complete(ctx, nil)
}

// prepareRestart comes before the first write, so that a guest whose turn never comes is left as it is.
func (j *Job) prepareRestart(ctx context.Context, plan *planner.Plan) error {
	if err := j.checkStartsAgain(ctx, plan); err != nil || j.member == nil || j.Request.Creating {
		return err
	}
	if j.snapshotFirst = j.wantsSnapshot(ctx, plan); j.snapshotFirst {
		if err := j.CheckCanSnapshot(ctx); err != nil {
			return fmt.Errorf("rollout.snapshot: %w", err)
		}
	}
	if err := j.awaitTurn(ctx); err != nil {
		return err
	}
	// The wait may have been long.
	return j.find(ctx, j.readAll)
}

// recreate creates a guest that is in the state, but whose create failed before the guest existed.
func (j *Job) recreate(ctx context.Context) (Result, error) {
	id := j.VMID
	j.outputs.UnappliedChanges = nil
	c, err := j.planCreate(ctx)
	if err != nil {
		return Result{}, err
	}
	err = j.create(ctx, c, id)
	if j.VMID == 0 {
		return Result{}, err
	}
	return j.complete(ctx, err)
}

func (j *Job) explain(err error) error {
	if errors.Is(err, errGone) {
		return fmt.Errorf("%s %w. Run `pulumi refresh` to forget it; the next `pulumi up` then makes a new one", j, err)
	}
	return fmt.Errorf("%s: %w", j, err)
}

// validatedPlan plans against the guest or its clone source, and fails if the plan cannot be carried out.
func (j *Job) validatedPlan(ctx context.Context, from *Guest) (*planner.Plan, error) {
	plan := j.plan(j.planInput(from))
	j.checkMigration(ctx, plan)
	j.checkSnapshots(ctx, plan)
	j.checkReplication(ctx, plan)
	j.checkTemplate(ctx, plan, from.Live)
	j.noteExchangedVolumes(plan)
	if j.Live["lock"] == "suspended" && (!plan.Empty() || j.migrates()) {
		plan.Fail("started", "%s is hibernated, and Proxmox lets nothing change until it is resumed; run `qm start %d` on %s first",
			j, j.VMID, j.Node)
	}
	if from.Running && j.Live != nil && j.wantedPower() != stopped {
		reason := j.offlineReason(ctx, plan)
		j.mustStop = reason != ""
		if j.mustStop && !j.AllowsRestart() {
			plan.Fail("allowRestart", "%s needs the %s stopped; allow a restart, or set started to false", reason, j.Noun)
		}
	}
	err := errors.Join(plan.Err(), j.checkRoot(plan, from.Live), j.checkPlacement(ctx), j.checkForeignVolumes(ctx, plan),
		j.driver.Check(ctx, j, from.Live))
	if err == nil {
		for _, note := range plan.Notes {
			pve.Report(ctx).Warn(note)
		}
	}
	return plan, err
}

func (j *Job) planInput(from *Guest) planner.Input {
	r := j.Request
	in := planner.Input{
		Before: r.Before, Now: r.Inputs, Changed: r.Changed, Ignored: r.Ignores,
		Live: from.Live, Current: from.Current, Owner: j.Owner(from), Creating: r.Creating, Imported: r.Imported,
	}
	if r.Creating {
		in.Storage = cmp.Or(r.Inputs.Text("clone", "storage"), r.Inputs.Text("restore", "storage"))
	}
	return in
}

func (j *Job) plan(in planner.Input) *planner.Plan {
	plan := j.Table.Plan(in)
	j.driver.Refine(in, plan)
	j.planTagCase(in, plan)
	for _, key := range plan.Keys() {
		if settings.Family(key) == "net" && in.Live[key] == "" && plan.Writes[key] != "" && !in.Now.Has("networks", key, "bridge") {
			plan.Fail("networks."+key+".bridge", "is needed, because the %s has no %s yet", j.Noun, key)
		}
	}
	for _, move := range plan.Moves {
		if j.Request.IsPending(withoutEffect(move)) {
			plan.Fail(move.Key, "%s", moveWithoutEffect(move))
		}
	}
	if propstr.Bool(in.Live["protection"]) && propstr.Bool(plan.Result(in.Live)["protection"]) {
		for _, volume := range j.Table.Volumes(in.Live) {
			if value, written := plan.Writes[volume.Key]; written && (value == "" || j.Container) {
				plan.Fail("protection", "Proxmox does not let %s of a protected %s be changed this way; set protection to false for this update",
					volume.Key, j.Noun)
			}
		}
	}
	return plan
}

// converge makes the guest match its declaration. If that fails, a guest that was running runs again.
func (j *Job) converge(ctx context.Context) error {
	before := *j.Guest
	err := j.explainMissingVolume(ctx, j.followMoves(ctx))
	switch {
	case err == nil || j.Request.Creating || j.applied:
		return err
	case j.mayRollBack(ctx):
		return errors.Join(err, j.rollBack(ctx))
	}
	return errors.Join(err, j.undo(ctx, &before))
}

// followMoves runs the steps again on the new node if HA moves the guest meanwhile, which is safe
// because each one looks at the current state.
func (j *Job) followMoves(ctx context.Context) error {
	for moves := 0; ; moves++ {
		node := j.Node
		err := j.runSteps(ctx)
		if !pve.IsNotFound(err) || moves == 3 {
			return err
		}
		last := j.Node
		if j.locate(ctx, j.readAll) != nil || j.Node == node && j.Node == last {
			return err
		}
	}
}

func (j *Job) runSteps(ctx context.Context) error {
	steps := []struct {
		when bool
		run  func(context.Context) error
	}{
		{j.snapshotFirst, j.takeRolloutSnapshot},
		{true, j.detachOriginalsVolumes},
		{true, j.prepareHA},
		{true, j.convergeFirewall},
		{j.wantedPower() == stopped, j.stop},
		{true, j.migrate},
		{true, j.stopIfNeeded},
		{true, j.configure},
		{true, func(ctx context.Context) error { return j.driver.Finish(ctx, j) }},
		{true, j.convergeSpreadTag},
		{true, j.stopForRestart},
		{true, j.convergePool},
		{j.Request.Inputs.Get("template") == true, j.makeTemplate},
		{true, j.startIfWanted},
		{true, j.convergeHA},
		{true, j.removeTemporaryStorage},
		{true, j.awaitReady},
		{true, j.markApplied},
		{j.member != nil, j.removeRolloutSnapshot},
		{true, func(ctx context.Context) error { return j.driver.CleanUp(ctx, j) }},
	}
	for _, step := range steps {
		if !step.when {
			continue
		}
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	if j.Running && len(j.Pending) > 0 && len(j.Written) > 0 {
		pve.Report(ctx).Warn(fmt.Sprintf("these changes wait for the next restart of %s: %s", j, strings.Join(j.Pending, ", ")))
	}
	return nil
}

// markApplied ends the part of an update that a failure undoes.
func (j *Job) markApplied(context.Context) error {
	j.applied = true
	return nil
}
