// Package settings maps a resource's inputs to Proxmox's config keys, once for both directions, and does no I/O.
// From that one [Table] come the validation, the plan of writes, the drift, the import and the comparison by meaning.
//
// The mapping is made of tags on the fields of the inputs:
//
//	pve:"cores"         the whole key
//	pve:"cpu/cputype"   an option of a property string
//	pve:"/tag"          an option of the enclosing object's key, which for a device is its slot
//	pve:"ipconfig#/ip"  # is the number of the enclosing slot
//	pve:"-"             an object that has a table of its own
//	slots:"net:32"      a map of devices, keyed net0 to net31
//	as:"mac"            the [Codec]; the default goes by the field's type, and as:"[]mac" is a set of such values
//	default:"0"         what Proxmox assumes when the setting is absent
//	range:"1..4094"     bounds of a number; either may be left out
//	match:"[a-z]+"      a pattern that the stored text must match
//	only:"scsi,virtio"  the slot families that have the option
//	since:"9.1"         the first Proxmox version that has it
//	is:"..."            flags, separated by commas
//
// The flags:
//
//	device     an object that has a whole key to itself, and takes it along when it is removed
//	array      a list that Proxmox takes as a repeated parameter, in order; a list of objects is one unless it has a codec
//	unordered  an array whose order means nothing, and whose stored items may have options that are not declared
//	members    a set of which only the declared items are owned
//	sticky     it stays when it is no longer declared
//	fixed      it cannot change once its device or object exists
//	masked     Proxmox shows only whether it is set
//	writeOnly  Proxmox never shows it
//	private    it is not imported
//
// Other flags are the caller's; see [Place.Is].
package settings
