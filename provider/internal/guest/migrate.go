package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const longestMigration = 12 * time.Hour

// migrates is true only when the declared node changes, so a move made by HA or by hand stands.
func (j *Job) migrates() bool {
	target := j.Request.Inputs.Text("node")
	return target != "" && j.Node != "" && target != j.Node && j.Request.Changed("node")
}

func (j *Job) migrate(ctx context.Context) error {
	if !j.migrates() {
		return nil
	}
	if j.Container {
		// Stopping it here lets the update's other changes share the one restart.
		if err := j.pause(ctx); err != nil {
			return err
		}
	}
	if err := j.driver.Depart(ctx, j); err != nil {
		return err
	}
	origin, target := j.Node, j.Request.Inputs.Text("node")
	params := pve.Params{"target": target}
	if j.Running {
		params["online"], params["with-local-disks"] = true, true
	}
	if mapping := j.storageMapping(ctx, target); mapping != "" {
		params[j.pick("targetstorage", "target-storage")] = mapping
	}
	arrived := func(ctx context.Context) (bool, error) {
		err := j.locate(ctx, j.readAll)
		return j.Node == target && j.Live["lock"] != "migrate", err
	}
	call := pve.Call{
		Method: http.MethodPost, Path: j.Path("migrate"), Params: params, Done: arrived,
		What: fmt.Sprintf("migrate %s from %s to %s", j, origin, target), Limits: []pve.Limit{pve.NodeLimit(origin)},
		Task: j.task(j.pick("qmigrate", "vzmigrate")),
	}
	if j.HAManaged {
		call.Task.Type = "hamigrate"
	}
	if err := j.API.Run(ctx, call); err != nil {
		// The guest stays where it was, and should be whole and running there.
		if ctx.Err() == nil && j.locate(ctx, j.readAll) == nil && j.Live["lock"] == "" && !j.Request.Creating {
			err = errors.Join(err, j.driver.Finish(ctx, j), j.startIfWanted(ctx))
		}
		return err
	}
	if !j.HAManaged {
		j.Node = target
	}
	return j.awaitArrival(ctx, target, arrived)
}

// awaitArrival follows a migration that HA runs in its own time.
func (j *Job) awaitArrival(ctx context.Context, target string, arrived func(context.Context) (bool, error)) error {
	lastActive := time.Now()
	return pve.Await(ctx, pve.Wait{
		What: fmt.Sprintf("%s to arrive on %s", j, target), Timeout: longestMigration, Advice: "Look at the task log of both nodes.",
		Poll: func(ctx context.Context) (bool, string, error) {
			done, err := arrived(ctx)
			if j.Live["lock"] == "migrate" || j.haState == "migrate" || j.haState == "relocate" {
				lastActive = time.Now()
			}
			if err == nil && !done && time.Since(lastActive) > haSilence {
				err = fmt.Errorf("it is still on %s and no migration is running; the reason is in that node's task log, or an HA rule keeps it there", j.Node)
			}
			return done, "on " + j.Node, err
		},
	})
}

// haSilence is several of HA's rounds.
const haSilence = time.Minute

// storageMapping redirects the volumes whose storage the target node lacks.
func (j *Job) storageMapping(ctx context.Context, target string) string {
	declared := j.Table.DeclaredStorages(j.Request.Inputs)
	mapping := map[string]string{}
	for _, volume := range j.Table.Volumes(j.Live) {
		from, to := volume.Storage(), cmp.Or(declared[volume.Key], j.planInput(j.Guest).Storage)
		if from != "" && to != "" && mapping[from] == "" && !j.Storage(ctx, from).On(target) {
			mapping[from] = to
		}
	}
	var pairs []string
	for _, from := range slices.Sorted(maps.Keys(mapping)) {
		pairs = append(pairs, from+":"+mapping[from])
	}
	return strings.Join(pairs, ",")
}
