package container

import "github.com/pulumi/pulumi-go-provider/infer"

// Rootfs is a container's root file system.
type Rootfs struct {
	Storage      *string  `pulumi:"storage,optional"`
	Size         *string  `pulumi:"size,optional" number:"ok"`
	ACL          *bool    `pulumi:"acl,optional" pve:"/acl"`
	MountOptions []string `pulumi:"mountOptions,optional" pve:"/mountoptions" match:"((discard|lazytime|noatime|nodev|noexec|nosuid);?)+"`
	Quota        *bool    `pulumi:"quota,optional" pve:"/quota" default:"0"`
	ReadOnly     *bool    `pulumi:"readOnly,optional" pve:"/ro" default:"0"`
	Replicate    *bool    `pulumi:"replicate,optional" pve:"/replicate" default:"1"`
	Shared       *bool    `pulumi:"shared,optional" pve:"/shared" default:"0"`
}

// Annotate describes the fields.
func (r *Rootfs) Annotate(a infer.Annotator) {
	a.SetToken("index", "ContainerRootfs")
	a.Describe(r, "A container's root file system.")
	a.Describe(&r.Storage, "The storage that holds it. Changing it moves the volume, which restarts a running container. "+
		"Needed unless the container is a clone.")
	a.Describe(&r.Size, "The size, such as \"8G\"; a bare number means GiB. It can grow but never shrink. "+
		"Needed unless the container is a clone.")
	a.Describe(&r.ACL, "Whether POSIX ACLs are on. Default: the file system's.")
	a.Describe(&r.MountOptions, "Any of discard, lazytime, noatime, nodev, noexec, nosuid. Default: none.")
	a.Describe(&r.Quota, "Whether user quotas are on; ZFS and unprivileged containers have none. Default: false.")
	a.Describe(&r.ReadOnly, "Whether the container cannot write to it. Default: false.")
	a.Describe(&r.Replicate, "Whether replication jobs include it. Default: true.")
	a.Describe(&r.Shared, "Tells Proxmox that every node has this path or volume. Default: false.")
}

// Mount is a mount of a container: its own volume (storage and size), an existing volume (volumeId) or a directory of the node (hostPath).
type Mount struct {
	Path           *string  `pulumi:"path,optional" pve:"/mp" match:"/.*" is:"sticky"`
	Storage        *string  `pulumi:"storage,optional"`
	Size           *string  `pulumi:"size,optional" number:"ok"`
	VolumeID       *string  `pulumi:"volumeId,optional"`
	HostPath       *string  `pulumi:"hostPath,optional"`
	Backup         *bool    `pulumi:"backup,optional" pve:"/backup" default:"0"`
	KeepAttributes *bool    `pulumi:"keepAttributes,optional" pve:"/keepattrs" default:"0" since:"9.1"`
	ACL            *bool    `pulumi:"acl,optional" pve:"/acl"`
	MountOptions   []string `pulumi:"mountOptions,optional" pve:"/mountoptions" match:"((discard|lazytime|noatime|nodev|noexec|nosuid);?)+"`
	Quota          *bool    `pulumi:"quota,optional" pve:"/quota" default:"0"`
	ReadOnly       *bool    `pulumi:"readOnly,optional" pve:"/ro" default:"0"`
	Replicate      *bool    `pulumi:"replicate,optional" pve:"/replicate" default:"1"`
	Shared         *bool    `pulumi:"shared,optional" pve:"/shared" default:"0"`
}

// Annotate describes the fields.
func (m *Mount) Annotate(a infer.Annotator) {
	a.SetToken("index", "ContainerMount")
	a.Describe(m, "A mount of a container: "+
		"its own volume (storage and size), an existing volume (volumeId) or a directory of the node (hostPath).")
	a.Describe(&m.Path, "Where it appears in the container. Needed unless the mount is inherited.")
	a.Describe(&m.Storage, "The storage that holds the volume. Changing it moves the volume, which restarts a running container. "+
		"Needed for a new volume.")
	a.Describe(&m.Size, "The size, such as \"50G\"; a bare number means GiB. It can grow but never shrink. Needed for a new volume.")
	a.Describe(&m.VolumeID, "An existing volume to mount. One that belongs to another VMID outlives this container. Default: none.")
	a.Describe(&m.HostPath, "A directory or device of the node to bind. Needs root@pam or SSH. Default: none.")
	a.Describe(&m.Backup, "Whether backups include the volume. Default: false.")
	a.Describe(&m.KeepAttributes, "Whether the mount takes the owner and mode of the directory that it covers. Needs Proxmox 9.1. "+
		"Default: false.")
	a.Describe(&m.ACL, "Whether POSIX ACLs are on. Default: the file system's.")
	a.Describe(&m.MountOptions, "Any of discard, lazytime, noatime, nodev, noexec, nosuid. Default: none.")
	a.Describe(&m.Quota, "Whether user quotas are on; ZFS and unprivileged containers have none. Default: false.")
	a.Describe(&m.ReadOnly, "Whether the container cannot write to it. Default: false.")
	a.Describe(&m.Replicate, "Whether replication jobs include it. Default: true.")
	a.Describe(&m.Shared, "Tells Proxmox that every node has this path or volume. Default: false.")
}

// Network is a NIC of a container.
type Network struct {
	Bridge      *string  `pulumi:"bridge,optional" pve:"/bridge" match:"[\\w.-]+"`
	Name        *string  `pulumi:"name,optional" pve:"/name" match:"[\\w.-]{1,15}" is:"sticky"`
	MACAddress  *string  `pulumi:"macAddress,optional" pve:"/hwaddr" as:"mac" is:"sticky"`
	IPv4        *string  `pulumi:"ipv4,optional" pve:"/ip" as:"ipv4"`
	Gateway4    *string  `pulumi:"gateway4,optional" pve:"/gw" as:"gateway4"`
	IPv6        *string  `pulumi:"ipv6,optional" pve:"/ip6" as:"ipv6"`
	Gateway6    *string  `pulumi:"gateway6,optional" pve:"/gw6" as:"gateway6"`
	VLAN        *int     `pulumi:"vlan,optional" pve:"/tag" range:"1..4094"`
	Trunks      []string `pulumi:"trunks,optional" pve:"/trunks" as:"vlans" match:"[\\d;]+" number:"ok"`
	Firewall    *bool    `pulumi:"firewall,optional" pve:"/firewall" default:"0"`
	LinkDown    *bool    `pulumi:"linkDown,optional" pve:"/link_down" default:"0"`
	MTU         *int     `pulumi:"mtu,optional" pve:"/mtu" range:"64..65535"`
	Rate        *float64 `pulumi:"rate,optional" pve:"/rate" range:"0.."`
	HostManaged *bool    `pulumi:"hostManaged,optional" pve:"/host-managed" default:"0" since:"9.1"`
}

// Annotate describes the fields.
func (n *Network) Annotate(a infer.Annotator) {
	a.SetToken("index", "ContainerNetwork")
	a.Describe(n, "A NIC of a container.")
	a.Describe(&n.Bridge, "The bridge or SDN VNet to plug into. Needed unless the NIC is inherited.")
	a.Describe(&n.Name, "The interface's name in the container. Default: eth0 for net0, and so on.")
	a.Describe(&n.MACAddress, "The MAC address. Default: a random one, which then stays.")
	a.Describe(&n.IPv4, "An address such as \"192.0.2.10/24\", \"dhcp\" or \"manual\". Default: none.")
	a.Describe(&n.Gateway4, "The IPv4 gateway; it needs a static ipv4. Default: none.")
	a.Describe(&n.IPv6, "An address such as \"2001:db8::10/64\", \"dhcp\", \"auto\" or \"manual\". Default: none.")
	a.Describe(&n.Gateway6, "The IPv6 gateway; it needs a static ipv6. Default: none.")
	a.Describe(&n.VLAN, "The VLAN that the NIC's traffic is tagged with. Default: untagged.")
	a.Describe(&n.Trunks, "The ids of the VLANs that pass through tagged. Default: all.")
	a.Describe(&n.Firewall, "Whether Proxmox's firewall filters the NIC. Default: false.")
	a.Describe(&n.LinkDown, "Whether the cable is pulled. Default: false.")
	a.Describe(&n.MTU, "The MTU in bytes. Default: the bridge's.")
	a.Describe(&n.Rate, "The bandwidth limit in MB/s. Default: none.")
	a.Describe(&n.HostManaged, "Whether the node sets the addresses, for an image with no network setup of its own. Needs Proxmox 9.1. "+
		"Default: true for OCI application images, else false.")
}

// Device is a device of the node, passed to a container.
type Device struct {
	Path      string  `pulumi:"path" pve:"/path" match:"/dev/.+"`
	UID       *int    `pulumi:"uid,optional" pve:"/uid" range:"0.."`
	GID       *int    `pulumi:"gid,optional" pve:"/gid" range:"0.."`
	Mode      *string `pulumi:"mode,optional" pve:"/mode" match:"0[0-7]{3}"`
	DenyWrite *bool   `pulumi:"denyWrite,optional" pve:"/deny-write" default:"0"`
}

// Annotate describes the fields.
func (d *Device) Annotate(a infer.Annotator) {
	a.SetToken("index", "ContainerDevice")
	a.Describe(d, "A device of the node, passed to a container.")
	a.Describe(&d.Path, "The device, such as \"/dev/dri/renderD128\".")
	a.Describe(&d.UID, "Its owner in the container. Default: root.")
	a.Describe(&d.GID, "Its group in the container. Default: root.")
	a.Describe(&d.Mode, "Its permissions in octal. Default: \"0660\".")
	a.Describe(&d.DenyWrite, "Whether the container cannot write to it. Default: false.")
}

// IDMap is a range of ids in a container and where it lies on the node.
type IDMap struct {
	Type        IdMapType `pulumi:"type"`
	ContainerID int       `pulumi:"containerId"`
	HostID      int       `pulumi:"hostId"`
	Count       int       `pulumi:"count"`
}

// Annotate describes the fields.
func (i *IDMap) Annotate(a infer.Annotator) {
	a.SetToken("index", "ContainerIdMap")
	a.Describe(i, "A range of ids in a container and where it lies on the node.")
	a.Describe(&i.Type, "Whether user or group ids are mapped.")
	a.Describe(&i.ContainerID, "The first id in the container.")
	a.Describe(&i.HostID, "The first id on the node.")
	a.Describe(&i.Count, "How many ids are mapped.")
}
