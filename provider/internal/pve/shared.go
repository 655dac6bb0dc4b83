package pve

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
)

const (
	shortTTL = 5 * time.Second
	longTTL  = time.Minute
)

type sharedReads struct {
	clusterID Memo[string]
	version   Memo[Version]
	nodes     Memo[[]Node]

	mu sync.Mutex
	// These hold the count of writes at each guest's last write, and at the last conversion to a template.
	written   map[int]uint64
	converted uint64
}

// outdate drops what a write to path may change.
func (c *Client) outdate(path string) {
	c.shared.noteWrite(path, c.writes.Add(1))
	c.cache.noteWrite(path)
}

func (s *sharedReads) noteWrite(path string, count uint64) {
	guest := guestPath.FindString(path)
	vmid, err := strconv.Atoi(guest[strings.LastIndex(guest, "/")+1:])
	if err != nil || path == guest+"/clone" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.written == nil {
		s.written = map[int]uint64{}
	}
	s.written[vmid] = max(s.written[vmid], count)
	if path == guest+"/template" {
		s.converted = max(s.converted, count)
	}
}

// LastWriteTo returns what [Client.Writes] was at this client's last write to a guest, or 0.
func (c *Client) LastWriteTo(vmid int) uint64 {
	c.shared.mu.Lock()
	defer c.shared.mu.Unlock()
	return c.shared.written[vmid]
}

// SourceChanged reports whether, since [Client.Writes] returned writes, this client has changed the guest
// or made a template that could be chosen in its place. Cloning a guest does not change it.
func (c *Client) SourceChanged(vmid int, writes uint64) bool {
	c.shared.mu.Lock()
	defer c.shared.mu.Unlock()
	return max(c.shared.written[vmid], c.shared.converted) > writes
}

// Version is the version of Proxmox VE on the node that serves the API.
type Version struct {
	Major, Minor int
	Text         string // such as "9.1.4"
}

// AtLeast reports whether this is the given release or a later one.
func (v Version) AtLeast(major, minor int) bool {
	return v.Major > major || v.Major == major && v.Minor >= minor
}

func (v Version) String() string { return v.Text }

// Version is a shared read of /version.
func (c *Client) Version(ctx context.Context) (Version, error) {
	return c.shared.version.Get(ctx, time.Hour, func(ctx context.Context) (Version, error) {
		var fields Values
		if err := c.Get(ctx, "/version", nil, &fields); err != nil {
			return Version{}, err
		}
		v := Version{Text: cmp.Or(fields["version"], fields["release"])}
		if _, err := fmt.Sscanf(v.Text, "%d.%d", &v.Major, &v.Minor); err != nil {
			return Version{}, fmt.Errorf("GET /version: %q is not a Proxmox VE version", shorten(v.Text, 40))
		}
		return v, nil
	})
}

// Node is a member of the cluster.
type Node struct {
	Name   string
	Online bool
	Status string // online, offline or unknown
	CPUs   int    // 0 if the login may not see them
}

// Nodes is a shared read of /nodes, sorted by name. Any login sees them all.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	nodes, err := c.shared.nodes.Get(ctx, shortTTL, c.readNodes)
	return slices.Clone(nodes), err
}

func (c *Client) readNodes(ctx context.Context) ([]Node, error) {
	var rows []struct {
		Node, Status String
		MaxCPU       Int
	}
	if err := c.Get(ctx, "/nodes", nil, &rows); err != nil {
		return nil, err
	}
	nodes := make([]Node, len(rows))
	for i, row := range rows {
		// "unknown" only means that the node's statistics are late.
		nodes[i] = Node{Name: string(row.Node), Online: row.Status != "offline", Status: string(row.Status), CPUs: int(row.MaxCPU)}
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes, nil
}

// Guest is a VM or container in /cluster/resources. Name, Status and Template lag by up to ten seconds.
type Guest struct {
	VMID                                          int
	Type, Node, Name, Status, Pool, Lock, HAState string // Type is "qemu" or "lxc"
	Tags                                          []string
	Template                                      bool
}

// Guests is a shared read of the guests that the caller may audit, sorted by VMID. The slice must not be changed.
func (c *Client) Guests(ctx context.Context) ([]Guest, error) {
	return c.guestsQuery().Get(ctx, c)
}

// FreshGuests is Guests from a request that began after this call.
func (c *Client) FreshGuests(ctx context.Context) ([]Guest, error) {
	return c.guestsQuery().Fresh(ctx, c)
}

func (c *Client) guestsQuery() Query[[]Guest] {
	return Query[[]Guest]{Key: "guests", MaxAge: shortTTL, Read: c.readGuests}
}

func (c *Client) readGuests(ctx context.Context) ([]Guest, error) {
	var rows []struct {
		VMID                                                Int
		Type, Node, Name, Status, Pool, Lock, HAState, Tags String
		Template                                            Bool
	}
	if err := c.Get(ctx, "/cluster/resources", Params{"type": "vm"}, &rows); err != nil {
		return nil, err
	}
	guests := make([]Guest, len(rows))
	for i, row := range rows {
		guests[i] = Guest{
			VMID: int(row.VMID), Type: string(row.Type), Node: string(row.Node), Name: string(row.Name), Status: string(row.Status),
			Pool: string(row.Pool), Lock: string(row.Lock), HAState: string(row.HAState),
			Tags: SplitList(string(row.Tags)), Template: bool(row.Template),
		}
	}
	slices.SortFunc(guests, func(a, b Guest) int { return cmp.Compare(a.VMID, b.VMID) })
	return guests, nil
}

// Storage is a storage's cluster-wide definition.
type Storage struct {
	ID, Type, Path string
	Content        []string
	Nodes          []string // empty means every node
	Shared         bool
	Disabled       bool
	ContentDirs    map[string]string // overridden subdirectories by content type
	Options        Values            // the whole definition
}

// StorageOf reads a definition as the API gives it.
func StorageOf(config Values) Storage {
	return Storage{
		ID: config["storage"], Type: config["type"], Path: config["path"],
		Content: SplitList(config["content"]), Nodes: SplitList(config["nodes"]),
		Shared: config["shared"] == "1" || storageTypes[config["type"]].shared, Disabled: config["disable"] == "1",
		ContentDirs: propstr.Parse(config["content-dirs"], ""), Options: config,
	}
}

// On reports whether the storage is defined for a node.
func (s Storage) On(node string) bool { return len(s.Nodes) == 0 || slices.Contains(s.Nodes, node) }

// Holds reports whether a content type is enabled.
func (s Storage) Holds(content string) bool { return slices.Contains(s.Content, content) }

// Storages is a shared read of the storages that the caller may see, sorted by id. The slice must not be changed.
func (c *Client) Storages(ctx context.Context) ([]Storage, error) {
	return c.storagesQuery().Get(ctx, c)
}

// FreshStorages is Storages from a request that began after this call.
func (c *Client) FreshStorages(ctx context.Context) ([]Storage, error) {
	return c.storagesQuery().Fresh(ctx, c)
}

// PrefetchStorages begins the read behind [Client.Storages].
func (c *Client) PrefetchStorages(ctx context.Context) { c.storagesQuery().Prefetch(ctx, c) }

func (c *Client) storagesQuery() Query[[]Storage] {
	// Permissions decide which storages are listed.
	outdatedBy := []string{"/storage", "/access", "/pools"}
	return Query[[]Storage]{Key: "storages", MaxAge: longTTL, OutdatedBy: outdatedBy, Read: c.readStorages}
}

func (c *Client) readStorages(ctx context.Context) ([]Storage, error) {
	var rows []Values
	if err := c.Get(ctx, "/storage", nil, &rows); err != nil {
		return nil, err
	}
	byID := map[string]Storage{}
	for _, row := range rows {
		byID[row["storage"]] = StorageOf(row)
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b Storage) int { return cmp.Compare(a.ID, b.ID) }), nil
}

// SplitList splits a list as Proxmox does.
func SplitList(text string) []string { return propstr.List(text) }
