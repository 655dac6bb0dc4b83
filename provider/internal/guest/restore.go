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

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const restoreAttempts = 5

// Restore is the backup that a new guest is made from.
type Restore struct {
	VolumeID string  `pulumi:"volumeId"`
	Storage  *string `pulumi:"storage,optional"`
}

// Annotate describes the fields.
func (r *Restore) Annotate(a infer.Annotator) {
	a.SetToken("index", "GuestRestore")
	a.Describe(r, "The backup that a new guest is made from.")
	a.Describe(&r.VolumeID, "The volume id of an archive or of a backup on a backup server, as getBackups lists it.")
	a.Describe(&r.Storage, "Where the disks go that declare no storage. Default: where they were.")
}

// restoration is what the request that restores a guest needs.
type restoration struct {
	archive string
	// params say where the volumes go.
	params pve.Params
}

// IsCopy reports whether a new guest inherits its config, from a clone's source or from a backup.
func IsCopy(inputs lifecycle.Tree) bool { return inputs.Has("clone") || inputs.Has("restore") }

func validateRestore(v *lifecycle.Validation) {
	in := v.Inputs
	if in.Has("restore") && in.Has("clone") {
		v.Fail("restore", "cannot be combined with clone; a guest is made from one or the other")
	}
	if id, known := in.Get("restore", "volumeId").(string); known && (!strings.Contains(id, ":backup/") || !propstr.IsValue(id)) {
		const example = "local:backup/vzdump-qemu-100-2026_01_31-02_00_00.vma.zst"
		v.Fail("restore.volumeId", "%q is not the volume id of a backup, such as %q", id, example)
	}
	if id, known := in.Get("restore", "storage").(string); known && !settings.StorageID.Match(id) {
		v.Fail("restore.storage", "%v", settings.StorageID.Check(id))
	}
}

// planRestore makes the creation's source the guest as it will be once it is restored.
func (j *Job) planRestore(ctx context.Context, c *creation) error {
	inputs := j.Request.Inputs
	archive := inputs.Text("restore", "volumeId")
	node, err := j.locateArchive(ctx, archive, c.home)
	if err != nil {
		return err
	}
	config, err := j.readArchive(ctx, node, archive)
	if err != nil {
		return err
	}
	restored := &Guest{Kind: j.Kind, API: j.API, Node: node, Live: config, Current: config, listedVolumes: map[string]bool{}}
	if restored.isTemplate() && inputs.Get("template") != true {
		return fmt.Errorf("template: %s is the backup of a template, which Proxmox restores as one; set template to true", archive)
	}
	params := pve.Params{}
	// Protection would keep the disks from being changed, so a declared one comes last, as for any new guest.
	if inputs.Has("protection") && propstr.Bool(config["protection"]) {
		params["protection"], config["protection"] = false, "0"
	}
	j.dropOmitted(ctx, restored, archive)
	if j.Container {
		err = j.placeMounts(ctx, restored, params)
	} else {
		err = j.placeDisks(ctx, restored, params)
	}
	if err != nil {
		return err
	}
	c.home, c.source, c.restore = node, restored, &restoration{archive, params}
	return nil
}

// dropOmitted takes out the volumes whose data the backup lacks, and says so.
func (j *Job) dropOmitted(ctx context.Context, restored *Guest, archive string) {
	var omitted []string
	for _, volume := range j.Table.Volumes(restored.Live) {
		if !j.isBackedUp(volume, restored.Live) {
			omitted = append(omitted, fmt.Sprintf("%s (%s)", volume.Key, volume.ID))
			delete(restored.Live, volume.Key)
		}
	}
	if len(omitted) > 0 {
		pve.Report(ctx).Warn(fmt.Sprintf("%s holds no data of %s. The new %s has there only what the program declares",
			archive, strings.Join(omitted, ", "), j.Noun))
	}
}

// targetOf is the storage that a volume in the backup belongs on, or "" if the node has none for it.
func (j *Job) targetOf(ctx context.Context, volume planner.Volume, node string) string {
	inputs := j.Request.Inputs
	if asked := cmp.Or(j.Table.DeclaredStorages(inputs)[volume.Key], inputs.Text("restore", "storage")); asked != "" {
		return asked
	}
	if s := j.Storage(ctx, volume.Storage()); s.ID != "" && !s.Disabled && s.On(node) && s.Holds(j.content()) {
		return s.ID
	}
	return ""
}

func errNoTarget(volume planner.Volume, node string) error {
	return fmt.Errorf("restore.storage: is needed, because %s was %s, and node %s has no such storage for it", volume.Key, volume.ID, node)
}

// placeDisks chooses a VM's storage. Proxmox takes one for all disks or leaves each where it was; the rest are moved afterwards.
func (j *Job) placeDisks(ctx context.Context, restored *Guest, params pve.Params) error {
	volumes := slices.DeleteFunc(j.storedVolumes(restored.Live), func(v planner.Volume) bool { return !j.isCloudInitDrive(v) })
	volumes = append(j.Table.Volumes(restored.Live), volumes...)
	common := ""
	for _, volume := range volumes {
		target := j.targetOf(ctx, volume, restored.Node)
		// The cloud-init drive holds no data, and goes wherever the first disk does.
		if target == "" && j.isCloudInitDrive(volume) {
			target = j.targetOf(ctx, volumes[0], restored.Node)
		}
		if target == "" {
			return errNoTarget(volume, restored.Node)
		}
		if target != volume.Storage() {
			common = cmp.Or(common, target)
		}
	}
	if common != "" {
		params["storage"] = common
	}
	for _, volume := range volumes {
		j.standIn(ctx, restored, volume, cmp.Or(common, volume.Storage()))
	}
	return nil
}

// placeMounts names each of a container's volumes in the request. Left to itself, Proxmox would put all on one storage,
// and refuse a backup that has a bind mount to anyone but root.
func (j *Job) placeMounts(ctx context.Context, restored *Guest, params pve.Params) error {
	inputs, config := j.Request.Inputs, restored.Live
	for _, volume := range j.Table.Volumes(config) {
		target := j.targetOf(ctx, volume, restored.Node)
		if target == "" {
			return errNoTarget(volume, restored.Node)
		}
		if volume.Size == 0 {
			declared := inputs.Sub("mounts", volume.Key)
			if volume.Key == "rootfs" {
				declared = inputs.Sub("rootfs")
			}
			volume.Size, _ = propstr.ParseLimit(declared.Text("size"))
		}
		options := j.Table.Parse(volume.Key, config[volume.Key])
		options["volume"] = target + ":" + volume.Size.InGiB()
		delete(options, "size")
		params[volume.Key] = j.Table.Print(volume.Key, options)
		j.standIn(ctx, restored, volume, target)
	}
	if unprivileged, declared := inputs.Get("unprivileged").(bool); declared {
		params["unprivileged"], config["unprivileged"] = unprivileged, "0"
		if unprivileged {
			config["unprivileged"] = "1"
		}
	}
	return nil
}

// standIn gives a slot a volume of the guest's own on the target, whose real name Proxmox has yet to choose.
func (j *Job) standIn(ctx context.Context, restored *Guest, volume planner.Volume, target string) {
	name := "restored-" + volume.Key
	if j.isCloudInitDrive(volume) {
		name = "vm-0-cloudinit"
	}
	if format := j.Storage(ctx, target).FormatOfCopy(volume.Format()); format != "raw" && !j.Container {
		name += "." + format
	}
	volume.ID = target + ":" + name
	restored.Live[volume.Key], restored.listedVolumes[volume.ID] = j.Table.WithVolume(volume.Key, restored.Live[volume.Key], volume), true
}

// restoreCall never sets force, so it cannot overwrite a guest. With unique, the guest gets its own UUID and MAC addresses.
func (j *Job) restoreCall(ctx context.Context, c *creation, params pve.Params) pve.Call {
	maps.Copy(params, c.restore.params)
	params["vmid"], params["unique"], params[j.pick("archive", "ostemplate")] = j.VMID, true, c.restore.archive
	if j.Container {
		params["restore"] = true
	}
	return pve.Call{
		Method: http.MethodPost, Path: pve.Path("nodes", c.node, j.Type()), Params: params,
		What:   fmt.Sprintf("restore %s as %s", c.restore.archive, j),
		Limits: append(j.storageLimits(ctx, storagesOf(j.Table.Volumes(c.source.Live))...), pve.NodeLimit(c.node)),
	}
}

// runCreate runs the call that makes a guest. A VM's failed restore leaves an empty config, which has to go before another try.
func (j *Job) runCreate(ctx context.Context, c *creation, call pve.Call) error {
	if c.restore == nil || j.Container {
		return j.API.Run(ctx, call)
	}
	giveUp := call.GiveUp
	call.GiveUp = func(err error) bool { return giveUp(err) || pve.WasAccepted(err) }
	for attempt := 1; ; attempt++ {
		err := j.API.Run(ctx, call)
		if !pve.WasAccepted(err) || pve.IsOutcomeUnknown(err) {
			return err
		}
		if cleanupErr := j.removeIfEmpty(ctx); cleanupErr != nil {
			return fmt.Errorf("%w\nIf an empty %s is left on node %s, remove it: %s", err, j, j.Node, cleanupErr.Error())
		}
		if !pve.IsTransient(err) || attempt == restoreAttempts {
			return err
		}
	}
}

// isEmpty reports a config that is only the placeholder of a restore.
func (g *Guest) isEmpty() bool {
	return g.marks == marks{} && (len(g.Live) == 0 || maps.Equal(g.Live, Config{"memory": "128"}))
}

func (j *Job) removeIfEmpty(ctx context.Context) error {
	probe := *j.Guest
	isGone := func(ctx context.Context) (bool, error) {
		err := probe.ReadConfig(ctx)
		if pve.IsNotFound(err) {
			return true, nil
		}
		return err == nil && !probe.isEmpty(), err
	}
	if gone, err := isGone(ctx); gone || err != nil {
		return err
	}
	return j.API.Run(ctx, pve.Call{
		Method: http.MethodDelete, Path: j.Path(), What: "remove the empty " + j.String(), Task: j.task("qmdestroy"), Done: isGone,
	})
}

// detachOriginalsVolumes precedes a restored VM's first start. Proxmox copies the line of a disk that it did not back up
// unless that says backup=0, so an unused EFI disk would be shared with the original.
func (j *Job) detachOriginalsVolumes(ctx context.Context) error {
	if !j.Request.Creating || !j.Request.Inputs.Has("restore") || j.Running {
		return nil
	}
	return j.ApplyPlan(ctx, func(in planner.Input) *planner.Plan {
		plan := planner.NewPlan()
		for _, volume := range j.Table.Volumes(in.Live) {
			if j.isForeign(volume.ID) && !j.namesVolume(volume.Key) {
				plan.Writes[volume.Key] = ""
			}
		}
		return plan
	})
}

// previewRestore fails for a backup that is not there, as a replacement may destroy the old guest before it restores.
func (j *Job) previewRestore(ctx context.Context, checks *preflight.Checker, c *creation) {
	inputs := j.Request.Inputs
	archive := inputs.Text("restore", "volumeId")
	checks.Storage(c.home, storageOf(archive), "backup")
	checks.Storage(c.home, inputs.Text("restore", "storage"), j.content())
	checks.AnyPrivilege("/storage/"+storageOf(archive), "read the backup", "Datastore.AllocateSpace", "Datastore.Allocate")
	if original := originalOf(archive); original != 0 {
		checks.GuestPrivilege(original, "", "read its backup", "VM.Backup")
	}
	// A storage that this run adds cannot be read yet.
	if !checks.Enabled() || archive == "" || j.Storage(ctx, storageOf(archive)).ID == "" || !inputs.Known("node") {
		return
	}
	err := j.planRestore(ctx, c)
	mayDependOnUnknown := !inputs.Known("restore") || !inputs.Known("disks") || !inputs.Known("rootfs") || !inputs.Known("mounts")
	switch {
	case pve.IsUnreachable(err), pve.IsForbidden(err), err != nil && mayDependOnUnknown && !errors.Is(err, errNoArchive):
		checks.Warn("%v", err)
	case err != nil:
		checks.Fail("%v", err)
	default:
		j.checkRestored(checks, c.source)
	}
}

// checkRestored checks what Proxmox asks of the backup's config, even of the parts that the program then changes.
func (j *Job) checkRestored(checks *preflight.Checker, restored *Guest) {
	config := restored.Live
	for _, storage := range storagesOf(j.Table.Volumes(config)) {
		j.checkStorage(checks, restored.Node, storage)
	}
	for _, slot := range Slots(config, "net") {
		checkBridgeUse(checks, j.Table.Parse(slot, config[slot]))
	}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		j.checkMappingUse(checks, key, config[key])
		family := settings.Family(key)
		if (family == "hostpci" || family == "usb") && j.driver.RootOnly(Write{Key: key, New: config[key]}, config) {
			checks.RootOnly(key+", a device of the node that the backup has", false)
		}
	}
	if version, known := checks.Version(); known && version.AtLeast(9, 0) && j.Container && !propstr.Bool(config["unprivileged"]) {
		checks.Privilege("/", "Sys.Modify", "restore a privileged container")
	}
}
