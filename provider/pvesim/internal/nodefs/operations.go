package nodefs

import (
	"cmp"
	"io/fs"
	"path"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/payload"
)

// Stat describes a file.
func (t Tree) Stat(file string) (found *File, err error) {
	err = t.do(file, func(file string) error {
		if found = t.find(file); found == nil {
			return ErrNotExist
		}
		return nil
	})
	return found, err
}

// Open is Stat for a file that the user is about to read.
func (t Tree) Open(file string) (*File, error) {
	f, err := t.Stat(file)
	switch {
	case err != nil:
		return nil, err
	case f.IsDir():
		return nil, ErrIsDir
	case t.User != "root" && t.User != f.owner && f.mode&0o004 == 0:
		return nil, ErrPermission
	}
	return f, nil
}

// Read returns a file's content, which the caller must not change.
func (t Tree) Read(file string) ([]byte, error) {
	f, err := t.Open(file)
	if err != nil {
		return nil, err
	}
	if int64(len(f.content.Bytes)) != f.Size() {
		return nil, ErrNoContent
	}
	return f.content.Bytes, nil
}

// List returns the entries of a directory by name.
func (t Tree) List(dir string) (entries []*File, err error) {
	err = t.do(dir, func(dir string) error {
		switch f := t.find(dir); {
		case f == nil:
			return ErrNotExist
		case !f.IsDir():
			return ErrNotDir
		}
		for _, child := range t.children(dir) {
			entries = append(entries, t.find(child))
		}
		return nil
	})
	return entries, err
}

// CheckWrite reports whether opening a file for writing would fail.
func (t Tree) CheckWrite(file string) error { return t.do(file, t.checkWrite) }

func (t Tree) checkWrite(file string) error {
	if f := t.find(file); f != nil && f.IsDir() {
		return ErrIsDir
	}
	return t.checkChange(file)
}

// Write replaces a file's content. Only a new file gets the mode.
func (t Tree) Write(file string, data []byte, mode fs.FileMode) error {
	content := payload.Of(data)
	return t.do(file, func(file string) error {
		if err := t.checkWrite(file); err != nil {
			return err
		}
		written := File{mode: mode, modified: time.Now(), owner: t.User, content: content}
		if old := t.find(file); old != nil {
			written.mode, written.owner, written.group = old.mode, old.owner, old.group
		}
		return t.put(file, written)
	})
}

// Mkdir makes a directory. With parents, it makes those above too, and one that exists is no error.
func (t Tree) Mkdir(dir string, parents bool) error {
	return t.do(dir, func(dir string) error { return t.mkdir(dir, parents) })
}

func (t Tree) mkdir(dir string, parents bool) error {
	if f := t.find(dir); f != nil {
		if parents && f.IsDir() {
			return nil
		}
		return ErrExist
	}
	if parents {
		if err := t.mkdir(path.Dir(dir), true); err != nil {
			return err
		}
	}
	return t.put(dir, File{mode: fs.ModeDir | 0o755, modified: time.Now(), owner: t.User, content: payload.Of(nil)})
}

// Chmod sets a file's permissions. The cluster file system refuses.
func (t Tree) Chmod(file string, mode fs.FileMode) error {
	return t.do(file, func(file string) error {
		f := t.find(file)
		switch {
		case f == nil:
			return ErrNotExist
		case within(file, clusterRoot) && mode.Perm() != f.mode.Perm(), t.User != "root" && t.User != f.owner:
			return ErrNotPermitted
		}
		f.mode = f.mode.Type() | mode.Perm()
		return t.put(file, *f)
	})
}

// Chown gives a file to any user and group. An empty one stays as it is.
func (t Tree) Chown(file, owner, group string) error {
	return t.do(file, func(file string) error {
		f := t.find(file)
		switch {
		case f == nil:
			return ErrNotExist
		case t.User != "root":
			return ErrNotPermitted
		}
		f.owner, f.group = cmp.Or(owner, f.owner), cmp.Or(group, f.group)
		return t.put(file, *f)
	})
}

// Remove deletes a file or an empty directory, or with recursive, any directory.
func (t Tree) Remove(file string, recursive bool) error {
	return t.do(file, func(file string) error {
		if t.find(file) == nil {
			return ErrNotExist
		}
		if err := t.checkChange(file); err != nil {
			return err
		}
		if !recursive && len(t.children(file)) > 0 {
			return ErrNotEmpty
		}
		for other := range t.paths() {
			if within(other, file) {
				t.drop(other)
			}
		}
		return nil
	})
}

// Rename moves a file, but not a directory, in one step. It replaces any file at the new path.
func (t Tree) Rename(from, to string) error {
	to = t.Resolve(to)
	return t.do(from, func(from string) error {
		f := t.find(from)
		if f == nil {
			return ErrNotExist
		}
		if err := t.checkWrite(from); err != nil || from == to {
			return err
		}
		if err := t.checkWrite(to); err != nil {
			return err
		}
		if g := t.guestAt(from); g != nil && t.moveConfig(g, to) {
			return nil
		}
		if err := t.put(to, *f); err != nil {
			return err
		}
		t.drop(from)
		return nil
	})
}
