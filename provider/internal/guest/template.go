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
	if j.Request.Inputs.Get("template") != true || j.isTemplate() {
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

// LinkedClones lists the guests that keep a template from being destroyed or migrated, as far as the login may see.
func (g *Guest) LinkedClones(ctx context.Context) (ids []string) {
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

func (j *Job) makeTemplate(ctx context.Context) error {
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
