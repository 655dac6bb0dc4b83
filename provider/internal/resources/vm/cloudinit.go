package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cloudinit"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

var (
	inlineInputs  = []string{"userData", "vendorData", "networkData"}
	snippetInputs = []string{"userDataVolumeId", "vendorDataVolumeId", "networkDataVolumeId", "metaDataVolumeId"}
	cdSlotPattern = regexp.MustCompile(`^(ide[0-3]|sata[0-5]|scsi([12]?\d|30))$`)
)

// usesSeed reports whether the guest gets the provider's own ISO in place of Proxmox's drive.
func usesSeed(inputs lifecycle.Tree) bool {
	return slices.ContainsFunc(inlineInputs, func(input string) bool { return inputs.Sub("cloudInit").Has(input) })
}

func usesCloudInit(inputs lifecycle.Tree) bool {
	return inputs.Has("cloudInit") || len(inputs.Expand("networks.*.ipv4"))+len(inputs.Expand("networks.*.ipv6")) > 0
}

func validateCloudInit(v *lifecycle.Validation) {
	declared := v.Inputs.Sub("cloudInit")
	for _, input := range snippetInputs {
		if id := declared.Text(input); id != "" && !strings.Contains(id, ":snippets/") {
			v.Fail("cloudInit."+input, `%q is not the volume id of a snippet, such as "local:snippets/user.yaml"`, id)
		}
		if declared.Has(input) && usesSeed(v.Inputs) {
			v.Fail("cloudInit."+input, "a snippet cannot be combined with userData, vendorData or networkData, "+
				"which replace Proxmox's cloud-init drive; give all as text or all as snippets")
		}
	}
	for _, input := range inlineInputs {
		if text, known := declared[input].(string); known && strings.TrimSpace(cloudinit.Normalize(text)) == "" {
			v.Fail("cloudInit."+input, "is empty; leave it out instead")
		}
	}
	for _, input := range []string{"storage", "isoStorage"} {
		if id, known := declared[input].(string); known && settings.StorageID.Check(id) != nil {
			v.Fail("cloudInit."+input, "%v", settings.StorageID.Check(id))
		}
	}
	if slot, known := declared["slot"].(string); known && !cdSlotPattern.MatchString(slot) {
		v.Fail("cloudInit.slot", "%q is not a slot; use ide0 to ide3, sata0 to sata5, scsi0 to scsi30", slot)
	}
	if format := declared.Text("type"); usesSeed(v.Inputs) && format != "" && format != "nocloud" {
		v.Fail("cloudInit.type", "userData, vendorData and networkData are delivered as nocloud only; use snippets with %s", format)
	}
}

func findSlot(config guest.Config, pattern *regexp.Regexp) (slot, volumeID string) {
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if isDrive(key) && pattern.MatchString(fileOf(config[key])) {
			return key, fileOf(config[key])
		}
	}
	return "", ""
}

// findDrive finds the cloud-init drive that Proxmox generates.
func findDrive(config guest.Config) (slot, volumeID string) {
	return findSlot(config, cloudInitPattern)
}

func freeSlot(config guest.Config, candidates ...string) string {
	for _, slot := range append(candidates, "ide2", "ide0", "ide3", "ide1", "sata5", "sata4", "sata3", "sata2", "sata1", "sata0") {
		if slot != "" && config[slot] == "" {
			return slot
		}
	}
	return ""
}

// planCloudInit adds, moves or removes Proxmox's drive. A seed ISO needs the NICs' MAC addresses,
// so it is attached only once the rest of the config is in place.
func (d *driver) planCloudInit(in planner.Input, plan *planner.Plan) {
	if in.Now.Has("cloudInit") && in.Now.Sub("cloudInit") == nil {
		return
	}
	changed := in.Changed("cloudInit") || slices.ContainsFunc(plan.Keys(), func(key string) bool { return settings.Family(key) == "ipconfig" })
	driveSlot, _ := findDrive(in.Live)
	seedSlot := d.seedSlot(in.Live)
	if usesSeed(in.Now) {
		noteNewInstance(in, plan, cmp.Or(seedSlot, driveSlot) != "")
		return
	}
	// A seed that a clone inherits would give it its template's identity.
	if seedSlot != "" && (in.Creating || usesSeed(in.Before)) {
		plan.Writes[seedSlot] = ""
	} else if seedSlot != "" {
		return
	}
	switch {
	case !usesCloudInit(in.Now):
		if in.Before.Has("cloudInit") && cmp.Or(driveSlot, seedSlot) != "" {
			plan.Writes[cmp.Or(driveSlot, seedSlot)] = ""
			plan.Note("the cloud-init drive is removed: the guest keeps what cloud-init has set up, and will not run it again")
		}
		return
	case driveSlot == "" && fileOf(in.Live[d.moving]) == "none":
		plan.Writes[d.moving] = in.Now.Text("cloudInit", "storage") + ":cloudinit"
	case driveSlot == "" && (in.Creating || changed):
		addDrive(in, plan, seedSlot)
	case driveSlot != "" && !in.Ignored("cloudInit", "storage"):
		if wanted := in.Now.Text("cloudInit", "storage"); wanted != "" && wanted != table.Volume(driveSlot, in.Live[driveSlot]).Storage() {
			// A running VM's old volume is freed only if the drive is emptied first.
			plan.Writes[driveSlot] = wanted + ":cloudinit"
			if d.running {
				d.moving = driveSlot
				plan.Writes[driveSlot] = emptyDrive
			}
		}
	}
	noteNewInstance(in, plan, cmp.Or(seedSlot, driveSlot) != "")
}

func addDrive(in planner.Input, plan *planner.Plan, freedSlot string) {
	after := plan.Result(in.Live)
	target := in.Now.Text("cloudInit", "storage")
	for _, volume := range table.Volumes(after) {
		if isDrive(volume.Key) && !in.Now.Has("disks", volume.Key, "volumeId") {
			target = cmp.Or(target, in.Now.Text("disks", volume.Key, "storage"), volume.Storage())
		}
	}
	slot := in.Now.Text("cloudInit", "slot")
	switch {
	case len(plan.Undecided) > 0 || !in.Now.Known("cloudInit", "storage"):
	case target == "":
		plan.Fail("cloudInit.storage", "is needed, because the VM has no disk whose storage could hold the cloud-init drive")
	case slot != "" && after[slot] != "":
		plan.Fail("cloudInit.slot", "%s is in use; choose a free slot", slot)
	case freeSlot(after, slot, freedSlot) == "":
		plan.Fail("cloudInit.slot", "is needed, because every ide and sata slot is in use")
	default:
		plan.Writes[freeSlot(after, slot, freedSlot)] = target + ":cloudinit"
	}
}

// changesCloudInit reports whether writing a key changes what cloud-init is given.
func changesCloudInit(key string) bool {
	return key == "name" || slices.Contains(cloudInitKeys, settings.Family(key))
}

func noteNewInstance(in planner.Input, plan *planner.Plan, hasData bool) {
	newText := slices.ContainsFunc(inlineInputs, func(input string) bool {
		return in.Changed("cloudInit", input) && (!in.Now.Known("cloudInit", input) ||
			cloudinit.Normalize(in.Before.Text("cloudInit", input)) != cloudinit.Normalize(in.Now.Text("cloudInit", input)))
	})
	if hasData && !in.Creating && (newText || slices.ContainsFunc(plan.Keys(), changesCloudInit)) {
		plan.Note("the guest gets the new cloud-init data at its next boot; " +
			"cloud-init then normally runs again as for a new instance, and makes new SSH host keys")
	}
}

// regenerate rebuilds the drive of a running VM whose cloud-init data has changed.
func regenerate(ctx context.Context, j *guest.Job) error {
	changed := j.Request.Resuming || slices.ContainsFunc(slices.Collect(maps.Keys(j.Written)), changesCloudInit)
	if slot, _ := findDrive(j.Current); slot == "" || !changed || !j.Running {
		return nil
	}
	j.Deferred = !j.Request.Creating && len(j.Written) > 0
	if j.WillRestart() {
		return nil
	}
	return j.RegenerateCloudInit(ctx)
}

// checkSeedText refuses new text that cloud-init cannot parse, and says what the guest will not get.
func checkSeedText(ctx context.Context, j *guest.Job, live guest.Config) error {
	r := j.Request
	if !usesSeed(r.Inputs) || !r.Changed("cloudInit") && !r.Changed("osType") {
		return nil
	}
	seed := declaredSeed(r.Inputs)
	for _, conflict := range seed.Conflicts() {
		pve.Report(ctx).Warn("cloudInit: " + conflict)
	}
	if seed.User == "" && live["ciuser"] == "" && r.Inputs.Known("cloudInit", "user") && seed.PasswordNeedsUser() {
		pve.Report(ctx).Warn("cloudInit: cloud-init takes this kind of password hash only for a named user, and reports its config " +
			"as invalid otherwise; set user, or give a SHA-512 hash, which starts with $6$")
	}
	if isWindows(cmp.Or(r.Inputs.Text("osType"), live["ostype"])) || live["citype"] == "configdrive2" && !r.Inputs.Has("cloudInit", "type") {
		pve.Report(ctx).Warn(windowsAdvice)
	}
	var errs []error
	for _, input := range []string{"userData", "vendorData"} {
		if err := cloudinit.CheckConfig(r.Inputs.Text("cloudInit", input)); err != nil && r.Changed("cloudInit", input) {
			errs = append(errs, fmt.Errorf("cloudInit.%s: %w", input, err))
		}
	}
	return errors.Join(errs...)
}

const windowsAdvice = "cloudInit: inline text comes on a NoCloud ISO, in place of the configdrive2 drive that cloudbase-init on Windows " +
	"reads by default. The guest gets nothing unless its metadata_services lists " +
	"cloudbaseinit.metadata.services.nocloudservice.NoCloudConfigDriveService, and even then neither user, password nor vendorData. " +
	"To keep Proxmox's drive, give the text as a snippet with userDataVolumeId"
