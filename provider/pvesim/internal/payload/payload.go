// Package payload is what the simulator remembers of a file: its size, its checksums and what kind of image it is.
// Only small files keep their bytes.
package payload

import (
	"archive/tar"
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"maps"
	"strings"
)

const (
	// KeepLimit is the size of the largest file whose bytes are kept.
	KeepLimit  = 8 << 20
	sectorSize = 512
)

var hashes = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

// File is immutable once made.
type File struct {
	Size int64
	// Bytes is the whole content, or nil for a file that is large or simulated.
	Bytes []byte
	// Format is "raw", "qcow2" or "vmdk", or "ova" for an archive with an OVF manifest.
	Format      string
	VirtualSize int64
	HasBacking  bool
	// Simulated says that the content never existed, so that only the checksums in Sums are known.
	Simulated bool
	Sums      map[string]string // hex by algorithm
	// Image names the preset's file that this is a copy of, if any.
	Image string
}

// Of describes content that is at hand.
func Of(content []byte) *File {
	file := &File{Size: int64(len(content)), Bytes: append([]byte{}, content...)}
	file.identify(content)
	return file
}

// Read consumes r in constant memory. A large file's checksum is known afterwards for SHA-256 and the given algorithm.
func Read(r io.Reader, algorithm string) (*File, error) {
	var head bytes.Buffer
	if _, err := head.ReadFrom(io.LimitReader(r, KeepLimit+1)); err != nil {
		return nil, err
	}
	if head.Len() <= KeepLimit {
		return Of(head.Bytes()), nil
	}
	running := map[string]hash.Hash{"sha256": sha256.New()}
	if newHash := hashes[algorithm]; newHash != nil {
		running[algorithm] = newHash()
	}
	var writers []io.Writer
	for _, h := range running {
		writers = append(writers, h)
	}
	size, err := io.Copy(io.MultiWriter(writers...), io.MultiReader(bytes.NewReader(head.Bytes()), r))
	if err != nil {
		return nil, err
	}
	file := &File{Size: size, Sums: map[string]string{}}
	for name, h := range running {
		file.Sums[name] = hex.EncodeToString(h.Sum(nil))
	}
	file.identify(head.Bytes())
	return file, nil
}

func (f *File) identify(head []byte) {
	f.Format, f.VirtualSize = "raw", Sectors(f.Size)
	switch {
	case len(head) >= 72 && bytes.HasPrefix(head, []byte("QFI\xfb")):
		f.Format, f.VirtualSize = "qcow2", int64(binary.BigEndian.Uint64(head[24:]))
		f.HasBacking = binary.BigEndian.Uint64(head[8:]) != 0
	case len(head) >= 20 && bytes.HasPrefix(head, []byte("KDMV")):
		f.Format, f.VirtualSize = "vmdk", int64(binary.LittleEndian.Uint64(head[12:]))*sectorSize
	case hasManifest(head):
		f.Format = "ova"
	}
}

func hasManifest(head []byte) bool {
	archive := tar.NewReader(bytes.NewReader(head))
	for {
		entry, err := archive.Next()
		if err != nil {
			return false
		}
		if strings.HasSuffix(entry.Name, ".ovf") {
			return true
		}
	}
}

// Sectors rounds a size up to whole sectors, as qemu-img reports a raw file.
func Sectors(size int64) int64 { return (size + sectorSize - 1) / sectorSize * sectorSize }

// Sum returns the checksum in hex. Where it cannot be known, it is made up, the same each time.
func (f *File) Sum(algorithm string) string {
	if sum, known := f.Sums[algorithm]; known {
		return sum
	}
	h := hashes[algorithm]()
	if f.Bytes != nil {
		h.Write(f.Bytes)
	} else {
		fmt.Fprint(h, f.Size, f.Format, f.Sums)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// Claiming gives a simulated file the checksum that a client expects of it, unless it has one
// or the claim is plainly a placeholder, such as all zeros.
func (f *File) Claiming(algorithm, sum string) *File {
	_, known := f.Sums[algorithm]
	raw, err := hex.DecodeString(sum)
	if !f.Simulated || known || err != nil || sum == "" || len(raw) != hashes[algorithm]().Size() || strings.Trim(sum, sum[:1]) == "" {
		return f
	}
	claimed := *f
	claimed.Sums = map[string]string{algorithm: strings.ToLower(sum)}
	maps.Copy(claimed.Sums, f.Sums)
	return &claimed
}
