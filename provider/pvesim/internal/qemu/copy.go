package qemu

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/payload"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

// writtenBytes is the key of Volume.Meta for how much of a disk holds data. A new disk holds none.
const writtenBytes = "written"

// copyJob is the making of one volume from another.
type copyJob struct {
	drive  qemuconf.Drive
	source *core.Volume
	// storage and format default to those of the source.
	storage, format string
	// operation names the datacenter's bandwidth limit that applies unless bwlimit, in KiB/s, is set.
	operation string
	bwlimit   int
	// share is the part of the task's duration that this copy takes.
	share float64
}

func formatOn(storage *core.Storage, wanted string) string {
	if slices.Contains(storage.Formats(), wanted) {
		return wanted
	}
	return storage.DefaultFormat()
}

// diskSize returns the size of the disk that a volume is or contains.
func diskSize(volume *core.Volume) int64 {
	if volume.VMID != 0 {
		return volume.Size
	}
	file := payload.OfVolume(volume)
	if volume.Content != "import" {
		return file.SizeAs(file.Format)
	}
	return file.SizeAs(volume.Format)
}

func written(volume *core.Volume) int64 {
	if volume.VMID == 0 {
		return volume.Size
	}
	size, _ := strconv.ParseInt(volume.Meta[writtenBytes], 10, 64)
	return size
}

// copyDisk makes a full copy and returns the drive that holds it.
func (m *diskMaker) copyDisk(job copyJob) (qemuconf.Drive, error) {
	if job.source.VMID == 0 {
		m.logf("create full clone of drive (%s)", job.source.ID())
	} else {
		m.logf("create full clone of drive %s (%s)", job.drive.Slot, job.source.ID())
	}
	storage, err := m.Cluster.Storage(cmp.Or(job.storage, job.source.Storage.ID))
	if err != nil {
		return job.drive, err
	}
	format := formatOn(storage, cmp.Or(job.format, job.source.Format))
	if job.format != "" && job.format != format {
		m.logf("format '%s' is not supported by the target storage '%s' - using '%s' instead", job.format, storage.ID, format)
	}
	image := core.Image{VMID: m.vmid, Format: format, Size: cmp.Or(firmwareSize(job.drive), diskSize(job.source))}
	if job.drive.IsCloudInit() {
		image = cloudInitImage(m.vmid, format)
	}
	volume, err := m.allocate(storage.ID, image)
	if err != nil {
		return job.drive, err
	}
	m.logf("allocated target volume '%s'", volume.ID())
	if !job.drive.IsCloudInit() {
		if err := m.transfer(job); err != nil {
			return job.drive, err
		}
	}
	volume.Meta[writtenBytes] = strconv.FormatInt(written(job.source), 10)
	if job.operation == "move" {
		volume.MoveFrom(job.source)
	} else if job.source.VMID != 0 {
		volume.Data = job.source.Data
	}
	return job.drive.WithVolume(volume.ID(), params.FormatSize(volume.Size)), nil
}

// transfer takes the time that copying takes, and reports progress.
func (a actor) transfer(job copyJob) error {
	const steps = 4
	limits := params.Split(a.Cluster.Options["bwlimit"], "")
	var throttled time.Duration
	if limit := cmp.Or(job.bwlimit, limits.IntOr(job.operation, limits.Int("default"))); limit > 0 {
		throttled = a.Scaled(time.Duration(written(job.source)>>10) * time.Second / time.Duration(limit))
	}
	total := diskSize(job.source)
	for step := int64(0); ; step++ {
		a.logf("transferred %s of %s (%.2f%%)", params.HumanSize(total*step/steps), params.HumanSize(total), float64(100*step)/steps)
		if step == steps {
			return nil
		}
		if err := first(func() error { return a.work(job.share / steps) }, func() error { return a.Sleep(throttled / steps) }); err != nil {
			return err
		}
	}
}

var machineBefore10 = regexp.MustCompile(`-\d\.\d`)

// checkMirror fails if a running VM would open the copy with io_uring on a storage that cannot take that.
func (a actor) checkMirror(v vm, job copyJob) error {
	target, err := a.Cluster.Storage(job.storage)
	if err != nil || !v.Running || target == job.source.Storage || !isMirrored(v, job.drive) {
		return err
	}
	direct := slices.Contains([]string{"", "none", "off", "directsync"}, job.drive.Options["cache"])
	allows := func(s *core.Storage) bool {
		return s.Type != core.LVM && s.Type != core.CIFS && (direct || s.Options["krbd"] != "1")
	}
	aio := job.drive.Options["aio"]
	// From machine version 10 on, a mirror changes a default setting as it goes.
	adapts := a.Cluster.Version.AtLeast(9, 0) && !machineBefore10.MatchString(v.Config["machine"])
	usesIOUring := aio == "io_uring" || aio == "" && !adapts && allows(job.source.Storage)
	if usesIOUring && !allows(target) {
		return core.Errorf("target storage is known to cause issues with aio=io_uring (used by current drive)")
	}
	return nil
}
