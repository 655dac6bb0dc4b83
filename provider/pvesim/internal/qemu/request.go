package qemu

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

const largestCPUWeight = 10000

// takeConfig returns the configuration keys of a request: its parameters less the given ones.
func takeConfig(r *api.Request, others params.Schema) (qemuconf.Config, error) {
	config := qemuconf.Config{}
	for key, value := range r.Params {
		if _, other := others[key]; !other && key != "node" && key != "vmid" {
			config[key] = value
		}
	}
	if config.Has("cdrom") {
		drive := qemuconf.ParseDrive("ide2", config["cdrom"])
		drive.Options["media"] = "cdrom"
		config["ide2"] = drive.String()
		delete(config, "cdrom")
	}
	if config.Int("cpuunits", 0) > largestCPUWeight {
		config["cpuunits"] = strconv.Itoa(largestCPUWeight)
	}
	for _, key := range config.SSHKeys() {
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(key)); err != nil && !strings.HasPrefix(key, "#") {
			return nil, core.Errorf("SSH public key validation error")
		}
	}
	return config, nil
}

// rewriteDevices puts drives and network cards into the form in which they are stored.
func (a actor) rewriteDevices(config qemuconf.Config) error {
	return eachKey(config, func(key, value string) error {
		switch {
		case qemuconf.Family(key) == "net":
			nic := qemuconf.ParseNIC(value)
			nic["macaddr"] = cmp.Or(nic["macaddr"], a.Cluster.RandomMAC())
			config[key] = qemuconf.FormatNIC(nic)
		case qemuconf.IsDrive(key):
			drive := config.Drive(key)
			err := first(func() error { return checkImportSyntax(drive) }, func() error { return a.resolveMedium(&drive) })
			config[key] = drive.String()
			return err
		}
		return nil
	})
}

func checkImportSyntax(drive qemuconf.Drive) error {
	if !drive.Consistent() {
		return core.BadParam(drive.Slot, "unable to parse drive options")
	}
	if drive.Options["import-from"] == "" {
		return nil
	}
	if _, size, isNew := drive.Allocation(); !isNew || size != 0 {
		return core.BadParam(drive.Slot, "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>")
	}
	for _, option := range map[string][]string{"efidisk0": {"efitype", "pre-enrolled-keys"}, "tpmstate0": {"version"}}[drive.Slot] {
		if drive.Options[option] == "" {
			return core.BadParam(drive.Slot, "need to specify '%s' when using 'import-from'", option)
		}
	}
	return nil
}

// resolveMedium turns a path on a storage into a volume id, and settles whether the drive is a CD drive.
func (a actor) resolveMedium(drive *qemuconf.Drive) error {
	_, _, isNew := drive.Allocation()
	switch {
	case drive.IsEmpty():
		drive.Options["media"] = cmp.Or(drive.Options["media"], "cdrom")
		return nil
	case isNew, asksForCloudInit(*drive), strings.HasPrefix(drive.File, "/dev/"):
		return nil
	case drive.IsPath():
		storage, name, found := a.Cluster.NameAt(a.Node.Name, drive.File)
		if !found {
			return core.BadParam(drive.Slot, "unable to associate path '%s' to any storage", drive.File)
		}
		drive.File, drive.Options["media"] = storage.ID+":"+name, cmp.Or(drive.Options["media"], "cdrom")
	}
	name, err := a.parseVolume(drive.File)
	if err == nil && name.Content == "iso" && !drive.IsCDROM() {
		return core.BadParam(drive.Slot, "explicit 'media=cdrom' is required for iso images")
	}
	return err
}

// checkStorable refuses a value that the configuration file cannot hold, or whose parts contradict each other.
func checkStorable(key, value string) error {
	if key != "description" && strings.ContainsAny(value, "\r\n") {
		return core.Errorf("unable to parse value of '%s' - property contains a line feed", key)
	}
	switch options := params.Split(value, "type"); {
	case key == "machine" && options["viommu"] == "intel" && !strings.Contains(options["type"], "q35"):
		return core.Errorf("to use Intel vIOMMU please set the machine type to q35")
	case key == "machine" && options.Has("aw-bits") && !options.Has("viommu"):
		return core.Errorf("cannot set aw-bits if no vIOMMU is configured")
	case key == "vga" && options.Has("clipboard") && (options["type"] == "none" || qemuconf.Family(options["type"]) == "serial"):
		return core.Errorf("vga type %s is not compatible with VNC clipboard", options["type"])
	}
	return nil
}

func qemuVersion(version core.Version) string {
	if version.AtLeast(9, 0) {
		return "10.0.13"
	}
	return "9.2.0"
}

func creationMeta(version core.Version) string {
	return fmt.Sprintf("creation-qemu=%s,ctime=%d", qemuVersion(version), time.Now().Unix())
}

// pinnedMachine returns the machine key that a Windows guest gets so that its hardware survives upgrades of QEMU.
func (a actor) pinnedMachine(machine, ostype string) (pinned string, changed bool) {
	options := qemuconf.Split(machine, "type")
	family, floating := map[string]string{"": "pc-i440fx", "pc": "pc-i440fx", "q35": "pc-q35"}[options["type"]]
	if !floating || !(qemuconf.Config{"ostype": ostype}).IsWindows() {
		return machine, false
	}
	version := qemuVersion(a.Cluster.Version)
	name := family + "-" + version[:strings.LastIndex(version, ".")] + "+pve1"
	a.logf("pinning machine type to '%s' for Windows guest OS", name)
	return options.Join(name, "type"), true
}
