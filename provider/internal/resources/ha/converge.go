package ha

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/entry"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

var errFailbackNeedsNodes = errors.New("on Proxmox VE 8, ha.failback needs ha.nodes; for a group, set failback on the HaGroup")

// change takes one guest from the settings declared before to those declared now.
type change struct {
	api         *pve.Client
	sid         string
	before, now Settings
	// live is nil while the guest is not under HA.
	live section
}

// Converge applies the declared settings to the resource sid, such as vm:100, and resets those no longer declared.
// It writes only what differs. HA acts on the change some seconds after Converge returns.
func Converge(ctx context.Context, api *pve.Client, sid string, before, now *Settings) error {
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
	c := &change{api: api, sid: sid, before: entry.Value(before, Settings{}), now: *now}
	if c.live, err = find(ctx, api, resourcesPath, sid); err != nil {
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
	if err := remove(ctx, api, resourcesPath, sid, "take "+sid+" out of HA"); err != nil {
		return err
	}
	if !rules {
		return removeOwnGroup(ctx, api, sid)
	}
	// From 9.1 Proxmox has done this already.
	return leaveRules(ctx, api, sid, func(section) bool { return true })
}

// options maps the keys of the HA resource to their values; "" removes a key.
type options map[string]string

func option[T any](o options, key string, before, now *T, format func(T) string) {
	if now != nil {
		o[key] = format(*now)
	} else if before != nil {
		o[key] = ""
	}
}

func formatFlag(on bool) string {
	if on {
		return "1"
	}
	return "0"
}

func (c *change) options() options {
	o := options{}
	option(o, "state", c.before.State, c.now.State, func(s State) string { return string(s) })
	option(o, "max_restart", c.before.MaxRestart, c.now.MaxRestart, strconv.Itoa)
	option(o, "max_relocate", c.before.MaxRelocate, c.now.MaxRelocate, strconv.Itoa)
	option(o, "comment", c.before.Comment, c.now.Comment, strings.TrimSpace)
	return o
}

// differences returns the parameters that turn a section's options into these.
func (o options) differences(live section) pve.Params {
	params := pve.Params{}
	var deleted []string
	for key, value := range o {
		switch value {
		case live[key]:
		case "":
			deleted = append(deleted, key)
		default:
			params[key] = value
		}
	}
	if len(deleted) > 0 {
		params["delete"] = strings.Join(deleted, ",")
	}
	return params
}

// add creates a section. One that a repeat finds there is what the first request made.
func add(ctx context.Context, api *pve.Client, list string, params pve.Params, what string) error {
	err := write(ctx, api, pve.Call{Method: "POST", Path: list, Params: params, What: what})
	if pve.Mentions(err, "already defined") {
		return nil
	}
	return err
}

func (c *change) writeResource(ctx context.Context, want options) error {
	params := want.differences(c.live)
	if c.live == nil {
		params["sid"], c.live = c.sid, section(want)
		return add(ctx, c.api, resourcesPath, params, "put "+c.sid+" under HA")
	}
	if State(want["state"]) == c.live.state() {
		delete(params, "state")
	}
	if len(params) == 0 {
		return nil
	}
	err := write(ctx, c.api, pve.Call{
		Method: "PUT", Path: sectionPath(resourcesPath, c.sid), Params: params, What: "change the HA settings of " + c.sid,
	})
	if pve.Mentions(err, "in error state") {
		return fmt.Errorf("%w\nHA gave up on the guest. Apply ha.state \"disabled\", fix the cause shown in the guest's "+
			"task log, then apply \"started\" again", err)
	}
	return err
}
