// Creates a container for one service, waits until its SSH server answers, and configures it with Ansible.
package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/proxmox-native/pulumi-proxmox-native/sdk/go/proxmox"
)

func main() {
	pulumi.Run(program)
}

func program(ctx *pulumi.Context) error {
	settings := config.New(ctx, "")
	service := cmp.Or(settings.Get("name"), ctx.Stack())
	sshPort := cmp.Or(settings.GetInt("sshPort"), 22)
	var sshKeys []string
	settings.RequireObject("sshKeys", &sshKeys)
	var variables map[string]any
	if err := settings.GetObject("variables", &variables); err != nil {
		return err
	}

	playbooks := []string{filepath.Join("playbooks", "bootstrap.yml"), filepath.Join("playbooks", service+".yml")}
	if _, err := os.Stat(playbooks[1]); err != nil {
		return fmt.Errorf("the service %q has no playbook; write one, or set the config value name: %w", service, err)
	}

	container, err := proxmox.NewContainer(ctx, service, &proxmox.ContainerArgs{
		Node:       pulumi.String(settings.Require("node")),
		OsTemplate: pulumi.String(settings.Require("osTemplate")),
		Cpu:        &proxmox.ContainerCpuArgs{Cores: pulumi.Int(2)},
		Memory:     pulumi.Int(1024),
		Rootfs: &proxmox.ContainerRootfsArgs{
			Storage: pulumi.String(cmp.Or(settings.Get("storage"), "local-lvm")),
			Size:    pulumi.String("8G"),
		},
		Networks: proxmox.ContainerNetworkMap{"net0": &proxmox.ContainerNetworkArgs{
			Bridge:   pulumi.String(cmp.Or(settings.Get("bridge"), "vmbr0")),
			Ipv4:     pulumi.String(settings.Require("address")),
			Gateway4: pulumi.String(settings.Require("gateway")),
		}},
		Features: &proxmox.ContainerFeaturesArgs{Nesting: pulumi.Bool(true)},
		SshKeys:  pulumi.ToStringArray(sshKeys),
		OnBoot:   pulumi.Bool(true),
		WaitFor:  &proxmox.GuestWaitForArgs{Ssh: pulumi.Bool(true), SshPort: pulumi.Int(sshPort)},
	})
	if err != nil {
		return err
	}

	// Pulumi waits for an export, and fails the run with its error.
	ctx.Export("address", pulumi.All(container.Ipv4Address, container.SshHostKeys).ApplyT(func(known []any) (string, error) {
		guest := host{name: service, address: known[0].(string), port: sshPort, keys: known[1].([]string), variables: variables}
		if ctx.DryRun() {
			return guest.address, nil
		}
		return guest.address, runPlaybooks(ctx.Context(), guest, playbooks)
	}))
	return nil
}
