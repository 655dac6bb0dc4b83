package container_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

var with = providertest.With

const (
	debian    = "local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst"
	alpine    = "local:vztmpl/alpine-3.22-default_amd64.tar.xz"
	firstKey  = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq first@example.test"
	secondKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAILu7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7 second+ci@example.test"
)

func newLab(t *testing.T, options ...pvesim.Options) *providertest.Lab {
	t.Helper()
	t.Parallel()
	return withOSTemplates(providertest.NewLab(t, append(options, pvesim.Options{})[0]))
}

func onBothVersions(t *testing.T, test func(*testing.T, *providertest.Lab)) {
	providertest.OnBothVersions(t, pvesim.Options{}, func(t *testing.T, l *providertest.Lab) { test(t, withOSTemplates(l)) })
}

func withOSTemplates(l *providertest.Lab) *providertest.Lab {
	l.StoreFixture(debian, make([]byte, 4096))
	l.StoreFixture(alpine, make([]byte, 4096))
	return l
}

// asRoot names the simulator's SSH servers too, as a PAM password is also tried for SSH.
func asRoot(l *providertest.Lab) *providertest.Lab {
	l.WithSSH().LogIn("root@pam", "pvesim-root")
	return l
}

func up(l *providertest.Lab, program props) providertest.Guest {
	l.T.Helper()
	ct := l.Container("app")
	ct.Up(program)
	return ct
}

func plain(changes props) props {
	return with(props{"node": "pve1", "osTemplate": debian, "rootfs": volume("4G"), "networks": nic(nil)}, changes)
}

func clone(changes props) props { return with(props{"clone": props{"name": "golden"}}, changes) }

func nic(changes props) props {
	return props{"net0": with(props{"bridge": "vmbr0", "ipv4": "dhcp"}, changes)}
}

func volume(size string) props { return props{"storage": "local-lvm", "size": size} }

func mount(path, size string) props { return with(volume(size), props{"path": path}) }

// golden makes the template that clone names.
func golden(l *providertest.Lab, changes props) providertest.Guest {
	l.T.Helper()
	template := l.Container("golden")
	template.Up(with(plain(props{"vmId": 900, "template": true}), changes))
	return template
}

func rawLines(ct providertest.Guest) []string {
	var config struct{ LXC [][]string }
	require.NoError(ct.Lab.T, ct.Lab.Call("GET", ct.Path("/config"), nil, &config))
	var lines []string
	for _, pair := range config.LXC {
		lines = append(lines, pair[0]+": "+pair[1])
	}
	return lines
}

func addLineByHand(ct providertest.Guest, line string) {
	ct.Lab.RunOn(ct.Node(), fmt.Sprintf("echo '%s' >> /etc/pve/lxc/%s.conf", line, ct.ID))
}
