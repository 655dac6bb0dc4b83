package jobsapi

import (
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// coverageRoutes tell what the backup jobs cover, and what they do not.
func coverageRoutes(r *api.Router) {
	mayAudit := api.Needs("/", "Sys.Audit")
	r.Add("GET /cluster/backup/{id}/included_volumes", api.Route{Allow: mayAudit, Handle: includedVolumes})
	r.Add("GET /cluster/backup-info/not-backed-up", api.Route{Allow: mayAudit, Handle: notBackedUp})
}

func includedVolumes(r *api.Request) (any, error) {
	c, job := r.Cluster, r.Cluster.BackupJobs[r.Params["id"]]
	if job == nil {
		return nil, core.BadParam("id", "No such job '%s'", r.Params["id"])
	}
	vmids, err := selectedGuests(c, job)
	if err != nil {
		return nil, err
	}
	guests := []object{}
	for _, vmid := range vmids {
		g := c.Guests[vmid]
		if g == nil {
			guests = append(guests, object{"id": vmid, "type": "unknown", "leaf": 1})
			continue
		}
		volumes := []object{}
		for _, attached := range c.Drivers[g.Kind].Volumes(g.Config) {
			volumes = append(volumes, object{
				"id": g.ID() + ":" + attached.Slot, "name": attached.Source, "leaf": 1,
				"included": params.Flag(attached.Backup), "reason": attached.BackupReason,
			})
		}
		guests = append(guests, object{
			"id": vmid, "type": g.Kind, "name": c.CurrentStats(g).Name, "children": volumes, "leaf": params.Flag(len(volumes) == 0),
		})
	}
	return object{"children": guests}, nil
}

func notBackedUp(r *api.Request) (any, error) {
	covered := map[int]bool{}
	for _, job := range r.Cluster.BackupJobs {
		vmids, err := selectedGuests(r.Cluster, job)
		if err != nil {
			return nil, err
		}
		for _, vmid := range vmids {
			covered[vmid] = true
		}
	}
	list := []object{}
	for _, g := range r.Cluster.SortedGuests() {
		if !covered[g.VMID] && r.Can(acl.GuestPath(g.VMID), "VM.Audit") {
			list = append(list, object{"vmid": g.VMID, "type": g.Kind, "name": r.Cluster.CurrentStats(g).Name})
		}
	}
	return list, nil
}
