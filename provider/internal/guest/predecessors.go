package guest

import (
	"context"
	"fmt"
	"maps"
	"strconv"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// When a replacement fails, the engine keeps the old guest, and deletes it in the next run that succeeds. It shows
// that guest to no preview, so the unfinished one remembers it.

// predecessorsKey holds, in the memory, the outputs of those guests by VMID.
const predecessorsKey = "predecessors"

// rememberPredecessors is for a create that has failed.
func (j *Job) rememberPredecessors() {
	for _, old := range j.tracked().where(func(g trackedGuest) bool { return g.urn == j.Request.URN }) {
		all := lifecycle.Tree{}
		maps.Copy(all, old.predecessors)
		all[strconv.Itoa(old.VMID)] = lifecycle.Encode(old.Outputs)
		j.Request.Memory[predecessorsKey] = all
	}
}

// previewPredecessors says what is lost with those that are still there.
func (j *Job) previewPredecessors(ctx context.Context, checks *preflight.Checker, predecessors lifecycle.Tree) {
	for _, id := range predecessors.Keys() {
		outputs, err := lifecycle.Decode[Outputs](predecessors.Sub(id))
		old := j.jobFor(trackedGuest{entry: entry{outputs, j.Request.Inputs}, urn: j.Request.URN})
		if err != nil || checks.Enabled() && IsGone(old.find(ctx, old.readAll)) {
			continue
		}
		pve.Report(ctx).Warn(fmt.Sprintf("%s was kept when its replacement failed, and Pulumi destroys it in this run, "+
			"even if that edit was taken back. That %s", old, old.losses(ctx, j.Request.Inputs, false)))
	}
}
