// Clones a VM for each row of the table in the stack's config, and exports their addresses and SSH host keys.
package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/proxmox-native/pulumi-proxmox-native/sdk/go/proxmox"
)

type machine struct {
	Name, Node, Address string
	Cores, Memory       int
}

func main() {
	pulumi.Run(program)
}

func program(ctx *pulumi.Context) error {
	settings := config.New(ctx, "")
	var machines []machine
	settings.RequireObject("machines", &machines)
	var sshKeys []string
	settings.RequireObject("sshKeys", &sshKeys)

	addresses := pulumi.StringMap{}
	var hostKeys pulumi.StringArrayArray
	for _, m := range machines {
		vm, err := proxmox.NewVirtualMachine(ctx, m.Name, &proxmox.VirtualMachineArgs{
			Node:   pulumi.String(m.Node),
			Clone:  &proxmox.GuestCloneArgs{Name: pulumi.String(cmp.Or(settings.Get("template"), "ubuntu-template"))},
			Cpu:    &proxmox.VmCpuArgs{Cores: pulumi.Int(m.Cores)},
			Memory: pulumi.Int(m.Memory),
			Disks: proxmox.VmDiskMap{"scsi0": &proxmox.VmDiskArgs{
				Storage: pulumi.String(cmp.Or(settings.Get("storage"), "ceph")),
				Size:    pulumi.String("32G"),
			}},
			Networks: proxmox.VmNetworkMap{"net0": &proxmox.VmNetworkArgs{
				Bridge:   pulumi.String(cmp.Or(settings.Get("bridge"), "vmbr0")),
				Ipv4:     pulumi.String(m.Address),
				Gateway4: pulumi.String(settings.Require("gateway")),
			}},
			CloudInit: &proxmox.VmCloudInitArgs{User: pulumi.String("ops"), SshKeys: pulumi.ToStringArray(sshKeys)},
			Tags:      pulumi.ToStringArray([]string{"swarm"}),
			OnBoot:    pulumi.Bool(true),
			// HA restarts the VM elsewhere if its node fails, and brings it back afterwards.
			Ha:      &proxmox.GuestHaArgs{State: proxmox.HaStateStarted, Nodes: pulumi.IntMap{m.Node: pulumi.Int(1)}},
			WaitFor: &proxmox.VmWaitForArgs{Ssh: pulumi.Bool(true), SshPort: pulumi.Int(cmp.Or(settings.GetInt("sshPort"), 22))},
		})
		if err != nil {
			return err
		}
		addresses[m.Name] = vm.Ipv4Address
		hostKeys = append(hostKeys, vm.SshHostKeys)
	}

	ctx.Export("addresses", addresses)
	ctx.Export("knownHosts", hostKeys.ToStringArrayArrayOutput().ApplyT(func(lines [][]string) string {
		return strings.Join(slices.Concat(lines...), "\n")
	}))
	return nil
}
