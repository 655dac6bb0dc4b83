package lxcapi

import (
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func destroy(r *api.Request) (any, error) {
	g, err := r.Guest(core.LXC, r.VMID())
	if err != nil {
		return nil, err
	}
	if err := checkDestroyable(r, g); err != nil {
		return nil, err
	}
	return forkLocked(r, "vzdestroy", func(t *core.Task, g *core.Guest) error {
		if err := checkDestroyable(r, g); err != nil {
			return err
		}
		if g.Running {
			t.Logf("forced to stop CT %d before destroying!", g.VMID)
		}
		if err := halt(t, g); err != nil {
			return err
		}
		if err := freeVolumes(t, g, r.Params.Bool("destroy-unreferenced-disks")); err != nil {
			return err
		}
		if r.Params.Bool("purge") {
			t.Logf("purging CT %d from related configurations..", g.VMID)
			t.Cluster.PurgeFromJobs(g.VMID)
		}
		if t.Cluster.InHA(g) {
			t.Cluster.PurgeFromHA(g.SID())
			t.Logf("NOTE: removed CT %d from HA resource configuration.", g.VMID)
		}
		t.Cluster.RemoveGuest(g.VMID)
		return nil
	}), nil
}

func checkDestroyable(r *api.Request, g *core.Guest) error {
	switch err := firstOf(checkProtection(g, "can't remove CT "+g.ID()), g.CheckLock()); {
	case err != nil:
		return err
	case r.Cluster.InHA(g) && !r.Params.Bool("purge"):
		return core.Errorf("unable to remove CT %d - used in HA resources and purge parameter not set.", g.VMID)
	case !r.Params.Bool("purge") && r.Cluster.CheckNotReplicated(g.VMID) != nil:
		return r.Cluster.CheckNotReplicated(g.VMID)
	case g.Running && !r.Params.Bool("force"):
		return core.Errorf("unable to destroy CT %d - container is running", g.VMID)
	}
	return nil
}

// freeVolumes stops at a volume that cannot be freed, where a VM's destruction would only warn.
func freeVolumes(t *core.Task, g *core.Guest, unreferenced bool) error {
	configs := []params.Values{g.Config, g.Pending}
	for _, snapshot := range g.Snapshots {
		configs = append(configs, snapshot.Config)
	}
	for _, config := range configs {
		for _, key := range slots(config, "rootfs", "mp", "unused") {
			if err := freeOwn(t.Proc, g.VMID, sourceOf(config, key)); err != nil {
				return err
			}
		}
	}
	for _, storage := range t.Cluster.Storages {
		if !unreferenced || storage.Disabled || !storage.On(g.Node) || !storage.Holds("rootdir") {
			continue
		}
		for _, volume := range storage.Volumes(g.Node) {
			if volume.VMID == g.VMID {
				freeAll(t, []*core.Volume{volume})
			}
		}
	}
	return nil
}
