package livetest

import (
	"context"
	"crypto/rand"
	"net/http"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

// sshKey has no private half.
const sshKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq live+test@example.test"

// guest is a stopped guest's program. One without a system ignores a shutdown, hence the short timeout.
func (l *liveRun) guest(inputs props) props {
	return with(props{"node": l.node, "vmId": l.nextID(), "started": false, "shutdownTimeout": "5s"}, inputs)
}

func (l *liveRun) vm(name string, inputs props) props {
	program := l.guest(props{
		"name": l.name(name), "memory": 128, "cpu": props{"cores": 1},
		"disks": props{"scsi0": l.disk("64M")}, "networks": props{"net0": props{"bridge": l.bridge}},
	})
	if !l.kvm {
		program["kvm"] = false
	}
	return with(program, inputs)
}

func (l *liveRun) disk(size string) props { return props{"storage": l.diskStorage, "size": size} }

func (l *liveRun) needRunningVMs() {
	l.Helper()
	l.needSwitch(l.runVMs, "RUN_VMS", "VMs may be started")
}

func volumeIn(value string) string {
	volume, _, _ := strings.Cut(value, ",")
	return volume
}

func (m *managed) vmID() int {
	vmid, err := strconv.Atoi(m.ID)
	require.NoError(m.run, err)
	return vmid
}

func (m *managed) destroyGuest() {
	m.run.Helper()
	vmid := m.vmID()
	m.destroy()
	taken, err := m.run.API.IDTaken(context.Background(), vmid)
	require.NoError(m.run, err)
	assert.False(m.run, taken, "guest %d still exists", vmid)
}

func testVM(l *liveRun) {
	l.needGuests("images")
	const description = "Zürich: 100% \"quoted\"\n\n#second paragraph"
	vm := l.create("VirtualMachine", "vm", l.vm("vm", props{"description": description}))
	created := vm.config()
	assert.Subset(l, created, pve.Values{"name": l.name("vm"), "memory": "128", "description": description})
	assert.Contains(l, created["scsi0"], "size=64M")
	assert.Equal(l, "stopped", vm.status()["status"])

	vm.update("change settings, grow a disk and add one", props{
		"memory": 192, "description": nil,
		"disks":    props{"scsi0": with(l.disk("128M"), props{"ssd": true}), "scsi1": l.disk("32M")},
		"networks": props{"net0": props{"bridge": l.bridge, "linkDown": true}},
	})
	changed := vm.config()
	assert.Equal(l, "192", changed["memory"])
	assert.NotContains(l, changed, "description")
	assert.Subset(l, strings.Split(changed["scsi0"], ","), []string{volumeIn(created["scsi0"]), "size=128M", "ssd=1"})
	assert.Equal(l, created["net0"]+",link_down=1", changed["net0"], "the MAC address stays")

	l.step("refuse to shrink a disk")
	_, err := vm.TryPreview(with(vm.program, props{"disks": props{"scsi0": l.disk("64M"), "scsi1": l.disk("32M")}}))
	require.ErrorContains(l, err, "shrink")

	vm.setByHand(pve.Params{"memory": 256, "tablet": false})
	require.Equal(l, []string{"memory"}, vm.Refresh().Changes)
	vm.update("undo the drift", nil)
	assert.Subset(l, vm.config(), pve.Values{"memory": "192", "tablet": "0"}, "what is not declared stays")

	vm.update("remove a disk", props{"disks": props{"scsi0": l.disk("128M")}})
	assert.Equal(l, volumeIn(changed["scsi1"]), vm.config()["unused0"], "a removed disk is kept")

	vm.destroyGuest()
	assert.Nil(l, l.volume(volumeIn(changed["scsi0"])))
	assert.Nil(l, l.volume(volumeIn(changed["scsi1"])))
}

func testDiskMove(l *liveRun) {
	l.needSetting(l.secondStorage, "SECOND_STORAGE", "another storage for disks")
	l.needGuests("images")
	l.needContent(l.secondStorage, "images", "Datastore.AllocateSpace")
	vm := l.create("VirtualMachine", "vm", l.vm("vm", nil))
	old := volumeIn(vm.config()["scsi0"])
	vm.update("move the disk", props{"disks": props{"scsi0": props{"storage": l.secondStorage, "size": "64M"}}})
	assert.True(l, strings.HasPrefix(vm.config()["scsi0"], l.secondStorage+":"), vm.config()["scsi0"])
	assert.Nil(l, l.volume(old))
}

func testVMPower(l *liveRun) {
	l.needRunningVMs()
	l.needGuests("images")
	vm := l.create("VirtualMachine", "vm", l.vm("vm", props{"started": true}))
	booted := vm.status()
	require.Equal(l, "running", booted["status"])

	vm.update("change what needs no restart", props{"description": "changed while running"})
	assert.Equal(l, booted["pid"], vm.status()["pid"])

	vm.update("change what needs a restart, and forbid it", props{"memory": 192, "allowRestart": false})
	assert.Equal(l, "128", vm.config()["memory"])
	assert.NotEmpty(l, vm.Outputs.Get("pendingChanges"))

	vm.update("allow the restart", props{"allowRestart": true})
	assert.Equal(l, "192", vm.config()["memory"])
	assert.Empty(l, vm.Outputs.Get("pendingChanges"))
	assert.Equal(l, "running", vm.status()["status"])

	vm.update("stop", props{"started": false})
	assert.Equal(l, "stopped", vm.status()["status"])
	vm.update("start", props{"started": true})
	assert.Equal(l, "running", vm.status()["status"])
	vm.destroyGuest()
}

func testVMFromImage(l *liveRun) {
	l.needSetting(l.image, "IMAGE", "a disk image")
	l.needGuests("images")
	disk := props{"storage": l.diskStorage, "importFrom": l.provide("import", l.image)}
	vm := l.create("VirtualMachine", "vm", l.vm("vm", props{
		"memory": 512, "disks": props{"scsi0": disk}, "agent": props{"enabled": l.withAgent},
		"networks":  props{"net0": props{"bridge": l.bridge, "ipv4": "dhcp"}},
		"cloudInit": props{"user": "ops", "password": providertest.Secret(rand.Text()), "sshKeys": []any{sshKey}, "upgrade": false},
	}))
	config := vm.config()
	assert.Subset(l, config, pve.Values{"ciuser": "ops", "ipconfig0": "ip=dhcp"})
	assert.Contains(l, config["sshkeys"], "live%2Btest%40example.test")

	size := (propstr.StoredSize(propstr.Parse(config["scsi0"], "file")["size"])/propstr.GiB + 1) * propstr.GiB
	vm.update("grow the imported disk", props{"disks": props{"scsi0": with(disk, props{"size": size.String()})}})
	assert.Equal(l, strconv.FormatInt(int64(size), 10), l.volume(volumeIn(config["scsi0"]))["size"])

	if !l.runVMs || !l.withAgent {
		l.Logf("not booting the image: that needs %[1]sRUN_VMS and %[1]sAGENT", variablePrefix)
		return
	}
	if path := "/vms/" + vm.ID; len(l.missingPrivileges(path, "VM.GuestAgent.Audit", "VM.GuestAgent.Unrestricted", "VM.Monitor")) == 3 {
		l.Logf("not booting the image: the login lacks VM.GuestAgent.Audit (on 8, VM.Monitor) on %s", path)
		return
	}
	vm.update("boot, and wait for an address from the agent", props{"started": true, "waitFor": props{"ipv4": true, "timeout": "10m"}})
	address := vm.Outputs.Text("ipv4Address")
	require.NotEmpty(l, address)
	assert.Contains(l, l.get(vm.path("agent", "network-get-interfaces"), nil)["result"], "ip-address="+address+",")
}

func testUserData(l *liveRun) {
	l.needGuests("images")
	l.needFiles("iso")
	cloudInit := func(hostname string) props {
		return props{"cloudInit": props{"userData": "#cloud-config\nhostname: " + hostname + "\n", "isoStorage": l.fileStorage}}
	}
	vm := l.create("VirtualMachine", "vm", l.vm("vm", cloudInit("one")))
	seed := func() string {
		for _, value := range vm.config() {
			if strings.HasPrefix(value, l.fileStorage+":iso/") {
				require.NotNil(l, l.volume(volumeIn(value)))
				return volumeIn(value)
			}
		}
		l.Fatal("no ISO is attached")
		return ""
	}
	first := seed()
	vm.update("change the user data", cloudInit("two"))
	second := seed()
	assert.Nil(l, l.volume(first), "the old ISO is removed")
	vm.destroyGuest()
	assert.Nil(l, l.volume(second))
}

func testVolume(l *liveRun) {
	l.needGuests("images")
	l.needPrivileges("/storage/"+l.diskStorage, "Datastore.Allocate")
	l.needPrivileges("/vms", "VM.Audit")
	volume := l.create("Volume", "data", with(l.disk("32M"), props{"node": l.node, "ownerVmId": l.nextID()}))
	id := volume.Outputs.Text("volumeId")
	vm := l.create("VirtualMachine", "vm", l.vm("vm", props{"disks": props{"scsi1": props{"volumeId": id}}}))
	volume.update("grow the volume", props{"size": "64M"})
	vm.RequireSettled(vm.program)

	l.step("refuse to delete an attached volume")
	_, err := volume.TryDestroy()
	require.ErrorContains(l, err, "in use")

	vm.destroyGuest()
	assert.Equal(l, strconv.Itoa(64<<20), l.volume(id)["size"], "the volume outlives the VM")
	volume.destroy()
	assert.Nil(l, l.volume(id))
}

func testClone(l *liveRun) {
	l.needGuests("images", "VM.Clone")
	template := l.create("VirtualMachine", "template", l.vm("template", props{"template": true, "started": nil}))
	require.Equal(l, "1", template.config()["template"])
	byID := props{"vmId": template.program["vmId"]}
	sources := map[string]props{"by-id": byID, "by-name": {"name": l.name("template")}}
	if kind := l.storages[l.diskStorage].Type; kind != "lvm" && kind != "iscsi" {
		sources["linked"] = with(byID, props{"full": false})
	}

	l.step("clone the template several times at once")
	var clones []*managed
	var steps []func() error
	for name, source := range sources {
		clone := l.declare("VirtualMachine", name)
		clone.program = l.guest(props{"name": l.name(name), "clone": source, "memory": 192, "disks": props{"scsi0": props{"size": "128M"}}})
		clones = append(clones, clone)
		steps = append(steps, func() error { _, err := clone.TryUp(clone.program); return err })
	}
	require.NoError(l, l.stack.Together(steps...))

	macs := map[string]bool{template.Outputs.Text("macAddresses.net0"): true}
	for _, clone := range clones {
		clone.RequireSettled(clone.program)
		config := clone.config()
		assert.Subset(l, config, pve.Values{"name": l.name(clone.name), "memory": "192"})
		assert.Contains(l, config["scsi0"], "size=128M")
		assert.Contains(l, config["net0"], "bridge="+l.bridge, "what is not declared is inherited")
		macs[clone.Outputs.Text("macAddresses.net0")] = true
	}
	assert.Len(l, macs, len(clones)+1, "each has its own MAC address")
	template.RequireSettled(template.program)

	l.byHand("delete a clone", http.MethodDelete, clones[0].path(), nil)
	assert.Equal(l, providertest.Delete, clones[0].Refresh().Action)
}
