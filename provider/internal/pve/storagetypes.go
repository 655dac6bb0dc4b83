package pve

import "slices"

// storageType is what one of Proxmox's own storage types can do.
type storageType struct {
	shared bool
	// formats are those of a VM's disk.
	formats []string
	// extent is the unit that sizes are rounded up to.
	extent int64
	// stream is how a volume that is not in use travels to another node. Shared types send nothing.
	stream stream
	// templates says that a volume can become the base of linked clones.
	templates bool
	// A snapshot can be the base of a linked clone, or the source of a VM's full clone.
	linksSnapshots, copiesSnapshots bool
	// subvolumes says that a container's volume may have no size limit.
	subvolumes bool
	replicates bool
	// avoidsIOUring says that Proxmox does not open its disks with io_uring.
	avoidsIOUring bool
}

type stream int

const (
	streamRaw   stream = iota // raw data only
	streamFiles               // also qcow2 and vmdk files, and subvolumes
	streamZFS                 // nothing but ZFS's own
)

var storageTypes = func() map[string]storageType {
	const mib = 1 << 20
	raw, files := []string{"raw"}, []string{"raw", "qcow2", "vmdk"}
	network := storageType{shared: true, formats: files, stream: streamFiles, templates: true, copiesSnapshots: true}
	cifs := network
	cifs.avoidsIOUring = true
	return map[string]storageType{
		"dir":         {formats: files, stream: streamFiles, templates: true, copiesSnapshots: true, subvolumes: true},
		"btrfs":       {formats: raw, stream: streamFiles, templates: true, linksSnapshots: true, copiesSnapshots: true, subvolumes: true},
		"nfs":         network,
		"glusterfs":   network, // gone in Proxmox VE 9
		"cifs":        cifs,
		"lvm":         {formats: raw, extent: 4 * mib, copiesSnapshots: true, avoidsIOUring: true},
		"lvmthin":     {formats: raw, extent: 4 * mib, templates: true, linksSnapshots: true, copiesSnapshots: true},
		"zfspool":     {formats: raw, extent: mib, stream: streamZFS, templates: true, subvolumes: true, replicates: true},
		"zfs":         {shared: true, formats: raw, extent: mib, templates: true},
		"rbd":         {shared: true, formats: raw, extent: mib, templates: true, linksSnapshots: true, copiesSnapshots: true},
		"iscsi":       {shared: true, formats: raw},
		"iscsidirect": {shared: true, formats: raw},
		"cephfs":      {shared: true},
		"pbs":         {shared: true},
	}
}()

// IsBuiltIn reports whether the type is one of Proxmox's own. Of any other, and of the zero Storage,
// the Can methods say yes: only Proxmox can tell.
func (s Storage) IsBuiltIn() bool {
	_, known := storageTypes[s.Type]
	return known
}

func (s Storage) can(able bool) bool { return able || !s.IsBuiltIn() }

// chainsSnapshots is an option since Proxmox VE 9. It keeps each snapshot in a qcow2 volume of its own.
func (s Storage) chainsSnapshots() bool { return s.Options["snapshot-as-volume-chain"] == "1" }

// Formats lists the formats that a VM's disk can have. It is empty if they are not known.
func (s Storage) Formats() []string {
	if s.Type == "lvm" && s.chainsSnapshots() {
		return []string{"qcow2", "raw"}
	}
	return storageTypes[s.Type].formats
}

// CanHold reports whether a VM's disk can have the format.
func (s Storage) CanHold(format string) bool {
	return len(s.Formats()) == 0 || slices.Contains(s.Formats(), format)
}

// FormatOfCopy is the format that a copy of a disk gets, unless one is asked for.
func (s Storage) FormatOfCopy(source string) string {
	switch {
	case s.CanHold(source):
		return source
	case s.Options["format"] != "":
		return s.Options["format"]
	}
	return s.Formats()[0]
}

// RoundUp returns the size that a volume really gets.
func (s Storage) RoundUp(bytes int64) int64 {
	extent := max(storageTypes[s.Type].extent, 1)
	return (bytes + extent - 1) / extent * extent
}

// CanBeUnlimited reports whether a container's volume can have the size 0.
func (s Storage) CanBeUnlimited() bool { return s.can(storageTypes[s.Type].subvolumes) }

// CanHoldTemplates reports whether a volume can become the base of linked clones.
func (s Storage) CanHoldTemplates() bool { return s.can(storageTypes[s.Type].templates) }

// CanSnapshot reports whether a volume of the format can have snapshots.
func (s Storage) CanSnapshot(format string) bool {
	return s.can(format == "qcow2" || storageTypes[s.Type].linksSnapshots || s.Type == "zfspool" || s.Type == "zfs")
}

// CanLinkSnapshots reports whether a linked clone can be made from a snapshot.
func (s Storage) CanLinkSnapshots() bool { return s.can(storageTypes[s.Type].linksSnapshots) }

// CanCopySnapshots reports whether a VM's full clone can be made from a snapshot.
func (s Storage) CanCopySnapshots() bool { return s.can(storageTypes[s.Type].copiesSnapshots) }

// CanReplicate reports whether replication jobs can copy its volumes.
func (s Storage) CanReplicate() bool { return s.can(storageTypes[s.Type].replicates) }

// CanMigrateSnapshots reports whether a volume of the format takes its snapshots along to another node.
func (s Storage) CanMigrateSnapshots(format string) bool {
	return s.can(s.Type == "zfspool" || s.Type == "btrfs" || format == "qcow2" && !s.chainsSnapshots())
}

// CanSend reports whether a migration can copy a volume that is not in use to a storage of another node.
func (s Storage) CanSend(to Storage, format string) bool {
	out, in := storageTypes[s.Type].stream, storageTypes[to.Type].stream
	switch {
	case !s.IsBuiltIn() || !to.IsBuiltIn():
		return true
	case out == streamZFS || in == streamZFS:
		return out == in
	}
	return format == "raw" || out == streamFiles && in == streamFiles
}

// AvoidsIOUring reports whether Proxmox keeps io_uring away from a disk here. cached is whether the node caches the disk.
func (s Storage) AvoidsIOUring(cached bool) bool {
	return storageTypes[s.Type].avoidsIOUring || s.Type == "rbd" && s.Options["krbd"] == "1" && cached
}
