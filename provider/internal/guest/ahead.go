package guest

import (
	"context"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// readAhead begins the reads that a creation is going to need, so that they take one round trip together.
// The step that needs a read reports its failure.
func (j *Job) readAhead(ctx context.Context) (end func()) {
	_, _ = j.API.Storages(pve.Ahead(ctx))
	if home := j.Request.Inputs.Text("node"); home != "" {
		_, _ = j.manager.listLeftovers(pve.Ahead(ctx), j.API, home)
	}
	if j.number("vmId") != 0 {
		return func() {}
	}
	j.reserve, end = j.API.ReserveAhead(ctx)
	return end
}
