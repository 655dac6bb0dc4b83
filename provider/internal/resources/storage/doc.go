// Package storage holds the resources for files and data disks, and the functions that describe a cluster's storage.
//
// Proxmox keeps no record of who made a file, so each resource notes in its state whether it did. One that it
// only found is never overwritten or deleted. Several state entries can stand for one file, disk or content type,
// as when one replaces another; see holders for what keeps the first that leaves from deleting it.
package storage
