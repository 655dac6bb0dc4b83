package storagedef

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// LvmStorage is an LVM volume group.
type LvmStorage struct {
	section.Resource[LvmArgs, LvmArgs]
}

// LvmArgs are the inputs of an LvmStorage.
type LvmArgs struct {
	Common
	Content
	VolumeGroup           string  `pulumi:"volumeGroup" pve:"vgname" as:"lvmName" is:"fixed"`
	BaseVolumeID          *string `pulumi:"baseVolumeId,optional" pve:"base" match:"[a-zA-Z][\\w.-]+:\\S+" is:"fixed"`
	Shared                *bool   `pulumi:"shared,optional" pve:"shared" as:"flag"`
	WipeRemovedVolumes    *bool   `pulumi:"wipeRemovedVolumes,optional" pve:"saferemove" as:"flag"`
	SnapshotAsVolumeChain *bool   `pulumi:"snapshotAsVolumeChain,optional" pve:"snapshot-as-volume-chain" as:"flag" since:"9.0"`
}

// Spec implements section.Args.
func (LvmArgs) Spec() section.Spec {
	return kind{name: "lvm", content: diskContent, defaultContent: "images", exampleID: "thick"}.spec()
}

// Annotate describes the resource.
func (s *LvmStorage) Annotate(a infer.Annotator) {
	a.Describe(s, describe("A storage for disks in an LVM volume group.", "`images`"))
}

// Annotate describes the inputs.
func (l *LvmArgs) Annotate(a infer.Annotator) {
	a.Describe(&l.VolumeGroup, "The volume group, which must exist unless `baseVolumeId` is set."+replaces)
	a.Describe(&l.BaseVolumeID, "A LUN of an `IscsiStorage` that holds the volume group, such as `san:0.0.0.scsi-36001405a`. "+
		"Proxmox formats it unless it is in a volume group already."+replaces+" Default: none.")
	a.Describe(&l.Shared, "Whether every node sees the same volume group. This only tells Proxmox so. Default: false.")
	a.Describe(&l.WipeRemovedVolumes, "Whether a deleted disk is overwritten with zeros. Default: false.")
	a.Describe(&l.SnapshotAsVolumeChain, "Whether disks can be qcow2, and so have snapshots. Needs Proxmox VE 9. Default: false.")
}

// Preview implements section.Previewer.
func (l LvmArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	if r := lifecycle.Current(ctx); r.IsNew() && r.Inputs.Has("baseVolumeId") {
		pve.Report(ctx).Warn("Proxmox formats the LUN in baseVolumeId unless it is in a volume group already; any other data on it is lost")
	}
	return l.Common.Preview(ctx, o, check)
}

// LvmThinStorage is an LVM thin pool.
type LvmThinStorage struct {
	section.Resource[LvmThinArgs, LvmThinArgs]
}

// LvmThinArgs are the inputs of an LvmThinStorage.
type LvmThinArgs struct {
	Common
	Content
	VolumeGroup string `pulumi:"volumeGroup" pve:"vgname" as:"lvmName" is:"fixed"`
	ThinPool    string `pulumi:"thinPool" pve:"thinpool" as:"lvmName" is:"fixed"`
}

// Spec implements section.Args.
func (LvmThinArgs) Spec() section.Spec {
	return kind{name: "lvmthin", content: diskContent, defaultContent: diskContent, exampleID: "local-lvm"}.spec()
}

// Annotate describes the resource.
func (s *LvmThinStorage) Annotate(a infer.Annotator) {
	a.Describe(s, describe("A storage for disks in an existing LVM thin pool of each node.", "`images` and `rootdir`"))
}

// Annotate describes the inputs.
func (l *LvmThinArgs) Annotate(a infer.Annotator) {
	a.Describe(&l.VolumeGroup, "The volume group."+replaces)
	a.Describe(&l.ThinPool, "The thin pool in that group."+replaces)
}

// ZfsStorage is a ZFS pool or dataset on each node.
type ZfsStorage struct {
	section.Resource[ZfsArgs, ZfsArgs]
}

// ZfsArgs are the inputs of a ZfsStorage.
type ZfsArgs struct {
	Common
	Content
	Pool      string  `pulumi:"pool" pve:"pool" as:"required" is:"fixed"`
	Sparse    *bool   `pulumi:"sparse,optional" pve:"sparse" as:"flag"`
	BlockSize *string `pulumi:"blockSize,optional" pve:"blocksize" as:"blockSize"`
}

// Spec implements section.Args.
func (ZfsArgs) Spec() section.Spec {
	return kind{name: "zfspool", content: diskContent, defaultContent: diskContent, exampleID: "local-zfs"}.spec()
}

// Annotate describes the resource.
func (s *ZfsStorage) Annotate(a infer.Annotator) {
	a.Describe(s, describe("A storage for disks in an existing ZFS pool of each node. A `ReplicationJob` needs this type.",
		"`images` and `rootdir`"))
}

// Annotate describes the inputs.
func (z *ZfsArgs) Annotate(a infer.Annotator) {
	a.Describe(&z.Pool, "The pool or dataset, such as `rpool/data`."+replaces)
	a.Describe(&z.Sparse, "Whether new disks are thin, and reserve no space. Default: false.")
	a.Describe(&z.BlockSize, "The block size of new disks, such as `16k`. Default: ZFS's.")
}

// RbdStorage is a Ceph pool.
type RbdStorage struct {
	section.Resource[RbdArgs, RbdArgs]
}

// RbdArgs are the inputs of an RbdStorage. Proxmox would change the pool and the namespace in place, and guests would lose their disks.
type RbdArgs struct {
	Common
	Content
	Ceph
	Pool      *string `pulumi:"pool,optional" pve:"pool" as:"required" default:"rbd" is:"fixed"`
	Namespace *string `pulumi:"namespace,optional" pve:"namespace" is:"fixed"`
	DataPool  *string `pulumi:"dataPool,optional" pve:"data-pool"`
	Krbd      *bool   `pulumi:"krbd,optional" pve:"krbd" as:"flag"`
}

// Spec implements section.Args.
func (RbdArgs) Spec() section.Spec {
	return kind{name: "rbd", content: diskContent, defaultContent: "images", exampleID: "ceph"}.spec()
}

// Annotate describes the resource.
func (s *RbdStorage) Annotate(a infer.Annotator) {
	a.Describe(s, describe("A shared storage for disks in an existing Ceph pool.", "`images`"))
}

// Annotate describes the inputs.
func (r *RbdArgs) Annotate(a infer.Annotator) {
	a.Describe(&r.Pool, "The Ceph pool."+replaces+" Default: `rbd`.")
	a.Describe(&r.Namespace, "An existing namespace in the pool."+replaces+" Default: none.")
	a.Describe(&r.DataPool, "An erasure-coded pool for the data of new disks. Default: none.")
	a.Describe(&r.Krbd, "Whether VMs reach their disks through the kernel's client, as containers always do. Default: false.")
}

// IscsiStorage is an iSCSI target.
type IscsiStorage struct {
	section.Resource[IscsiArgs, IscsiArgs]
}

// IscsiArgs are the inputs of an IscsiStorage.
type IscsiArgs struct {
	Common
	Portal          string                  `pulumi:"portal" pve:"portal" as:"host" is:"fixed"`
	Target          string                  `pulumi:"target" pve:"target" as:"required" is:"fixed"`
	UseLunsDirectly *bool                   `pulumi:"useLunsDirectly,optional" pve:"content" as:"luns" default:"images" is:"narrows"`
	BandwidthLimits *StorageBandwidthLimits `pulumi:"bandwidthLimits,optional" pve:"bwlimit"`
}

// Spec implements section.Args.
func (IscsiArgs) Spec() section.Spec {
	return kind{name: "iscsi", defaultContent: "images", exampleID: "san"}.spec()
}

// Annotate describes the resource.
func (s *IscsiStorage) Annotate(a infer.Annotator) {
	a.Describe(s, describe("The LUNs of an iSCSI target. Proxmox cannot allocate disks on it; for that, put an `LvmStorage` on a LUN.",
		"`images`"))
}

// Annotate describes the inputs.
func (i *IscsiArgs) Annotate(a infer.Annotator) {
	a.Describe(&i.Portal, "The portal's name or address, with an optional port."+replaces)
	a.Describe(&i.Target, "The target's IQN."+replaces)
	a.Describe(&i.UseLunsDirectly, "Whether a LUN can be a VM's disk. Turn it off under an `LvmStorage`. Default: true.")
	a.Describe(&i.BandwidthLimits, bandwidthDescription)
}
