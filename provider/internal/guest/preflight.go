package guest

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/guestha"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

func (k *Kind) content() string { return k.pick("images", "rootdir") }

// Needs checks, in preview, that the login holds one of the privileges on the guest.
func (j *Job) Needs(checks *preflight.Checker, why string, privileges ...string) {
	pool := j.Request.Inputs.Text("pool")
	// Through a pool that is not known yet, the login may hold anything.
	if j.Request.Inputs.Known("pool") {
		checks.GuestPrivilege(j.VMID, pool, why, privileges...)
	}
}

// checkPlan checks what a plan needs of the cluster and of the login.
func (j *Job) checkPlan(ctx context.Context, checks *preflight.Checker, plan *planner.Plan, live Config, node string) {
	r := j.Request
	for _, needed := range j.Table.Requirements(r.Inputs) {
		checks.Feature(needed.Input, needed.Major, needed.Minor)
	}
	rootKeys := j.rootKeys(plan, live)
	for _, key := range plan.Keys() {
		if !slices.Contains(rootKeys, key) {
			j.checkWrite(checks, Write{Key: key, Old: live[key], New: plan.Writes[key]}, node)
		}
	}
	if order := propstr.List(j.Table.Parse("boot", plan.Keep["boot"])["order"]); len(order) > 0 {
		for _, key := range plan.Keys() {
			isCD := j.Table.Parse(key, plan.Writes[key])["media"] == "cdrom" && r.Inputs.Has("cdroms", key)
			if isCD && !slices.Contains(order, key) {
				j.Needs(checks, "keep "+key+" out of the boot order", "VM.Config.Disk")
			}
		}
	}
	// A volume that waits for an unknown value is not among the writes yet, but its storage can be checked.
	storages := j.Table.DeclaredStorages(r.Inputs)
	for _, key := range plan.Undecided {
		checks.Storage(node, storages[key], j.content())
	}
	for _, move := range plan.Moves {
		j.checkStorage(checks, node, move.To)
		j.Needs(checks, "move "+move.Key, "VM.Config.Disk")
	}
	for _, resize := range plan.Resizes {
		j.Needs(checks, "grow "+resize.Key, "VM.Config.Disk")
	}
	if power := j.wantedPower(); power != unchanged && (power == running) != j.Running {
		j.Needs(checks, "start or stop the "+j.Noun, "VM.PowerMgmt")
	}
	if r.Changed("ha") {
		guestha.Preview(checks, r.Inputs.Sub("ha"))
	}
	j.driver.Preview(ctx, j, checks, node, plan.Result(live))
}

func (j *Job) checkWrite(checks *preflight.Checker, w Write, node string) {
	if privileges := j.driver.Privileges(w); len(privileges) > 0 {
		j.Needs(checks, "set "+j.Table.Describe(w.Key, w.New, j.Request.Inputs), privileges...)
	}
	if j.Table.Allocates(w.Key, w.New) {
		j.checkStorage(checks, node, j.Table.Volume(w.Key, w.New).Storage())
	}
	if options := j.Table.Parse(w.Key, w.New); options["file"] != "" {
		checks.File(node, cmp.Or(options["import-from"], options["file"]))
	}
	if settings.Family(w.Key) == "net" {
		options := j.Table.Parse(w.Key, w.New)
		checks.Bridge(node, options["bridge"])
		checkBridgeUse(checks, options)
	}
	if w.Key == "startup" && !j.Container {
		checks.Privilege("/", "Sys.Modify", "set a VM's startup order")
	}
}

func checkBridgeUse(checks *preflight.Checker, nic propstr.Options) {
	vlan, _ := strconv.Atoi(nic["tag"])
	checks.BridgeUse(nic["bridge"], vlan)
}

func (j *Job) checkStorage(checks *preflight.Checker, node, id string) {
	checks.Storage(node, id, j.content())
	checks.Privilege("/storage/"+id, "Datastore.AllocateSpace", "put disks there")
}

// Holds reports whether the login has a privilege, for telling a hidden value from an absent one.
func (j *Job) Holds(ctx context.Context, path, privilege string) (bool, error) {
	held, err := j.privilegesQuery(path).Get(ctx, j.API)
	_, holds := held[privilege]
	return holds, err
}

func (j *Job) privilegesQuery(path string) pve.Query[pve.Values] {
	api := j.API
	return pve.Query[pve.Values]{
		Key: "guest privileges " + path, MaxAge: time.Minute, OutdatedBy: []string{"/access", "/pools"},
		Read: func(ctx context.Context) (pve.Values, error) { return api.Privileges(ctx, path) },
	}
}
