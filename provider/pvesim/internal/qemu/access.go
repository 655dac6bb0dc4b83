package qemu

import (
	"cmp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

// authorizer checks a caller's right to configure one VM, which may be about to join a pool.
type authorizer struct {
	actor
	vmid int
	pool string
	// workingStorage is where the request wants an OVA unpacked, if it says.
	workingStorage string
}

func (g authorizer) need(privileges ...string) error {
	return g.RequireOnGuest(g.vmid, g.pool, privileges...)
}

// key checks a key whose value does not matter.
func (g authorizer) key(key, _ string) error {
	if g.IsRoot() || qemuconf.IsGuardedByValue(key) {
		return nil
	}
	privileges := qemuconf.Privileges(key)
	if slices.Contains(overridesOf(g.Cluster).unknown, key) {
		privileges = []string{"VM.Config.Options"}
	}
	if privileges == nil {
		return core.Errorf("only root can set '%s' config", key)
	}
	if g.pool == "" || !g.Can("/pool/"+g.pool, privileges...) {
		if err := g.RequireAny(acl.GuestPath(g.vmid), privileges...); err != nil {
			return err
		}
	}
	if key == "startup" {
		return g.Require("/", "Sys.Modify")
	}
	return nil
}

// device checks a key that can give the VM a device of the host. The verb is for the message about serial ports.
func (g authorizer) device(verb, key, value string) error {
	if g.IsRoot() {
		return nil
	}
	hardware := func() error { return g.need("VM.Config.HWType") }
	host := func() error { return g.hostAccess(key, value) }
	switch qemuconf.Family(key) {
	case "serial":
		if value != "socket" {
			return core.Errorf("only root can %s '%s' config for real devices", verb, key)
		}
		return hardware()
	case "usb", "rng":
		return first(hardware, host)
	case "virtiofs":
		return first(func() error { return g.need("VM.Config.Disk") }, host)
	case "hostpci":
		err := first(host, hardware)
		if err == nil && params.Split(value, "host").Has("romfile") {
			return core.BadParam(key, "only root@pam can set 'romfile' option")
		}
		return err
	}
	return nil
}

// hostAccess checks the right to the device itself, which a clone needs too.
func (a actor) hostAccess(key, value string) error {
	if a.IsRoot() {
		return nil
	}
	if kind, id := mappingOf(key, value); id != "" && !params.Split(value, "").Has("host") {
		return a.Require("/mapping/"+kind+"/"+id, "Mapping.Use")
	}
	host := params.Split(value, "host")["host"]
	switch family := qemuconf.Family(key); {
	case family == "rng" && params.Split(value, "source")["source"] == "/dev/hwrng":
		return a.Require("/mapping/hwrng", "Mapping.Use")
	case family != "usb" && family != "hostpci", strings.EqualFold(host, "spice"):
		return nil
	case host == "":
		return core.Errorf("either 'host' or 'mapping' must be set.")
	case family == "usb":
		return core.Errorf("only root can set '%s' config for real devices", key)
	}
	return core.Errorf("only root can set '%s' config for non-mapped devices", key)
}

func (a actor) bridgeAccess(key, value string) error {
	if qemuconf.Family(key) != "net" {
		return nil
	}
	nic := qemuconf.ParseNIC(value)
	return a.RequireBridge(nic["bridge"], nic["tag"], nic["trunks"])
}

// drive checks the right to attach, change or detach a drive.
func (g authorizer) drive(drive qemuconf.Drive) error {
	switch {
	case drive.IsCloudInit():
		return g.need("VM.Config.Cloudinit", "VM.Config.CDROM")
	case drive.IsCDROM():
		return g.need("VM.Config.CDROM")
	}
	return g.need("VM.Config.Disk")
}

func (a actor) needSpace(storage string) error {
	return a.Require("/storage/"+storage, "Datastore.AllocateSpace")
}

// storage checks the right to the storage or volume that a key names.
func (g authorizer) storage(key, value string) error {
	if key == "vmstatestorage" {
		return g.needSpace(value)
	}
	if !qemuconf.IsDrive(key) && !qemuconf.IsUnused(key) {
		return nil
	}
	drive := qemuconf.ParseDrive(key, value)
	if err := g.target(drive); err != nil {
		return err
	}
	if source := drive.Options["import-from"]; source != "" {
		return g.importSource(key, source)
	}
	return nil
}

func (g authorizer) target(drive qemuconf.Drive) error {
	if storage, _, isNew := drive.Allocation(); isNew && !drive.IsCDROM() {
		if err := g.needSpace(storage); err != nil {
			return err
		}
		_, err := g.imageStorage(storage)
		return err
	}
	switch {
	case drive.File == "none", asksForCloudInit(drive):
		return nil
	case drive.File == "cdrom":
		return g.Require("/", "Sys.Console")
	}
	if err := g.RequireVolume(g.vmid, drive.File); err != nil || drive.IsPath() {
		return err
	}
	name, err := g.parseVolume(drive.File)
	if err == nil && name.Content != "images" && name.Content != "iso" {
		return core.BadParam(drive.Slot, "content type needs to be 'images' or 'iso'")
	}
	return err
}

func (g authorizer) importSource(slot, source string) error {
	if strings.HasPrefix(source, "/") {
		return g.RequireVolume(g.vmid, source)
	}
	switch name, err := g.parseVolume(source); {
	case err != nil:
		return err
	case strings.HasPrefix(name.Format, "ova+"):
		return cmp.Or(g.RequireVolume(g.vmid, source), g.checkWorkingStorage(slot, source))
	case name.Content == "import":
		return g.RequireVolume(g.vmid, source)
	case name.Content == "images":
		return g.Require(acl.GuestPath(name.VMID), "VM.Clone")
	default:
		return core.BadParam(slot, "%s has wrong type '%s' - needs to be 'images' or 'import'", source, name.Content)
	}
}

// checkWorkingStorage fails unless an OVA can be unpacked on the storage that the request names, or else on its own.
func (g authorizer) checkWorkingStorage(slot, source string) error {
	id, blamed := g.workingStorage, "import-working-storage"
	if id == "" {
		id, blamed = qemuconf.Drive{File: source}.Storage(), slot
	}
	storage, err := g.Cluster.Storage(id)
	if err != nil {
		return err
	}
	if !storage.Holds("images") || !storage.IsFileBased() {
		return core.BadParam(blamed, "import working storage '%s' does not support 'images' content type or is not file based.", id)
	}
	return g.needSpace(id)
}
