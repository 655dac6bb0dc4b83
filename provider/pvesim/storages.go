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
	StorageCIFS      StorageType = core.CIFS
	StorageCephFS    StorageType = core.CephFS
	StoragePBS       StorageType = core.PBS
	// StorageISCSI has one volume, ISCSIVolume.
	StorageISCSI StorageType = core.ISCSI
	// StorageLINSTOR is a shared storage from another vendor. It names its disks pm-<8 hex digits>_<VMID>.
	StorageLINSTOR StorageType = core.LINSTOR
)

// ISCSIVolume is the name of the one LUN, of 1 TiB, that every iSCSI target offers.
const ISCSIVolume = core.LUN

// Storage describes a storage to add.
type Storage struct {
	ID   string
	Type StorageType
	// Content is images and rootdir if empty, or backup for a type that holds no disks.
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
		"content": "images,rootdir",
	}
	defaults := map[StorageType]params.Values{
		StorageDirectory: {"path": "/srv/" + storage.ID},
		StorageNFS:       {"server": "127.0.0.1", "export": "/" + storage.ID},
		StorageLVM:       {"vgname": storage.ID},
		StorageLVMThin:   {"vgname": storage.ID, "thinpool": "data"},
		StorageZFS:       {"pool": storage.ID},
		StorageRBD:       {"pool": storage.ID},
		StorageCIFS:      {"server": "127.0.0.1", "share": storage.ID},
		StorageCephFS:    {"fs-name": storage.ID, "content": "backup"},
		StorageISCSI:     {"portal": "127.0.0.1", "target": "iqn.2026-01.example:" + storage.ID},
		StoragePBS:       {"server": "127.0.0.1", "datastore": storage.ID, "username": "root@pam", "password": RootPassword, "content": "backup"},
		StorageLINSTOR:   {"resourcegroup": storage.ID},
	}
	maps.Copy(values, defaults[storage.Type])
	values["content"] = cmp.Or(strings.Join(storage.Content, ","), values["content"])
	maps.Copy(values, storage.Options)
	var err error
	s.cluster.Do(func() { _, err = storageapi.Add(s.cluster, s.cluster.Nodes[0].Name, values) })
	if err != nil {
		t.Fatalf("adding storage %s: %v", storage.ID, err)
	}
}

// SetStorageFailure makes a storage fail to activate on a node with this error, such as "storage 'nas' is not online".
// An empty one ends the failure. The storage need not be defined yet: defining it through that node then fails,
// except for plain LVM. On that node its status is inactive, and nothing on it can be listed or used.
func (s *Sim) SetStorageFailure(node, storage, reason string) {
	s.cluster.Do(func() { s.cluster.StorageFailures[core.StorageOnNode{Storage: storage, Node: node}] = reason })
}

// StorageSecrets returns what the API never shows of a storage, by parameter: password, keyring, encryption-key and master-pubkey.
// It is empty if there is no such storage, since deleting one erases them.
func (s *Sim) StorageSecrets(storage string) map[string]string {
	secrets := map[string]string{}
	s.cluster.Do(func() {
		if found, err := s.cluster.Storage(storage); err == nil {
			maps.Copy(secrets, found.Secrets)
		}
	})
	return secrets
}

// BackUp backs a VM or container up to a storage, pruning as that storage says, and returns the archive's volume id.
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
