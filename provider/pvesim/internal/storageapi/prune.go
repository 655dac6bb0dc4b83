package storageapi

import (
	"cmp"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func pruneRoutes(r *api.Router) {
	filters := params.Schema{
		"prune-backups": core.Retention, "type": params.Enum(core.QEMU, core.LXC), "vmid": params.Int().Check(params.VMID),
	}
	r.Add("GET "+onNode+"/prunebackups", api.Route{Params: filters, Allow: canSee, Handle: previewPruning})
	r.Add("DELETE "+onNode+"/prunebackups", api.Route{Params: filters, Handle: prune})
}

// planPruning returns the backups that the request is about, and those among them that are to go.
func planPruning(p *core.Proc, request params.Values) (all, expired []*core.Volume, err error) {
	s, err := p.Cluster.StorageOn(p.Node.Name, request["storage"])
	if err != nil {
		return nil, nil, err
	}
	keep := request.Or("prune-backups", s.Options["prune-backups"])
	switch {
	case !s.Holds("backup"):
		return nil, nil, core.Errorf("storage '%s' does not support backups", s.ID)
	case keep == "":
		return nil, nil, core.Errorf("no prune-backups options configured for storage '%s'", s.ID)
	}
	all = s.Backups(p.Node.Name, request["type"], request.Int("vmid"))
	return all, core.Expired(all, params.Split(keep, "")), nil
}

func previewPruning(r *api.Request) (any, error) {
	all, expired, err := planPruning(r.Proc, r.Params)
	list := []map[string]any{}
	for _, v := range all {
		mark := "keep"
		if v.Backup.Protected {
			mark = "protected"
		} else if slices.Contains(expired, v) {
			mark = "remove"
		}
		list = append(list, map[string]any{
			"volid": v.ID(), "vmid": v.Backup.VMID, "type": v.Backup.Kind, "ctime": v.Created.Unix(), "mark": mark,
		})
	}
	return list, err
}

func prune(r *api.Request) (any, error) {
	id := r.Params["storage"]
	denial := r.Require("/storage/"+id, "Datastore.Allocate")
	if r.Params.Has("vmid") {
		denial = cmp.Or(r.Require("/storage/"+id, "Datastore.AllocateSpace"), r.Require(acl.GuestPath(r.VMID()), "VM.Backup"))
		id = r.Params["vmid"] + "@" + id
	}
	if denial != nil {
		return nil, denial
	}
	return r.Fork("prunebackups", id, func(t *core.Task) error {
		if err := t.Work(); err != nil {
			return err
		}
		_, expired, err := planPruning(t.Proc, r.Params)
		for _, archive := range expired {
			t.Logf("removing backup '%s'", archive.ID())
			archive.Remove()
		}
		return err
	}), nil
}
