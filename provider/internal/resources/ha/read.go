package ha

import (
	"cmp"
	"context"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/entry"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// ownName names the group or rule that holds one guest's preferred nodes.
func ownName(sid string) string { return "pulumi-" + strings.ReplaceAll(sid, ":", "-") }

func (s section) name() string { return cmp.Or(s["rule"], s["group"]) }

// isCalled reports whether this is the group or rule of that name, or the rule that the group became.
func (s section) isCalled(name string) bool {
	return s.name() == name || s["rule"] == convertedPrefix+name
}

func (s section) isStrict() bool { return s.flag("strict", s.flag("restricted", false)) }

func (s section) state() State {
	if state := State(s["state"]); state != "" && state != "enabled" {
		return state
	}
	return Started
}

// Read returns the live values of the declared settings, or of all if declared is nil, and nil if the guest
// is not under HA. If the login may not look, it returns declared. All guests share two requests.
func Read(ctx context.Context, api *pve.Client, sid string, declared *Settings) (*Settings, error) {
	all, err := readSnapshot(ctx, api)
	switch {
	case pve.IsForbidden(err):
		return declared, nil
	case err != nil:
		return nil, err
	case all.resources[sid] == nil:
		return nil, nil
	}
	resource, placement := all.resources[sid], all.placements[sid]
	importing, want := declared == nil, entry.Value(declared, Settings{})
	failback := resource.flag("failback", !placement.flag("nofailback", false))
	live := &Settings{
		State:       entry.Observed(importing, want.State, resource.state(), ""),
		MaxRestart:  entry.Observed(importing, want.MaxRestart, resource.number("max_restart", 1), 1),
		MaxRelocate: entry.Observed(importing, want.MaxRelocate, resource.number("max_relocate", 1), 1),
		Comment:     entry.ObservedText(importing, want.Comment, pve.AsWritten(resource["comment"])),
	}
	own := placement.isCalled(ownName(sid))
	live.Failback = entry.Observed(importing && (own || placement["group"] == ""), want.Failback, failback, true)
	switch {
	case placement == nil:
	case want.Nodes != nil || (importing && own):
		if !placement.flag("disable", false) {
			live.Nodes, live.Strict = placement.nodes(), entry.Observed(importing, want.Strict, placement.isStrict(), false)
		}
	case want.Group != nil && placement.isCalled(*want.Group):
		live.Group = want.Group
	case want.Group != nil || importing:
		live.Group = new(placement.name())
	}
	return live, nil
}
