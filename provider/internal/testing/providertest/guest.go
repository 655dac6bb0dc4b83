package providertest

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// Guest is a VirtualMachine or Container resource. Its methods read and change the guest as an administrator would by hand.
type Guest struct {
	*Resource
	Lab *Lab
}

// VM declares a VirtualMachine.
func (l *Lab) VM(name string) Guest { return Guest{l.Resource("VirtualMachine", name), l} }

// Container declares a Container.
func (l *Lab) Container(name string) Guest { return Guest{l.Resource("Container", name), l} }

// IsContainer tells a Container from a VirtualMachine.
func (g Guest) IsContainer() bool { return g.typeName == "Container" }

// VMID is the id in the state.
func (g Guest) VMID() int {
	g.Lab.T.Helper()
	id, err := strconv.Atoi(g.ID)
	require.NoError(g.Lab.T, err)
	return id
}

// Node is where the guest is now, whatever the state says.
func (g Guest) Node() string { return g.Lab.Guests()[g.VMID()] }

// Path is the guest's API path followed by rest, such as "/config".
func (g Guest) Path(rest string) string {
	kind := "qemu"
	if g.IsContainer() {
		kind = "lxc"
	}
	return fmt.Sprintf("/nodes/%s/%s/%s%s", g.Node(), kind, g.ID, rest)
}

// Config is the guest's config with its pending changes.
func (g Guest) Config() map[string]string { return g.Lab.Get(g.Lab.T, g.Path("/config"), nil) }

// CurrentConfig is the guest's config without its pending changes.
func (g Guest) CurrentConfig() map[string]string {
	return g.Lab.Get(g.Lab.T, g.Path("/config"), pvesim.Params{"current": 1})
}

// Status is "running" or "stopped".
func (g Guest) Status() string { return g.Lab.Get(g.Lab.T, g.Path("/status/current"), nil)["status"] }

// Boots counts the guest's starts.
func (g Guest) Boots() int {
	if g.IsContainer() {
		return g.Lab.InspectContainer(g.VMID()).Boots
	}
	return g.Lab.VMBoots(g.Lab.T, g.VMID())
}

// Data identifies what is on the disk in a slot.
func (g Guest) Data(slot string) pvesim.DataID {
	if g.IsContainer() {
		return g.Lab.VolumeData(g.Lab.T, g.Node(), g.Outputs.Text("volumeIds."+slot))
	}
	return g.Lab.VMDiskData(g.Lab.T, g.VMID(), slot)
}

// Set changes the guest's config.
func (g Guest) Set(params pvesim.Params) {
	g.Lab.Do(g.Lab.T, http.MethodPut, g.Path("/config"), params)
}

// Reboot stops the guest and starts it again.
func (g Guest) Reboot() {
	g.Lab.Do(g.Lab.T, http.MethodPost, g.Path("/status/stop"), nil)
	g.Lab.Do(g.Lab.T, http.MethodPost, g.Path("/status/start"), nil)
}

// RemoveByHand deletes the guest and leaves the state as it is.
func (g Guest) RemoveByHand() {
	if g.Status() == "running" {
		g.Lab.Do(g.Lab.T, http.MethodPost, g.Path("/status/stop"), nil)
	}
	g.Lab.Do(g.Lab.T, http.MethodDelete, g.Path(""), nil)
}
