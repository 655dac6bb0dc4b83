package vm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storage"
)

// This file keeps track of a VM's seed ISOs, and deletes those that nothing names any more.
// The last of the driver's isos is the one that has the declared data.

// IsSeed reports whether a file is a cloud-init ISO that this provider made, and which goes with its VM.
func IsSeed(volumeID string) bool { return seedPattern.MatchString(volumeID) }

// seedPrefix starts the name of each seed of this very VM. By it a seed is found that a killed run never recorded,
// and told from that of a VM with the same id: an earlier one, or one of another cluster that shares the storage.
func (d *driver) seedPrefix(j *guest.Job) string {
	mark := sha256.Sum256([]byte(d.instanceKey(j)))
	return fmt.Sprintf("pulumi-cloudinit-%d-%x", j.VMID, mark[:4])
}

func (d *driver) isOwnSeed(j *guest.Job, volumeID string) bool {
	return seedPattern.MatchString(volumeID) && strings.Contains(volumeID, ":iso/"+d.seedPrefix(j))
}

// record notes a seed on the VM's node for later removal, as the last of the list.
func (d *driver) record(ctx context.Context, j *guest.Job, volumeID string) {
	entry := j.Node + "/" + volumeID
	if at := d.indexOf(ctx, j, volumeID); at >= 0 {
		entry = d.isos[at]
		d.isos = slices.Delete(slices.Clone(d.isos), at, at+1)
	}
	d.isos = append(slices.Clip(d.isos), entry)
}

func (d *driver) indexOf(ctx context.Context, j *guest.Job, volumeID string) int {
	return slices.IndexFunc(d.isos, func(entry string) bool {
		node, id := seedLocation(ctx, j, entry)
		return node == j.Node && id == volumeID
	})
}

func (d *driver) lastRecorded() (volumeID string) {
	if len(d.isos) > 0 {
		_, volumeID, _ = strings.Cut(d.isos[len(d.isos)-1], "/")
	}
	return volumeID
}

// seedLocation parses a recorded seed. One on shared storage counts as being on the VM's node.
func seedLocation(ctx context.Context, j *guest.Job, entry string) (node, volumeID string) {
	node, volumeID, _ = strings.Cut(entry, "/")
	if j.Storage(ctx, planner.Volume{ID: volumeID}.Storage()).Shared {
		node = j.Node
	}
	return node, volumeID
}

// isSeedMissing takes a file that cannot be looked at to be there.
func isSeedMissing(ctx context.Context, j *guest.Job, volumeID string) bool {
	missing, err := storage.IsMissing(ctx, j.API, j.Node, volumeID)
	if err != nil {
		pve.Report(ctx).Debug(fmt.Sprintf("cannot tell whether %s is there: %v", volumeID, err))
	}
	return missing
}

// unknownText stands in a refreshed state for the data of a seed that the program does not declare.
const unknownText = "(the data of an ISO that an interrupted update attached)"

// observeSeed reports inline text as drift unless the drive holds the ISO that was built from it.
func (d *driver) observeSeed(ctx context.Context, j *guest.Job, seen lifecycle.Tree) {
	_, attached := findSeed(j.Live)
	declared := d.lastRecorded()
	unrecorded := d.isOwnSeed(j, attached) && d.indexOf(ctx, j, attached) < 0
	if unrecorded {
		d.isos = append([]string{j.Node + "/" + attached}, d.isos...)
	}
	switch {
	case j.Request.Imported:
	case !usesSeed(seen):
		if unrecorded && declared == "" {
			seen.Set(lifecycle.Path{"cloudInit", "userData"}, unknownText)
		}
	case attached == "" || declared != "" && attached != declared || isSeedMissing(ctx, j, attached):
		for _, input := range inlineInputs {
			seen.Set(lifecycle.Path{"cloudInit", input}, nil)
		}
	}
}

// PrepareDestroy removes the seeds while the VM still exists. Afterwards, a failure and a refresh would lose track of them.
func (d *driver) PrepareDestroy(ctx context.Context, j *guest.Job) error {
	slot, attached := findSeed(j.Live)
	if slot != "" && seedPattern.FindStringSubmatch(attached)[1] == strconv.Itoa(j.VMID) {
		d.record(ctx, j, attached)
		if err := detachDrives(ctx, j, guest.Config{slot: ""}); err != nil && !pve.IsForbidden(err) {
			return err
		}
	}
	if len(d.isos) == 0 && !usesSeed(j.Request.Inputs) {
		return nil
	}
	d.recordStrays(ctx, j)
	return d.deleteUnused(ctx, j, func(user storage.VolumeUser) bool { return user.VMID != j.VMID })
}

// recordStrays finds the seeds that a killed run uploaded.
func (d *driver) recordStrays(ctx context.Context, j *guest.Job) {
	storages, _ := j.API.Storages(ctx)
	for _, s := range storages {
		if s.Disabled || !s.On(j.Node) || !s.Holds("iso") {
			continue
		}
		volumeIDs, err := storage.ListISOs(ctx, j.API, j.Node, s.ID)
		if err != nil {
			pve.Report(ctx).Debug(err.Error())
		}
		for _, id := range volumeIDs {
			if d.isOwnSeed(j, id) {
				d.record(ctx, j, id)
			}
		}
	}
}

// CleanUp deletes the seeds that nothing names any more. The others stay recorded, for a later update to look at again.
func (d *driver) CleanUp(ctx context.Context, j *guest.Job) error {
	return d.deleteUnused(ctx, j, func(storage.VolumeUser) bool { return true })
}

// deleteUnused keeps the seed in the VM's drive, and any that has a user which counts.
func (d *driver) deleteUnused(ctx context.Context, j *guest.Job, counts func(storage.VolumeUser) bool) error {
	_, attached := findSeed(j.Live)
	_, inEffect := findSeed(j.Current)
	// Once the VM is gone, no state remembers a seed that stays.
	say := pve.Report(ctx).Info
	if j.Live == nil {
		say = pve.Report(ctx).Warn
	}
	var errs []error
	d.isos = slices.DeleteFunc(slices.Clone(d.isos), func(entry string) bool {
		node, volumeID := seedLocation(ctx, j, entry)
		if node == j.Node && (volumeID == attached || volumeID == inEffect) {
			return false
		}
		users, err := storage.UsersOf(ctx, j.API, node, volumeID, storage.RecentUse)
		if at := slices.IndexFunc(users, counts); at >= 0 {
			say(fmt.Sprintf("%s on node %s is kept, as %s names it", volumeID, node, users[at]))
			return false
		}
		if err != nil && ctx.Err() == nil {
			if missing, _ := storage.IsMissing(ctx, j.API, node, volumeID); missing {
				return true
			}
			// Any other error fails the step, so that the next run looks again.
			if pve.IsForbidden(err) || j.IsNodeDown(ctx, err) {
				pve.Report(ctx).Warn(fmt.Sprintf("%s on node %s is no longer needed by %s, but is kept: %v", volumeID, node, j, err))
				return false
			}
		}
		if err == nil {
			err = storage.DeleteVolume(ctx, j.API, node, volumeID)
		}
		if pve.IsForbidden(err) || node != j.Node && j.IsNodeDown(ctx, err) {
			pve.Report(ctx).Warn(fmt.Sprintf("%s on node %s is no longer needed, but could not be deleted: %v", volumeID, node, err))
			return false
		}
		errs = append(errs, err)
		return err == nil
	})
	return errors.Join(errs...)
}

// Leftovers names the seeds.
func (d *driver) Leftovers() []string { return d.isos }
