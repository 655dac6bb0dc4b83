package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Observe returns the declared inputs as the live config has them. A value that means the same
// keeps its spelling, and nothing undeclared is added.
func (t *Table) Observe(declared lifecycle.Tree, live settings.Config, owner Owner) lifecycle.Tree {
	seen := t.Table.Observe(declared, live)
	for _, at := range t.declaredVolumes(seen) {
		observeVolume(seen.Sub(at.Path...), t.Volume(at.Key, live[at.Key]), owner)
	}
	observeExtra(seen.Sub(extraConfig), live)
	return seen
}

func observeVolume(seen lifecycle.Tree, live Volume, owner Owner) {
	if namesExisting(seen) {
		if cmp.Or(seen.Text(inputVolumeID), seen.Text(inputHostPath)) != live.ID {
			nameVolume(seen, live)
			if owner.Owns(live) {
				// Recording the id of a restored disk would let the program detach it.
				delete(seen, inputVolumeID)
			}
		}
		return
	}
	if seen.Has(inputStorage) {
		seen[inputStorage] = live.Storage()
	}
	if seen.Has(inputFormat) {
		seen[inputFormat] = live.Format()
	}
	size, err := parseSize(live.Key, seen.Text(inputSize))
	if err == nil && live.Size > 0 && !owner.hasSize(live, size) {
		seen[inputSize] = live.Size.String()
	}
	if !owner.Owns(live) {
		// Recording the id of another owner's volume would let the program detach it.
		delete(seen, inputStorage)
	}
}

func nameVolume(volume lifecycle.Tree, live Volume) {
	delete(volume, inputVolumeID)
	delete(volume, inputHostPath)
	if live.Storage() == "" {
		volume[inputHostPath] = live.ID
	} else {
		volume[inputVolumeID] = live.ID
	}
}

// Import returns inputs that describe the live config.
func (t *Table) Import(live settings.Config, owner Owner) lifecycle.Tree {
	inputs := t.Table.Import(live)
	for _, at := range t.declaredVolumes(inputs) {
		declared, volume := inputs.Sub(at.Path...), t.Volume(at.Key, live[at.Key])
		switch {
		case owner.Owns(volume):
			maps.Copy(declared, describeVolume(at, volume))
		case at.InSlot():
			nameVolume(declared, volume)
		default:
			inputs.Set(at.Path, nil)
		}
	}
	return inputs
}

func describeVolume(at settings.Place, volume Volume) lifecycle.Tree {
	inputs := lifecycle.Tree{inputStorage: volume.Storage()}
	if volume.Size > 0 && !at.Is("fixedSize") {
		inputs[inputSize] = volume.Size.String()
	}
	// Only a storage that has a choice of formats puts one into the name.
	if !isMount(at.Key) && strings.HasSuffix(volume.ID, "."+volume.Format()) {
		inputs[inputFormat] = volume.Format()
	}
	return inputs
}

// Compare drops the changes that only respell a value.
func (t *Table) Compare(d *lifecycle.Diff) {
	if len(d.Changes) == 0 {
		return
	}
	t.Table.Compare(d)
	for _, at := range t.declaredVolumes(d.New) {
		d.Drop(func(c lifecycle.Change) bool {
			return slices.Equal(c.Path, at.Path.Child(inputSize)) && sameSize(c.Old, c.New)
		})
	}
}

func sameSize(old, now any) bool {
	oldText, _ := old.(string)
	newText, _ := now.(string)
	a, errA := propstr.ParseSize(oldText)
	b, errB := propstr.ParseSize(newText)
	return errA == nil && errB == nil && a == b
}
