package vm_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

var with = providertest.With

const (
	templateID = 9000
	image      = "local:import/noble.qcow2"
	newerImage = "local:import/plucky.qcow2"
	installer  = "local:iso/installer.iso"
	firstKey   = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq first@example.test"
	secondKey  = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAILu7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7u7 second+ci@example.test"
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
	sim := pvesim.Test(t, append(options, pvesim.Options{})[0])
	for _, node := range sim.Nodes() {
		sim.StoreFile(t, node, image, qcow2(2<<30))
		sim.StoreFile(t, node, newerImage, qcow2(2<<30))
		sim.StoreFile(t, node, installer, make([]byte, 4096))
	}
	return &lab{Sim: sim, t: t, stack: providertest.On(t, sim)}
}

func onBothVersions(t *testing.T, test func(*testing.T, *lab)) {
	t.Parallel()
	for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		t.Run(string(version), func(t *testing.T) { test(t, newLab(t, pvesim.Options{Version: version})) })
	}
}

// qcow2 is the header of an image with the given virtual size.
func qcow2(size uint64) []byte {
	header := append([]byte("QFI\xfb\x00\x00\x00\x03"), make([]byte, 504)...)
	header[23] = 16
	for i := range 8 {
		header[31-i] = byte(size >> (8 * i))
	}
	return header
}

// machine is a VM resource with ways to look at it by hand.
type machine struct {
	*providertest.Resource
	lab *lab
}

func (l *lab) vm(name string) machine { return machine{l.stack.Resource("VirtualMachine", name), l} }

func (l *lab) up(program props) machine {
	l.t.Helper()
	vm := l.vm("web")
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

func (l *lab) guests() map[int]string {
	nodes := map[int]string{}
	for _, row := range l.List(l.t, "/cluster/resources", pvesim.Params{"type": "vm"}) {
		if id, _ := strconv.Atoi(row["vmid"]); id != templateID {
			nodes[id] = row["node"]
		}
	}
	return nodes
}

// volumes lists what the storages hold, less what the lab began with.
func (l *lab) volumes() []string {
	var found []string
	for _, node := range l.Nodes() {
		for _, store := range l.List(l.t, "/nodes/"+node+"/storage", pvesim.Params{"content": "images,iso,import,snippets"}) {
			for _, row := range l.List(l.t, "/nodes/"+node+"/storage/"+store["storage"]+"/content", nil) {
				if id := row["volid"]; row["vmid"] != "9000" && !slices.Contains([]string{image, newerImage, installer}, id) && (store["shared"] != "1" || node == "pve1") {
					found = append(found, node+"/"+id)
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

func (m machine) id() int {
	id, err := strconv.Atoi(m.ID)
	require.NoError(m.lab.t, err)
	return id
}

func (m machine) path(rest string) string {
	return fmt.Sprintf("/nodes/%s/qemu/%d%s", m.lab.guests()[m.id()], m.id(), rest)
}

func (m machine) config() map[string]string { return m.lab.Get(m.lab.t, m.path("/config"), nil) }
func (m machine) status() string            { return m.lab.Get(m.lab.t, m.path("/status/current"), nil)["status"] }
func (m machine) boots() int                { return m.lab.VMBoots(m.lab.t, m.id()) }
func (m machine) set(params pvesim.Params)  { m.lab.Do(m.lab.t, "PUT", m.path("/config"), params) }

func (m machine) data(slot string) pvesim.DataID { return m.lab.VMDiskData(m.lab.t, m.id(), slot) }

func (m machine) reboot() {
	m.lab.Do(m.lab.t, "POST", m.path("/status/stop"), nil)
	m.lab.Do(m.lab.t, "POST", m.path("/status/start"), nil)
}

func (m machine) removeByHand() {
	m.lab.Do(m.lab.t, "POST", m.path("/status/stop"), nil)
	m.lab.Do(m.lab.t, "DELETE", m.path(""), nil)
}

func (l *lab) requireKept(data pvesim.DataID) {
	l.t.Helper()
	_, found := l.FindData(data)
	require.True(l.t, found, "the data of a disk is lost")
}
