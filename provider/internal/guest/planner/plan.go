package planner

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
)

// Input is everything that a plan depends on.
type Input struct {
	// Before and Now are what the program declared earlier and declares now.
	Before, Now lifecycle.Tree
	// Changed reports whether an input differs from what was last applied, and Ignored whether
	// ignoreChanges covers it.
	Changed, Ignored func(path ...string) bool
	// Live is the config with pending changes taken as applied, and Current the one in effect.
	Live, Current map[string]string
	VMID          int
	Creating      bool
	// Storage, if set, is where volumes belong that declare no storage of their own.
	Storage string
}

// Plan is the steps that make a guest match its declaration.
type Plan struct {
	// Writes gives the new value of each key that changes, and "" for one to delete.
	Writes  map[string]string
	Moves   []Move
	Resizes []Resize
	// Attaches lists the existing volumes that Writes attach.
	Attaches []string
	// Undecided lists the keys whose value depends on an unknown.
	Undecided []string
	// Keep gives values to put back if Proxmox changes them as a side effect of Writes.
	Keep map[string]string
	// Notes are what the user should be told.
	Notes []string

	faults []error
}

// Move puts a volume on another storage or into another format.
type Move struct{ Key, From, To, Format string }

// Resize grows a volume.
type Resize struct {
	Key  string
	Size propstr.Size
}

// Empty reports whether there is nothing to do.
func (p *Plan) Empty() bool { return len(p.Writes)+len(p.Moves)+len(p.Resizes) == 0 }

// ReshapesWritten reports whether a volume that is moved or resized also has its options written.
func (p *Plan) ReshapesWritten() bool {
	return slices.ContainsFunc(p.Moves, func(m Move) bool { return p.Writes[m.Key] != "" }) ||
		slices.ContainsFunc(p.Resizes, func(r Resize) bool { return p.Writes[r.Key] != "" })
}

// Keys returns the written keys in order.
func (p *Plan) Keys() []string { return slices.SortedFunc(maps.Keys(p.Writes), CompareSlots) }

// Fail records why the declaration cannot be reached.
func (p *Plan) Fail(input, format string, args ...any) {
	p.faults = append(p.faults, fmt.Errorf("%s: %s", input, fmt.Sprintf(format, args...)))
}

// Note records something that the user should be told.
func (p *Plan) Note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// Err returns the recorded faults.
func (p *Plan) Err() error { return errors.Join(p.faults...) }

// Result returns the config as it will be after the writes.
func (p *Plan) Result(live map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, live)
	maps.Copy(result, p.Writes)
	maps.DeleteFunc(result, func(_, value string) bool { return value == "" })
	return result
}

// NewPlan returns a plan with no steps.
func NewPlan() *Plan { return &Plan{Writes: map[string]string{}, Keep: map[string]string{}} }

// draft is a plan in the making.
type draft struct {
	*Table
	*Plan
	Input
	// edits holds the property strings being rewritten, and devices the keys that must stay even
	// with no options left.
	edits   map[string]propstr.Options
	devices map[string]bool
}

// Plan compares a declaration with the live config. It leaves alone every key and option that
// neither Before nor Now declares.
func (t *Table) Plan(in Input) *Plan {
	d := &draft{Table: t, Plan: NewPlan(), Input: in, edits: map[string]propstr.Options{}, devices: map[string]bool{}}
	// Removals come first, so that a slot can pass from one input to another.
	t.walkDeclared(d.drop, in.Before)
	t.walkDeclared(d.declare, in.Now)
	for key, options := range d.edits {
		if d.Writes[key] = ""; len(options) > 0 || d.devices[key] {
			d.Writes[key] = t.print(key, options)
		}
	}
	d.planExtra()
	d.planStrayVolumes()
	maps.DeleteFunc(d.Writes, func(key, value string) bool { return value == in.Live[key] })
	return d.Plan
}

func (d *draft) drop(at place) bool {
	switch {
	case d.Ignored(at.path...):
		return false
	case d.Now.Has(at.path...):
		return true
	case at.device:
		d.dropDevice(at)
	case at.setting != nil && !at.setting.sticky && !at.setting.fixed && d.stored(d.Live, at) != "":
		if _, decided := d.Writes[at.key]; !decided {
			d.write(at, "")
		}
	}
	return true
}

func (d *draft) dropDevice(at place) {
	live := d.Live[at.key]
	// A root file system cannot be removed.
	if live == "" || at.key == "rootfs" {
		return
	}
	// The slot may have passed to something that the program never declared.
	if d.Writes[at.key] = live; !d.holds(at, live) || at.volume && d.isStranger(at) {
		return
	}
	d.Writes[at.key] = ""
	if at.volume {
		d.noteDetached(at)
	}
}

func (d *draft) declare(at place) bool {
	if d.Ignored(at.path...) {
		return false
	}
	value := d.Now.Get(at.path...)
	if _, isObject := value.(lifecycle.Tree); !isObject && !lifecycle.IsKnown(value) {
		d.undecided(at.key)
		return false
	}
	switch {
	case at.device:
		return d.declareDevice(at)
	case at.setting != nil:
		d.declareSetting(at, value)
	}
	return true
}

func (d *draft) undecided(key string) {
	if key != "" && !slices.Contains(d.Undecided, key) {
		d.Undecided = append(d.Undecided, key)
	}
}

func (d *draft) declareDevice(at place) bool {
	d.devices[at.key] = true
	live := d.remaining(at.key)
	if live != "" && !d.holds(at, live) {
		d.Fail(at.path.String(), "slot %s already holds another kind of device (%s); choose a free slot", at.key, live)
		return false
	}
	if live == "" {
		d.startDevice(at.key)
	}
	return !at.volume || d.declareVolume(at, live)
}

func (d *draft) startDevice(key string) {
	d.edits[key] = propstr.Options{}
	maps.Copy(d.edits[key], d.Formats[Family(key)].Initial)
}

// remaining returns a key's live value unless this plan removes it.
func (d *draft) remaining(key string) string {
	if value, decided := d.Writes[key]; decided {
		return value
	}
	return d.Live[key]
}

func (d *draft) declareSetting(at place, value any) {
	s := at.setting
	text, err := s.encode(value)
	if err != nil {
		d.Fail(at.path.String(), "%v", err)
		return
	}
	stored := d.remaining(at.key)
	if s.option != "" {
		stored = d.options(at.key)[s.option]
	}
	switch {
	case s.masked && (stored == "") == (text == "") && !d.Changed(at.path...):
	case !s.masked && d.satisfied(at, text, stored):
	case s.fixed && d.remaining(at.key) != "":
		d.Fail(at.path.String(), "cannot change from %s on an existing %s; remove the device in one run, which keeps its old volume, and declare it again in the next",
			s.canonical(stored), at.key)
	default:
		d.write(at, text)
	}
}

// satisfied is stricter for a value that the program has just changed: going from a pinned
// machine version to "q35" is a change, although the pinned one fulfils "q35".
func (d *draft) satisfied(at place, text, stored string) bool {
	if d.Before.Has(at.path...) && d.Changed(at.path...) && !d.Creating && text != "" {
		return text == at.setting.canonical(stored)
	}
	return at.setting.fulfilled(text, stored)
}

func (d *draft) options(key string) propstr.Options {
	if options, edited := d.edits[key]; edited {
		return options
	}
	return d.Parse(key, d.remaining(key))
}

func (d *draft) write(at place, text string) {
	if at.setting.option == "" {
		d.Writes[at.key] = text
		return
	}
	d.setOption(at.key, at.setting.option, text)
}

func (d *draft) setOption(key, option, text string) {
	options := d.options(key)
	if options[option] = text; text == "" {
		delete(options, option)
	}
	d.edits[key] = options
}

func (d *draft) planExtra() {
	for key := range d.Before.Sub(extraConfig) {
		if !d.Now.Has(extraConfig, key) && !d.Ignored(extraConfig, key) {
			d.Writes[key] = ""
		}
	}
	for key, value := range d.Now.Sub(extraConfig) {
		text, known := value.(string)
		switch {
		case d.Ignored(extraConfig, key):
		case !known:
			d.undecided(key)
		case !extraFulfilled(text, d.Live[key]) || d.Before.Has(extraConfig, key) && d.Changed(extraConfig, key):
			d.Writes[key] = text
		}
	}
}

// extraFulfilled allows for Proxmox reordering a property string, adding to it and respelling booleans.
func extraFulfilled(declared, stored string) bool {
	live := propstr.Parse(stored, "")
	for name, value := range propstr.Parse(declared, "") {
		off := slices.Contains([]string{"off", "no", "false"}, strings.ToLower(value))
		if live[name] != value && (live[name] != "1" || !propstr.Bool(value)) && (live[name] != "0" || !off) {
			return false
		}
	}
	return true
}
