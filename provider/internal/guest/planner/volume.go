package planner

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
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

// BelongsTo reports whether Proxmox destroys the volume with that guest.
func (v Volume) BelongsTo(vmid int) bool {
	if v.Storage() == "" {
		return false
	}
	if match := ownerPattern.FindStringSubmatch(v.ID); match != nil {
		return match[1] == strconv.Itoa(vmid)
	}
	return strings.HasPrefix(v.ID, v.Storage()+":"+strconv.Itoa(vmid)+"/")
}

func (v Volume) format() string {
	if extension := path.Ext(v.ID); extension == ".qcow2" || extension == ".vmdk" {
		return extension[1:]
	}
	return "raw"
}

// Volume reads the value of a slot.
func (t *Table) Volume(key, value string) Volume {
	options := t.Parse(key, value)
	return Volume{Key: key, ID: options[t.Formats[Family(key)].DefaultKey], Size: propstr.StoredSize(options["size"])}
}

// WithVolume returns the value of a slot with its options kept and another volume behind it.
func (t *Table) WithVolume(key, value string, volume Volume) string {
	options := t.Parse(key, value)
	options[t.Formats[Family(key)].DefaultKey], options["size"] = volume.ID, volume.Size.String()
	delete(options, "format")
	return t.print(key, options)
}

// Volumes lists the disks or mounts of a config, without CD drives and unused volumes.
func (t *Table) Volumes(config map[string]string) []Volume {
	var volumes []Volume
	t.walkLive(config, func(at place) bool {
		if at.volume {
			volumes = append(volumes, t.Volume(at.key, config[at.key]))
		}
		return false
	})
	return volumes
}

// DeclaredStorages returns the storage that inputs give each volume, "" if unknown, by key.
func (t *Table) DeclaredStorages(inputs lifecycle.Tree) map[string]string {
	storages := map[string]string{}
	t.walkDeclared(func(at place) bool {
		if at.volume && inputs.Has(at.path.Child(inputStorage)...) {
			storages[at.key] = inputs.Text(at.path.Child(inputStorage)...)
		}
		return false
	}, inputs)
	return storages
}

// walkLive visits the devices that a config has, and all other inputs.
func (t *Table) walkLive(config map[string]string, visit func(place) bool) {
	keys := slices.SortedFunc(maps.Keys(config), CompareSlots)
	t.walk(func(_ lifecycle.Path, n *node) []string {
		return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !n.hasSlot(key) })
	}, func(at place) bool {
		return (!at.device || t.present(config, at)) && visit(at)
	})
}

func (t *Table) present(config map[string]string, device place) bool {
	return config[device.key] != "" && t.holds(device, config[device.key])
}

func namesExisting(volume lifecycle.Tree) bool {
	return volume.Has(inputVolumeID) || volume.Has(inputHostPath)
}

// isStranger reports whether a slot holds somebody else's volume that the program never named,
// such as one that a storage driver attached.
func (d *draft) isStranger(at place) bool {
	before := d.Before.Sub(at.path...)
	return !d.Volume(at.key, d.Live[at.key]).BelongsTo(d.VMID) && before != nil && !namesExisting(before)
}

func (d *draft) noteDetached(at place) {
	if volume := d.Volume(at.key, d.Live[at.key]); volume.BelongsTo(d.VMID) {
		d.Note("%s is detached, and its volume %s is kept as an unused disk until you remove it in Proxmox or destroy the guest", at.key, volume.ID)
	} else {
		d.Note("%s is detached; %s itself is kept", at.key, volume.ID)
	}
}

// declareVolume decides what is behind a slot, and returns whether its options can be planned.
func (d *draft) declareVolume(at place, live string) bool {
	declared, existing := d.Now.Sub(at.path...), d.Volume(at.key, live)
	if namesExisting(declared) {
		return d.attach(at, declared, existing)
	}
	// A container's mount that could not be plugged in is still a request for a volume.
	if d.Allocates(at.key, live) {
		return d.allocate(at, declared)
	}
	// Going from a volume that was named to one that is described makes a new one, unless the
	// named one is the guest's own.
	if live != "" && !existing.BelongsTo(d.VMID) && (declared.Has(inputStorage) || declared.Has(inputSize)) {
		if !namesExisting(d.Before.Sub(at.path...)) {
			d.Fail(at.path.String(), "slot %s holds %s, which does not belong to this guest and is never moved or resized; name it with volumeId or hostPath, or choose a free slot", at.key, existing.ID)
			return false
		}
		d.vacate(at)
		live = ""
	}
	if live == "" {
		return d.allocate(at, declared)
	}
	d.planMove(at, declared, existing)
	d.planResize(at, declared, existing)
	return true
}

func (d *draft) vacate(at place) {
	d.noteDetached(at)
	d.Writes[at.key] = ""
	d.startDevice(at.key)
}

func (d *draft) abandon(at place) bool {
	delete(d.edits, at.key)
	delete(d.Writes, at.key)
	d.undecided(at.key)
	return false
}

func (d *draft) attach(at place, declared lifecycle.Tree, existing Volume) bool {
	id := cmp.Or(declared.Text(inputVolumeID), declared.Text(inputHostPath))
	switch {
	case id == "":
		return d.abandon(at)
	case id == existing.ID, existing.ID != "" && (d.ignores(at, inputVolumeID) || d.ignores(at, inputHostPath)):
		return true
	case at.key == "rootfs":
		d.Fail(at.path.String(), "the root file system cannot be exchanged")
		return false
	case existing.ID != "":
		d.vacate(at)
	}
	if declared.Has(inputVolumeID) {
		d.Attaches = append(d.Attaches, id)
	}
	d.setOption(at.key, d.Formats[Family(at.key)].DefaultKey, id)
	return true
}

func (d *draft) ignores(at place, input string) bool { return d.Ignored(at.path.Child(input)...) }

func (d *draft) allocate(at place, declared lifecycle.Tree) bool {
	if !declared.Known(inputStorage) || !declared.Known(inputSize) || !declared.Known(inputImportFrom) {
		return d.abandon(at)
	}
	format, storage := d.Formats[Family(at.key)], cmp.Or(declared.Text(inputStorage), d.Storage)
	size, sizeErr := propstr.ParseSize(declared.Text(inputSize))
	amount := size.InGiB()
	switch {
	case storage == "":
		d.Fail(at.path.Child(inputStorage).String(), "is needed, because the guest has no %s yet", at.key)
		return d.abandon(at)
	case declared.Has(inputImportFrom):
		amount = "0"
		d.setOption(at.key, "import-from", declared.Text(inputImportFrom))
	case format.FixedSize:
		amount = "1"
	case sizeErr != nil:
		d.Fail(at.path.Child(inputSize).String(), "is needed, because the guest has no %s yet", at.key)
		return d.abandon(at)
	}
	d.setOption(at.key, format.DefaultKey, storage+":"+amount)
	d.setOption(at.key, "format", declared.Text(inputFormat))
	return true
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
	return d.Volume(volume.Key, d.Current[volume.Key]).ID == volume.ID
}

func (d *draft) planMove(at place, declared lifecycle.Tree, existing Volume) {
	move := Move{Key: at.key, From: existing.Storage(), To: existing.Storage()}
	if storage := declared.Text(inputStorage); storage != "" && !d.ignores(at, inputStorage) {
		move.To = storage
	}
	reformat := false
	if format := declared.Text(inputFormat); format != "" && !d.ignores(at, inputFormat) {
		move.Format, reformat = format, format != existing.format()
	}
	if (move.To != move.From || reformat) && d.inEffect(existing) {
		d.Moves = append(d.Moves, move)
	}
}

func (d *draft) planResize(at place, declared lifecycle.Tree, existing Volume) {
	input := at.path.Child(inputSize)
	size, err := propstr.ParseSize(declared.Text(inputSize))
	switch {
	case err != nil || d.Ignored(input...) || existing.Size.Satisfies(size):
	case size > existing.Size && cmp.Or(declared.Text(inputFormat), existing.format()) == "vmdk":
		d.Fail(input.String(), "cannot grow from %s to %s, as Proxmox does not resize a vmdk; set format to qcow2 or raw", existing.Size, size)
	case size > existing.Size:
		if d.inEffect(existing) {
			d.Resizes = append(d.Resizes, Resize{Key: at.key, Size: size})
		}
	case d.Changed(input...):
		d.refuseShrink(input, existing.Size, size)
	default:
		d.Note("%s has been grown to %s outside Pulumi and is left so; declare that size", at.key, existing.Size)
	}
}

// planStrayVolumes brings a new clone's inherited volumes to the storage that was asked for.
func (d *draft) planStrayVolumes() {
	if d.Storage == "" {
		return
	}
	declared := d.DeclaredStorages(d.Now)
	for _, volume := range d.Volumes(d.Live) {
		if _, placed := declared[volume.Key]; !placed && volume.BelongsTo(d.VMID) && volume.Storage() != d.Storage && d.remaining(volume.Key) != "" {
			d.Moves = slices.DeleteFunc(d.Moves, func(m Move) bool { return m.Key == volume.Key })
			d.Moves = append(d.Moves, Move{Key: volume.Key, From: volume.Storage(), To: d.Storage})
		}
	}
}

// Shrinks reports the volumes that are declared smaller than before, for a preview that cannot
// ask the cluster.
func (t *Table) Shrinks(before, now lifecycle.Tree) error {
	plan := NewPlan()
	t.walkDeclared(func(at place) bool {
		input := at.path.Child(inputSize)
		old, oldErr := propstr.ParseSize(before.Text(input...))
		size, err := propstr.ParseSize(now.Text(input...))
		if at.volume && oldErr == nil && err == nil && size < old && !old.Satisfies(size) {
			plan.refuseShrink(input, old, size)
		}
		return false
	}, now)
	return plan.Err()
}

func (p *Plan) refuseShrink(input lifecycle.Path, from, to propstr.Size) {
	p.Fail(input.String(), "cannot shrink from %s to %s, as that would destroy data; declare %s or more", from, to, from)
}
