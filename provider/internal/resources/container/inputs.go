package container

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// Args is the inputs of a container.
type Args struct {
	guest.Common
	Hostname      *string                `pulumi:"hostname,optional" pve:"hostname" as:"name" is:"sticky"`
	OSTemplate    *string                `pulumi:"osTemplate,optional"`
	Password      *string                `pulumi:"password,optional" provider:"secret"`
	SSHKeys       []string               `pulumi:"sshKeys,optional"`
	Unprivileged  *bool                  `pulumi:"unprivileged,optional"`
	OSType        *ContainerOs           `pulumi:"osType,optional" pve:"ostype" is:"sticky"`
	Architecture  *ContainerArchitecture `pulumi:"architecture,optional" pve:"arch" default:"amd64" is:"sticky"`
	CPU           *CPU                   `pulumi:"cpu,optional"`
	Memory        *int                   `pulumi:"memory,optional" pve:"memory" default:"512" range:"16.."`
	Swap          *int                   `pulumi:"swap,optional" pve:"swap" default:"512" range:"0.."`
	Rootfs        *Rootfs                `pulumi:"rootfs,optional" pve:"rootfs" is:"device,volume,sticky"`
	Mounts        map[string]Mount       `pulumi:"mounts,optional" slots:"mp:256" is:"volume"`
	Networks      map[string]Network     `pulumi:"networks,optional" slots:"net:32"`
	DNSServers    []string               `pulumi:"dnsServers,optional" pve:"nameserver" as:"servers"`
	SearchDomains []string               `pulumi:"searchDomains,optional" pve:"searchdomain" as:"domains"`
	Features      *Features              `pulumi:"features,optional" pve:"features"`
	Devices       map[string]Device      `pulumi:"devices,optional" slots:"dev:256"`
	IDMaps        []IDMap                `pulumi:"idMaps,optional"`
	LXCConfig     []string               `pulumi:"lxcConfig,optional"`
	Entrypoint    *string                `pulumi:"entrypoint,optional" pve:"entrypoint" since:"9.1"`
	Environment   map[string]string      `pulumi:"environment,optional"`
	Timezone      *string                `pulumi:"timezone,optional" pve:"timezone" match:"host|[\\w+/-]+"`
	Console       *bool                  `pulumi:"console,optional" pve:"console" default:"1"`
	ConsoleMode   *ConsoleMode           `pulumi:"consoleMode,optional" pve:"cmode" default:"tty"`
	TTYCount      *int                   `pulumi:"ttyCount,optional" pve:"tty" default:"2" range:"0..6"`
	Debug         *bool                  `pulumi:"debug,optional" pve:"debug" default:"0"`
	WaitFor       *guest.WaitFor         `pulumi:"waitFor,optional"`
}

// Annotate describes the fields.
func (args *Args) Annotate(a infer.Annotator) {
	a.Describe(&args.Hostname, "The hostname. Default: the resource's name, made a valid DNS name.")
	a.Describe(&args.OSTemplate, "Volume id of the OS template or OCI image to unpack. Give this, clone or restore. Used at creation only.")
	a.Describe(&args.Password, "root's password, at least 5 characters. Used at creation only, and not for a clone. Default: none.")
	a.Describe(&args.SSHKeys, "root's public keys, in OpenSSH's format. Used at creation only, and not for a clone. Default: none.")
	a.Describe(&args.Unprivileged, "Whether root in the container is an ordinary user on the node. Changing it replaces the container. "+
		"Default: true, or a clone's source's.")
	a.Describe(&args.OSType, "The distribution, which decides how Proxmox sets up the network and hostname. Default: detected.")
	a.Describe(&args.Architecture, "The architecture of the programs inside. Default: detected.")
	a.Describe(&args.CPU, "CPU limits. Default: all of the node's cores.")
	a.Describe(&args.Memory, "Memory in MiB. Default: 512.")
	a.Describe(&args.Swap, "Swap in MiB. Default: 512.")
	a.Describe(&args.Rootfs, "The root file system. Needed unless the container is cloned or restored.")
	a.Describe(&args.Mounts, "Volumes and bind mounts by slot (mp0 to mp255). "+
		"A volume that is removed from the program is detached and kept. Default: none.")
	a.Describe(&args.Networks, "NICs by slot (net0 to net31). Default: none.")
	a.Describe(&args.DNSServers, "DNS servers. Default: the node's.")
	a.Describe(&args.SearchDomains, "DNS search domains. Default: the node's.")
	a.Describe(&args.Features, "Kernel features that the container may use. Default: none.")
	a.Describe(&args.Devices, "Devices of the node, by slot (dev0 to dev255). Needs root@pam or SSH. Default: none.")
	a.Describe(&args.IDMaps, "The complete mapping of user and group ids, written as lxc.idmap lines. "+
		"The node's /etc/subuid and /etc/subgid must allow it. Needs SSH. Default: Proxmox's.")
	a.Describe(&args.LXCConfig, "Raw lines such as \"lxc.cgroup2.devices.allow: c 10:200 rwm\". "+
		"Lines that the program never declared are left alone. Needs SSH. Default: none.")
	a.Describe(&args.Entrypoint, "The command that runs as the first process. Needs Proxmox 9.1. Default: the OCI image's, else /sbin/init.")
	a.Describe(&args.Environment, "Environment variables of the first process, beside those of the image. Needs Proxmox 9.1. Default: none.")
	a.Describe(&args.Timezone, "A zone such as \"Europe/Vienna\", or \"host\". Default: the template's.")
	a.Describe(&args.Console, "Whether the container has /dev/console. Default: true.")
	a.Describe(&args.ConsoleMode, "What the console in the web interface attaches to. Default: tty.")
	a.Describe(&args.TTYCount, "The number of terminals. Default: 2.")
	a.Describe(&args.Debug, "Whether the start is logged in detail. Default: false.")
	a.Describe(&args.WaitFor, "What to wait for after the container is started. Default: nothing.")
}

// CPU is a container's CPU limits.
type CPU struct {
	Cores *int     `pulumi:"cores,optional" pve:"cores" range:"1..8192"`
	Limit *float64 `pulumi:"limit,optional" pve:"cpulimit" default:"0" range:"0..8192"`
	Units *int     `pulumi:"units,optional" pve:"cpuunits" range:"0..500000"`
}

// Annotate describes the fields.
func (c *CPU) Annotate(a infer.Annotator) {
	a.SetToken("index", "ContainerCpu")
	a.Describe(c, "A container's CPU limits.")
	a.Describe(&c.Cores, "The cores that the container sees. Default: all.")
	a.Describe(&c.Limit, "The most CPU time that it gets, in cores. Default: 0, which is no limit.")
	a.Describe(&c.Units, "Its weight when guests compete for CPU time. Default: 100.")
}

// Features is the kernel features that a container may use. All but nesting, and all on a privileged container, need root@pam or SSH.
type Features struct {
	Nesting          *bool    `pulumi:"nesting,optional" pve:"/nesting" default:"0"`
	Keyctl           *bool    `pulumi:"keyctl,optional" pve:"/keyctl" default:"0"`
	Fuse             *bool    `pulumi:"fuse,optional" pve:"/fuse" default:"0"`
	Mknod            *bool    `pulumi:"mknod,optional" pve:"/mknod" default:"0"`
	Mount            []string `pulumi:"mount,optional" pve:"/mount" match:"[\\w;]+"`
	ForceWritableSys *bool    `pulumi:"forceWritableSys,optional" pve:"/force_rw_sys" default:"0"`
}

// Annotate describes the fields.
func (f *Features) Annotate(a infer.Annotator) {
	a.SetToken("index", "ContainerFeatures")
	a.Describe(f, "The kernel features that a container may use. All but nesting, and all on a privileged container, need root@pam or SSH.")
	a.Describe(&f.Nesting, "Whether it may run containers itself; systemd wants this too. Default: false.")
	a.Describe(&f.Keyctl, "Whether it may use the kernel's keyrings, as Docker does. Default: false.")
	a.Describe(&f.Fuse, "Whether it may mount FUSE file systems. Default: false.")
	a.Describe(&f.Mknod, "Whether it may create some device nodes. Default: false.")
	a.Describe(&f.Mount, "File system types that it may mount, such as [\"nfs\", \"cifs\"]. Default: none.")
	a.Describe(&f.ForceWritableSys, "Whether /sys is writable in an unprivileged container. Default: false.")
}

// ContainerOs is a container's distribution.
type ContainerOs string

// Values lists the members.
func (ContainerOs) Values() []infer.EnumValue[ContainerOs] {
	return lifecycle.Enum[ContainerOs]("debian", "devuan", "ubuntu", "centos", "fedora", "opensuse", "archlinux", "alpine", "gentoo",
		"nixos", "unmanaged")
}

// ContainerArchitecture is the architecture of a container's programs.
type ContainerArchitecture string

// Values lists the members.
func (ContainerArchitecture) Values() []infer.EnumValue[ContainerArchitecture] {
	return lifecycle.Enum[ContainerArchitecture]("amd64", "i386", "arm64", "armhf", "riscv32", "riscv64")
}

// ConsoleMode is what a container's console attaches to.
type ConsoleMode string

// Values lists the members.
func (ConsoleMode) Values() []infer.EnumValue[ConsoleMode] {
	return lifecycle.Enum[ConsoleMode]("tty", "console", "shell")
}

// IdMapType is the kind of id that is mapped.
type IdMapType string

// Values lists the members.
func (IdMapType) Values() []infer.EnumValue[IdMapType] {
	return lifecycle.Enum[IdMapType]("uid", "gid")
}
