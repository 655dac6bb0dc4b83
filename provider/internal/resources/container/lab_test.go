package container_test

import (
	"fmt"
	"strconv"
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

// lab is a simulated cluster and a stack on it.
type lab struct {
	*pvesim.Sim
	t     *testing.T
	stack *providertest.Stack
}

func newLab(t *testing.T, options ...pvesim.Options) *lab {
	t.Helper()
	t.Parallel()
	return labOn(t, pvesim.Test(t, append(options, pvesim.Options{})[0]))
}

func labOn(t *testing.T, sim *pvesim.Sim) *lab {
	for _, node := range sim.Nodes() {
		sim.StoreFile(t, node, debian, make([]byte, 4096))
		sim.StoreFile(t, node, alpine, make([]byte, 4096))
	}
	return &lab{Sim: sim, t: t, stack: providertest.On(t, sim)}
}

func onBothVersions(t *testing.T, test func(*testing.T, *lab)) {
	t.Parallel()
	for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		t.Run(string(version), func(t *testing.T) { test(t, newLab(t, pvesim.Options{Version: version})) })
	}
}

func (l *lab) withSSH() *lab {
	l.stack.WithSSH(l.Sim)
	return l
}

// asRoot names the simulator's SSH servers too, as a PAM password is also tried for SSH.
func (l *lab) asRoot() *lab {
	l.stack.Config = with(l.withSSH().stack.Config, props{"apiToken": nil, "username": "root@pam", "password": providertest.Secret("pvesim-root")})
	return l
}

// box is a container resource with ways to look at it by hand.
type box struct {
	*providertest.Resource
	lab *lab
}

func (l *lab) container(name string) box { return box{l.stack.Resource("Container", name), l} }

func (l *lab) up(program props) box {
	l.t.Helper()
	ct := l.container("app")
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
func (l *lab) golden(changes props) box {
	l.t.Helper()
	template := l.container("golden")
	template.Up(with(plain(props{"vmId": 900, "template": true}), changes))
	return template
}

func (l *lab) containers() map[int]string {
	nodes := map[int]string{}
	for _, row := range l.List(l.t, "/cluster/resources", pvesim.Params{"type": "vm"}) {
		if id, _ := strconv.Atoi(row["vmid"]); row["type"] == "lxc" {
			nodes[id] = row["node"]
		}
	}
	return nodes
}

func (l *lab) volumes() []string {
	var found []string
	for _, node := range l.Nodes() {
		for _, store := range l.List(l.t, "/nodes/"+node+"/storage", pvesim.Params{"content": "rootdir"}) {
			for _, row := range l.List(l.t, "/nodes/"+node+"/storage/"+store["storage"]+"/content", nil) {
				if row["vmid"] != "9000" && (store["shared"] != "1" || node == "pve1") {
					found = append(found, node+"/"+row["volid"])
				}
			}
		}
	}
	return found
}

func (l *lab) writesDuring(action func()) []string {
	l.ClearRequests()
	action()
	return providertest.Writes(l.Sim)
}

func (b box) id() int {
	id, err := strconv.Atoi(b.ID)
	require.NoError(b.lab.t, err)
	return id
}

func (b box) node() string { return b.lab.containers()[b.id()] }

func (b box) path(rest string) string { return fmt.Sprintf("/nodes/%s/lxc/%s%s", b.node(), b.ID, rest) }

func (b box) config() map[string]string { return b.lab.Get(b.lab.t, b.path("/config"), nil) }
func (b box) status() string            { return b.lab.Get(b.lab.t, b.path("/status/current"), nil)["status"] }
func (b box) boots() int                { return b.lab.InspectContainer(b.id()).Boots }
func (b box) set(params pvesim.Params)  { b.lab.Do(b.lab.t, "PUT", b.path("/config"), params) }

func (b box) data(slot string) pvesim.DataID {
	return b.lab.VolumeData(b.lab.t, b.node(), b.Outputs.Text("volumeIds."+slot))
}

func (b box) removeByHand() { b.lab.Do(b.lab.t, "DELETE", b.path(""), pvesim.Params{"force": 1}) }

// refuses expects the preview to fail.
func (b box) refuses(program props, texts ...string) {
	b.lab.t.Helper()
	_, err := b.TryPreview(program)
	for _, text := range texts {
		require.ErrorContains(b.lab.t, err, text)
	}
}

func (b box) rawLines() []string {
	var config struct{ LXC [][]string }
	require.NoError(b.lab.t, b.lab.Call("GET", b.path("/config"), nil, &config))
	var lines []string
	for _, pair := range config.LXC {
		lines = append(lines, pair[0]+": "+pair[1])
	}
	return lines
}

func (b box) addLineByHand(line string) {
	_, err := b.lab.Shell(b.node(), fmt.Sprintf("echo '%s' >> /etc/pve/lxc/%s.conf", line, b.ID))
	require.NoError(b.lab.t, err)
}
