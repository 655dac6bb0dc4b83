package guest

import (
	"context"
)

// prefetchForCreate begins the reads that a create needs, so that they run in parallel.
// The step that needs a read reports its failure.
func (j *Job) prefetchForCreate(ctx context.Context) (cancel func()) {
	j.API.PrefetchStorages(ctx)
	j.API.PrefetchDisks(ctx)
	if node := j.Request.Inputs.Text("node"); node != "" {
		j.shared().firstListings.at(nodeListing{j.Kind, node}).Prefetch(ctx, createTimeout, j.nodeQuery(j.API, node, 0).Read)
	}
	if j.number("vmId") != 0 {
		return func() {}
	}
	j.reserve, cancel = j.API.ReserveAhead(ctx)
	return cancel
}

// prefetchForDelete begins the reads that destroyLimits needs.
func (j *Job) prefetchForDelete(ctx context.Context) {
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
