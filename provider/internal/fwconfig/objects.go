package fwconfig

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// AliasSpec describes an alias of the firewall at base.
func AliasSpec(base string) section.Spec {
	return section.Spec{
		Noun: Aliases.noun(), Path: base + "/aliases/{name}", File: base, Dialect: Dialect, Missing: []string{"no such alias"},
		Store: aliasStore{section.Named{Listed: true, NoDelete: true, Repeat: []string{"cidr", "comment"}}},
	}
}

// SetSpec describes an IP set of the firewall at base. at is the path of its inputs.
func SetSpec(base string, at ...string) section.Spec {
	return section.Spec{
		Noun: Sets.noun(), Path: base + "/ipset/{name}", File: base, Dialect: Dialect, Missing: []string{"no such IPSet '{name}'"},
		Store: listStore{kind: Sets, key: entriesKey, at: at},
	}
}

// GroupSpec describes a security group.
func GroupSpec() section.Spec {
	return section.Spec{
		Noun: Groups.noun(), Path: Cluster + "/groups/{group}", File: Cluster, Dialect: Dialect,
		Missing: []string{"no such security group '{group}'"}, Store: listStore{kind: Groups, key: rulesKey},
	}
}

type aliasStore struct{ section.Named }

func (s aliasStore) Delete(ctx context.Context, o *section.Object) error {
	if exists, err := mayDelete(ctx, o); !exists || err != nil {
		return err
	}
	return s.Named.Delete(ctx, o)
}

// listStore is the store of a set or a group. Its path gives its list, and its comment is in its collection's listing.
type listStore struct {
	kind Kind
	key  string
	at   []string
}

func (s listStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	list, err := readList(ctx, o, o.Path(), Dialect.Codecs[s.key])
	switch {
	case o.IsMissing(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	live := settings.Config{s.key: list}
	r, comment := lifecycle.Current(ctx), slices.Concat(s.at, []string{"comment"})
	if !r.Imported && !r.Inputs.Has(comment...) && !r.Before.Has(comment...) {
		return live, nil
	}
	rows, err := sharedRead[[]pve.Values](ctx, o.API, path.Dir(o.Path()), o.Writing)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if row[s.kind.nameKey()] == o.ID() {
			live["comment"] = row["comment"]
		}
	}
	return live, nil
}

func (s listStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	call := pve.Call{Method: http.MethodPost, Path: path.Dir(o.Path()), Params: pve.Params{s.kind.nameKey(): o.ID()}}
	if values["comment"] != "" {
		call.Params["comment"] = values["comment"]
	}
	if err := o.SendCreate(ctx, call); err != nil || values[s.key] == "" {
		return err
	}
	return s.writeList(ctx, o, "", values[s.key])
}

func (s listStore) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	if comment, changes := writes["comment"]; changes {
		// A comment changes through a rename to the same name.
		params := pve.Params{s.kind.nameKey(): o.ID(), "rename": o.ID(), "comment": comment}
		if err := o.Step(o.Send(ctx, "update", pve.Call{Method: http.MethodPost, Path: path.Dir(o.Path()), Params: params})); err != nil {
			return err
		}
	}
	if list, changes := writes[s.key]; changes {
		return s.writeList(ctx, o, live[s.key], list)
	}
	return nil
}

func (s listStore) Delete(ctx context.Context, o *section.Object) error {
	if exists, err := mayDelete(ctx, o); !exists || err != nil {
		return err
	}
	call := pve.Call{Method: http.MethodDelete, Path: o.Path()}
	if s.kind == Sets {
		call.Params = pve.Params{"force": true}
	} else if err := s.writeList(ctx, o, "", ""); err != nil {
		return err
	}
	return o.Send(ctx, "delete", call)
}

func (s listStore) writeList(ctx context.Context, o *section.Object, live, want string) error {
	if s.kind == Groups {
		return section.Ordered{Object: o, Path: o.Path(), Key: ruleKey}.Replace(ctx, itemsOf(want))
	}
	for _, call := range planEntries(o.Path(), itemsOf(live), itemsOf(want)) {
		err := o.Step(o.Send(ctx, "edit the entries of", call))
		// A repeat after a lost reply finds the entry that it added.
		if err != nil && !pve.Mentions(err, "already exists") {
			return err
		}
	}
	return nil
}

// planEntries returns the writes for the difference of two sets.
//
// The narrowest entry that holds an address decides, so narrow entries are written first and wide ones removed first.
// Every address is then in or out as in the old or the new set, at each step.
func planEntries(path string, live, want []settings.Config) (calls []pve.Call) {
	stored := make(map[string]settings.Config, len(live))
	for _, entry := range live {
		stored[entryKey(entry["cidr"])] = entry
	}
	var written []settings.Config
	spelling := map[string]string{}
	for _, entry := range want {
		old := stored[entry["cidr"]]
		delete(stored, entry["cidr"])
		if old == nil || old["nomatch"] != entry["nomatch"] || old["comment"] != entry["comment"] {
			written, spelling[entry["cidr"]] = append(written, entry), old["cidr"]
		}
	}
	slices.SortStableFunc(written, func(a, b settings.Config) int { return cmp.Compare(narrowness(b), narrowness(a)) })
	for _, entry := range written {
		call := pve.Call{Method: http.MethodPost, Path: path, Params: pve.Params{}}
		for key, value := range entry {
			call.Params[key] = value
		}
		// Proxmox finds an entry only as it spells it.
		if cidr := spelling[entry["cidr"]]; cidr != "" {
			call.Method, call.Path = http.MethodPut, path+pve.Path(cidr)
			delete(call.Params, "cidr")
		}
		calls = append(calls, call)
	}
	removed := slices.DeleteFunc(slices.Clone(live), func(entry settings.Config) bool { return stored[entryKey(entry["cidr"])] == nil })
	slices.SortStableFunc(removed, func(a, b settings.Config) int { return cmp.Compare(narrowness(a), narrowness(b)) })
	for _, entry := range removed {
		calls = append(calls, pve.Call{Method: http.MethodDelete, Path: path + pve.Path(entry["cidr"])})
	}
	return calls
}

// narrowness is an entry's prefix length. An alias counts as narrow if it is an exception, and else as wide.
func narrowness(entry settings.Config) int {
	network, err := parseNetwork(entry["cidr"])
	if err != nil && entry["nomatch"] != "" {
		return 128
	}
	return network.Bits()
}
