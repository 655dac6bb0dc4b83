// Package core is the state of a simulated cluster, with its tasks and locks.
//
// One mutex guards all of it. Handlers and tasks run holding that mutex and give it up only inside Proc.Sleep,
// Proc.Unlocked, Task.Work and while waiting for a named lock, so the code between those calls is atomic.
// Everything else enters through Cluster.Do.
package core

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/pki"
)

// Version is a Proxmox VE release.
type Version struct{ Major, Minor int }

// AtLeast reports whether this is the given release or a later one.
func (v Version) AtLeast(major, minor int) bool {
	return v.Major > major || (v.Major == major && v.Minor >= minor)
}

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// Timing says how long things take.
type Timing struct {
	Latency          time.Duration
	Task             time.Duration
	Tasks            map[string]time.Duration
	Boot             time.Duration
	LockTimeout      time.Duration
	AuthFailureDelay time.Duration
	StatsInterval    time.Duration
	HADelay          time.Duration
	TicketLifetime   time.Duration
}

// TaskDuration returns how long a task of the given type works.
func (t Timing) TaskDuration(taskType string) time.Duration {
	if d, ok := t.Tasks[taskType]; ok {
		return d
	}
	return t.Task
}

// Names of presets.
const (
	PresetDefault  = "default"
	PresetStock    = "stock"
	PresetRecorded = "recorded"
)

// Node is a member of the cluster.
type Node struct {
	Name string
	// Address is what /cluster/status reports.
	Address string
	CPUs    int
	Memory  int64
	// CPUModel is what the node's status calls its processor.
	CPUModel string
	// NoKVM marks a node that can only emulate CPUs.
	NoKVM bool
	Down  bool
	// Custom is the certificate that was uploaded or ordered, and Served the one that the proxy loaded. Nil means the cluster's own.
	Custom, Served *tls.Certificate
	// ProxyStarts counts the reloads of the proxy.
	ProxyStarts int
	// Vnets holds the vnets that are up.
	Vnets map[string]Vnet
	// Tasks lists the node's tasks, oldest first.
	Tasks []*Task
}

// Cluster is the whole simulated state.
type Cluster struct {
	Version      Version
	Preset       string
	Timing       Timing
	Booted       time.Time
	Certificates *pki.Certificates
	Nodes        []*Node
	Guests       map[int]*Guest
	Storages     []*Storage
	Access       *acl.DB
	HA           HA
	// Undefined holds deleted storages, for the volumes that they left behind.
	Undefined []*Storage
	// StorageFailures says why a storage, defined yet or not, cannot be activated on a node.
	StorageFailures map[StorageOnNode]string
	// FindBacking fails if a storage's directory, pool or server is missing. If it is nil, all exist.
	FindBacking func(*Storage) error
	// BackupJobs and ReplicationJobs are by id.
	BackupJobs, ReplicationJobs map[string]params.Values
	// SDN holds zones, vnets and what belongs to them.
	SDN SDN
	// Options is the datacenter configuration.
	Options params.Values
	// Drivers holds, by guest kind, what it takes to act on a guest.
	Drivers map[string]Driver
	// QuoteNumbers makes answers carry numbers as strings.
	QuoteNumbers bool
	// BridgeUp reports whether a guest on the node can be attached to a bridge now.
	BridgeUp func(node, bridge string) bool

	mutex      sync.Mutex
	clock      clock
	ctx        context.Context
	end        context.CancelFunc
	background sync.WaitGroup
	locks      map[string]*namedLock
	tasks      map[string]*Task
	lastPID    int
	stats      map[int]Stats
	statsAt    time.Time
	extensions map[reflect.Type]any

	guestFirewalls map[int]*Firewall
}

// New returns a cluster without nodes.
func New(version Version, preset string, timing Timing) *Cluster {
	ctx, end := context.WithCancel(context.Background())
	return &Cluster{
		Version: version, Preset: preset, Timing: timing, Booted: time.Now(),
		Guests: map[int]*Guest{}, Access: acl.New(version.Major), HA: newHA(),
		BackupJobs: map[string]params.Values{}, ReplicationJobs: map[string]params.Values{}, guestFirewalls: map[int]*Firewall{},
		Options: params.Values{}, Drivers: map[string]Driver{}, StorageFailures: map[StorageOnNode]string{},
		BridgeUp: func(_, bridge string) bool { return bridge == "vmbr0" },
		ctx:      ctx, end: end, locks: map[string]*namedLock{}, tasks: map[string]*Task{}, lastPID: 1000,
		stats: map[int]Stats{}, extensions: map[reflect.Type]any{}, clock: clock{waits: map[*wait]bool{}},
	}
}

// Do runs fn holding the cluster's mutex. Handlers and tasks hold it already and must not call Do.
func (c *Cluster) Do(fn func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	fn()
}

// After runs fn, holding the mutex, once the delay has passed, unless the cluster is closed first.
func (c *Cluster) After(delay time.Duration, fn func()) {
	if c.ctx.Err() != nil {
		return
	}
	due, end := c.beginWait(delay, c.ctx.Done())
	c.background.Go(func() {
		select {
		case <-due:
			c.Do(func() { end(); fn() })
		case <-c.ctx.Done():
			c.Do(end)
		}
	})
}

// Closed is closed when the simulator shuts down.
func (c *Cluster) Closed() <-chan struct{} { return c.ctx.Done() }

// Close interrupts all tasks and waits for them.
func (c *Cluster) Close() {
	c.Do(c.end)
	c.background.Wait()
}

// Node returns the node of that name, or nil.
func (c *Cluster) Node(name string) *Node {
	for _, node := range c.Nodes {
		if node.Name == name {
			return node
		}
	}
	return nil
}

// WebCertificate is the one that a node shows to a new connection.
func (c *Cluster) WebCertificate(node *Node) *tls.Certificate {
	return cmp.Or(node.Served, &c.Certificates.Web)
}

// ClosedPort is the port on which nothing listens. The simulator connects to no server, and takes any other port for open.
const ClosedPort = "9"

// Name is what a cluster of several nodes calls itself.
const Name = "pvesim"

// Quorate reports whether most nodes are up.
func (c *Cluster) Quorate() bool {
	online := 0
	for _, node := range c.Nodes {
		online += params.Flag(!node.Down)
	}
	return 2*online > len(c.Nodes)
}

// Extension returns the cluster's one value of type T, zero at first. Packages keep their own state in it.
func Extension[T any](c *Cluster) *T {
	key := reflect.TypeFor[T]()
	value, ok := c.extensions[key].(*T)
	if !ok {
		value = new(T)
		c.extensions[key] = value
	}
	return value
}
