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

// Destination is the node that the job takes the guest to, or "". There is one only when the
// declared node changes, so a move made by HA or by hand stands.
func (j *Job) Destination() string {
	r := j.Request
	target := r.Inputs.Text("node")
	if j.Node == "" || target == j.Node || !r.Changed("node") || j.HAManaged && r.Owes(placedOn(target)) {
		return ""
	}
	return target
}

func (j *Job) migrates() bool { return j.Destination() != "" }

// placedOn records that the guest has been on its declared node, so that the rest of the job does
// not fetch it back from where HA then puts it.
func placedOn(node string) string { return "leave to HA, after placing it on " + node }

func (j *Job) migrate(ctx context.Context) error {
	var err error
	if j.migrates() {
		err = j.migrateTo(ctx, j.Destination())
	}
	if err == nil && j.Request.Changed("node") && j.Request.Inputs.Text("node") == j.Node {
		j.Request.Owe(placedOn(j.Node))
	}
	return err
}

func (j *Job) migrateTo(ctx context.Context, target string) error {
	if j.haGaveUp() {
		return j.errHAGaveUp()
	}
	if j.Container {
		// Stopping it here lets the update's other changes share the one restart.
		if err := j.pause(ctx); err != nil {
			return err
		}
	}
	if j.Node == target {
		return nil
	}
	err := j.driver.Depart(ctx, j)
	if err == nil {
		err = j.requestMigration(ctx, target)
	}
	if err == nil || ctx.Err() != nil || j.locate(ctx, j.readAll) != nil || j.Live["lock"] != "" {
		return err
	}
	switch {
	case j.Node == target && pve.IsNotFound(err):
		// HA was quicker.
		return nil
	case j.Request.Creating:
		return err
	}
	// The guest stays where it was, and should be whole and running there.
	return errors.Join(err, j.driver.Finish(ctx, j), j.startIfWanted(ctx))
}

func (j *Job) requestMigration(ctx context.Context, target string) error {
	origin := j.Node
	params := pve.Params{"target": target}
	if j.Running {
		params["online"], params["with-local-disks"] = true, true
	}
	if mapping := j.storageMapping(ctx, target); mapping != "" {
		params[j.pick("targetstorage", "target-storage")] = mapping
	}
	arrived := func(ctx context.Context) (bool, error) {
		err := j.locate(ctx, j.readAll)
		return j.Node == target && j.Live["lock"] != "migrate" && !j.haIsMoving(), err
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
			if j.Live["lock"] == "migrate" || j.haIsMoving() {
				lastActive = time.Now()
			} else if err == nil && !done && time.Since(lastActive) > haSilence {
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
