package container

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

func isBind(key, value string) bool { return strings.HasPrefix(table.Volume(key, value).ID, "/") }

func validateBindMounts(v *lifecycle.Validation) {
	for _, path := range v.Inputs.Expand("mounts.*.hostPath") {
		if v.Inputs.Get("template") == true {
			v.Fail(path.String(), "Proxmox cannot make a template of a container with a bind mount; declare the mount on its clones")
		}
	}
}

// checkBindMounts finds the bind mounts that Proxmox would refuse only after the container has been stopped.
func checkBindMounts(j *guest.Job, live guest.Config) error {
	r := j.Request
	var errs []error
	for _, slot := range guest.Slots(live, "mp") {
		replaced := r.Inputs.Has("mounts", slot, "storage") || r.Inputs.Has("mounts", slot, "volumeId")
		if !isBind(slot, live[slot]) || j.Live != nil && (r.Dropped("mounts", slot) || replaced) {
			continue
		}
		shared := propstr.Bool(table.Parse(slot, live[slot])["shared"]) && !r.Dropped("mounts", slot, "shared")
		if r.Manages("mounts", slot, "shared") {
			shared = r.Inputs.Get("mounts", slot, "shared") != false
		}
		switch {
		case j.Live == nil:
			errs = append(errs, fmt.Errorf("clone: Proxmox cannot clone a container with a bind mount, and the source has one in %s", slot))
		case r.Inputs.Get("template") == true:
			errs = append(errs, fmt.Errorf("template: Proxmox cannot make a template of a container with a bind mount; remove %s", slot))
		case j.Destination() != "" && !shared:
			errs = append(errs, fmt.Errorf("node: Proxmox does not migrate a container with a bind mount; "+
				"if %s has %s too, set mounts.%s.shared to true",
				j.Destination(), table.Volume(slot, live[slot]).ID, slot))
		}
	}
	return errors.Join(errs...)
}

// isLocalMount reports whether a slot holds another VMID's volume that only this node can read.
func isLocalMount(ctx context.Context, j *guest.Job, from *guest.Guest, key string) bool {
	volume := table.Volume(key, from.Live[key])
	storage := j.Storage(ctx, volume.Storage())
	return storage.ID != "" && !storage.Shared && !j.Owner(from).Owns(volume) && !table.Allocates(key, from.Live[key])
}

// CheckMigration looks at other VMIDs' volumes. A container never migrates while it runs.
func (driver) CheckMigration(ctx context.Context, j *guest.Job, from *guest.Guest, _ string, plan *planner.Plan) (offline string) {
	after := plan.Result(from.Live)
	for _, slot := range guest.Slots(from.Live, "mp") {
		id := table.Volume(slot, from.Live[slot]).ID
		if isLocalMount(ctx, j, from, slot) && table.Volume(slot, after[slot]).ID == id && !slices.Contains(plan.Undecided, slot) {
			plan.Fail("node", "%s cannot leave node %s while %s holds %s, which is not on shared storage; "+
				"detach it, in this update if you like", from, from.Node, slot, id)
		}
	}
	return "migration"
}

// PrepareMigration first makes the changes to the mounts that may be what blocks the migration.
func (driver) PrepareMigration(ctx context.Context, j *guest.Job) error {
	return j.ApplyPlan(ctx, func(in planner.Input) *planner.Plan {
		plan := planner.NewPlan()
		maps.Copy(plan.Writes, table.Plan(in).Writes)
		for key, value := range plan.Writes {
			switch {
			case key == "protection" && !propstr.Bool(value):
			case settings.Family(key) != "mp" || !isBind(key, in.Live[key]) && !isLocalMount(ctx, j, j.Guest, key):
				delete(plan.Writes, key)
			case !isBind(key, value):
				// What takes its place is made on the new node.
				plan.Writes[key] = ""
			}
		}
		return plan
	})
}
