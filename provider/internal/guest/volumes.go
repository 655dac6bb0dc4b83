package guest

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storage"
)

func (j *Job) checkUnattached(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if (planner.Volume{ID: id}).BelongsTo(j.VMID) {
			continue
		}
		users, err := storage.UsersOf(ctx, j.API, j.Node, id)
		if err != nil {
			return fmt.Errorf("making sure that no other guest uses %s: %w", id, err)
		}
		for _, user := range users {
			if user.VMID != j.VMID {
				return fmt.Errorf("%s is attached to guest %d as %s, and two guests writing to it would destroy its data; detach it there first, "+
					"or set the deleteBeforeReplace option if that is the guest being replaced", id, user.VMID, user.Key)
			}
		}
	}
	return nil
}

func (j *Job) reshapeVolumes(ctx context.Context, plan *planner.Plan) error {
	for _, move := range plan.Moves {
		if err := j.withPendingReverted(ctx, move.Key, func() error { return j.move(ctx, move) }); err != nil {
			return err
		}
	}
	for _, resize := range plan.Resizes {
		if err := j.withPendingReverted(ctx, resize.Key, func() error { return j.resize(ctx, resize) }); err != nil {
			return err
		}
	}
	return nil
}

// withPendingReverted reverts a volume's pending options while it is moved or resized.
// Proxmox would leave
// them naming the old volume and size, and the guest could then not start again.
func (j *Job) withPendingReverted(ctx context.Context, key string, reshape func() error) error {
	if !slices.Contains(j.Pending, key) {
		return reshape()
	}
	pending := j.Live[key]
	err := j.API.Run(ctx, pve.Call{
		Method: http.MethodPut, Path: j.Path("config"), Params: pve.Params{"revert": key},
		What: fmt.Sprintf("set aside the pending change of %s of %s", key, j), Repeatable: true,
	})
	if err == nil {
		err = reshape()
	}
	if err == nil {
		err = j.ReadConfig(ctx)
	}
	if err != nil {
		return err
	}
	if err := j.write(ctx, Config{key: j.Table.WithVolume(key, pending, j.Table.Volume(key, j.Live[key]))}, false); err != nil {
		return err
	}
	return j.ReadConfig(ctx)
}

func (j *Job) movesOffline(move planner.Move) bool { return j.Container || move.Key == "tpmstate0" }

func (j *Job) move(ctx context.Context, move planner.Move) error {
	if j.movesOffline(move) {
		if err := j.pause(ctx); err != nil {
			return err
		}
	}
	params := pve.Params{j.pick("disk", "volume"): move.Key, "storage": move.To, "delete": true}
	if move.Format != "" {
		params["format"] = move.Format
	}
	before := j.Table.Volume(move.Key, j.Live[move.Key])
	moved := j.volumeIs(move.Key, func(v planner.Volume) bool { return v.ID != before.ID })
	err := j.API.Run(ctx, pve.Call{
		Method: http.MethodPost, Path: j.Path(j.pick("move_disk", "move_volume")), Params: params,
		What:   fmt.Sprintf("move %s of %s to %s", move.Key, j, move.To),
		Limits: append(j.storageLimits(ctx, move.To), pve.NodeLimit(j.Node)), Task: j.task(j.pick("qmmove", "move_volume")),
		Done: moved,
	})
	// The task may have queued behind the same move of an interrupted run.
	if pve.Mentions(err, "same storage") {
		if done, lookErr := moved(ctx); done && lookErr == nil {
			return nil
		}
	}
	return err
}

func (j *Job) resize(ctx context.Context, resize planner.Resize) error {
	err := j.API.Run(ctx, pve.Call{
		Method: http.MethodPut, Path: j.Path("resize"), Params: pve.Params{"disk": resize.Key, "size": resize.Size.String()},
		What: fmt.Sprintf("grow %s of %s to %s", resize.Key, j, resize.Size), Task: j.task("resize"), Repeatable: true,
		Done: j.volumeIs(resize.Key, func(v planner.Volume) bool { return v.Size >= resize.Size }),
	})
	if pve.Mentions(err, "already at specified size") {
		return nil
	}
	return err
}

func (j *Job) volumeIs(key string, wanted func(planner.Volume) bool) func(context.Context) (bool, error) {
	return func(ctx context.Context) (bool, error) {
		err := j.ReadConfig(ctx)
		return wanted(j.Table.Volume(key, j.Live[key])), err
	}
}
