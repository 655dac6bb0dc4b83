package planner

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// The inputs of a volume that say what is behind it, rather than setting an option.
const (
	inputStorage    = "storage"
	inputSize       = "size"
	inputFormat     = "format"
	inputImportFrom = "importFrom"
	inputVolumeID   = "volumeId"
	inputHostPath   = "hostPath"
)

// A linked clone's volume is named after its base too, so only the last part counts.
var ownerPattern = regexp.MustCompile(`[:/](?:vm|base|subvol|basevol)-(\d+)-[^/]*$`)

// Volume is what a slot holds.
type Volume struct {
	Key string
	// ID is a volume id, or a path on the node.
	ID   string
	Size propstr.Size
}

// Storage is "" for a path on the node.
func (v Volume) Storage() string {
	if storage, _, found := strings.Cut(v.ID, ":"); found && !strings.HasPrefix(v.ID, "/") {
		return storage
	}
	return ""
}

// isNamedFor goes by the name alone. [Owner.Owns] also knows the storages that name their volumes otherwise.
func (v Volume) isNamedFor(vmid int) bool {
	if v.Storage() == "" {
		return false
	}
	if match := ownerPattern.FindStringSubmatch(v.ID); match != nil {
		return match[1] == strconv.Itoa(vmid)
	}
	return strings.HasPrefix(v.ID, v.Storage()+":"+strconv.Itoa(vmid)+"/")
}

// Format is raw unless the name says otherwise.
func (v Volume) Format() string {
	if extension := path.Ext(v.ID); extension == ".qcow2" || extension == ".vmdk" || extension == ".subvol" {
		return extension[1:]
	}
	return "raw"
}

func isMount(key string) bool { return key == "rootfs" || settings.Family(key) == "mp" }

func parseSize(key, text string) (propstr.Size, error) {
	if isMount(key) {
		return propstr.ParseLimit(text)
	}
	return propstr.ParseSize(text)
}

// Volume reads the value of a slot.
func (t *Table) Volume(key, value string) Volume {
	options := t.Parse(key, value)
	return Volume{Key: key, ID: options[t.Formats[settings.Family(key)].DefaultKey], Size: propstr.StoredSize(options["size"])}
}

// WithVolume returns the value of a slot with its options kept and another volume behind it.
func (t *Table) WithVolume(key, value string, volume Volume) string {
	options := t.Parse(key, value)
	options[t.Formats[settings.Family(key)].DefaultKey], options["size"] = volume.ID, volume.Size.String()
	delete(options, "format")
	return t.Print(key, options)
}

// Volumes lists the disks or mounts of a config, without CD drives and unused volumes.
func (t *Table) Volumes(config settings.Config) []Volume {
	var volumes []Volume
	t.WalkLive(func(at settings.Place) bool {
		if at.Is("volume") {
			volumes = append(volumes, t.Volume(at.Key, config[at.Key]))
		}
		return false
	}, config)
	return volumes
}

func (t *Table) declaredVolumes(inputs lifecycle.Tree) []settings.Place {
	var volumes []settings.Place
	t.WalkDeclared(func(at settings.Place) bool {
		if at.Is("volume") {
			volumes = append(volumes, at)
		}
		return false
	}, inputs)
	return volumes
}

// DeclaredStorages returns the storage that inputs give each volume, "" if unknown, by key.
func (t *Table) DeclaredStorages(inputs lifecycle.Tree) map[string]string {
	storages := map[string]string{}
	for _, at := range t.declaredVolumes(inputs) {
		if input := at.Path.Child(inputStorage); inputs.Has(input...) {
			storages[at.Key] = inputs.Text(input...)
		}
	}
	return storages
}

func namesExisting(volume lifecycle.Tree) bool {
	return volume.Has(inputVolumeID) || volume.Has(inputHostPath)
}

// draft plans the volumes while package settings plans their options.
type draft struct {
	*settings.Draft
	Input
	table *Table
	plan  *Plan
}

// dropVolume keeps another owner's volume that the program never named, such as one that a storage driver attached.
func (d *draft) dropVolume(at settings.Place) bool {
	before := d.Before.Sub(at.Path...)
	if !d.Owns(d.table.Volume(at.Key, d.Live[at.Key])) && before != nil && !namesExisting(before) {
		return false
	}
	d.noteDetached(at)
	return true
}

func (d *draft) noteDetached(at settings.Place) {
	volume := d.table.Volume(at.Key, d.Live[at.Key])
	changesSlot := slices.ContainsFunc(d.table.declaredVolumes(d.Now), func(other settings.Place) bool {
		return d.Now.Sub(other.Path...).Text(inputVolumeID) == volume.ID
	})
	switch {
	case changesSlot:
	case d.Owns(volume) && d.Creating:
		// Proxmox has yet to name the copy that a clone or a restore makes.
		d.plan.Note("%s is detached, and its copy is kept as an unused disk until you remove it in Proxmox or destroy the guest", at.Key)
	case d.Owns(volume):
		d.plan.Note("%s is detached, and its volume %s is kept as an unused disk until you remove it in Proxmox or destroy the guest",
			at.Key, volume.ID)
	default:
		d.plan.Note("%s is detached, which by itself does not delete %s", at.Key, volume.ID)
	}
}

// declareVolume decides what is behind a slot, and returns whether its options can be planned.
func (d *draft) declareVolume(at settings.Place) bool {
	live := d.Remaining(at.Key)
	declared, existing := d.Now.Sub(at.Path...), d.table.Volume(at.Key, live)
	if namesExisting(declared) {
		return d.attach(at, declared, existing)
	}
	// A container's mount that could not be plugged in is still a request for a volume.
	if d.table.Allocates(at.Key, live) {
		return d.allocate(at, declared)
	}
	// Going from a volume that was named to one that is described makes a new one, unless the
	// named one is the guest's own.
	if live != "" && !d.Owns(existing) && (declared.Has(inputStorage) || declared.Has(inputSize)) {
		if !namesExisting(d.Before.Sub(at.Path...)) {
			d.Fail(at.Path.String(), "slot %s holds %s, which does not belong to this guest and is never moved or resized; "+
				"name it with volumeId or hostPath, or choose a free slot", at.Key, existing.ID)
			return false
		}
		d.detach(at)
		live = ""
	}
	if live == "" {
		return d.allocate(at, declared)
	}
	d.planMove(at, declared, existing)
	d.planResize(at, declared, existing)
	return true
}

func (d *draft) detach(at settings.Place) {
	d.noteDetached(at)
	d.ReplaceDevice(at.Key)
}

// postpone returns false, for callers that then leave the options unplanned.
func (d *draft) postpone(at settings.Place) bool {
	d.Postpone(at.Key)
	return false
}

func (d *draft) attach(at settings.Place, declared lifecycle.Tree, existing Volume) bool {
	id := cmp.Or(declared.Text(inputVolumeID), declared.Text(inputHostPath))
	switch {
	case id == "":
		return d.postpone(at)
	case id == existing.ID, existing.ID != "" && (d.ignores(at, inputVolumeID) || d.ignores(at, inputHostPath)):
		return true
	case at.Key == "rootfs":
		d.Fail(at.Path.String(), "the root file system cannot be exchanged")
		return false
	case d.holdsUndeclaredDisk(at, existing):
		d.Fail(at.Path.String(), "slot %s holds the guest's own %s, as after a restore from backup, and that is not swapped for %s. "+
			"To keep it, declare the slot with storage and size instead; to give it up, leave the slot out for one run", at.Key, existing.ID, id)
		return false
	case existing.ID != "":
		d.detach(at)
	}
	if declared.Has(inputVolumeID) {
		d.plan.Attaches = append(d.plan.Attaches, id)
	}
	d.SetOption(at.Key, d.table.Formats[settings.Family(at.Key)].DefaultKey, id)
	return true
}

// holdsUndeclaredDisk reports whether a declared slot has a disk of the guest's own that the program never asked for.
func (d *draft) holdsUndeclaredDisk(at settings.Place, existing Volume) bool {
	before := d.Before.Sub(at.Path...)
	asked := before.Has(inputStorage) || before.Has(inputSize) || before.Has(inputImportFrom) || before.Text(inputVolumeID) == existing.ID
	return before != nil && before.Known(inputVolumeID) && !asked && !d.Creating && d.Owns(existing)
}

func (d *draft) ignores(at settings.Place, input string) bool {
	return d.Ignored(at.Path.Child(input)...)
}

func (d *draft) allocate(at settings.Place, declared lifecycle.Tree) bool {
	if !declared.Known(inputStorage) || !declared.Known(inputSize) || !declared.Known(inputImportFrom) {
		return d.postpone(at)
	}
	format, storage := d.table.Formats[settings.Family(at.Key)], cmp.Or(declared.Text(inputStorage), d.Storage)
	size, sizeErr := parseSize(at.Key, declared.Text(inputSize))
	amount := size.InGiB()
	switch {
	case storage == "":
		d.Fail(at.Path.Child(inputStorage).String(), "is needed, because the guest has no %s yet", at.Key)
		return d.postpone(at)
	case declared.Has(inputImportFrom):
		amount = "0"
		d.SetOption(at.Key, "import-from", declared.Text(inputImportFrom))
	case at.Is("fixedSize"):
		amount = "1"
	case sizeErr != nil:
		d.Fail(at.Path.Child(inputSize).String(), "is needed, because the guest has no %s yet", at.Key)
		return d.postpone(at)
	case size == 0:
		d.checkUnlimited(at, storage)
	}
	d.checkFormat(at, storage, declared.Text(inputFormat))
	d.noteUnused(at)
	d.SetOption(at.Key, format.DefaultKey, storage+":"+amount)
	d.SetOption(at.Key, "format", declared.Text(inputFormat))
	return true
}

// noteUnused warns of a new volume beside detached ones. After a rollback or a removal, one of them has the slot's data.
func (d *draft) noteUnused(at settings.Place) {
	var unused []string
	for key, id := range d.Live {
		if settings.Family(key) == "unused" {
			unused = append(unused, id)
		}
	}
	if len(unused) > 0 && !d.Creating && !at.Is("fixedSize") {
		slices.Sort(unused)
		d.plan.Note("%s gets a new volume. If its data is on one of the guest's unused ones (%s), name that with volumeId instead",
			at.Key, strings.Join(unused, ", "))
	}
}

// checkFormat matters most for a copy, which Proxmox makes in another format without failing.
func (d *draft) checkFormat(at settings.Place, id, format string) {
	if format == "" {
		return
	}
	if storage := d.StorageByID(id); !storage.CanHold(format) {
		d.Fail(at.Path.Child(inputFormat).String(), "storage %q (%s) cannot hold %s, only %s; leave format out, or choose another storage",
			id, storage.Type, format, strings.Join(storage.Formats(), " or "))
	}
}

func (d *draft) checkUnlimited(at settings.Place, id string) {
	if storage := d.StorageByID(id); !storage.CanBeUnlimited() {
		d.Fail(at.Path.String(), "storage %q (%s) cannot hold a volume of size 0, which means no limit; "+
			"give it a size, or choose a ZFS, btrfs or directory storage", id, storage.Type)
	}
}

// Allocates reports whether writing value to key makes a new volume.
func (t *Table) Allocates(key, value string) bool {
	volume := t.Volume(key, value)
	name := strings.TrimPrefix(volume.ID, volume.Storage()+":")
	return volume.Storage() != "" && (allocatePattern.MatchString(name) || name == "cloudinit")
}

// inEffect reports whether a volume is attached for good. One that waits for a restart can be
// neither moved nor resized.
func (d *draft) inEffect(volume Volume) bool {
	return d.table.Volume(volume.Key, d.Current[volume.Key]).ID == volume.ID
}

func (d *draft) planMove(at settings.Place, declared lifecycle.Tree, existing Volume) {
	move := Move{Key: at.Key, From: existing.Storage(), To: cmp.Or(d.Storage, existing.Storage())}
	if storage := declared.Text(inputStorage); storage != "" && !d.ignores(at, inputStorage) {
		move.To = storage
	}
	reformat := false
	if format := declared.Text(inputFormat); format != "" && !d.ignores(at, inputFormat) {
		move.Format, reformat = format, format != existing.Format()
	}
	if move.To == move.From && !reformat || !d.inEffect(existing) {
		return
	}
	d.plan.Moves = append(d.plan.Moves, move)
	if !declared.Known(inputStorage) {
		return
	}
	d.checkFormat(at, move.To, move.Format)
	if isMount(at.Key) && existing.Size == 0 {
		d.checkUnlimited(at, move.To)
	}
}

func (d *draft) planResize(at settings.Place, declared lifecycle.Tree, existing Volume) {
	input := at.Path.Child(inputSize)
	size, err := parseSize(at.Key, declared.Text(inputSize))
	switch {
	case err != nil || d.Ignored(input...) || d.hasSize(existing, size):
	case size == 0 && d.Changed(input...):
		d.Fail(input.String(), "Proxmox cannot take the limit off an existing volume; declare %s or more", existing.Size)
	case size > existing.Size && cmp.Or(declared.Text(inputFormat), existing.Format()) == "vmdk":
		d.Fail(input.String(), "cannot grow from %s to %s, as Proxmox does not resize a vmdk; set format to qcow2 or raw",
			existing.Size, size)
	case size > existing.Size:
		if d.inEffect(existing) {
			d.plan.Resizes = append(d.plan.Resizes, Resize{Key: at.Key, Size: size})
		}
	case d.Changed(input...):
		refuseShrink(d.Plan, input, existing.Size, size)
	default:
		d.plan.Note("%s has been grown to %s outside Pulumi and is left so; declare that size", at.Key, existing.Size)
	}
}

// planInheritedVolumes brings a new clone's inherited volumes to the storage that was asked for.
func (t *Table) planInheritedVolumes(in Input, plan *Plan) {
	if in.Storage == "" {
		return
	}
	declared, after := t.DeclaredStorages(in.Now), plan.Result(in.Live)
	for _, volume := range t.Volumes(in.Live) {
		_, placed := declared[volume.Key]
		placed = placed || slices.ContainsFunc(plan.Moves, func(m Move) bool { return m.Key == volume.Key })
		if !placed && in.Owns(volume) && volume.Storage() != in.Storage && after[volume.Key] != "" {
			plan.Moves = append(plan.Moves, Move{Key: volume.Key, From: volume.Storage(), To: in.Storage})
		}
	}
}

// Shrinks reports the volumes that are declared smaller than before, for a preview that cannot
// ask the cluster.
func (t *Table) Shrinks(before, now lifecycle.Tree) error {
	var plan settings.Plan
	for _, at := range t.declaredVolumes(now) {
		old, oldErr := propstr.ParseSize(before.Sub(at.Path...).Text(inputSize))
		size, err := propstr.ParseSize(now.Sub(at.Path...).Text(inputSize))
		if oldErr == nil && err == nil && size < old && !old.Satisfies(size) {
			refuseShrink(&plan, at.Path.Child(inputSize), old, size)
		}
	}
	return plan.Err()
}

func refuseShrink(plan *settings.Plan, input lifecycle.Path, from, to propstr.Size) {
	plan.Fail(input.String(), "cannot shrink from %s to %s, as that would destroy data; declare %s or more", from, to, from)
}
