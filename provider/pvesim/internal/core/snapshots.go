package core

import (
	"maps"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Snapshot is a saved configuration of a guest.
type Snapshot struct {
	Name     string
	Config   params.Values
	RawLines [][2]string
}

// VolumeSnapshot is a saved state of a volume. It outlives a guest that does not own the volume.
type VolumeSnapshot struct {
	Name string
	Size int64
	Data []byte
	Meta map[string]string
}

// Snapshot returns the guest's snapshot of that name.
func (g *Guest) Snapshot(name string) (Snapshot, error) {
	for _, snapshot := range g.Snapshots {
		if snapshot.Name == name {
			return snapshot, nil
		}
	}
	return Snapshot{}, Errorf("snapshot '%s' does not exist", name)
}

func (v *Volume) snapshotIndex(name string) int {
	return slices.IndexFunc(v.Snapshots, func(snapshot VolumeSnapshot) bool { return snapshot.Name == name })
}

// TakeSnapshot saves the volume's state.
func (v *Volume) TakeSnapshot(name string) error {
	if v.snapshotIndex(name) >= 0 && !v.Storage.IsFileBased() {
		return Errorf("snapshot '%s' of volume '%s' already exists", name, v.ID())
	}
	v.DeleteSnapshot(name)
	v.Snapshots = append(v.Snapshots, VolumeSnapshot{Name: name, Size: v.Size, Data: v.Data, Meta: maps.Clone(v.Meta)})
	return nil
}

// DeleteSnapshot drops a saved state, if there is one.
func (v *Volume) DeleteSnapshot(name string) {
	if i := v.snapshotIndex(name); i >= 0 {
		v.Snapshots = slices.Delete(slices.Clone(v.Snapshots), i, i+1)
	}
}

// CheckRollback fails if the storage cannot go back to that snapshot.
func (v *Volume) CheckRollback(name string) error {
	i := v.snapshotIndex(name)
	newestOnly := v.Storage.Type == ZFS || v.Storage.chainsSnapshots()
	switch {
	case i < 0:
		return Errorf("can't rollback, snapshot '%s' does not exist on '%s'", name, v.ID())
	case newestOnly && i < len(v.Snapshots)-1:
		return Errorf("can't rollback, '%s' is not most recent snapshot on '%s'", name, v.ID())
	}
	return nil
}

// At returns the volume as it was at a snapshot, or the volume itself if it has none of that name.
func (v *Volume) At(name string) *Volume {
	i := v.snapshotIndex(name)
	if i < 0 {
		return v
	}
	earlier := *v
	earlier.Size, earlier.Data, earlier.Meta = v.Snapshots[i].Size, v.Snapshots[i].Data, maps.Clone(v.Snapshots[i].Meta)
	return &earlier
}
