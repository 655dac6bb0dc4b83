package storage

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"unicode/utf8"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cloudinit"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/textfile"
)

// A snippet is held in memory. Proxmox itself reads at most 1 MiB of cloud-init data from one.
const maxSnippetBytes = 16 << 20

func (args FileArgs) text() []byte {
	if args.ContentType == Snippets {
		return []byte(cloudinit.Normalize(valueOf(args.Content)))
	}
	return []byte(valueOf(args.Content))
}

// load returns the content as it is to be stored.
func (args FileArgs) load(ctx context.Context) (blob, error) {
	if args.Source == nil {
		return blobOf(args.text()), nil
	}
	content, err := assetBlob(ctx, args.Source.Asset)
	if err != nil {
		return blob{}, fmt.Errorf("source: %w", err)
	}
	if args.ContentType != Snippets {
		return content, nil
	}
	defer content.close()
	if content.size > maxSnippetBytes {
		return blob{}, fmt.Errorf("source has %d MiB, and a snippet may have %d; an image needs another contentType",
			content.size>>20, maxSnippetBytes>>20)
	}
	text, err := content.head(maxSnippetBytes)
	return blobOf([]byte(cloudinit.Normalize(string(text)))), err
}

// loadChecked is load for content that is about to be stored.
func (args FileArgs) loadChecked(ctx context.Context) (blob, error) {
	content, err := args.load(ctx)
	if err != nil {
		return blob{}, err
	}
	if err := cmp.Or(checkImageFormat(content, args.ContentType, args.FileName), args.checkSnippet(ctx, content)); err != nil {
		content.close()
		return blob{}, err
	}
	return content, nil
}

// checkSnippet refuses new text that is in the wrong encoding, or a cloud-config that is no YAML. Binary content passes.
func (args FileArgs) checkSnippet(ctx context.Context, content blob) error {
	r, input := lifecycle.Current(ctx), "content"
	if args.Source != nil {
		input = "source"
	}
	if args.ContentType != Snippets || !r.Changed(input) {
		return nil
	}
	text, err := content.head(content.size)
	switch {
	case err != nil || !utf8.Valid(text):
		return err
	case bytes.IndexByte(text, 0) >= 0:
		return fmt.Errorf("%s of %s %w", input, args.FileName, textfile.ErrNUL)
	}
	if err := cloudinit.CheckConfig(string(text)); err != nil {
		return fmt.Errorf("%s: %w", input, err)
	}
	return nil
}

// previewSnippet checks content that is at hand. A source that cannot be read yet may be made by another resource.
func (args FileArgs) previewSnippet(ctx context.Context) error {
	if args.ContentType != Snippets || args.Source != nil && (args.Source.Asset == nil || args.Source.Asset.IsURI()) {
		return nil
	}
	content, err := args.load(ctx)
	if err != nil {
		return nil
	}
	defer content.close()
	return args.checkSnippet(ctx, content)
}

func assetBlob(ctx context.Context, asset *resource.Asset) (blob, error) {
	file := asset.Path
	if asset.IsURI() {
		address, err := url.Parse(asset.URI)
		if err != nil || address.Scheme != "file" {
			return fetch(ctx, remote{url: asset.URI})
		}
		file = address.Path
	}
	if file == "" {
		return blobOf([]byte(asset.Text)), nil
	}
	info, err := os.Stat(file)
	if err != nil {
		return blob{}, err
	}
	// The engine has hashed the file already, and the server checks that hash.
	err = asset.EnsureHash()
	return blob{open: func() (io.ReadCloser, error) { return os.Open(file) }, size: info.Size(), sha256: asset.Hash, close: func() {}}, err
}

func (b blob) head(limit int64) ([]byte, error) {
	r, err := b.open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, limit))
}

var signatures = map[string]string{
	"QFI\xfb": "a qcow2 image", "KDMV": "a vmdk image",
	"\x1f\x8b\x08": "compressed with gzip", "\xfd7zXZ\x00": "compressed with xz", "\x28\xb5\x2f\xfd": "compressed with zstd",
}

// checkImageFormat stops what Proxmox would accept as a raw image, and copy to a disk that cannot boot.
func checkImageFormat(content blob, contentType FileType, name string) error {
	if contentType != Import || path.Ext(name) != ".raw" {
		return nil
	}
	head, err := content.head(8)
	for signature, what := range signatures {
		if bytes.HasPrefix(head, []byte(signature)) {
			return fmt.Errorf("%s is named as a raw disk image, but it is %s; store it unpacked, with a fileName that ends in its real format",
				name, what)
		}
	}
	return err
}

type fileWriter struct {
	content blob
	secret  bool
	newMode bool
	// storedSHA256 is what the resource last wrote, if that is sure.
	storedSHA256 string
}

func (w fileWriter) matches(ctx context.Context, s storageFile, existing entry) (bool, error) {
	if w.newMode || existing.Size != 0 && int64(existing.Size) != w.content.size {
		return false, nil
	}
	if w.storedSHA256 != "" {
		return w.storedSHA256 == w.content.sha256, nil
	}
	return s.hasChecksum(ctx, checksum{"sha256", w.content.sha256})
}

func (w fileWriter) write(ctx context.Context, s storageFile, _ bool) error {
	if s.contentType() != Snippets {
		return s.upload(ctx, s.API, w.content)
	}
	text, err := w.content.head(w.content.size)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if bytes.HasPrefix(text, []byte("#!")) {
		mode = 0o755
	}
	if w.secret {
		mode &= 0o700
	}
	return s.withSSHAdvice(s.SSH.WriteFile(ctx, s.node, s.filePath(), bytes.NewReader(text), mode))
}
