package vm

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// Network is a NIC of a VM.
type Network struct {
	Bridge     *string   `pulumi:"bridge,optional" pve:"/bridge" match:"[\\w.-]+"`
	Model      *NicModel `pulumi:"model,optional" pve:"/model" is:"sticky"`
	MACAddress *string   `pulumi:"macAddress,optional" pve:"/macaddr" as:"mac" is:"sticky"`
	VLAN       *int      `pulumi:"vlan,optional" pve:"/tag" range:"1..4094"`
	Trunks     []string  `pulumi:"trunks,optional" pve:"/trunks" as:"vlans" number:"ok"`
	Firewall   *bool     `pulumi:"firewall,optional" pve:"/firewall" default:"0"`
	LinkDown   *bool     `pulumi:"linkDown,optional" pve:"/link_down" default:"0"`
	MTU        *int      `pulumi:"mtu,optional" pve:"/mtu" range:"1..65520"`
	Queues     *int      `pulumi:"queues,optional" pve:"/queues" range:"0..64"`
	Rate       *float64  `pulumi:"rate,optional" pve:"/rate" range:"0.."`
	IPv4       *string   `pulumi:"ipv4,optional" pve:"ipconfig#/ip" as:"ipv4"`
	Gateway4   *string   `pulumi:"gateway4,optional" pve:"ipconfig#/gw" as:"gateway4"`
	IPv6       *string   `pulumi:"ipv6,optional" pve:"ipconfig#/ip6" as:"ipv6"`
	Gateway6   *string   `pulumi:"gateway6,optional" pve:"ipconfig#/gw6" as:"gateway6"`
}

// Annotate describes the fields.
func (n *Network) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmNetwork")
	a.Describe(n, "A NIC of a VM.")
	a.Describe(&n.Bridge, "The bridge or SDN VNet to plug into. Needed unless the NIC is inherited.")
	a.Describe(&n.Model, "The emulated card. Default: virtio.")
	a.Describe(&n.MACAddress, "The MAC address. Default: a random one, which then stays.")
	a.Describe(&n.VLAN, "The VLAN that the NIC's traffic is tagged with. Default: untagged.")
	a.Describe(&n.Trunks, "The VLANs that pass through tagged, as ids or ranges such as [\"10\", \"20-30\"]. Default: all.")
	a.Describe(&n.Firewall, "Whether Proxmox's firewall filters the NIC. Default: false.")
	a.Describe(&n.LinkDown, "Whether the cable is pulled. Default: false.")
	a.Describe(&n.MTU, "The MTU in bytes, for virtio only; 1 means the bridge's. Default: the bridge's on Proxmox 9, else 1500.")
	a.Describe(&n.Queues, "The number of packet queues. Default: 1.")
	a.Describe(&n.Rate, "The bandwidth limit in MB/s. Default: none.")
	a.Describe(&n.IPv4, "The address that cloud-init sets, such as \"192.0.2.10/24\", or \"dhcp\". Default: none.")
	a.Describe(&n.Gateway4, "The IPv4 gateway; it needs a static ipv4. Default: none.")
	a.Describe(&n.IPv6, "The address that cloud-init sets, such as \"2001:db8::10/64\", \"dhcp\" or \"auto\". Default: none.")
	a.Describe(&n.Gateway6, "The IPv6 gateway; it needs a static ipv6. Default: none.")
}

// CloudInit is what cloud-init does in a VM.
type CloudInit struct {
	User                *string        `pulumi:"user,optional" pve:"ciuser"`
	Password            *string        `pulumi:"password,optional" pve:"cipassword" is:"masked" provider:"secret"`
	SSHKeys             []string       `pulumi:"sshKeys,optional" pve:"sshkeys" as:"sshKeys"`
	DNSServers          []string       `pulumi:"dnsServers,optional" pve:"nameserver" as:"servers"`
	SearchDomains       []string       `pulumi:"searchDomains,optional" pve:"searchdomain" as:"domains"`
	Upgrade             *bool          `pulumi:"upgrade,optional" pve:"ciupgrade" default:"1"`
	Type                *CloudInitType `pulumi:"type,optional" pve:"citype"`
	UserData            *string        `pulumi:"userData,optional"`
	VendorData          *string        `pulumi:"vendorData,optional"`
	NetworkData         *string        `pulumi:"networkData,optional"`
	UserDataVolumeID    *string        `pulumi:"userDataVolumeId,optional" pve:"cicustom/user" as:"volume"`
	VendorDataVolumeID  *string        `pulumi:"vendorDataVolumeId,optional" pve:"cicustom/vendor" as:"volume"`
	NetworkDataVolumeID *string        `pulumi:"networkDataVolumeId,optional" pve:"cicustom/network" as:"volume"`
	MetaDataVolumeID    *string        `pulumi:"metaDataVolumeId,optional" pve:"cicustom/meta" as:"volume"`
	Storage             *string        `pulumi:"storage,optional"`
	ISOStorage          *string        `pulumi:"isoStorage,optional"`
	Slot                *string        `pulumi:"slot,optional"`
}

// Annotate describes the fields.
func (c *CloudInit) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmCloudInit")
	a.Describe(c, "What cloud-init does in a VM.")
	a.Describe(&c.User, "The user that gets the password and keys. Default: the image's own.")
	a.Describe(&c.Password, "That user's password, plain or as a crypt hash. Proxmox never reveals it, so a refresh cannot see it change. "+
		"Default: none.")
	a.Describe(&c.SSHKeys, "That user's public keys, in OpenSSH's format. Default: none.")
	a.Describe(&c.DNSServers, "DNS servers. Default: the node's.")
	a.Describe(&c.SearchDomains, "DNS search domains. Default: the node's.")
	a.Describe(&c.Upgrade, "Whether packages are upgraded at first boot. Default: true.")
	a.Describe(&c.Type, "The format of the drive that Proxmox generates. Default: configdrive2 for Windows, else nocloud.")
	a.Describe(&c.UserData, "User-data as text. It reaches the guest on an ISO that the provider builds and uploads, so no SSH is needed. "+
		"Default: made from user, password and sshKeys.")
	a.Describe(&c.VendorData, "Vendor-data as text, which adds to the user-data, on the same ISO. Default: none.")
	a.Describe(&c.NetworkData, "Network config as text, on the same ISO. Default: made from the NICs' addresses.")
	a.Describe(&c.UserDataVolumeID, "A snippet that replaces the generated user-data, and with it hostname, user, password and sshKeys. "+
		"Default: none.")
	a.Describe(&c.VendorDataVolumeID, "A snippet of vendor-data. Default: none.")
	a.Describe(&c.NetworkDataVolumeID, "A snippet that replaces the generated network config. Default: none.")
	a.Describe(&c.MetaDataVolumeID, "A snippet that replaces the generated meta-data. Default: none.")
	a.Describe(&c.Storage, "The storage of the drive that Proxmox generates. "+
		"Default: where the drive already is, else that of the first disk.")
	a.Describe(&c.ISOStorage, "The storage of the ISO for userData, vendorData and networkData. An HA guest needs a shared one. "+
		"Default: one that holds ISOs, shared for an HA guest and otherwise local.")
	a.Describe(&c.Slot, "The slot of the drive, if one has to be added. Default: ide2, or for the ISO on a virtio SCSI controller scsi30.")
}

// NicModel is an emulated network card.
type NicModel string

// Values lists the members.
func (NicModel) Values() []infer.EnumValue[NicModel] {
	return lifecycle.Enum[NicModel]("virtio", "e1000", "e1000e", "e1000-82540em", "e1000-82544gc", "e1000-82545em", "i82551", "i82557b",
		"i82559er", "ne2k_isa", "ne2k_pci", "pcnet", "rtl8139", "vmxnet3")
}

// CloudInitType is the format of a cloud-init drive.
type CloudInitType string

// Values lists the members.
func (CloudInitType) Values() []infer.EnumValue[CloudInitType] {
	return lifecycle.Enum[CloudInitType]("nocloud", "configdrive2", "opennebula")
}
