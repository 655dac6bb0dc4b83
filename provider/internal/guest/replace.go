package guest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// previewReplacement says what is lost with the guest that a new one replaces, and checks that a pinned id will be free.
func (j *Job) previewReplacement(ctx context.Context, checks *preflight.Checker, name string) {
	pinned := j.number("vmId")
	for _, g := range j.tracked().where(func(g trackedGuest) bool { return g.urn == j.Request.URN }) {
		j.previewPredecessors(ctx, checks, g.predecessors)
		old := j.jobFor(g)
		if checks.Enabled() && IsGone(old.find(ctx, old.readAll)) {
			continue
		}
		pve.Report(ctx).Warn(fmt.Sprintf("replacing %s %s", old, old.losses(ctx, j.Request.Inputs, pinned == old.VMID)))
		if clones := old.linkedClones(ctx); len(clones) > 0 {
			checks.Warn("%s", old.keptByClones(clones))
		}
		if pinned != old.VMID {
			checks.FreeID(pinned)
		}
		return
	}
	if pinned == 0 {
		return
	}
	// The engine shows the provider nothing of a guest that --replace names, so only its name suggests it.
	for _, listed := range checks.Guests() {
		if listed.VMID != pinned || listed.Type != j.Type() {
			continue
		}
		old := j.jobFor(trackedGuest{entry: entry{Outputs: Outputs{VMID: pinned, CurrentNode: listed.Node}}, urn: j.Request.URN})
		if old.readAll(ctx) == nil && old.Name() == name {
			// Its earlier inputs are not known, so today's say whether it gets an HA resource again.
			old.Request.Inputs = lifecycle.Tree{"ha": j.Request.Inputs.Get("ha")}
			checks.Warn("%s exists, under the same name. If this resource was renamed, give it the aliases option; "+
				"if it does not replace that guest, import it or choose another vmId. "+
				"Replacing it needs the deleteBeforeReplace option, and %s", old, old.losses(ctx, j.Request.Inputs, true))
			return
		}
	}
	checks.FreeID(pinned)
}

// previewPossibleReplacement warns of unknown inputs for which the engine may yet replace the guest.
func (j *Job) previewPossibleReplacement(ctx context.Context) {
	r := j.Request
	inputs := []string{"vmId", "unprivileged"}
	if r.Recorded.Get("template") == true {
		inputs = append(inputs, "template")
	}
	if unknown := slices.DeleteFunc(inputs, func(input string) bool { return r.Inputs.Known(input) }); len(unknown) > 0 {
		pve.Report(ctx).Warn(fmt.Sprintf("%s may be replaced, depending on values that are not known yet: %s. That %s",
			j, strings.Join(unknown, ", "), j.losses(ctx, r.Inputs, j.number("vmId") == j.VMID)))
	}
}

// losses describes what goes with the guest, as a predicate. Without its config, it goes by the state.
func (j *Job) losses(ctx context.Context, successor lifecycle.Tree, keepsID bool) string {
	var lost []string
	add := func(what string, names []string) {
		if len(names) > 0 {
			lost = append(lost, what+" "+strings.Join(names, ", "))
		}
	}
	add("its volumes", j.ownVolumes())
	if j.Live != nil {
		add("its snapshots", slices.DeleteFunc(j.column(ctx, "name", "snapshot"), func(name string) bool { return name == "current" }))
		if !successor.Has("firewall", "rules") {
			if rules := j.column(ctx, "pos", "firewall", "rules"); len(rules) > 0 {
				lost = append(lost, fmt.Sprintf("its firewall rules (%d) and settings", len(rules)))
			}
		}
		if j.HAManaged && !j.Request.Inputs.Has("ha") {
			lost = append(lost, "its HA resource, which the program does not declare")
		}
	}
	text := "deletes " + cmp.Or(strings.Join(lost, "; "), "no volumes")
	if !keepsID {
		text += fmt.Sprintf(". ACLs, pools, HA rules and jobs that name %d by hand lose it", j.VMID)
	}
	return text + j.backupOutlook()
}

// ownVolumes names the volumes that Proxmox destroys with the guest.
func (j *Job) ownVolumes() (names []string) {
	volumes := j.Table.Volumes(j.Live)
	for _, key := range Slots(j.Live, "unused") {
		volumes = append(volumes, planner.Volume{Key: key, ID: j.Live[key]})
	}
	if j.Live == nil {
		for _, key := range slices.Sorted(maps.Keys(j.outputs.VolumeIDs)) {
			volumes = append(volumes, planner.Volume{Key: key, ID: j.outputs.VolumeIDs[key]})
		}
	}
	for _, volume := range volumes {
		switch {
		case !j.Owner(j.Guest).Owns(volume):
		case volume.Size > 0:
			names = append(names, fmt.Sprintf("%s (%s, %s)", volume.Key, volume.ID, volume.Size))
		default:
			names = append(names, fmt.Sprintf("%s (%s)", volume.Key, volume.ID))
		}
	}
	return names
}

// column returns one field of each row of a list below the guest. A list that cannot be read gets a warning.
func (j *Job) column(ctx context.Context, field string, path ...any) (values []string) {
	var rows []pve.Values
	if err := j.API.Get(ctx, j.Path(path...), nil, &rows); err != nil {
		pve.Report(ctx).Warn(fmt.Sprintf("more may be lost with %s than is listed: %v", j, err))
	}
	for _, row := range rows {
		values = append(values, row[field])
	}
	return values
}
