package settings

import (
	"cmp"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// Observe returns the declared inputs as the live config has them. A value that means the same
// keeps its spelling, and nothing undeclared is added.
func (t *Table) Observe(declared lifecycle.Tree, live Config) lifecycle.Tree {
	seen := declared.Clone()
	t.WalkDeclared(func(at Place) bool {
		if at.Is("device") && !t.present(live, at) {
			seen.Set(at.Path, nil)
			return false
		}
		if at.setting != nil {
			seen.Set(at.Path, at.observe(declared.Get(at.Path...), t.Stored(live, at)))
		}
		return true
	}, declared)
	return seen
}

func (n *node) observe(declared any, stored string) any {
	s := n.setting
	if n.Is("members") {
		live := items(s.codec.Decode(stored))
		return slices.DeleteFunc(slices.Clone(items(declared)), func(item any) bool { return !slices.Contains(live, item) })
	}
	text, err := s.codec.Encode(declared)
	switch {
	case err == nil && s.fulfilled(text, stored), n.Is("masked") && stored != "", n.Is("writeOnly"):
		return declared
	case stored == "" && s.assumed == "":
		return s.codec.Absent
	}
	return s.codec.Decode(cmp.Or(stored, s.assumed))
}

// Import returns inputs that describe the live config. It leaves out what Validate would refuse,
// such as an enum value newer than the provider, which then stays unowned.
func (t *Table) Import(live Config) lifecycle.Tree {
	inputs := lifecycle.Tree{}
	t.WalkLive(func(at Place) bool {
		if at.Is("device") {
			inputs.Set(at.Path, lifecycle.Tree{})
		} else if value := t.imported(live, at); value != nil {
			inputs.Set(at.Path, value)
		}
		return true
	}, live)
	return inputs
}

func (t *Table) imported(live Config, at Place) any {
	s := at.setting
	if s == nil || at.Is("masked") || at.Is("private") || !s.appliesTo(at.Key) || t.Stored(live, at) == "" {
		return nil
	}
	value := s.codec.Decode(t.Stored(live, at))
	if text, err := s.encode(value); err != nil || text == "" {
		return nil
	}
	return value
}

// Read returns what a refresh reports. That is Observe, and for a resource that no program has
// declared yet also every other setting that is not at its default.
func (t *Table) Read(recorded lifecycle.Tree, live Config, imported bool) lifecycle.Tree {
	seen := t.Observe(recorded, live)
	if !imported {
		return seen
	}
	t.WalkLive(func(at Place) bool {
		value := t.imported(live, at)
		if value != nil && !at.Same(t.Stored(live, at), "") && (at.Is("members") || !seen.Has(at.Path...)) {
			seen.Set(at.Path, value)
		}
		return true
	}, live)
	return seen
}

// Compare drops the changes that only respell a value. The table's inputs are found at root.
func (t *Table) Compare(d *lifecycle.Diff, root ...string) {
	if len(d.Changes) == 0 {
		return
	}
	t.WalkDeclared(func(at Place) bool {
		if at.setting == nil {
			return true
		}
		path := slices.Concat(root, at.Path)
		// An imported device that is absent has no defaults to compare with.
		newDevice := t.root.children[at.Path[0]].Is("device") && !d.Old.Has(path[:len(path)-1]...)
		d.Drop(func(c lifecycle.Change) bool {
			return slices.Equal(c.Path, path) && at.sameInput(c.Old, c.New, d.Imported && !newDevice)
		})
		return true
	}, d.New.Sub(root...))
}

// sameInput compares two declarations, or with imported a reading and a declaration. Outside an
// import, declaring or dropping a setting is a change even at its default, as it changes ownership.
func (n *node) sameInput(old, now any, imported bool) bool {
	s := n.setting
	if now == nil || old == nil && !imported {
		return false
	}
	declared, err := s.encode(now)
	if err != nil {
		return false
	}
	if old == nil {
		return n.Is("masked") || n.Is("private") || s.fulfilled(declared, "")
	}
	earlier, err := s.encode(old)
	return err == nil && s.fulfilled(declared, earlier) && (imported || s.fulfilled(earlier, declared))
}
