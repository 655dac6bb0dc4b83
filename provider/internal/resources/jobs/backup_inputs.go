package jobs

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storagedef"
)

// BackupArgs are the inputs of a BackupJob.
type BackupArgs struct {
	Name         string  `pulumi:"name" pve:"id" as:"jobName"`
	Schedule     string  `pulumi:"schedule" pve:"schedule" as:"schedule"`
	Storage      string  `pulumi:"storage" pve:"storage" as:"storage"`
	VMIDs        []int   `pulumi:"vmIds,optional" pve:"vmid" as:"[]vmid"`
	Pool         *string `pulumi:"pool,optional" pve:"pool" as:"pool"`
	All          *bool   `pulumi:"all,optional" pve:"all" as:"flag"`
	ExcludeVMIDs []int   `pulumi:"excludeVmIds,optional" pve:"exclude" as:"[]vmid"`
	Node         *string `pulumi:"node,optional" pve:"node" as:"node"`
	Enabled      *bool   `pulumi:"enabled,optional" pve:"enabled" default:"1"`
	Comment      *string `pulumi:"comment,optional" pve:"comment" as:"line"`

	Mode          *BackupMode                 `pulumi:"mode,optional" pve:"mode" default:"snapshot"`
	Compression   *BackupCompression          `pulumi:"compression,optional" pve:"compress" as:"compression"`
	Retention     *storagedef.BackupRetention `pulumi:"retention,optional" pve:"prune-backups"`
	Fleecing      *BackupFleecing             `pulumi:"fleecing,optional" pve:"fleecing"`
	Notifications *BackupNotifications        `pulumi:"notifications,optional"`

	NotesTemplate   *string                `pulumi:"notesTemplate,optional" pve:"notes-template" as:"notes"`
	ProtectBackups  *bool                  `pulumi:"protectBackups,optional" pve:"protected" as:"flag"`
	RepeatMissed    *bool                  `pulumi:"repeatMissed,optional" pve:"repeat-missed" as:"flag"`
	BandwidthLimit  *int                   `pulumi:"bandwidthLimit,optional" pve:"bwlimit" range:"0.."`
	MaxWorkers      *int                   `pulumi:"maxWorkers,optional" pve:"performance/max-workers" range:"1..256"`
	ExcludePaths    []string               `pulumi:"excludePaths,optional" pve:"exclude-path" is:"array"`
	ChangeDetection *BackupChangeDetection `pulumi:"changeDetection,optional" pve:"pbs-change-detection-mode"`
}

// Annotate describes the inputs.
func (b *BackupArgs) Annotate(a infer.Annotator) {
	a.Describe(&b.Name, "The job's id. Changing it replaces the job.")
	a.Describe(&b.Schedule, scheduleDescription)
	a.Describe(&b.Storage, "The storage for the backups, which must hold `backup` content.")
	a.Describe(&b.VMIDs, "Exactly the VMs and containers to back up. Pass their `vmId` outputs. Set this, `pool` or `all`.")
	a.Describe(&b.Pool, "A pool, whose members at the time of each run are backed up. Set this, `vmIds` or `all`.")
	a.Describe(&b.All, "Whether every guest is backed up. Set this, `vmIds` or `pool`.")
	a.Describe(&b.ExcludeVMIDs, "Guests that `all` leaves out. Default: none.")
	a.Describe(&b.Node, "The only node whose guests are backed up. Default: every node.")
	a.Describe(&b.Enabled, "Whether the job runs. Default: true.")
	a.Describe(&b.Comment, "A one-line note. Default: none.")
	a.Describe(&b.Mode, "How a running guest is backed up. `stop` shuts it down for that, and `suspend` pauses it. Default: `snapshot`.")
	a.Describe(&b.Compression, "How archives are compressed. A backup server always uses zstd. Default: the node's setting, or none.")
	a.Describe(&b.Retention, "Which backups are kept. Default: as the storage says.")
	a.Describe(&b.Fleecing, "A buffer that keeps a slow backup target from slowing a VM's writes. Default: none.")
	a.Describe(&b.Notifications, "Who is told of a run. Default: the cluster's notification system.")
	a.Describe(&b.NotesTemplate, "The notes of each backup, in which `{{cluster}}`, `{{guestname}}`, `{{node}}` and `{{vmid}}` "+
		"are filled in. Default: none.")
	a.Describe(&b.ProtectBackups, "Whether the backups are protected from pruning and deletion. Default: false.")
	a.Describe(&b.RepeatMissed, "Whether a run that a node missed while it was down is made up for. Default: false.")
	a.Describe(&b.BandwidthLimit, "The limit on reading, in KiB/s; 0 is none. Default: the node's setting, or none.")
	a.Describe(&b.MaxWorkers, "How many I/O workers read a VM at once. Default: the node's setting, or 16.")
	a.Describe(&b.ExcludePaths, "Files that a container's backup leaves out, as shell globs. Default: none.")
	a.Describe(&b.ChangeDetection, "How a backup server finds a container's changed files. Default: the node's setting, or `legacy`.")
}

// BackupFleecing buffers a VM's old data during a backup.
type BackupFleecing struct {
	Enabled bool    `pulumi:"enabled" pve:"/enabled"`
	Storage *string `pulumi:"storage,optional" pve:"/storage" as:"storage"`
}

// Annotate describes the inputs.
func (f *BackupFleecing) Annotate(a infer.Annotator) {
	a.Describe(f, "A buffer for the data that a VM overwrites while it is backed up.")
	a.Describe(&f.Enabled, "Whether the buffer is used.")
	a.Describe(&f.Storage, "The buffer's storage, at best a fast and thin one such as `local-lvm`. Required if `enabled` is true.")
}

// BackupNotifications says who is told of a backup.
type BackupNotifications struct {
	Mode         *BackupNotificationMode `pulumi:"mode,optional" pve:"notification-mode" default:"auto"`
	MailTo       []string                `pulumi:"mailTo,optional" pve:"mailto" as:"[]string"`
	OnlyFailures *bool                   `pulumi:"mailOnlyFailures,optional" pve:"mailnotification" as:"failures" default:"always"`
}

// Annotate describes the inputs.
func (n *BackupNotifications) Annotate(a infer.Annotator) {
	a.Describe(n, "Who is told of a backup job's runs.")
	a.Describe(&n.Mode, "`notification-system` uses the cluster's matchers and targets, and `legacy-sendmail` mails `mailTo`. "+
		"Default: `auto`, which mails if `mailTo` is set.")
	a.Describe(&n.MailTo, "Email addresses or users. Default: none.")
	a.Describe(&n.OnlyFailures, "Whether `mailTo` hears only of runs that fail. Default: false.")
}

// The enums of a BackupJob.
type (
	// BackupMode says how a running guest is backed up.
	BackupMode string
	// BackupCompression says how an archive is compressed.
	BackupCompression string
	// BackupNotificationMode says how a run is reported.
	BackupNotificationMode string
	// BackupChangeDetection says how a backup server finds changed files.
	BackupChangeDetection string
)

// Values lists the enum's members.
func (BackupMode) Values() []infer.EnumValue[BackupMode] {
	return lifecycle.Enum[BackupMode]("snapshot", "suspend", "stop")
}

// Values lists the enum's members.
func (BackupCompression) Values() []infer.EnumValue[BackupCompression] {
	return lifecycle.Enum[BackupCompression]("none", "lzo", "gzip", "zstd")
}

// Values lists the enum's members.
func (BackupNotificationMode) Values() []infer.EnumValue[BackupNotificationMode] {
	return lifecycle.Enum[BackupNotificationMode]("auto", "legacy-sendmail", "notification-system")
}

// Values lists the enum's members.
func (BackupChangeDetection) Values() []infer.EnumValue[BackupChangeDetection] {
	return lifecycle.Enum[BackupChangeDetection]("legacy", "data", "metadata")
}
