package vm_test

import (
	"testing"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

var with = providertest.With

const (
	image      = "local:import/noble.qcow2"
	newerImage = "local:import/plucky.qcow2"
	installer  = "local:iso/installer.iso"
	firstKey   = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq first@example.test"
	secondKey  = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAILu7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7 second+ci@example.test"
)

func newLab(t *testing.T, options ...pvesim.Options) *providertest.Lab {
	t.Helper()
	t.Parallel()
	return withImages(providertest.NewLab(t, append(options, pvesim.Options{})[0]))
}

func onBothVersions(t *testing.T, test func(*testing.T, *providertest.Lab)) {
	providertest.OnBothVersions(t, pvesim.Options{}, func(t *testing.T, l *providertest.Lab) { test(t, withImages(l)) })
}

func withImages(l *providertest.Lab) *providertest.Lab {
	l.StoreFixture(image, providertest.Qcow2(2<<30))
	l.StoreFixture(newerImage, providertest.Qcow2(2<<30))
	l.StoreFixture(installer, make([]byte, 4096))
	return l
}

func up(l *providertest.Lab, program props) providertest.Guest {
	l.T.Helper()
	vm := l.VM("web")
	vm.Up(program)
	return vm
}

func clone(changes props) props {
	return with(props{"node": "pve1", "clone": props{"name": "ubuntu-template"}}, changes)
}

func blank(changes props) props {
	return with(props{"node": "pve1", "disks": props{"scsi0": disk("4G")}, "networks": props{"net0": props{"bridge": "vmbr0"}}}, changes)
}

func disk(size string) props { return props{"storage": "local-lvm", "size": size} }
