package fwconfig

import (
	"context"
	"maps"
	"path"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const sharedAge = 10 * time.Second

// sharedRead is a GET that all resources share, its refusal included, until the client writes below the same top-level path.
func sharedRead[T any](ctx context.Context, api *pve.Client, path string, fresh bool) (T, error) {
	type result struct {
		value T
		err   error
	}
	top, _, _ := strings.Cut(path[1:], "/")
	query := pve.Query[result]{Key: "firewall " + path, MaxAge: sharedAge, OutdatedBy: []string{"/" + top}}
	query.Read = func(ctx context.Context) (r result, _ error) {
		r.err = api.Get(ctx, path, nil, &r.value)
		if pve.IsForbidden(r.err) || isMissing(r.err) {
			return r, nil
		}
		return r, r.err
	}
	get := query.Get
	if fresh {
		get = query.Fresh
	}
	got, err := get(ctx, api)
	if err != nil {
		return got.value, err
	}
	return got.value, got.err
}

func isMissing(err error) bool {
	return pve.IsMissing(err, "no such IPSet", "no such security group", "no such alias", MissingVnet)
}

// MissingVnet is Proxmox's answer about the firewall of a vnet that does not exist.
const MissingVnet = "invalid vnet specified"

// change is what an object will be. Its config is nil if it is deleted.
type change struct {
	config settings.Config
	// undecided says that the config depends on an unknown value.
	undecided bool
}

// view is the cluster's firewalls with some changes made.
type view struct {
	ctx context.Context
	api *pve.Client
	// changes is keyed by an object's API path. That of an alias is in lower case.
	changes map[string]change
	// blind is set once something could not be read, or is not known yet.
	blind bool
}

// with returns a view that also has a change of o.
func (v *view) with(o *section.Object, c change) *view {
	changes := map[string]change{}
	maps.Copy(changes, v.changes)
	key := o.Path()
	if kindOf(o) == Aliases {
		key = path.Dir(key) + "/" + strings.ToLower(o.ID())
	}
	changes[key] = c
	return &view{ctx: v.ctx, api: v.api, changes: changes}
}

// kindOf is the kind of a set, an alias or a group.
func kindOf(o *section.Object) Kind { return Kind(path.Base(path.Dir(o.Spec.Path))) }

func look[T any](v *view, path string) T {
	value, err := sharedRead[T](v.ctx, v.api, path, false)
	v.blind = v.blind || err != nil && !isMissing(err)
	return value
}

func (v *view) changed(path string) (settings.Config, bool) {
	c, found := v.changes[path]
	v.blind = v.blind || c.undecided
	return c.config, found
}

// object returns options or an alias, or nil.
func (v *view) object(path string) settings.Config {
	if config, found := v.changed(path); found {
		return config
	}
	return look[pve.Values](v, path)
}

// list returns the items at a path, which a change has under the key of its owner's config.
func (v *view) list(path, owner, key string) []settings.Config {
	if config, found := v.changed(owner); found {
		return itemsOf(config[key])
	}
	var items []settings.Config
	for _, row := range look[[]pve.Values](v, path) {
		items = append(items, row)
	}
	return items
}

func (v *view) options(base string) settings.Config { return v.object(base + "/options") }

func (v *view) rules(base string) []settings.Config {
	return v.list(base+"/rules", base+"/options", rulesKey)
}

func (v *view) groupRules(name string) []settings.Config {
	path := objectPath(Cluster, Groups, name)
	return v.list(path, path, rulesKey)
}

func (v *view) entries(base, name string) []settings.Config {
	path := objectPath(base, Sets, name)
	return v.list(path, path, entriesKey)
}

// names lists the objects of a kind that exist now, in lower case.
func (v *view) names(base string, kind Kind) (names []string) {
	for _, row := range look[[]pve.Values](v, base+"/"+string(kind)) {
		names = append(names, strings.ToLower(row[kind.nameKey()]))
	}
	return names
}

func (v *view) clusterIsOn() bool { return v.options(Cluster)["enable"] == "1" }

func objectPath(base string, kind Kind, name string) string { return base + pve.Path(kind, name) }

func nodeBase(node string) string { return pve.Path("nodes", node, "firewall") }
