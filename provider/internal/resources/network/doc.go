// Package network manages a node's bridges, bonds and VLAN interfaces.
//
// Proxmox stages every user's edits of a node's network in one file, shows that file in all reads,
// and applies it whole, with no rollback. So resources never write by themselves. They describe a
// change, and the node's queue gathers the changes that arrive together into one transaction:
// look for other people's staged edits, stage ours, look again, reload once, and undo on failure.
package network
