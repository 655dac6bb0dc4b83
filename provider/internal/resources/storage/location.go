package storage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// location is a volume as seen from a node.
type location struct{ node, volumeID string }

func (l location) storage() string {
	id, _, _ := strings.Cut(l.volumeID, ":")
	return id
}

func (l location) name() string {
	_, name, _ := strings.Cut(l.volumeID, ":")
	return name
}

// contentType and fileName apply to files, whose names have the form iso/x.iso.
func (l location) contentType() FileType { return FileType(path.Dir(l.name())) }

func (l location) fileName() string { return path.Base(l.name()) }

// id is the resource id, which import accepts.
func (l location) id() string { return l.node + "/" + l.volumeID }

func (l location) String() string { return l.volumeID + " on node " + l.node }

func (l location) path(parts ...any) string {
	return pve.Path(append([]any{"nodes", l.node, "storage", l.storage()}, parts...)...)
}

func fileAt(node, storage string, contentType FileType, fileName string) location {
	return location{node, storage + ":" + string(contentType) + "/" + fileName}
}

// parseID reads node/storage:name.
func parseID(id string) (location, bool) {
	before, name, _ := strings.Cut(strings.TrimSpace(id), ":")
	node, storage, _ := strings.Cut(before, "/")
	return location{node, storage + ":" + name}, settings.NodeName.Match(node) && settings.StorageID.Match(storage) && name != ""
}

// entry is a row of a storage's content listing.
type entry struct {
	VolID, Content, Format pve.String
	Size, CTime            pve.Int
}

// list shares a fresh listing among concurrent callers, as the node opens every image to make one.
func list(ctx context.Context, api *pve.Client, node, storage string, filter pve.Params) ([]entry, error) {
	content := pve.Path("nodes", node, "storage", storage, "content")
	query := pve.Query[[]entry]{
		Key: fmt.Sprint(content, filter),
		Read: func(ctx context.Context) (entries []entry, err error) {
			err = api.Get(ctx, content, filter, &entries)
			return entries, err
		},
	}
	entries, err := query.Fresh(ctx, api)
	return slices.Clone(entries), err
}

// find returns nil only for a volume that is surely absent. Its size is 0 if only its existence is known.
func (l location) find(ctx context.Context, api *pve.Client, filter pve.Params) (*entry, error) {
	entries, err := list(ctx, api, l.node, l.storage(), filter)
	if isStorageMissing(err, l.storage()) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(entries, func(e entry) bool { return string(e.VolID) == l.volumeID }); i >= 0 {
		return &entries[i], nil
	}
	// The listing silently omits what the caller may not see, and content types that are turned off.
	found, err := l.lookUp(ctx, api)
	if found != nil {
		found.Size = 0 // that of the disk inside an image, not of the file
	}
	return found, err
}

// lookUp asks for the volume by name, and returns nil only if it is surely absent.
func (l location) lookUp(ctx context.Context, api *pve.Client) (*entry, error) {
	found := &entry{VolID: pve.String(l.volumeID)}
	err := api.Get(ctx, l.path("content", l.volumeID), nil, found)
	switch {
	case err == nil || pve.Mentions(err, "has size zero"):
		return found, nil
	case pve.Mentions(err, "missing privileges"):
		return nil, fmt.Errorf("%w\nGrant Datastore.Allocate on /storage/%s to see %s", err, l.storage(), l.volumeID)
	case l.isMissing(err):
		return nil, nil
	}
	return nil, err
}

// isMissing wants the volume's name too, as a storage has the same words for a missing pool, directory or keyring.
func (l location) isMissing(err error) bool {
	return pve.Mentions(err, l.fileName()) &&
		pve.IsMissing(err, "does not exist", "no such ", "volume_size_info", "Failed to find logical volume", "No such file or directory")
}

func (l location) findFile(ctx context.Context, api *pve.Client) (*entry, error) {
	return l.find(ctx, api, pve.Params{"content": string(l.contentType())})
}

func isStorageMissing(err error, id string) bool {
	return pve.IsMissing(err, "storage '"+id+"' does not exist")
}

func definition(ctx context.Context, api *pve.Client, id string) (pve.Storage, error) {
	for _, read := range []func(context.Context) ([]pve.Storage, error){api.Storages, api.FreshStorages} {
		storages, err := read(ctx)
		if err != nil {
			return pve.Storage{}, err
		}
		if i := slices.IndexFunc(storages, func(s pve.Storage) bool { return s.ID == id }); i >= 0 {
			return storages[i], nil
		}
	}
	return pve.Storage{}, fmt.Errorf("%w: %q does not exist, or the login lacks Datastore.Audit on /storage/%s", errNoStorage, id, id)
}

var errNoStorage = errors.New("storage not found")

// requireContent fails unless the storage holds the content type.
func requireContent(ctx context.Context, api *pve.Client, s pve.Storage, contentType string) error {
	if s.Holds(contentType) {
		return nil
	}
	// The definition may have been read before someone turned it on.
	storages, err := api.FreshStorages(ctx)
	if err != nil || slices.ContainsFunc(storages, func(fresh pve.Storage) bool { return fresh.ID == s.ID && fresh.Holds(contentType) }) {
		return err
	}
	return fmt.Errorf("storage %[1]q does not hold %[2]s content. "+
		"Turn it on with a StorageContent resource (storage: %[1]q, contentType: %[2]q) "+
		"that this one depends on, or on a node with:\n  pvesm set %[1]s --content %[3]s",
		s.ID, contentType, strings.Join(withContent(s.Content, contentType), ","))
}

func withContent(content []string, added string) []string {
	return append(slices.DeleteFunc(slices.Clone(content), func(name string) bool { return name == "none" }), added)
}

// DeleteVolume deletes a file or disk without asking whether a guest uses it. One that is absent is no error.
func DeleteVolume(ctx context.Context, api *pve.Client, node, volumeID string) error {
	l := location{node, volumeID}
	isGone := func(ctx context.Context) (bool, error) {
		found, err := l.find(ctx, api, nil)
		return found == nil, err
	}
	s, _ := definition(ctx, api, l.storage()) // on an error, the limit is per node
	err := api.Run(ctx, pve.Call{
		Method: http.MethodDelete, Path: l.path("content", volumeID), What: "delete " + l.String(), Repeatable: true,
		Task: &pve.TaskHint{Node: node, Type: "imgdel"}, Done: isGone, Limits: []pve.Limit{pve.StorageLimit(node, l.storage(), s.Shared)},
	})
	if isStorageMissing(err, l.storage()) {
		return nil
	}
	// Block storages fail the task for a volume that is already gone.
	if pve.WasAccepted(err) {
		if gone, lookErr := isGone(ctx); gone && lookErr == nil {
			return nil
		}
	}
	return err
}

// blob is content that can be read any number of times.
type blob struct {
	open   func() (io.ReadCloser, error)
	size   int64
	sha256 string
	close  func()
}

func blobOf(content []byte) blob {
	sum := sha256.Sum256(content)
	return blob{
		open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil },
		size: int64(len(content)), sha256: hex.EncodeToString(sum[:]), close: func() {},
	}
}

// upload overwrites any file of that name. The server checks the hash before it does.
func (l location) upload(ctx context.Context, api *pve.Client, content blob) error {
	var sentAll atomic.Bool
	open := func() (io.ReadCloser, error) {
		file, err := content.open()
		return &watchedReader{ReadCloser: file, left: content.size, exhausted: &sentAll}, err
	}
	err := api.Run(ctx, pve.Call{
		Method: http.MethodPost, Path: l.path("upload"), What: "upload " + l.String(),
		// A file of the right size may still be the old one, so a lost answer is settled by sending it again.
		Repeatable: true, Limits: []pve.Limit{pve.Exclusive("upload " + l.id())},
		Upload: &pve.Upload{
			Fields: []pve.Field{
				{Name: "content", Value: string(l.contentType())},
				{Name: "checksum-algorithm", Value: "sha256"}, {Name: "checksum", Value: content.sha256},
			},
			FileName: l.fileName(), Size: content.size, Open: open,
		},
	})
	if pve.IsUnreachable(err) {
		if refusal := l.checkMayUpload(ctx, api); refusal != nil {
			return unsentError{refusal}
		}
	}
	if err != nil && content.size > 0 && !sentAll.Load() {
		return unsentError{err}
	}
	return err
}

// checkMayUpload explains a dropped connection. Proxmox hangs up on an upload that it does not
// allow, and its answer is lost while a large file is still being sent.
func (l location) checkMayUpload(ctx context.Context, api *pve.Client) error {
	const privilege = "Datastore.AllocateTemplate"
	aclPath := "/storage/" + l.storage()
	held, err := api.Privileges(ctx, aclPath)
	if _, holds := held[privilege]; holds || err != nil {
		return nil
	}
	return fmt.Errorf("upload %s: %s lacks %s on %s. %s",
		l, api.Identity(), privilege, aclPath, pve.GrantAdvice(api.Identity(), aclPath, privilege))
}

// unsentError is the failure of an upload that was not sent in full, and so cannot have made a file.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

type watchedReader struct {
	io.ReadCloser
	left      int64
	exhausted *atomic.Bool
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.left -= int64(n)
	if r.left <= 0 {
		r.exhausted.Store(true)
	}
	return n, err
}

// UploadISO stores an ISO image under a name ending in .iso, overwriting any file of that name.
func UploadISO(ctx context.Context, api *pve.Client, node, storage, name string, content []byte) (volumeID string, err error) {
	l := fileAt(node, storage, ISO, safeFileName(name))
	return l.volumeID, l.upload(ctx, api, blobOf(content))
}

// ListISOs returns the volume ids of the ISO images that a node's storage lists.
func ListISOs(ctx context.Context, api *pve.Client, node, storage string) (volumeIDs []string, err error) {
	entries, err := list(ctx, api, node, storage, pve.Params{"content": string(ISO)})
	for _, e := range entries {
		volumeIDs = append(volumeIDs, string(e.VolID))
	}
	return volumeIDs, err
}

// IsMissing reports whether a file or disk is surely absent from a node.
func IsMissing(ctx context.Context, api *pve.Client, node, volumeID string) (bool, error) {
	l := location{node, volumeID}
	filter := pve.Params{"content": string(l.contentType())}
	if owner := OwnerOf(volumeID); owner != 0 {
		filter = pve.Params{"vmid": owner}
	}
	found, err := l.find(ctx, api, filter)
	return found == nil && err == nil, err
}
