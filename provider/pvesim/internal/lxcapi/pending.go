package lxcapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

var liveKeys = strings.Fields(`description onboot startup protection hostname hookscript cores tags lock
	memory swap cpulimit cpuunits`)

// applyPending carries out the pending changes of the given keys, as far as the container's state
// allows, and returns what went wrong with each.
func applyPending(p *core.Proc, g *core.Guest, keys []string) map[string]string {
	problems := map[string]string{}
	report := func(key string, err error) {
		if err != nil && g.Running {
			problems[key] = "unable to hotplug " + key + ": " + err.Error() + "\n"
		} else if err != nil {
			problems[key] = "unable to apply pending change " + key + " : " + err.Error() + "\n"
		}
	}
	for _, key := range sortedKeys(g.PendingDelete) {
		if slices.Contains(keys, key) && (!g.Running || removesLive(key)) {
			report(key, removeKey(p, g, key))
		}
	}
	for _, key := range sortedKeys(g.Pending) {
		if slices.Contains(keys, key) && (!g.Running || setsLive(g, key)) {
			report(key, setKey(p, g, key))
		}
	}
	maps.DeleteFunc(g.Config, func(key, value string) bool {
		return value == "" || family(key) == "unused" && uses(g.Config, value)
	})
	_ = p.Cluster.SDN.UpdateAddresses(g) // A NIC that gets no address fails only the start.
	return problems
}

// removesLive is true of net0 to net9 only, as in Proxmox.
func removesLive(key string) bool {
	return slices.Contains(liveKeys, key) || family(key) == "unused" || family(key) == "net" && len(key) == len("net0")
}

func setsLive(g *core.Guest, key string) bool {
	kind := family(key)
	return slices.Contains(liveKeys, key) || kind == "net" || (kind == "mp" || kind == "dev") && !g.Config.Has(key)
}

func removeKey(p *core.Proc, g *core.Guest, key string) error {
	switch source := sourceOf(g.Config, key); {
	case family(key) == "mp":
		keepUnused(g.Config, source)
	case family(key) == "unused" && !uses(g.Config, source) && !uses(g.Pending, source) && !usedBySnapshot(g, source):
		if err := freeOwn(p, g.VMID, source); err != nil {
			return err
		}
	}
	delete(g.Config, key)
	delete(g.PendingDelete, key)
	return nil
}

// setKey takes rootfs as it comes: storage:size there allocates nothing and orphans the old volume.
func setKey(p *core.Proc, g *core.Guest, key string) (err error) {
	value := g.Pending[key]
	switch family(key) {
	case "mp":
		if value, err = attach(p, g, key, value); err != nil {
			return err
		}
		keepUnused(g.Config, sourceOf(g.Config, key))
	case "net":
		nic := options(key, value)
		nic["type"], nic["hwaddr"] = "veth", nic.Or("hwaddr", p.Cluster.RandomMAC())
		if g.Running {
			err = checkPluggable(p, nic)
		}
		value = printOptions(key, nic)
	}
	if err == nil {
		g.Config[key] = value
		delete(g.Pending, key)
	}
	return err
}

func checkPluggable(p *core.Proc, nic params.Values) error {
	switch {
	case !nic.Has("bridge"):
		return core.Errorf("no bridge configured")
	case !p.Cluster.BridgeUp(p.Node.Name, nic["bridge"]):
		return core.Errorf("interface %s does not exist", nic["bridge"])
	}
	return p.CheckVnetPort(nic)
}

// attach allocates a mount's volume, or measures an existing one: a size in the request resizes nothing.
func attach(p *core.Proc, g *core.Guest, key, value string) (string, error) {
	made, value, err := allocateMount(p, g.VMID, key, value)
	if err != nil || made != nil {
		return value, err
	}
	mount := options(key, value)
	if volume, _ := p.Cluster.Volume(g.Node, mount["volume"]); volume != nil {
		mount["size"] = params.FormatSize(volume.Size)
	}
	if g.Running {
		err = checkMountable(p.Cluster, g.Node, mount["volume"])
	}
	return printOptions(key, mount), err
}
