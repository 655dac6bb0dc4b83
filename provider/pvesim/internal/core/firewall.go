package core

import "github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"

// Firewall is the firewall file of the cluster, a node, a guest or a vnet.
// A stored one is never changed, only replaced, so clones and backups can share it.
type Firewall struct {
	Options params.Values
	Rules   []params.Values
	// Aliases, Groups and Sets are by name in lower case.
	Aliases      map[string]params.Values
	Groups, Sets map[string]FirewallList
}

// FirewallList is a security group with its rules, or an IP set with its entries sorted by cidr.
type FirewallList struct {
	Comment string
	Items   []params.Values
}

// GuestFirewall returns all of a guest's firewall as it is now, or nil if it has none. Later edits do not show in it.
func (c *Cluster) GuestFirewall(vmid int) *Firewall { return c.guestFirewalls[vmid] }

// SetGuestFirewall replaces all of a guest's firewall. The guest need not exist. Nil removes it.
func (c *Cluster) SetGuestFirewall(vmid int, firewall *Firewall) {
	if firewall == nil || len(firewall.Options)+len(firewall.Rules)+len(firewall.Aliases)+len(firewall.Sets) == 0 {
		delete(c.guestFirewalls, vmid)
		return
	}
	c.guestFirewalls[vmid] = firewall
}
