package qemuconf

import (
	"crypto/sha1"
	"fmt"
	"net"
	"net/url"
	"strings"
)

// document builds a text line by line.
type document struct{ strings.Builder }

func (d *document) line(indent int, format string, args ...any) {
	d.WriteString(strings.Repeat(" ", indent) + fmt.Sprintf(format, args...) + "\n")
}

// optional adds a line unless its value is empty.
func (d *document) optional(indent int, format, value string) {
	if value != "" {
		d.line(indent, format, value)
	}
}

func (d *document) quotedList(indent int, name string, items []string) {
	if len(items) > 0 {
		d.line(indent, "%s:", name)
	}
	for _, item := range items {
		d.line(indent, "- '%s'", item)
	}
}

// Hostname returns the host name and the fully qualified name that cloud-init gives the guest.
func (c Config) Hostname(vmid int) (host, fqdn string) {
	name := c["name"]
	if name == "" {
		name = fmt.Sprintf("VM%d", vmid)
	}
	host, _, qualified := strings.Cut(name, ".")
	if !qualified && c["searchdomain"] != "" {
		return host, host + "." + c["searchdomain"]
	}
	return host, name
}

// SSHKeys returns the lines of the sshkeys key, decoded.
func (c Config) SSHKeys() []string {
	text, err := url.PathUnescape(c["sshkeys"])
	if err != nil {
		text = c["sshkeys"]
	}
	var keys []string
	for key := range strings.SplitSeq(text, "\n") {
		if strings.TrimSpace(key) != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

// UserData returns the generated cloud-config.
func (c Config) UserData(vmid int) string {
	var d document
	host, fqdn := c.Hostname(vmid)
	d.line(0, "#cloud-config\nhostname: %s\nmanage_etc_hosts: true\nfqdn: %s", host, fqdn)
	d.optional(0, "user: %s", c["ciuser"])
	if c["ciuser"] == "root" {
		d.line(0, "disable_root: False")
	}
	d.optional(0, "password: %s", c["cipassword"])
	if c.Has("sshkeys") {
		d.line(0, "ssh_authorized_keys:")
	}
	for _, key := range c.SSHKeys() {
		d.line(2, "- %s", key)
	}
	d.line(0, "chpasswd:\n  expire: False")
	if c["ciuser"] != "root" {
		d.line(0, "users:\n  - default")
	}
	if c["ciupgrade"] != "0" {
		d.line(0, "package_upgrade: true")
	}
	return d.String()
}

// IPConfig returns the addresses of the card in a net slot, or nil where none are configured.
func (c Config) IPConfig(slot string) Options {
	text, set := c["ipconfig"+Index(slot)]
	if !set {
		return nil
	}
	addresses := Split(text, "")
	switch {
	case addresses["ip"] == "dhcp" && addresses["gw"] != "":
		return Options{}
	case addresses["ip"] == "" && addresses["ip6"] == "":
		return Options{"ip": "dhcp", "ip6": "dhcp"}
	}
	return addresses
}

func (c Config) usesNoCloud() bool {
	return c["citype"] == "nocloud" || !c.Has("citype") && !c.IsWindows()
}

// NetworkData returns the generated network configuration, in the format that citype selects.
func (c Config) NetworkData() string {
	if !c.usesNoCloud() {
		return c.interfacesFile()
	}
	var d document
	d.line(0, "version: 1\nconfig:")
	for _, slot := range c.Slots("net") {
		if addresses := c.IPConfig(slot); addresses != nil {
			d.line(4, "- type: physical")
			d.line(6, "name: eth%s", Index(slot))
			d.line(6, "mac_address: '%s'", strings.ToLower(ParseNIC(c[slot])["macaddr"]))
			d.subnets(addresses)
		}
	}
	d.line(4, "- type: nameserver")
	d.quotedList(6, "address", strings.Fields(c["nameserver"]))
	d.quotedList(6, "search", strings.Fields(c["searchdomain"]))
	return d.String()
}

func (d *document) subnets(addresses Options) {
	d.line(6, "subnets:")
	if addresses["ip"] == "dhcp" {
		d.line(6, "- type: dhcp4")
	} else if ip, network, err := net.ParseCIDR(addresses["ip"]); err == nil {
		d.line(6, "- type: static")
		d.line(8, "address: '%s'", ip)
		d.line(8, "netmask: '%s'", net.IP(network.Mask))
		d.optional(8, "gateway: '%s'", addresses["gw"])
	}
	switch addresses["ip6"] {
	case "":
	case "dhcp":
		d.line(6, "- type: dhcp6")
	case "auto":
		d.line(6, "- type: ipv6_slaac")
	default:
		d.line(6, "- type: static6")
		d.line(8, "address: '%s'", addresses["ip6"])
		d.optional(8, "gateway: '%s'", addresses["gw6"])
	}
}

func (c Config) interfacesFile() string {
	var d document
	d.line(0, "auto lo\niface lo inet loopback\n")
	d.optional(8, "dns_nameservers %s", c["nameserver"])
	d.optional(8, "dns_search %s", c["searchdomain"])
	for _, slot := range c.Slots("net") {
		if addresses := c.IPConfig(slot); addresses != nil {
			d.line(0, "auto eth%s", Index(slot))
			d.stanza(Index(slot), "inet", addresses["ip"], addresses["gw"])
			d.stanza(Index(slot), "inet6", addresses["ip6"], addresses["gw6"])
		}
	}
	return d.String()
}

func (d *document) stanza(index, family, address, gateway string) {
	head := "iface eth" + index + " " + family
	ip, network, err := net.ParseCIDR(address)
	if err != nil {
		d.optional(0, head+" %s", address)
		return
	}
	_, mask, _ := strings.Cut(address, "/")
	if family == "inet" {
		mask = net.IP(network.Mask).String()
	}
	d.line(0, "%s static", head)
	d.line(8, "address %s", ip)
	d.line(8, "netmask %s", mask)
	d.optional(8, "gateway %s", gateway)
}

// MetaData returns the generated meta-data, whose instance id changes with the user and network data.
func (c Config) MetaData(userData, networkData string) string {
	id := sha1.Sum([]byte(userData + networkData))
	if c.usesNoCloud() {
		return fmt.Sprintf("instance-id: %x\n", id)
	}
	return fmt.Sprintf("{\n     \"uuid\": \"%x\",\n     \"network_config\": { \"content_path\": \"/content/0000\" }\n}\n", id)
}
