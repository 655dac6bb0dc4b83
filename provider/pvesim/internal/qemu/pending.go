package qemu

import (
	"fmt"
	"maps"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

func (v vm) dropNeedlessPending() {
	maps.DeleteFunc(v.Pending, func(key, value string) bool { return v.Config.Has(key) && v.Config[key] == value })
	maps.DeleteFunc(v.PendingDelete, func(key string, _ bool) bool { return !v.Config.Has(key) })
}

func (v vm) pendingDeletions() []string { return slices.Sorted(maps.Keys(v.PendingDelete)) }

// commitRemoval deletes a key, and detaches or destroys its volume.
func (a actor) commitRemoval(v vm, key string) error {
	if drive := v.current().Drive(key); qemuconf.IsDrive(key) && v.PendingDelete[key] {
		if err := a.discard(v, drive); err != nil {
			return err
		}
	} else if qemuconf.IsDrive(key) {
		a.detach(v, drive)
	}
	delete(v.Config, key)
	delete(v.PendingDelete, key)
	return nil
}

// commit makes a pending value current, and detaches the volume that it displaces.
func (a actor) commit(v vm, key string) {
	if old := v.current().Drive(key); qemuconf.IsDrive(key) && v.Config.Has(key) && old.File != v.pending().Drive(key).File {
		a.detach(v, old)
	}
	v.Config[key] = v.Pending.Take(key)
}

// applyPending applies everything to a VM that is off. It returns the problem of each key that stays pending.
func (a actor) applyPending(v vm) map[string]string {
	defer v.save()
	defer a.updateAddresses(v)
	problems := map[string]string{}
	for _, key := range v.pendingDeletions() {
		if err := a.commitRemoval(v, key); err != nil {
			problems[key] = fmt.Sprintf("unable to apply pending change %s : %v\n", key, asLogged(err))
			a.logf("%s", problems[key])
		}
	}
	added, regenerate := v.pending().CloudInitDrive()
	for _, key := range v.pending().Keys() {
		a.commit(v, key)
	}
	if regenerate {
		if err := a.generateCloudInit(v); err != nil {
			problems[added.Slot] = err.Error()
		}
	}
	return problems
}

// hotplug applies to a running VM what can be applied. It returns the problem of each attempt that failed.
func (u *update) hotplug(v vm) map[string]string {
	defer u.updateAddresses(v)
	problems := map[string]string{}
	report := func(key string, err error) {
		if err != nil {
			problems[key] = fmt.Sprintf("hotplug problem - %v\n", asLogged(err))
		}
	}
	for _, key := range v.pendingDeletions() {
		if u.touched[key] {
			report(key, u.unplug(v, key))
		}
	}
	for _, key := range v.pending().Keys() {
		if u.touched[key] || qemuconf.IsAlwaysLive(key) {
			report(key, u.plug(v, key))
		}
	}
	if v.current().Hotplugs("cloudinit") && len(v.outdated) > 0 {
		report("cloudinit", u.generateCloudInit(v))
	}
	return problems
}

func (a actor) unplug(v vm, key string) error {
	if live, err := v.current().RemovesLive(key); err != nil || !live {
		return err
	}
	if err := a.askGuestToRelease(v, key); err != nil {
		return err
	}
	v.noteCloudInitChange(key, nil)
	return a.commitRemoval(v, key)
}

func (a actor) plug(v vm, key string) error {
	config, value := v.current(), v.Pending[key]
	if live, err := config.SetsLive(key, value); err != nil || !live {
		return err
	}
	var replaced bool
	switch drive := v.pending().Drive(key); {
	case qemuconf.Family(key) == "net":
		replaced = config.ReplugsNIC(key, value)
	case qemuconf.IsDrive(key):
		replaced = !drive.IsCDROM() && drive.File != config.Drive(key).File
	}
	if replaced && config.Has(key) {
		if err := a.askGuestToRelease(v, key); err != nil {
			return err
		}
	}
	if err := a.checkVnetPort(key, value); err != nil {
		v.offBridge[key] = config.Has(key)
		return err
	}
	if err := a.checkDevice(key, value); err != nil {
		if qemuconf.Family(key) != "net" || !config.Has(key) {
			return err
		}
		// The NIC has left its old bridge by now, and nothing puts it back.
		v.offBridge[key] = true
		if replaced {
			return err
		}
		return core.Errorf("interface %s does not exist", qemuconf.ParseNIC(value)["bridge"])
	}
	delete(v.offBridge, key)
	v.noteCloudInitChange(key, &value)
	// A change of medium frees a cloud-init drive only if it leaves the drive empty.
	if qemuconf.IsDrive(key) && config.Drive(key).IsCloudInit() && v.pending().Drive(key).File != "none" {
		delete(v.Config, key)
	}
	a.commit(v, key)
	if qemuconf.IsDrive(key) && v.current().Drive(key).IsCloudInit() {
		return a.generateCloudInit(v)
	}
	return nil
}

// askGuestToRelease fails if a PCI device is to go and no operating system acknowledges that.
func (a actor) askGuestToRelease(v vm, key string) error {
	device := key
	switch family := qemuconf.Family(key); {
	case family == "scsi" && v.Config["scsihw"] == "virtio-scsi-single":
		device = "virtioscsi" + qemuconf.Index(key)
	case family != "net" && family != "virtio":
		return nil
	}
	if !v.system.installed || a.behavior(v).IgnoresUnplug {
		return core.Errorf("error on hot-unplugging device '%s' - still busy in guest?", device)
	}
	return nil
}
