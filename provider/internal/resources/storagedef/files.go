package storagedef

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// DirectoryStorage is a directory on each node.
type DirectoryStorage struct {
	section.Resource[DirectoryArgs, DirectoryArgs]
}

// DirectoryArgs are the inputs of a DirectoryStorage.
type DirectoryArgs struct {
	Common
	Content
	Backups
	Files
	DiskFiles
	Path       string  `pulumi:"path" pve:"path" as:"path" match:"/[-/\\w.@]+" is:"fixed"`
	Shared     *bool   `pulumi:"shared,optional" pve:"shared" as:"flag"`
	MountPoint *string `pulumi:"mountPoint,optional" pve:"is_mountpoint" as:"path" is:"activates"`
}

// Spec implements section.Args.
func (DirectoryArgs) Spec() section.Spec {
	spec := kind{name: "dir", content: anyContent, defaultContent: diskContent, exampleID: "backups", terraform: "directory"}.spec()
	spec.Permanent = []string{builtIn}
	return spec
}

// Annotate describes the resource.
func (s *DirectoryStorage) Annotate(a infer.Annotator) {
	a.Describe(s, describe("A storage in a directory of each node.", "`images` and `rootdir`")+"\n\n"+
		"With the name `local` and the path `/var/lib/vz`, it sets the declared inputs on the installer's storage, and never deletes that.")
}

// Annotate describes the inputs.
func (d *DirectoryArgs) Annotate(a infer.Annotator) {
	a.Describe(&d.Path, "The directory."+replaces)
	a.Describe(&d.Shared, "Whether every node sees the same files there. This only tells Proxmox so; it shares nothing. Default: false.")
	a.Describe(&d.MountPoint, "A directory that must be mounted for the storage to be active, usually `path`. "+
		"It keeps data off the root file system when the mount is missing. Default: none.")
}

// NfsStorage is an NFS export.
type NfsStorage struct {
	section.Resource[NfsArgs, NfsArgs]
}

// NfsArgs are the inputs of an NfsStorage.
type NfsArgs struct {
	Common
	Content
	Backups
	Files
	DiskFiles
	Server       string   `pulumi:"server" pve:"server" as:"host" is:"fixed"`
	Export       string   `pulumi:"export" pve:"export" as:"path" is:"fixed"`
	MountOptions []string `pulumi:"mountOptions,optional" pve:"options" as:"mountOptions"`
}

// Spec implements section.Args.
func (NfsArgs) Spec() section.Spec {
	return kind{name: "nfs", content: anyContent, defaultContent: "images", exampleID: "nas"}.spec()
}

// Annotate describes the resource.
func (s *NfsStorage) Annotate(a infer.Annotator) {
	a.Describe(s, describe("A shared storage on an NFS export, mounted at `/mnt/pve/<name>`.", "`images`"))
}

// Annotate describes the inputs.
func (n *NfsArgs) Annotate(a infer.Annotator) {
	a.Describe(&n.Server, "The server's name or address."+replaces)
	a.Describe(&n.Export, "The exported path."+replaces)
	a.Describe(&n.MountOptions, mountOptionsDescription)
}

// CifsStorage is an SMB share.
type CifsStorage struct {
	section.Resource[CifsArgs, CifsArgs]
}

// CifsArgs are the inputs of a CifsStorage.
type CifsArgs struct {
	Common
	Content
	Backups
	Files
	DiskFiles
	Server       string   `pulumi:"server" pve:"server" as:"host" is:"fixed"`
	Share        string   `pulumi:"share" pve:"share" as:"required" is:"fixed"`
	Subdirectory *string  `pulumi:"subdirectory,optional" pve:"subdir" as:"path" default:"/" is:"fixed"`
	Username     *string  `pulumi:"username,optional" pve:"username" is:"activates"`
	Password     *string  `pulumi:"password,optional" pve:"password" is:"writeOnly,activates" provider:"secret"`
	Domain       *string  `pulumi:"domain,optional" pve:"domain" is:"activates"`
	SMBVersion   *string  `pulumi:"smbVersion,optional" pve:"smbversion" match:"default|2\\.0|2\\.1|3|3\\.0|3\\.11" default:"default"`
	MountOptions []string `pulumi:"mountOptions,optional" pve:"options" as:"mountOptions"`
}

// Spec implements section.Args.
func (CifsArgs) Spec() section.Spec {
	return kind{name: "cifs", content: anyContent, defaultContent: "images", exampleID: "office"}.spec()
}

// Annotate describes the resource.
func (s *CifsStorage) Annotate(a infer.Annotator) {
	a.Describe(s, describe("A shared storage on an SMB share, mounted at `/mnt/pve/<name>`.", "`images`"))
}

// Annotate describes the inputs.
func (c *CifsArgs) Annotate(a infer.Annotator) {
	a.Describe(&c.Server, "The server's name or address."+replaces)
	a.Describe(&c.Share, "The share's name."+replaces)
	a.Describe(&c.Subdirectory, "The directory within the share, such as `/pve`."+replaces+" Default: `/`.")
	a.Describe(&c.Username, "The user. Default: guest access.")
	a.Describe(&c.Password, "The user's password. It changes in place, and cannot be read back. Default: none.")
	a.Describe(&c.Domain, "The user's domain or workgroup. Default: none.")
	a.Describe(&c.SMBVersion, "The protocol's version: `2.0`, `2.1`, `3`, `3.0` or `3.11`. Default: the highest that both sides know.")
	a.Describe(&c.MountOptions, mountOptionsDescription)
}

// Validate implements section.Validator.
func (c CifsArgs) Validate(v *lifecycle.Validation) {
	c.Common.Validate(v)
	if v.Inputs.Has("password") && !v.Inputs.Has("username") {
		v.Fail("username", "set it too: Proxmox ignores a password without a user")
	}
}

// CephFsStorage is a Ceph file system.
type CephFsStorage struct {
	section.Resource[CephFsArgs, CephFsArgs]
}

// CephFsArgs are the inputs of a CephFsStorage.
type CephFsArgs struct {
	Common
	Content
	Backups
	Files
	Ceph
	FileSystem   *string  `pulumi:"fileSystem,optional" pve:"fs-name" as:"configID" is:"fixed"`
	Subdirectory *string  `pulumi:"subdirectory,optional" pve:"subdir" as:"path" default:"/" is:"fixed"`
	Fuse         *bool    `pulumi:"fuse,optional" pve:"fuse" as:"flag"`
	MountOptions []string `pulumi:"mountOptions,optional" pve:"options" as:"mountOptions"`
}

// Spec implements section.Args.
func (CephFsArgs) Spec() section.Spec {
	return kind{name: "cephfs", content: fileContent, defaultContent: "backup", exampleID: "cephfs"}.spec()
}

// Annotate describes the resource.
func (s *CephFsStorage) Annotate(a infer.Annotator) {
	a.Describe(s, describe("A shared storage for files and backups on an existing CephFS, mounted at `/mnt/pve/<name>`.", "`backup`"))
}

// Annotate describes the inputs.
func (c *CephFsArgs) Annotate(a infer.Annotator) {
	a.Describe(&c.FileSystem, "The file system's name."+replaces+" Default: Ceph's default one.")
	a.Describe(&c.Subdirectory, "The directory within the file system."+replaces+" Default: `/`.")
	a.Describe(&c.Fuse, "Whether it is mounted through FUSE in place of the kernel's client. Default: false.")
	a.Describe(&c.MountOptions, mountOptionsDescription)
}
