package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storage"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// This file finds the ISOs and Volumes that were deleted by hand. A guest keeps running without them, but does not start.

// borrowedVolumes lists what a start needs that is neither the guest's own nor put back by the driver.
func (j *Job) borrowedVolumes(config Config) []planner.Volume {
	return slices.DeleteFunc(j.storedVolumes(config), func(v planner.Volume) bool {
		isISO := strings.Contains(v.ID, ":iso/") && !j.isSeed(v)
		return settings.Family(v.Key) == "unused" || !isISO && !j.isForeign(v.ID)
	})
}

// isSeed reports whether the driver made the ISO.
func (j *Job) isSeed(v planner.Volume) bool {
	return slices.ContainsFunc(j.driver.Leftovers(), func(entry string) bool { return strings.HasSuffix(entry, "/"+v.ID) })
}

// missing describes a volume that is surely gone, and is nil for any other.
func (j *Job) missing(ctx context.Context, v planner.Volume) error {
	node := cmp.Or(j.Destination(), j.Node)
	gone, err := storage.IsMissing(ctx, j.API, node, v.ID)
	if err != nil {
		pve.Report(ctx).Debug(fmt.Sprintf("cannot tell whether %s is there: %v", v.ID, err))
	}
	switch {
	case !gone:
		return nil
	case storage.IsVolume(v.ID):
		return fmt.Errorf("%s: the Volume %s does not exist on node %s. If it was deleted by hand, run `pulumi refresh`; "+
			"the next `pulumi up` then makes it anew and empty", v.Key, v.ID, node)
	}
	return fmt.Errorf("%s: %s does not exist on node %s; put it back, or take it out of the %s", v.Key, v.ID, node, j.Noun)
}

// checkStartsAgain refuses a restart that would leave the guest stopped.
func (j *Job) checkStartsAgain(ctx context.Context, plan *planner.Plan) error {
	var errs []error
	for _, volume := range j.borrowedVolumes(plan.Result(j.Live)) {
		errs = append(errs, j.missing(ctx, volume))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("%w\n%s would not start again, so it is not restarted, and nothing was changed", err, j)
	}
	return nil
}

// previewMissingVolumes only warns, as another resource of the run may yet make the volume.
func (j *Job) previewMissingVolumes(ctx context.Context, checks *preflight.Checker, plan *planner.Plan, restarts bool) {
	starts := restarts || j.WillRun() && !j.Running
	for _, volume := range j.borrowedVolumes(plan.Result(j.Live)) {
		// An ISO that the plan inserts is checked with that write.
		needed := slices.Contains(plan.Attaches, volume.ID) || starts && j.Table.Volume(volume.Key, j.Live[volume.Key]).ID == volume.ID
		if !needed || checks.IsExpected(preflight.File, volume.ID) || slices.Contains(plan.Undecided, volume.Key) {
			continue
		}
		if err := j.missing(ctx, volume); err != nil {
			checks.Warn("%v. Until then the update fails.", err)
		}
	}
}

// explainMissingVolume puts the way out before an error that names a declared volume which is gone.
func (j *Job) explainMissingVolume(ctx context.Context, err error) error {
	for slot, id := range declaredVolumeIDs(j.Request.Inputs) {
		_, name, _ := strings.Cut(id, ":")
		if name == "" || !pve.Mentions(err, path.Base(name)) {
			continue
		}
		if gone := j.missing(ctx, planner.Volume{Key: slot, ID: id}); gone != nil {
			return errors.Join(gone, err)
		}
	}
	return err
}
