package core

import (
	"slices"
	"strconv"
	"strings"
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

// MoveGuest ends a migration. A job that replicated to the new node now replicates to the old one.
func (c *Cluster) MoveGuest(g *Guest, node string) {
	for _, id := range c.ReplicationOf(g.VMID) {
		job := c.ReplicationJobs[id]
		job["source"] = node
		if job["target"] == node {
			job["target"] = g.Node
		}
	}
	g.Node = node
}

// PurgeFromJobs deletes a guest's replication jobs and takes it out of backup jobs. One that named no other guest is deleted.
func (c *Cluster) PurgeFromJobs(vmid int) {
	for _, id := range c.ReplicationOf(vmid) {
		delete(c.ReplicationJobs, id)
	}
	for id, job := range c.BackupJobs {
		for _, key := range []string{"vmid", "exclude"} {
			if !job.Has(key) {
				continue
			}
			rest := slices.DeleteFunc(job.List(key), func(member string) bool { return member == strconv.Itoa(vmid) })
			switch {
			case len(rest) > 0:
				job[key] = strings.Join(rest, ",")
			case key == "vmid":
				delete(c.BackupJobs, id)
			default:
				delete(job, key)
			}
		}
	}
}
