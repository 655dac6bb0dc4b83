package core

import (
	"slices"
	"strings"
	"time"
)

// ReplicationOf lists the ids of a guest's replication jobs.
func (c *Cluster) ReplicationOf(vmid int) (ids []string) {
	for id, job := range c.ReplicationJobs {
		if job.Int("guest") == vmid {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// ReplicatesTo reports whether a job replicates the guest to the node.
func (c *Cluster) ReplicatesTo(vmid int, node string) bool {
	return slices.ContainsFunc(c.ReplicationOf(vmid), func(id string) bool { return c.ReplicationJobs[id]["target"] == node })
}

// CheckNotReplicated fails if the guest has a replication job.
func (c *Cluster) CheckNotReplicated(vmid int) error {
	if ids := c.ReplicationOf(vmid); len(ids) > 0 {
		return Errorf("There is a replication job '%s' for guest '%d' - Please remove that first.", ids[0], vmid)
	}
	return nil
}

// CheckReplicable fails if the guest is replicated and a volume on that storage could not be. No storage means a path.
func (c *Cluster) CheckReplicable(vmid int, storageID string) error {
	if len(c.ReplicationOf(vmid)) == 0 {
		return nil
	}
	if storageID == "" {
		return Errorf("cannot add non-managed/pass-through volume to a replicated VM")
	}
	storage, err := c.Storage(storageID)
	if err == nil && !storage.Shared && storage.Type != ZFS {
		return Errorf("cannot add non-replicatable volume to a replicated VM")
	}
	return err
}

// MoveGuest ends a migration or a recovery. A job that replicated to the new node now replicates to the old one.
func (c *Cluster) MoveGuest(g *Guest, node string) {
	for _, id := range c.ReplicationOf(g.VMID) {
		job := c.ReplicationJobs[id]
		job["source"] = node
		if job["target"] == node {
			job["target"] = g.Node
		}
	}
	g.Node = node
	for _, id := range c.ReplicationOf(g.VMID) {
		if !c.ReplicationState(id).LastSync.IsZero() {
			c.Replicate(id)
		}
	}
}

// ReplicationState is how a job's runs went.
type ReplicationState struct {
	LastTry, LastSync time.Time
	Failures          int
	Error             error
}

type replicationStates struct{ byJob map[string]ReplicationState }

// ReplicationState is zero for a job that has not run.
func (c *Cluster) ReplicationState(id string) ReplicationState {
	return Extension[replicationStates](c).byJob[id]
}

// DeleteReplicationJob drops a job, and leaves the copies on its target.
func (c *Cluster) DeleteReplicationJob(id string) {
	delete(c.ReplicationJobs, id)
	delete(Extension[replicationStates](c).byJob, id)
}

// Replicate runs a job: its target gets a copy of each of the guest's replicated volumes, under the same name.
func (c *Cluster) Replicate(id string) {
	job, state := c.ReplicationJobs[id], c.ReplicationState(id)
	state.LastTry, state.Error = time.Now(), c.copyToTarget(c.Guests[job.Int("guest")], job["target"])
	if state.Error == nil {
		state.LastSync, state.Failures = state.LastTry, 0
	} else {
		state.Failures++
	}
	states := Extension[replicationStates](c)
	if states.byJob == nil {
		states.byJob = map[string]ReplicationState{}
	}
	states.byJob[id] = state
}

func (c *Cluster) copyToTarget(g *Guest, target string) error {
	if node := c.Node(target); node == nil || node.Down {
		return Errorf("ssh: connect to host %s port 22: No route to host", target)
	}
	volumes, err := c.ReplicatedVolumes(g)
	if err != nil {
		return err
	}
	for _, volume := range volumes {
		if _, err := c.StorageOn(target, volume.Storage.ID); err != nil {
			return err
		}
		replica := *volume
		replica.CopyFrom(volume)
		replica.Snapshots = slices.Clone(volume.Snapshots)
		volume.Storage.Put(target, &replica)
	}
	return nil
}

// ReplicatedVolumes passes over shared volumes, and over those that another VMID owns. It fails if any other cannot be replicated.
func (c *Cluster) ReplicatedVolumes(g *Guest) (volumes []*Volume, err error) {
	for _, attached := range c.Drivers[g.Kind].Volumes(g.Config) {
		volume, err := c.Volume(g.Node, attached.Source)
		switch {
		case !attached.Replicate:
		case strings.HasPrefix(attached.Source, "/"):
			return nil, Errorf("unable to replicate local file/device '%s'", attached.Source)
		case err != nil:
			return nil, err
		case volume.Storage.Shared, volume.VMID != g.VMID:
		case volume.Storage.Type != ZFS:
			return nil, Errorf("missing replicate feature on volume '%s'", attached.Source)
		default:
			volumes = append(volumes, volume)
		}
	}
	return volumes, nil
}

// RemoveReplicas removes the copies that a job keeps of a guest's volumes on a node.
func (c *Cluster) RemoveReplicas(g *Guest, node string) {
	if node == g.Node || !c.ReplicatesTo(g.VMID, node) {
		return
	}
	volumes, _ := c.ReplicatedVolumes(g)
	for _, volume := range volumes {
		if replica := volume.Storage.Volume(node, volume.Name); replica != nil {
			replica.Remove()
		}
	}
}
