package guest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storage"
)

// This file keeps a guest's life from harming the disks that outlive it, such as a Volume.

// checkPinnedID refuses a declared id that owns a Volume.
func (j *Job) checkPinnedID(ctx context.Context) error {
	if id := j.number("vmId"); id != 0 {
		if err := j.API.PinID(ctx, id); err != nil {
			return fmt.Errorf("vmId: %w", err)
		}
	}
	return nil
}

// checkOwnsNoVolume refuses to destroy a guest that has the id after which a Volume is named.
func (j *Job) checkOwnsNoVolume() error {
	for _, key := range slices.Sorted(maps.Keys(j.Live)) {
		id, _, _ := strings.Cut(j.Live[key], ",")
		if key != "vmstate" && key != "description" && storage.IsVolume(id) && storage.OwnerOf(id) == j.VMID {
			return fmt.Errorf("%s is not destroyed, as the Volume %s is named after its id and would go with it. "+
				"Remove the line %s from the guest's config file on node %s, which keeps the disk, and run again", j, id, key, j.Node)
		}
	}
	return nil
}

func (j *Job) isForeign(volumeID string) bool {
	owner := storage.OwnerOf(volumeID)
	return owner != 0 && owner != j.VMID
}

// declaredVolumeIDs returns the existing volumes that inputs name, by slot. An unknown one is "".
func declaredVolumeIDs(inputs lifecycle.Tree) map[string]string {
	ids := map[string]string{}
	for _, path := range append(inputs.Expand("disks.*.volumeId"), inputs.Expand("mounts.*.volumeId")...) {
		ids[path[1]] = inputs.Text(path...)
	}
	return ids
}

// foreignVolumes returns the volumes of other owners that the guest has after a plan, by slot. An unknown one is "".
func (j *Job) foreignVolumes(plan *planner.Plan) map[string]string {
	ids := declaredVolumeIDs(j.Request.Inputs)
	// A new clone gets copies of its source's volumes, and has no config of its own yet.
	for _, volume := range j.Table.Volumes(plan.Result(j.Live)) {
		if _, declared := ids[volume.Key]; !declared && j.Live[volume.Key] != "" {
			ids[volume.Key] = volume.ID
		}
	}
	maps.DeleteFunc(ids, func(_, id string) bool { return id != "" && !j.isForeign(id) })
	return ids
}

// checkForeignVolumes refuses to make a template of another owner's volume, and warns of those that stay on one node.
func (j *Job) checkForeignVolumes(ctx context.Context, plan *planner.Plan) error {
	ids := j.foreignVolumes(plan)
	for _, slot := range slices.Sorted(maps.Keys(ids)) {
		if j.Request.Inputs.Get("template") == true && !j.isTemplate() {
			return fmt.Errorf("template: Proxmox would turn the volume in %s into a read-only part of the template and rename it, "+
				"although it is not the %s's own; take %[1]s out, in this update if you like", slot, j.Noun)
		}
		if !j.Previewing || j.Cluster.PreviewChecks {
			j.warnIfNotReplicated(ctx, slot, ids[slot])
		}
	}
	return nil
}

// noteExchangedVolumes warns where a slot gets another Volume. After a rename that one is empty, and the old one is deleted.
func (j *Job) noteExchangedVolumes(plan *planner.Plan) {
	before, now := declaredVolumeIDs(j.Request.Recorded), declaredVolumeIDs(j.Request.Inputs)
	outgoing := j.outgoingVolumes()
	for _, slot := range slices.Sorted(maps.Keys(outgoing)) {
		id, filled := now[slot]
		if filled && (id == "" || storage.IsVolume(id)) && storage.IsVolume(before[slot]) {
			plan.Note("%s gets another Volume. If the program no longer has the one for %s, this run deletes that disk and its data; "+
				"if it was only renamed, give it the aliases option", slot, before[slot])
		}
	}
}

func (j *Job) warnIfNotReplicated(ctx context.Context, slot, volumeID string) {
	if s := j.Storage(ctx, storageOf(volumeID)); s.ID == "" || s.Shared {
		return
	}
	if j.Request.Inputs.Has("ha") || j.HAManaged || len(j.replicationTargets(ctx)) > 0 {
		pve.Report(ctx).Warn(fmt.Sprintf("replication leaves out %s in %s, as it copies only a guest's own disks. If the node fails, "+
			"no other has that data, and HA cannot start the %s; put the Volume on shared storage", volumeID, slot, j.Noun))
	}
}

// WarnOfUnreplicatedVolumes is for a refresh, as a replication job can be added without any change to the guest.
func (j *Job) WarnOfUnreplicatedVolumes(ctx context.Context) {
	for _, volume := range j.Table.Volumes(j.Live) {
		if j.isForeign(volume.ID) {
			j.warnIfNotReplicated(ctx, volume.Key, volume.ID)
		}
	}
}

// deleteSnapshotsOfForeignVolumes precedes a destroy, which would leave the guest's snapshots on the volumes that survive it.
// They would take up space, and keep the next guest from using their names.
func (j *Job) deleteSnapshotsOfForeignVolumes(ctx context.Context) error {
	if !slices.ContainsFunc(j.Table.Volumes(j.Live), func(v planner.Volume) bool { return j.isForeign(v.ID) }) {
		return nil
	}
	snapshots, err := j.snapshots(ctx)
	for _, taken := range snapshots {
		err := j.DeleteSnapshot(ctx, taken.name)
		if pve.IsForbidden(err) {
			pve.Report(ctx).Warn(fmt.Sprintf("the Volumes of %s keep its %s, using space: %v", j, namesOf(snapshots), err))
			return nil
		}
		if err != nil {
			return err
		}
	}
	return err
}
