package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
)

// Input is everything that a plan depends on.
type Input struct {
	// Before and Now are what the program declared earlier and declares now. Only they decide what is owned.
	Before, Now lifecycle.Tree
	// Recorded is the old inputs as the state has them, with the values that Before has as unknown after a failed run.
	Recorded lifecycle.Tree
	// Changed reports whether an input differs from what was last applied, and Ignored whether
	// ignoreChanges covers it. Nil means never.
	Changed, Ignored func(path ...string) bool
	Creating         bool

	// Live is nil for an object that does not exist.
	Live Config
	// Unread says that Live is not known yet, so every owned setting is written.
	Unread bool
	// Restore gives the values of settings that are no longer declared, by [Place.Name]. Without one, a setting is removed.
	Restore Config

	// DeclareDevice, if set, plans what a device's tags cannot, and returns whether to go on to its options.
	// DropDevice returns whether a device that is no longer declared is removed.
	DeclareDevice func(d *Draft, at Place) bool
	DropDevice    func(d *Draft, at Place) bool
}

// InputOf returns what a request declares at a path, such as one interface of several.
func InputOf(r *lifecycle.Request, at ...string) Input {
	return Input{
		Before: r.Before.Sub(at...), Now: r.Inputs.Sub(at...), Recorded: r.Recorded.Sub(at...), Creating: r.Creating,
		Changed: func(path ...string) bool { return r.Changed(slices.Concat(at, path)...) },
		Ignored: func(path ...string) bool { return r.Ignores(slices.Concat(at, path)...) },
	}
}

// Plan is the writes that make a config match its declaration.
type Plan struct {
	// Writes gives the new value of each key that changes, and "" for one to delete.
	Writes Config
	// Undecided lists the keys whose value depends on an unknown.
	Undecided []string

	faults []error
}

// Keys returns the written keys in order.
func (p *Plan) Keys() []string { return slices.SortedFunc(maps.Keys(p.Writes), CompareSlots) }

// Fail records why the declaration cannot be reached.
func (p *Plan) Fail(input, format string, args ...any) {
	p.faults = append(p.faults, fmt.Errorf("%s: %s", input, fmt.Sprintf(format, args...)))
}

// Err returns the recorded faults.
func (p *Plan) Err() error { return errors.Join(p.faults...) }

// MarkUndecided records that a key's value depends on an unknown.
func (p *Plan) MarkUndecided(key string) {
	if key != "" && !slices.Contains(p.Undecided, key) {
		p.Undecided = append(p.Undecided, key)
	}
}

// Result returns the config as it will be after the writes.
func (p *Plan) Result(live Config) Config {
	result := Config{}
	maps.Copy(result, live)
	maps.Copy(result, p.Writes)
	maps.DeleteFunc(result, func(_, value string) bool { return value == "" })
	return result
}

// Draft is a plan in the making.
type Draft struct {
	*Plan
	in    Input
	table *Table
	// edits holds the property strings being rewritten, and devices the keys that must stay even
	// with no options left.
	edits   map[string]propstr.Options
	devices map[string]bool
	// hidden holds the keys to write although Live does not show them.
	hidden map[string]bool
}

// Plan compares a declaration with the live config. It leaves alone every key and option that
// neither Before nor Now declares.
func (t *Table) Plan(in Input) *Plan {
	never := func(...string) bool { return false }
	if in.Changed == nil {
		in.Changed = never
	}
	if in.Ignored == nil {
		in.Ignored = never
	}
	d := &Draft{
		Plan: &Plan{Writes: Config{}}, in: in, table: t,
		edits: map[string]propstr.Options{}, devices: map[string]bool{}, hidden: map[string]bool{},
	}
	// Removals come first, so that a slot can pass from one input to another.
	t.WalkDeclared(d.drop, in.Before)
	t.WalkDeclared(d.declare, in.Now)
	for key, options := range d.edits {
		d.Writes[key] = ""
		if len(options) > 0 || d.devices[key] {
			d.Writes[key] = t.Print(key, options)
		}
	}
	maps.DeleteFunc(d.Writes, func(key, value string) bool { return value == in.Live[key] && !in.Unread && !d.hidden[key] })
	return d.Plan
}

// Encode returns the known, valid inputs under Proxmox's keys.
func (t *Table) Encode(inputs lifecycle.Tree) Config {
	return t.Plan(Input{Now: inputs, Unread: true}).Writes
}

func (d *Draft) drop(at Place) bool {
	switch {
	case d.in.Ignored(at.Path...):
		return false
	case d.in.Now.Has(at.Path...):
	case at.Is("device") && !at.Is("sticky"):
		d.dropDevice(at)
	case at.setting == nil, at.Is("sticky"), at.Is("fixed"):
	case at.Is("members"):
		d.planMembers(at, nil)
	case d.in.Unread || at.Is("writeOnly") || d.table.Stored(d.in.Live, at) != "":
		if _, decided := d.Writes[at.Key]; !decided {
			d.write(at, d.in.Restore[at.Name()])
		}
	}
	return true
}

func (d *Draft) dropDevice(at Place) {
	live := d.in.Live[at.Key]
	if live == "" {
		return
	}
	// The slot may have passed to something that the program never declared, which then stays as it is.
	d.Writes[at.Key] = live
	if d.table.holds(at, live) && (d.in.DropDevice == nil || d.in.DropDevice(d, at)) {
		d.Writes[at.Key] = ""
	}
}

func (d *Draft) declare(at Place) bool {
	if d.in.Ignored(at.Path...) {
		return false
	}
	value := d.in.Now.Get(at.Path...)
	_, isTree := value.(lifecycle.Tree)
	switch {
	case !lifecycle.IsKnown(value) && (!isTree || at.setting != nil):
		d.MarkUndecided(at.Key)
		return false
	case at.Is("device"):
		return d.declareDevice(at)
	case at.Is("members"):
		d.planMembers(at, value)
	case at.setting != nil:
		d.declareSetting(at, value)
	}
	return true
}

func (d *Draft) declareDevice(at Place) bool {
	d.devices[at.Key] = true
	live := d.Remaining(at.Key)
	if live != "" && !d.table.holds(at, live) {
		d.Fail(at.Path.String(), "slot %s already holds another kind of device (%s); choose a free slot", at.Key, live)
		return false
	}
	if live == "" {
		d.startDevice(at.Key)
	}
	return d.in.DeclareDevice == nil || d.in.DeclareDevice(d, at)
}

func (d *Draft) startDevice(key string) {
	d.edits[key] = propstr.Options{}
	maps.Copy(d.edits[key], d.table.Formats[Family(key)].Initial)
}

// ReplaceDevice puts a new device in place of the live one, whose options are not kept.
func (d *Draft) ReplaceDevice(key string) {
	d.Writes[key] = ""
	d.startDevice(key)
}

// Postpone takes a key out of the plan, as undecided.
func (d *Draft) Postpone(key string) {
	delete(d.edits, key)
	delete(d.Writes, key)
	d.MarkUndecided(key)
}

// Remaining returns a key's live value unless this plan removes it.
func (d *Draft) Remaining(key string) string {
	if value, decided := d.Writes[key]; decided {
		return value
	}
	return d.in.Live[key]
}

func (d *Draft) declareSetting(at Place, value any) {
	s := at.setting
	text, err := s.encode(value)
	if err != nil {
		d.Fail(at.Path.String(), "%v", err)
		return
	}
	stored := d.Remaining(at.Key)
	if s.option != "" {
		stored = d.options(at.Key)[s.option]
	}
	switch {
	case d.satisfied(at, text, stored):
	case at.Is("fixed") && s.option == "" && d.in.Live != nil:
		d.Fail(at.Path.String(), "Proxmox cannot change it from %q; `pulumi up --refresh` replaces the object", s.canonical(stored))
	case at.Is("fixed") && d.Remaining(at.Key) != "":
		d.Fail(at.Path.String(), "cannot change from %s on an existing %s; remove the device in one run, which keeps its old volume, "+
			"and declare it again in the next", s.canonical(stored), at.Key)
	default:
		d.write(at, text)
	}
}

// satisfied reports whether a setting needs no write.
func (d *Draft) satisfied(at Place, text, stored string) bool {
	changed := d.in.Changed(at.Path...)
	switch {
	case d.in.Unread:
		return false
	case at.Is("writeOnly"):
		return d.in.Live != nil && lifecycle.Equal(d.in.Recorded.Get(at.Path...), d.in.Now.Get(at.Path...))
	case at.Is("masked"):
		return (stored == "") == (text == "") && !changed
	case changed && d.in.Before.Has(at.Path...) && !d.in.Creating && text != "":
		// Going from a pinned machine version to "q35" is a change, although the pinned one fulfils "q35".
		return text == at.setting.canonical(stored)
	}
	return at.setting.fulfilled(text, stored)
}

// planMembers takes out the items that were declared before, puts in those declared now, and keeps the rest.
func (d *Draft) planMembers(at Place, declared any) {
	s, stored := at.setting, d.table.Stored(d.in.Live, at)
	before := d.in.Before.Get(at.Path...)
	if !lifecycle.IsKnown(before) {
		before = d.in.Recorded.Get(at.Path...)
	}
	others := slices.DeleteFunc(items(s.codec.Decode(stored)), func(item any) bool { return slices.Contains(items(before), item) })
	text, err := s.encode(append(others, items(declared)...))
	if err != nil {
		d.Fail(at.Path.String(), "%v", err)
	} else if d.in.Unread || !s.fulfilled(text, stored) {
		d.write(at, text)
	}
}

func items(list any) []any {
	found, _ := list.([]any)
	return found
}

func (d *Draft) options(key string) propstr.Options {
	if options, edited := d.edits[key]; edited {
		return options
	}
	return d.table.Parse(key, d.Remaining(key))
}

func (d *Draft) write(at Place, text string) {
	if at.setting.option == "" {
		d.Writes[at.Key], d.hidden[at.Key] = text, at.Is("writeOnly")
		return
	}
	d.SetOption(at.Key, at.setting.option, text)
}

// SetOption sets an option of a key's property string, or removes it if text is empty.
func (d *Draft) SetOption(key, option, text string) {
	options := d.options(key)
	options[option] = text
	if text == "" {
		delete(options, option)
	}
	d.edits[key] = options
}
