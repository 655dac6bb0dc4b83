package core

import (
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// LocalZone stands for a node's own bridges in ACL paths.
const LocalZone = "localnetwork"

// SDN is the software-defined network. Edits are staged, and an apply makes them the running configuration.
type SDN struct {
	Staged, Running SDNConfig
	// UpdateAddresses makes the IPAM follow a guest's NICs. It fails if no address is left for one.
	UpdateAddresses func(*Guest) error
	// ZoneStatus returns the status of each running zone that covers a node.
	ZoneStatus func(*Node) map[string]string
}

// Vnet is a vnet that is up on a node.
type Vnet struct {
	MTU       int
	VlanAware bool
}

// SDNConfig holds sections by id. A stored section is never changed. The maps of a configuration that was never written are nil.
type SDNConfig struct {
	Zones, Vnets, Subnets, Controllers, Fabrics, FabricNodes map[string]params.Values
}

// VnetZone returns the zone of a vnet, and whether this configuration has the vnet.
func (c SDNConfig) VnetZone(vnet string) (zone string, exists bool) {
	section, exists := c.Vnets[vnet]
	return section["zone"], exists
}

// ZoneCovers reports whether a zone is meant to be on a node.
func ZoneCovers(zone params.Values, node string) bool {
	return !zone.Has("nodes") || slices.Contains(zone.List("nodes"), node)
}

// CheckVnetPort fails if a NIC's bridge is a vnet that does not take it on the process's node.
func (p *Proc) CheckVnetPort(nic params.Values) error {
	bridge := nic["bridge"]
	zone, isVnet := p.Cluster.SDN.Running.VnetZone(bridge)
	switch {
	case !isVnet:
		return nil
	case !ZoneCovers(p.Cluster.SDN.Staged.Zones[zone], p.Node.Name):
		return Errorf("vnet %s is not allowed on this node", bridge)
	case (nic.Has("tag") || nic.Has("trunks")) && !p.Node.Vnets[bridge].VlanAware:
		return Errorf("vm vlans are not allowed on vnet %s at /usr/share/perl5/PVE/Network/SDN/Zones/Plugin.pm line 246.", bridge)
	}
	return nil
}
