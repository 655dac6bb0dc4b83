// Clones the template tagged "template", configures the clone with a cloud-init snippet, and
// exports the address that its guest agent reports.
package main

import (
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/proxmox-native/pulumi-proxmox-native/sdk/go/proxmox"
)

const cloudConfig = `#cloud-config
hostname: web
ssh_authorized_keys: [%q]
packages: [qemu-guest-agent]
runcmd: [systemctl start qemu-guest-agent]
`

func main() {
	pulumi.Run(program)
}

func program(ctx *pulumi.Context) error {
	found, err := proxmox.GetVirtualMachines(ctx, &proxmox.GetVirtualMachinesArgs{
		Tags:     []string{"template"},
		Template: pulumi.BoolRef(true),
	})
	if err != nil {
		return err
	}
	if len(found.VirtualMachines) == 0 {
		return errors.New(`no VM template is tagged "template"`)
	}
	template := found.VirtualMachines[0]

	userData, err := proxmox.NewFile(ctx, "user-data", &proxmox.FileArgs{
		Node:        pulumi.String(template.Node),
		Storage:     pulumi.String("local"),
		ContentType: proxmox.FileTypeSnippets,
		FileName:    pulumi.String("quickstart-web.yaml"),
		Content:     pulumi.String(fmt.Sprintf(cloudConfig, config.Get(ctx, "sshKey"))),
	})
	if err != nil {
		return err
	}

	vm, err := proxmox.NewVirtualMachine(ctx, "web", &proxmox.VirtualMachineArgs{
		Node:           pulumi.String(template.Node),
		Clone:          &proxmox.GuestCloneArgs{VmId: pulumi.Int(template.VmId)},
		Cpu:            &proxmox.VmCpuArgs{Cores: pulumi.Int(2), Type: pulumi.String("x86-64-v2-AES")},
		Memory:         pulumi.Int(2048),
		ScsiController: proxmox.ScsiControllerVirtioScsiSingle,
		Disks: proxmox.VmDiskMap{
			"scsi0": &proxmox.VmDiskArgs{Size: pulumi.String("10G"), Iothread: pulumi.Bool(true), Discard: pulumi.Bool(true)},
		},
		Networks: proxmox.VmNetworkMap{
			"net0": &proxmox.VmNetworkArgs{Model: proxmox.NicModelVirtio, Bridge: pulumi.String("vmbr0"), Ipv4: pulumi.String("dhcp")},
		},
		CloudInit: &proxmox.VmCloudInitArgs{UserDataVolumeId: userData.VolumeId},
		Agent:     &proxmox.VmAgentArgs{Enabled: pulumi.Bool(true)},
		Tags:      pulumi.ToStringArray([]string{"quickstart", "web"}),
		WaitFor:   &proxmox.VmWaitForArgs{Ipv4: pulumi.Bool(true)},
	})
	if err != nil {
		return err
	}

	ctx.Export("vmId", vm.VmId)
	ctx.Export("address", vm.Ipv4Address)
	return nil
}
