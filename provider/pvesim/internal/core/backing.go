package core

import (
	"cmp"
	"slices"
	"strings"
)

// backingKeys lists, by type, the options that say where a storage's data is.
var backingKeys = map[string][]string{
	NFS: {"server", "export"}, CIFS: {"server", "share", "subdir"}, CephFS: {"fs-name", "subdir"},
	LVM: {"vgname"}, LVMThin: {"vgname", "thinpool"}, ZFS: {"pool"}, RBD: {"namespace"},
	ISCSI: {"portal", "target"}, PBS: {"server", "datastore", "namespace"}, LINSTOR: {"resourcegroup"},
}

// backing identifies the directory, pool or share that holds the storage's volumes.
func (s *Storage) backing() string {
	parts := []string{s.Type}
	switch s.Type {
	case Dir:
		parts = append(parts, s.Path)
	case RBD:
		parts = append(parts, cmp.Or(s.Options["pool"], "rbd"))
	}
	for _, key := range backingKeys[s.Type] {
		parts = append(parts, s.Options[key])
	}
	return strings.Join(parts, "\n")
}

// DefineStorage adds a storage. It shows the volumes that an earlier storage left on the same backing store.
func (c *Cluster) DefineStorage(s *Storage, node string) {
	c.Storages = append(c.Storages, s)
	c.reattach(s, node)
}

// UndefineStorage removes a storage. Its volumes stay on the backing store.
func (c *Cluster) UndefineStorage(s *Storage, node string) {
	c.Storages = slices.DeleteFunc(c.Storages, func(other *Storage) bool { return other == s })
	c.detach(s, node)
}

// RedefineStorage gives a storage new settings, which may point it at another backing store.
func (c *Cluster) RedefineStorage(s *Storage, changed Storage, node string) {
	before := *s
	*s = changed
	s.volumes = nil
	if before.backing() == s.backing() {
		s.takeVolumes(&before, node)
		return
	}
	left := before
	left.volumes = nil
	left.takeVolumes(&before, node)
	c.detach(&left, node)
	c.reattach(s, node)
}

func (c *Cluster) detach(s *Storage, node string) {
	for _, other := range c.Storages {
		if other.backing() == s.backing() {
			other.takeVolumes(s, node)
			return
		}
	}
	c.Undefined = append(c.Undefined, s)
}

func (c *Cluster) reattach(s *Storage, node string) {
	i := slices.IndexFunc(c.Undefined, func(old *Storage) bool { return old.backing() == s.backing() })
	if i >= 0 {
		s.takeVolumes(c.Undefined[i], node)
		c.Undefined = slices.Delete(c.Undefined, i, i+1)
	}
}

// takeVolumes moves all volumes over. If only one of the two is shared, the given node still sees what it saw.
func (s *Storage) takeVolumes(from *Storage, node string) {
	for place, volumes := range from.volumes {
		if place == from.place(node) {
			place = s.place(node)
		}
		for _, volume := range volumes {
			s.putAt(place, volume)
		}
	}
	from.volumes = nil
}

// BytesInPool is the size of the volumes that a node sees in a ZFS or Ceph pool, whether or not a storage still shows them.
func (c *Cluster) BytesInPool(storageType, pool, node string) (total int64) {
	for _, s := range slices.Concat(c.Storages, c.Undefined) {
		if top, _, _ := strings.Cut(cmp.Or(s.Options["pool"], "rbd"), "/"); s.Type == storageType && top == pool {
			total += s.Used(node)
		}
	}
	return total
}

// StorageOnNode names a storage on one node.
type StorageOnNode struct{ Storage, Node string }

// Activate fails if the node cannot reach the storage's backing store.
func (c *Cluster) Activate(s *Storage, node string) error {
	if reason := c.StorageFailures[StorageOnNode{s.ID, node}]; reason != "" {
		return Errorf("%s", reason)
	}
	if s.Type == PBS && !s.Secrets.Has("password") {
		return Errorf("%s: error fetching datastores - 401 Unauthorized", s.ID)
	}
	if c.FindBacking != nil {
		return c.FindBacking(s)
	}
	return nil
}
