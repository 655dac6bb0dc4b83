package lxcapi

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const (
	maxMounts = 256
	maxNICs   = 32
)

var dotSegment = regexp.MustCompile(`/\.\.?(/|$)|^\.\./`)

func checkMountPath(path string) error {
	if dotSegment.MatchString(path) {
		return fmt.Errorf("%s contains illegal character sequences", path)
	}
	return nil
}

func checkDevicePath(path string) error {
	if dotSegment.MatchString(path) || !strings.HasPrefix(path, "/dev/") {
		return fmt.Errorf("%s is not a valid device path", path)
	}
	return nil
}

func checkNameserver(text string) error {
	if address, err := netip.ParseAddr(text); err == nil && address.Zone() != "" && address.IsLinkLocalUnicast() {
		return params.Iface(address.Zone())
	}
	return params.IP(text)
}

const mountOption = `(?:discard|lazytime|noatime|nodev|noexec|nosuid)`

var (
	checkVolumeID = params.Matching(`(?i)[a-z][a-z0-9\-_.]*[a-z0-9]:.+`, "unable to parse volume ID '%s'")
	checkTimezone = params.Matching(
		`host|UTC|(?:Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Europe|Indian|Pacific)(?:/[A-Z][\w-]+)+`, "invalid time zone '%s'")

	rootfsKeys = params.Schema{
		"volume": params.Format(checkMountPath).DefaultKey().Required(), "size": params.Format(params.DiskSize),
		"acl": params.Bool(), "quota": params.Bool(), "replicate": params.Bool(), "ro": params.Bool(), "shared": params.Bool(),
		"mountoptions": params.String().Pattern(mountOption + `(?:;` + mountOption + `)*`),
	}
	mountKeys = rootfsKeys.With(params.Schema{"mp": params.Format(checkMountPath).Required(), "backup": params.Bool()})
	nicKeys   = params.Schema{
		"name": params.String().Pattern(`[-_.\w]+`).Required(), "bridge": params.String().Pattern(`[-_.\w]+`),
		"type": params.Enum("veth"), "hwaddr": params.Format(params.MAC), "mtu": params.Int().Range(64, 65535),
		"ip": params.Format(params.IPv4Config), "gw": params.Format(params.IPv4),
		"ip6": params.Format(params.IPv6Config), "gw6": params.Format(params.IPv6),
		"tag": params.Int().Range(1, 4094), "trunks": params.String().Pattern(`\d+(?:;\d+)*`),
		"firewall": params.Bool(), "link_down": params.Bool(), "rate": params.Number(),
	}
	deviceKeys = params.Schema{
		"path": params.Format(checkDevicePath).DefaultKey(), "mode": params.String().Pattern(`0[0-7]{3}`),
		"uid": params.Int().Min(0), "gid": params.Int().Min(0), "deny-write": params.Bool(),
	}
	featureKeys = params.Schema{
		"nesting": params.Bool(), "keyctl": params.Bool(), "fuse": params.Bool(), "mknod": params.Bool(),
		"force_rw_sys": params.Bool(), "mount": params.String().Pattern(`[a-zA-Z0-9_; ]+`),
	}
	plainKeys = params.Schema{
		"arch":  params.Enum("amd64", "i386", "arm64", "armhf", "riscv32", "riscv64"),
		"cmode": params.Enum("shell", "console", "tty"),
		"lock": params.Enum("backup", "create", "destroyed", "disk", "fstrim", "migrate", "mounted", "rollback",
			"snapshot", "snapshot-delete"),
		"ostype": params.Enum("debian", "devuan", "ubuntu", "centos", "fedora", "opensuse", "archlinux", "alpine",
			"gentoo", "nixos", "unmanaged"),
		"console": params.Bool(), "debug": params.Bool(), "onboot": params.Bool(), "protection": params.Bool(),
		"template": params.Bool(), "unprivileged": params.Bool(),
		"cores": params.Int().Range(1, 8192), "cpulimit": params.Number().Range(0, 8192), "cpuunits": params.Int().Range(0, 500000),
		"memory": params.Int().Min(16), "swap": params.Int().Min(0), "tty": params.Int().Range(0, 6),
		"description": params.String().MaxLen(8192), "hookscript": params.Format(checkVolumeID),
		"hostname": params.Format(params.DNSName).MaxLen(255), "nameserver": params.ListOf(checkNameserver),
		"searchdomain": params.ListOf(params.DNSName), "startup": params.Format(params.Startup),
		"tags": params.ListOf(params.Tag), "timezone": params.Format(checkTimezone),
		"features": params.Props(featureKeys), "rootfs": params.Props(rootfsKeys),
	}

	keysOf8 = configKeys(mountKeys, nicKeys)
	keysOf9 = configKeys(
		mountKeys.With(params.Schema{"keepattrs": params.Bool()}), nicKeys.With(params.Schema{"host-managed": params.Bool()}),
	).With(params.Schema{
		"entrypoint": params.String().Pattern(printable + `+`),
		"env":        params.String().Pattern(`\w+=` + printable + `*(?:\x00\w+=` + printable + `*)*`),
	})
)

const printable = `[^\x00-\x08\x0a-\x1F\x7F]`

func configKeys(mount, nic params.Schema) params.Schema {
	unused := params.Schema{"volume": params.Format(checkVolumeID).DefaultKey().Required()}
	return plainKeys.With(
		params.Slots("mp", maxMounts, params.Props(mount)), params.Slots("unused", maxMounts, params.Props(unused)),
		params.Slots("net", maxNICs, params.Props(nic)), params.Slots("dev", maxMounts, params.Props(deviceKeys)),
	)
}

func keysOf(version core.Version) params.Schema {
	if version.AtLeast(9, 1) {
		return keysOf9
	}
	return keysOf8
}

// family is a key without its slot number.
func family(key string) string { return strings.TrimRight(key, "0123456789") }

// options reads the property string of a key. The newest schema covers every release's values.
func options(key, text string) params.Values {
	values, err := keysOf9[key].Keys().Parse(text)
	if err != nil {
		return params.Split(text, "volume")
	}
	return values
}

// printOptions is the inverse of options.
func printOptions(key string, values params.Values) string {
	if bytes, ok := params.ParseSize(values["size"]); ok {
		values["size"] = params.FormatSize(bytes)
	}
	return keysOf9[key].Keys().Print(values)
}
