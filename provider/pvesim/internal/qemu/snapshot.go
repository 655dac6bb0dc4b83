package qemu

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

var snapshotName = configID.MaxLen(40)

// snapshot is a saved configuration. It matters here for what it forbids; there is no rolling back.
type snapshot struct {
	name   string
	config qemuconf.Config
}

func snapshotRoutes(r *api.Router) {
	r.Add("GET "+vmPath+"/snapshot", api.Route{Allow: onVM("VM.Audit"), Handle: withVM(listSnapshots)})
	r.Add("POST "+vmPath+"/snapshot", api.Route{
		Params: params.Schema{"snapname": snapshotName.Required(), "description": text, "vmstate": flag},
		Allow:  onVM("VM.Snapshot"), Handle: withVM(takeSnapshot),
	})
	r.Add("DELETE "+vmPath+"/snapshot/{snapname}", api.Route{
		Params: params.Schema{"snapname": snapshotName, "force": flag}, Allow: onVM("VM.Snapshot"), Handle: deleteSnapshot,
	})
}

func (v vm) snapshot(name string) (snapshot, error) {
	for _, taken := range v.snapshots {
		if taken.name == name {
			return taken, nil
		}
	}
	return snapshot{}, core.Errorf("snapshot '%s' does not exist", name)
}

func listSnapshots(_ *api.Request, v vm) (any, error) {
	var entries []object
	add := func(config qemuconf.Config, entry object) {
		if config.Has("parent") {
			entry["parent"] = config["parent"]
		}
		entries = append(entries, entry)
	}
	for _, taken := range v.snapshots {
		add(taken.config, object{
			"name": taken.name, "description": taken.config["description"], "snaptime": taken.config.Int("snaptime", 0), "vmstate": 0,
		})
	}
	add(v.current(), object{"name": "current", "description": "You are here!", "digest": v.Digest(), "running": params.Flag(v.Running)})
	return entries, nil
}

func takeSnapshot(r *api.Request, _ vm) (any, error) {
	name := r.Params["snapname"]
	if name == "current" || strings.EqualFold(name, "pending") {
		return nil, core.Errorf("unable to use snapshot name '%s' (reserved name)", strings.ToLower(name))
	}
	load := func(a actor) (vm, error) { return a.unlocked(r.VMID()) }
	return inRequest(r).locking("qmsnapshot", r.VMID(), load, func(a actor, v vm) error {
		if v.IsTemplate() {
			return core.Errorf("you can't take a snapshot if it's a template")
		}
		if _, err := v.snapshot(name); err == nil {
			return core.Errorf("snapshot name '%s' already used", name)
		}
		for _, drive := range slices.DeleteFunc(v.current().Drives(), qemuconf.Drive.IsCDROM) {
			if volume, _ := a.volume(drive.File); volume == nil || volume.Storage.IsFileBased() && volume.Format != "qcow2" {
				return core.Errorf("snapshot feature is not available")
			}
			a.logf("snapshotting 'drive-%s' (%s)", drive.Slot, drive.File)
		}
		config := maps.Clone(v.current())
		maps.DeleteFunc(config, func(key, _ string) bool { return qemuconf.IsUnused(key) })
		config["description"], config["snaptime"] = r.Params["description"], strconv.FormatInt(time.Now().Unix(), 10)
		v.snapshots, v.Config["parent"] = append(v.snapshots, snapshot{name, config}), name
		return nil
	}), nil
}

func deleteSnapshot(r *api.Request) (any, error) {
	load := func(a actor) (vm, error) { return a.unlocked(r.VMID()) }
	return inRequest(r).locking("qmdelsnapshot", r.VMID(), load, func(_ actor, v vm) error {
		removed, err := v.snapshot(r.Params["snapname"])
		if err != nil {
			return err
		}
		v.snapshots = slices.DeleteFunc(v.snapshots, func(taken snapshot) bool { return taken.name == removed.name })
		for _, child := range append(slices.Clone(v.snapshots), snapshot{config: v.current()}) {
			if child.config["parent"] == removed.name {
				child.config["parent"] = removed.config["parent"]
				if !removed.config.Has("parent") {
					delete(child.config, "parent")
				}
			}
		}
		return nil
	}), nil
}
