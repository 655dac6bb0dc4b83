package nodesshd

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/pkg/sftp"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/nodefs"
)

// keptOpen leaves closing the channel to the session, which must first send the exit status.
type keptOpen struct{ io.ReadWriter }

func (keptOpen) Close() error { return nil }

func serveSFTP(channel io.ReadWriter, tree nodefs.Tree) int {
	h := handler{tree}
	server := sftp.NewRequestServer(keptOpen{channel}, sftp.Handlers{FileGet: h, FilePut: h, FileCmd: h, FileList: h},
		sftp.WithStartDirectory(tree.Home()))
	if err := server.Serve(); err != nil && !errors.Is(err, io.EOF) {
		return 1
	}
	return 0
}

type handler struct{ tree nodefs.Tree }

func protocolError(err error) error {
	switch {
	case errors.Is(err, nodefs.ErrNotExist):
		return sftp.ErrSSHFxNoSuchFile
	case errors.Is(err, nodefs.ErrPermission), errors.Is(err, nodefs.ErrNotPermitted):
		return sftp.ErrSSHFxPermissionDenied
	}
	return err
}

func (h handler) Fileread(r *sftp.Request) (io.ReaderAt, error) {
	data, err := h.tree.Read(r.Filepath)
	return bytes.NewReader(data), protocolError(err)
}

func (h handler) Filewrite(r *sftp.Request) (io.WriterAt, error) {
	file, flags := &upload{tree: h.tree, path: r.Filepath}, r.Pflags()
	old, err := h.tree.Read(r.Filepath)
	switch {
	case err == nil && flags.Excl:
		return nil, nodefs.ErrExist
	case err == nil:
		if !flags.Trunc {
			file.data = bytes.Clone(old)
		}
		return file, protocolError(h.tree.CheckWrite(r.Filepath))
	case !flags.Creat:
		return nil, protocolError(err)
	}
	return file, file.Close() // a new file exists from the moment that it is opened
}

func (h handler) Filecmd(r *sftp.Request) error {
	switch r.Method {
	case "Setstat":
		if !r.AttrFlags().Permissions {
			return nil
		}
		return protocolError(h.tree.Chmod(r.Filepath, r.Attributes().FileMode()))
	case "Rename":
		if _, err := h.tree.Stat(r.Target); err == nil {
			return nodefs.ErrExist
		}
		return h.PosixRename(r)
	case "Mkdir":
		return protocolError(h.tree.Mkdir(r.Filepath, false))
	case "Remove", "Rmdir":
		return protocolError(h.tree.Remove(r.Filepath, false))
	}
	return sftp.ErrSSHFxOpUnsupported
}

func (h handler) PosixRename(r *sftp.Request) error {
	return protocolError(h.tree.Rename(r.Filepath, r.Target))
}

func (h handler) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	switch r.Method {
	case "List":
		files, err := h.tree.List(r.Filepath)
		return listing(files), protocolError(err)
	case "Stat":
		file, err := h.tree.Stat(r.Filepath)
		return listing{file}, protocolError(err)
	}
	return nil, sftp.ErrSSHFxOpUnsupported
}

type listing []*nodefs.File

func (l listing) ListAt(into []fs.FileInfo, offset int64) (n int, err error) {
	for ; n < len(into); n++ {
		if offset+int64(n) >= int64(len(l)) {
			return n, io.EOF
		}
		into[n] = l[offset+int64(n)]
	}
	return n, nil
}

// upload is a file open for writing. The tree gets its content when it is closed.
type upload struct {
	tree  nodefs.Tree
	path  string
	mutex sync.Mutex
	data  []byte
}

func (u *upload) WriteAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset > int64(nodefs.MaxFileSize-len(p)) {
		return 0, nodefs.ErrTooLarge
	}
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.data = append(u.data, make([]byte, max(0, int(offset)+len(p)-len(u.data)))...)
	return copy(u.data[offset:], p), nil
}

func (u *upload) Close() error {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	return protocolError(u.tree.Write(u.path, u.data, 0o644))
}
