package storagedef

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storage"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Two flags of the inputs are this package's own:
//
//	activates  a change can stop the storage from being activated, so that is checked afterwards
//	narrows    a change can take the storage away from guests, so the preview looks for them

// Common has the inputs of every storage.
type Common struct {
	Name    string   `pulumi:"name" pve:"storage" as:"storage"`
	Nodes   []string `pulumi:"nodes,optional" pve:"nodes" as:"[]node" is:"activates,narrows"`
	Enabled *bool    `pulumi:"enabled,optional" pve:"disable" as:"disable" is:"activates,narrows"`
}

// Annotate describes the inputs.
func (c *Common) Annotate(a infer.Annotator) {
	a.Describe(&c.Name, "The storage's id. Pass this output to what uses the storage. Changing it replaces the storage.")
	a.Describe(&c.Nodes, "The nodes that have the storage. It must become active on each. Default: all.")
	a.Describe(&c.Enabled, "Whether the storage can be used. Default: true.")
}

// Validate implements section.Validator.
func (c Common) Validate(v *lifecycle.Validation) {
	if c.Name == builtIn && len(c.Nodes) > 0 {
		v.Fail("nodes", "Proxmox keeps the storage %q on every node", builtIn)
	}
	if v.Inputs.Has("contentTypes") && v.Inputs.Known("contentTypes") && len(v.Inputs.Texts("contentTypes")) == 0 {
		v.Fail("contentTypes", "list at least one type, or leave the input out")
	}
	ValidateRetention(v)
}

// Content has the inputs of the storages that hold a choice of content.
type Content struct {
	ContentTypes    []storage.ContentType   `pulumi:"contentTypes,optional" pve:"content" as:"content" is:"members,narrows"`
	BandwidthLimits *StorageBandwidthLimits `pulumi:"bandwidthLimits,optional" pve:"bwlimit"`
}

// Annotate describes the inputs.
func (c *Content) Annotate(a infer.Annotator) {
	a.Describe(&c.ContentTypes, "What the storage holds. A type that was turned on by hand or by a `StorageContent` stays on, "+
		"and one that is taken out of this list is turned off. Default: see the resource's description.")
	a.Describe(&c.BandwidthLimits, bandwidthDescription)
}

// StorageBandwidthLimits limits operations on a storage.
type StorageBandwidthLimits struct {
	Default   *int `pulumi:"default,optional" pve:"/default" range:"0.."`
	Clone     *int `pulumi:"clone,optional" pve:"/clone" range:"0.."`
	Migration *int `pulumi:"migration,optional" pve:"/migration" range:"0.."`
	Move      *int `pulumi:"move,optional" pve:"/move" range:"0.."`
	Restore   *int `pulumi:"restore,optional" pve:"/restore" range:"0.."`
}

// Annotate describes the inputs.
func (l *StorageBandwidthLimits) Annotate(a infer.Annotator) {
	a.Describe(l, "Limits on operations on a storage, in KiB/s. 0 is no limit.")
	a.Describe(&l.Default, "The limit of operations that have none of their own.")
	a.Describe(&l.Clone, "The limit of cloning a disk.")
	a.Describe(&l.Migration, "The limit of migrating a guest.")
	a.Describe(&l.Move, "The limit of moving a disk.")
	a.Describe(&l.Restore, "The limit of restoring a backup.")
}

// Backups has the inputs of the storages that can hold backups.
type Backups struct {
	Retention           *BackupRetention `pulumi:"retention,optional" pve:"prune-backups"`
	MaxProtectedBackups *int             `pulumi:"maxProtectedBackups,optional" pve:"max-protected-backups" range:"-1.."`
}

// Annotate describes the inputs.
func (b *Backups) Annotate(a infer.Annotator) {
	a.Describe(&b.Retention, "Which backups are kept, unless their job has a retention of its own. Default: all.")
	a.Describe(&b.MaxProtectedBackups, "How many protected backups a guest may have; -1 is any number. "+
		"Default: any for a user with Datastore.Allocate, and else 5.")
}

// BackupRetention says which backups of a guest are kept.
type BackupRetention struct {
	KeepAll     *bool `pulumi:"keepAll,optional" pve:"/keep-all" as:"flag"`
	KeepLast    *int  `pulumi:"keepLast,optional" pve:"/keep-last" range:"1.."`
	KeepHourly  *int  `pulumi:"keepHourly,optional" pve:"/keep-hourly" range:"1.."`
	KeepDaily   *int  `pulumi:"keepDaily,optional" pve:"/keep-daily" range:"1.."`
	KeepWeekly  *int  `pulumi:"keepWeekly,optional" pve:"/keep-weekly" range:"1.."`
	KeepMonthly *int  `pulumi:"keepMonthly,optional" pve:"/keep-monthly" range:"1.."`
	KeepYearly  *int  `pulumi:"keepYearly,optional" pve:"/keep-yearly" range:"1.."`
}

// Annotate describes the inputs.
func (r *BackupRetention) Annotate(a infer.Annotator) {
	a.Describe(r, "Which backups of a guest are kept; the others are deleted after its next backup. "+
		"The counts apply from `keepLast` to `keepYearly`, each to the backups that are older than those kept so far.")
	a.Describe(&r.KeepAll, "Whether every backup is kept. It cannot be combined with a count.")
	a.Describe(&r.KeepLast, "How many of the newest backups are kept.")
	a.Describe(&r.KeepHourly, "For how many hours that have backups the last one is kept.")
	a.Describe(&r.KeepDaily, "For how many days that have backups the last one is kept.")
	a.Describe(&r.KeepWeekly, "For how many weeks that have backups the last one is kept.")
	a.Describe(&r.KeepMonthly, "For how many months that have backups the last one is kept.")
	a.Describe(&r.KeepYearly, "For how many years that have backups the last one is kept.")
}

// ValidateRetention checks the input called retention.
func ValidateRetention(v *lifecycle.Validation) {
	if retention := v.Inputs.Sub("retention"); retention["keepAll"] == true && len(retention) > 1 {
		v.Fail("retention.keepAll", "it cannot be combined with a count")
	}
}

// ResolveRetention lets the declared retention win where it meets the other kind on the cluster,
// as Proxmox refuses keep-all beside a count.
func ResolveRetention(inputs lifecycle.Tree, writes settings.Config) {
	const key, keepAll = "prune-backups", "keep-all"
	options := propstr.Parse(writes[key], "")
	if options[keepAll] == "" || len(options) == 1 {
		return
	}
	delete(options, keepAll)
	if inputs.Get("retention", "keepAll") == true {
		options = propstr.Options{keepAll: "1"}
	}
	writes[key] = options.Format("")
}

// Files has the inputs of the storages that are a directory tree.
type Files struct {
	CreateBasePath       *bool             `pulumi:"createBasePath,optional" pve:"create-base-path" default:"1"`
	CreateSubdirectories *bool             `pulumi:"createSubdirectories,optional" pve:"create-subdirs" default:"1"`
	ContentDirectories   map[string]string `pulumi:"contentDirectories,optional" pve:"content-dirs" as:"directories"`
}

// Annotate describes the inputs.
func (f *Files) Annotate(a infer.Annotator) {
	a.Describe(&f.CreateBasePath, "Whether Proxmox creates the storage's directory if it is missing. Default: true.")
	a.Describe(&f.CreateSubdirectories, "Whether Proxmox creates a subdirectory for each content type. Default: true.")
	a.Describe(&f.ContentDirectories, "Subdirectories by content type, such as `{iso: \"media/isos\"}`. "+
		"Changing one moves no file. Default: Proxmox's layout.")
}

// DiskFiles has the inputs of the storages that keep disks in files.
type DiskFiles struct {
	DefaultFormat         *storage.VolumeFormat `pulumi:"defaultFormat,optional" pve:"format" default:"raw"`
	Preallocation         *StoragePreallocation `pulumi:"preallocation,optional" pve:"preallocation" default:"metadata"`
	SnapshotAsVolumeChain *bool                 `pulumi:"snapshotAsVolumeChain,optional" pve:"snapshot-as-volume-chain" as:"flag" since:"9.0" is:"fixed"`
}

// Annotate describes the inputs.
func (d *DiskFiles) Annotate(a infer.Annotator) {
	a.Describe(&d.DefaultFormat, "The format of new disks that name none. Default: `raw`.")
	a.Describe(&d.Preallocation, "How much of a new disk's file is allocated at once. Default: `metadata`.")
	a.Describe(&d.SnapshotAsVolumeChain, "Whether each snapshot of a qcow2 disk is a file of its own. Needs Proxmox VE 9. "+
		"Changing it replaces the storage. Default: false.")
}

// StoragePreallocation says how much of a new disk's file is allocated.
type StoragePreallocation string

// Values lists the enum's members.
func (StoragePreallocation) Values() []infer.EnumValue[StoragePreallocation] {
	return lifecycle.Enum[StoragePreallocation]("off", "metadata", "falloc", "full")
}

// Ceph has the inputs of the storages that are clients of a Ceph cluster.
type Ceph struct {
	Monitors []string `pulumi:"monitors,optional" pve:"monhost" as:"monitors" is:"activates"`
	Username *string  `pulumi:"username,optional" pve:"username" default:"admin" is:"activates"`
	Keyring  *string  `pulumi:"keyring,optional" pve:"keyring" as:"text" is:"writeOnly,activates" provider:"secret"`
}

// Annotate describes the inputs.
func (c *Ceph) Annotate(a infer.Annotator) {
	a.Describe(&c.Monitors, "The addresses of an external cluster's monitors. Default: the Ceph that runs on the nodes.")
	a.Describe(&c.Username, "The Ceph user, without `client.`. Default: `admin`.")
	a.Describe(&c.Keyring, "For an external cluster: the user's keyring file for RBD, or the bare key for CephFS. "+
		"It changes in place, and cannot be read back. Default: none.")
}

const (
	replaces                = " Changing it replaces the storage."
	bandwidthDescription    = "Limits on the I/O of Proxmox's own operations. Default: the cluster's."
	mountOptionsDescription = "Options for the mount, such as `soft`. A change applies when a node next mounts the share. Default: none."
)

// describe completes a resource's description.
func describe(text, defaultContent string) string {
	return text + " By default it holds " + defaultContent + ".\n\n" +
		"Deleting it deletes no data, and is refused while a guest uses it. Import it by name."
}
