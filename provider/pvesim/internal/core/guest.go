package core

import (
	"crypto/rand"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Kinds of guest.
const (
	QEMU = "qemu"
	LXC  = "lxc"
)

// Guest is a VM or a container.
type Guest struct {
	VMID int
	Kind string
	Node string
	// Config is the current configuration, with the lock and template keys.
	Config params.Values
	// Pending holds the values that wait for a restart.
	Pending params.Values
	// PendingDelete holds the keys whose removal waits for a restart, and whether it is forced.
	PendingDelete map[string]bool
	Running       bool
	StartedAt     time.Time
	// RawLines holds a container's lxc.* lines as key and value, in order. Only an edit of its file changes them.
	RawLines [][2]string
	// Snapshots lists the saved configurations, oldest first.
	Snapshots []Snapshot
	// Runtime belongs to the package that implements the guest's kind.
	Runtime any
}

// Attachment is a volume, or a path of the node, in a slot of a guest.
type Attachment struct {
	Slot, Source string
	// Backup and Replicate say whether those jobs include it.
	Backup, Replicate bool
	// BackupReason is how the server explains Backup.
	BackupReason string
}

// Driver is how HA, snapshots and jobs act on a guest. Start, Stop and Migrate run in a task on its node, and take their own locks.
type Driver struct {
	Start func(t *Task, g *Guest) error
	Stop  func(t *Task, g *Guest) error
	// Volumes lists what a configuration's disks or mount points hold, without CD drives and unused volumes.
	Volumes func(config params.Values) []Attachment
	// KeepUnused records a volume as unused, unless the guest has it attached.
	KeepUnused func(g *Guest, volumeID string)
	// Migrate is nil for a kind that needs no more than its configuration and local volumes moved.
	Migrate func(t *Task, g *Guest, target *Node) error
}

// Label is "VM" or "CT", as messages name the guest.
func (g *Guest) Label() string {
	if g.Kind == LXC {
		return "CT"
	}
	return "VM"
}

// ID is the VMID as text.
func (g *Guest) ID() string { return strconv.Itoa(g.VMID) }

// IsTemplate reports whether the guest is a template.
func (g *Guest) IsTemplate() bool { return g.Config.Bool("template") }

// Status is "running" or "stopped".
func (g *Guest) Status() string {
	if g.Running {
		return "running"
	}
	return "stopped"
}

// Uptime is the seconds since the guest started, or 0.
func (g *Guest) Uptime(now time.Time) int {
	if !g.Running {
		return 0
	}
	return int(now.Sub(g.StartedAt).Seconds())
}

// CheckLock fails if the configuration has a lock key.
func (g *Guest) CheckLock() error {
	if lock := g.Config["lock"]; lock != "" {
		return Errorf("%s is locked (%s)", g.Label(), lock)
	}
	return nil
}

// Digest changes whenever the current or pending configuration does.
func (g *Guest) Digest() string {
	return Digest(g.Config, g.Pending, g.PendingDelete, g.RawLines, g.Snapshots)
}

// Digest returns a SHA-1 over the printed form of the values, which must not hold pointers.
func Digest(values ...any) string {
	sum := sha1.Sum(fmt.Append(nil, values...)) //nolint:gosec // The API's digests are SHA-1.
	return hex.EncodeToString(sum[:])
}

// WithPending returns a copy of the configuration as it will be once pending changes apply.
func (g *Guest) WithPending() params.Values {
	config := maps.Clone(g.Config)
	maps.Copy(config, g.Pending)
	for key := range g.PendingDelete {
		delete(config, key)
	}
	return config
}

// Guest returns the guest of that kind on the process's node.
func (p *Proc) Guest(kind string, vmid int) (*Guest, error) {
	if g := p.Cluster.Guests[vmid]; g != nil && g.Kind == kind && g.Node == p.Node.Name {
		return g, nil
	}
	folder := "qemu-server"
	if kind == LXC {
		folder = "lxc"
	}
	return nil, Errorf("Configuration file 'nodes/%s/%s/%d.conf' does not exist", p.Node.Name, folder, vmid)
}

// CheckUnused fails if the VMID is taken.
func (c *Cluster) CheckUnused(vmid int) error {
	if g := c.Guests[vmid]; g != nil {
		return Errorf("%s %d already exists on node '%s'", g.Label(), vmid, g.Node)
	}
	return nil
}

// AddGuest claims a VMID for a guest with an empty configuration.
func (c *Cluster) AddGuest(kind string, vmid int, node string) (*Guest, error) {
	if err := c.CheckUnused(vmid); err != nil {
		return nil, err
	}
	g := &Guest{
		VMID: vmid, Kind: kind, Node: node,
		Config: params.Values{}, Pending: params.Values{}, PendingDelete: map[string]bool{},
	}
	c.Guests[vmid] = g
	return g, nil
}

// RemoveGuest drops a guest with its ACL entries, pool membership and firewall, but not its volumes or HA entry.
func (c *Cluster) RemoveGuest(vmid int) {
	delete(c.Guests, vmid)
	_ = c.SDN.UpdateAddresses(&Guest{VMID: vmid}) // Without NICs it only gives addresses back.
	c.SetGuestFirewall(vmid, nil)
	c.Access.ForgetGuest(vmid)
}

// JoinPool puts a guest into a pool. It does nothing if there is no such pool.
func (c *Cluster) JoinPool(vmid int, pool string) {
	if c.Access.Pools[pool] != nil {
		c.Access.GuestPool[vmid] = pool
	}
}

// SortedGuests lists all guests by VMID.
func (c *Cluster) SortedGuests() []*Guest {
	return slices.SortedFunc(maps.Values(c.Guests), func(a, b *Guest) int { return a.VMID - b.VMID })
}

// DefaultMACPrefix is Proxmox's own.
const DefaultMACPrefix = "BC:24:11"

// RandomMAC returns an address with the datacenter's prefix.
func (c *Cluster) RandomMAC() string { return RandomMAC(c.Options.Or("mac_prefix", DefaultMACPrefix)) }

// RandomMAC returns an address with a prefix.
func RandomMAC(prefix string) string {
	var random [6]byte
	_, _ = rand.Read(random[:])
	return strings.ToUpper(prefix) + strings.ReplaceAll(fmt.Sprintf("% X", random), " ", ":")[len(prefix):]
}
