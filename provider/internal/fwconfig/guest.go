package fwconfig

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Input is the name of a guest's input.
const Input = "firewall"

// GuestTable maps a guest's options and rules.
var GuestTable = settings.NewTable[Guest](Dialect)

// collection is a map of a guest's own objects, of which it owns those that it declares.
type collection struct {
	input   string
	kind    Kind
	table   *settings.Table
	pattern settings.Pattern
}

// collections is in the order of creation, since a set may name an alias.
var collections = []collection{
	{"aliases", Aliases, settings.NewTable[AliasSettings](Dialect), AliasName},
	{"ipSets", Sets, settings.NewTable[SetSettings](Dialect), SetName},
}

func (c collection) at(name string) []string { return []string{Input, c.input, name} }

func (c collection) declared(inputs lifecycle.Tree) []string {
	return inputs.Sub(Input, c.input).Keys()
}

// dropped lists the objects to delete. An alias is the same in any case.
func (c collection) dropped(r *lifecycle.Request) []string {
	return slices.DeleteFunc(c.declared(r.Before), func(name string) bool {
		return !r.Dropped(c.at(name)...) || hasName(c.declared(r.Inputs), name)
	})
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

// ValidateGuest checks a guest's firewall input.
func ValidateGuest(v *lifecycle.Validation) {
	GuestTable.Validate(v, Input)
	ValidateRules(v, GuestLevel, Input, rulesKey)
	for _, c := range collections {
		seen := map[string]bool{}
		for _, name := range c.declared(v.Inputs) {
			path := lifecycle.Path(c.at(name)).String()
			if err := c.pattern.Check(name); err != nil {
				v.Fail(path, "%v", err)
			} else if seen[strings.ToLower(name)] {
				v.Fail(path, "is declared twice, since the case of a name does not count")
			}
			seen[strings.ToLower(name)] = true
			c.table.Validate(v, c.at(name)...)
		}
	}
}

// CompareGuest drops the changes of a guest's firewall input that only respell it.
func CompareGuest(d *lifecycle.Diff) {
	GuestTable.Compare(d, Input)
	for _, c := range collections {
		for _, name := range c.declared(d.New) {
			c.table.Compare(d, c.at(name)...)
		}
	}
}

// GuestFirewall is the firewall of one guest, for the length of one call.
type GuestFirewall struct {
	API *pve.Client
	// Path is the firewall's API path. In a preview it may be that of a clone's source, or empty if there is no guest yet.
	Path string
	// Guest names the guest in messages.
	Guest string
	// Idle says that the guest has not been started yet.
	Idle bool
}

func (f GuestFirewall) options() *section.Object {
	spec := section.Spec{Noun: "firewall of " + f.Guest, Path: f.Path + "/options", File: f.Path, Store: Options{Idle: f.Idle}}
	return &section.Object{Spec: spec, API: f.API, Table: GuestTable}
}

func (f GuestFirewall) object(c collection, name string) *section.Object {
	spec := AliasSpec(f.Path)
	if c.kind == Sets {
		spec = SetSpec(f.Path, c.at(name)...)
	}
	return &section.Object{Spec: spec, API: f.API, Table: c.table, Names: settings.Config{"name": name}}
}

// Converge applies the input. Sets and aliases come before the rules that name them, and go after.
func (f GuestFirewall) Converge(ctx context.Context) error {
	r := lifecycle.Current(ctx)
	for _, c := range collections {
		for _, name := range c.declared(r.Inputs) {
			if err := converge(ctx, f.object(c, name), c.at(name)...); err != nil {
				return err
			}
		}
	}
	if err := converge(ctx, f.options(), Input); err != nil {
		return err
	}
	for _, c := range slices.Backward(collections) {
		for _, name := range c.dropped(r) {
			if err := f.object(c, name).Delete(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func converge(ctx context.Context, o *section.Object, at ...string) error {
	r := lifecycle.Current(ctx)
	if r.Ignores(at...) {
		return nil
	}
	return o.Edit(ctx, func(live settings.Config) (settings.Config, error) {
		in := settings.InputOf(r, at...)
		in.Live = live
		plan := o.Table.Plan(in)
		if live == nil {
			maps.Copy(plan.Writes, o.Names)
		}
		return plan.Writes, plan.Err()
	})
}

// Observe returns the input as the cluster has it. For an imported guest that is everything, or nil if there is nothing.
func (f GuestFirewall) Observe(ctx context.Context) (lifecycle.Tree, error) {
	r := lifecycle.Current(ctx)
	live, err := f.options().Read(ctx)
	if err != nil {
		return nil, err
	}
	seen := GuestTable.Read(r.Inputs.Sub(Input), live, r.Imported)
	for _, c := range collections {
		names := c.declared(r.Inputs)
		if r.Imported {
			rows, err := sharedRead[[]pve.Values](ctx, f.API, f.Path+"/"+string(c.kind), false)
			if err != nil {
				return nil, err
			}
			for _, row := range rows {
				if !hasName(names, row["name"]) {
					names = append(names, row["name"])
				}
			}
		}
		for _, name := range names {
			live, err := f.object(c, name).Read(ctx)
			if err != nil {
				return nil, err
			}
			delete(seen.Sub(c.input), name)
			if live != nil {
				seen.Set(lifecycle.Path{c.input, name}, c.table.Read(r.Inputs.Sub(c.at(name)...), live, r.Imported))
			}
		}
	}
	if len(seen) == 0 && r.Imported {
		return nil, nil
	}
	return seen, nil
}

// Preview warns of what would do nothing. filtered says for each NIC whether its switch will be on.
// With inheritsUnknown, the guest may have more than the program declares and the path shows.
func (f GuestFirewall) Preview(ctx context.Context, check *preflight.Checker, filtered map[string]bool, inheritsUnknown bool) {
	c, err := cluster.From(ctx)
	if err != nil || !check.Enabled() {
		return
	}
	run := cluster.Local[previewed](c)
	run.mu.Lock()
	p := preview{check, &view{ctx: ctx, api: f.API, changes: run.changes}}
	run.mu.Unlock()

	r, own := lifecycle.Current(ctx), &view{ctx: ctx, api: f.API, blind: inheritsUnknown}
	rules := knownItems(r.Inputs.Sub(Input))
	items := slices.Clone(rules)
	for _, set := range r.Inputs.Expand(Input + ".ipSets.*") {
		items = append(items, knownItems(r.Inputs.Sub(set...))...)
	}
	p.checkItems(items, func(ref reference) bool { return f.willHave(own, r, ref) })
	f.checkDropped(check, r, items)

	in := settings.InputOf(r, Input)
	if f.Path != "" {
		in.Live = own.options(f.Path)
	}
	isOn := GuestTable.Plan(in).Result(in.Live)["enable"] == "1"
	if !isOn && len(rules) > 0 && r.Inputs.Known(Input, "enabled") && (!own.blind || r.Inputs.Has(Input, "enabled")) {
		check.Warn("firewall: these rules will do nothing, since the guest's firewall is off; set firewall.enabled to true")
	}
	if isOn || len(rules) > 0 {
		p.checkCluster()
		checkNICs(check, r, rules, filtered)
	}
}

func (f GuestFirewall) willHave(own *view, r *lifecycle.Request, ref reference) bool {
	for _, c := range collections {
		if c.kind == ref.kind && (hasName(c.declared(r.Inputs), ref.name) || r.Inputs.Get(Input, c.input) == (lifecycle.Unknown{})) {
			return true
		}
	}
	return f.Path != "" && slices.Contains(own.names(f.Path, ref.kind), ref.name) || own.blind
}

// checkDropped refuses to delete what the declared rules and sets still name. The update also looks at those that are not declared.
func (f GuestFirewall) checkDropped(check *preflight.Checker, r *lifecycle.Request, items []settings.Config) {
	for _, c := range collections {
		for _, name := range c.dropped(r) {
			lower := strings.ToLower(name)
			isUser := func(item settings.Config) bool {
				return names(item, reference{c.kind, "guest", lower}) || names(item, reference{c.kind, "", lower})
			}
			if slices.ContainsFunc(items, isUser) {
				check.Fail("%v", errInUse(f.object(c, name).String(), []string{"the guest's rules and sets"}))
			}
		}
	}
}

// checkNICs passes over a NIC whose switch the program turns off, unless a rule is for it or no NIC is filtered.
func checkNICs(check *preflight.Checker, r *lifecycle.Request, rules []settings.Config, filtered map[string]bool) {
	anyFiltered := slices.Contains(slices.Collect(maps.Values(filtered)), true)
	for _, slot := range slices.SortedFunc(maps.Keys(filtered), settings.CompareSlots) {
		named := slices.ContainsFunc(rules, func(rule settings.Config) bool { return rule["iface"] == slot })
		if !filtered[slot] && (named || !anyFiltered || !r.Inputs.Has("networks", slot, "firewall")) {
			check.Warn("firewall: it will do nothing on %s, whose switch is off; set networks.%[1]s.firewall to true", slot)
		}
	}
}
