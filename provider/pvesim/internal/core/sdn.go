package core

import "github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"

// SDN is the software-defined network. Edits are staged, and an apply makes them the running configuration.
type SDN struct{ Staged, Running SDNConfig }

// SDNConfig holds sections by id. A stored section is never changed. The maps of a configuration that was never written are nil.
type SDNConfig struct {
	Zones, Vnets, Subnets, Controllers, Fabrics, FabricNodes map[string]params.Values
}

// VnetZone returns the zone of a vnet, and whether this configuration has the vnet.
func (c SDNConfig) VnetZone(vnet string) (zone string, exists bool) {
	section, exists := c.Vnets[vnet]
	return section["zone"], exists
}
