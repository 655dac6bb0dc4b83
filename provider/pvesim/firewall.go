package pvesim

import (
	"net/netip"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/firewallapi"
)

const apiPort = 8006

// apiClient is where the firewall takes the API's clients to be. The zero value is the nodes' own network.
type apiClient struct{ address netip.Addr }

// SetClientAddress makes the API's clients count as coming from an address, such as 203.0.113.7 for a CI runner outside the
// nodes' network. The address is only compared with firewall rules; nothing dials it. It panics if the text is no IP address.
//
// A node then closes each new connection while its firewall would not admit that address to TCP port 8006.
// Connections that are open keep working, and so do [Sim.Call] and its kin.
// With "", as at the start, clients are in the management network, where only a rule can shut them out.
func (s *Sim) SetClientAddress(address string) {
	var client apiClient
	if address != "" {
		client.address = netip.MustParseAddr(address)
	}
	s.cluster.Do(func() { *core.Extension[apiClient](s.cluster) = client })
}

// FirewallAdmits reports whether a node's firewall lets in a new TCP connection from the address to the port.
// It panics if there is no such node, or the text is no IP address.
func (s *Sim) FirewallAdmits(node, address string, port int) (admitted bool) {
	source := netip.MustParseAddr(address)
	s.onNode(node, func(node *core.Node) { admitted = firewallapi.Admits(s.cluster, node, source, port) })
	return admitted
}

// ExpireFirewallTrial ends the cluster firewall's trial (enable=2), as if its 60 seconds had passed without enable=1.
func (s *Sim) ExpireFirewallTrial() { s.cluster.Do(func() { firewallapi.ExpireTrial(s.cluster) }) }

func admitsClient(c *core.Cluster, node *core.Node) bool {
	return firewallapi.Admits(c, node, core.Extension[apiClient](c).address, apiPort)
}
