package guest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// ListedSnapshot is a row of a guest's list of snapshots.
type ListedSnapshot struct {
	Name, Description, Parent pve.String
	// SnapState is set while a task makes or deletes the snapshot, and stays if that task dies.
	SnapState pve.String
	SnapTime  pve.Int
	VMState   pve.Bool
}

// ListSnapshots returns the guest's snapshots, oldest first.
func (g *Guest) ListSnapshots(ctx context.Context) ([]ListedSnapshot, error) {
	var rows []ListedSnapshot
	err := g.API.Get(ctx, g.Path("snapshot"), nil, &rows)
	// Times are in whole seconds, and the listing has no order.
	parents, depths := map[pve.String]pve.String{}, map[pve.String]int{}
	for _, row := range rows {
		parents[row.Name] = row.Parent
	}
	for _, row := range rows {
		for above := row.Parent; above != "" && depths[row.Name] < len(rows); above = parents[above] {
			depths[row.Name]++
		}
	}
	slices.SortStableFunc(rows, func(a, b ListedSnapshot) int {
		return cmp.Or(cmp.Compare(a.SnapTime, b.SnapTime), cmp.Compare(depths[a.Name], depths[b.Name]))
	})
	return slices.DeleteFunc(rows, func(row ListedSnapshot) bool { return row.Name == "current" }), err
}

// AwaitSnapshotTasks waits for a snapshot that is being made or deleted, as by an interrupted run.
func (g *Guest) AwaitSnapshotTasks(ctx context.Context) error {
	_, err := g.followTasks(ctx, g.taskType("snapshot"), g.taskType("delsnapshot"))
	return err
}

// TakeSnapshot takes a snapshot. done tells, after a lost reply, whether it is there.
func (g *Guest) TakeSnapshot(ctx context.Context, params pve.Params, done func(context.Context) (bool, error)) error {
	return g.API.Run(ctx, pve.Call{
		Method: http.MethodPost, Path: g.Path("snapshot"), Params: params, What: fmt.Sprintf("take snapshot %q of %s", params["snapname"], g),
		Limits: g.snapshotLimits(), Task: g.task(g.taskType("snapshot")), Done: done,
	})
}

// DeleteSnapshot deletes a snapshot, and leaves the guest's present data as it is.
func (g *Guest) DeleteSnapshot(ctx context.Context, name string) error {
	return g.API.Run(ctx, pve.Call{
		Method: http.MethodDelete, Path: g.Path("snapshot", name), What: fmt.Sprintf("delete snapshot %q of %s", name, g),
		Limits: g.snapshotLimits(), Task: g.task(g.taskType("delsnapshot")),
		Done: func(ctx context.Context) (bool, error) {
			left, err := g.ListSnapshots(ctx)
			return !slices.ContainsFunc(left, func(s ListedSnapshot) bool { return string(s.Name) == name }), err
		},
	})
}

// snapshotLimits lets one task at a time have the guest's lock, which Proxmox does not queue for.
func (g *Guest) snapshotLimits() []pve.Limit {
	return []pve.Limit{pve.Exclusive("the snapshots of " + g.String())}
}

// CheckCanSnapshot fails if Proxmox would refuse any snapshot of the guest, and names the cause, which Proxmox does not.
func (j *Job) CheckCanSnapshot(ctx context.Context) error {
	if j.isTemplate() {
		return fmt.Errorf("%s is a template, which cannot have snapshots", j)
	}
	var feature struct{ HasFeature pve.Bool }
	if err := j.API.Get(ctx, j.Path("feature"), pve.Params{"feature": "snapshot"}, &feature); err != nil || feature.HasFeature {
		return err
	}
	volumes := j.Table.Volumes(j.Current)
	if err := CheckNoHostPaths(j.VMID, volumes); err != nil {
		return err
	}
	var unfit []string
	for _, volume := range volumes {
		if !j.Storage(ctx, volume.Storage()).CanSnapshot(volume.Format()) {
			unfit = append(unfit, fmt.Sprintf("%s (%s)", volume.Key, volume.ID))
		}
	}
	return fmt.Errorf("%s cannot have a snapshot because of %s; each volume must be on LVM-thin, ZFS, Ceph or btrfs%s",
		j, cmp.Or(strings.Join(unfit, ", "), "one of its volumes"), j.pick(", or have the format qcow2", ""))
}

// CheckNoHostPaths fails for a bind mount or a disk of the node, either of which rules out snapshots of its guest.
func CheckNoHostPaths(vmid int, volumes []planner.Volume) error {
	var paths []string
	for _, volume := range volumes {
		if strings.HasPrefix(volume.ID, "/") {
			paths = append(paths, fmt.Sprintf("%s (%s)", volume.Key, volume.ID))
		}
	}
	if len(paths) == 0 {
		return nil
	}
	return fmt.Errorf("guest %d cannot have a snapshot while it has a bind mount or a disk of the node: %s. "+
		"Back it up instead, or move that data to a volume", vmid, strings.Join(paths, ", "))
}
