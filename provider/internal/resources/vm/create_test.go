package vm_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestCloneIsConfiguredStartedAndDestroyed(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		program := clone(props{
			"cpu": props{"cores": 2, "type": "x86-64-v2-AES"}, "memory": 2048, "tags": []any{"Web", "demo"},
			"disks":    props{"scsi0": props{"size": "10", "iothread": true, "discard": true}},
			"networks": props{"net0": props{"bridge": "vmbr0", "ipv4": "dhcp"}},
			"agent":    props{"enabled": true}, "waitFor": props{"ipv4": true},
		})
		vm := up(l, program)
		config := vm.Config()
		assert.Subset(t, config, map[string]string{
			"name": "web", "cores": "2", "cpu": "x86-64-v2-AES", "memory": "2048", "tags": "demo;web", "ipconfig0": "ip=dhcp",
		})
		assert.Contains(t, config["scsi0"], "discard=on,iothread=1,size=10G")
		assert.NotContains(t, config["description"], "Pulumi")
		assert.Regexp(t, `^127\.`, vm.Outputs.Text("ipv4Address"))
		assert.Equal(t, vm.VMID(), vm.Outputs.Get("vmId"))
		assert.Equal(t, 1, vm.Boots())
		assert.Empty(t, l.WritesDuring(func() { vm.RequireSettled(program); vm.Up(program) }))

		vm.Destroy()
		assert.Empty(t, l.Guests())
		assert.Empty(t, l.Volumes())
	})
}

func TestNewVMGetsDefaultsThatAreNotOwned(t *testing.T) {
	l := newLab(t)
	program := blank(props{"cdroms": props{"ide2": props{"volumeId": installer}}})
	vm := l.VM("My_Web server!")
	vm.Up(program)
	assert.Subset(t, vm.Config(), map[string]string{
		"name": "My-Web-server", "scsihw": "virtio-scsi-single", "serial0": "socket", "boot": "order=scsi0;ide2;net0",
	})
	vm.Set(pvesim.Params{"name": "renamed", "boot": "order=net0"})
	l.Do(t, "POST", vm.Path("/status/stop"), nil)
	vm.RequireSettled(program)

	vm.Up(with(program, props{"memory": 1024}))
	assert.Subset(t, vm.Config(), map[string]string{"name": "renamed", "boot": "order=net0"})
	assert.Equal(t, "stopped", vm.Status())
}

func TestImageIsImportedAndGrownBeforeFirstBoot(t *testing.T) {
	l := newLab(t)
	program := blank(props{
		"disks":     props{"scsi0": disk("1G"), "virtio0": props{"storage": "ceph", "importFrom": image, "size": "20G"}},
		"cloudInit": props{"user": "ops"},
	})
	vm := up(l, program)
	assert.Regexp(t, `^ceph:.*size=20G`, vm.Config()["virtio0"])
	assert.Equal(t, "order=virtio0;net0", vm.Config()["boot"])
	assert.Contains(t, l.VMCloudInit(t, vm.VMID()).UserData, "user: ops")
	vm.RequireSettled(program)
}

func TestUndeclaredKeysAreNeverSent(t *testing.T) {
	l := newLab(t)
	up(l, clone(props{"cloudInit": props{"user": "ops"}}))
	for _, request := range l.Requests() {
		if request.Method != http.MethodGet && strings.HasSuffix(request.Path, "/config") {
			assert.Subset(t, []string{"ciuser", "digest", "delete", "description"}, slices.Collect(maps.Keys(request.Params)))
		}
	}
}

func TestCloneKeepsWhatItInherits(t *testing.T) {
	l := newLab(t)
	l.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{
		"vmid": 800, "name": "windows", "ostype": "win11", "machine": "q35", "bios": "ovmf", "scsihw": "lsi", "vga": "qxl", "cpu": "host",
		"sata0": "ceph:8", "efidisk0": "ceph:1,efitype=4m", "tpmstate0": "ceph:1,version=v2.0",
		"ide0": "ceph:cloudinit", "description": "Golden\nimage",
	})
	l.Do(t, "POST", "/nodes/pve1/qemu/800/template", nil)
	template := l.Get(t, "/nodes/pve1/qemu/800/config", nil)

	program := props{"clone": props{"name": "windows", "storage": "local-lvm"}, "cpu": props{"cores": 4}, "memory": 4096}
	vm := up(l, program)
	vm.RequireSettled(program)
	vm.RequireSettled(program)
	config := vm.Config()
	for _, key := range []string{"ostype", "machine", "bios", "scsihw", "vga", "cpu", "boot", "description"} {
		assert.Equal(t, template[key], config[key], key)
	}
	for _, slot := range []string{"sata0", "efidisk0", "tpmstate0"} {
		assert.Regexp(t, "^local-lvm:", config[slot])
	}
	assert.NotContains(t, config, "unused0")
	assert.NotContains(t, config, "serial0")
}

func TestCloneReachesAnyNodeAndStorage(t *testing.T) {
	t.Parallel()
	for _, from := range []string{"ceph", "local-lvm"} {
		for _, to := range []string{"ceph", "local-lvm", "only-pve2"} {
			t.Run(from+" to "+to, func(t *testing.T) {
				l := newLab(t)
				l.Do(t, "POST", "/storage", pvesim.Params{
					"storage": "only-pve2", "type": "zfspool", "pool": "tank", "content": "images", "nodes": "pve2",
				})
				l.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 800, "scsi0": from + ":4", "efidisk0": from + ":1"})
				l.Do(t, "POST", "/nodes/pve1/qemu/800/template", nil)
				before := l.Volumes()

				program := props{"node": "pve2", "clone": props{"vmId": 800, "storage": to}}
				vm := up(l, program)
				assert.Equal(t, "pve2", l.Guests()[vm.VMID()])
				assert.Regexp(t, "^"+to+":", vm.Config()["scsi0"])
				assert.Regexp(t, "^"+to+":", vm.Config()["efidisk0"])
				assert.Len(t, l.Volumes(), len(before)+2)
				vm.RequireSettled(program)
			})
		}
	}
}

func TestTemplateAndItsLinkedCloneInOneRun(t *testing.T) {
	l := newLab(t)
	golden := blank(props{"name": "golden", "template": true, "disks": props{"scsi0": props{"storage": "local-lvm", "importFrom": image}}})
	linked := props{"clone": props{"name": "golden", "full": false}}
	template, vm := l.VM("template"), l.VM("web")
	l.Stack.Run(func() {
		template.Preview(golden)
		assert.Empty(t, vm.Preview(linked).Warnings)
	})
	l.Stack.Run(func() {
		template.Apply(golden)
		vm.Apply(linked)
	})
	assert.Contains(t, template.Config()["scsi0"], ":base-")
	assert.Zero(t, template.Boots())
	assert.Equal(t, "running", vm.Status())
	template.RequireSettled(golden)
	assert.Equal(t, providertest.Replace, template.Preview(with(golden, props{"template": false})).Action)

	_, err := l.VM("far").TryPreview(with(linked, props{"node": "pve2"}))
	assert.ErrorContains(t, err, "a linked clone cannot leave node pve1")
}

func TestMissingTemplateListsThoseThatExist(t *testing.T) {
	l := newLab(t)
	result, err := l.VM("web").TryUp(props{"clone": props{"name": "ubunto"}})
	assert.Contains(t, result.Preview.Warnings, "ubuntu-template")
	require.ErrorContains(t, err, `no VM named "ubunto". Templates: ubuntu-template (9000 on pve1)`)
	assert.Empty(t, l.Guests())
}

func TestParallelClonesGetDistinctIDsDespiteARival(t *testing.T) {
	l := newLab(t, pvesim.Options{TaskDuration: 20 * time.Millisecond})
	l.Do(t, "POST", "/nodes/pve2/qemu", pvesim.Params{"vmid": 100, "name": "rival"})
	l.Inject(pvesim.Fault{Kind: pvesim.Respond, Path: "/cluster/nextid", Status: 200, Body: `{"data":"100"}`})
	l.Inject(pvesim.Fault{Kind: pvesim.LockTimeout, Path: "*/clone", Skip: 2, Count: 3})
	var steps []func() error
	for i := range 10 {
		vm := l.VM(fmt.Sprint("web", i))
		steps = append(steps, func() error { _, err := vm.TryApply(clone(props{"started": false})); return err })
	}
	require.NoError(t, l.Stack.Together(steps...))
	assert.Len(t, l.Guests(), 11)
	assert.Len(t, l.Volumes(), 20)
	assert.Equal(t, "rival", l.Get(t, "/nodes/pve2/qemu/100/config", nil)["name"])
}

func TestTakenIDNamesTheWaysOutAndLeavesItsGuestAlone(t *testing.T) {
	l := newLab(t)
	vm := up(l, clone(props{"vmId": 120}))
	vm.ForceReplace = true
	result, err := vm.TryUp(clone(props{"vmId": 120}))
	assert.Contains(t, result.Preview.Warnings, "Replacing it needs the deleteBeforeReplace option")
	require.ErrorContains(t, err, "deleteBeforeReplace")
	assert.Equal(t, "running", vm.Status())
}

func TestTaskWarningsAreASuccess(t *testing.T) {
	l := newLab(t)
	l.Inject(pvesim.Fault{Kind: pvesim.TaskWarns, Path: "*/clone", Message: "thin pool is nearly full"})
	vm := l.VM("web")
	assert.Contains(t, vm.Up(clone(nil)).Warnings, "thin pool is nearly full")
	vm.RequireSettled(clone(nil))
}

func TestFailedCreateIsTrackedAndFinishedByTheNextRun(t *testing.T) {
	t.Parallel()
	for _, step := range []string{"*/resize", "*/status/start"} {
		for _, refresh := range []bool{false, true} {
			t.Run(fmt.Sprint(step, " refresh ", refresh), func(t *testing.T) {
				l := newLab(t)
				fault := l.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: step, Count: pvesim.Always, Message: "no space left"})
				program, vm := clone(props{"disks": props{"scsi0": props{"size": "8G"}}}), l.VM("web")
				_, err := vm.TryUp(program)
				require.ErrorContains(t, err, "no space left")
				require.NotEmpty(t, vm.ID)

				if fault.Remove(); refresh {
					vm.Refresh()
				}
				assert.Equal(t, providertest.Update, vm.Up(program).Action)
				assert.Len(t, l.Guests(), 1)
				assert.Contains(t, vm.Config()["scsi0"], "size=8G")
				assert.Equal(t, "running", vm.Status())
				vm.RequireSettled(program)
			})
		}
	}
}

func TestResizeThatTimesOutIsCheckedAndRepeated(t *testing.T) {
	t.Parallel()
	for _, kind := range []pvesim.FaultKind{pvesim.TaskFails, pvesim.TaskFailsLate} {
		t.Run(string(kind), func(t *testing.T) {
			l := newLab(t)
			l.Inject(pvesim.Fault{Kind: kind, Path: "*/resize", Message: "command 'qemu-img resize' failed: got timeout"})
			assert.Contains(t, up(l, clone(props{"disks": props{"scsi0": props{"size": "80G"}}})).Config()["scsi0"], "size=80G")
		})
	}
}

func TestTokenConfinedToAPoolManagesAVMThere(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		l.Do(t, "POST", "/pools", pvesim.Params{"poolid": "dev"})
		onPool := []string{
			"VM.Allocate", "VM.Audit", "VM.PowerMgmt", "VM.Config.Disk", "VM.Config.Network", "VM.Config.Options", "VM.Config.HWType",
		}
		grants := pvesim.Grants{
			"/pool/dev": append(onPool, "VM.Config.Memory"), "/storage/local-lvm": {"Datastore.AllocateSpace"},
			"/sdn/zones/localnetwork/vmbr0": {"SDN.Use"},
		}
		allowed := l.NewToken(t, grants)
		grants["/pool/dev"] = onPool
		denied := l.NewToken(t, grants)

		l.Stack.Config["apiToken"] = allowed
		program := blank(props{"pool": "dev", "tags": []any{"a"}, "memory": 1024})
		vm := up(l, program)
		vm.RequireSettled(program)

		l.Stack.Config["apiToken"] = denied
		_, err := vm.TryPreview(with(program, props{"memory": 2048}))
		require.ErrorContains(t, err, "VM.Config.Memory")

		l.Stack.Config["apiToken"] = allowed
		vm.Up(with(program, props{"memory": 2048}))
		vm.Destroy()
		assert.Empty(t, l.Guests())
	})
}

func TestRootOnlySettingsNeedRootOrSSH(t *testing.T) {
	l := newLab(t)
	program := blank(props{
		"started": false, "pciDevices": props{"hostpci0": props{"host": []any{"0000:01:00.0"}}}, "qemuArgs": "-name 'a;b' $(x)",
	})
	_, err := l.VM("web").TryPreview(program)
	for _, part := range []string{"pciDevices.hostpci0", "qemuArgs", "root@pam", "ssh", "mapping"} {
		require.ErrorContains(t, err, part)
	}
	_, err = l.VM("web").TryApply(program)
	require.ErrorContains(t, err, "root@pam")
	assert.Empty(t, l.Guests())

	l.Stack.WithSSH(l.Sim)
	vm := up(l, program)
	assert.Subset(t, vm.Config(), map[string]string{"hostpci0": "0000:01:00.0", "args": "-name 'a;b' $(x)"})
	vm.RequireSettled(program)

	l.Stack.Config = with(l.Stack.Config, props{"apiToken": nil, "username": "root@pam", "password": pvesim.RootPassword})
	vm.Up(blank(props{"started": false}))
	assert.NotContains(t, vm.Config(), "args")
	assert.NotContains(t, vm.Config(), "hostpci0")
}
