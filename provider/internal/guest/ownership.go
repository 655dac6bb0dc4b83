package guest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Owner tells which volumes are a guest's own.
func (j *Job) Owner(g *Guest) planner.Owner {
	return planner.Owner{VMID: g.VMID, Listed: g.listedVolumes, StorageByID: j.storageByID}
}

// mayLook is false in a preview that must not ask the cluster.
func (j *Job) mayLook() bool { return !j.Previewing || j.Cluster.PreviewChecks }

// readOwnership asks Proxmox whose volumes those are that another vendor's storage has named.
func (g *Guest) readOwnership(ctx context.Context) error {
	for _, volume := range slices.Concat(g.Table.Volumes(g.Live), g.Table.Volumes(g.Current)) {
		_, asked := g.listedVolumes[volume.ID]
		if asked || volume.Storage() == "" || volume.NamesOwner() || g.Table.Allocates(volume.Key, volume.ID) {
			continue
		}
		owned, err := g.ownedOn(ctx, volume.Storage())
		if err != nil {
			// Not wrapped: a volume that is not found must not pass for a guest that is not.
			return fmt.Errorf("asking storage %q who owns %s: %s", volume.Storage(), volume.ID, err.Error())
		}
		// Copies of the guest share the old map.
		listed := map[string]bool{volume.ID: false}
		maps.Copy(listed, g.listedVolumes)
		for _, id := range owned {
			listed[id] = true
		}
		g.listedVolumes = listed
	}
	return nil
}

// ownedOn is empty for a storage that the login may not see, and for Proxmox's own types, where the names tell.
func (g *Guest) ownedOn(ctx context.Context, id string) (owned []string, err error) {
	storages, err := g.API.Storages(ctx)
	if err != nil || !slices.ContainsFunc(storages, func(s pve.Storage) bool { return s.ID == id && !s.IsBuiltIn() }) {
		return nil, err
	}
	var rows []struct {
		VolID pve.String
		VMID  pve.Int
	}
	err = g.API.Get(ctx, pve.Path("nodes", g.Node, "storage", id, "content"), pve.Params{"vmid": g.VMID}, &rows)
	for _, row := range rows {
		if int(row.VMID) == g.VMID {
			owned = append(owned, string(row.VolID))
		}
	}
	return owned, err
}

// storedVolumes lists all that a config keeps on storages: also unused volumes, ISOs, the cloud-init drive and saved memory.
func (k *Kind) storedVolumes(config Config) []planner.Volume {
	volumes := k.Table.Volumes(config)
	for _, key := range slices.SortedFunc(maps.Keys(config), settings.CompareSlots) {
		if settings.Family(key) == "unused" || key == "vmstate" {
			id, _, _ := strings.Cut(config[key], ",")
			volumes = append(volumes, planner.Volume{Key: key, ID: id})
		} else if k.isCDDrive(key, config) {
			volumes = append(volumes, k.Table.Volume(key, config[key]))
		}
	}
	return slices.DeleteFunc(volumes, func(v planner.Volume) bool { return v.Storage() == "" })
}

func (k *Kind) isCDDrive(key string, config Config) bool {
	return k.Table.Parse(key, config[key])["media"] == "cdrom"
}

func (k *Kind) isCloudInitDrive(v planner.Volume) bool {
	name := strings.TrimSuffix(v.ID, "."+v.Format())
	return !k.Container && v.Storage() != "" && (strings.HasSuffix(name, ":cloudinit") || strings.HasSuffix(name, "-cloudinit"))
}

// resultingVolumes lists the disks or mounts that a plan leaves. Of one that is yet to be made or moved, only the storage is right.
func (j *Job) resultingVolumes(plan *planner.Plan, live Config) []planner.Volume {
	volumes, declared := j.Table.Volumes(plan.Result(live)), j.Table.DeclaredStorages(j.Request.Inputs)
	for i, volume := range volumes {
		if storage, has := declared[volume.Key]; has && storage == "" {
			volumes[i].ID = ""
		}
		for _, move := range plan.Moves {
			if move.Key == volume.Key {
				volumes[i].ID = move.To + ":"
			}
		}
	}
	return volumes
}
