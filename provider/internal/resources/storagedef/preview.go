package storagedef

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storage"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Preview implements section.Previewer.
func (c Common) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	if !check.Enabled() {
		return nil
	}
	for _, node := range c.Nodes {
		check.Node(node)
	}
	r, k := lifecycle.Current(ctx), o.Store.(interface{ kindOf() kind }).kindOf()
	previewReplacement(ctx, o, check)
	in := settings.InputOf(r)
	in.Live = readByName(ctx, o, c.Name)
	if r.IsNew() && in.Live != nil && in.Live["type"] != k.name {
		check.Warn("%s exists, and has the type %s. The update fails unless this run deletes it first.", o, in.Live["type"])
	}
	if in.Live["type"] != k.name || r.IsNew() && c.Name != builtIn {
		in.Live = nil
	}
	plan := o.Table.Plan(in)
	if err := plan.Err(); err != nil {
		return err
	}
	if slices.ContainsFunc(plan.Undecided, func(key string) bool { return slices.Contains(definingKeys, key) }) {
		return nil
	}
	planned := k.storageOf(plan.Result(in.Live))
	if in.Live != nil && changesAny(r, o, "narrows") {
		warnOfCutOffGuests(ctx, o, check, pve.StorageOf(in.Live), planned)
	}
	connected, err := cluster.From(ctx)
	if err == nil {
		preflight.ExpectStorage(connected, planned)
	}
	return err
}

// definingKeys are those that other resources judge a storage by.
var definingKeys = []string{"storage", "content", "nodes", "disable", "shared", "snapshot-as-volume-chain"}

func (s store) kindOf() kind { return s.kind }

// storageOf fills in what Proxmox does when it reads a definition.
func (k kind) storageOf(config settings.Config) pve.Storage {
	config["type"], config["content"] = k.name, cmp.Or(config["content"], k.defaultContent)
	if strings.Contains(k.content, "iso") {
		config["path"] = cmp.Or(config["path"], "/mnt/pve/"+config["storage"])
	}
	return pve.StorageOf(config)
}

// readByName returns the definition of a storage of any type, or nil if a preview cannot have it.
func readByName(ctx context.Context, o *section.Object, name string) settings.Config {
	storages, _ := o.API.Storages(ctx)
	i := slices.IndexFunc(storages, func(s pve.Storage) bool { return s.ID == name })
	if i < 0 {
		return nil
	}
	return normalize(maps.Clone(storages[i].Options))
}

// previewReplacement names the guests that use the storage which is replaced.
func previewReplacement(ctx context.Context, o *section.Object, check *preflight.Checker) {
	name := o.Replaced.Text("name")
	live := readByName(ctx, o, name)
	if live == nil || name == builtIn {
		return
	}
	users, err := storage.UsersOfStorage(ctx, o.API, pve.StorageOf(live))
	switch {
	case err != nil:
		check.Warn("%v", err)
	case len(users) > 0 && name == o.ID():
		check.Fail("this change cannot be made in place, and replacing %s would make guests lose %s. "+
			"Declare a second storage and move those to it first", o, listUsers(users))
	case len(users) > 0:
		check.Warn("storage %q is replaced. Deleting it is refused unless this run first moves or removes %s", name, listUsers(users))
	default:
		check.Warn("storage %q is replaced. Its data stays where it is; its ACL entries and its place in pools are lost", name)
	}
}

// warnOfCutOffGuests names the guests that could no longer start or reach their volumes.
func warnOfCutOffGuests(ctx context.Context, o *section.Object, check *preflight.Checker, now, planned pve.Storage) {
	lostContent := slices.ContainsFunc(now.Content, func(content string) bool { return !planned.Holds(content) })
	if !lostContent && !planned.Disabled && len(planned.Nodes) == 0 {
		return
	}
	users, err := storage.UsersOfStorage(ctx, o.API, now)
	if err != nil {
		check.Warn("%v", err)
	}
	reaches := func(s pve.Storage, user storage.VolumeUser) bool {
		return !s.Disabled && s.On(user.Node) && s.Holds(user.Content)
	}
	users = slices.DeleteFunc(users, func(user storage.VolumeUser) bool { return !reaches(now, user) || reaches(planned, user) })
	if len(users) > 0 {
		check.Warn("this change takes %s away from %s; those guests cannot start without it", o, listUsers(users))
	}
}
