package guest

import (
	"context"
)

// prefetchForCreate begins the reads that a create needs, so that they run in parallel.
// The step that needs a read reports its failure.
func (j *Job) prefetchForCreate(ctx context.Context) (cancel func()) {
	j.API.PrefetchStorages(ctx)
	j.API.PrefetchDisks(ctx)
	j.shared().firstGuests.Prefetch(ctx, createTimeout, j.API.Guests)
	if node := j.Request.Inputs.Text("node"); node != "" {
		j.shared().firstListings.at(nodeListing{j.Kind, node}).Prefetch(ctx, createTimeout, j.nodeQuery(j.API, node, 0).Read)
	}
	if j.number("vmId") != 0 {
		return func() {}
	}
	j.reserve, cancel = j.API.ReserveAhead(ctx)
	return cancel
}

// prefetchForDelete begins the reads that destroy needs.
func (j *Job) prefetchForDelete(ctx context.Context) {
	if j.mayBeRebuilt() {
		acl, backups, replication := j.referenceQueries()
		acl.Prefetch(ctx, j.API)
		backups.Prefetch(ctx, j.API)
		replication.Prefetch(ctx, j.API)
	}
	for _, volumeID := range j.outputs.VolumeIDs {
		id := storageOf(volumeID)
		if id == "" {
			continue
		}
		j.API.PrefetchStorages(ctx)
		if !j.Container {
			j.privilegesQuery("/storage/"+id).Prefetch(ctx, j.API)
		}
	}
}
