// Package networkapi serves a node's network and DNS settings.
package networkapi

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/netconf"
)

// Host is the network of one node.
type Host struct {
	// Reloads holds the text of the interfaces file at each reload that succeeded.
	Reloads []string
	// NextReloads says how the coming reloads go wrong, one entry each.
	NextReloads []ReloadFault
	// GenerateVnets runs in each reload, and returns the vnets that are to be up after it.
	GenerateVnets func(*core.Task) (map[string]core.Vnet, error)

	node      *core.Node
	nics      []string
	installed string
	staged    *string
	// up holds the interfaces that are up, with their MTU.
	up  map[string]int
	dns map[string]string
}

// ReloadFault is what goes wrong in a reload.
type ReloadFault struct {
	// Failure is the error that ifreload prints, after the file has been installed.
	Failure string
	// Outage is how long the node is cut off.
	Outage time.Duration
}

type hosts map[string]*Host

// HostOf returns the network of a node, or nil if there is no such node.
func HostOf(c *core.Cluster, node string) *Host { return (*core.Extension[hosts](c))[node] }

// MTU returns the MTU of an interface, if it is up.
func (h *Host) MTU(name string) (mtu int, up bool) {
	if vnet, live := h.node.Vnets[name]; live {
		return vnet.MTU, true
	}
	mtu, up = h.up[name]
	return mtu, up
}

// Parse reads the text of an interfaces file as this node would.
func (h *Host) Parse(text string) *netconf.File { return netconf.Parse(text, h.nics) }

// Installed is the text of /etc/network/interfaces.
func (h *Host) Installed() string { return h.installed }

// HasStaged reports whether edits wait to be applied.
func (h *Host) HasStaged() bool { return h.staged != nil && *h.staged != h.installed }

// Install replaces the file and brings it up, as an administrator with an editor would.
func (h *Host) Install(text string) {
	h.installed, h.staged = text, nil
	h.bringUp()
}

// shown is what the API reads and edits: the staged file if there is one.
func (h *Host) shown() *netconf.File {
	if h.staged != nil {
		return h.Parse(*h.staged)
	}
	return h.Parse(h.installed)
}

// bringUp starts what is marked auto and all that it is built on. A NIC that was up stays up.
func (h *Host) bringUp() {
	file, up := h.Parse(h.installed), map[string]int{}
	var start func(string)
	start = func(name string) {
		iface := file.Interfaces[name]
		if _, done := up[name]; done || iface == nil {
			return
		}
		up[name] = iface.MTU()
		for _, lower := range append(iface.Ports(), iface.Settings["vlan-raw-device"]) {
			start(lower)
		}
	}
	for name, iface := range file.Interfaces {
		if _, wasUp := h.up[name]; iface.On("autostart") || wasUp && slices.Contains(h.nics, name) {
			start(name)
		}
	}
	h.up = up
}

func setup(c *core.Cluster) error {
	all := hosts{}
	*core.Extension[hosts](c) = all
	for _, node := range c.Nodes {
		host := &Host{nics: []string{"eno1", "eno2", "eno3", "eno4"}, dns: map[string]string{"search": "pvesim.test", "dns1": "127.0.0.53"}}
		gateway := "127.0.0.254"
		if c.Preset == core.PresetRecorded {
			host.nics, host.dns = host.nics[:3], map[string]string{}
			gateway = netip.PrefixFrom(netip.MustParseAddr(node.Address), 24).Masked().Addr().Next().String()
		}
		host.node = node
		host.Install(installerFile(host.nics, node.Address, gateway))
		all[node.Name] = host
	}
	c.BridgeUp = func(node, bridge string) bool {
		host := HostOf(c, node)
		_, up := host.MTU(bridge)
		return up && !slices.Contains(host.nics, bridge)
	}
	return nil
}

func installerFile(nics []string, address, gateway string) string {
	text := "auto lo\niface lo inet loopback\n\n"
	for _, nic := range nics {
		text += "iface " + nic + " inet manual\n\n"
	}
	return text + fmt.Sprintf("auto vmbr0\niface vmbr0 inet static\n\taddress %s/24\n\tgateway %s\n"+
		"\tbridge-ports %s\n\tbridge-stp off\n\tbridge-fd 0\n\nsource /etc/network/interfaces.d/*\n", address, gateway, nics[0])
}

// DNS returns the node's name servers, separated by blanks, and its search domain.
func (h *Host) DNS() (servers, search string) {
	return strings.TrimSpace(h.dns["dns1"] + " " + h.dns["dns2"] + " " + h.dns["dns3"]), h.dns["search"]
}
