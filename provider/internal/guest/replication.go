package guest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	replicationPath = "/cluster/replication"
	// replicationTimeout covers the scheduler's round of a minute, and its removal of the copies.
	replicationTimeout = 10 * time.Minute
)

// removeReplication deletes the guest's replication jobs, which Proxmox allows only while the guest exists. For a
// successor it waits until the target's copies are gone, since they would be in the way of the new ones.
func (j *Job) removeReplication(ctx context.Context, refs references) error {
	if refs.rebuilding && len(refs.replication) > 0 {
		j.shared().replication.Store(j.VMID, refs.replication)
	}
	for _, job := range refs.replication {
		call := pve.Call{
			Method: http.MethodDelete, Path: pve.Path("cluster", "replication", job["id"]), Params: pve.Params{"force": !refs.rebuilding},
			What: "delete replication job " + job["id"], Repeatable: true,
		}
		if err := j.API.Run(ctx, call); err != nil {
			return err
		}
		if refs.rebuilding {
			pve.Report(ctx).Warn(fmt.Sprintf("replication job %s to %s goes with %s; unless this run rebuilds the guest, add it again",
				job["id"], job["target"], j))
		}
	}
	if !refs.rebuilding || len(refs.replication) == 0 {
		return nil
	}
	return pve.Await(ctx, pve.Wait{
		What: "the replication jobs of " + j.String() + " to be removed", Timeout: replicationTimeout, Advice: "Look at `pvesr status`.",
		Poll: func(ctx context.Context) (bool, string, error) {
			jobs, err := listQuery(j.API, replicationPath, "/cluster").Fresh(ctx, j.API)
			return !slices.ContainsFunc(jobs, func(job pve.Values) bool { return job["guest"] == strconv.Itoa(j.VMID) }), "", err
		},
	})
}

// restoreReplication gives a rebuilt guest the replication jobs of its predecessor.
func (j *Job) restoreReplication(ctx context.Context) {
	stored, _ := j.shared().replication.LoadAndDelete(j.VMID)
	jobs, _ := stored.([]pve.Values)
	for _, job := range jobs {
		params := pve.Params{}
		for _, key := range []string{"id", "type", "target", "schedule", "rate", "comment", "disable"} {
			if job[key] != "" {
				params[key] = job[key]
			}
		}
		// Proxmox turns a job around when its guest moves to the target.
		if job["target"] == j.Node {
			params["target"] = job["source"]
		}
		call := pve.Call{Method: http.MethodPost, Path: replicationPath, Params: params, What: "create replication job " + job["id"]}
		if err := j.API.Run(ctx, call); err != nil {
			pve.Report(ctx).Warn(fmt.Sprintf("%s is no longer replicated to %s: %v", j, job["target"], err))
		}
	}
}
