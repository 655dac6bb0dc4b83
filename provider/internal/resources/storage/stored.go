package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	downloadTimeout = 12 * time.Hour
	// A larger file is known by its size alone when it is deleted, as hashing it would take long.
	maxHashedOnDelete = 64 << 20
)

var standardDirs = map[FileType]string{ISO: "template/iso", Template: "template/cache", Import: "import", Snippets: "snippets"}

// StoredFile holds the outputs that File and Download share.
type StoredFile struct {
	VolumeID    string  `pulumi:"volumeId"`
	Size        float64 `pulumi:"size"`
	Shared      bool    `pulumi:"shared"`
	Owned       bool    `pulumi:"owned"`
	Fingerprint string  `pulumi:"fingerprint"`
}

// Annotate describes the outputs.
func (s *StoredFile) Annotate(a infer.Annotator) {
	a.Describe(&s.VolumeID, "The id by which guests name the file, such as `local:iso/debian.iso`. Known in previews.")
	a.Describe(&s.Size, "The file's size in bytes.")
	a.Describe(&s.Shared, "Whether every node sees the same storage. Changing `node` then moves nothing.")
	a.Describe(&s.Owned, "Whether the resource may change and delete the file. False for a file that was already there and was adopted.")
	a.Describe(&s.Fingerprint, "A value that tells this resource from another with the same file name.")
}

// comparePlace replaces a file that moves.
func comparePlace(d *lifecycle.Diff, old StoredFile, from string, to location, known bool, inputs ...string) {
	d.Same("nodes", lifecycle.SameSet)
	moves := to.node != from && !old.Shared && !d.Old.Has("nodes") && !d.New.Has("nodes")
	if known && (to.volumeID != old.VolumeID || moves) {
		d.Replace(inputs...)
		return
	}
	d.DeleteFirst = known
}

// storageFile is a file's location together with its cluster and its storage's definition.
type storageFile struct {
	location
	*cluster.Cluster
	definition pve.Storage
}

func resolveFile(ctx context.Context, l location) (storageFile, error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return storageFile{}, err
	}
	s, err := definition(ctx, c.API, l.storage())
	return storageFile{l, c, s}, err
}

// lock lets one resource at a time look at the file and act on what it saw.
func (s storageFile) lock(ctx context.Context) (unlock func(), err error) {
	if s.definition.Shared {
		return s.API.Lock(ctx, s.volumeID)
	}
	return s.API.Lock(ctx, s.String())
}

// checkStorage fails unless the storage can take the file.
func (s storageFile) checkStorage(ctx context.Context) error {
	contentType := string(s.contentType())
	if s.definition.Path == "" {
		return fmt.Errorf("storage %q, of type %s, cannot hold files; use a directory, NFS, CIFS or CephFS storage such as local",
			s.storage(), s.definition.Type)
	}
	return requireContent(ctx, s.API, s.definition, contentType)
}

func (s storageFile) filePath() string {
	return path.Join(s.definition.Path, cmp.Or(s.definition.ContentDirs[string(s.contentType())], standardDirs[s.contentType()]), s.fileName())
}

// hasChecksum reports whether the file is known to have the checksum.
func (s storageFile) hasChecksum(ctx context.Context, sum checksum) (bool, error) {
	same, err := s.compareChecksum(ctx, sum)
	if pve.IsForbidden(err) {
		pve.Report(ctx).Info(fmt.Sprintf("cannot compare %s with what is declared: that needs Sys.AccessNetwork on /nodes/%s",
			s.volumeID, s.node))
		return false, nil
	}
	return same, err
}

// compareChecksum asks the node to hash the file. The API does that only as part of a download, which it skips
// if the file exists, before it looks at the URL. The parameter's pattern asks only for the scheme, and without
// a host nothing can be fetched even if the file has just been deleted.
func (s storageFile) compareChecksum(ctx context.Context, sum checksum) (same bool, err error) {
	if s.contentType() != Snippets {
		err := s.API.Run(ctx, pve.Call{
			Method: http.MethodPost, Path: s.path("download-url"), What: "check the checksum of " + s.String(), Repeatable: true,
			Params: pve.Params{
				"url": "http://", "content": string(s.contentType()), "filename": s.fileName(), "checksum": sum.hex,
				"checksum-algorithm": sum.algorithm,
			},
		})
		switch {
		case pve.Mentions(err, "checksum mismatch"):
			return false, nil
		case !pve.IsForbidden(err) || !s.HasSSH() || sum.algorithm != "sha256":
			return err == nil, err
		}
	}
	live, err := s.SSH.SHA256(ctx, s.node, s.filePath())
	return live == sum.hex, s.withSSHAdvice(err)
}

func (s storageFile) withSSHAdvice(err error) error {
	if err != nil && !s.HasSSH() {
		return fmt.Errorf("%w\n%s", err, sshAdvice)
	}
	return err
}

const sshAdvice = "Proxmox has no API for writing snippets, so they go over SSH, and the provider has no ssh settings: " +
	"set proxmox:ssh or " +
	"PROXMOX_VE_SSH_USERNAME. For cloud-init data, a VirtualMachine's cloudInit.userData needs no SSH."

func (s storageFile) errNotOwned() error {
	return fmt.Errorf("%s already exists, is not in this resource's state, and is not known to have the declared content. "+
		"Choose another fileName, set overwrite to true to take it over, as after an interrupted run, or import it with the id %q. "+
		"If it belongs to the resource being renamed or replaced, use the aliases or deleteBeforeReplace option", s.location, s.id())
}

func (s storageFile) holders(ctx context.Context, holder string) (*holders, error) {
	return readHolders(ctx, &s, s.fileName(), holder)
}

// Release 0.1.0 passed a file on by writing its new owner's fingerprint beside it.
func (s storageFile) notePath() string {
	return path.Join(path.Dir(s.filePath()), "."+s.fileName()+".pulumi-owner")
}

func (s storageFile) hasOwnerNote(ctx context.Context, state StoredFile) bool {
	if holder, _ := parseFingerprint(state.Fingerprint); holder != "" || !s.HasSSH() && s.contentType() != Snippets {
		return false
	}
	note, err := s.SSH.ReadFile(ctx, s.node, s.notePath())
	return err == nil && string(note) == state.Fingerprint
}

// owns reports whether an entry may change the file: because it made it, or because whoever did has left it to this one.
func (s storageFile) owns(ctx context.Context, state StoredFile) (bool, error) {
	if state.Owned || s.hasOwnerNote(ctx, state) {
		return true, nil
	}
	holder, _ := parseFingerprint(state.Fingerprint)
	h, err := s.holders(ctx, holder)
	return err == nil && h.inherits(), err
}

// writer is the part of putting a file in place that File and Download do differently.
type writer interface {
	// matches reports whether the file that is there is known to be the wanted one.
	matches(ctx context.Context, s storageFile, existing entry) (bool, error)
	write(ctx context.Context, s storageFile, exists bool) error
}

// putFile stores or adopts the file, and updates state. If it fails after the file may have been made, the error is Partial.
func putFile(ctx context.Context, l location, w writer, overwrite bool, state *StoredFile) error {
	s, err := resolveFile(ctx, l)
	if err == nil {
		err = s.checkStorage(ctx)
	}
	if err != nil {
		return err
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	state.VolumeID, state.Shared, state.Owned = l.volumeID, s.definition.Shared, state.Owned || overwrite
	if state.Fingerprint == "" {
		return s.create(ctx, w, state)
	}
	if state.Owned, err = s.owns(ctx, *state); err != nil {
		return err
	}
	exists, same, err := s.compare(ctx, w, state)
	if err != nil || same {
		return err
	}
	return lifecycle.Partial(s.write(ctx, w, exists, state))
}

func (s storageFile) create(ctx context.Context, w writer, state *StoredFile) error {
	h, err := s.holders(ctx, newHolder(ctx))
	if err == nil && h.generation > 0 {
		var waited bool
		waited, err = s.awaitDownloads(ctx)
		// That download was this resource's own, but perhaps from other inputs, so its file may be overwritten.
		state.Owned = state.Owned || waited && h.inherits()
	}
	if err != nil {
		return err
	}
	exists, same, err := s.compare(ctx, w, state)
	if err != nil {
		return err
	}
	state.Owned = state.Owned || !exists || h.inherits()
	if state.Fingerprint, err = h.join(ctx, state.Owned); err != nil {
		return err
	}
	if same {
		if !state.Owned {
			pve.Report(ctx).Info(fmt.Sprintf("%s is already there with the declared content, and is adopted as it is", s.location))
		}
		return nil
	}
	err = s.write(ctx, w, exists, state)
	if err == nil || !exists && s.mayHaveWritten(ctx, err) {
		return lifecycle.Partial(err)
	}
	h.undoJoin(ctx, state.Owned)
	return err
}

// awaitDownloads waits for a download that a killed run left going, which would overwrite the file when it ends.
func (s storageFile) awaitDownloads(ctx context.Context) (waited bool, err error) {
	err = pve.Await(ctx, pve.Wait{
		What: "an earlier download of " + s.String() + " to end", Advice: "Stop it in the node's task list.", Timeout: downloadTimeout,
		Poll: func(ctx context.Context) (bool, string, error) {
			var tasks []struct{ Type, ID pve.String }
			err := s.API.Get(ctx, pve.Path("nodes", s.node, "tasks"), pve.Params{"source": "active", "limit": 1000}, &tasks)
			for _, task := range tasks {
				if (task.Type == "download" || task.Type == "ociregistrypull") && string(task.ID) == s.fileName() {
					waited = true
					return false, "", nil
				}
			}
			return true, "", err
		},
	})
	return waited, err
}

// compare fails for a file that would have to be overwritten and is not the resource's own.
func (s storageFile) compare(ctx context.Context, w writer, state *StoredFile) (exists, same bool, err error) {
	existing, err := s.findFile(ctx, s.API)
	if existing == nil {
		return false, false, err
	}
	state.Size = float64(existing.Size)
	same, err = w.matches(ctx, s, *existing)
	if err == nil && !same && !state.Owned {
		err = s.errNotOwned()
	}
	return true, same, err
}

func (s storageFile) write(ctx context.Context, w writer, exists bool, state *StoredFile) error {
	state.Owned, state.Size = true, 0
	if err := w.write(ctx, s, exists); err != nil {
		return err
	}
	if written, _ := s.findFile(ctx, s.API); written != nil {
		state.Size = float64(written.Size)
	}
	return nil
}

func (s storageFile) mayHaveWritten(ctx context.Context, failure error) bool {
	if errors.As(failure, new(unsentError)) {
		return false
	}
	// Another client created the file first.
	if pve.Mentions(failure, "refusing to override", ", aborting") && !pve.IsOutcomeUnknown(failure) {
		return false
	}
	if pve.IsOutcomeUnknown(failure) {
		return true
	}
	found, err := s.findFile(ctx, s.API)
	return found != nil || err != nil
}

// removeFile deletes the file if the resource owns it and no other resource manages it. sum is empty if it is not known.
func removeFile(ctx context.Context, node string, state StoredFile, sum checksum) error {
	s, err := resolveFile(ctx, location{node, state.VolumeID})
	if errors.Is(err, errNoStorage) {
		if found, lookErr := s.findFile(ctx, s.API); found == nil && lookErr == nil {
			return nil
		}
	}
	if err != nil {
		return err
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	holder, generation := parseFingerprint(state.Fingerprint)
	h, err := s.holders(ctx, holder)
	if err != nil {
		return err
	}
	noted := s.hasOwnerNote(ctx, state)
	kept, err := h.leave(ctx, generation, state.Owned || noted, func() error { return s.deleteUnlessExchanged(ctx, state, sum) })
	if kept != "" {
		pve.Report(ctx).Info(fmt.Sprintf("%s is left in place, as %s", s.location, kept))
	}
	if err == nil && noted {
		_, err = s.SSH.Run(ctx, s.node, nil, "rm", "-f", "--", s.notePath())
	}
	return err
}

// deleteUnlessExchanged keeps a file that someone has put in the place of the recorded one.
func (s storageFile) deleteUnlessExchanged(ctx context.Context, state StoredFile, sum checksum) error {
	found, err := s.findFile(ctx, s.API)
	if found == nil {
		return err
	}
	exchanged := found.Size != 0 && state.Size != 0 && float64(found.Size) != state.Size
	if !exchanged && sum.hex != "" && state.Size != 0 && state.Size <= maxHashedOnDelete {
		same, err := s.compareChecksum(ctx, sum)
		exchanged = err == nil && !same
	}
	if exchanged {
		pve.Report(ctx).Warn(fmt.Sprintf("%s is left in place, as its content is not what this resource stored; "+
			"to delete it, run `pvesm free %s` there", s.location, s.volumeID))
		return nil
	}
	return DeleteVolume(ctx, s.API, s.node, s.volumeID)
}

// observe refreshes state. It returns no entry for a file that is gone, or for one that could not be looked at
// and keeps its state; keep tells which.
func observe(ctx context.Context, l location, state *StoredFile) (found *entry, keep bool, err error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return nil, false, err
	}
	r := lifecycle.Current(ctx)
	found, err = l.findFile(ctx, c.API)
	switch {
	case pve.IsUnreachable(err) && !r.Importing:
		pve.Report(ctx).Warn(fmt.Sprintf("%s cannot be reached and keeps its state: %v", l, err))
		lifecycle.Current(ctx).MarkUnconfirmed()
		return nil, true, nil
	case err != nil || found == nil:
		// The task of an interrupted Create may yet deliver the file.
		return nil, r.Creating, err
	case r.Importing:
		*state, err = importFile(ctx, l, *found)
	}
	return found, true, err
}

func importFile(ctx context.Context, l location, found entry) (StoredFile, error) {
	s, err := resolveFile(ctx, l)
	if err != nil {
		return StoredFile{}, err
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return StoredFile{}, err
	}
	defer unlock()
	state := StoredFile{VolumeID: l.volumeID, Size: float64(found.Size), Shared: s.definition.Shared, Owned: true}
	h, err := s.holders(ctx, newHolder(ctx))
	if err == nil {
		state.Fingerprint, err = h.joinImported(ctx, false)
	}
	return state, err
}

// locate returns the location of the file to read or import, and puts it in the state.
func locate(ctx context.Context, id string, node *string, state *StoredFile) (location, error) {
	if !lifecycle.Current(ctx).Importing {
		return location{*node, state.VolumeID}, nil
	}
	l, ok := parseID(id)
	if _, isFile := standardDirs[l.contentType()]; !ok || !isFile {
		return l, fmt.Errorf("%q is not the id of a file; write node/storage:type/name, such as pve1/local:iso/debian.iso", id)
	}
	*node, state.VolumeID = l.node, l.volumeID
	return l, nil
}

// checkPlace begins the preview checks of a file. Empty arguments are unknown.
func checkPlace(ctx context.Context, c *cluster.Cluster, node, storage string, contentType FileType) *preflight.Checker {
	check := preflight.New(ctx, c)
	check.Node(node)
	check.Storage(node, storage, string(contentType))
	if !check.Enabled() || storage == "" {
		return check
	}
	if s, err := definition(ctx, c.API, storage); err == nil && s.Path == "" {
		check.Fail("%v", storageFile{location{node, storage + ":"}, c, s}.checkStorage(ctx))
	}
	if contentType == Snippets {
		check.Privilege("/storage/"+storage, "Datastore.Allocate", "see and delete snippets")
	} else if contentType != "" {
		check.Privilege("/storage/"+storage, "Datastore.AllocateTemplate", "store "+string(contentType)+" files")
	}
	if contentType == Import {
		check.Feature("disk images as import content", 8, 4)
	}
	return check
}

// warnIfTaken only warns, as the file may belong to a resource that this run deletes first.
func warnIfTaken(ctx context.Context, check *preflight.Checker, api *pve.Client, l location, unless string) {
	if !check.Node(l.node) {
		return
	}
	if found, _ := l.findFile(ctx, api); found != nil {
		check.Warn("%s already exists. The update fails unless %s, overwrite is true, or this run deletes it first.", l, unless)
	}
}

func errAdopted(volumeID string) error {
	return fmt.Errorf("%s was already there when this resource adopted it, so it is not overwritten; "+
		"set overwrite to true, or choose another fileName", volumeID)
}

// mayChange reports in a preview whether an update may rewrite the file.
func mayChange(ctx context.Context, c *cluster.Cluster, node string, state StoredFile, overwrite bool) bool {
	if state.Owned || overwrite || !c.PreviewChecks {
		return true
	}
	s, err := resolveFile(ctx, location{node, state.VolumeID})
	if err != nil {
		return true
	}
	owned, err := s.owns(ctx, state)
	return owned || err != nil
}
