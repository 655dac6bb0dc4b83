package lxcapi

import (
	"cmp"
	"maps"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func cloneRoutes(r *api.Router) {
	r.Add("POST "+guestPath+"/template", api.Route{Allow: api.Needs(guestACL, "VM.Allocate"), Handle: makeTemplate})
	inPool := func(r *api.Request) error {
		if !r.Params.Has("pool") {
			return core.Forbidden("")
		}
		return r.Require("/pool/"+r.Params["pool"], "VM.Allocate")
	}
	r.Add("POST "+guestPath+"/clone", api.Route{
		Params: params.Schema{
			"newid": guestID.Required(), "hostname": params.Format(params.DNSName), "description": params.String(),
			"pool": params.Format(params.PoolID), "snapname": snapshotName, "storage": storageID, "full": params.Bool(),
			"target": params.Format(params.NodeName), "bwlimit": bandwidth,
		},
		Allow:  api.All(api.Needs(guestACL, "VM.Clone"), api.Either(api.Needs("/vms/{newid}", "VM.Allocate"), inPool)),
		Handle: clone,
	})
}

// makeTemplate starts a task and does not tell the caller which.
func makeTemplate(r *api.Request) (any, error) {
	return nil, locked(r.Proc, r.VMID(), func(g *core.Guest) error {
		switch err := g.CheckLock(); {
		case err != nil:
			return err
		case len(g.Snapshots) > 0:
			return core.Errorf("unable to create template, because CT contains snapshots")
		case g.IsTemplate():
			return core.Errorf("you can't convert a template to a template")
		case g.Running:
			return core.Errorf("you can't convert a CT to template if the CT is running")
		}
		forkLocked(r, "vztemplate", convert)
		return nil
	})
}

func convert(t *core.Task, g *core.Guest) error {
	volumes := map[string]*core.Volume{}
	for _, key := range mounts(g.Config) {
		volume, _ := volumeAt(t.Cluster, g, key)
		volumes[key] = volume
		if volume == nil || !volume.Storage.HasTemplates() || volume.Format == "subvol" && volume.Storage.IsFileBased() {
			return core.Errorf("Template feature is not available for '%s'", sourceOf(g.Config, key))
		}
	}
	if err := t.Work(); err != nil {
		return err
	}
	for key, volume := range volumes {
		volume.MakeBase()
		repoint(g.Config, key, volume)
	}
	g.Config["template"] = "1"
	return nil
}

// cloning is a clone request.
type cloning struct {
	*api.Request
	source, made *core.Guest
	target       string // empty for the source's node
	full         bool
	// saved is the source as it is now, or as it was at the snapshot that the request names.
	saved *core.Guest
}

// clone locks its source, even a template, so a second clone of it fails at once.
func clone(r *api.Request) (task any, err error) {
	c := cloning{Request: r}
	if target := r.Params["target"]; target != r.Node.Name && target != "localhost" {
		c.target = target
	}
	if err := firstOf(r.RequirePool(r.Params["pool"]), c.checkTarget()); err != nil {
		return nil, err
	}
	err = locked(r.Proc, r.VMID(), func(source *core.Guest) (err error) {
		c.source, c.full = source, r.Params.BoolOr("full", !source.IsTemplate())
		c.saved = source
		if name := r.Params["snapname"]; name != "" {
			snapshot, err := source.Snapshot(name)
			if err != nil {
				return err
			}
			c.saved = &core.Guest{Node: source.Node, Config: snapshot.Config, RawLines: snapshot.RawLines}
		}
		if err := firstOf(source.CheckLock(), r.Cluster.CheckUnused(r.Params.Int("newid")), c.checkSource()); err != nil {
			return err
		}
		if c.made, err = r.Cluster.AddGuest(core.LXC, r.Params.Int("newid"), r.Node.Name); err != nil {
			return err
		}
		c.inherit()
		source.Config["lock"] = "disk"
		task = r.Fork("vzclone", source.ID(), c.run)
		return nil
	})
	return task, err
}

func checkNodeExists(c *core.Cluster, name string) error {
	if c.Node(name) == nil {
		return core.Errorf("no such cluster node '%s'", name)
	}
	return nil
}

func (c cloning) checkTarget() error {
	node := cmp.Or(c.target, c.Node.Name)
	if err := checkNodeExists(c.Cluster, node); err != nil || !c.Params.Has("storage") {
		return err
	}
	storage, err := c.Cluster.StorageOn(c.Node.Name, c.Params["storage"])
	_, targetErr := c.Cluster.StorageOn(node, c.Params["storage"])
	if err = firstOf(err, targetErr); err == nil && c.target != "" && !storage.Shared {
		return core.Errorf("can't clone to non-shared storage '%s'", storage.ID)
	}
	return err
}

func (c cloning) checkSource() error {
	if c.Params.Has("storage") && !c.full {
		return core.Errorf("parameter 'storage' not allowed for linked clones")
	}
	for _, key := range sortedKeys(c.saved.Config) {
		var err error
		if family(key) == "net" {
			err = requireNIC(c.Proc, key, c.saved.Config[key])
		} else if isMount(key) {
			err = c.checkMount(key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c cloning) checkMount(key string) error {
	if kind := mountType(sourceOf(c.saved.Config, key)); kind != volumeMount {
		return core.Errorf("unable to clone mountpoint '%s' (type %s)", key, kind)
	}
	volume, err := volumeAt(c.Cluster, c.saved, key)
	if err != nil {
		return err
	}
	storageID := c.Params.Or("storage", volume.Storage.ID)
	switch err := c.Require("/storage/"+storageID, "Datastore.AllocateSpace"); {
	case err != nil:
		return err
	case c.full && c.saved.Running:
		return core.Errorf("Full clone of a running container is only possible from a snapshot")
	// In a directory a linked clone is a qcow2 file, which a container cannot mount.
	case !c.full && (!volume.CanLink(c.Params["snapname"]) || volume.Storage.IsFileBased()):
		return core.Errorf("Linked clone feature for '%s' is not available", volume.ID())
	case c.target != "" && !c.Params.Has("storage") && !volume.Storage.Shared:
		return core.Errorf("can't clone CT to node '%s' (CT uses local storage)", c.target)
	}
	return nil
}

func (c cloning) inherit() {
	config := maps.Clone(c.saved.Config)
	maps.DeleteFunc(config, func(key, _ string) bool {
		return isMount(key) || slices.Contains([]string{"unused", "template", "parent", "snaptime"}, family(key))
	})
	renewMACs(c.Cluster, config)
	for _, key := range []string{"hostname", "description"} {
		if value := c.Params[key]; value != "" {
			config[key] = stored(c.Cluster, key, value)
		}
	}
	config["lock"] = "create"
	c.made.Config, c.made.RawLines = config, slices.Clone(c.saved.RawLines)
}

func (c cloning) run(t *core.Task) error {
	if t.Cluster.Version.AtLeast(9, 0) {
		t.Logf("creating a clone of container %d with ID %d", c.source.VMID, c.made.VMID)
	}
	volumes, err := c.copyVolumes(t)
	delete(c.source.Config, "lock")
	if err != nil {
		freeAll(t, volumes)
		delete(t.Cluster.Guests, c.made.VMID)
		return core.Errorf("clone failed: %v", err)
	}
	t.Cluster.SetGuestFirewall(c.made.VMID, t.Cluster.GuestFirewall(c.source.VMID))
	t.Cluster.JoinPool(c.made.VMID, c.Params["pool"])
	delete(c.made.Config, "lock")
	c.made.Node = cmp.Or(c.target, c.made.Node)
	return nil
}

func (c cloning) copyVolumes(t *core.Task) (made []*core.Volume, err error) {
	keys := mounts(c.saved.Config)
	for _, key := range keys {
		volume, err := c.copyVolume(t, key)
		if err != nil {
			return made, err
		}
		made = append(made, volume)
		if err := t.WorkPart(1 / float64(len(keys))); err != nil {
			return made, err
		}
		c.made.Config[key] = c.saved.Config[key]
		repoint(c.made.Config, key, volume)
	}
	return made, nil
}

func (c cloning) copyVolume(t *core.Task, key string) (*core.Volume, error) {
	source, err := volumeAt(t.Cluster, c.saved, key)
	if err != nil {
		return nil, err
	}
	source = source.At(c.Params["snapname"])
	if !c.full {
		t.Logf("create linked clone of mount point %s (%s)", key, source.ID())
		return t.LinkedClone(source, c.made.VMID)
	}
	t.Logf("create full clone of mountpoint %s (%s)", key, source.ID())
	volume, err := allocate(t.Proc, c.Params.Or("storage", source.Storage.ID), c.made.VMID, source.Size)
	if err == nil {
		logFormatting(t, volume)
		volume.CopyFrom(source)
	}
	return volume, err
}
