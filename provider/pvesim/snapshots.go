package pvesim

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

// SetSnapshotTime changes when a snapshot was taken, to rebuild the cluster that goes with a saved stack.
func (s *Sim) SetSnapshotTime(t testing.TB, vmid int, name string, taken time.Time) {
	t.Helper()
	snapshot := look(t, s, func(c *core.Cluster) (core.Snapshot, error) {
		if g := c.Guests[vmid]; g != nil {
			return g.Snapshot(name)
		}
		return core.Snapshot{}, fmt.Errorf("there is no guest %d", vmid)
	})
	s.cluster.Do(func() { snapshot.Config["snaptime"] = strconv.FormatInt(taken.Unix(), 10) })
}
