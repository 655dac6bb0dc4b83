package storage

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
)

// Download is a file that comes from a web server or an OCI registry.
type Download struct{}

// Annotate describes the resource.
func (d *Download) Annotate(a infer.Annotator) {
	a.Describe(d, "A disk image, ISO image or container template that a node fetches from a URL or an OCI registry.\n\n"+
		"What the node cannot unpack (xz, and any compressed disk image) is downloaded and unpacked by the provider, and uploaded. "+
		"The file is fetched again only when it is gone or the inputs ask for another; a change at the URL or on the node is no drift. "+
		"A file that is already there is adopted if it has the `checksum`, and is otherwise an error.\n\n"+
		"Import with the id `node/storage:type/name`, such as `pve1/local:import/noble.qcow2`.")
}

// Compression is how a published file is packed.
type Compression string

// The ways of packing.
const (
	Uncompressed Compression = "none"
	Gzip         Compression = "gz"
	XZ           Compression = "xz"
	Zstd         Compression = "zst"
	Bzip2        Compression = "bz2"
)

// Values lists the enum's members.
func (Compression) Values() []infer.EnumValue[Compression] {
	return lifecycle.Enum(Uncompressed, Gzip, XZ, Zstd, Bzip2)
}

// DownloadArgs are the inputs of Download.
type DownloadArgs struct {
	Node         *string      `pulumi:"node,optional"`
	Nodes        []string     `pulumi:"nodes,optional"`
	Storage      string       `pulumi:"storage"`
	URL          *string      `pulumi:"url,optional"`
	OCIImage     *string      `pulumi:"ociImage,optional"`
	ContentType  *FileType    `pulumi:"contentType,optional"`
	FileName     *string      `pulumi:"fileName,optional"`
	Checksum     *string      `pulumi:"checksum,optional"`
	Compression  *Compression `pulumi:"compression,optional"`
	Insecure     *bool        `pulumi:"insecure,optional"`
	FetchLocally *bool        `pulumi:"fetchLocally,optional"`
	Overwrite    *bool        `pulumi:"overwrite,optional"`
}

// Annotate describes the inputs.
func (args *DownloadArgs) Annotate(a infer.Annotator) {
	a.Describe(&args.Node, nodeDescription)
	a.Describe(&args.Nodes, nodesDescription+" Set `checksum`, or a node that is added later may fetch other content.")
	a.Describe(&args.Storage, storageDescription)
	a.Describe(&args.URL, "An `http` or `https` URL. Give this or `ociImage`. One with credentials or a query is stored as a secret. "+
		"A new URL is fetched, unless `checksum` stays the same or only the credentials differ.")
	a.Describe(&args.OCIImage, "A public OCI image to pull as a container template, such as `docker.io/library/nginx:1.27`. "+
		"Give this or `url`. "+
		"The tag defaults to `latest`; Proxmox accepts no digest. Needs Proxmox VE 9.1.")
	a.Describe(&args.ContentType, "What the file is: `import` (a disk image), `iso` or `vztmpl` (a container template). "+
		"Default: by the ending of `fileName` or of the URL, where `.img` is a disk image.")
	a.Describe(&args.FileName, "The file's name. "+
		""+extensionsDescription+" Default: the last part of the URL or image, without a compression's ending; "+
		"a disk image's `.img` becomes `.qcow2`, or `.raw` if it is compressed. Another name replaces the file.")
	a.Describe(&args.Checksum, "The checksum of the file as published, before unpacking, in hex. "+
		"Its length tells the algorithm: MD5, SHA-1, SHA-224, SHA-256, SHA-384 or SHA-512. Default: nothing is checked.")
	a.Describe(&args.Compression, "How the published file is packed. Default: by the URL's ending. Container templates stay packed.")
	a.Describe(&args.Insecure, "Accept any TLS certificate from the web server. Default: false.")
	a.Describe(&args.FetchLocally, "Download to the machine that runs Pulumi and upload from there, for a node that cannot reach the URL "+
		"or to keep the URL out of the node's task log. Default: false, unless the node cannot unpack the file.")
	a.Describe(&args.Overwrite, overwriteDescription)
}

// DownloadState is the state of Download.
type DownloadState struct {
	DownloadArgs
	StoredFile
	Node        string   `pulumi:"node"`
	ContentType FileType `pulumi:"contentType"`
	FileName    string   `pulumi:"fileName"`
}

// Annotate describes the outputs.
func (s *DownloadState) Annotate(a infer.Annotator) {
	a.Describe(&s.Node, nodeOutputDescription)
	a.Describe(&s.ContentType, "The content type that the file is stored as.")
	a.Describe(&s.FileName, "The name that the file is stored under.")
}

func (s *DownloadState) place(l location) {
	s.VolumeID, s.ContentType, s.FileName = l.volumeID, l.contentType(), l.fileName()
}

var downloadPlace = []string{"node", "storage", "contentType", "fileName", "url", "ociImage", "compression"}

// isNamed reports whether the inputs that decide the volume id are known.
func isNamed(inputs lifecycle.Tree, args DownloadArgs) bool {
	return allKnown(inputs, "storage", "contentType", "fileName") &&
		(args.FileName != nil || allKnown(inputs, "url", "ociImage", "compression"))
}

// Validate checks the inputs. The URL may be missing, as an imported file has none.
func (*Download) Validate(v *lifecycle.Validation, args DownloadArgs) {
	validatePlace(v, valueOf(args.Node), args.Storage)
	validateNodes(v, args.Nodes)
	if args.holdsCredentials() {
		v.MarkSecret("url")
	}
	if _, err := parseChecksum(valueOf(args.Checksum)); err != nil && args.Checksum != nil {
		v.Fail("checksum", "%v", err)
	}
	if args.OCIImage != nil {
		validateImage(v, args)
	}
	// The URL is not quoted, as it may hold a password.
	u, err := url.Parse(args.address())
	if args.URL != nil && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		v.Fail("url", "expected an address that starts with http:// or https://, with special characters percent-encoded; "+
			"for a local file use a File resource")
		return
	}
	if valueOf(args.ContentType) == Snippets {
		v.Fail("contentType", "Proxmox cannot download snippets; use a File resource with a RemoteAsset")
	} else if isNamed(v.Inputs, args) {
		contentType, name := args.naming()
		validateNaming(v, args, contentType, name)
	}
}

func validateNaming(v *lifecycle.Validation, args DownloadArgs, contentType FileType, name string) {
	err := checkFileName(name, contentType)
	switch {
	case args.URL == nil && args.OCIImage == nil && args.FileName == nil:
		v.Fail("url", "give url or ociImage")
	case contentType == "":
		v.Fail("fileName", "%q does not say what kind of file this is; "+
			"give a fileName that ends in .qcow2, .raw, .vmdk, .ova, .iso or .tar.gz (or .xz, .zst, .bz2)", name)
	case err != nil && args.FileName == nil:
		v.Fail("fileName", "this property is needed, as the URL gives no usable name: %v", err)
	case err != nil:
		v.Fail("fileName", "%v", err)
	case args.OCIImage != nil && (contentType != Template || !strings.HasSuffix(name, ".tar")):
		v.Fail("fileName", "an OCI image is stored as vztmpl content, under a name that ends in .tar")
	}
}

// Compare replaces a file whose name or place changes. A default name follows the URL.
func (r *Download) Compare(d *lifecycle.Diff, state DownloadState, args DownloadArgs) {
	args = args.afterImport(d.Imported, state)
	to, known := args.location(), isNamed(d.New, args) && d.New.Known("node")
	d.Same("checksum", func(old, now any) bool { return old != nil && now != nil && args.checksum() == state.checksum() })
	for _, flag := range []string{"insecure", "fetchLocally", "overwrite"} {
		d.Same(flag, sameFlag)
	}
	if known && to.volumeID == state.VolumeID {
		d.Drop(func(c lifecycle.Change) bool { return c.Path.Under("contentType", "fileName") })
	} else if known && !d.Changed(downloadPlace...) {
		// An import gave the file a name that the program does not repeat.
		to.volumeID = state.VolumeID
	}
	comparePlace(d, state.StoredFile, state.Node, to, known, downloadPlace...)
}

// afterImport keeps the name of an imported file when the program gives none.
func (args DownloadArgs) afterImport(imported bool, state DownloadState) DownloadArgs {
	if imported && args.FileName == nil {
		args.FileName, args.ContentType = &state.FileName, &state.ContentType
	}
	return args
}

// Create fetches the file.
func (r *Download) Create(ctx context.Context, req infer.CreateRequest[DownloadArgs]) (infer.CreateResponse[DownloadState], error) {
	inputs, l := lifecycle.Current(ctx).Inputs, req.Inputs.location()
	req.Inputs.hideURL(lifecycle.Current(ctx))
	state := DownloadState{DownloadArgs: req.Inputs, Node: l.node}
	state.place(l)
	var err error
	switch {
	case !inputs.Has("url") && !inputs.Has("ociImage"):
		err = errors.New("a new download needs url or ociImage")
	case req.DryRun:
		err = previewDownload(ctx, &state, true)
	default:
		err = storeDownload(ctx, &state, true, checksum{})
	}
	return infer.CreateResponse[DownloadState]{ID: location{state.Node, state.VolumeID}.id(), Output: state}, err
}

// Update fetches the file again, under the same name, if the inputs now ask for another.
func (r *Download) Update(
	ctx context.Context, req infer.UpdateRequest[DownloadArgs, DownloadState],
) (infer.UpdateResponse[DownloadState], error) {
	request, state := lifecycle.Current(ctx), req.State
	state.DownloadArgs = req.Inputs
	req.Inputs.hideURL(request)
	outdated := req.Inputs.needsRefetch(req.State.DownloadArgs)
	var err error
	if req.DryRun {
		request.MarkUnknown("size", "owned")
		err = previewDownload(ctx, &state, hasOrigin(request) && (outdated || request.Resuming))
	} else {
		err = storeDownload(ctx, &state, outdated, req.State.storedChecksum())
	}
	return infer.UpdateResponse[DownloadState]{Output: state}, err
}

func hasOrigin(r *lifecycle.Request) bool { return r.Inputs.Has("url") || r.Inputs.Has("ociImage") }

func storeDownload(ctx context.Context, state *DownloadState, outdated bool, oldSum checksum) error {
	r, shared := lifecycle.Current(ctx), &fetcher{}
	defer shared.close()
	job := copyJob{
		nodes: declaredNodes(state.DownloadArgs.Node, state.Nodes), volumeID: state.VolumeID, overwrite: valueOf(state.Overwrite),
		outdated: outdated, oldSum: oldSum,
	}
	trusted := r.Creating && !outdated && !r.IsPending(refetch)
	if hasOrigin(r) {
		job.writer = func(old StoredFile) writer {
			return &downloader{args: state.DownloadArgs, fetcher: shared, trustExisting: trusted && old.VolumeID != ""}
		}
	}
	err := copiesOf(ctx, &state.Node, &state.StoredFile).converge(ctx, job)
	if shared.refetches.Load() {
		r.AddPending(refetch)
	}
	return err
}

func previewDownload(ctx context.Context, state *DownloadState, outdated bool) error {
	r := lifecycle.Current(ctx)
	if !isNamed(r.Inputs, state.DownloadArgs) {
		r.MarkUnknown("volumeId", "contentType", "fileName")
		state.ContentType = valueOf(state.DownloadArgs.ContentType)
	}
	nodes := declaredNodes(state.DownloadArgs.Node, state.Nodes)
	return copiesOf(ctx, &state.Node, &state.StoredFile).preview(ctx, nodes, func(node string, existing *StoredFile) error {
		if existing != nil && !outdated {
			return nil
		}
		return previewFetch(ctx, *state, node, existing)
	})
}

func previewFetch(ctx context.Context, state DownloadState, node string, existing *StoredFile) error {
	r, args := lifecycle.Current(ctx), state.DownloadArgs
	c, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	named := isNamed(r.Inputs, args)
	if named {
		preflight.ExpectFile(c, node, state.VolumeID)
	}
	check := checkPlace(ctx, c, node, args.Storage, state.ContentType)
	if named && allKnown(r.Inputs, "url", "ociImage", "compression", "fetchLocally") && !args.isLocal(state.ContentType) {
		checkNodeCanFetch(check, node, args)
	}
	overwrite := valueOf(args.Overwrite) || !r.Inputs.Known("overwrite")
	switch {
	case !named || !r.Inputs.Known("checksum") || args.Checksum != nil:
	case existing == nil && !overwrite:
		warnIfTaken(ctx, check, c.API, location{node, state.VolumeID}, "a checksum shows it to be the same")
	case existing != nil && !mayChange(ctx, c, node, *existing, overwrite):
		check.Fail("%v", errAdopted(state.VolumeID))
	}
	return check.Err()
}

func checkNodeCanFetch(check *preflight.Checker, node string, args DownloadArgs) {
	if args.OCIImage != nil {
		check.Feature("OCI images", 9, 1)
		check.Privilege("/nodes/"+node, "Sys.AccessNetwork", "pull an OCI image")
		return
	}
	if !check.Holds("/", "Sys.Audit") || !check.Holds("/", "Sys.Modify") {
		check.Privilege("/nodes/"+node, "Sys.AccessNetwork", "let the node download a URL, which fetchLocally avoids")
	}
	if args.compression(args.location().contentType()) == Bzip2 {
		check.Feature("unpacking bz2 on the node, which fetchLocally avoids", 8, 3)
	}
	if u, err := url.Parse(args.address()); err == nil && u.User != nil {
		check.Warn("Proxmox writes the URL, with its credentials, to the node's task log; set fetchLocally to keep it from the node.")
	}
}

// Read only checks that the file exists.
func (*Download) Read(
	ctx context.Context, req infer.ReadRequest[DownloadArgs, DownloadState],
) (response infer.ReadResponse[DownloadArgs, DownloadState], err error) {
	args, state := req.Inputs, req.State
	l, err := locate(ctx, req.ID, &state.Node, &state.StoredFile)
	if err != nil {
		return response, err
	}
	if l.contentType() == Snippets {
		return response, errors.New("import a snippet as a File")
	}
	if keep, err := copiesOf(ctx, &state.Node, &state.StoredFile).refresh(ctx, &args.Nodes, nil); err != nil || !keep {
		return response, err
	}
	if lifecycle.Current(ctx).Importing {
		state.place(l)
		args = DownloadArgs{Node: &l.node, Storage: l.storage(), ContentType: &state.ContentType, FileName: &state.FileName}
	}
	state.DownloadArgs = args
	return infer.ReadResponse[DownloadArgs, DownloadState]{ID: req.ID, Inputs: args, State: state}, nil
}

// Delete removes the file if the resource owns it.
func (r *Download) Delete(ctx context.Context, req infer.DeleteRequest[DownloadState]) (infer.DeleteResponse, error) {
	return infer.DeleteResponse{}, copiesOf(ctx, &req.State.Node, &req.State.StoredFile).removeAll(ctx, req.State.storedChecksum())
}

// storedChecksum is empty unless the file is stored as it was published.
func (s *DownloadState) storedChecksum() checksum {
	if s.compression(s.ContentType) != Uncompressed {
		return checksum{}
	}
	return s.checksum()
}

// holdsCredentials reports whether the URL can hold a password or a signature.
func (args DownloadArgs) holdsCredentials() bool {
	u, err := url.Parse(args.address())
	return err != nil || u.User != nil || u.RawQuery != ""
}

// hideURL hides what is made of a secret URL. One with credentials is secret for their sake, so its file name stays readable.
func (args DownloadArgs) hideURL(r *lifecycle.Request) {
	if !r.IsSecret("url") || args.URL == nil || args.holdsCredentials() {
		return
	}
	r.Hide(remote{url: args.address()}.shown())
	if args.FileName == nil {
		r.Hide(args.location().fileName())
	}
}
