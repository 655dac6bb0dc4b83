package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"unicode/utf8"

	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi-go-provider/infer/types"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cloudinit"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// File is a file whose content comes from the program.
type File struct{}

// Annotate describes the resource.
func (f *File) Annotate(a infer.Annotator) {
	a.Describe(f, "A file on a storage, with content from the program: a snippet, an ISO image, a container template or a disk image.\n\n"+
		"Snippets are written over SSH, as Proxmox has no API for that; the other types are uploaded through the API. "+
		"New content is written under the same name. "+
		"A file that is already there is adopted if its content is the same, and is otherwise an error.\n\n"+
		"Import with the id `node/storage:type/name`, such as `pve1/local:snippets/web.yaml`.")
}

// FileArgs are the inputs of File.
type FileArgs struct {
	Node        *string               `pulumi:"node,optional"`
	Nodes       []string              `pulumi:"nodes,optional"`
	Storage     string                `pulumi:"storage"`
	ContentType FileType              `pulumi:"contentType"`
	FileName    string                `pulumi:"fileName"`
	Content     *string               `pulumi:"content,optional"`
	Source      *types.AssetOrArchive `pulumi:"source,optional"`
	Overwrite   *bool                 `pulumi:"overwrite,optional"`
}

const (
	nodeDescription      = "The node that gets the file. Give this or `nodes`. Changing it replaces the file, unless the storage is shared."
	storageDescription   = "A directory, NFS, CIFS or CephFS storage, such as `local`. Changing it replaces the file."
	overwriteDescription = "Take over a file of that name which this resource did not create: overwrite it if need be, " +
		"and delete it with the resource. Default: false."
	extensionsDescription = "It ends in `.iso` or `.img` for `iso`; " +
		"in `.tar.gz`, `.tar.xz`, `.tar.zst`, `.tar.bz2` or (from Proxmox VE 9.1) " +
		"`.tar` for `vztmpl`; and for `import` in the image's real format: `.qcow2`, `.raw`, `.vmdk` or `.ova`."
)

// Annotate describes the inputs.
func (args *FileArgs) Annotate(a infer.Annotator) {
	a.Describe(&args.Node, nodeDescription)
	a.Describe(&args.Nodes, nodesDescription)
	a.Describe(&args.Storage, storageDescription)
	a.Describe(&args.ContentType, "What the file is: `snippets` (cloud-init data, hook scripts), `iso`, `vztmpl` (a container template) "+
		"or `import` (a disk image). Changing it replaces the file.")
	a.Describe(&args.FileName, "The file's name, of letters, digits, `_`, `.` and `-`. "+
		""+extensionsDescription+" Changing it replaces the file.")
	a.Describe(&args.Content, "The content as text. Give this or `source`. A snippet loses a byte order mark and Windows line ends, "+
		"is executable if it starts with `#!`, and is readable by root alone if it is a secret.")
	a.Describe(&args.Source, "The content as an asset, such as a local file. Give this or `content`. "+
		"It is streamed, and a change is noticed by its hash.")
	a.Describe(&args.Overwrite, overwriteDescription)
}

func (args FileArgs) location() location {
	return fileAt(declaredNodes(args.Node, args.Nodes)[0], args.Storage, args.ContentType, args.FileName)
}

// FileState is the state of File.
type FileState struct {
	FileArgs
	StoredFile
	Node   string `pulumi:"node"`
	SHA256 string `pulumi:"sha256"`
}

// Annotate describes the outputs.
func (s *FileState) Annotate(a infer.Annotator) {
	a.Describe(&s.Node, nodeOutputDescription)
	a.Describe(&s.SHA256, "The SHA-256 of the stored file in hex. Empty where it is not known, as for an imported image.")
}

var filePlace = []string{"node", "storage", "contentType", "fileName"}

// Validate checks the inputs. Content may be missing, as an imported image has none.
func (*File) Validate(v *lifecycle.Validation, args FileArgs) {
	validatePlace(v, valueOf(args.Node), args.Storage)
	validateNodes(v, args.Nodes)
	if err := checkFileName(args.FileName, args.ContentType); err != nil && v.Inputs.Known("fileName") {
		v.Fail("fileName", "%v", err)
	}
	if args.ContentType != Snippets {
		v.AllowBinary("content")
	}
	if v.Inputs.Has("content") && v.Inputs.Has("source") && allKnown(v.Inputs, "content", "source") {
		v.Fail("source", "give either content or source, not both")
	}
	if args.Source != nil && args.Source.Asset == nil && v.Inputs.Known("source") {
		v.Fail("source", "expected an asset, such as FileAsset(path), which is stored as it is; for text use content")
	}
}

// Compare replaces a file that moves.
func (f *File) Compare(d *lifecycle.Diff, state FileState, args FileArgs) {
	d.Same("content", func(old, now any) bool {
		text, isText := now.(string)
		return old != nil && isText && args.ContentType == Snippets && blobOf([]byte(cloudinit.Normalize(text))).sha256 == state.SHA256
	})
	d.Same("overwrite", sameFlag)
	comparePlace(d, state.StoredFile, state.Node, args.location(), allKnown(d.New, filePlace...), filePlace...)
}

func sameFlag(old, now any) bool { return (old == true) == (now == true) }

// Create stores the file.
func (f *File) Create(ctx context.Context, req infer.CreateRequest[FileArgs]) (infer.CreateResponse[FileState], error) {
	r, l := lifecycle.Current(ctx), req.Inputs.location()
	state := FileState{FileArgs: req.Inputs, Node: l.node, StoredFile: StoredFile{VolumeID: l.volumeID}}
	var err error
	switch {
	case !r.Inputs.Has("content") && !r.Inputs.Has("source"):
		err = errors.New("a new file needs content or source")
	case req.DryRun:
		err = previewFile(ctx, &state)
	default:
		err = storeContent(ctx, &state, true)
	}
	return infer.CreateResponse[FileState]{ID: location{state.Node, l.volumeID}.id(), Output: state}, err
}

// Update writes new content under the same name.
func (f *File) Update(ctx context.Context, req infer.UpdateRequest[FileArgs, FileState]) (infer.UpdateResponse[FileState], error) {
	r, state := lifecycle.Current(ctx), req.State
	state.FileArgs = req.Inputs
	if r.SecrecyChanged() && hideHash(r) && state.ContentType == Snippets && !needsNewMode(r, state) && !state.Owned {
		pve.Report(ctx).Warn("the snippet keeps its permissions, as this resource did not create it; run `chmod go= <file>` on the node")
	}
	var err error
	if req.DryRun {
		r.MarkUnknown("sha256", "size", "owned")
		err = previewFile(ctx, &state)
	} else {
		err = storeContent(ctx, &state, r.Changed("content") || r.Changed("source") || needsNewMode(r, state))
	}
	return infer.UpdateResponse[FileState]{Output: state}, err
}

// needsNewMode reports whether a snippet must be written again for its permissions. A failed run may have left that undone.
func needsNewMode(r *lifecycle.Request, state FileState) bool {
	changed := r.SecrecyChanged("content") || r.SecrecyChanged("source") || r.Resuming && hideHash(r)
	return changed && state.ContentType == Snippets && (state.Owned || valueOf(state.Overwrite))
}

// hideHash keeps a short secret from being guessed by its hash.
func hideHash(r *lifecycle.Request) (secret bool) {
	secret = r.IsSecret("content") || r.IsSecret("source")
	if secret {
		r.MarkSecret("sha256")
	}
	return secret
}

func previewFile(ctx context.Context, state *FileState) error {
	r := lifecycle.Current(ctx)
	state.VolumeID = state.location().volumeID
	if !allKnown(r.Inputs, "storage", "contentType", "fileName") {
		r.MarkUnknown("volumeId")
	}
	if err := state.previewSnippet(ctx); err != nil {
		return err
	}
	nodes := declaredNodes(state.FileArgs.Node, state.Nodes)
	return copiesOf(ctx, &state.Node, &state.StoredFile).preview(ctx, nodes, func(node string, existing *StoredFile) error {
		return previewCopy(ctx, *state, location{node, state.VolumeID}, existing)
	})
}

func previewCopy(ctx context.Context, state FileState, l location, existing *StoredFile) error {
	r := lifecycle.Current(ctx)
	c, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	if allKnown(r.Inputs, "storage", "contentType", "fileName") {
		preflight.ExpectFile(c, l.node, l.volumeID)
	}
	check := checkPlace(ctx, c, l.node, state.Storage, state.ContentType)
	if state.ContentType == Snippets && !c.HasSSH() {
		check.Warn("%s Without settings it tries your ssh agent, keys and config.", sshAdvice)
	}
	overwrite := valueOf(state.Overwrite) || !r.Inputs.Known("overwrite")
	switch {
	case !allKnown(r.Inputs, append([]string{"content", "source", "nodes"}, filePlace...)...):
	case existing == nil && !overwrite:
		warnIfTaken(ctx, check, c.API, l, "its content is the same")
	case existing != nil && state.Content != nil && r.Changed("content") && blobOf(state.text()).sha256 != state.SHA256 &&
		!mayChange(ctx, c, l.node, *existing, overwrite):
		check.Fail("%v", errAdopted(l.volumeID))
	}
	return check.Err()
}

func storeContent(ctx context.Context, state *FileState, outdated bool) error {
	r, all := lifecycle.Current(ctx), copiesOf(ctx, &state.Node, &state.StoredFile)
	job := copyJob{
		nodes: declaredNodes(state.FileArgs.Node, state.Nodes), volumeID: state.VolumeID, overwrite: valueOf(state.Overwrite),
		outdated: outdated, oldSum: checksum{"sha256", state.SHA256},
	}
	secret := hideHash(r)
	mayWrite := outdated || r.Resuming || r.Changed("node") || r.Changed("nodes")
	if !mayWrite || state.Content == nil && state.Source == nil {
		return all.converge(ctx, job)
	}
	content, err := state.loadChecked(ctx)
	if err != nil {
		return err
	}
	defer content.close()
	newMode := !r.Creating && needsNewMode(r, *state)
	job.writer = func(old StoredFile) writer {
		w := fileWriter{content: content, secret: secret, newMode: newMode && old.VolumeID != ""}
		if old.Owned && !r.Resuming {
			w.storedSHA256 = job.oldSum.hex
		}
		return w
	}
	if err := all.converge(ctx, job); err != nil {
		state.SHA256 = ""
		return err
	}
	state.SHA256, state.Size = content.sha256, float64(content.size)
	return nil
}

// Read notices a snippet that was changed by its hash, and any other file by its size.
func (*File) Read(
	ctx context.Context, req infer.ReadRequest[FileArgs, FileState],
) (response infer.ReadResponse[FileArgs, FileState], err error) {
	r, args, state := lifecycle.Current(ctx), req.Inputs, req.State
	l, err := locate(ctx, req.ID, &state.Node, &state.StoredFile)
	if err != nil {
		return response, err
	}
	if r.Importing {
		args = FileArgs{Node: &l.node, Storage: l.storage(), ContentType: l.contentType(), FileName: l.fileName()}
	}
	all := copiesOf(ctx, &state.Node, &state.StoredFile)
	several := len(all.byNode) > 1
	keep, err := all.refresh(ctx, &args.Nodes, func(l location, found entry, file *StoredFile) {
		if noteDrift(ctx, l, found, &args, &state.SHA256, file) && several {
			// No content is that of all the copies.
			args.Content, state.SHA256 = nil, ""
		}
	})
	if err != nil || !keep {
		return response, err
	}
	hideHash(r)
	state.FileArgs = args
	return infer.ReadResponse[FileArgs, FileState]{ID: req.ID, Inputs: args, State: state}, nil
}

// noteDrift shows changed content in the inputs: as the live text where that is possible, else as no content at all.
func noteDrift(ctx context.Context, l location, found entry, args *FileArgs, sha256 *string, file *StoredFile) (drifted bool) {
	if l.contentType() == Snippets && found.Size <= maxSnippetBytes {
		live, err := readSnippet(ctx, l)
		if err == nil {
			content := blobOf(live)
			if drifted = content.sha256 != *sha256; drifted {
				asText := utf8.Valid(live) && (args.Content != nil || lifecycle.Current(ctx).Imported)
				args.Content, args.Source, *sha256, file.Size = nil, nil, content.sha256, float64(content.size)
				if asText {
					args.Content = new(string(live))
				}
			}
			return drifted
		}
		pve.Report(ctx).Warn(fmt.Sprintf("only the size of %s could be checked: %v", l, err))
	}
	if drifted = found.Size != 0 && float64(found.Size) != file.Size; drifted {
		args.Content, args.Source, *sha256, file.Size = nil, nil, "", float64(found.Size)
	}
	return drifted
}

func readSnippet(ctx context.Context, l location) ([]byte, error) {
	s, err := resolveFile(ctx, l)
	if err != nil {
		return nil, err
	}
	live, err := s.SSH.ReadFile(ctx, l.node, s.filePath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; the API lists it, so SSH may lead to another machine", err)
	}
	return live, err
}

// Delete removes the file if the resource owns it.
func (f *File) Delete(ctx context.Context, req infer.DeleteRequest[FileState]) (infer.DeleteResponse, error) {
	return infer.DeleteResponse{}, copiesOf(ctx, &req.State.Node, &req.State.StoredFile).removeAll(ctx, checksum{"sha256", req.State.SHA256})
}
