package lxcapi

import (
	"maps"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// access decides whether a caller may change a container's keys.
type access struct {
	*core.Proc
	vmid         int
	pool         string
	current      params.Values
	unprivileged bool
}

var privilegeOf = map[string]string{
	"cores": "VM.Config.CPU", "cpuunits": "VM.Config.CPU", "cpulimit": "VM.Config.CPU",
	"memory": "VM.Config.Memory", "swap": "VM.Config.Memory", "rootfs": "VM.Config.Disk", "mp": "VM.Config.Disk",
	"net": "VM.Config.Network", "nameserver": "VM.Config.Network", "searchdomain": "VM.Config.Network", "hostname": "VM.Config.Network",
}

func rootOnly(what string) error { return core.Forbidden(what + " is only allowed for root@pam") }

func (a access) require(set params.Values, deleted ...string) error {
	if a.IsRoot() {
		return nil
	}
	for _, key := range append(deleted, sortedKeys(set)...) {
		if err := a.requireKey(key, set[key]); err != nil {
			return err
		}
	}
	return nil
}

// requireKey takes an empty value for a deletion.
func (a access) requireKey(key, value string) error {
	kind := family(key)
	switch kind {
	case "dev":
		return rootOnly("configuring device passthrough")
	case "hookscript":
		return rootOnly("changing the hookscript")
	case "features":
		return a.requireFeatures(value)
	case "tags":
		return a.RequireTags(a.vmid, a.current[key], value)
	}
	if err := a.RequireOnGuest(a.vmid, a.pool, params.Values(privilegeOf).Or(kind, "VM.Config.Options")); err != nil {
		return err
	}
	switch {
	case kind == "net":
		if err := requireNIC(a.Proc, key, a.current[key]); err != nil {
			return err
		}
		return requireNIC(a.Proc, key, value)
	case isMount(key) && value != "":
		return a.requireMount(options(key, value)["volume"])
	}
	return nil
}

func requireNIC(p *core.Proc, key, value string) error {
	nic := options(key, value)
	return p.RequireBridge(nic["bridge"], nic["tag"], nic["trunks"])
}

func (a access) requireMount(source string) error {
	if kind := mountType(source); kind != volumeMount {
		return rootOnly("mount point type " + kind)
	}
	if storage, _, isNew := newDisk(source); isNew {
		return a.Require("/storage/"+storage, "Datastore.AllocateSpace")
	}
	return a.RequireContent(a.vmid, source, "rootdir")
}

// requireFeatures compares as text, so keyctl=0 differs from no keyctl.
func (a access) requireFeatures(value string) error {
	if !a.unprivileged {
		return rootOnly("changing feature flags for privileged container")
	}
	before, after := options("features", a.current["features"]), options("features", value)
	nestingChanged := before.Take("nesting") != after.Take("nesting")
	if !maps.Equal(before, after) {
		return rootOnly("changing feature flags (except nesting)")
	}
	if nestingChanged {
		return a.RequireOnGuest(a.vmid, a.pool, "VM.Allocate")
	}
	return nil
}
