package pvesim

import (
	"fmt"
	"testing"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// WriteDisk replaces what a VM's disk or a container's mount point holds, as the guest would. The slot is one such as
// scsi0, rootfs, mp0 or unused0. The content follows the disk through clones, moves, snapshots, rollbacks, backups and restores.
func (s *Sim) WriteDisk(t testing.TB, vmid int, slot, content string) {
	t.Helper()
	s.write(t, diskInSlot(vmid, slot), content)
}

// ReadDisk returns what the disk in a guest's slot holds, which is "" for a new one.
func (s *Sim) ReadDisk(t testing.TB, vmid int, slot string) string {
	t.Helper()
	return s.read(t, diskInSlot(vmid, slot))
}

// WriteVolume is WriteDisk for a disk volume, as seen from a node.
func (s *Sim) WriteVolume(t testing.TB, node, volumeID, content string) {
	t.Helper()
	s.write(t, diskNamed(node, volumeID), content)
}

// ReadVolume is ReadDisk for a disk volume, as seen from a node.
func (s *Sim) ReadVolume(t testing.TB, node, volumeID string) string {
	t.Helper()
	return s.read(t, diskNamed(node, volumeID))
}

type diskFinder func(*core.Cluster) (*core.Volume, error)

func diskNamed(node, volumeID string) diskFinder {
	return func(c *core.Cluster) (*core.Volume, error) {
		volume, err := c.Volume(node, volumeID)
		if err == nil && volume.Content != "images" && volume.Content != "rootdir" {
			return nil, fmt.Errorf("%s is not a disk", volumeID)
		}
		return volume, err
	}
}

func diskInSlot(vmid int, slot string) diskFinder {
	return func(c *core.Cluster) (*core.Volume, error) {
		g := c.Guests[vmid]
		if g == nil || !g.Config.Has(slot) {
			return nil, fmt.Errorf("there is no guest %d with a disk %s", vmid, slot)
		}
		options := params.Split(g.Config[slot], "volume")
		return diskNamed(g.Node, options.Or("file", options["volume"]))(c)
	}
}

func (s *Sim) write(t testing.TB, find diskFinder, content string) {
	t.Helper()
	look(t, s, func(c *core.Cluster) (any, error) {
		volume, err := find(c)
		if err == nil {
			volume.Data = []byte(content)
		}
		return nil, err
	})
}

func (s *Sim) read(t testing.TB, find diskFinder) string {
	t.Helper()
	return look(t, s, func(c *core.Cluster) (string, error) {
		volume, err := find(c)
		if err != nil {
			return "", err
		}
		return string(volume.Data), nil
	})
}
