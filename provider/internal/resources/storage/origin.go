package storage

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

var (
	compressions = map[string]Compression{".gz": Gzip, ".xz": XZ, ".zst": Zstd, ".zstd": Zstd, ".bz2": Bzip2}
	taggedImage  = regexp.MustCompile(`^([a-zA-Z\d.-]+(:\d+)?/)?[a-z\d]+([._/-]+[a-z\d]+)*:\w[\w.-]{0,127}$`)
)

func (args DownloadArgs) address() string { return strings.TrimSpace(valueOf(args.URL)) }

func (args DownloadArgs) checksum() checksum {
	sum, _ := parseChecksum(valueOf(args.Checksum))
	return sum
}

func (args DownloadArgs) reference() string {
	reference := strings.TrimPrefix(strings.TrimSpace(valueOf(args.OCIImage)), "docker://")
	if reference != "" && !strings.Contains(path.Base(reference), ":") {
		return reference + ":latest"
	}
	return reference
}

func validateImage(v *lifecycle.Validation, args DownloadArgs) {
	if !taggedImage.MatchString(args.reference()) {
		v.Fail("ociImage", "expected registry/name:tag, such as docker.io/library/nginx:1.27; Proxmox accepts neither a digest nor credentials")
	}
	for _, key := range []string{"url", "checksum", "compression", "insecure", "fetchLocally"} {
		if v.Inputs.Known(key) && v.Inputs.Has(key) && v.Inputs.Get(key) != false {
			v.Fail(key, "this does not go with ociImage")
		}
	}
}

// published returns the last part of the URL without the ending that names a compression, and that compression.
func (args DownloadArgs) published() (name string, compression Compression) {
	if u, err := url.Parse(args.address()); err == nil {
		name = u.Path[strings.LastIndex(u.Path, "/")+1:]
	}
	compression = compressions[strings.ToLower(path.Ext(name))]
	if compression == "" || typeOf(name) == Template && args.Compression == nil || valueOf(args.Compression) == Uncompressed {
		return name, cmp.Or(valueOf(args.Compression), Uncompressed)
	}
	return strings.TrimSuffix(name, path.Ext(name)), cmp.Or(valueOf(args.Compression), compression)
}

// naming works out the content type and file name. The type is empty if nothing tells it.
func (args DownloadArgs) naming() (FileType, string) {
	declared := valueOf(args.ContentType)
	if args.FileName != nil {
		// A declared name is stored as it is, and only an ISO's can end in .img.
		if hasExtension(*args.FileName, ISO) {
			return cmp.Or(declared, ISO), *args.FileName
		}
		return cmp.Or(declared, typeOf(*args.FileName)), *args.FileName
	}
	if args.OCIImage != nil {
		return cmp.Or(declared, Template), safeFileName(path.Base(args.reference())) + ".tar"
	}
	name, compression := args.published()
	contentType := cmp.Or(declared, typeOf(name))
	// A compressed .img is raw, as qcow2 has its own compression.
	if compression != Uncompressed {
		return contentType, storedName(name, contentType, ".raw")
	}
	return contentType, storedName(name, contentType, ".qcow2")
}

func (args DownloadArgs) location() location {
	contentType, name := args.naming()
	return fileAt(declaredNodes(args.Node, args.Nodes)[0], args.Storage, contentType, name)
}

func (args DownloadArgs) compression(contentType FileType) Compression {
	if contentType != Template || args.Compression != nil {
		_, compression := args.published()
		return compression
	}
	return Uncompressed
}

// isLocal reports whether the provider fetches the file, not the node.
func (args DownloadArgs) isLocal(contentType FileType) bool {
	compression := args.compression(contentType)
	return valueOf(args.FetchLocally) || compression == XZ || compression != Uncompressed && contentType != ISO
}

// needsRefetch reports whether a file fetched for the old inputs may not be the one that is wanted now.
func (args DownloadArgs) needsRefetch(old DownloadArgs) bool {
	_, compression := args.published()
	_, oldCompression := old.published()
	switch {
	case args.Checksum != nil:
		return args.checksum() != old.checksum() || args.Compression != nil && old.URL != nil && compression != oldCompression
	case old.URL == nil && old.OCIImage == nil:
		return false // imported
	}
	return withoutCredentials(args.address()) != withoutCredentials(old.address()) || args.reference() != old.reference() ||
		compression != oldCompression
}

func withoutCredentials(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	u.User = nil
	return u.String()
}

// fetcher fetches and unpacks a file at most once, for all the nodes that need it.
type fetcher struct {
	once    sync.Once
	content blob
	err     error
	fetched atomic.Bool
	// refetches is set once a file that exists has been found outdated.
	refetches atomic.Bool
}

func (f *fetcher) close() {
	if f.fetched.Load() {
		f.content.close()
	}
}

// downloader puts a Download's file in place on one node.
type downloader struct {
	*fetcher
	args DownloadArgs
	// trustExisting says that a file which is there came from an interrupted Create. Proxmox never leaves a partial file.
	trustExisting bool
}

func (d *downloader) fetch(ctx context.Context, s storageFile) (blob, error) {
	d.once.Do(func() {
		d.content, d.err = fetch(ctx, remote{
			url: d.args.address(), checksum: d.args.checksum(), compression: d.args.compression(s.contentType()), insecure: valueOf(d.args.Insecure),
		})
		d.fetched.Store(d.err == nil)
	})
	if d.err != nil {
		return blob{}, d.err
	}
	return d.content, checkImageFormat(d.content, s.contentType(), s.fileName())
}

func (d *downloader) matches(ctx context.Context, s storageFile, existing entry) (bool, error) {
	switch {
	case d.args.Checksum == nil:
		return d.trustExisting, nil
	case d.args.compression(s.contentType()) == Uncompressed:
		return s.hasChecksum(ctx, d.args.checksum())
	}
	// The checksum is that of the packed file, so only unpacking it tells what the stored one must be.
	content, err := d.fetch(ctx, s)
	if err != nil {
		return false, err
	}
	return fileWriter{content: content}.matches(ctx, s, existing)
}

// refetch is the pending step that says the existing file is outdated, so that a later run does not trust it.
const refetch = "refetch"

func (d *downloader) write(ctx context.Context, s storageFile, exists bool) error {
	if exists {
		d.refetches.Store(true)
	}
	if d.fetched.Load() || d.args.isLocal(s.contentType()) {
		content, err := d.fetch(ctx, s)
		if err != nil {
			return err
		}
		return s.upload(ctx, s.API, content)
	}
	// A node neither overwrites nor renames a file, so the old one has to go first.
	if exists {
		if err := cmp.Or(d.checkOrigin(ctx, s), ctx.Err()); err != nil {
			return err
		}
		if err := DeleteVolume(ctx, s.API, s.node, s.volumeID); err != nil {
			return err
		}
	}
	err := s.API.Run(ctx, d.call(s))
	if pve.Mentions(err, "is not in qcow2 format") {
		return fmt.Errorf("%w\nIf this is a raw disk image, give it a fileName that ends in .raw", err)
	}
	return err
}

// checkOrigin keeps the old file from being deleted for a URL that is plainly wrong.
// Other refusals prove nothing: some servers answer a download and not a HEAD request.
func (d *downloader) checkOrigin(ctx context.Context, s storageFile) error {
	if d.args.URL == nil {
		return nil
	}
	params := pve.Params{"url": d.args.address(), "verify-certificates": !valueOf(d.args.Insecure)}
	err := s.API.Get(ctx, pve.Path("nodes", s.node, "query-url-metadata"), params, nil)
	if pve.IsForbidden(err) || pve.Mentions(err, "response: '404", "response: '410", "response: '401", "response: '500") {
		return fmt.Errorf("%s is kept, as the node cannot fetch its replacement: %w", s.volumeID, err)
	}
	return nil
}

func (d *downloader) call(s storageFile) pve.Call {
	call := pve.Call{
		Method: http.MethodPost, Limits: []pve.Limit{pve.NodeLimit(s.node)},
		Done: func(ctx context.Context) (bool, error) {
			found, err := s.findFile(ctx, s.API)
			return found != nil, err
		},
	}
	if d.args.OCIImage != nil {
		call.Path, call.What = s.path("oci-registry-pull"), "pull "+d.args.reference()+" to "+s.String()
		call.Params = pve.Params{"reference": d.args.reference(), "filename": strings.TrimSuffix(s.fileName(), ".tar")}
		call.Task = &pve.TaskHint{Node: s.node, Type: "ociregistrypull", ID: s.fileName()}
		return call
	}
	call.Path, call.What = s.path("download-url"), "download "+s.String()
	call.Params = pve.Params{"url": d.args.address(), "content": string(s.contentType()), "filename": s.fileName()}
	call.Task = &pve.TaskHint{Node: s.node, Type: "download", ID: s.fileName()}
	if sum := d.args.checksum(); sum.hex != "" {
		call.Params["checksum"], call.Params["checksum-algorithm"] = sum.hex, sum.algorithm
	}
	if compression := d.args.compression(s.contentType()); compression != Uncompressed {
		call.Params["compression"] = string(compression)
	}
	if valueOf(d.args.Insecure) {
		call.Params["verify-certificates"] = false
	}
	return call
}
