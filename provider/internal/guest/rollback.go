package guest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// rolloutSnapshot exists only while its guest counts as down.
const rolloutSnapshot = "pulumi-rollout"

// wantsSnapshot is false, with a warning, for the changes that Proxmox refuses while there is a snapshot.
func (j *Job) wantsSnapshot(ctx context.Context, plan *planner.Plan) bool {
	if j.Request.Inputs.Get("rollout", "snapshot") != true || j.Request.Creating {
		return false
	}
	if j.migrates() || len(plan.Moves) > 0 {
		pve.Report(ctx).Warn(fmt.Sprintf("%s gets no snapshot for this change, as one would keep it or its disks from moving", j))
		return false
	}
	return true
}

func (j *Job) hasRolloutSnapshot(ctx context.Context) (bool, error) {
	all, err := j.ListSnapshots(ctx)
	return slices.ContainsFunc(all, func(s ListedSnapshot) bool { return s.Name == rolloutSnapshot }), err
}

// takeRolloutSnapshot stops the guest first, so that the snapshot is clean and lacks nothing that the old boot wrote.
// One that an earlier run left is kept until the guest is healthy, but never rolled back to: it may be days old.
func (j *Job) takeRolloutSnapshot(ctx context.Context) error {
	if exists, err := j.hasRolloutSnapshot(ctx); exists || err != nil {
		return err
	}
	if err := j.pause(ctx); err != nil {
		return err
	}
	params := pve.Params{"snapname": rolloutSnapshot, "description": "Taken by Pulumi before a change, and deleted once the guest is healthy"}
	j.snapshotted = true
	if err := j.TakeSnapshot(ctx, params, j.hasRolloutSnapshot); err != nil {
		return err
	}
	return j.ReadConfig(ctx)
}

func (j *Job) removeRolloutSnapshot(ctx context.Context) error {
	// The newest snapshot is the config's parent.
	if j.Live["parent"] == "" {
		return nil
	}
	if exists, err := j.hasRolloutSnapshot(ctx); !exists {
		return err
	}
	if err := j.DeleteSnapshot(ctx, rolloutSnapshot); err != nil {
		return err
	}
	return j.ReadConfig(ctx)
}

// mayRollBack is false for a guest that never ran with the change. Undoing the config is enough for that.
func (j *Job) mayRollBack(ctx context.Context) bool {
	return j.snapshotted && j.booted && ctx.Err() == nil
}

func (j *Job) rollBack(ctx context.Context) error {
	pve.Report(ctx).Warn(fmt.Sprintf("%s did not come up healthy, so it is rolled back; what it has written since that start is lost", j))
	j.Request.AddPending(pendingStart)
	err := j.shutDown(ctx, 0)
	if err == nil {
		err = j.API.Run(ctx, pve.Call{
			Method: http.MethodPost, Path: j.Path("snapshot", rolloutSnapshot, "rollback"), What: "roll back " + j.String(),
			Limits: j.snapshotLimits(), Task: j.task(j.taskType("rollback")), Repeatable: true,
		})
	}
	if err == nil {
		err = j.ReadConfig(ctx)
	}
	if startErr := j.startIfWanted(ctx); err != nil || startErr != nil {
		// The snapshot is the way back, so it stays.
		j.snapshotted = false
		return fmt.Errorf("%s could not be rolled back to its snapshot %s: %w", j, rolloutSnapshot, errors.Join(err, startErr))
	}
	j.startedByUndo = true
	j.Request.ClearPending(pendingStart)
	return nil
}
