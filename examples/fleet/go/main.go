// Makes a VM for each row of the table in the stack's config. Changes reach the VMs of a role one at a time.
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
	Name, Role, Address string
	Cores, Memory       int
}

const installAgent = `#cloud-config
packages: [qemu-guest-agent]
runcmd: [systemctl start qemu-guest-agent]
`

func main() {
	pulumi.Run(program)
}

func program(ctx *pulumi.Context) error {
	settings := config.New(ctx, "")
	var machines []machine
	settings.RequireObject("machines", &machines)
	var nodes []string
	settings.RequireObject("nodes", &nodes)

	image, err := proxmox.NewDownload(ctx, "image", &proxmox.DownloadArgs{
		Nodes: pulumi.ToStringArray(nodes), Storage: pulumi.String("local"), Url: pulumi.String(settings.Require("imageUrl")),
	})
	if err != nil {
		return err
	}

	addresses := pulumi.StringMap{}
	var hostKeys pulumi.StringArrayArray
	for _, m := range machines {
		vm, err := newMachine(ctx, settings, m, nodes, image)
		if err != nil {
			return err
		}
		if err := setUp(ctx, settings, m.Name, vm); err != nil {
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

func newMachine(
	ctx *pulumi.Context, settings *config.Config, m machine, nodes []string, image *proxmox.Download,
) (*proxmox.VirtualMachine, error) {
	args := &proxmox.VirtualMachineArgs{
		Placement: &proxmox.GuestPlacementArgs{Nodes: pulumi.ToStringArray(nodes), Spread: pulumi.String(m.Role)},
		Rollout:   &proxmox.GuestRolloutArgs{Group: pulumi.String(m.Role)},
		WaitFor: &proxmox.VmWaitForArgs{
			CloudInit: pulumi.Bool(true), Ssh: pulumi.Bool(true), SshPort: pulumi.Int(cmp.Or(settings.GetInt("sshPort"), 22)),
		},
		Cpu:    &proxmox.VmCpuArgs{Cores: pulumi.Int(m.Cores)},
		Memory: pulumi.Int(m.Memory),
		Disks: proxmox.VmDiskMap{"scsi0": &proxmox.VmDiskArgs{
			Storage:    pulumi.String(cmp.Or(settings.Get("storage"), "ceph")),
			Size:       pulumi.String("32G"),
			ImportFrom: image.VolumeId,
		}},
		Networks: proxmox.VmNetworkMap{"net0": &proxmox.VmNetworkArgs{
			Bridge:   pulumi.String(cmp.Or(settings.Get("bridge"), "vmbr0")),
			Ipv4:     pulumi.String(m.Address),
			Gateway4: pulumi.String(settings.Require("gateway")),
		}},
		Agent:     &proxmox.VmAgentArgs{Enabled: pulumi.Bool(true)},
		CloudInit: &proxmox.VmCloudInitArgs{User: pulumi.String("ops"), VendorData: pulumi.String(installAgent)},
		Tags:      pulumi.ToStringArray([]string{"swarm"}),
		OnBoot:    pulumi.Bool(true),
	}
	// A new image rebuilds the VM. The old one goes first, as the new one takes its address.
	return proxmox.NewVirtualMachine(ctx, m.Name, args,
		pulumi.ReplaceOnChanges([]string{"disks.scsi0.importFrom"}), pulumi.DeleteBeforeReplace(true))
}

func setUp(ctx *pulumi.Context, settings *config.Config, name string, vm *proxmox.VirtualMachine) error {
	var sshKeys []string
	settings.RequireObject("sshKeys", &sshKeys)
	// Unlike cloudInit.sshKeys, this changes without a restart.
	_, err := proxmox.NewGuestFile(ctx, name+"-keys", &proxmox.GuestFileArgs{
		VmId:    vm.VmId,
		Path:    pulumi.String("/home/ops/.ssh/authorized_keys"),
		Content: pulumi.String(strings.Join(sshKeys, "\n") + "\n"),
		Owner:   pulumi.String("ops"),
		Mode:    pulumi.String("0600"),
	}, pulumi.DeletedWith(vm))
	if err != nil {
		return err
	}
	_, err = proxmox.NewGuestCommand(ctx, name+"-setup", &proxmox.GuestCommandArgs{
		VmId: vm.VmId, Command: pulumi.ToStringArray([]string{"sh", "-e"}), Stdin: pulumi.String(settings.Require("setupScript")),
	})
	return err
}
