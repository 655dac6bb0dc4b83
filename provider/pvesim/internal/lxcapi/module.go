// Package lxcapi serves the container API.
package lxcapi

import (
	"maps"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/snapshots"
)

// Module is the container API.
var Module = api.Module{Routes: routes, Setup: setup}

const (
	base      = "/nodes/{node}/lxc"
	guestPath = base + "/{vmid}"
	guestACL  = "/vms/{vmid}"
)

func setup(c *core.Cluster) error {
	c.Drivers[core.LXC] = core.Driver{
		Volumes: attachments,
		KeepUnused: func(g *core.Guest, volumeID string) {
			if !uses(g.Config, volumeID) {
				keepUnused(g.Config, volumeID)
			}
		},
		Start: func(t *core.Task, g *core.Guest) error {
			return locked(t.Proc, g.VMID, func(g *core.Guest) error { return start(t, g, false) })
		},
		Stop: func(t *core.Task, g *core.Guest) error {
			return locked(t.Proc, g.VMID, func(g *core.Guest) error { return shutDown(t, g, defaultShutdownSeconds, true) })
		},
	}
	return nil
}

func routes(r *api.Router) {
	audit, keys := api.Needs(guestACL, "VM.Audit"), keysOf(r.Version)
	r.Add("GET "+base, api.Route{Handle: list})
	r.Add("POST "+base, api.Route{Params: keys.With(createParams(r.Version)), Handle: create})
	r.Add("DELETE "+guestPath, api.Route{
		Params: params.Schema{"force": params.Bool(), "purge": params.Bool(), "destroy-unreferenced-disks": params.Bool()},
		Allow:  api.Needs(guestACL, "VM.Allocate"), Handle: destroy,
	})
	r.Add("GET "+guestPath+"/config", api.Route{
		Params: params.Schema{"current": params.Bool(), "snapshot": snapshotName}, Allow: audit, Handle: showConfig,
	})
	r.Add("PUT "+guestPath+"/config", api.Route{
		Params: keys.With(params.Schema{"delete": params.ListOf(params.ConfigID), "revert": params.ListOf(params.ConfigID), "digest": digest}),
		Allow:  api.NeedsAny(guestACL, "VM.Config.Disk", "VM.Config.CPU", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options"),
		Handle: update,
	})
	r.Add("GET "+guestPath+"/pending", api.Route{Allow: audit, Handle: showPending})
	r.Add("GET "+guestPath+"/interfaces", api.Route{Allow: audit, Handle: showInterfaces})
	r.Add("GET "+guestPath+"/status/current", api.Route{Allow: audit, Handle: showStatus})
	snapshotKind.AddTo(r)
	powerRoutes(r)
	diskRoutes(r)
	cloneRoutes(r)
	migrateRoutes(r)
}

var (
	digest       = params.String().MaxLen(40)
	snapshotName = snapshots.Name
	guestID      = params.Int().Check(params.VMID)
	storageID    = params.Format(params.StorageID)
	bandwidth    = params.Number().Min(0)
)

// locked runs fn on a container of the process's node, holding the flock on its configuration.
func locked(p *core.Proc, vmid int, fn func(*core.Guest) error) error {
	unlock, err := p.LockGuest(core.LXC, vmid, core.Exclusive, core.StandardLockWait)
	if err != nil {
		return err
	}
	defer unlock()
	g, err := p.Guest(core.LXC, vmid)
	if err != nil {
		return err
	}
	return fn(g)
}

// forkLocked starts a task that works on the request's container under its flock.
func forkLocked(r *api.Request, taskType string, fn func(*core.Task, *core.Guest) error) core.UPID {
	return r.Fork(taskType, r.Params["vmid"], func(t *core.Task) error {
		return locked(t.Proc, r.VMID(), func(g *core.Guest) error { return fn(t, g) })
	})
}

func sortedKeys[V any](values map[string]V) []string { return slices.Sorted(maps.Keys(values)) }

func checkDigest(g *core.Guest, digest string) error {
	if digest != "" && digest != g.Digest() {
		return core.Errorf("detected modified configuration - file changed by other user? Try again.")
	}
	return nil
}

func checkProtection(g *core.Guest, action string) error {
	if g.Config.Bool("protection") {
		return core.Errorf("%s - protection mode enabled", action)
	}
	return nil
}
