package planner

import (
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// undone returns the devices whose removal or exchange is still pending, and that the program declares again.
func (t *Table) undone(in Input) settings.Config {
	devices := settings.Config{}
	t.WalkLive(func(at settings.Place) bool {
		declared := in.Now.Sub(at.Path...)
		if at.Is("device") && declared != nil && !in.Ignored(at.Path...) && t.isWantedBack(in, at) {
			devices[at.Key] = in.Current[at.Key]
		}
		return !at.Is("device")
	}, in.Current)
	return devices
}

func (t *Table) isWantedBack(in Input, at settings.Place) bool {
	if !at.Is("volume") {
		return in.Live[at.Key] == ""
	}
	declared := in.Now.Sub(at.Path...)
	current, pending := t.Volume(at.Key, in.Current[at.Key]), t.Volume(at.Key, in.Live[at.Key])
	switch {
	case current.ID == pending.ID:
		return false
	case namesExisting(declared):
		return declared.Text(inputVolumeID) == current.ID || declared.Text(inputHostPath) == current.ID
	}
	return in.Owns(current) && (pending.ID == "" || namesExisting(in.Before.Sub(at.Path...)))
}

// ChangedKeys returns the config keys of the inputs that have changed.
func (t *Table) ChangedKeys(in Input) []string {
	var keys []string
	collect := func(at settings.Place) bool {
		addedOrDropped := at.Is("device") && in.Before.Has(at.Path...) != in.Now.Has(at.Path...)
		if (at.IsSetting() || at.Is("volume") || addedOrDropped) && in.Changed(at.Path...) {
			keys = append(keys, at.Key)
		}
		return true
	}
	t.WalkDeclared(collect, in.Before)
	t.WalkDeclared(collect, in.Now)
	for _, key := range append(in.Before.Sub(extraConfig).Keys(), in.Now.Sub(extraConfig).Keys()...) {
		if in.Changed(extraConfig, key) {
			keys = append(keys, key)
		}
	}
	return keys
}
