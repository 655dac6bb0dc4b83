package guest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/guestha"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Delete destroys the guest with the volumes that it owns. Volumes of other VMIDs survive.
func (k *Kind) Delete(ctx context.Context, driver Driver, previous Outputs) error {
	j, err := k.newJob(ctx, driver, previous)
	if err != nil {
		return err
	}
	return j.deleteInTurn(ctx, func() error { return j.delete(ctx) })
}

func (j *Job) delete(ctx context.Context) (err error) {
	j.prefetchForDelete(ctx)
	read := j.readAll
	// Proxmox refuses to destroy a running guest, so a guest recorded as stopped needs no status request.
	if j.outputs.Status == powerName(false) && !j.Request.Inputs.Has("ha") && len(j.driver.Leftovers()) == 0 {
		read = j.ReadConfig
	}
	for attempt := 1; ; attempt++ {
		err = j.findForWriting(ctx, read)
		if err == nil && j.hasSuccessor() {
			pve.Report(ctx).Info(fmt.Sprintf("%s is kept, as the resource %q manages it now", j, j.Request.Successor.Name()))
			return nil
		}
		if err == nil {
			err = j.explainUndestroyed(ctx, j.destroy(ctx))
		}
		read = j.readAll
		// HA may have moved or started the guest just before it was taken out of HA.
		if attempt == 4 || !pve.IsNotFound(err) && !pve.Mentions(err, "is running") {
			break
		}
	}
	if errors.Is(err, errContinued) {
		return j.reportContinued(ctx)
	}
	if errors.Is(err, errReused) {
		pve.Report(ctx).Warn(fmt.Sprintf("%s %v", j, err))
	} else if errors.Is(err, errGone) && j.Request.Inputs.Has("ha", "nodes") {
		// The group that holds its preferred nodes outlives a guest that was deleted by hand.
		if err := guestha.Remove(ctx, j.API, j.serviceID()); err != nil && !pve.IsForbidden(err) {
			return err
		}
	} else if err != nil && !errors.Is(err, errGone) {
		return err
	}
	j.Live, j.Current = nil, nil
	return j.driver.CleanUp(ctx, j)
}

// reportContinued tells of a forced replacement that has built nothing. The guest's files stay, as they are the replacement's now.
func (j *Job) reportContinued(ctx context.Context) error {
	if j.Request.Creating {
		pve.Report(ctx).Warn(fmt.Sprintf("%s was unfinished, so its replacement has continued with it", j))
		return nil
	}
	return fmt.Errorf("%s was neither rebuilt nor destroyed: an interrupted run had left it marked as being created, "+
		"so its replacement continued with it. Run the same command again, with --refresh", j)
}

// destroyLimits limits concurrent work on the guest's storages. Destroying a VM leaves a disk behind if the storage's
// lock times out, so a login that could not remove that disk afterwards gets a stricter limit.
func (j *Job) destroyLimits(ctx context.Context, ids []string) []pve.Limit {
	var limits []pve.Limit
	for _, id := range ids {
		if id == "" {
			continue
		}
		limit := pve.StorageLimit(j.Node, id, j.Storage(ctx, id).Shared)
		if !j.Container {
			if mayRemove, _ := j.Holds(ctx, "/storage/"+id, "Datastore.Allocate"); !mayRemove {
				limit = limit.Cautious()
			}
		}
		limits = append(limits, limit)
	}
	return limits
}

func (j *Job) destroy(ctx context.Context) error {
	if err := j.requireProof(); err != nil {
		return err
	}
	if propstr.Bool(j.Live["protection"]) {
		return fmt.Errorf("%s is protected, so it was neither stopped nor destroyed; set protection to false and run `pulumi up` first", j)
	}
	if err := j.checkOwnsNoVolume(); err != nil {
		return err
	}
	if err := j.backUpBeforeDelete(ctx); err != nil {
		return err
	}
	var refs references
	if j.mayBeRebuilt() {
		var err error
		if refs, err = j.readReferences(ctx); err != nil {
			return err
		}
	}
	refs.haRules = refs.haRules && (j.HAManaged || j.Request.Inputs.Has("ha"))
	if refs.keepsBackupJobs() {
		// Without the privilege for this, the purge removes the jobs.
		if err := j.removeReplication(ctx, refs); err != nil && !pve.IsForbidden(err) {
			return err
		}
	}
	if err := j.leaveHA(ctx, refs.haRules); err != nil {
		return err
	}
	if err := j.shutDown(ctx, j.duration(destroyGrace, "shutdownTimeout")); err != nil {
		return err
	}
	if err := j.driver.PrepareDestroy(ctx, j); err != nil {
		return err
	}
	if err := j.deleteSnapshotsOfForeignVolumes(ctx); err != nil {
		return err
	}
	err := j.sendDestroy(ctx, !refs.keepsBackupJobs())
	if refs.keepsBackupJobs() && pve.Mentions(err, "purge parameter not set", "replication job") {
		if len(refs.backupJobs) > 0 && refs.rebuilding {
			pve.Report(ctx).Warn(fmt.Sprintf("%s is taken out of the backup jobs %s, because only a purge can destroy it: %v",
				j, strings.Join(refs.backupJobs, ", "), err))
		}
		refs.backupJobs, err = nil, j.sendDestroy(ctx, true)
	}
	if err == nil {
		j.restoreAccess(ctx, refs)
		j.removeAtShutdown(ctx, refs)
	}
	return err
}

func (j *Job) leaveHA(ctx context.Context, keepRules bool) error {
	if !j.HAManaged && !j.Request.Inputs.Has("ha") {
		return nil
	}
	remove := guestha.Remove
	if keepRules {
		remove = guestha.RemoveKeepingRules
	}
	err := remove(ctx, j.API, j.serviceID())
	// Without the privilege for this, the stop goes through HA and the purge removes the entry.
	if pve.IsForbidden(err) {
		return nil
	}
	j.HAManaged = j.HAManaged && err != nil
	return err
}

func (j *Job) sendDestroy(ctx context.Context, purge bool) error {
	return j.API.Run(ctx, pve.Call{
		Method: http.MethodDelete, Path: j.Path(), Params: pve.Params{"purge": purge}, What: "destroy " + j.String(),
		Limits: j.destroyLimits(ctx, storagesOf(j.Table.Volumes(j.Live))), Task: j.task(j.taskType("destroy")),
		// The id may be taken again at once, so a repeat needs the fingerprint checked too.
		Done: func(ctx context.Context) (bool, error) {
			err := j.find(ctx, j.ReadConfig)
			if errors.Is(err, errGone) {
				return true, nil
			}
			return false, err
		},
	})
}
