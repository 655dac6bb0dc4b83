// Package nodefs is the file tree of a simulated node. Storage files are the cluster's volumes, guest config files
// are its guests, and all else is kept in memory.
package nodefs

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/payload"
)

// Errno is a failure in the words of strerror(3).
type Errno string

func (e Errno) Error() string { return string(e) }

// The failures of file operations.
const (
	ErrNotExist     Errno = "No such file or directory"
	ErrExist        Errno = "File exists"
	ErrIsDir        Errno = "Is a directory"
	ErrNotDir       Errno = "Not a directory"
	ErrNotEmpty     Errno = "Directory not empty"
	ErrPermission   Errno = "Permission denied"
	ErrNotPermitted Errno = "Operation not permitted"
	ErrTooLarge     Errno = "File too large"
	ErrNoContent    Errno = "The simulator keeps only the size and hash of this file"
)

const (
	clusterRoot     = "/etc/pve"
	clusterFileMode = 0o640
	maxClusterFile  = 1 << 20
	// MaxFileSize is the most that a file written through a node may hold.
	MaxFileSize = 256 << 20
)

// File is a file or directory. It implements fs.FileInfo.
type File struct {
	name         string
	mode         fs.FileMode
	modified     time.Time
	owner, group string
	content      *payload.File
}

func (f *File) Name() string       { return f.name }
func (f *File) Size() int64        { return f.content.Size }
func (f *File) Mode() fs.FileMode  { return f.mode }
func (f *File) ModTime() time.Time { return f.modified }
func (f *File) IsDir() bool        { return f.mode.IsDir() }
func (f *File) Sys() any           { return nil }

// Owners returns the file's user and group.
func (f *File) Owners() (user, group string) { return f.owner, cmp.Or(f.group, "root") }

// SHA256 is the hash of the content in hex.
func (f *File) SHA256() string { return f.content.Sum("sha256") }

// place locates a plain file. What all nodes share has no node.
type place struct{ node, path string }

type store struct{ files map[place]File }

// Tree is the files of one node as one user sees them. Paths are absolute. It takes the cluster's mutex itself.
type Tree struct {
	Cluster    *core.Cluster
	Node, User string
}

// Home is the user's home directory.
func (t Tree) Home() string {
	if t.User == "root" {
		return "/root"
	}
	return "/home/" + t.User
}

func within(file, dir string) bool {
	return file == dir || strings.HasPrefix(file, dir+"/") || dir == "/"
}

var ownGuestFolder = regexp.MustCompile(`^/etc/pve/(?:local(/|$)|((?:lxc|qemu-server)(?:/|$)))`)

// Resolve follows the links that lead to the node's own folder in the cluster file system.
func (t Tree) Resolve(file string) string {
	return path.Clean(ownGuestFolder.ReplaceAllString(path.Clean(file), "/etc/pve/nodes/"+t.Node+"/$2"))
}

// ReadLink returns the target of one of those links.
func (t Tree) ReadLink(file string) (target string, isLink bool) {
	file = path.Clean(file)
	if path.Dir(file) != clusterRoot || !ownGuestFolder.MatchString(file) {
		return "", false
	}
	return strings.TrimPrefix(t.Resolve(file), clusterRoot+"/"), true
}

// do runs an operation on a resolved path, holding the mutex.
func (t Tree) do(file string, operation func(file string) error) (err error) {
	t.Cluster.Do(func() { err = operation(t.Resolve(file)) })
	return err
}

func (t Tree) files() map[place]File {
	s := core.Extension[store](t.Cluster)
	if s.files == nil {
		s.files = map[place]File{}
	}
	return s.files
}

func (t Tree) placeOf(file string) place {
	isShared := func(s *core.Storage) bool { return s.Shared && s.IsFileBased() && within(file, s.Path) }
	if within(file, clusterRoot) || slices.ContainsFunc(t.Cluster.Storages, isShared) {
		return place{path: file}
	}
	return place{t.Node, file}
}

// paths lists what exists, leaving out directories that a deeper path implies. The value is true for a directory.
func (t Tree) paths() map[string]bool {
	paths := map[string]bool{"/root": true, "/tmp": true, "/run/lock/lxc": true, "/run/lock/qemu-server": true, t.Home(): true}
	for _, node := range t.Cluster.Nodes {
		paths[clusterRoot+"/nodes/"+node.Name+"/lxc"], paths[clusterRoot+"/nodes/"+node.Name+"/qemu-server"] = true, true
	}
	for file := range clusterFiles {
		paths[file] = false
	}
	for _, g := range t.Cluster.Guests {
		paths[configPath(g)] = false
	}
	for _, s := range t.Cluster.Storages {
		if !s.IsFileBased() || !s.On(t.Node) {
			continue
		}
		for _, content := range s.Content {
			paths[s.ContentDir(content)] = true
		}
		for _, v := range s.Volumes(t.Node) {
			paths[v.Path()] = false
		}
	}
	for at, f := range t.files() {
		if at.node == "" || at.node == t.Node {
			paths[at.path] = f.IsDir()
		}
	}
	return paths
}

// find returns nil if there is no such file.
func (t Tree) find(file string) *File {
	f := File{name: path.Base(file), mode: 0o644, modified: t.Cluster.Booted, owner: "root"}
	if plain, ok := t.files()[t.placeOf(file)]; ok {
		plain.name = f.name
		return &plain
	}
	if generate := clusterFiles[file]; generate != nil {
		f.mode, f.content = clusterFileMode, payload.Of([]byte(generate(t)))
		return &f
	}
	if g := t.guestAt(file); g != nil {
		f.mode, f.content = clusterFileMode, payload.Of(formatConfig(g))
		return &f
	}
	if v := t.volumeAt(file); v != nil {
		if mode, err := strconv.ParseUint(v.Meta["mode"], 8, 32); err == nil {
			f.mode = fs.FileMode(mode)
		}
		f.modified, f.content = v.Created, payload.OfVolume(v)
		return &f
	}
	for other := range t.paths() {
		if within(other, file) {
			f.mode, f.content = fs.ModeDir|0o755, payload.Of(nil)
			return &f
		}
	}
	return nil
}

func (t Tree) volumeAt(file string) *core.Volume {
	for _, s := range t.Cluster.Storages {
		if !s.IsFileBased() || !s.On(t.Node) {
			continue
		}
		for _, v := range s.Volumes(t.Node) {
			if v.Path() == file {
				return v
			}
		}
	}
	return nil
}

func (t Tree) children(dir string) []string {
	names := map[string]bool{}
	for file := range t.paths() {
		if file != dir && within(file, dir) {
			name, _, _ := strings.Cut(strings.TrimPrefix(file[len(dir):], "/"), "/")
			names[path.Join(dir, name)] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// checkChange allows a file to be made, replaced or removed.
func (t Tree) checkChange(file string) error {
	switch parent := t.find(path.Dir(file)); {
	case parent == nil:
		return ErrNotExist
	case !parent.IsDir():
		return ErrNotDir
	case t.User != "root" && !within(path.Dir(file), "/tmp") && !within(path.Dir(file), t.Home()):
		return ErrPermission
	}
	return nil
}

func (t Tree) put(file string, f File) error {
	if err := t.checkChange(file); err != nil {
		return err
	}
	if within(file, clusterRoot) && !f.IsDir() {
		f.mode = clusterFileMode
		if f.Size() > maxClusterFile {
			return ErrTooLarge
		}
	}
	storage, name, isVolume := t.Cluster.NameAt(t.Node, file)
	switch {
	case f.IsDir():
	case configFile.MatchString(file):
		return t.putConfig(file, string(f.content.Bytes))
	case isVolume:
		v, err := f.content.Store(storage, t.Node, name)
		if err == nil {
			v.Meta["mode"] = fmt.Sprintf("%04o", f.mode)
		}
		return err
	}
	t.files()[t.placeOf(file)] = f
	return nil
}

func (t Tree) drop(file string) {
	if g := t.guestAt(file); g != nil {
		delete(t.Cluster.Guests, g.VMID)
	}
	if v := t.volumeAt(file); v != nil {
		v.Remove()
	}
	delete(t.files(), t.placeOf(file))
}
