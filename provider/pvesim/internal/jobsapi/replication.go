package jobsapi

import (
	"strconv"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

func guestOfJob(id string) int {
	guest, _, _ := strings.Cut(id, "-")
	vmid, _ := strconv.Atoi(guest)
	return vmid
}

func onGuestOfJob(privilege string) api.Permission {
	return func(r *api.Request) error { return r.Require(acl.GuestPath(guestOfJob(r.Params["id"])), privilege) }
}

func mayReplicate(version core.Version) api.Permission {
	if version.AtLeast(9, 0) {
		return onGuestOfJob("VM.Replicate")
	}
	return api.Needs("/storage", "Datastore.Allocate")
}

func describeReplication(_ *api.Request, id string, entry object) {
	_, number, _ := strings.Cut(id, "-")
	entry["guest"], entry["jobnum"] = guestOfJob(id), params.Int().Typed(number)
}

func replicationJobs(version core.Version) sections.Endpoint {
	return sections.Endpoint{
		Path: "/cluster/replication", ID: "id",
		IDSpec: params.Format(params.Matching(`[1-9]\d{2,8}-\d{1,9}`, "invalid replication job id '%s'")),
		File:   func(c *core.Cluster) sections.File { return c.ReplicationJobs },
		Options: params.Schema{
			"comment": params.String().MaxLen(4096), "disable": params.Bool(), "rate": params.Number().Min(1), "schedule": params.Schedule,
			"source": params.Format(params.NodeName), "remove_job": params.Enum("local", "full"),
		},
		Fixed:        params.Schema{"type": params.Enum("local").Required(), "target": params.Format(params.NodeName).Required()},
		DeleteParams: params.Schema{"force": params.Bool(), "keep": params.Bool()},
		HasDigest:    true, HasDelete: true, MayWrite: mayReplicate(version),
		MayRead: onGuestOfJob("VM.Audit"),
		Messages: sections.Messages{
			Exists: "replication job '%s' already exists", Missing: "no such replication job '%s'", MissingOnUpdate: "no such job '%s'",
		},
		Prepare: prepareReplication, Remove: removeReplication, Item: describeReplication,
		Listed: func(r *api.Request, id string, entry object) bool {
			describeReplication(r, id, entry)
			delete(entry, "digest")
			return r.Can(acl.GuestPath(guestOfJob(id)), "VM.Audit")
		},
	}
}

func prepareReplication(r *api.Request, id string, job params.Values) error {
	c, vmid, target := r.Cluster, guestOfJob(id), job["target"]
	g := c.Guests[vmid]
	switch {
	case c.ReplicationJobs[id] != nil:
		return nil
	case g == nil:
		return core.Errorf("Guest '%d' does not exist.", vmid)
	case c.Node(target) == nil, len(c.Nodes) == 1:
		return core.Errorf("Target '%s' does not exist.", target)
	case job.Or("source", g.Node) != g.Node:
		return core.Errorf("Source '%s' does not match current node of guest '%d' (%s)", job["source"], vmid, g.Node)
	case target == g.Node:
		return core.Errorf("Source and target must not be identical")
	case c.ReplicatesTo(vmid, target):
		return core.Errorf("replication job for guest '%d' to target 'local/%s' already exists", vmid, target)
	}
	job["guest"], job["source"] = g.ID(), g.Node
	volumes, err := c.ReplicatedVolumes(g)
	if err == nil && len(volumes) == 0 {
		return core.Errorf("No replicatable volumes found")
	}
	return err
}

// removeReplication only marks the job, unless forced. The scheduler removes it at its next run, within a minute.
func removeReplication(r *api.Request, id string) error {
	jobs := r.Cluster.ReplicationJobs
	switch {
	case r.Params.Bool("force") && r.Params.Bool("keep"):
		return core.BadParam("keep", "conflicts with parameter 'force'")
	case r.Params.Bool("force"):
		r.Cluster.DeleteReplicationJob(id)
		return nil
	case jobs[id] == nil:
		return core.Errorf("no such job '%s'", id)
	case r.Params.Bool("keep"):
		jobs[id]["remove_job"] = "local"
	default:
		jobs[id]["remove_job"] = "full"
	}
	finishRemoval(r.Cluster, id, r.Scaled(time.Minute))
	return nil
}

// finishRemoval is the work of the scheduler on the guest's node, so it waits while that node is down.
func finishRemoval(c *core.Cluster, id string, interval time.Duration) {
	c.After(interval, func() {
		job, g := c.ReplicationJobs[id], c.Guests[guestOfJob(id)]
		switch {
		case !job.Has("remove_job"):
		case g != nil && c.Node(g.Node).Down:
			finishRemoval(c, id, interval)
		default:
			if g != nil && job["remove_job"] == "full" {
				c.RemoveReplicas(g, job["target"])
			}
			c.DeleteReplicationJob(id)
		}
	})
}
