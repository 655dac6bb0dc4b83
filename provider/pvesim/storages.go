package pvesim

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/storageapi"
)

// StorageType is a type of storage, by its name in the API.
type StorageType string

// The types of storage that AddStorage knows.
const (
	StorageDirectory StorageType = core.Dir
	StorageNFS       StorageType = core.NFS
	StorageLVM       StorageType = core.LVM
	StorageLVMThin   StorageType = core.LVMThin
	StorageZFS       StorageType = core.ZFS
	StorageRBD       StorageType = core.RBD
	// StorageLINSTOR is a shared storage from another vendor. It names its disks pm-<8 hex digits>_<VMID>.
	StorageLINSTOR StorageType = core.LINSTOR
)

// Storage describes a storage to add.
type Storage struct {
	ID   string
	Type StorageType
	// Content is images and rootdir if empty.
	Content []string
	// Nodes limits the storage to some nodes.
	Nodes []string
	// Options are further parameters of POST /storage, such as shared or snapshot-as-volume-chain. Paths and pools have defaults.
	Options map[string]string
}

// AddStorage adds an empty storage.
func (s *Sim) AddStorage(t testing.TB, storage Storage) {
	t.Helper()
	values := params.Values{
		"storage": storage.ID, "type": string(storage.Type), "nodes": strings.Join(storage.Nodes, ","),
		"content": cmp.Or(strings.Join(storage.Content, ","), "images,rootdir"),
	}
	defaults := map[StorageType]params.Values{
		StorageDirectory: {"path": "/srv/" + storage.ID},
		StorageNFS:       {"server": "127.0.0.1", "export": "/" + storage.ID},
		StorageLVM:       {"vgname": storage.ID},
		StorageLVMThin:   {"vgname": storage.ID, "thinpool": "data"},
		StorageZFS:       {"pool": storage.ID},
		StorageRBD:       {"pool": storage.ID},
	}
	maps.Copy(values, defaults[storage.Type])
	maps.Copy(values, storage.Options)
	var err error
	s.cluster.Do(func() { err = storageapi.Add(s.cluster, s.cluster.Nodes[0].Name, values) })
	if err != nil {
		t.Fatalf("adding storage %s: %v", storage.ID, err)
	}
}

// BackUp backs a VM or container up to a storage, and returns the archive's volume id.
// To restore it, create a VM with that as archive, or a container with it as ostemplate and with restore.
func (s *Sim) BackUp(t testing.TB, vmid int, storage string) (volumeID string) {
	t.Helper()
	node := look(t, s, func(c *core.Cluster) (string, error) {
		if g := c.Guests[vmid]; g != nil {
			return g.Node, nil
		}
		return "", fmt.Errorf("there is no guest %d", vmid)
	})
	s.Do(t, "POST", "/nodes/"+node+"/vzdump", Params{"vmid": vmid, "storage": storage})
	for _, archive := range s.List(t, "/nodes/"+node+"/storage/"+storage+"/content", Params{"content": "backup", "vmid": vmid}) {
		volumeID = max(volumeID, archive["volid"])
	}
	return volumeID
}
