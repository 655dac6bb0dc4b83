package storage

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"crypto"
	_ "crypto/md5" // publishers still offer these checksums
	_ "crypto/sha1"
	"crypto/sha256"
	_ "crypto/sha512"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	stallLimit = 2 * time.Minute
	chunkSize  = 256 << 10
)

var (
	algorithms = map[string]crypto.Hash{
		"md5": crypto.MD5, "sha1": crypto.SHA1, "sha224": crypto.SHA224, "sha256": crypto.SHA256, "sha384": crypto.SHA384,
		"sha512": crypto.SHA512,
	}
	errStalled = fmt.Errorf("the server sent nothing for %s", stallLimit)
)

type checksum struct{ algorithm, hex string }

// parseChecksum tells the algorithm by the length. It takes "sha256:" before the digits and, as in a SHA256SUMS file, a name after them.
func parseChecksum(text string) (checksum, error) {
	first, _, _ := strings.Cut(strings.Join(strings.Fields(strings.ToLower(text)), " "), " ")
	named, digits, hasName := strings.Cut(first, ":")
	if !hasName {
		digits = first
	}
	if raw, err := hex.DecodeString(digits); err == nil {
		for name, algorithm := range algorithms {
			if algorithm.Size() == len(raw) && (!hasName || named == name) {
				return checksum{name, digits}, nil
			}
		}
	}
	return checksum{}, fmt.Errorf("%q is not a checksum; give the hex digits of an MD5, SHA-1, SHA-224, SHA-256, SHA-384 or SHA-512", text)
}

// remote is a file on a web server.
type remote struct {
	url         string
	checksum    checksum // of the file as published
	compression Compression
	insecure    bool
}

// shown is the URL without its credentials and query.
func (r remote) shown() string {
	u, err := url.Parse(r.url)
	if err != nil {
		return "the URL"
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}

// fetch downloads and unpacks a file into a temporary one, as an upload must know its size beforehand.
func fetch(ctx context.Context, from remote) (blob, error) {
	file, err := os.CreateTemp("", "pulumi-proxmox-*")
	if err != nil {
		return blob{}, err
	}
	// Where an open file can be removed, not even a killed provider leaves it behind.
	_ = os.Remove(file.Name())
	content := blob{close: func() { _, _ = file.Close(), os.Remove(file.Name()) }}
	sum := sha256.New()
	if content.size, err = from.copyTo(ctx, io.MultiWriter(sparseWriter{file}, sum)); err == nil {
		err = file.Truncate(content.size)
	}
	if err != nil {
		content.close()
		// The error of an HTTP client quotes the whole URL.
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		return blob{}, fmt.Errorf("downloading %s to this machine: %w", from.shown(), err)
	}
	content.sha256 = hex.EncodeToString(sum.Sum(nil))
	content.open = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(file, 0, content.size)), nil }
	return content, nil
}

func (r remote) copyTo(ctx context.Context, out io.Writer) (int64, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallLimit, func() { cancel(errStalled) })
	defer stall.Stop()
	response, err := r.get(ctx)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("the server answered %s", response.Status)
	}
	published := io.Reader(&progressReader{Reader: response.Body, reporter: pve.Report(ctx), what: r.shown(),
		total: response.ContentLength, stall: stall})
	if r.checksum.hex == "" {
		return unpack(ctx, out, published, r.compression)
	}
	sum := algorithms[r.checksum.algorithm].New()
	published = io.TeeReader(published, sum)
	size, err := unpack(ctx, out, published, r.compression)
	if err == nil {
		_, err = io.Copy(io.Discard, published)
	}
	got := hex.EncodeToString(sum.Sum(nil))
	if err == nil && got != r.checksum.hex {
		err = fmt.Errorf("checksum mismatch: its %s is %s, and %s was expected of the file as published",
			r.checksum.algorithm, got, r.checksum.hex)
	}
	return size, err
}

func (r remote) get(ctx context.Context) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return nil, err
	}
	client := http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, DisableCompression: true,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: r.insecure},
	}}
	return client.Do(req)
}

func unpack(ctx context.Context, out io.Writer, packed io.Reader, compression Compression) (size int64, err error) {
	plain := io.Reader(bufio.NewReaderSize(packed, chunkSize))
	switch compression {
	case Gzip:
		plain, err = gzip.NewReader(plain)
	case XZ:
		plain, err = xz.NewReader(plain)
	case Bzip2:
		plain = bzip2.NewReader(plain)
	case Zstd:
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(plain, zstd.WithDecoderConcurrency(1)); err == nil {
			defer decoder.Close()
		}
		plain = decoder
	}
	if err != nil {
		return 0, fmt.Errorf("unpacking it as %s: %w; set compression if the URL's ending misleads", compression, err)
	}
	// A few packed bytes can hold gigabytes, so cancellation is checked here too.
	for chunk := make([]byte, chunkSize); ctx.Err() == nil; {
		n, err := io.CopyBuffer(out, io.LimitReader(plain, 16*chunkSize), chunk)
		size += n
		if err != nil || n == 0 {
			return size, err
		}
	}
	return size, context.Cause(ctx)
}

// sparseWriter skips runs of zeros, which are most of a raw disk image.
type sparseWriter struct{ file *os.File }

func (w sparseWriter) Write(p []byte) (int, error) {
	if bytes.Count(p, []byte{0}) < len(p) {
		return w.file.Write(p)
	}
	_, err := w.file.Seek(int64(len(p)), io.SeekCurrent)
	return len(p), err
}

type progressReader struct {
	io.Reader
	reporter    pve.Reporter
	what        string
	read, total int64
	reported    time.Time
	stall       *time.Timer
}

func (r *progressReader) Read(p []byte) (int, error) {
	r.stall.Reset(stallLimit)
	n, err := r.Reader.Read(p)
	r.stall.Stop()
	r.read += int64(n)
	if time.Since(r.reported) > time.Second {
		r.reported = time.Now()
		message := fmt.Sprintf("downloading %s: %d MiB", r.what, r.read>>20)
		if r.total > 0 {
			message += fmt.Sprintf(" (%d%%)", 100*r.read/r.total)
		}
		r.reporter.Status(message)
	}
	return n, err
}
