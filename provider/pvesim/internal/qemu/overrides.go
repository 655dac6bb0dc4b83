package qemu

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

// AllVMs stands for every VM that has no behaviour of its own.
const AllVMs = 0

// Behavior is how the system inside a VM acts. pvesim.VMBehavior documents the fields.
type Behavior struct {
	NoAgent           bool
	AgentDelay        time.Duration
	NetworkReplies    []string
	IgnoresShutdown   bool
	IgnoresUnplug     bool
	NoCloudInit       bool
	CloudInitDuration time.Duration
	CloudInitErrors   []string
	CloudInitWarnings []string
	Files             map[string]string
}

// overrides is what tests have set.
type overrides struct {
	behaviors map[int]Behavior
	// handWritten holds the keys that were written by hand, each with the options seen in its value.
	handWritten map[string][]string
	// unknown holds those of them that the release does not have.
	unknown []string
}

func overridesOf(c *core.Cluster) *overrides {
	k := core.Extension[overrides](c)
	if k.behaviors == nil {
		k.behaviors, k.handWritten = map[int]Behavior{}, map[string][]string{}
	}
	return k
}

func (a actor) behavior(v vm) Behavior {
	behaviors := overridesOf(a.Cluster).behaviors
	if behavior, own := behaviors[v.VMID]; own {
		return behavior
	}
	return behaviors[AllVMs]
}

// SetBehavior sets how the VM with an id acts, whether or not it exists yet.
func SetBehavior(c *core.Cluster, vmid int, behavior Behavior) {
	overridesOf(c).behaviors[vmid] = behavior
	for id, g := range c.Guests {
		if g.Kind == core.QEMU && (id == vmid || vmid == AllVMs) {
			asVM(g).system.replies = 0
		}
	}
}

func find(c *core.Cluster, vmid int) (vm, error) {
	if g := c.Guests[vmid]; g != nil && g.Kind == core.QEMU {
		return asVM(g), nil
	}
	return vm{}, fmt.Errorf("there is no VM %d", vmid)
}

// Boots returns how often a VM has booted.
func Boots(c *core.Cluster, vmid int) (int, error) {
	v, err := find(c, vmid)
	if err != nil {
		return 0, err
	}
	return v.boots, nil
}

// BootSeed returns what cloud-init read at a VM's last boot, or nil.
func BootSeed(c *core.Cluster, vmid int) (*Seed, error) {
	v, err := find(c, vmid)
	if err != nil {
		return nil, err
	}
	return v.system.seed, nil
}

// DiskVolume returns the volume in a slot of a VM.
func DiskVolume(c *core.Cluster, vmid int, slot string) (*core.Volume, error) {
	v, err := find(c, vmid)
	if err != nil {
		return nil, err
	}
	config := qemuconf.Config(v.WithPending())
	if !config.Has(slot) {
		return nil, fmt.Errorf("VM %d has no %s", vmid, slot)
	}
	return c.Volume(v.Node, config.Drive(slot).File)
}

// Plant writes keys into a VM's configuration unchecked. The API accepts those keys and their options from then on.
func Plant(c *core.Cluster, vmid int, config map[string]string) error {
	v, err := find(c, vmid)
	if err != nil {
		return err
	}
	k, known := overridesOf(c), configSpecs(c.Version)
	for key, value := range config {
		v.Config[key] = value
		k.handWritten[key] = slices.AppendSeq(k.handWritten[key], maps.Keys(params.Split(value, "")))
		if _, listed := known[key]; !listed {
			k.unknown = append(k.unknown, key)
		}
	}
	return nil
}

// handWrittenSpecs returns the hook that lets a route accept what was handWritten.
func handWrittenSpecs(known params.Schema) func(*core.Cluster) params.Schema {
	return func(c *core.Cluster) params.Schema {
		extra := params.Schema{}
		for key, options := range overridesOf(c).handWritten {
			spec, listed := known[key]
			if !listed {
				extra[key] = text
			} else if spec.Keys() != nil {
				extra[key] = params.Props(params.Each(strings.Join(options, " "), text).With(spec.Keys()))
			}
		}
		return extra
	}
}

// Bridge returns the bridge that a NIC is attached to now, or "".
func Bridge(c *core.Cluster, vmid int, slot string) (string, error) {
	v, err := find(c, vmid)
	if err != nil || !v.Running || v.offBridge[slot] {
		return "", err
	}
	return qemuconf.ParseNIC(v.Config[slot])["bridge"], nil
}
