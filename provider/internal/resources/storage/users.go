package storage

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	configReaders = 8
	// RecentUse is how old a config may be that shows a volume to be unused before it is deleted.
	RecentUse = time.Minute
)

// VolumeUser is a place in a guest's config that names a volume.
type VolumeUser struct {
	VMID int
	// Type is "qemu" or "lxc". Key is the slot, such as scsi1 or unused0.
	Type, Node, Key string
	// Content is the volume's content type.
	Content string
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
//
// A guest's config is shared by all callers until this client writes to that guest or it is older than maxAge, so that
// n volumes beside m guests cost requests in proportion to n + m. A config that names the volume is always read again.
func UsersOf(ctx context.Context, api *pve.Client, node, volumeID string, maxAge time.Duration) ([]VolumeUser, error) {
	l := location{node, volumeID}
	s, err := definition(ctx, api, l.storage())
	if err != nil {
		return nil, err
	}
	mayUse := func(guest pve.Guest) bool {
		reaches := s.Shared && s.On(guest.Node) || guest.Node == node
		return reaches && (guest.Type != "lxc" || l.contentType() != ISO)
	}
	return findUsers(ctx, api, volumeID, mayUse, maxAge)
}

// UsersOfStorage is UsersOf for all the volumes of a storage. It passes over offline nodes that the storage does not serve.
func UsersOfStorage(ctx context.Context, api *pve.Client, s pve.Storage) ([]VolumeUser, error) {
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	mayUse := func(guest pve.Guest) bool {
		return s.On(guest.Node) || slices.ContainsFunc(nodes, func(n pve.Node) bool { return n.Name == guest.Node && n.Online })
	}
	return findUsers(ctx, api, s.ID, mayUse, RecentUse)
}

// findUsers takes the id of a volume or of a storage.
func findUsers(ctx context.Context, api *pve.Client, id string, mayUse func(pve.Guest) bool, maxAge time.Duration) ([]VolumeUser, error) {
	guests, err := api.FreshGuests(ctx)
	if err != nil {
		return nil, err
	}
	found := make([][]VolumeUser, len(guests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(configReaders)
	for i, guest := range guests {
		if !mayUse(guest) {
			continue
		}
		group.Go(func() (err error) {
			defer pve.Recover(&err)
			if found[i], err = usesIn(ctx, api, guest, id, maxAge); err != nil {
				return fmt.Errorf("cannot tell whether guest %d on node %s uses %s: %w", guest.VMID, guest.Node, id, err)
			}
			return nil
		})
	}
	err = group.Wait()
	return slices.Concat(found...), err
}

// usesIn follows a guest that moved since it was listed, and skips one that was deleted.
func usesIn(ctx context.Context, api *pve.Client, guest pve.Guest, id string, maxAge time.Duration) ([]VolumeUser, error) {
	asked := time.Now()
	query := usesQuery(api, guest, maxAge)
	uses, err := query.Get(ctx, api)
	if len(uses.byID[id]) > 0 && uses.read.Before(asked) {
		uses, err = query.Fresh(ctx, api)
	}
	if !pve.IsNotFound(err) && !pve.IsForbidden(err) {
		return uses.byID[id], err
	}
	guests, err := api.FreshGuests(ctx)
	i := slices.IndexFunc(guests, func(g pve.Guest) bool { return g.VMID == guest.VMID })
	if i < 0 {
		return nil, err
	}
	uses, err = usesQuery(api, guests[i], 0).Fresh(ctx, api)
	return uses.byID[id], err
}

// guestUses is what one guest names.
type guestUses struct {
	read time.Time
	// byID has each use under the volume's id and under its storage's.
	byID map[string][]VolumeUser
}

func usesQuery(api *pve.Client, guest pve.Guest, maxAge time.Duration) pve.Query[guestUses] {
	return pve.Query[guestUses]{
		Key:    fmt.Sprintf("volumes of guest %d on %s after write %d", guest.VMID, guest.Node, api.LastWriteTo(guest.VMID)),
		MaxAge: maxAge, OutdatedBy: []string{"/access"},
		Read: func(ctx context.Context) (guestUses, error) {
			uses := guestUses{read: time.Now(), byID: map[string][]VolumeUser{}}
			err := uses.readConfig(ctx, api, guest)
			if err == nil {
				err = uses.readSnapshots(ctx, api, guest)
			}
			return uses, err
		},
	}
}

func (u guestUses) readConfig(ctx context.Context, api *pve.Client, guest pve.Guest) error {
	var rows []pve.Values
	err := api.Get(ctx, pve.Path("nodes", guest.Node, guest.Type, guest.VMID, "pending"), nil, &rows)
	for _, row := range rows {
		user := VolumeUser{VMID: guest.VMID, Type: guest.Type, Node: guest.Node, Key: row["key"]}
		current := volumesIn(user.Key, row["value"])
		u.add(user, current)
		user.Pending = true
		u.add(user, slices.DeleteFunc(volumesIn(user.Key, row["pending"]), func(id string) bool { return slices.Contains(current, id) }))
	}
	return err
}

// readSnapshots asks even if the config has no parent, as deleting the first snapshot after a rollback removes that key.
func (u guestUses) readSnapshots(ctx context.Context, api *pve.Client, guest pve.Guest) error {
	var snapshots []pve.Values
	if err := api.Get(ctx, pve.Path("nodes", guest.Node, guest.Type, guest.VMID, "snapshot"), nil, &snapshots); err != nil {
		return err
	}
	for _, snapshot := range snapshots {
		name := snapshot["name"]
		if name == "current" {
			continue
		}
		var config pve.Values
		path := pve.Path("nodes", guest.Node, guest.Type, guest.VMID, "config")
		if err := api.Get(ctx, path, pve.Params{"snapshot": name}, &config); err != nil {
			return err
		}
		for key, value := range config {
			u.add(VolumeUser{VMID: guest.VMID, Type: guest.Type, Node: guest.Node, Key: key, Snapshot: name}, volumesIn(key, value))
		}
	}
	return nil
}

func (u guestUses) add(user VolumeUser, volumeIDs []string) {
	for _, id := range volumeIDs {
		// A custom cloud-init file comes as user=local:snippets/name.
		before, name, _ := strings.Cut(id, ":")
		user.Content = contentOfVolume(user.Type, name)
		storage := before[strings.Index(before, "=")+1:]
		u.byID[id] = append(u.byID[id], user)
		u.byID[storage] = append(u.byID[storage], user)
	}
}

func contentOfVolume(guestType, name string) string {
	folder, _, _ := strings.Cut(name, "/")
	if _, isFile := standardDirs[FileType(folder)]; isFile {
		return folder
	}
	if guestType == "lxc" {
		return "rootdir"
	}
	return "images"
}

// volumesIn returns the options of a config value that may be volume ids.
func volumesIn(key, value string) (ids []string) {
	for option := range strings.SplitSeq(value, ",") {
		id := strings.TrimPrefix(strings.TrimPrefix(option, "file="), "volume=")
		if key != "description" && strings.Contains(id, ":") {
			ids = append(ids, id)
		}
	}
	return ids
}
