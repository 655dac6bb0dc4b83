// Package storage holds the resources for files and data disks, and the functions that describe a cluster's storage.
//
// Proxmox keeps no record of who made a file, so each resource notes in its state whether it did. One that it
// only found is never overwritten or deleted. Two resources can manage the same file while one replaces the
// other; see claims for what keeps the older one from deleting it.
package storage
