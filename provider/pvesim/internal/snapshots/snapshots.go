// Package snapshots serves the snapshots of both kinds of guest.
package snapshots

import (
	"cmp"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Name is the spec of a snapshot's name.
var Name = params.Format(params.ConfigID).MaxLen(40)

// Kind is what differs between VMs and containers.
type Kind struct {
	// Guest is core.QEMU or core.LXC, and TaskPrefix is qm or vz.
	Guest, TaskPrefix string
	// Reserved lists the names that no snapshot can have.
	Reserved []string
	// Description gives a description as it is stored, and Show a configuration as it is answered.
	Description func(c *core.Cluster, text string) string
	Show        func(r *api.Request, config params.Values) map[string]any
	// SaveMemory, if set, writes a running guest's memory to a new volume.
	SaveMemory func(t *core.Task, g *core.Guest, name string) (*core.Volume, error)
}

// AddTo registers the routes.
func (k Kind) AddTo(r *api.Router) {
	const onGuest = "/vms/{vmid}"
	guest := "/nodes/{node}/" + k.Guest + "/{vmid}"
	item, name := guest+"/snapshot/{snapname}", params.Schema{"snapname": Name.Required()}
	described := name.With(params.Schema{"description": params.String()})
	create := described.With()
	if k.SaveMemory != nil {
		create["vmstate"] = params.Bool()
	}
	audit, change := api.Needs(onGuest, "VM.Audit"), api.Needs(onGuest, "VM.Snapshot")
	r.Add("GET "+guest+"/snapshot", api.Route{Allow: audit, Handle: k.withGuest(k.list)})
	r.Add("POST "+guest+"/snapshot", api.Route{Params: create, Allow: change, Handle: k.create})
	r.Add("DELETE "+item, api.Route{
		Params: name.With(params.Schema{"force": params.Bool()}), Allow: change, Handle: k.inTask("delsnapshot", k.remove),
	})
	r.Add("GET "+item+"/config", api.Route{
		Params: name, Allow: api.NeedsAny(onGuest, "VM.Snapshot", "VM.Snapshot.Rollback", "VM.Audit"), Handle: k.withGuest(k.read),
	})
	r.Add("PUT "+item+"/config", api.Route{Params: described, Allow: change, Handle: k.withGuest(k.describe)})
	r.Add("POST "+item+"/rollback", api.Route{
		Params: name.With(params.Schema{"start": params.Bool()}),
		Allow:  api.NeedsAny(onGuest, "VM.Snapshot", "VM.Snapshot.Rollback"), Handle: k.inTask("rollback", k.rollBack),
	})
	r.Add("GET "+guest+"/feature", api.Route{
		Params: params.Schema{"feature": params.Enum("snapshot", "clone", "copy").Required(), "snapname": Name},
		Allow:  audit, Handle: k.withGuest(k.feature),
	})
}

func (k Kind) withGuest(handle func(*api.Request, *core.Guest) (any, error)) api.Handler {
	return func(r *api.Request) (any, error) {
		g, err := r.Guest(k.Guest, r.VMID())
		if err != nil {
			return nil, err
		}
		return handle(r, g)
	}
}

func (k Kind) list(_ *api.Request, g *core.Guest) (any, error) {
	var entries []map[string]any
	add := func(config params.Values, entry map[string]any) {
		if config.Has("parent") {
			entry["parent"] = config["parent"]
		}
		entries = append(entries, entry)
	}
	for _, snapshot := range g.Snapshots {
		config := snapshot.Config
		entry := map[string]any{"name": snapshot.Name, "description": config["description"], "snaptime": config.Int("snaptime")}
		if k.SaveMemory != nil {
			entry["vmstate"] = params.Flag(config.Has("vmstate"))
		}
		add(config, entry)
	}
	add(g.Config, map[string]any{"name": "current", "description": "You are here!", "digest": g.Digest(), "running": params.Flag(g.Running)})
	return entries, nil
}

func (k Kind) read(r *api.Request, g *core.Guest) (any, error) {
	snapshot, err := g.Snapshot(r.Params["snapname"])
	if err != nil {
		return nil, err
	}
	return k.Show(r, snapshot.Config), nil
}

func (k Kind) describe(r *api.Request, g *core.Guest) (any, error) {
	snapshot, err := g.Snapshot(r.Params["snapname"])
	if err := cmp.Or(g.CheckLock(), err); err != nil {
		return nil, err
	}
	if r.Params.Has("description") {
		setOrDelete(snapshot.Config, "description", k.Description(r.Cluster, r.Params["description"]))
	}
	return nil, nil
}

func setOrDelete(config params.Values, key, value string) {
	if value == "" {
		delete(config, key)
	} else {
		config[key] = value
	}
}

func (k Kind) feature(r *api.Request, g *core.Guest) (any, error) {
	config, name := g.Config, r.Params["snapname"]
	if name != "" {
		snapshot, err := g.Snapshot(name)
		if err != nil {
			return nil, err
		}
		config = snapshot.Config
	}
	volumes, err := volumesOf(r.Proc, g, config)
	available, nodes := err == nil, []string{}
	for _, v := range volumes {
		features := map[string]bool{"snapshot": v.CanSnapshot(), "clone": v.CanLink(name), "copy": v.CanCopy(name)}
		available = available && features[r.Params["feature"]]
	}
	if k.Guest == core.LXC {
		return map[string]any{"hasFeature": params.Flag(available)}, nil
	}
	for _, node := range r.Cluster.Nodes {
		hidden := func(v *core.Volume) bool { return !v.Storage.Shared || !v.Storage.On(node.Name) }
		if node == r.Node || !slices.ContainsFunc(volumes, hidden) {
			nodes = append(nodes, node.Name)
		}
	}
	return map[string]any{"hasFeature": params.Flag(available), "nodes": nodes}, nil
}

// volumesOf returns the volumes of a configuration that exist, and an error if any does not.
func volumesOf(p *core.Proc, g *core.Guest, config params.Values) (volumes []*core.Volume, err error) {
	for _, attached := range p.Cluster.Drivers[g.Kind].Volumes(config) {
		volume, missing := p.Cluster.Volume(g.Node, attached.Source)
		err = cmp.Or(err, missing)
		if volume != nil {
			volumes = append(volumes, volume)
		}
	}
	return volumes, err
}
