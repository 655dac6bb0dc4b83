package qemu

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

func (u *update) setBootOrder(v vm, order []string) {
	u.bootOrder, u.touched["boot"] = order, true
	v.Pending["boot"] = qemuconf.FormatBootOrder(order)
}

// stageRemoval marks a key for deletion. Unused volumes and tags go at once.
func (u *update) stageRemoval(v vm, key string) error {
	value, set := v.Config[key]
	if !set {
		if value, set = v.Pending[key]; !set {
			u.logf("cannot delete '%s' - not set in current configuration!", key)
			return nil
		}
	}
	if err := u.mayRemove(v, key, value); err != nil {
		return err
	}
	if qemuconf.IsUnused(key) {
		if err := u.discard(v, qemuconf.ParseDrive(key, value)); err != nil {
			return err
		}
	}
	if v.Pending.Has(key) && qemuconf.IsDrive(key) {
		u.detach(v, qemuconf.ParseDrive(key, value))
	}
	u.touched[key] = true
	delete(v.Pending, key)
	if i := slices.Index(u.bootOrder, key); i >= 0 {
		u.setBootOrder(v, slices.Delete(u.bootOrder, i, i+1))
	}
	if qemuconf.IsUnused(key) || key == "tags" {
		delete(v.Config, key)
	} else {
		v.PendingDelete[key] = u.request.Bool("force")
	}
	return nil
}

func (u *update) mayRemove(v vm, key, value string) error {
	drive := qemuconf.ParseDrive(key, value)
	switch {
	case qemuconf.IsUnused(key):
		return cmp.Or(v.checkProtection("can't remove unused disk '%s'", drive.File), u.need("VM.Config.Disk"))
	case qemuconf.IsDrive(key):
		return cmp.Or(v.checkProtection("can't remove drive '%s'", key), u.drive(drive))
	case key == "tags":
		return u.RequireTags(v.VMID, value, "")
	}
	return cmp.Or(u.device("delete", key, value), u.bridgeAccess(key, value))
}

// stage makes a value pending.
func (u *update) stage(v vm, key, value string) (err error) {
	u.touched[key] = true
	if pending, set := v.Pending[key]; set && pending == value {
		return nil
	}
	if err := cmp.Or(u.mayReplace(v, key, value), checkStorable(key, value)); err != nil {
		return err
	}
	switch {
	case qemuconf.IsDrive(key):
		value, err = u.stageDrive(v, qemuconf.ParseDrive(key, value))
	case key == "boot":
		value, err = u.stageBoot(v, value)
	case key == "tags":
		value = u.Cluster.NormalizeTags(value)
	case key == "vmgenid" && value == "1":
		value = uuid.NewString()
	case key == "ostype" && !u.set.Has("machine") && !v.Pending.Has("machine") && !u.touched["machine"]:
		if machine, changed := u.pinnedMachine(v.Config["machine"], value); changed {
			v.Pending["machine"] = machine
		}
	case key == "cipassword":
		if !v.current().IsWindows() {
			value = hashPassword(value)
		}
		v.Config[key] = value
	}
	if err == nil {
		v.Pending[key] = value
		delete(v.PendingDelete, key)
	}
	return err
}

// mayReplace checks the rights that depend on a key's old and new value.
func (u *update) mayReplace(v vm, key, value string) error {
	old, had := v.Config[key]
	if key == "tags" {
		return u.RequireTags(v.VMID, old, value)
	}
	check := func(value string) error {
		if qemuconf.IsDrive(key) {
			return u.drive(qemuconf.ParseDrive(key, value))
		}
		return cmp.Or(u.device("modify", key, value), u.bridgeAccess(key, value))
	}
	if had {
		return cmp.Or(check(old), check(value))
	}
	return check(value)
}

func (u *update) stageDrive(v vm, wanted qemuconf.Drive) (string, error) {
	version := func(drive qemuconf.Drive) string { return cmp.Or(drive.Options["version"], "v1.2") }
	if old := v.current().Drive(wanted.Slot); old.File == wanted.File && version(old) != version(wanted) {
		return "", core.Errorf("cannot change TPM state version after creation")
	}
	if !wanted.IsCDROM() && wanted.Options["replicate"] != "0" {
		if err := u.Cluster.CheckReplicable(v.VMID, wanted.Storage()); err != nil {
			return "", err
		}
	}
	if v.Pending.Has(wanted.Slot) {
		u.detach(v, v.pending().Drive(wanted.Slot))
	}
	maker := &diskMaker{actor: u.actor, vmid: v.VMID, template: v.IsTemplate()}
	drive, err := maker.attach(wanted, v.current(), v.pending())
	if err != nil {
		maker.rollBack()
		return "", err
	}
	// A real server takes the keys in no fixed order. Here a boot key in the same request always wins.
	if len(u.bootOrder) > 0 && drive.IsRemovable() && !slices.Contains(u.bootOrder, drive.Slot) && !u.set.Has("boot") {
		u.setBootOrder(v, append(u.bootOrder, drive.Slot))
	}
	return drive.String(), nil
}

func (u *update) stageBoot(v vm, value string) (string, error) {
	order := qemuconf.Config{"boot": value}.BootOrder()
	if len(order) == 0 {
		return value, nil
	}
	for _, slot := range order {
		exists := v.Config.Has(slot) || v.Pending.Has(slot) || u.set.Has(slot)
		if !exists || slices.Contains(u.remove, slot) {
			return "", core.Errorf("invalid bootorder: device '%s' does not exist'", slot)
		}
	}
	if v.Config.Has("bootdisk") {
		v.PendingDelete["bootdisk"] = false
	}
	return qemuconf.FormatBootOrder(order), nil
}

// hashPassword gives a password the shape and the fresh salt of a SHA-256 crypt hash. No real guest could verify it.
func hashPassword(password string) string {
	if hashedPassword.MatchString(password) {
		return password
	}
	salt := rand.Text()[:8]
	sum := sha256.Sum256([]byte(salt + password))
	return "$5$" + salt + "$" + strings.ReplaceAll(base64.RawStdEncoding.EncodeToString(sum[:]), "+", ".")
}
