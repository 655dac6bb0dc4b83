package guest

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

type snapshot struct {
	name   string
	config Config
}

// snapshots reads each snapshot's config. The clones of one source share the reading.
func (g *Guest) snapshots(ctx context.Context) ([]snapshot, error) {
	api, listing, configPath := g.API, g.Path("snapshot"), g.Path("config")
	read := func(ctx context.Context) (snapshots []snapshot, err error) {
		var rows []struct{ Name pve.String }
		if err := api.Get(ctx, listing, nil, &rows); err != nil {
			return nil, err
		}
		for _, row := range rows {
			if row.Name == "current" {
				continue
			}
			var config pve.Values
			if err := api.Get(ctx, configPath, pve.Params{"snapshot": string(row.Name)}, &config); err != nil {
				return nil, err
			}
			snapshots = append(snapshots, snapshot{string(row.Name), Config(config)})
		}
		return snapshots, nil
	}
	return pve.Query[[]snapshot]{Key: listing, MaxAge: sourceAge, Read: read}.Get(ctx, api)
}

// ownSnapshots is for checks, so it is empty if they cannot be read. Proxmox then has the last word.
func (j *Job) ownSnapshots(ctx context.Context) []snapshot {
	if j.Live == nil {
		return nil
	}
	snapshots, err := j.snapshots(ctx)
	if err != nil {
		pve.Report(ctx).Debug(err.Error())
	}
	return snapshots
}

func (k *Kind) snapshotsWith(snapshots []snapshot, volumeID string) []snapshot {
	return slices.DeleteFunc(slices.Clone(snapshots), func(taken snapshot) bool {
		return !slices.ContainsFunc(k.storedVolumes(taken.config), func(v planner.Volume) bool { return v.ID == volumeID })
	})
}

func namesOf(snapshots []snapshot) string {
	var names []string
	for _, taken := range snapshots {
		names = append(names, taken.name)
	}
	slices.Sort(names)
	if len(names) == 1 {
		return "snapshot " + names[0]
	}
	return "snapshots " + strings.Join(names, ", ")
}

// checkSnapshots finds the moves that a snapshot forbids, before the guest is stopped for them.
func (j *Job) checkSnapshots(ctx context.Context, plan *planner.Plan) {
	for _, move := range plan.Moves {
		volume := j.Table.Volume(move.Key, j.Live[move.Key])
		if j.migrationMakes(ctx, move) && (move.Format == "" || move.Format == volume.Format()) {
			continue
		}
		if holders := j.snapshotsWith(j.ownSnapshots(ctx), volume.ID); len(holders) > 0 {
			plan.Fail(move.Key, "Proxmox does not move a volume that has snapshots; delete %s first, or leave it as it is on %q",
				namesOf(holders), move.From)
		}
	}
}

// replicationTargets lists the nodes that the guest is replicated to, as far as that can be read.
func (j *Job) replicationTargets(ctx context.Context) (nodes []string) {
	if j.Live == nil {
		return nil
	}
	type job struct {
		Guest  pve.Int
		Target pve.String
	}
	api := j.API
	read := func(ctx context.Context) (jobs []job, err error) {
		err = api.Get(ctx, "/cluster/replication", nil, &jobs)
		return jobs, err
	}
	jobs, err := pve.Query[[]job]{Key: "replication jobs", MaxAge: time.Minute, OutdatedBy: []string{"/cluster"}, Read: read}.Get(ctx, api)
	if err != nil {
		pve.Report(ctx).Debug(err.Error())
	}
	for _, job := range jobs {
		if int(job.Guest) == j.VMID {
			nodes = append(nodes, string(job.Target))
		}
	}
	return nodes
}

// checkReplication finds the volumes that a replicated guest gets and its jobs cannot copy.
func (j *Job) checkReplication(ctx context.Context, plan *planner.Plan) {
	after := plan.Result(j.Live)
	for _, volume := range j.resultingVolumes(plan, j.Live) {
		if j.Live == nil || volume.Storage() == j.Table.Volume(volume.Key, j.Live[volume.Key]).Storage() {
			continue
		}
		storage := j.Storage(ctx, volume.Storage())
		excluded := j.Table.Parse(volume.Key, after[volume.Key])["replicate"] == "0"
		if storage.Shared || storage.CanReplicate() || excluded || len(j.replicationTargets(ctx)) == 0 {
			continue
		}
		const problem = "%s is replicated, and storage %q (%s) cannot be; choose a ZFS or shared storage, or set replicate to false"
		if plan.Writes[volume.Key] != "" && !slices.ContainsFunc(plan.Moves, func(m planner.Move) bool { return m.Key == volume.Key }) {
			plan.Fail(volume.Key, problem, j, storage.ID, storage.Type)
		} else {
			plan.Note(volume.Key+": "+problem, j, storage.ID, storage.Type)
		}
	}
}
