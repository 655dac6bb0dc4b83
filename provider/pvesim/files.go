package pvesim

import (
	"cmp"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/payload"
)

// StoredFile is an ISO image, a container template, a disk image for import, or a snippet.
type StoredFile struct {
	Size int64
	// SHA256 is in hex. For a simulated download it is the checksum that the request gave, or a made-up one.
	SHA256 string
	// Content is nil for a file over 8 MiB, which is hashed and not kept, and for a simulated download.
	Content []byte
	Mode    fs.FileMode
}

// StoredFile returns the file with a volume id such as local:iso/x.iso, as a node sees it.
func (s *Sim) StoredFile(node, volumeID string) (file StoredFile, found bool) {
	s.cluster.Do(func() {
		volume, err := s.cluster.Volume(node, volumeID)
		if found = err == nil && volume.VMID == 0; found {
			content := payload.OfVolume(volume)
			mode, _ := strconv.ParseUint(cmp.Or(volume.Meta["mode"], "0644"), 8, 32)
			file = StoredFile{Size: content.Size, SHA256: content.Sum("sha256"), Content: slices.Clone(content.Bytes), Mode: fs.FileMode(mode)}
		}
	})
	return file, found
}

// StoreFile puts a file on a storage, as an administrator does with scp, replacing any of that name.
func (s *Sim) StoreFile(t testing.TB, node, volumeID string, content []byte) {
	t.Helper()
	id, name, _ := strings.Cut(volumeID, ":")
	s.cluster.Do(func() {
		storage, err := s.cluster.StorageOn(node, id)
		if err == nil {
			_, err = payload.Of(content).Store(storage, node, name)
		}
		if err != nil {
			t.Fatalf("storing %s: %v", volumeID, err)
		}
	})
}
