package lxcapi

import (
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func diskRoutes(r *api.Router) {
	attached, unused := []string{"rootfs"}, []string{}
	for i := range maxMounts {
		attached, unused = append(attached, "mp"+strconv.Itoa(i)), append(unused, "unused"+strconv.Itoa(i))
	}
	anySlot, allow := params.Enum(append(attached, unused...)...), api.Needs(guestACL, "VM.Config.Disk")
	r.Add("PUT "+guestPath+"/resize", api.Route{Allow: allow, Handle: resize, Params: params.Schema{
		"disk": params.Enum(attached...).Required(), "size": params.String().Pattern(`\+?\d+(\.\d+)?[KMGT]?`).Required(), "digest": digest,
	}})
	r.Add("POST "+guestPath+"/move_volume", api.Route{Allow: allow, Handle: moveVolume, Params: params.Schema{
		"volume": anySlot.Required(), "storage": storageID, "delete": params.Bool(), "digest": digest, "bwlimit": bandwidth,
		"target-vmid": guestID, "target-volume": anySlot, "target-digest": digest,
	}})
}

// volumeAt returns the volume of a slot. An empty slot fails as an empty property string does.
func volumeAt(c *core.Cluster, g *core.Guest, key string) (*core.Volume, error) {
	if !g.Config.Has(key) {
		_, problems := keysOf9[key].Keys().Validate(nil)
		return nil, &core.Error{Status: 500, Message: "format error", Params: problems}
	}
	return c.Volume(g.Node, sourceOf(g.Config, key))
}

func resize(r *api.Request) (any, error) {
	g, err := r.Guest(core.LXC, r.VMID())
	if err != nil {
		return nil, err
	}
	if _, _, err := planResize(r, g); err != nil {
		return nil, err
	}
	return forkLocked(r, "resize", func(t *core.Task, g *core.Guest) error {
		volume, bytes, err := planResize(r, g)
		if err != nil {
			return err
		}
		if err := t.Work(); err != nil {
			return err
		}
		key := r.Params["disk"]
		mount := options(key, g.Config[key])
		volume.Size, mount["size"] = volume.Storage.RoundUp(bytes), params.FormatSize(bytes)
		g.Config[key] = printOptions(key, mount)
		return nil
	}), nil
}

// planResize wants VM.Config.Options because Proxmox checks the parameters disk and size as if they were settings.
func planResize(r *api.Request, g *core.Guest) (*core.Volume, int64, error) {
	err := firstOf(g.CheckLock(), r.Require(acl.GuestPath(g.VMID), "VM.Config.Options"), checkDigest(g, r.Params["digest"]))
	if err != nil {
		return nil, 0, err
	}
	volume, err := volumeAt(r.Cluster, g, r.Params["disk"])
	if err != nil {
		return nil, 0, err
	}
	text, relative := strings.CutPrefix(r.Params["size"], "+")
	bytes, _ := params.ParseSize(text)
	if relative {
		bytes += volume.Size
	}
	err = r.Require("/storage/"+volume.Storage.ID, "Datastore.AllocateSpace")
	switch {
	case volume.VMID != g.VMID:
		err = core.Errorf("can't resize mount point owned by another container (%d)", volume.VMID)
	case err != nil:
	case bytes < volume.Size:
		err = core.Errorf("unable to shrink disk size")
	case bytes == volume.Size:
		err = core.Errorf("disk is already at specified size")
	}
	return volume, bytes, err
}

func moveVolume(r *api.Request) (task any, err error) {
	key, storage := r.Params["volume"], r.Params["storage"]
	switch {
	case storage != "" && r.Params.Has("target-vmid"):
		return nil, core.Errorf("either set storage or target-vmid, but not both")
	case r.Params.Has("target-vmid"):
		return reassign(r)
	case storage == "":
		return nil, core.BadParams(map[string]string{"target-vmid": noMoveTarget, "storage": noMoveTarget})
	}
	if err := r.Require("/storage/"+storage, "Datastore.AllocateSpace"); err != nil {
		return nil, err
	}
	err = locked(r.Proc, r.VMID(), func(g *core.Guest) error {
		source, err := volumeAt(r.Cluster, g, key)
		switch {
		case g.CheckLock() != nil:
			return g.CheckLock()
		case g.Running:
			return core.Errorf("cannot move volumes of a running container")
		case !isMount(key):
			return core.Errorf("cannot move volume '%s', only configured volumes can be moved to another storage", key)
		}
		if err := firstOf(err, checkDigest(g, r.Params["digest"])); err != nil {
			return err
		}
		if r.Params.Bool("delete") && usedBySnapshot(g, source.ID()) {
			return core.Errorf("you can't move a volume with snapshots and delete the source")
		}
		g.Config["lock"] = "disk"
		task = r.Fork("move_volume", g.ID(), func(t *core.Task) error {
			defer delete(g.Config, "lock")
			return move(t, g, key, source, r.Params)
		})
		return nil
	})
	return task, err
}

const noMoveTarget = "both 'storage' and 'target-vmid' missing, either needs to be set"

func move(t *core.Task, g *core.Guest, key string, source *core.Volume, request params.Values) error {
	target, err := allocate(t.Proc, request["storage"], g.VMID, source.Size)
	if err != nil {
		return err
	}
	logFormatting(t, target)
	if err := t.Work(); err != nil {
		freeAll(t, []*core.Volume{target})
		return err
	}
	target.MoveFrom(source)
	if g.IsTemplate() {
		target.MakeBase()
	}
	repoint(g.Config, key, target)
	if !request.Bool("delete") || t.Free(source) != nil {
		keepUnused(g.Config, source.ID())
	}
	return nil
}

// reassign hands a volume to another container on the node, renaming it for its new owner.
func reassign(r *api.Request) (any, error) {
	key, otherID := r.Params["volume"], r.Params.Int("target-vmid")
	otherKey := r.Params.Or("target-volume", key)
	if err := r.Require(acl.GuestPath(otherID), "VM.Config.Disk"); err != nil {
		return nil, err
	}
	g, err := r.Guest(core.LXC, r.VMID())
	other, otherErr := r.Guest(core.LXC, otherID)
	switch {
	case key == "rootfs" || otherKey == "rootfs":
		return nil, core.Errorf("Cannot move to/from 'rootfs'")
	case !isMount(key) && isMount(otherKey):
		return nil, core.Errorf("Moving an unused volume to a used one is not possible")
	case err != nil || otherErr != nil:
		return nil, firstOf(err, otherErr)
	case other.Config.Has(otherKey):
		return nil, core.Errorf("target volume key '%s' is already in use for container '%d'", otherKey, otherID)
	case usedBySnapshot(g, sourceOf(g.Config, key)):
		return nil, core.Errorf("Cannot move volume used by a snapshot to another container")
	case g.Running && isMount(key):
		return nil, core.Errorf("cannot move in-use volume while the source CT is running - detach or shutdown first")
	}
	source, err := volumeAt(r.Cluster, g, key)
	err = firstOf(g.CheckLock(), other.CheckLock(), checkDigest(g, r.Params["digest"]), checkDigest(other, r.Params["target-digest"]), err)
	if err != nil {
		return nil, err
	}
	return r.Fork("move_volume", g.ID()+"-"+key+">"+other.ID()+"-"+otherKey, func(t *core.Task) error {
		if err := t.Work(); err != nil {
			return err
		}
		renamed, err := source.Storage.AddImage(g.Node, imageFor(source.Storage, otherID, source.Size))
		if err != nil {
			return err
		}
		renamed.MoveFrom(source)
		source.Remove()
		other.Config[otherKey] = g.Config.Take(key)
		if !isMount(otherKey) {
			other.Config[otherKey] = source.ID()
		}
		repoint(other.Config, otherKey, renamed)
		return nil
	}), nil
}
