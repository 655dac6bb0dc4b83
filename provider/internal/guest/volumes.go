package guest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

func (j *Job) reshapeVolumes(ctx context.Context, plan *planner.Plan) error {
	for _, move := range plan.Moves {
		if slices.Contains(j.moved, withoutEffect(move)) {
			// A copy can take hours, so later runs do not try it either.
			j.Request.AddPending(withoutEffect(move))
			return fmt.Errorf("%s: %s", move.Key, moveWithoutEffect(move))
		}
		if err := j.withPendingReverted(ctx, move.Key, func() error { return j.move(ctx, move) }); err != nil {
			return err
		}
		j.moved = append(j.moved, withoutEffect(move))
	}
	for _, resize := range plan.Resizes {
		if slices.Contains(j.resized, resize) {
			return fmt.Errorf("%s: Proxmox took the request to grow it to %s, but the config does not show that size; "+
				"run `%s rescan --vmid %d` on %s", resize.Key, resize.Size, j.pick("qm", "pct"), j.VMID, j.Node)
		}
		if err := j.withPendingReverted(ctx, resize.Key, func() error { return j.resize(ctx, resize) }); err != nil {
			return err
		}
		j.resized = append(j.resized, resize)
	}
	return nil
}

// withoutEffect names the pending step that records a move which succeeded and yet did not do what was asked.
func withoutEffect(move planner.Move) string {
	return fmt.Sprintf("do not move %s to %s as %s", move.Key, move.To, cmp.Or(move.Format, "it is"))
}

func moveWithoutEffect(move planner.Move) string {
	if move.Format == "" {
		return fmt.Sprintf("it was moved to storage %q and is not there, so it is not copied again; declare the storage that it is on", move.To)
	}
	return fmt.Sprintf("storage %q did not give its copy the format %s, so it is not copied again; leave format out", move.To, move.Format)
}

// withPendingReverted reverts a volume's pending options while it is moved or resized.
// Proxmox would leave them naming the old volume and size, and the guest could then not start again.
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

func (j *Job) movesOffline(ctx context.Context, move planner.Move) bool {
	return j.Container || move.Key == "tpmstate0" || j.Running && j.refusesMirror(ctx, move)
}

var machineBefore10 = regexp.MustCompile(`-\d\.\d`)

// refusesMirror reports that a running VM would open the copy with io_uring, on a storage where Proxmox forbids that.
func (j *Job) refusesMirror(ctx context.Context, move planner.Move) bool {
	drive := j.Table.Parse(move.Key, j.Current[move.Key])
	cached := !slices.Contains([]string{"", "none", "off", "directsync"}, drive["cache"])
	switch {
	case move.From == move.To || !j.Storage(ctx, move.To).AvoidsIOUring(cached):
		return false
	case drive["aio"] != "":
		return drive["aio"] == "io_uring"
	case j.Storage(ctx, move.From).AvoidsIOUring(cached):
		return false
	}
	// From machine version 10 on, the copy gets the default of its own storage.
	version, err := j.API.Version(ctx)
	return err == nil && !version.AtLeast(9, 0) || machineBefore10.MatchString(j.Current["machine"])
}

func (j *Job) move(ctx context.Context, move planner.Move) error {
	if j.movesOffline(ctx, move) {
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
