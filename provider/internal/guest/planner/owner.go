package planner

import (
	"regexp"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Owner is a guest, with what only the cluster knows of its volumes.
type Owner struct {
	VMID int
	// Listed says whether the guest owns a volume, for those whose names do not.
	Listed map[string]bool
	// StorageByID returns a storage's definition, which is zero if it is not known.
	StorageByID func(id string) pve.Storage
}

// Owns reports whether Proxmox destroys the volume with the guest.
func (o Owner) Owns(v Volume) bool { return o.Listed[v.ID] || v.isNamedFor(o.VMID) }

// hasSize allows for the storage's rounding.
func (o Owner) hasSize(v Volume, wanted propstr.Size) bool {
	// Other vendors' storages add a little of their own, such as DRBD's metadata.
	const slack = 8 * propstr.MiB
	switch {
	case v.Size.Satisfies(wanted):
		return true
	case isMount(v.Key) && v.Size < wanted && v.Size > wanted-propstr.MiB:
		// The wanted size has been rounded up to whole MiB, and the volume's may not have been.
		return true
	case v.Size == 0 || wanted == 0 || v.Size > wanted+slack || v.Size < wanted-slack:
		return false
	}
	storage := o.StorageByID(v.Storage())
	if !storage.IsBuiltIn() {
		return storage.Type != "" && v.Size > wanted
	}
	return storage.RoundUp(int64(v.Size)) == storage.RoundUp(int64(wanted))
}

var (
	directoryPattern = regexp.MustCompile(`^[^:]+:\d+/`)
	basePattern      = regexp.MustCompile(`[:/]base(?:vol)?-\d+-[^/]*(/.+)?$`)
)

// NamesOwner reports whether the volume is named as Proxmox's own storage types name theirs.
func (v Volume) NamesOwner() bool {
	return ownerPattern.MatchString(v.ID) || directoryPattern.MatchString(v.ID)
}

// IsLinkedClone reports whether the volume depends on a template's. One on LVM-thin does not.
func (v Volume) IsLinkedClone() bool {
	match := basePattern.FindStringSubmatch(v.ID)
	return v.Storage() != "" && match != nil && match[1] != ""
}
