package jobsapi

import (
	"maps"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

func replicationStatusRoutes(r *api.Router) {
	const jobs = "/nodes/{node}/replication"
	r.Add("GET "+jobs, api.Route{Params: params.Schema{"guest": params.Int().Check(params.VMID)}, Handle: listReplicationStatus})
	r.Add("GET "+jobs+"/{id}/status", api.Route{Allow: onGuestOfJob("VM.Audit"), Handle: func(r *api.Request) (any, error) {
		return replicationStatus(r, r.Params["id"])
	}})
	r.Add("POST "+jobs+"/{id}/schedule_now", api.Route{Allow: mayReplicate(r.Version), Handle: replicateNow})
}

// replicationStatus knows only the jobs whose guest is on the node.
func replicationStatus(r *api.Request, id string) (object, error) {
	job, g := r.Cluster.ReplicationJobs[id], r.Cluster.Guests[guestOfJob(id)]
	if job == nil || g == nil || g.Node != r.Node.Name {
		return nil, core.Errorf("no such replication job '%s'", id)
	}
	state := r.Cluster.ReplicationState(id)
	status := sections.Describe(job, replicationJobs(r.Cluster.Version).Options, object{
		"id": id, "vmtype": g.Kind, "fail_count": state.Failures,
		"last_try": max(state.LastTry.Unix(), 0), "last_sync": max(state.LastSync.Unix(), 0),
	})
	describeReplication(r, id, status)
	if state.Error != nil {
		status["error"] = state.Error.Error()
	}
	return status, nil
}

func listReplicationStatus(r *api.Request) (any, error) {
	list := []object{}
	for _, id := range slices.Sorted(maps.Keys(r.Cluster.ReplicationJobs)) {
		vmid := guestOfJob(id)
		status, elsewhere := replicationStatus(r, id)
		if elsewhere == nil && r.Params.IntOr("guest", vmid) == vmid && r.Can(acl.GuestPath(vmid), "VM.Audit") {
			list = append(list, status)
		}
	}
	return list, nil
}

// replicateNow runs the job within the request. A real host leaves it to the scheduler's next minute.
func replicateNow(r *api.Request) (any, error) {
	id := r.Params["id"]
	job := r.Cluster.ReplicationJobs[id]
	if job == nil {
		return nil, core.Errorf("no such replication job '%s'", id)
	}
	if _, elsewhere := replicationStatus(r, id); elsewhere == nil && !job.Bool("disable") && !job.Has("remove_job") {
		r.Cluster.Replicate(id)
	}
	return nil, nil
}
