package guestha

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// change takes one guest from the settings declared before to those declared now.
type change struct {
	api         *pve.Client
	sid         string
	before, now lifecycle.Tree
	// live is the HA resource as the change found it, and nil if the guest was not under HA.
	live settings.Config
}

// Converge applies a guest's ha input to the resource sid, such as vm:100, and resets what is no longer declared.
// Nil stands for no input. It writes only what differs. HA acts on the change some seconds after Converge returns.
func Converge(ctx context.Context, api *pve.Client, sid string, before, now lifecycle.Tree) error {
	if now == nil {
		if before == nil {
			return nil
		}
		return Remove(ctx, api, sid)
	}
	rules, err := usesRules(ctx, api)
	if err != nil {
		return err
	}
	c := &change{api: api, sid: sid, before: before, now: now}
	if c.live, err = resourceAt(api, sid).Read(ctx); err != nil {
		return err
	}
	if rules {
		return c.withRules(ctx)
	}
	return c.withGroups(ctx)
}

// Remove takes a guest out of HA, in whatever state, with the group or rule made for it. The guest keeps running.
func Remove(ctx context.Context, api *pve.Client, sid string) error {
	rules, err := usesRules(ctx, api)
	if err != nil {
		return err
	}
	if err := resourceAt(api, sid).Delete(ctx); err != nil {
		return err
	}
	if !rules {
		return removeOwnGroup(ctx, api, sid)
	}
	// From 9.1 Proxmox has done this already.
	return leaveRules(ctx, api, sid, func(settings.Config) bool { return true })
}

// RemoveKeepingRules is Remove for a guest that may come back under its id. It stays in the rules that were not made for it.
func RemoveKeepingRules(ctx context.Context, api *pve.Client, sid string) error {
	version, err := api.Version(ctx)
	if err != nil {
		return err
	}
	if !UsesRules(version) {
		return Remove(ctx, api, sid)
	}
	resource := resourceAt(api, sid)
	call := pve.Call{Method: http.MethodDelete, Path: resource.Path()}
	if version.AtLeast(9, 1) {
		call.Params = pve.Params{"purge": false}
	}
	if err := resource.Send(ctx, "delete", call); err != nil && !resource.IsMissing(err) {
		return err
	}
	return leaveRules(ctx, api, sid, func(rule settings.Config) bool { return isCalled(rule, ownName(sid)) })
}

// plan returns the writes for those of the guest's inputs that one object holds.
func (c *change) plan(table *settings.Table, live settings.Config, inputs ...string) (settings.Config, error) {
	plan := table.Plan(settings.Input{
		Before: c.before, Now: c.now, Live: live,
		Ignored: func(path ...string) bool { return !slices.Contains(inputs, path[0]) },
	})
	return plan.Writes, plan.Err()
}

// writeResource writes the settings that the HA resource holds on every version, and the named others.
// The overrides take the place of what is declared.
func (c *change) writeResource(ctx context.Context, overrides settings.Config, others ...string) error {
	return resourceAt(c.api, c.sid).Edit(ctx, func(live settings.Config) (settings.Config, error) {
		writes, err := c.plan(table, live, append(others, "state", "maxRestart", "maxRelocate", "comment")...)
		maps.Copy(writes, overrides)
		maps.DeleteFunc(writes, func(key, value string) bool { return value == live[key] })
		if live == nil {
			writes["state"] = cmp.Or(writes["state"], string(Started))
		}
		return writes, err
	})
}

// ownName names the group or rule that holds one guest's preferred nodes.
func ownName(sid string) string { return "pulumi-" + strings.ReplaceAll(sid, ":", "-") }

func ownComment(sid string) string { return "Preferred nodes of " + sid + ", managed by Pulumi" }
