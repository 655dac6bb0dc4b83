package core

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Types of storage.
const (
	Dir     = "dir"
	NFS     = "nfs"
	CIFS    = "cifs"
	LVM     = "lvm"
	LVMThin = "lvmthin"
	ZFS     = "zfspool"
	RBD     = "rbd"
	CephFS  = "cephfs"
	ISCSI   = "iscsi"
	PBS     = "pbs"
	// LINSTOR is a plugin from another vendor, with volume names of its own.
	LINSTOR = "drbd"
)

// LUN is the one volume of every iSCSI target.
const LUN = "0.0.0.scsi-36001405000000000000000000000001"

// Storage is an entry of the storage configuration, with its volumes.
type Storage struct {
	ID, Type string
	// Path is the mount point of a file storage.
	Path    string
	Content []string
	// Nodes limits the storage to some nodes; empty means all.
	Nodes            []string
	Shared, Disabled bool
	// ContentDirs overrides the subdirectory of a content type.
	ContentDirs map[string]string
	// Options holds the other keys of the entry, such as vgname and pool.
	Options map[string]string
	// Secrets holds the passwords and keys, which the API never shows.
	Secrets  params.Values
	Capacity int64
	// Implied marks a local storage that is not in the file, but made up on reading it.
	Implied bool
	// SnapshotsRawFiles lets a directory take snapshots of raw files, as one storage in the recordings does.
	SnapshotsRawFiles bool

	volumes map[string]map[string]*Volume
}

// Volume is a disk image or a file.
type Volume struct {
	Storage *Storage
	// Node is empty on shared storage.
	Node string
	// Name is the volume id without the storage.
	Name            string
	Content, Format string
	Size            int64
	// VMID is the owner of a disk image.
	VMID    int
	Created time.Time
	// Base is the volume that a linked clone depends on.
	Base *Volume
	// Data is the content of a file. For a disk it is whatever stands for its content; copies inherit it.
	Data []byte
	// Meta holds facts that endpoints attach to a volume; copies inherit it.
	Meta map[string]string
	// DataID identifies the data of a disk. It follows the data through moves, and a copy has its own.
	DataID string
	// Snapshots lists the saved states, oldest first.
	Snapshots []VolumeSnapshot
	// Backup is the content of an archive that the simulator made.
	Backup *Backup
}

// VirtualSize is the key of Volume.Meta for the size, in bytes, of the disk inside an image file.
const VirtualSize = "virtual-size"

// ID is the volume id, storage:name.
func (v *Volume) ID() string { return v.Storage.ID + ":" + v.Name }

// IsBase reports whether the volume belongs to a template and can have linked clones.
func (v *Volume) IsBase() bool { return v.VMID != 0 && strings.HasPrefix(path.Base(v.Name), "base") }

// Path is where the volume is on its node.
func (v *Volume) Path() string { return v.Storage.PathOf(v.Name) }

// Storage returns the storage with that id.
func (c *Cluster) Storage(id string) (*Storage, error) {
	for _, storage := range c.Storages {
		if storage.ID == id {
			return storage, nil
		}
	}
	return nil, Errorf("storage '%s' does not exist", id)
}

// StorageOn returns a storage if it is enabled and active on the node.
func (c *Cluster) StorageOn(node, id string) (*Storage, error) {
	storage, err := c.Storage(id)
	switch {
	case err != nil:
		return nil, err
	case storage.Disabled:
		return nil, Errorf("storage '%s' is disabled", id)
	case !storage.On(node):
		return nil, Errorf("storage '%s' is not available on node '%s'", id, node)
	}
	if err := c.Activate(storage, node); err != nil {
		return nil, err
	}
	return storage, nil
}

// Volume returns the volume with that id, as seen from a node.
func (c *Cluster) Volume(node, volumeID string) (*Volume, error) {
	id, name, ok := strings.Cut(volumeID, ":")
	if !ok || name == "" {
		return nil, Errorf("unable to parse volume ID '%s'", volumeID)
	}
	storage, err := c.StorageOn(node, id)
	if err != nil {
		return nil, err
	}
	if _, err := storage.ParseName(name); err != nil {
		return nil, err
	}
	if volume := storage.Volume(node, name); volume != nil {
		return volume, nil
	}
	return nil, Errorf("volume '%s' does not exist", volumeID)
}

// On reports whether the storage is configured for the node.
func (s *Storage) On(node string) bool { return len(s.Nodes) == 0 || slices.Contains(s.Nodes, node) }

// Holds reports whether the content type is enabled.
func (s *Storage) Holds(content string) bool { return slices.Contains(s.Content, content) }

// IsFileBased reports whether volumes are files under Path.
func (s *Storage) IsFileBased() bool { return s.Path != "" }

func (s *Storage) place(node string) string {
	if s.Shared {
		return ""
	}
	return node
}

// Volume returns the volume of that name, or nil. A linked clone is found with or without its base's name.
func (s *Storage) Volume(node, name string) *Volume { return s.volumes[s.place(node)][s.ownName(name)] }

// Volumes lists what the node sees, by name.
func (s *Storage) Volumes(node string) []*Volume {
	byName := func(a, b *Volume) int { return strings.Compare(a.Name, b.Name) }
	return slices.SortedFunc(maps.Values(s.volumes[s.place(node)]), byName)
}

// Used is the space that the volumes on the node would take if full.
func (s *Storage) Used(node string) (bytes int64) {
	for _, volume := range s.volumes[s.place(node)] {
		bytes += volume.Size
	}
	return bytes
}

// Put stores a volume under its name, replacing any other. It takes no lock.
func (s *Storage) Put(node string, volume *Volume) *Volume { return s.putAt(s.place(node), volume) }

func (s *Storage) putAt(place string, volume *Volume) *Volume {
	volume.Storage, volume.Node = s, place
	if volume.Created.IsZero() {
		volume.Created = time.Now()
	}
	if volume.Meta == nil {
		volume.Meta = map[string]string{}
	}
	if s.volumes == nil {
		s.volumes = map[string]map[string]*Volume{}
	}
	if s.volumes[volume.Node] == nil {
		s.volumes[volume.Node] = map[string]*Volume{}
	}
	s.volumes[volume.Node][s.ownName(volume.Name)] = volume
	return volume
}

// PutFile stores data under a name such as iso/x.iso or snippets/x.yaml, replacing any file of that name.
func (s *Storage) PutFile(node, name string, data []byte) (*Volume, error) {
	parsed, err := s.ParseName(name)
	if err != nil {
		return nil, err
	}
	volume := &Volume{Name: name, Content: parsed.Content, Format: parsed.Format, Size: int64(len(data)), Data: data}
	return s.Put(node, volume), nil
}

// Remove drops the volume. It takes no lock and checks nothing.
func (v *Volume) Remove() {
	if v.Storage.Volume(v.Node, v.Name) == v {
		delete(v.Storage.volumes[v.Node], v.Storage.ownName(v.Name))
	}
}

// HasClones reports whether linked clones depend on the volume.
func (v *Volume) HasClones() bool {
	if !v.IsBase() {
		return false
	}
	for _, other := range v.Storage.volumes[v.Node] {
		if other.Base == v {
			return true
		}
	}
	return false
}
