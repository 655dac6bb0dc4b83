package guest

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/rollout"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// This file takes a guest down only when its rollout group allows that.

const (
	// pendingPostponed is followed by the members for which the last run passed this one over.
	pendingPostponed = "postponed for "
	// healthProbe bounds a look at a guest that has had its full wait already.
	healthProbe = 5 * time.Second
)

// turn is a job's part in a rollout.
type turn struct {
	member *rollout.Member
	// wentDown is set once this job has stopped the guest, or has found it left down.
	wentDown bool
	// restartNoted is set when a restart has been announced, and startedByUndo when a failed job has started the guest again.
	restartNoted, startedByUndo bool
	// snapshotFirst says that this job is to take the rollout's snapshot, and snapshotted that it has.
	snapshotFirst, snapshotted bool
}

// resumeTurn joins the group that the guest is in, or has just left, and takes up the turn if the guest was left down.
func (j *Job) resumeTurn(ctx context.Context, inputs ...lifecycle.Tree) error {
	for _, declared := range inputs {
		if j.member = j.join(declared); j.member != nil {
			err := j.member.Resume(ctx)
			j.wentDown = j.member.HasTurn()
			return err
		}
	}
	return nil
}

// join returns nil for inputs that have no rollout.
func (j *Job) join(inputs lifecycle.Tree) *rollout.Member {
	member := rollout.Join(j.Cluster, j.Request.URN, inputs)
	if member == nil {
		return nil
	}
	// A replacement stands for its predecessor until it exists.
	old := trackedGuest{entry: entry{inputs: j.Request.Recorded}}
	if found := j.tracked().where(func(g trackedGuest) bool { return g.urn == j.Request.URN }); len(found) > 0 {
		old = found[0]
	}
	member.FormerGroup = old.inputs.Text("rollout", "group")
	member.Identity = func() string {
		fingerprint, vmid := cmp.Or(j.outputs.Fingerprint, old.Fingerprint), cmp.Or(j.VMID, old.VMID)
		if j.Request.Creating && j.Live != nil {
			fingerprint = j.Identity()
		}
		if fingerprint == "" {
			return ""
		}
		return fmt.Sprint(vmid, " ", fingerprint)
	}
	return member
}

// resumeTurnInUpdate also ends the turn of a guest whose rollout input has been dropped.
func (j *Job) resumeTurnInUpdate(ctx context.Context) error {
	err := j.resumeTurn(ctx, j.Request.Inputs, j.Request.Recorded)
	if err == nil && j.member.HasTurn() && !j.Request.Inputs.Has("rollout") {
		return j.member.Leave(ctx)
	}
	return err
}

// awaitTurn returns once the guest may go down.
func (j *Job) awaitTurn(ctx context.Context) error {
	if j.member == nil || !j.Request.Inputs.Has("rollout") {
		return nil
	}
	return j.member.AwaitTurn(ctx)
}

// postpone passes the guest over, so that the engine gets to the member that is down. It does so once in a row.
func (j *Job) postpone(ctx context.Context, blocked *rollout.BlockedError) (Result, error) {
	step := pendingPostponed + blocked.Names()
	if j.Request.IsPending(step) {
		return Result{}, blocked
	}
	j.Request.AddPending(step)
	j.Request.MarkUnfinished()
	j.member.Postpone()
	pve.Report(ctx).Warn(fmt.Sprintf("%s is NOT changed in this run, as %s is still down from an earlier one; run `pulumi up` again",
		j, blocked.Names()))
	return j.result(), nil
}

// endTurn gives the turn back if the job has it, and adds to an error how far the rollout got.
func (j *Job) endTurn(ctx context.Context, err error) error {
	if err != nil {
		j.tracked().noteFailure(j.Request.URN)
	}
	switch {
	case !j.member.HasTurn():
		return err
	case err == nil:
		return j.member.Succeed(ctx)
	}
	// A new guest has to be finished first, whatever it answers.
	unfinished := j.Request.Creating && j.VMID != 0
	healthy := ctx.Err() == nil && !unfinished && (!j.wentDown || j.isHealthy(ctx))
	if healthy && j.snapshotted {
		healthy = j.removeRolloutSnapshot(ctx) == nil
	}
	return j.member.Fail(ctx, err, healthy)
}

// isHealthy looks at a guest after a failure.
func (j *Job) isHealthy(ctx context.Context) bool {
	if j.VMID == 0 || j.find(ctx, j.readAll) != nil || !j.Running {
		return false
	}
	if j.startedByUndo {
		return j.runWaits(ctx, j.waitTimeout()) == nil
	}
	return j.runWaits(ctx, healthProbe) == nil
}

// beginCreateInTurn makes a replacement wait for its turn. A first creation needs none.
func (j *Job) beginCreateInTurn(ctx context.Context) error {
	if err := j.resumeTurn(ctx, j.Request.Inputs); err != nil || !j.tracked().noteCreate(j.Request.URN) {
		return err
	}
	return j.awaitTurn(ctx)
}

// deleteInTurn runs remove when the group allows it. A guest that leaves the program goes at once.
func (j *Job) deleteInTurn(ctx context.Context, remove func() error) error {
	declared, hasReplacement := j.tracked().declaration(j.Request.URN, j.outputs)
	if declared != nil && hasReplacement {
		// With --continue-on-error the engine goes on to delete what a failed guest was to replace.
		if j.tracked().hasFailed(j.Request.URN) {
			return fmt.Errorf("%s is kept, as its replacement has failed; it is deleted by the run that repairs that", j)
		}
		if member := j.join(declared); member != nil {
			done, err := member.Retire(ctx)
			if err != nil {
				return err
			}
			defer done()
		}
		return remove()
	}
	if err := j.resumeTurn(ctx, declared, j.Request.Inputs); err != nil {
		return err
	}
	if declared.Has("rollout") {
		if err := j.member.AwaitTurn(ctx); err != nil {
			return err
		}
	}
	err := remove()
	if err == nil && declared.Has("rollout") {
		j.member.HandOver()
		return nil
	}
	return j.endTurn(ctx, err)
}

// observeTurn makes the next update finish a guest that a killed run left down.
func (j *Job) observeTurn(ctx context.Context) error {
	member := j.join(j.Request.Inputs)
	if member == nil {
		return nil
	}
	down, err := member.IsDown(ctx)
	if down {
		j.Request.MarkUnfinished()
	}
	return err
}

func (j *Job) previewRollout(ctx context.Context, checks *preflight.Checker, plan *planner.Plan, restarts bool) {
	r := j.Request
	member := rollout.Join(j.Cluster, r.URN, r.Inputs)
	if member == nil {
		return
	}
	for _, privilege := range rollout.Privileges {
		// The advice names /pool, as a group may need several slots.
		if !checks.Holds(member.ACLPath(), privilege) {
			checks.Privilege("/pool", privilege, "record who is down in a rollout")
		}
	}
	if r.Changed("rollout") && !r.Inputs.Has("waitFor") {
		checks.Warn("rollout: without waitFor, %s counts as healthy as soon as it is started", cmp.Or(j.Name(), r.URN.Name()))
	}
	if restarts && j.wantsSnapshot(ctx, plan) {
		j.Needs(checks, "snapshot "+j.String()+" before its change", "VM.Snapshot")
		if err := j.CheckCanSnapshot(ctx); err != nil {
			checks.Fail("rollout.snapshot: %v", err)
		}
		checks.Warn("%s is rolled back if it does not come up healthy, which loses what it has written since that start", j)
	}
}
