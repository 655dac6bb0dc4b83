package core

import "cmp"

// Formats lists the image formats of the storage.
func (s *Storage) Formats() []string {
	switch {
	case s.IsFileBased():
		return []string{"raw", "qcow2", "vmdk", "subvol"}
	case s.Type == ZFS:
		return []string{"raw", "subvol"}
	case s.Type == LVM && s.chainsSnapshots():
		return []string{"qcow2", "raw"}
	}
	return []string{"raw"}
}

// DefaultFormat is the format of a new disk that asks for none.
func (s *Storage) DefaultFormat() string { return cmp.Or(s.Options["format"], s.Formats()[0]) }

func (s *Storage) chainsSnapshots() bool { return s.Options["snapshot-as-volume-chain"] == "1" }

// RoundUp returns the size that the storage really gives to a disk.
func (s *Storage) RoundUp(bytes int64) int64 {
	unit := int64(512)
	switch s.Type {
	case LVM, LVMThin:
		unit = 4 << 20
	case ZFS, RBD:
		unit = 1 << 20
	}
	return (bytes + unit - 1) / unit * unit
}

// HasTemplates reports whether a disk can become a base volume.
func (s *Storage) HasTemplates() bool { return s.Type != LVM && s.Type != LINSTOR && s.Type != ISCSI }

// CanSnapshot reports whether the volume can have snapshots.
func (v *Volume) CanSnapshot() bool {
	if v.Storage.IsFileBased() || v.Storage.Type == LVM {
		return v.Format == "qcow2" || v.Storage.SnapshotsRawFiles
	}
	return v.Storage.Type != ISCSI
}

// CanLink reports whether a linked clone can be made of the volume, or of the named snapshot of it.
func (v *Volume) CanLink(snapshot string) bool {
	if snapshot == "" {
		return v.IsBase()
	}
	return v.Storage.Type == LVMThin || v.Storage.Type == RBD
}

// CanCopy reports whether a VM's full clone can read the volume, or the named snapshot of it.
func (v *Volume) CanCopy(snapshot string) bool {
	return snapshot == "" || v.Storage.Type != ZFS && v.Storage.Type != LINSTOR
}

// MigratesWithSnapshots reports whether an offline migration can take the volume's snapshots along.
func (v *Volume) MigratesWithSnapshots() bool {
	return v.Storage.Type == ZFS || v.Format == "qcow2" && !v.Storage.chainsSnapshots()
}

// CheckTransfer fails unless an offline migration has a stream format that both storages know.
func (v *Volume) CheckTransfer(to *Storage) error {
	var possible bool
	switch from := v.Storage; {
	case from.Type == ZFS || to.Type == ZFS:
		possible = from.Type == to.Type
	case v.Format == "raw":
		possible = true
	default:
		possible = from.IsFileBased() && to.IsFileBased()
	}
	if !possible {
		return Errorf("cannot migrate from storage type '%s' to '%s'", v.Storage.Type, to.Type)
	}
	return nil
}
