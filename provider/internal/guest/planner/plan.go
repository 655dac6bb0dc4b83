// Package planner works out, without any I/O, what takes a guest from its live config to what a
// program declares. VMs and containers share it, and preview shows the plan that an update runs.
//
// It adds to package settings what only guests have: extraConfig, and volumes. A device with the flag
// volume has storage behind it, and with fixedSize Proxmox chooses how much.
package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Table maps the inputs of one kind of guest to Proxmox's config keys.
type Table struct{ *settings.Table }

// NewTable reads the tags of a guest's inputs.
func NewTable[Args any](dialect settings.Dialect) *Table {
	codecs := map[string]settings.Codec{"description": descriptionCodec, "tags": tagsCodec, "volume": settings.Text(volumeID)}
	maps.Copy(codecs, dialect.Codecs)
	dialect.Codecs = codecs
	return &Table{settings.NewTable[Args](dialect)}
}

// Input is everything that a plan depends on.
type Input struct {
	// Before and Now are what the program declared earlier and declares now.
	Before, Now lifecycle.Tree
	// Changed reports whether an input differs from what was last applied, and Ignored whether
	// ignoreChanges covers it.
	Changed, Ignored func(path ...string) bool
	// Live is the config with pending changes taken as applied, and Current the one in effect.
	Live, Current settings.Config
	Owner
	// Imported is true until a program has declared the guest.
	Creating, Imported bool
	// Storage, if set, is where volumes belong that declare no storage of their own.
	Storage string
}

// Plan is the steps that make a guest match its declaration.
type Plan struct {
	settings.Plan
	Moves   []Move
	Resizes []Resize
	// Attaches lists the existing volumes that Writes attach.
	Attaches []string
	// Keep gives values to put back if Proxmox changes them as a side effect of Writes.
	Keep settings.Config
	// StopFirst names a change that is better made while the guest is stopped, or is "".
	StopFirst string
	// Notes are what the user should be told.
	Notes []string
}

// Move puts a volume on another storage or into another format.
type Move struct{ Key, From, To, Format string }

// Resize grows a volume.
type Resize struct {
	Key  string
	Size propstr.Size
}

// NewPlan returns a plan with no steps.
func NewPlan() *Plan {
	return &Plan{Plan: settings.Plan{Writes: settings.Config{}}, Keep: settings.Config{}}
}

// Empty reports whether there is nothing to do.
func (p *Plan) Empty() bool { return len(p.Writes)+len(p.Moves)+len(p.Resizes) == 0 }

// ReshapesWritten reports whether a volume that is moved or resized also has its options written.
func (p *Plan) ReshapesWritten() bool {
	return slices.ContainsFunc(p.Moves, func(m Move) bool { return p.Writes[m.Key] != "" }) ||
		slices.ContainsFunc(p.Resizes, func(r Resize) bool { return p.Writes[r.Key] != "" })
}

// Note records something that the user should be told.
func (p *Plan) Note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// Plan compares a declaration with the live config. It leaves alone every key and option that
// neither Before nor Now declares.
func (t *Table) Plan(in Input) *Plan {
	plan, undone := NewPlan(), t.undone(in)
	if len(undone) > 0 {
		in.Live = (&settings.Plan{Writes: undone}).Result(in.Live)
	}
	volumes := func(d *settings.Draft) *draft { return &draft{Draft: d, Input: in, table: t, plan: plan} }
	plan.Plan = *t.Table.Plan(settings.Input{
		Before: in.Before, Now: in.Now, Changed: in.Changed, Ignored: in.Ignored, Live: in.Live, Creating: in.Creating,
		DeclareDevice: func(d *settings.Draft, at settings.Place) bool {
			return !at.Is("volume") || volumes(d).declareVolume(at)
		},
		DropDevice: func(d *settings.Draft, at settings.Place) bool { return !at.Is("volume") || volumes(d).dropVolume(at) },
	})
	// Writing the value that is in effect cancels the pending change.
	for key, value := range undone {
		if _, written := plan.Writes[key]; !written {
			plan.Writes[key] = value
		}
	}
	planExtra(in, plan)
	t.planInheritedVolumes(in, plan)
	return plan
}

// Keys returns the config keys that inputs declare.
func (t *Table) Keys(inputs lifecycle.Tree) []string {
	return append(inputs.Sub(extraConfig).Keys(), t.Table.Keys(inputs)...)
}

// Describe names the inputs behind a write, for messages. It falls back on the key.
func (t *Table) Describe(key, value string, inputs lifecycle.Tree) string {
	var names []string
	t.WalkDeclared(func(at settings.Place) bool {
		written := at.Is("device") || at.IsSetting() && t.Stored(settings.Config{key: value}, at) != ""
		if at.Key != key || !written {
			return true
		}
		name := at.Path
		if at.Is("volume") && inputs.Sub(name...)[inputHostPath] != nil {
			name = name.Child(inputHostPath)
		}
		names = append(names, name.String())
		return false
	}, inputs)
	return cmp.Or(strings.Join(names, ", "), key)
}
