package storage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const configReaders = 8

// VolumeUser is a place in a guest's config that names a volume.
type VolumeUser struct {
	VMID int
	// Type is "qemu" or "lxc". Key is the slot, such as scsi1 or unused0.
	Type, Node, Key string
	// Pending is true if the guest gets the volume only at its next start.
	Pending bool
	// Snapshot is empty for the guest's present config.
	Snapshot string
}

func (u VolumeUser) String() string {
	kind := "VM"
	if u.Type == "lxc" {
		kind = "container"
	}
	if u.Snapshot != "" {
		return fmt.Sprintf("%s of snapshot %q of %s %d", u.Key, u.Snapshot, kind, u.VMID)
	}
	return fmt.Sprintf("%s of %s %d", u.Key, kind, u.VMID)
}

// UsersOf lists where the configs of guests, pending changes and snapshots included, name a volume. On storage that
// is not shared, only the node's guests count. It sees only guests that the login may audit, and fails if one cannot be read.
func UsersOf(ctx context.Context, api *pve.Client, node, volumeID string) ([]VolumeUser, error) {
	s, err := definition(ctx, api, location{node, volumeID}.storage())
	if err != nil {
		return nil, err
	}
	guests, err := api.FreshGuests(ctx)
	if err != nil {
		return nil, err
	}
	found := make([][]VolumeUser, len(guests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(configReaders)
	for i, guest := range guests {
		if s.Shared && s.On(guest.Node) || guest.Node == node {
			group.Go(func() (err error) {
				defer pve.Recover(&err)
				if found[i], err = usesIn(ctx, api, guest, volumeID); err != nil {
					return fmt.Errorf("cannot tell whether guest %d on node %s uses %s: %w", guest.VMID, guest.Node, volumeID, err)
				}
				return nil
			})
		}
	}
	err = group.Wait()
	return slices.Concat(found...), err
}

// usesIn follows a guest that moved since it was listed, and skips one that was deleted.
func usesIn(ctx context.Context, api *pve.Client, guest pve.Guest, volumeID string) ([]VolumeUser, error) {
	users, err := readUses(ctx, api, guest, volumeID)
	if !pve.IsNotFound(err) && !pve.IsForbidden(err) {
		return users, err
	}
	guests, err := api.FreshGuests(ctx)
	i := slices.IndexFunc(guests, func(g pve.Guest) bool { return g.VMID == guest.VMID })
	if i < 0 {
		return nil, err
	}
	return readUses(ctx, api, guests[i], volumeID)
}

func readUses(ctx context.Context, api *pve.Client, guest pve.Guest, volumeID string) ([]VolumeUser, error) {
	var rows []pve.Values
	if err := api.Get(ctx, pve.Path("nodes", guest.Node, guest.Type, guest.VMID, "pending"), nil, &rows); err != nil {
		return nil, err
	}
	var users []VolumeUser
	for _, row := range rows {
		key := row["key"]
		if current := refersTo(key, row["value"], volumeID); current || refersTo(key, row["pending"], volumeID) {
			users = append(users, VolumeUser{VMID: guest.VMID, Type: guest.Type, Node: guest.Node, Key: key, Pending: !current})
		}
	}
	if !slices.ContainsFunc(rows, func(row pve.Values) bool { return row["key"] == "parent" }) {
		return users, nil
	}
	inSnapshots, err := snapshotUses(ctx, api, guest, volumeID)
	return append(users, inSnapshots...), err
}

func snapshotUses(ctx context.Context, api *pve.Client, guest pve.Guest, volumeID string) ([]VolumeUser, error) {
	var snapshots []pve.Values
	if err := api.Get(ctx, pve.Path("nodes", guest.Node, guest.Type, guest.VMID, "snapshot"), nil, &snapshots); err != nil {
		return nil, err
	}
	var users []VolumeUser
	for _, snapshot := range snapshots {
		name := snapshot["name"]
		if name == "current" {
			continue
		}
		var config pve.Values
		path := pve.Path("nodes", guest.Node, guest.Type, guest.VMID, "config")
		if err := api.Get(ctx, path, pve.Params{"snapshot": name}, &config); err != nil {
			return nil, err
		}
		for key, value := range config {
			if refersTo(key, value, volumeID) {
				users = append(users, VolumeUser{VMID: guest.VMID, Type: guest.Type, Node: guest.Node, Key: key, Snapshot: name})
			}
		}
	}
	return users, nil
}

func refersTo(key, value, volumeID string) bool {
	return key != "description" && slices.ContainsFunc(strings.Split(value, ","), func(option string) bool {
		return option == volumeID || option == "file="+volumeID || option == "volume="+volumeID
	})
}
