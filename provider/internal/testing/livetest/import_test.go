package livetest

import (
	"net/http"
	"strconv"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

func testImportVM(l *liveRun) {
	l.needGuests("images")
	l.importGuest("VirtualMachine", "qemu", pve.Params{
		"name": l.name("by-hand"), "ostype": "l26", "scsihw": "virtio-scsi-pci", "boot": "order=scsi0;ide2", "ide2": "none,media=cdrom",
		"scsi0": l.diskStorage + ":1,discard=on,cache=writeback", "net0": "e1000,bridge=" + l.bridge + ",firewall=1",
	})
}

func testImportContainer(l *liveRun) {
	l.importGuest("Container", "lxc", pve.Params{
		"hostname": l.name("by-hand"), "ostemplate": l.osTemplate(), "unprivileged": true, "swap": 0,
		"rootfs": l.diskStorage + ":2", "net0": "name=eth0,ip=dhcp,bridge=" + l.bridge,
	})
}

func (l *liveRun) importGuest(typeName, kind string, params pve.Params) {
	vmid := l.nextID()
	params["vmid"], params["memory"], params["description"] = vmid, 128, "Made by hand"
	l.byHand("create a guest", http.MethodPost, pve.Path("nodes", l.node, kind), params)
	before := l.get(pve.Path("nodes", l.node, kind, vmid, "config"), nil)

	// An interrupted run stops only after the import, which hands the guest to the cleanup.
	guest := l.declare(typeName, "imported")
	guest.program = guest.Import(strconv.Itoa(vmid))
	l.step("check the imported program")
	assert.Equal(l, 128, guest.program["memory"])
	guest.RequireSettled(guest.program)
	guest.Up(guest.program)
	require.Equal(l, before, guest.config(), "importing changes nothing")

	guest.update("change the imported guest", props{"memory": 192})
	after := guest.config()
	before["memory"], before["digest"] = "192", after["digest"]
	assert.Equal(l, before, after)
	guest.destroyGuest()
}
