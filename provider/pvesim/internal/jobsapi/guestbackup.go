package jobsapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/nodefs"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const (
	archiveSize    = 1 << 20
	hostDeviceSize = 1 << 30
)

var (
	compressions = map[string]string{"1": ".lzo", "lzo": ".lzo", "gzip": ".gz", "zstd": ".zst"}
	pbsTypes     = map[string]string{core.QEMU: "vm", core.LXC: "ct"}
	fileTypes    = map[string]string{core.QEMU: "vma", core.LXC: "tar"}
)

// guestBackup is one guest's part of a vzdump task.
type guestBackup struct {
	*core.Task
	guest   *core.Guest
	storage *core.Storage
	options params.Values
	// share is this guest's part of the task's duration.
	share float64
}

func (b guestBackup) infof(format string, args ...any) { b.Logf("INFO: "+format, args...) }

func (b guestBackup) run(vmid int) error {
	g, started := b.Cluster.Guests[vmid], time.Now()
	if g == nil || g.Node != b.Node.Name {
		return core.Errorf("unable to find VM '%d'", vmid)
	}
	b.guest = g
	if b.options["mode"] == "stop" && b.Cluster.HAManaged(g) && b.Cluster.HA.Resources[g.SID()].Requested() == "started" {
		return core.Errorf("Cannot execute a backup with stop mode on a HA managed and enabled Service. " +
			"Use snapshot mode or disable the Service.")
	}
	if err := b.checkLimits(); err != nil {
		return err
	}
	b.infof("Starting Backup of VM %d (%s)", vmid, g.Kind)
	b.infof("Backup started at %s", started.UTC().Format(time.DateTime))
	b.infof("status = %s", g.Status())
	if err := g.CheckLock(); err != nil {
		return err
	}
	mode := b.mode()
	b.infof("backup mode: %s", mode)
	if err := b.archive(); err != nil {
		return err
	}
	if mode == "stop" && g.Running {
		if err := b.restart(); err != nil {
			return err
		}
	}
	b.prune()
	b.infof("Finished Backup of VM %d (%s)", vmid, time.Time{}.Add(time.Since(started)).Format(time.TimeOnly))
	b.infof("Backup finished at %s", time.Now().UTC().Format(time.DateTime))
	return nil
}

// retention is the request's, or else the storage's.
func (b guestBackup) retention() params.Values {
	for _, source := range []params.Values{b.options, b.storage.Options} {
		if source.Has("prune-backups") {
			return params.Split(source["prune-backups"], "")
		}
		if source.Has("maxfiles") {
			return params.Values{"keep-last": source["maxfiles"]}
		}
	}
	return nil
}

func (b guestBackup) earlier() []*core.Volume {
	return b.storage.Backups(b.Node.Name, b.guest.Kind, b.guest.VMID)
}

func (b guestBackup) checkLimits() error {
	if b.options.Bool("protected") {
		return b.CheckProtectable(b.storage, b.guest.Kind, b.guest.VMID)
	}
	limit := core.RetentionLimit(b.retention())
	unprotected := slices.DeleteFunc(b.earlier(), func(v *core.Volume) bool { return v.Backup.Protected })
	if limit > 0 && !b.options.BoolOr("remove", true) && len(unprotected) >= limit {
		return core.Errorf("There is a max backup limit of %d enforced by the target storage or the vzdump parameters. "+
			"Either increase the limit or delete old backups.", limit)
	}
	return nil
}

func (b guestBackup) mode() string {
	g, mode := b.guest, b.options.Or("mode", "snapshot")
	if !g.Running {
		return "stop"
	}
	lacksSnapshots := func(attached core.Attachment) bool {
		volume, _ := b.Cluster.Volume(g.Node, attached.Source)
		return attached.Backup && volume != nil && !volume.CanSnapshot()
	}
	if mode == "snapshot" && g.Kind == core.LXC && slices.ContainsFunc(b.Cluster.Drivers[g.Kind].Volumes(g.Config), lacksSnapshots) {
		b.infof("mode failure - some volumes do not support snapshots")
		b.infof("trying 'suspend' mode instead")
		return "suspend"
	}
	return mode
}

func (b guestBackup) restart() error {
	driver := b.Cluster.Drivers[b.guest.Kind]
	b.infof("stopping virtual guest")
	if err := driver.Stop(b.Task, b.guest); err != nil {
		return err
	}
	b.infof("restarting vm")
	return driver.Start(b.Task, b.guest)
}

// archive stores nothing unless the whole backup succeeds.
func (b guestBackup) archive() error {
	backup, err := b.capture()
	if err != nil {
		return err
	}
	archive := b.newArchive(backup)
	if b.storage.Type == core.PBS {
		b.infof("creating Proxmox Backup Server archive '%s'", strings.TrimPrefix(archive.Name, "backup/"))
	} else {
		b.infof("creating vzdump archive '%s'", b.storage.PathOf(archive.Name))
	}
	b.guest.Config["lock"] = "backup"
	err = b.transfer(backup)
	delete(b.guest.Config, "lock")
	if err != nil {
		return err
	}
	if b.storage.Type != core.PBS {
		b.infof("archive file size: %dMB", archiveSize>>20)
	}
	if backup.Notes = b.notes(); backup.Notes != "" {
		b.infof("adding notes to backup")
	}
	if backup.Protected = b.options.Bool("protected"); backup.Protected {
		b.infof("marking backup as protected")
	}
	b.storage.Put(b.Node.Name, archive)
	return nil
}

func (b guestBackup) newArchive(backup *core.Backup) *core.Volume {
	g, made := b.guest, time.Now().UTC().Truncate(time.Second)
	// Real backups take long enough that no two have the same second in their names.
	if earlier := b.earlier(); len(earlier) > 0 && !made.After(earlier[0].Created) {
		made = earlier[0].Created.Add(time.Second)
	}
	archive := &core.Volume{Content: "backup", Size: archiveSize, Created: made, Backup: backup}
	if b.storage.Type == core.PBS {
		archive.Format = "pbs-" + pbsTypes[g.Kind]
		archive.Name = fmt.Sprintf("backup/%s/%d/%s", pbsTypes[g.Kind], g.VMID, made.Format(time.RFC3339))
		backup.KeyFingerprint = b.storage.Options["encryption-key"]
		return archive
	}
	archive.Format = fileTypes[g.Kind] + compressions[b.options["compress"]]
	archive.Name = fmt.Sprintf("backup/vzdump-%s-%d-%s.%s", g.Kind, g.VMID, made.Format("2006_01_02-15_04_05"), archive.Format)
	return archive
}

// transfer takes the task's time. Only the backup of a VM's disks reports progress.
func (b guestBackup) transfer(backup *core.Backup) error {
	const steps = 4
	total, started := backup.DiskBytes(), time.Now()
	for step := int64(1); step <= steps; step++ {
		if err := b.WorkPart(b.share / steps); err != nil {
			return err
		}
		if backup.Kind == core.QEMU && total > 0 {
			b.infof("%3d%% (%s of %s) in %ds, read: 100.0 MiB/s, write: 100.0 MiB/s",
				100*step/steps, params.HumanSize(total*step/steps), params.HumanSize(total), int(time.Since(started).Seconds()))
		}
	}
	if backup.Kind == core.LXC {
		b.infof("Total bytes written: %d (1.0MiB, 100MiB/s)", archiveSize)
	}
	return nil
}

func (b guestBackup) notes() string {
	g := b.guest
	cluster := core.Name
	if len(b.Cluster.Nodes) == 1 {
		cluster = "standalone node"
	}
	return strings.NewReplacer(
		`\\`, `\`, `\n`, "\n", "{{guestname}}", b.Cluster.CurrentStats(g).Name, "{{vmid}}", g.ID(), "{{node}}", g.Node, "{{cluster}}", cluster,
	).Replace(b.options["notes-template"])
}

func (b guestBackup) prune() {
	if !b.options.BoolOr("remove", true) || core.RetentionLimit(b.retention()) == 0 {
		return
	}
	b.infof("prune older backups with retention: %s", strings.ReplaceAll(core.Retention.Keys().Print(b.retention()), ",", ", "))
	expired := core.Expired(b.earlier(), b.retention())
	for _, archive := range expired {
		b.infof("removing backup '%s'", archive.ID())
		archive.Remove()
	}
	b.infof("pruned %d backup(s)", len(expired))
}

// capture leaves out snapshots, pending changes and unused volumes.
func (b guestBackup) capture() (*core.Backup, error) {
	c, g := b.Cluster, b.guest
	backup := &core.Backup{
		Kind: g.Kind, VMID: g.VMID, Config: maps.Clone(g.Config), RawLines: slices.Clone(g.RawLines),
		Firewall: c.GuestFirewall(g.VMID), Disks: map[string]*core.Volume{},
	}
	maps.DeleteFunc(backup.Config, func(key, _ string) bool { return key == "parent" || strings.HasPrefix(key, "unused") })
	backup.ConfigFile = string(nodefs.FormatCurrent(&core.Guest{Config: backup.Config, RawLines: backup.RawLines}))
	if g.Kind == core.QEMU && len(g.Snapshots)+len(g.Pending)+len(g.PendingDelete) > 0 {
		// The file is copied up to its first section, with the blank line before that.
		backup.ConfigFile += "\n"
	}
	for _, attached := range c.Drivers[g.Kind].Volumes(g.Config) {
		b.logSelection(attached)
		if !attached.Backup {
			continue
		}
		saved, err := b.save(attached)
		if err != nil {
			return nil, err
		}
		backup.Disks[attached.Slot] = saved
		if g.Kind == core.QEMU {
			backup.ConfigFile += fmt.Sprintf("#qmdump#map:%[1]s:drive-%[1]s:%s:%s:\n", attached.Slot, saved.Storage.ID, saved.Format)
		}
	}
	if g.Kind == core.QEMU && len(backup.Disks) == 0 {
		b.infof("backup contains no disks")
	}
	return backup, nil
}

// save copies a volume, or a device of the node that a VM has as a disk.
func (b guestBackup) save(attached core.Attachment) (*core.Volume, error) {
	if strings.HasPrefix(attached.Source, "/") {
		size, _ := params.ParseSize(params.Split(b.guest.Config[attached.Slot], "file")["size"])
		return &core.Volume{Storage: &core.Storage{}, Format: "raw", Size: cmp.Or(size, hostDeviceSize), Meta: map[string]string{}}, nil
	}
	volume, err := b.Cluster.Volume(b.guest.Node, attached.Source)
	if err != nil {
		return nil, err
	}
	saved := *volume
	saved.CopyFrom(volume)
	return &saved, nil
}

func (b guestBackup) logSelection(attached core.Attachment) {
	options := params.Split(b.guest.Config[attached.Slot], "volume")
	mountPoint := options.Or("mp", "/")
	switch {
	case b.guest.Kind == core.QEMU && attached.Backup:
		b.infof("include disk '%s' '%s' %s", attached.Slot, attached.Source, options["size"])
	case b.guest.Kind == core.QEMU:
		b.infof("exclude disk '%s' '%s' (%s)", attached.Slot, attached.Source, attached.BackupReason)
	case attached.Backup:
		b.infof("including mount point %s ('%s') in backup", attached.Slot, mountPoint)
	default:
		kind := "volume"
		if strings.HasPrefix(attached.Source, "/dev/") {
			kind = "device"
		} else if strings.HasPrefix(attached.Source, "/") {
			kind = "bind"
		}
		b.infof("excluding %s mount point %s ('%s') from backup (%s)", kind, attached.Slot, mountPoint, attached.BackupReason)
	}
}
