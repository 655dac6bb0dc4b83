package pvesim

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

// Version is a Proxmox VE release.
type Version string

// The releases that can be simulated.
const (
	V8 Version = "8.4"
	V9 Version = "9.1"
)

var releases = map[Version]core.Version{V8: {Major: 8, Minor: 4}, V9: {Major: 9, Minor: 1}}

// Preset is the state that a simulator starts in.
type Preset string

const (
	// PresetDefault has nodes pve1 to pve3, storages local, local-lvm and shared ceph, bridge vmbr0,
	// and the cloud-init template ubuntu-template as VM 9000.
	PresetDefault Preset = core.PresetDefault
	// PresetStock is a fresh installation on one node, pve: no template, and no snippets or import content.
	PresetStock Preset = core.PresetStock
	// PresetRecorded is one node, pve, with directory storages local, data and data2, and a few small images.
	PresetRecorded Preset = core.PresetRecorded
)

// RootPassword is the password of root@pam.
const RootPassword = "pvesim-root"

// Options configures a simulator. The zero value is a Proxmox VE 9.1 cluster in which nothing takes time.
type Options struct {
	// Version is V9 if empty.
	Version Version
	// Preset is PresetDefault if empty.
	Preset Preset
	// Identity is any text. Simulators with the same one have the same root CA, and so count as the same cluster.
	// If it is empty, the simulator is unlike any other.
	Identity string
	// Listen is the first node's address, which must be on loopback. The default is 127.0.0.1:0, a free port.
	Listen string
	// InMemory opens no port. The API is then reached through [Sim.Transport], which works under testing/synctest.
	InMemory bool
	// Log, if set, gets a line for each request: method, path and status.
	Log io.Writer

	// Latency is added to every request.
	Latency time.Duration
	// TaskDuration is how long a task works.
	TaskDuration time.Duration
	// TaskDurations overrides TaskDuration by task type, such as qmclone.
	// The entry "allocate" is how long a storage stays locked for each volume made or freed; it defaults to zero.
	// So does "cleanup", the time after a VM's exit within which starting it again leaves it locked for 30 s.
	TaskDurations map[string]time.Duration
	// BootDelay is how long after its start a guest gets its addresses and its agent answers.
	BootDelay time.Duration
	// HADelay is how long the HA manager takes to act. A real one takes 10 to 20 s.
	HADelay time.Duration
	// AuthFailureDelay holds back every 401. A real server waits 3 s.
	AuthFailureDelay time.Duration
	// LockTimeout is how long a lock is waited for, 10 s if zero. Shorter and longer waits scale with it.
	LockTimeout time.Duration
	// StatsInterval is how old names and power states in /cluster/resources can be, 10 s if zero.
	StatsInterval time.Duration
	// TicketLifetime is how long a login lasts, 2 h if zero.
	TicketLifetime time.Duration
}

func (o Options) newCluster() (*core.Cluster, error) {
	version, known := releases[cmp.Or(o.Version, V9)]
	if !known {
		return nil, fmt.Errorf("unknown Proxmox VE version %q: use %s or %s", o.Version, V8, V9)
	}
	preset := cmp.Or(o.Preset, PresetDefault)
	seed, known := presets[preset]
	if !known {
		return nil, fmt.Errorf("unknown preset %q: use %s, %s or %s", preset, PresetDefault, PresetStock, PresetRecorded)
	}
	c := core.New(version, string(preset), core.Timing{
		Latency: o.Latency, Task: o.TaskDuration, Tasks: maps.Clone(o.TaskDurations),
		Boot: o.BootDelay, HADelay: o.HADelay, AuthFailureDelay: o.AuthFailureDelay,
		LockTimeout:    cmp.Or(o.LockTimeout, core.StandardLockWait),
		StatsInterval:  cmp.Or(o.StatsInterval, 10*time.Second),
		TicketLifetime: cmp.Or(o.TicketLifetime, 2*time.Hour),
	})
	seed(c)
	seedAccounts(c)
	return c, nil
}
