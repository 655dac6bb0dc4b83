// Package diskpools has the pools that storages are defined on: ZFS pools on a node's disks, and Ceph pools.
package diskpools

import (
	"context"
	"maps"
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{section.Register(&ZfsPool{}), section.Register(&CephPool{})}
}

// ZfsLayout is how a pool spreads its data over its disks.
type ZfsLayout string

// Values lists the layouts for the schema.
func (ZfsLayout) Values() []infer.EnumValue[ZfsLayout] {
	return lifecycle.Enum(slices.Sorted(maps.Keys(leastDisks))...)
}

var leastDisks = map[ZfsLayout]int{
	"single": 1, "mirror": 2, "raid10": 4, "raidz": 3, "raidz2": 4, "raidz3": 5, "draid": 3, "draid2": 4, "draid3": 5,
}

// ZfsPool is the resource of that name.
type ZfsPool struct {
	section.Resource[ZfsPoolArgs, ZfsPoolArgs]
}

// ZfsPoolArgs are the inputs of a ZfsPool. A refresh reads none of them, since a disk that was swapped by hand is no drift.
type ZfsPoolArgs struct {
	Node        string    `pulumi:"node" pve:"node" as:"node"`
	Name        string    `pulumi:"name" pve:"name" as:"storage"`
	Layout      ZfsLayout `pulumi:"layout" pve:"raidlevel" is:"writeOnly"`
	Disks       []string  `pulumi:"disks" pve:"devices" as:"disks" is:"writeOnly"`
	Ashift      *int      `pulumi:"ashift,optional" pve:"ashift" range:"9..16" is:"writeOnly,sticky"`
	Compression *string   `pulumi:"compression,optional" pve:"compression" match:"on|off|gzip|lz4|lzjb|zle|zstd" is:"writeOnly,sticky"`
	Draid       *ZfsDraid `pulumi:"draid,optional"`
}

// ZfsDraid are the options of the draid layouts.
type ZfsDraid struct {
	DataDisks int `pulumi:"dataDisks"`
	Spares    int `pulumi:"spares"`
}

var diskPath = settings.NewPattern(`/dev/\S+`, "a disk", `write its path, best a stable one such as "/dev/disk/by-id/..."`)

// Spec implements section.Args.
func (ZfsPoolArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "ZFS pool", Path: "/nodes/{node}/disks/zfs/{name}", File: "the nodes' disks", Store: zfsStore{},
		Dialect: settings.Dialect{Codecs: map[string]settings.Codec{"disks": settings.List(",", true, diskPath.Codec())}},
		Needs: []section.Need{
			{Privilege: "Sys.Modify", On: "/"}, {Privilege: "Sys.Audit", On: "/"},
			{Privilege: "Datastore.Allocate", On: "/storage", When: "to delete it"},
		},
		ID: "{node}/{name}", ExampleID: "pve1/tank",
	}
}

// Annotate describes the resource.
func (z *ZfsPool) Annotate(a infer.Annotator) {
	a.Describe(z, "A ZFS pool on a node's unused disks. A `ZfsStorage` makes it available to guests. Proxmox cannot change a pool. "+
		"Deleting is refused while it has a storage, a file system or more than 8 MiB in it, and otherwise wipes its disks.")
}

// Annotate describes the inputs.
func (z *ZfsPoolArgs) Annotate(a infer.Annotator) {
	a.Describe(&z.Node, "The node that has the disks. Changing it replaces the pool.")
	a.Describe(&z.Name, "The pool's name. Changing it replaces the pool.")
	a.Describe(&z.Layout, "How the data is spread over the disks. `raid10` mirrors each pair in the list.")
	a.Describe(&z.Disks, "The disks or partitions, best as `/dev/disk/by-id/...`. None may be in use. "+
		"The list can change only to what the pool already has, as after `zpool replace`.")
	a.Describe(&z.Ashift, "The sector size, as a power of two. Used at creation only. Default: 12.")
	a.Describe(&z.Compression, "`on`, `off`, `lz4`, `zstd`, `gzip`, `lzjb` or `zle`. Used at creation only. Default: `on`.")
	a.Describe(&z.Draid, "The options of a draid layout. Used at creation only. Default: those of ZFS.")
}

// Annotate describes the fields.
func (d *ZfsDraid) Annotate(a infer.Annotator) {
	a.Describe(d, "The options of a draid layout.")
	a.Describe(&d.DataDisks, "The number of data disks in each group.")
	a.Describe(&d.Spares, "The number of distributed spares.")
}

// Validate implements section.Validator.
func (z ZfsPoolArgs) Validate(v *lifecycle.Validation) {
	switch count := len(z.Disks); {
	case !v.Inputs.Known("disks") || z.Layout == "":
	case len(slices.Compact(slices.Sorted(slices.Values(z.Disks)))) < count:
		v.Fail("disks", "a disk is listed twice")
	case count < leastDisks[z.Layout]:
		v.Fail("disks", "the layout %s needs at least %d disks", z.Layout, leastDisks[z.Layout])
	case z.Layout == "raid10" && count%2 != 0:
		v.Fail("disks", "the layout raid10 needs an even number of disks")
	}
}

// Preview implements section.Previewer.
func (z ZfsPoolArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	r := lifecycle.Current(ctx)
	if !check.Enabled() || z.Node == "" || z.Name == "" || !r.Inputs.Known("disks") || z.Layout == "" {
		return nil
	}
	live, err := o.Read(ctx)
	switch {
	case err != nil:
		check.Warn("%s was not checked: %v", o, err)
	case live == nil:
		return requireUnused(ctx, o, z.Disks)
	case !r.Creating:
		return requireUnchanged(ctx, o)
	}
	return nil
}
