package guest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// checkTemplate finds what would stop the conversion, before the guest is stopped for it.
func (j *Job) checkTemplate(ctx context.Context, plan *planner.Plan, live Config) {
	r := j.Request
	wanted := r.Inputs.Get("template") == true
	if j.isTemplate() && r.Resuming && r.Recorded.Get("template") == true && r.Inputs.Known("template") && !wanted {
		plan.Fail("template", "the run that failed did turn %s into a template, which cannot be undone. Set template to true again, "+
			"or rebuild it without its data with `pulumi up --replace %s`", j, r.URN.Quote())
	}
	if !wanted || j.isTemplate() {
		return
	}
	if snapshots := j.ownSnapshots(ctx); len(snapshots) > 0 {
		plan.Fail("template", "Proxmox does not convert a %s that has snapshots; delete %s first", j.Noun, namesOf(snapshots))
	}
	if !j.Container {
		return
	}
	for _, volume := range j.resultingVolumes(plan, live) {
		if storage := j.Storage(ctx, volume.Storage()); !storage.CanHoldTemplates() {
			plan.Fail("template", "storage %q (%s) cannot hold a container template; declare another storage for %s",
				storage.ID, storage.Type, volume.Key)
		}
	}
}

// linkedClones lists the guests that keep a template from being destroyed or migrated, as far as the login may see.
func (g *Guest) linkedClones(ctx context.Context) (ids []string) {
	if !g.isTemplate() {
		return nil
	}
	for _, base := range g.Table.Volumes(g.Live) {
		if base.Storage() == "" {
			continue
		}
		var rows []struct{ VolID, VMID pve.String }
		_ = g.API.Get(ctx, pve.Path("nodes", g.Node, "storage", base.Storage(), "content"), nil, &rows)
		for _, row := range rows {
			if strings.HasPrefix(string(row.VolID), base.ID+"/") {
				ids = append(ids, string(row.VMID))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

func (g *Guest) keptByClones(clones []string) string {
	return fmt.Sprintf("%s has linked clones (%s), and Proxmox does not destroy it before them. To rebuild them with it, "+
		"name clone in their replaceOnChanges option; to keep them, declare another storage for their disks", g, strings.Join(clones, ", "))
}

// explainUndestroyed blames a template's linked clones, if it has any. One that has been replaced is then left
// on the cluster, since the engine would try to destroy it in every later run, and fail.
func (j *Job) explainUndestroyed(ctx context.Context, err error) error {
	if !pve.Mentions(err, "linked clone") {
		return err
	}
	clones := j.linkedClones(ctx)
	if len(clones) == 0 {
		return err
	}
	made, _ := j.shared().templates.Load(j.Request.URN)
	recorded := j.tracked().where(func(g trackedGuest) bool { return g.urn == j.Request.URN && g.VMID != j.VMID })
	if len(recorded) == 0 && (made == nil || made == j.VMID) {
		return fmt.Errorf("%s\n%w", j.keptByClones(clones), err)
	}
	pve.Report(ctx).Warn(fmt.Sprintf("%s has been replaced, but its linked clones (%s) still need it. It stays on the cluster and leaves "+
		"the state; destroy it by hand after them", j, strings.Join(clones, ", ")))
	return nil
}

func (j *Job) makeTemplate(ctx context.Context) error {
	j.shared().templates.Store(j.Request.URN, j.VMID)
	if j.isTemplate() {
		return nil
	}
	converted := func(ctx context.Context) (bool, error) {
		err := j.ReadConfig(ctx)
		return j.isTemplate() && j.Live["lock"] == "", err
	}
	err := j.API.Run(ctx, pve.Call{
		Method: http.MethodPost, Path: j.Path("template"), What: fmt.Sprintf("convert %s to a template", j),
		Task: j.task(j.taskType("template")), Done: converted, Limits: j.storageLimits(ctx, storagesOf(j.Table.Volumes(j.Live))...),
	})
	// A conversion that an interrupted run began may have ended meanwhile.
	if err != nil && !pve.Mentions(err, "convert a template to a template") {
		return err
	}
	return pve.Await(ctx, pve.Wait{
		What: j.String() + " to become a template", Advice: "Look at the node's task log.",
		Poll: func(ctx context.Context) (bool, string, error) {
			done, err := converted(ctx)
			if err == nil && !done {
				err = j.newestTask(ctx, j.Node, j.taskType("template")).failure(ctx, j.API)
			}
			return done, "", err
		},
	})
}
