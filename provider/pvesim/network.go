package pvesim

import (
	"fmt"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/networkapi"
)

// Network is a node's interfaces file, parsed: by interface name, the settings under their names in the API.
type Network map[string]map[string]string

// ReloadFault is what goes wrong when a node reloads its network. Either way the staged file is installed first.
type ReloadFault struct {
	// Failure, if set, fails the task with this line in its log. The interfaces stay as they were.
	Failure string
	// Outage is how long the node is cut off, as by [Sim.SetNodeDown].
	Outage time.Duration
}

// DisturbReloads makes a node's next network reloads go wrong, one for each fault.
func (s *Sim) DisturbReloads(node string, faults ...ReloadFault) {
	s.onHost(node, func(host *networkapi.Host) {
		for _, fault := range faults {
			host.NextReloads = append(host.NextReloads, networkapi.ReloadFault(fault))
		}
	})
}

// Reloads returns each network that has gone live on a node through the API, oldest first.
func (s *Sim) Reloads(node string) (networks []Network) {
	s.onHost(node, func(host *networkapi.Host) {
		for _, text := range host.Reloads {
			network := Network{}
			for name, iface := range host.Parse(text).Interfaces {
				network[name] = iface.Settings
			}
			networks = append(networks, network)
		}
	})
	return networks
}

// HasStagedNetwork reports whether a node has network edits that are neither applied nor reverted.
func (s *Sim) HasStagedNetwork(node string) (staged bool) {
	s.onHost(node, func(host *networkapi.Host) { staged = host.HasStaged() })
	return staged
}

// InterfacesFile returns the text of a node's /etc/network/interfaces.
func (s *Sim) InterfacesFile(node string) (text string) {
	s.onHost(node, func(host *networkapi.Host) { text = host.Installed() })
	return text
}

// SetInterfacesFile replaces a node's /etc/network/interfaces and brings it up, for what the API cannot set, such as DHCP.
func (s *Sim) SetInterfacesFile(node, text string) {
	s.onHost(node, func(host *networkapi.Host) { host.Install(text) })
}

func (s *Sim) onHost(node string, fn func(*networkapi.Host)) {
	s.cluster.Do(func() {
		host := networkapi.HostOf(s.cluster, node)
		if host == nil {
			panic(fmt.Sprintf("pvesim: no node %q", node))
		}
		fn(host)
	})
}
