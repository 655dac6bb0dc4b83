package sdn

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// change takes one object from what is applied to what its resource wants.
type change struct {
	*section.Object
	store store
	// ctx is that of the resource's call, which waits for done.
	ctx  context.Context
	done chan struct{}
	// before and after are nil where the object does not exist. If they are the same, the nodes are only reloaded.
	before, after          settings.Config
	applyStaged, breakLock bool

	// The change has to work on these nodes, which are all if there are none, and for this vnet, or else for all of the zone.
	nodes []string
	zone  settings.Config
	vnet  string

	// found is what was staged when the transaction began.
	found settings.Config
	// committed is true if the change is, or may be, part of the applied configuration.
	committed bool
	err       error
}

// settings are those that the object will have, or had last.
func (c *change) settings() settings.Config {
	if c.after == nil {
		return c.before
	}
	return c.after
}

func (c *change) concerns(node string) bool {
	return len(c.nodes) == 0 || slices.Contains(c.nodes, node)
}

func (c *change) setZone(zone settings.Config) { c.zone, c.nodes = zone, pve.SplitList(zone["nodes"]) }

func (c *change) readZone(ctx context.Context, name string) error {
	zone, err := readZone(ctx, c.API, name)
	c.setZone(zone)
	return err
}

func readZone(ctx context.Context, api *pve.Client, name string) (settings.Config, error) {
	zone, err := pve.Query[pve.Values]{Key: "zone " + name, Read: func(ctx context.Context) (zone pve.Values, err error) {
		err = api.Get(ctx, root+pve.Path("zones", name), nil, &zone)
		return zone, err
	}}.Fresh(ctx, api)
	if pve.IsMissing(err, "sdn '"+name+"' does not exist") {
		return nil, errNotMade("zone", name)
	}
	return zone, err
}

func errNotMade(noun, name string) error {
	return fmt.Errorf("%s %q does not exist. If the program makes it, refer to its name output, so that it is made first", noun, name)
}

// inverse takes a committed change back.
func (c *change) inverse() *change {
	back := *c
	back.before, back.after, back.committed, back.err = c.after, c.before, false, nil
	return &back
}

// differing lists the keys whose values mean something else in two configs of the object.
func (c *change) differing(a, b settings.Config) []string {
	var keys []string
	for _, at := range c.Table.Settings() {
		// Proxmox chooses a sticky value, such as a MAC address, where none is given.
		chosen := at.Is("sticky") && (a[at.Key] == "" || b[at.Key] == "") && c.after[at.Key] == c.before[at.Key]
		if c.Names[at.Key] == "" && !chosen && !at.Same(a[at.Key], b[at.Key]) {
			keys = append(keys, at.Key)
		}
	}
	return keys
}

func (c *change) same(a, b settings.Config) bool {
	return (a == nil) == (b == nil) && len(c.differing(a, b)) == 0
}

// isWanted reports whether a config of the object is just what the change wants.
func (c *change) isWanted(config settings.Config) bool {
	return c.same(config, c.after) && (config == nil || c.store.checkType(c.Object, config) == nil)
}

// remaining lists the keys that the change is about, and in which a config falls short of a target.
func (c *change) remaining(config, target settings.Config) []string {
	ours := c.differing(c.before, c.after)
	return slices.DeleteFunc(c.differing(config, target), func(key string) bool { return !slices.Contains(ours, key) })
}

func (c *change) reached(config, target settings.Config) bool {
	return (config == nil) == (target == nil) && len(c.remaining(config, target)) == 0
}

// stageWanted stages the change. Under the lock, what was found still holds; only an update needs the latest digest.
func (c *change) stageWanted(ctx context.Context, token string) error {
	if token != "" && (c.found == nil || c.after == nil) {
		return c.stageFrom(ctx, token, c.found, c.after)
	}
	return c.stage(ctx, token, c.after)
}

// stage edits the staged object until it has the target's values for the keys that the change is about.
func (c *change) stage(ctx context.Context, token string, target settings.Config) error {
	return c.API.Edit(ctx, c.File, func() error {
		staged, err := readStaged(ctx, c.Object)
		if err != nil {
			return err
		}
		return c.stageFrom(ctx, token, staged, target)
	})
}

func (c *change) stageFrom(ctx context.Context, token string, staged, target settings.Config) error {
	if c.reached(staged, target) {
		return nil
	}
	call := c.call(staged, target)
	if token != "" {
		call.Params["lock-token"] = token
	}
	call.Done = func(ctx context.Context) (bool, error) {
		now, err := readStaged(ctx, c.Object)
		return c.reached(now, target), err
	}
	return c.API.Run(ctx, call)
}

func (c *change) call(staged, target settings.Config) pve.Call {
	if target == nil {
		return pve.Call{Method: http.MethodDelete, Path: pathOf(c.Object, staged), Params: pve.Params{}, What: "delete " + c.String()}
	}
	values := settings.Config{}
	if staged == nil {
		for _, at := range c.Table.Settings() {
			values[at.Key] = target[at.Key]
		}
		maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
		maps.Copy(values, c.Names)
		call := section.Named{Fixed: c.store.fixed}.CreateCall(c.Object, values)
		call.What = "create " + c.String()
		return call
	}
	values["digest"], values[c.store.repeat] = staged["digest"], staged[c.store.repeat]
	var removed []string
	for _, key := range c.remaining(staged, target) {
		values[key] = target[key]
		if target[key] == "" {
			removed = append(removed, key)
		}
	}
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	params := section.Params(c.Object, values)
	switch {
	case len(removed) > 0 && c.store.deleteIsArray:
		params["delete"] = removed
	case len(removed) > 0:
		params["delete"] = strings.Join(removed, ",")
	}
	return pve.Call{Method: http.MethodPut, Path: pathOf(c.Object, staged), Params: params, What: "update " + c.String()}
}
