package qemu

import (
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func destroyRoutes(r *api.Router) {
	r.Add("DELETE "+vmPath, api.Route{
		Params: params.Each("destroy-unreferenced-disks purge skiplock", flag), Allow: onVM("VM.Allocate"), Handle: destroy,
	})
}

func destroy(r *api.Request) (any, error) {
	if err := rootOnly(r, "skiplock"); err != nil {
		return nil, err
	}
	check := func(a actor) (vm, error) {
		v, err := a.vm(r.VMID())
		if err != nil {
			return v, err
		}
		switch err := v.checkProtection("can't remove VM %d", v.VMID); {
		case err != nil:
			return v, err
		case a.Cluster.InHA(v.Guest) && !r.Params.Bool("purge"):
			return v, core.Errorf("unable to remove VM %d - used in HA resources and purge parameter not set.", v.VMID)
		case !r.Params.Bool("purge") && a.Cluster.CheckNotReplicated(v.VMID) != nil:
			return v, a.Cluster.CheckNotReplicated(v.VMID)
		case v.Running:
			return v, core.Errorf("VM %d is running - destroy failed", v.VMID)
		}
		return v, nil
	}
	return inRequest(r).checked("qmdestroy", r.VMID(), check, func(a actor, v vm) error { return a.destroy(v, r.Params) })
}

func (a actor) destroy(v vm, request params.Values) error {
	if err := v.CheckLock(); err != nil && !request.Bool("skiplock") && v.Config["lock"] != "suspended" {
		return err
	}
	removed := v.memoryVolumes()
	for _, drive := range slices.Concat(v.allVolumes(), v.snapshotDrives()) {
		if _, err := a.parseVolume(drive.File); err != nil && drive.Storage() != "" && !drive.IsRemovable() {
			a.task.Warnf("failed to get path and owner of volume '%s': %v", drive.File, err)
		}
		if drive.IsRemovable() || !a.owns(v, drive) {
			continue
		}
		if volume, _ := a.volume(drive.File); volume != nil && v.IsTemplate() && volume.HasClones() {
			return core.Errorf("base volume '%s' is still in use by linked cloned", drive.File)
		}
		removed = append(removed, drive.File)
	}
	if request.Bool("destroy-unreferenced-disks") {
		removed = append(removed, a.imagesOf(v.VMID)...)
	}
	for _, id := range removed {
		if err := a.free(id); err != nil {
			a.logf("Could not remove disk '%s', check manually: %v", id, err)
		}
	}
	if request.Bool("purge") {
		a.logf("purging VM %d from related configurations..", v.VMID)
		a.Cluster.PurgeFromJobs(v.VMID)
		if a.Cluster.InHA(v.Guest) {
			a.Cluster.PurgeFromHA(v.SID())
			a.logf("NOTE: removed VM %d from HA resource configuration.", v.VMID)
		}
	}
	a.Cluster.RemoveGuest(v.VMID)
	return nil
}

func (a actor) imagesOf(vmid int) (ids []string) {
	for _, storage := range a.Cluster.Storages {
		if storage.Disabled || !storage.On(a.Node.Name) || !storage.Holds("images") {
			continue
		}
		for _, volume := range storage.Volumes(a.Node.Name) {
			if volume.VMID == vmid {
				ids = append(ids, volume.ID())
			}
		}
	}
	return ids
}
