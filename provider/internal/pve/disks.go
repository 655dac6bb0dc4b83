package pve

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Proxmox calls a VMID free although disks are named after it. A guest that gets the id owns those disks,
// and they are destroyed with it. This file keeps such ids from guests.

const diskListTimeout = 30 * time.Second

// ErrIDOwnsDisk completes a sentence that starts with a VMID.
var ErrIDOwnsDisk = errors.New("owns a disk that would be destroyed with a guest of that id")

// Disk is a VM's disk image, as a node's storage lists it.
type Disk struct {
	Node, VolumeID string
	Owner          int
}

func (d Disk) String() string { return d.VolumeID + " on node " + d.Node }

// Disks lists the disks that the cluster had when this client first asked. It leaves out the storages that
// are offline or that the login may not see. The slice must not be changed.
func (c *Client) Disks(ctx context.Context) ([]Disk, error) {
	return c.ids.disks.Get(ctx, time.Hour, c.readDisks)
}

// PrefetchDisks begins the read behind [Client.Disks].
func (c *Client) PrefetchDisks(ctx context.Context) {
	c.ids.disks.Prefetch(ctx, time.Hour, c.readDisks)
}

func (c *Client) readDisks(ctx context.Context) ([]Disk, error) {
	c.PrefetchStorages(ctx)
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	storages, err := c.Storages(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, diskListTimeout)
	defer cancel()
	disks, err := Collect(diskStorages(nodes, storages), func(place nodeStorage) ([]Disk, error) {
		found, err := c.listDisks(ctx, place, Params{"content": "images"})
		// One broken storage must not stop every guest from being created.
		if err != nil {
			Report(ctx).Debug(fmt.Sprintf("the disks of storage %s on node %s are not known: %v", place.storage, place.node, err))
		}
		return found, nil
	})
	c.ids.noteOwners(disks)
	return disks, err
}

type nodeStorage struct{ node, storage string }

// diskStorages names a shared storage once, and any other for each node.
func diskStorages(nodes []Node, storages []Storage) (places []nodeStorage) {
	for _, s := range storages {
		for _, node := range nodes {
			if s.Disabled || !s.Holds("images") || !s.On(node.Name) || !node.Online {
				continue
			}
			places = append(places, nodeStorage{node.Name, s.ID})
			if s.Shared {
				break
			}
		}
	}
	return places
}

func (c *Client) listDisks(ctx context.Context, place nodeStorage, filter Params) (disks []Disk, err error) {
	var rows []struct {
		VolID String
		VMID  Int
	}
	err = c.Get(ctx, Path("nodes", place.node, "storage", place.storage, "content"), filter, &rows)
	for _, row := range rows {
		// A cloud-init drive holds nothing that would be missed.
		if row.VMID != 0 && !strings.Contains(string(row.VolID), fmt.Sprintf("vm-%d-cloudinit", row.VMID)) {
			disks = append(disks, Disk{Node: place.node, VolumeID: string(row.VolID), Owner: int(row.VMID)})
		}
	}
	return disks, err
}

// PinID prepares for a guest whose id the caller has chosen. It fails if disks that belong to no guest are named after the id.
func (c *Client) PinID(ctx context.Context, vmid int) error {
	owned, err := c.disksWithoutGuest(ctx, vmid)
	switch {
	case err != nil:
		return fmt.Errorf("looking for disks that are named after the id %d: %w", vmid, err)
	case len(owned) > 0:
		return fmt.Errorf("%d %w: %s. Choose another id; or, if that is no Volume and is not needed, remove it there with `pvesm free %s`",
			vmid, ErrIDOwnsDisk, owned[0], owned[0].VolumeID)
	case !c.ids.pin(vmid):
		return fmt.Errorf("%d %w: it is the ownerVmId of a Volume. Choose another id", vmid, ErrIDOwnsDisk)
	}
	return nil
}

func (c *Client) disksWithoutGuest(ctx context.Context, vmid int) ([]Disk, error) {
	disks, err := c.Disks(ctx)
	// What a guest leaves behind as it is rebuilt was its own before, and must not keep it from coming back.
	if err != nil || !c.ids.ownsDisk(vmid) || c.LastWriteTo(vmid) > 0 {
		return nil, err
	}
	if taken, err := c.IDTaken(ctx, vmid); taken || err != nil {
		return nil, err
	}
	for _, disk := range disks {
		if disk.Owner != vmid {
			continue
		}
		storage, _, _ := strings.Cut(disk.VolumeID, ":")
		if now, err := c.listDisks(ctx, nodeStorage{disk.Node, storage}, Params{"content": "images", "vmid": vmid}); len(now) > 0 || err != nil {
			return now, err
		}
	}
	return nil, nil
}

// ReserveForVolumes keeps an id from this client's guests, so that disks can be named after it.
// It returns false if a guest has the id, or is about to get it from this client.
func (c *Client) ReserveForVolumes(ctx context.Context, vmid int) (bool, error) {
	if !c.ids.keepForVolumes(vmid) {
		return false, nil
	}
	taken, err := c.IDTaken(ctx, vmid)
	return !taken, err
}

func (p *idPool) noteOwners(disks []Disk) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.diskOwners = map[int]bool{}
	for _, disk := range disks {
		p.diskOwners[disk.Owner] = true
	}
}

func (p *idPool) ownsDisk(id int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.diskOwners[id]
}

func (p *idPool) pin(id int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.forVolumes[id] {
		return false
	}
	if p.pinned == nil {
		p.pinned = map[int]bool{}
	}
	p.pinned[id] = true
	return true
}

func (p *idPool) keepForVolumes(id int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	at, known := p.released[id]
	// A claim holds only once the id is known to own no disk.
	if known && at.IsZero() && p.diskOwners != nil && !p.diskOwners[id] || p.pinned[id] {
		return false
	}
	if p.forVolumes == nil {
		p.forVolumes = map[int]bool{}
	}
	p.forVolumes[id] = true
	return true
}
