// Package planner works out, without any I/O, what takes a guest from its live config to what a
// program declares. VMs and containers share it, and preview shows the plan that an update runs.
//
// Each input is mapped to its Proxmox key once, for both directions, by tags on its field:
//
//	pve:"cores"         the whole key
//	pve:"cpu/cputype"   an option of a property string
//	pve:"/tag"          an option of the enclosing object's key, which for a device is its slot
//	pve:"ipconfig#/ip"  # is the number of the enclosing slot
//	slots:"net:32"      a map of devices, keyed net0 to net31
//	as:"mac"            the Codec; the default goes by the field's type
//	default:"0"         what Proxmox assumes when the setting is absent
//	range:"1..4094"     bounds of a number; either may be left out
//	match:"[a-z]+"      a pattern that the stored text must match
//	only:"scsi,virtio"  the slot families that have the option
//	since:"9.1"         the first Proxmox version that has it
//	is:"..."            flags, below
//
// An object that is a device leaves with its whole key; a volume is a device with storage behind
// it. A sticky setting stays when it is no longer declared, a fixed one cannot change on an
// existing device, a masked one cannot be read back, and a private one is not imported.
package planner
