package core

import (
	"slices"
	"strconv"
	"strings"
)

// PurgeFromJobs deletes a guest's replication jobs and takes it out of backup jobs. One that named no other guest is deleted.
func (c *Cluster) PurgeFromJobs(vmid int) {
	for _, id := range c.ReplicationOf(vmid) {
		c.DeleteReplicationJob(id)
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
