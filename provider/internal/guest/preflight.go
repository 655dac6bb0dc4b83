package guest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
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
	for _, volume := range j.resultingVolumes(plan, live) {
		if slices.ContainsFunc(plan.Resizes, func(resize planner.Resize) bool { return resize.Key == volume.Key }) {
			checks.Privilege("/storage/"+volume.Storage(), "Datastore.AllocateSpace", "grow "+volume.Key)
		}
	}
	j.checkSnippets(checks, plan.Result(live), node)
	j.checkHAStorage(ctx, checks, plan, live)
	j.checkWorkingStorage(ctx, checks, plan, node)
	if power := j.wantedPower(); power != unchanged && (power == running) != j.Running {
		j.Needs(checks, "start or stop the "+j.Noun, "VM.PowerMgmt")
	}
	if r.Changed("ha") {
		guestha.Preview(checks, r.Inputs.Sub("ha"))
	}
	j.previewBackup(checks, plan.Result(live), node)
	j.noteOutlook(Outlook{New: j.Live == nil, Volumes: j.resultingVolumes(plan, live)})
	j.driver.Preview(ctx, j, checks, node, plan.Result(live))
}

func (j *Job) checkWrite(checks *preflight.Checker, w Write, node string) {
	if privileges := j.driver.Privileges(w); len(privileges) > 0 {
		j.Needs(checks, "set "+j.Table.Describe(w.Key, w.New, j.Request.Inputs), privileges...)
	}
	switch volume := j.Table.Volume(w.Key, w.New); {
	case j.isCloudInitDrive(volume):
		// Proxmox asks for no privilege on the storage of this drive.
		checks.Storage(node, volume.Storage(), j.content())
		j.Needs(checks, "add the cloud-init drive", "VM.Config.Cloudinit")
	case j.Table.Allocates(w.Key, w.New):
		j.checkStorage(checks, node, volume.Storage())
	}
	j.checkMappingUse(checks, w.Key, w.New)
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
	vlans := propstr.List(nic["trunks"])
	if nic["tag"] != "" || len(vlans) == 0 {
		vlans = append(vlans, nic["tag"])
	}
	for _, text := range vlans {
		// Of a range only the first VLAN is checked, which is enough to be sure of a refusal.
		first, _, _ := strings.Cut(text, "-")
		vlan, _ := strconv.Atoi(first)
		checks.BridgeUse(nic["bridge"], vlan)
	}
}

// MappingOf returns the resource mapping that a device uses. The id is "" if there is none.
func (k *Kind) MappingOf(key, value string) (kind, id string) {
	switch options := k.Table.Parse(key, value); settings.Family(key) {
	case "hostpci":
		return "pci", options["mapping"]
	case "usb":
		return "usb", options["mapping"]
	case "virtiofs":
		return "dir", options["dirid"]
	}
	return "", ""
}

func (j *Job) checkMappingUse(checks *preflight.Checker, key, value string) {
	if kind, id := j.MappingOf(key, value); id != "" {
		checks.Privilege("/mapping/"+kind+"/"+id, "Mapping.Use", "use the mapping in "+key)
	}
}

// checkSnippets checks that the node has the files which a start reads, if they or the node change.
func (j *Job) checkSnippets(checks *preflight.Checker, after Config, node string) {
	for _, key := range []string{"hookscript", "cicustom"} {
		if after[key] == j.Live[key] && !j.migrates() {
			continue
		}
		for _, id := range slices.Sorted(maps.Values(propstr.Parse(after[key], ""))) {
			checks.File(node, id)
		}
	}
}

// checkHAStorage warns of volumes that HA cannot take along when their node fails.
func (j *Job) checkHAStorage(ctx context.Context, checks *preflight.Checker, plan *planner.Plan, live Config) {
	r := j.Request
	managed := r.Inputs.Has("ha") && r.Inputs.Text("ha", "state") != "ignored" || j.HAManaged && !r.Inputs.Has("ha") && !r.Dropped("ha")
	if !managed || !checks.IsCluster() || !r.Changed("ha") && !j.changesVolumes(plan) {
		return
	}
	for _, volume := range j.resultingVolumes(plan, live) {
		storage := j.Storage(ctx, volume.Storage())
		if storage.ID == "" || storage.Shared || storage.CanReplicate() && len(j.replicationTargets(ctx)) > 0 {
			continue
		}
		checks.Warn("ha: %s is on storage %q, which is not shared, so HA cannot start the %s elsewhere when its node fails; "+
			"use a shared storage, or ZFS with a replication job", volume.Key, storage.ID, j.Noun)
		return
	}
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
