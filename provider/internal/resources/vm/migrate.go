package vm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// nodeLocalDrives lists the drives that Proxmox will not migrate: an ISO, another VMID's volume or a path
// that only this node can read. The seed is not among them.
func nodeLocalDrives(ctx context.Context, j *guest.Job, config guest.Config) (slots []string) {
	for _, slot := range slices.SortedFunc(maps.Keys(config), settings.CompareSlots) {
		input, _ := holder(slot, config[slot])
		volume := table.Volume(slot, config[slot])
		if input != "cdroms" && input != "disks" || volume.ID == "none" || volume.BelongsTo(j.VMID) {
			continue
		}
		if !propstr.Bool(table.Parse(slot, config[slot])["shared"]) && !j.Storage(ctx, volume.Storage()).Shared {
			slots = append(slots, slot)
		}
	}
	return slots
}

// detaches reports whether a plan removes or replaces the volume in a slot.
func detaches(plan *planner.Plan, live guest.Config, slot string) bool {
	value, written := plan.Writes[slot]
	return written && fileOf(value) != fileOf(live[slot]) || slices.Contains(plan.Undecided, slot)
}

// checkNodeLocalDrives refuses a migration that a drive would abort.
func checkNodeLocalDrives(ctx context.Context, j *guest.Job) error {
	if j.Destination() == "" {
		return nil
	}
	var errs []error
	plan := j.Plan()
	for _, slot := range nodeLocalDrives(ctx, j, j.Live) {
		if !detaches(plan, j.Live, slot) {
			errs = append(errs, fmt.Errorf("node: %s cannot leave node %s while %s holds %s, which is not on shared storage; "+
				"eject or detach it, in this update if you like", j, j.Node, slot, fileOf(j.Live[slot])))
		}
	}
	return errors.Join(errs...)
}

// PrepareMigration detaches what would block the migration: the seed, which Finish puts back, and the drives
// that the program removes anyway.
func (d *driver) PrepareMigration(ctx context.Context, j *guest.Job) error {
	writes, declared := guest.Config{}, j.Plan()
	for _, slot := range nodeLocalDrives(ctx, j, j.Live) {
		if !detaches(declared, j.Live, slot) {
			continue
		}
		writes[slot] = ""
		if input, _ := holder(slot, j.Live[slot]); input == "cdroms" {
			writes[slot] = emptyDrive
		}
	}
	if slot, volumeID := findSeed(j.Live); slot != "" && !j.Storage(ctx, planner.Volume{ID: volumeID}.Storage()).Shared {
		d.ejected, writes[slot] = slot, emptyDrive
	}
	if len(writes) == 0 {
		return nil
	}
	return detachDrives(ctx, j, writes)
}

// detachDrives empties or removes drives, and leaves the boot order as it is.
func detachDrives(ctx context.Context, j *guest.Job, writes guest.Config) error {
	return j.ApplyPlan(ctx, func(in planner.Input) *planner.Plan {
		plan := planner.NewPlan()
		for slot, value := range writes {
			if fileOf(in.Live[slot]) != fileOf(value) {
				plan.Writes[slot] = value
			}
		}
		keepBoot(in.Live, plan)
		return plan
	})
}
