package vm

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// CPU is a VM's processors.
type CPU struct {
	Cores              *int     `pulumi:"cores,optional" pve:"cores" default:"1" range:"1.."`
	Sockets            *int     `pulumi:"sockets,optional" pve:"sockets" default:"1" range:"1.."`
	Type               *string  `pulumi:"type,optional" pve:"cpu/cputype" default:"kvm64"`
	Flags              []string `pulumi:"flags,optional" pve:"cpu/flags" match:"[+-][\\w.-]+(;[+-][\\w.-]+)*"`
	Vcpus              *int     `pulumi:"vcpus,optional" pve:"vcpus" range:"1.."`
	Numa               *bool    `pulumi:"numa,optional" pve:"numa" default:"0"`
	Limit              *float64 `pulumi:"limit,optional" pve:"cpulimit" default:"0" range:"0..128"`
	Units              *int     `pulumi:"units,optional" pve:"cpuunits" range:"1..262144"`
	Affinity           *string  `pulumi:"affinity,optional" pve:"affinity" match:"\\d+(-\\d+)?(,\\d+(-\\d+)?)*" number:"ok"`
	Hidden             *bool    `pulumi:"hidden,optional" pve:"cpu/hidden" default:"0"`
	HypervisorVendorID *string  `pulumi:"hypervisorVendorId,optional" pve:"cpu/hv-vendor-id" match:"[a-zA-Z0-9]{1,12}"`
	PhysicalBits       *string  `pulumi:"physicalBits,optional" pve:"cpu/phys-bits" match:"host|\\d{1,2}" number:"ok"`
	GuestPhysicalBits  *int     `pulumi:"guestPhysicalBits,optional" pve:"cpu/guest-phys-bits" range:"32..64"`
}

// Annotate describes the fields.
func (c *CPU) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmCpu")
	a.Describe(c, "A VM's processors.")
	a.Describe(&c.Cores, "Cores per socket. Default: 1.")
	a.Describe(&c.Sockets, "Sockets. Default: 1.")
	a.Describe(&c.Type, "The model, such as \"x86-64-v2-AES\", \"host\" or \"custom-NAME\". Default: kvm64.")
	a.Describe(&c.Flags, "Features to add or remove, such as [\"+aes\", \"-pcid\"]. Default: none.")
	a.Describe(&c.Vcpus, "How many of the cores are plugged in, for CPU hot-plug. Default: all.")
	a.Describe(&c.Numa, "Whether the guest sees a NUMA topology; memory hot-plug needs it. Default: false.")
	a.Describe(&c.Limit, "The most CPU time that the VM gets, in cores. Default: 0, which is no limit.")
	a.Describe(&c.Units, "The VM's weight when guests compete for CPU time. Default: 100.")
	a.Describe(&c.Affinity, "The node's cores that the VM may run on, such as \"0-3,8\". Needs root@pam or SSH. Default: all.")
	a.Describe(&c.Hidden, "Whether the guest is kept from seeing that it runs on KVM. Default: false.")
	a.Describe(&c.HypervisorVendorID, "The Hyper-V vendor id shown to Windows. Default: Proxmox's.")
	a.Describe(&c.PhysicalBits, "The width of physical addresses, from \"8\" to \"64\" bits or \"host\". Default: the model's.")
	a.Describe(&c.GuestPhysicalBits, "The address bits that the guest may use. Default: all.")
}

// NumaNode is one NUMA node of a VM.
type NumaNode struct {
	Cpus      []string    `pulumi:"cpus" pve:"/cpus" match:"\\d+(-\\d+)?(;\\d+(-\\d+)?)*" number:"ok"`
	Memory    *int        `pulumi:"memory,optional" pve:"/memory" range:"1.."`
	HostNodes []string    `pulumi:"hostNodes,optional" pve:"/hostnodes" match:"\\d+(-\\d+)?(;\\d+(-\\d+)?)*" number:"ok"`
	Policy    *NumaPolicy `pulumi:"policy,optional" pve:"/policy"`
}

// Annotate describes the fields.
func (n *NumaNode) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmNumaNode")
	a.Describe(n, "One NUMA node of a VM.")
	a.Describe(&n.Cpus, "The guest's CPUs in this node, as numbers or ranges such as [\"0-3\"].")
	a.Describe(&n.Memory, "The node's memory in MiB. Default: none.")
	a.Describe(&n.HostNodes, "The host's NUMA nodes to take memory from, as numbers or ranges. Default: any.")
	a.Describe(&n.Policy, "How memory is taken from hostNodes. Default: none.")
}

// MachineOptions is options of a VM's chipset.
type MachineOptions struct {
	Viommu       *Viommu `pulumi:"viommu,optional" pve:"/viommu"`
	AddressWidth *int    `pulumi:"addressWidth,optional" pve:"/aw-bits" range:"32..64" since:"9.0"`
	EnableS3     *bool   `pulumi:"enableS3,optional" pve:"/enable-s3"`
	EnableS4     *bool   `pulumi:"enableS4,optional" pve:"/enable-s4"`
}

// Annotate describes the fields.
func (m *MachineOptions) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmMachineOptions")
	a.Describe(m, "Options of a VM's chipset.")
	a.Describe(&m.Viommu, "A virtual IOMMU; intel needs the q35 machine. Default: none.")
	a.Describe(&m.AddressWidth, "The address width of the virtual IOMMU in bits. Needs Proxmox 9. Default: the IOMMU's.")
	a.Describe(&m.EnableS3, "Whether the guest may suspend to memory. Default: false from machine version 9.2+pve1 on.")
	a.Describe(&m.EnableS4, "Whether the guest may hibernate. Default: false from machine version 9.2+pve1 on.")
}

// Agent is the channel to the QEMU guest agent.
type Agent struct {
	Enabled         *bool         `pulumi:"enabled,optional" pve:"/enabled" default:"0"`
	Type            *AgentChannel `pulumi:"type,optional" pve:"/type" default:"virtio"`
	TrimClonedDisks *bool         `pulumi:"trimClonedDisks,optional" pve:"/fstrim_cloned_disks" default:"0"`
	FreezeOnBackup  *bool         `pulumi:"freezeOnBackup,optional" pve:"/freeze-fs-on-backup" default:"1"`
}

// Annotate describes the fields.
func (args *Agent) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmAgent")
	a.Describe(args, "The channel to the QEMU guest agent.")
	a.Describe(&args.Enabled, "Whether the VM has the channel. Default: false.")
	a.Describe(&args.Type, "The kind of channel. Default: virtio.")
	a.Describe(&args.TrimClonedDisks, "Whether the guest trims its file systems after a disk move or migration. Default: false.")
	a.Describe(&args.FreezeOnBackup, "Whether file systems are frozen for a consistent backup. Default: true.")
}

// Smbios is what a VM's firmware reports about the system.
type Smbios struct {
	UUID         *string `pulumi:"uuid,optional" pve:"/uuid" as:"uuid" is:"sticky,private"`
	Manufacturer *string `pulumi:"manufacturer,optional" pve:"/manufacturer" as:"base64"`
	Product      *string `pulumi:"product,optional" pve:"/product" as:"base64"`
	Version      *string `pulumi:"version,optional" pve:"/version" as:"base64"`
	Serial       *string `pulumi:"serial,optional" pve:"/serial" as:"base64"`
	Sku          *string `pulumi:"sku,optional" pve:"/sku" as:"base64"`
	Family       *string `pulumi:"family,optional" pve:"/family" as:"base64"`
}

// Annotate describes the fields.
func (s *Smbios) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmSmbios")
	a.Describe(s, "What a VM's firmware reports about the system.")
	a.Describe(&s.UUID, "The system UUID, which is also the VM's fingerprint. Default: random.")
	a.Describe(&s.Manufacturer, "The manufacturer. Default: QEMU's.")
	a.Describe(&s.Product, "The product name. Default: QEMU's.")
	a.Describe(&s.Version, "The version. Default: QEMU's.")
	a.Describe(&s.Serial, "The serial number. Default: none.")
	a.Describe(&s.Sku, "The SKU. Default: none.")
	a.Describe(&s.Family, "The family. Default: none.")
}

// AmdSev is a VM's use of AMD's memory encryption.
type AmdSev struct {
	Type         AmdSevType `pulumi:"type" pve:"/type"`
	AllowSmt     *bool      `pulumi:"allowSmt,optional" pve:"/allow-smt" default:"1"`
	KernelHashes *bool      `pulumi:"kernelHashes,optional" pve:"/kernel-hashes" default:"0"`
	NoDebug      *bool      `pulumi:"noDebug,optional" pve:"/no-debug" default:"0"`
	NoKeySharing *bool      `pulumi:"noKeySharing,optional" pve:"/no-key-sharing" default:"0"`
}

// Annotate describes the fields.
func (args *AmdSev) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmAmdSev")
	a.Describe(args, "A VM's use of AMD's memory encryption.")
	a.Describe(&args.Type, "The generation of SEV.")
	a.Describe(&args.AllowSmt, "Whether the node may use simultaneous multithreading (snp only). Default: true.")
	a.Describe(&args.KernelHashes, "Whether the kernel's hashes are added to the measured boot. Default: false.")
	a.Describe(&args.NoDebug, "Whether debugging the guest is forbidden. Default: false.")
	a.Describe(&args.NoKeySharing, "Whether sharing keys with other guests is forbidden. Default: false.")
}

// IntelTdx is a VM's use of Intel's trust domain extensions.
type IntelTdx struct {
	Attestation bool `pulumi:"attestation" pve:"/attestation" since:"9.1"`
	VsockCid    *int `pulumi:"vsockCid,optional" pve:"/vsock-cid" default:"2" range:"2.."`
	VsockPort   *int `pulumi:"vsockPort,optional" pve:"/vsock-port" default:"4050" range:"0.."`
}

// Annotate describes the fields.
func (i *IntelTdx) Annotate(a infer.Annotator) {
	a.SetToken("index", "VmIntelTdx")
	a.Describe(i, "A VM's use of Intel's trust domain extensions.")
	a.Describe(&i.Attestation, "Whether the guest can be attested through a quote generation socket.")
	a.Describe(&i.VsockCid, "The context id of that socket. Default: 2.")
	a.Describe(&i.VsockPort, "The port of that socket. Default: 4050.")
}

// NumaPolicy is how a NUMA node takes memory from the host.
type NumaPolicy string

// Values lists the members.
func (NumaPolicy) Values() []infer.EnumValue[NumaPolicy] {
	return lifecycle.Enum[NumaPolicy]("preferred", "bind", "interleave")
}

// Viommu is a kind of virtual IOMMU.
type Viommu string

// Values lists the members.
func (Viommu) Values() []infer.EnumValue[Viommu] {
	return lifecycle.Enum[Viommu]("intel", "virtio")
}

// AgentChannel is how the guest agent is reached.
type AgentChannel string

// Values lists the members.
func (AgentChannel) Values() []infer.EnumValue[AgentChannel] {
	return lifecycle.Enum[AgentChannel]("virtio", "isa")
}

// AmdSevType is a generation of AMD's memory encryption.
type AmdSevType string

// Values lists the members.
func (AmdSevType) Values() []infer.EnumValue[AmdSevType] {
	return lifecycle.Enum[AmdSevType]("std", "es", "snp")
}
