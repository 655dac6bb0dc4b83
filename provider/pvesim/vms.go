package pvesim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemu"
)

// AllVMs is the id with which SetVMBehavior reaches every VM that has no behaviour of its own.
const AllVMs = qemu.AllVMs

// VMBehavior is how the system inside a VM acts. The zero value is a well-behaved Linux guest: its agent answers if
// the VM's configuration enables it, and each card has the static addresses from cloud-init or else one in 127.0.0.0/8.
// With PresetRecorded only a VM that boots from a copy of guest.qcow2 has a system at all.
type VMBehavior struct {
	// NoAgent makes a guest without the agent installed.
	NoAgent bool
	// AgentDelay is how much later than Options.BootDelay the agent starts to answer.
	AgentDelay time.Duration
	// NetworkReplies are the agent's results for network-get-interfaces, each a JSON array. They are given in order
	// from each boot on, and the last one repeats.
	NetworkReplies []string
	// IgnoresShutdown makes a shutdown wait for its whole timeout, which scales with Options.LockTimeout.
	IgnoresShutdown bool
	// IgnoresUnplug makes it fail to remove a network card, or a disk with its own controller, while the VM runs.
	IgnoresUnplug bool
	// NoCloudInit makes a guest without the cloud-init command.
	NoCloudInit bool
	// CloudInitDuration is how long after Options.BootDelay cloud-init still runs.
	CloudInitDuration time.Duration
	// CloudInitErrors make cloud-init end in the status error.
	CloudInitErrors []string
	// CloudInitWarnings make cloud-init end degraded, with exit code 2.
	CloudInitWarnings []string
	// Files holds, by path, further files that the agent can read.
	Files map[string]string
}

// SetVMBehavior sets how the VM with this id acts from now on. The VM need not exist yet.
func (s *Sim) SetVMBehavior(vmid int, behavior VMBehavior) {
	s.cluster.Do(func() { qemu.SetBehavior(s.cluster, vmid, qemu.Behavior(behavior)) })
}

// look runs fn on the cluster and fails the test on an error.
func look[T any](t testing.TB, s *Sim, fn func(*core.Cluster) (T, error)) (result T) {
	t.Helper()
	var err error
	s.cluster.Do(func() { result, err = fn(s.cluster) })
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// VMBoots counts the starts, reboots and resets of a VM. A live migration is none of them.
func (s *Sim) VMBoots(t testing.TB, vmid int) int {
	t.Helper()
	return look(t, s, func(c *core.Cluster) (int, error) { return qemu.Boots(c, vmid) })
}

// CloudInitData is what cloud-init reads inside a guest.
type CloudInitData struct{ UserData, NetworkData, MetaData, VendorData string }

// VMCloudInit returns what a VM's guest read at its last boot, from Proxmox's cloud-init drive or from an attached
// NoCloud ISO. It is zero if there was neither.
func (s *Sim) VMCloudInit(t testing.TB, vmid int) CloudInitData {
	t.Helper()
	if seed := look(t, s, func(c *core.Cluster) (*qemu.Seed, error) { return qemu.BootSeed(c, vmid) }); seed != nil {
		return CloudInitData(*seed)
	}
	return CloudInitData{}
}

// PlantVMConfig writes keys into a VM's configuration unchecked, as a newer Proxmox VE might. Keys, and options inside
// their values, that this release lacks are accepted by the API from then on; such a key needs VM.Config.Options.
// It implies AllowInvalidRequests, since no published schema has them.
func (s *Sim) PlantVMConfig(t testing.TB, vmid int, config map[string]string) {
	t.Helper()
	s.AllowInvalidRequests()
	look(t, s, func(c *core.Cluster) (any, error) { return nil, qemu.Plant(c, vmid, config) })
}

// QuoteNumbers makes the API answer with numbers as strings, or stop doing so. The guest agent's replies stay as they are.
func (s *Sim) QuoteNumbers(quoted bool) { s.cluster.Do(func() { s.cluster.QuoteNumbers = quoted }) }

// DataID identifies the data on a disk. It follows the data through resizes, moves, migrations and renames, whereas
// a clone or an import has its own.
type DataID string

// VMDiskData identifies the data in a slot of a VM, such as scsi0 or unused0.
func (s *Sim) VMDiskData(t testing.TB, vmid int, slot string) DataID {
	t.Helper()
	return look(t, s, func(c *core.Cluster) (DataID, error) { return dataOf(qemu.DiskVolume(c, vmid, slot)) })
}

// VolumeData identifies the data on a disk volume, as seen from a node.
func (s *Sim) VolumeData(t testing.TB, node, volumeID string) DataID {
	t.Helper()
	return look(t, s, func(c *core.Cluster) (DataID, error) { return dataOf(c.Volume(node, volumeID)) })
}

func dataOf(volume *core.Volume, err error) (DataID, error) {
	if err != nil {
		return "", err
	}
	if volume.DataID == "" {
		return "", fmt.Errorf("%s is not a disk", volume.ID())
	}
	return DataID(volume.DataID), nil
}

// FindData returns the id of the volume that holds the data now, on any node. Found is false if the data is lost.
// A volume on a deleted storage is not lost, and has its last id.
func (s *Sim) FindData(data DataID) (volumeID string, found bool) {
	s.cluster.Do(func() {
		for _, storage := range slices.Concat(s.cluster.Storages, s.cluster.Undefined) {
			for _, node := range s.cluster.Nodes {
				for _, volume := range storage.Volumes(node.Name) {
					if data != "" && DataID(volume.DataID) == data {
						volumeID, found = volume.ID(), true
					}
				}
			}
		}
	})
	return volumeID, found
}

// VMBridge returns the bridge that a NIC such as net0 is attached to now. That is "" if the VM is stopped, and after a
// refused change of the NIC, until a change succeeds or the VM starts again; reverting the change is not enough.
func (s *Sim) VMBridge(t testing.TB, vmid int, slot string) string {
	t.Helper()
	return look(t, s, func(c *core.Cluster) (string, error) { return qemu.Bridge(c, vmid, slot) })
}
