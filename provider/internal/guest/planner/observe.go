package planner

import (
	"cmp"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
)

// Observe returns the declared inputs as the live config has them. A value that means the same
// keeps its spelling, and nothing undeclared is added.
func (t *Table) Observe(declared lifecycle.Tree, live map[string]string, vmid int) lifecycle.Tree {
	seen := declared.Clone()
	t.walkDeclared(func(at place) bool {
		switch {
		case at.device && !t.present(live, at):
			seen.Set(at.path, nil)
			return false
		case at.volume:
			observeVolume(seen.Sub(at.path...), t.Volume(at.key, live[at.key]), vmid)
		case at.setting != nil:
			seen.Set(at.path, at.setting.observe(declared.Get(at.path...), t.stored(live, at)))
		}
		return true
	}, declared)
	for key, value := range declared.Sub(extraConfig) {
		if text, _ := value.(string); live[key] == "" {
			seen.Set(lifecycle.Path{extraConfig, key}, nil)
		} else if !extraFulfilled(text, live[key]) {
			seen.Set(lifecycle.Path{extraConfig, key}, live[key])
		}
	}
	return seen
}

func (s *setting) observe(declared any, stored string) any {
	text, err := s.codec.Encode(declared)
	switch {
	case err == nil && s.fulfilled(text, stored), s.masked && stored != "":
		return declared
	case stored == "" && s.assumed == "":
		return nil
	}
	return s.codec.Decode(cmp.Or(stored, s.assumed))
}

func observeVolume(seen lifecycle.Tree, live Volume, vmid int) {
	if namesExisting(seen) {
		if cmp.Or(seen.Text(inputVolumeID), seen.Text(inputHostPath)) != live.ID {
			nameVolume(seen, live)
		}
		return
	}
	if seen.Has(inputStorage) {
		seen[inputStorage] = live.Storage()
	}
	if seen.Has(inputFormat) {
		seen[inputFormat] = live.format()
	}
	if size, err := propstr.ParseSize(seen.Text(inputSize)); err == nil && live.Size > 0 && !live.Size.Satisfies(size) {
		seen[inputSize] = live.Size.String()
	}
	if !live.BelongsTo(vmid) {
		// Recording the stranger's id would make it the program's to detach.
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

// Import returns inputs that describe the live config. It leaves out what Validate would refuse,
// such as an enum value newer than the provider, which then stays unowned.
func (t *Table) Import(live map[string]string, vmid int) lifecycle.Tree {
	inputs := lifecycle.Tree{}
	t.walkLive(live, func(at place) bool {
		switch s := at.setting; {
		case at.volume:
			return t.importVolume(inputs, at, t.Volume(at.key, live[at.key]), vmid)
		case at.device:
			inputs.Set(at.path, lifecycle.Tree{})
		case s != nil && !s.masked && !s.private && s.appliesTo(at.key) && t.stored(live, at) != "":
			value := s.codec.Decode(t.stored(live, at))
			if text, err := s.encode(value); value != nil && err == nil && text != "" {
				inputs.Set(at.path, value)
			}
		}
		return true
	})
	return inputs
}

func (t *Table) importVolume(inputs lifecycle.Tree, at place, live Volume, vmid int) bool {
	volume, fixedSize := lifecycle.Tree{}, t.Formats[Family(at.key)].FixedSize
	switch {
	case live.BelongsTo(vmid):
		volume[inputStorage] = live.Storage()
		if live.Size > 0 && !fixedSize {
			volume[inputSize] = live.Size.String()
		}
	case at.slots == nil:
		return false
	default:
		nameVolume(volume, live)
	}
	inputs.Set(at.path, volume)
	return true
}

// Compare drops the changes that only respell a value.
func (t *Table) Compare(d *lifecycle.Diff) {
	if len(d.Changes) == 0 {
		return
	}
	t.walkDeclared(func(at place) bool {
		d.Drop(func(c lifecycle.Change) bool {
			switch {
			case at.volume && slices.Equal(c.Path, at.path.Child(inputSize)):
				return sameSize(c.Old, c.New)
			case at.setting != nil && slices.Equal(c.Path, at.path):
				// An imported device that is absent has no defaults to compare with.
				parent := at.path[:len(at.path)-1]
				return at.setting.same(c.Old, c.New, d.Imported && (d.Old.Has(parent...) || !t.isDevice(parent)))
			}
			return false
		})
		return true
	}, d.New)
}

func (t *Table) isDevice(path lifecycle.Path) bool {
	return len(path) > 0 && t.root.children[path[0]].device
}

func sameSize(old, now any) bool {
	oldText, _ := old.(string)
	newText, _ := now.(string)
	a, errA := propstr.ParseSize(oldText)
	b, errB := propstr.ParseSize(newText)
	return errA == nil && errB == nil && a == b
}

// same compares two declarations, or with imported a reading and a declaration. Outside an
// import, declaring or dropping a setting is a change even at its default, as it changes ownership.
func (s *setting) same(old, now any, imported bool) bool {
	if now == nil || old == nil && !imported {
		return false
	}
	declared, err := s.encode(now)
	if err != nil {
		return false
	}
	if old == nil {
		return s.masked || s.private || s.fulfilled(declared, "")
	}
	earlier, err := s.encode(old)
	return err == nil && s.fulfilled(declared, earlier) && (imported || s.fulfilled(earlier, declared))
}
