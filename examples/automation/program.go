package main

import (
	"cmp"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/proxmox-native/pulumi-proxmox-native/sdk/go/proxmox"
)

// program describes one environment: a pool with two linked clones in it.
func program(ctx *pulumi.Context) error {
	settings := config.New(ctx, "")
	pool, err := proxmox.NewPool(ctx, "pool", &proxmox.PoolArgs{
		Name:    pulumi.String("env-" + ctx.Stack()),
		Comment: pulumi.String("A throw-away environment"),
	})
	if err != nil {
		return err
	}

	addresses := pulumi.StringMap{}
	for _, role := range []string{"app", "db"} {
		vm, err := proxmox.NewVirtualMachine(ctx, ctx.Stack()+"-"+role, &proxmox.VirtualMachineArgs{
			Clone: &proxmox.GuestCloneArgs{
				Name: pulumi.String(cmp.Or(settings.Get("template"), "ubuntu-template")),
				Full: pulumi.Bool(false),
			},
			Pool:      pool.Name,
			Networks:  proxmox.VmNetworkMap{"net0": &proxmox.VmNetworkArgs{Ipv4: pulumi.String("dhcp")}},
			CloudInit: &proxmox.VmCloudInitArgs{User: pulumi.String("ops"), Password: settings.RequireSecret("password")},
			WaitFor:   &proxmox.VmWaitForArgs{Ipv4: pulumi.Bool(true)},
		})
		if err != nil {
			return err
		}
		addresses[role] = vm.Ipv4Address
	}
	ctx.Export("addresses", addresses)
	return nil
}
