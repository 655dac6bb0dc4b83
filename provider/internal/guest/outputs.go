package guest

import "github.com/pulumi/pulumi-go-provider/infer"

// Outputs is the outputs that VMs and containers share.
type Outputs struct {
	VMID           int               `pulumi:"vmId"`
	Fingerprint    string            `pulumi:"fingerprint"`
	CurrentNode    string            `pulumi:"currentNode"`
	Status         string            `pulumi:"status"`
	IPv4Address    string            `pulumi:"ipv4Address"`
	IPv6Address    string            `pulumi:"ipv6Address"`
	IPv4Addresses  map[string]string `pulumi:"ipv4Addresses"`
	IPv6Addresses  map[string]string `pulumi:"ipv6Addresses"`
	MACAddresses   map[string]string `pulumi:"macAddresses"`
	VolumeIDs      map[string]string `pulumi:"volumeIds"`
	SSHHostKeys    []string          `pulumi:"sshHostKeys"`
	PendingChanges []string          `pulumi:"pendingChanges"`

	UnappliedChanges map[string]string `pulumi:"unappliedChanges,optional"`
}

// Annotate describes the fields.
func (o *Outputs) Annotate(a infer.Annotator) {
	a.Describe(&o.VMID, "The guest's id.")
	a.Describe(&o.Fingerprint, "What tells this guest from another that later gets the same id.")
	a.Describe(&o.CurrentNode, "The node that the guest is on now.")
	a.Describe(&o.Status, "\"running\" or \"stopped\".")
	a.Describe(&o.IPv4Address, "The IPv4 address of the first NIC that has one, or of waitFor.network. Empty while none is known.")
	a.Describe(&o.IPv6Address, "The IPv6 address of the first NIC that has one, or of waitFor.network. Empty while none is known.")
	a.Describe(&o.IPv4Addresses, "The IPv4 address of each NIC that has one, by slot.")
	a.Describe(&o.IPv6Addresses, "The IPv6 address, other than link-local, of each NIC that has one, by slot.")
	a.Describe(&o.MACAddresses, "The MAC address of each NIC in upper case, by slot.")
	a.Describe(&o.VolumeIDs, "The volume id, or path on the node, behind each disk or mount, by slot.")
	a.Describe(&o.SSHHostKeys, "The guest's SSH host keys as known_hosts lines. Empty unless waitFor.ssh is set.")
	a.Describe(&o.PendingChanges, "The Proxmox config keys whose new values wait for the guest's next restart.")
	a.Describe(&o.UnappliedChanges, "The inputs that are used at creation only and have changed since, "+
		"each with the value that the guest was made from.")
}
