// Package netconf models a node's /etc/network/interfaces. Proxmox keeps nothing but that file, so
// whatever an edit does not write to it is lost, and an interface's type is guessed again at each read.
package netconf

import (
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Interface is one stanza of the file.
type Interface struct {
	// Settings holds the values under their API names, such as bridge_ports or method6.
	Settings map[string]string
	Families []string
	// Options holds, by family suffix ("" or "6"), the lines that Proxmox keeps without understanding them.
	Options  map[string][]string
	Priority int
}

// NewInterface returns an interface with no settings.
func NewInterface() *Interface {
	return &Interface{Settings: map[string]string{}, Options: map[string][]string{}}
}

// Type is the kind of interface, such as eth or bridge.
func (i *Interface) Type() string { return i.Settings["type"] }

// On reports whether a setting is present and neither empty nor 0.
func (i *Interface) On(key string) bool { return i.Settings[key] != "" && i.Settings[key] != "0" }

// Ports lists the ports of a bridge or the members of a bond.
func (i *Interface) Ports() []string {
	return params.SplitList(i.Settings["bridge_ports"] + " " + i.Settings["slaves"])
}

// File is a parsed interfaces file.
type File struct {
	Interfaces map[string]*Interface
	directives []string
}

// Names lists the interfaces alphabetically.
func (f *File) Names() []string { return slices.Sorted(maps.Keys(f.Interfaces)) }

var (
	bondName     = regexp.MustCompile(`^bond\d+$`)
	aliasName    = regexp.MustCompile(`^(\S+):\d+$`)
	dottedVlan   = regexp.MustCompile(`^(\S+)\.(\d+)$`)
	numberedVlan = regexp.MustCompile(`^vlan(\d+)$`)
	nicName      = regexp.MustCompile(`^(eth\d+|en[^:.]+|ib[^:.]+|(nic|if)\d+)$`)
)

// apiNames maps the options that Proxmox understands to their names in the API.
var apiNames = map[string]string{
	"mtu": "mtu", "vlan-id": "vlan-id", "vlan-raw-device": "vlan-raw-device", "vlan-protocol": "vlan-protocol",
	"bridge-ports": "bridge_ports", "bridge-stp": "bridge_stp", "bridge-fd": "bridge_fd",
	"bridge-vlan-aware": "bridge_vlan_aware", "bridge-vids": "bridge_vids",
	"bond-slaves": "slaves", "slaves": "slaves", "bond-mode": "bond_mode", "bond-miimon": "bond_miimon",
	"bond-xmit-hash-policy": "bond_xmit_hash_policy", "bond-primary": "bond-primary",
}

// Parse reads an interfaces file on a host with the given physical NICs.
func Parse(text string, nics []string) *File {
	file := &File{Interfaces: map[string]*Interface{}}
	var stanza *Interface
	suffix, priority := "", 2
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		words := strings.Fields(line)
		switch {
		case line == "":
			stanza = nil
		case line[0] == '#':
			if stanza != nil {
				stanza.Settings["comments"] += line[1:] + "\n"
			}
		case words[0] == "auto" || words[0] == "allow-hotplug":
			stanza = nil
			for _, name := range words[1:] {
				file.ensure(name).Settings["autostart"] = "1"
			}
		case words[0] == "iface" && len(words) == 4:
			stanza, suffix = file.ensure(words[1]), strings.TrimPrefix(words[2], "inet")
			stanza.Families = append(stanza.Families, words[2])
			stanza.Settings["method"+suffix] = words[3]
			if stanza.Priority == 0 {
				stanza.Priority = priority
				priority++
			}
		case stanza == nil || strings.HasPrefix(words[0], "source"):
			stanza = nil
			file.directives = append(file.directives, line)
			priority++
		default:
			stanza.readOption(line, suffix)
		}
	}
	for _, nic := range nics {
		file.ensure(nic).Settings["exists"] = "1"
	}
	for _, name := range file.Names() {
		file.classify(name)
		file.Interfaces[name].fillDefaults()
	}
	return file
}

func (f *File) ensure(name string) *Interface {
	if f.Interfaces[name] == nil {
		f.Interfaces[name] = NewInterface()
	}
	return f.Interfaces[name]
}

func (i *Interface) readOption(line, suffix string) {
	option := strings.Fields(line)[0]
	value := strings.TrimSpace(strings.TrimPrefix(line, option))
	switch key := apiNames[strings.ReplaceAll(option, "_", "-")]; {
	case option == "address" || option == "netmask" || option == "gateway":
		i.Settings[option+suffix] = value
	case key == "bridge_ports" || key == "slaves":
		ports := slices.DeleteFunc(strings.Fields(value), func(port string) bool { return port == "none" })
		slices.Sort(ports)
		i.Settings[key] = strings.Join(slices.Compact(ports), " ")
	case key == "bridge_vlan_aware":
		i.Settings[key] = "1"
	case key != "":
		i.Settings[key] = value
	default:
		i.Options[suffix] = append(i.Options[suffix], line)
	}
}

func (f *File) classify(name string) {
	settings := f.Interfaces[name].Settings
	_, hasPorts := settings["bridge_ports"]
	parent := ""
	switch {
	case hasPorts:
		settings["type"] = "bridge"
		setDefault(settings, "bridge_stp", "off")
		if settings["bridge_stp"] == "off" {
			setDefault(settings, "bridge_fd", "0")
		}
	case bondName.MatchString(name):
		settings["type"] = "bond"
	case aliasName.MatchString(name):
		settings["type"], parent = "alias", aliasName.FindStringSubmatch(name)[1]
	case dottedVlan.MatchString(name):
		parts := dottedVlan.FindStringSubmatch(name)
		setDefault(settings, "vlan-raw-device", parts[1])
		settings["type"], settings["vlan-id"], parent = "vlan", parts[2], settings["vlan-raw-device"]
	case settings["vlan-raw-device"] != "":
		settings["type"], parent = "vlan", settings["vlan-raw-device"]
		if parts := numberedVlan.FindStringSubmatch(name); parts != nil {
			settings["vlan-id"] = parts[1]
		}
	case settings["exists"] == "1" || nicName.MatchString(name):
		settings["type"] = "eth"
	case name == "lo":
		settings["type"] = "loopback"
	default:
		settings["type"] = "unknown"
	}
	if below := f.Interfaces[parent]; below != nil && below.On("exists") {
		settings["exists"] = "1"
	}
}

func (i *Interface) fillDefaults() {
	for suffix, hostBits := range map[string]string{"": "32", "6": "128"} {
		setDefault(i.Settings, "method"+suffix, "manual")
		if i.Settings["address"+suffix] == "" {
			continue
		}
		address, bits, hasBits := strings.Cut(i.cidr(suffix), "/")
		if hasBits {
			i.Settings["address"+suffix], i.Settings["netmask"+suffix] = address, bits
		} else {
			bits = hostBits
		}
		i.Settings["cidr"+suffix] = address + "/" + bits
	}
	if len(i.Families) == 0 {
		i.Families = []string{"inet"}
	}
}

// cidr joins the address and its netmask, which may be dotted or a prefix length.
func (i *Interface) cidr(suffix string) string {
	address, mask := i.Settings["address"+suffix], i.Settings["netmask"+suffix]
	if address == "" || mask == "" || strings.Contains(address, "/") {
		return address
	}
	if dotted := net.ParseIP(mask).To4(); dotted != nil {
		bits, _ := net.IPMask(dotted).Size()
		return fmt.Sprintf("%s/%d", address, bits)
	}
	return address + "/" + mask
}

func setDefault(settings map[string]string, key, value string) {
	if settings[key] == "" {
		settings[key] = value
	}
}
