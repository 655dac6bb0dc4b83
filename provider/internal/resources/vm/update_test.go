package vm_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestRemovedNICsLeaveTheOthersAsTheyAre(t *testing.T) {
	l := newLab(t)
	nic := props{"bridge": "vmbr0"}
	vm := up(l, blank(props{"networks": props{"net0": nic, "net1": props{"bridge": "vmbr0", "vlan": 7}}}))
	first := vm.Config()["net0"]

	assert.Contains(t, vm.Up(blank(props{"networks": props{"net0": nic}})).Changes, "networks.net1.bridge")
	assert.NotContains(t, vm.Config(), "net1")
	assert.Equal(t, first, vm.Config()["net0"])
	vm.Up(blank(props{"networks": nil}))
	assert.NotContains(t, vm.Config(), "net0")
}

func TestUndeclaredOptionsSurviveAndDroppedOnesGo(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		vm := up(l, blank(props{"description": "mine", "networks": props{"net0": props{"bridge": "vmbr0", "vlan": 7}}}))
		mac := vm.Outputs.Text("macAddresses.net0")
		l.PlantVMConfig(t, vm.VMID(), map[string]string{
			"future": "1", "net0": vm.Config()["net0"] + ",trunks=10;20,warp=9", "scsi0": vm.Config()["scsi0"] + ",backup=0,quantum=1",
		})
		l.QuoteNumbers(true)
		program := blank(props{
			"networks": props{"net0": props{"bridge": "vmbr0", "rate": 12.5}}, "disks": props{"scsi0": with(disk("4G"), props{"iopsRead": 100})},
		})
		vm.Up(program)
		config := vm.Config()
		assert.Equal(t, "virtio="+mac+",bridge=vmbr0,rate=12.5,trunks=10;20,warp=9", config["net0"])
		assert.Contains(t, config["scsi0"], "backup=0,iops_rd=100,quantum=1")
		assert.Equal(t, "1", config["future"])
		assert.NotContains(t, config, "description")
		vm.RequireSettled(program)
	})
}

func TestValuesAreComparedByMeaning(t *testing.T) {
	l := newLab(t)
	spelt := func(mac, address, size string, tags ...any) props {
		return blank(props{
			"tags": tags, "description": "Ünïcode: 100%\n\n# two\n", "onBoot": false, "hotplug": []any{"usb", "disk", "network"},
			"disks": props{"scsi0": with(disk(size), props{"backup": true})}, "cloudInit": props{"sshKeys": []any{" " + firstKey + "\r\n"}},
			"networks": props{"net0": props{"bridge": "vmbr0", "macAddress": mac, "ipv6": address}},
			"smbios":   props{"manufacturer": "Acme, Inc.", "serial": "ds=nocloud;s=x"},
		})
	}
	program := spelt("bc:24:11:aa:00:01", "2001:DB8:0::10/64", "16", "b", "A")
	vm := up(l, program)
	vm.RequireSettled(program)
	assert.Equal(t, "BC:24:11:AA:00:01", vm.Outputs.Text("macAddresses.net0"))

	respelt := spelt("BC-24-11-AA-00-01", "2001:db8::10/64", "16384M", "a", "B", "a")
	assert.Equal(t, providertest.Same, vm.Up(respelt).Action)
	assert.Equal(t, []string{"memory"}, vm.Preview(with(respelt, props{"memory": 1024})).Changes)
}

func TestRefreshShowsRealDriftAndUpRepairsIt(t *testing.T) {
	l := newLab(t)
	program := blank(props{"memory": 1024, "onBoot": true, "started": true, "description": "mine", "cpu": props{"cores": 1}})
	vm := up(l, program)
	l.Do(t, "POST", vm.Path("/status/stop"), nil)
	vm.Set(pvesim.Params{"memory": 2048, "delete": "onboot,description,net0", "sockets": 2})
	assert.Equal(t, []string{"description", "memory", "networks.net0.bridge", "onBoot", "started"}, vm.Refresh().Changes)

	vm.Up(program)
	assert.Subset(t, vm.Config(), map[string]string{"memory": "1024", "onboot": "1", "description": "mine", "sockets": "2"})
	vm.RequireSettled(program)
}

func TestHotPluggableChangesDoNotRestart(t *testing.T) {
	l := newLab(t)
	program := blank(props{"memory": 4096, "cpu": props{"numa": true}, "hotplug": []any{"memory", "disk", "network"}})
	vm := up(l, program)
	result := vm.Up(with(program, props{"memory": 8192, "tags": []any{"big"}, "networks": props{"net0": props{"bridge": "vmbr0", "vlan": 3}}}))
	assert.Empty(t, result.Preview.Warnings)
	assert.Equal(t, "8192", l.Get(t, vm.Path("/config"), pvesim.Params{"current": 1})["memory"])
	assert.Equal(t, 1, vm.Boots())
}

func TestColdChangeRestartsOnceOrWaits(t *testing.T) {
	l := newLab(t)
	cores := func(count int, restart any) props {
		return blank(props{"cpu": props{"cores": count}, "allowRestart": restart})
	}
	vm := up(l, cores(2, nil))

	assert.Contains(t, vm.Up(with(cores(4, nil), props{"bios": "ovmf"})).Preview.Warnings, "will be restarted for: bios, cores")
	assert.Equal(t, 2, vm.Boots())
	assert.Empty(t, vm.Outputs.Get("pendingChanges"))

	waiting := with(cores(6, false), props{"bios": "ovmf"})
	assert.Contains(t, vm.Up(waiting).Preview.Warnings, "needs a restart for: cores")
	assert.Equal(t, 2, vm.Boots())
	assert.Equal(t, []any{"cores"}, vm.Outputs.Get("pendingChanges"))
	vm.RequireSettled(waiting)

	assert.Contains(t, vm.Up(with(waiting, props{"allowRestart": true})).Preview.Warnings, "will be restarted for: cores")
	assert.Equal(t, 3, vm.Boots())
}

func TestSomebodyElsesPendingChangeCausesNoRestart(t *testing.T) {
	l := newLab(t)
	vm := up(l, blank(nil))
	vm.Set(pvesim.Params{"sockets": 2})
	vm.Up(blank(props{"description": "new"}))
	assert.Equal(t, 1, vm.Boots())
	assert.Equal(t, []any{"sockets"}, vm.Outputs.Get("pendingChanges"))
}

func TestDeviceThatTheGuestKeepsIsRemovedByARestart(t *testing.T) {
	l := newLab(t)
	l.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{IgnoresUnplug: true})
	vm := up(l, blank(nil))
	vm.Up(blank(props{"networks": nil}))
	assert.NotContains(t, l.Get(t, vm.Path("/config"), pvesim.Params{"current": 1}), "net0")
	assert.Equal(t, 2, vm.Boots())
}

func TestInterruptedRestartIsFinishedByTheNextRun(t *testing.T) {
	l := newLab(t)
	vm := up(l, blank(props{"description": "old"}))
	l.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/status/start"})
	program := blank(props{"memory": 1024})
	_, err := vm.TryUp(program)
	require.Error(t, err)
	vm.Refresh()
	vm.Up(program)
	assert.Equal(t, "running", vm.Status())
}

func TestStartedStopsAndStarts(t *testing.T) {
	l := newLab(t)
	vm := up(l, blank(props{"started": false}))
	assert.Zero(t, vm.Boots())
	vm.Up(blank(props{"started": true}))
	assert.Equal(t, "running", vm.Outputs.Text("status"))
	vm.Up(blank(props{"started": false, "memory": 1024}))
	assert.Equal(t, "stopped", vm.Status())
	assert.Equal(t, 1, vm.Boots())
}

func TestPoolIsOwnedOnlyWhenDeclared(t *testing.T) {
	l := newLab(t)
	for _, pool := range []string{"dev", "prod"} {
		l.Do(t, "POST", "/pools", pvesim.Params{"poolid": pool})
	}
	members := func(pool string) string { return l.Get(t, "/pools/"+pool, nil)["members"] }
	vm := up(l, blank(nil))
	l.Do(t, "PUT", "/pools", pvesim.Params{"poolid": "dev", "vms": vm.VMID()})
	vm.RequireSettled(blank(nil))

	vm.Up(blank(props{"pool": "prod"}))
	assert.Contains(t, members("prod"), "qemu/"+vm.ID)
	vm.RequireSettled(blank(props{"pool": "prod"}))

	l.Do(t, "PUT", "/pools", pvesim.Params{"poolid": "prod", "vms": vm.VMID(), "delete": 1})
	assert.Equal(t, []string{"pool"}, vm.Refresh().Changes)
	vm.Up(blank(props{"pool": "prod"}))
	assert.Contains(t, members("prod"), "qemu/"+vm.ID)
	vm.Up(blank(nil))
	assert.Equal(t, "[]", members("prod"))
}

func TestChangingNodeMigratesLiveWithTheData(t *testing.T) {
	l := newLab(t, pvesim.Options{TaskDurations: map[string]time.Duration{"qmigrate": 50 * time.Millisecond}})
	vm := up(l, blank(nil))
	data := vm.Data("scsi0")
	result := vm.Up(blank(props{"node": "pve2", "description": "moved"}))
	assert.Equal(t, "pve2", result.Preview.Outputs.Text("currentNode"))
	assert.Equal(t, "moved", l.Get(t, "/nodes/pve2/qemu/"+vm.ID+"/config", nil)["description"])
	assert.Equal(t, data, vm.Data("scsi0"))
	assert.Equal(t, 1, vm.Boots())

	l.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/migrate"})
	_, err := vm.TryUp(blank(props{"node": "pve3"}))
	require.Error(t, err)
	assert.Equal(t, "pve2", l.Guests()[vm.VMID()])
	assert.Equal(t, "running", vm.Status())
}

func TestWhatOnlyOneNodeCanReadIsRefusedOrReleasedBeforeAMigration(t *testing.T) {
	l := newLab(t)
	data := l.Resource("Volume", "data")
	data.Up(props{"node": "pve1", "storage": "local-lvm", "size": "1G"})
	anchored := blank(props{
		"cdroms": props{"ide2": props{"volumeId": installer}},
		"disks":  props{"scsi0": disk("4G"), "scsi1": props{"volumeId": data.Outputs.Text("volumeId")}},
	})
	vm := up(l, anchored)
	boot := vm.Config()["boot"]
	_, err := vm.TryPreview(with(anchored, props{"node": "pve2"}))
	require.ErrorContains(t, err, "while ide2 holds "+installer)
	require.ErrorContains(t, err, "while scsi1 holds")

	free := blank(props{"node": "pve2", "cdroms": props{"ide2": props{}}})
	vm.Up(free)
	assert.Equal(t, "pve2", l.Guests()[vm.VMID()])
	assert.Equal(t, boot, vm.Config()["boot"])
	assert.Equal(t, 1, vm.Boots())
	vm.RequireSettled(free)
}

func TestDetachedDiskOnAStorageThatTheTargetLacksFailsThePreview(t *testing.T) {
	l := newLab(t)
	l.Do(t, "POST", "/storage", pvesim.Params{"storage": "spare", "type": "dir", "path": "/spare", "content": "images", "nodes": "pve1"})
	vm := up(l, blank(props{"disks": props{"scsi0": disk("4G"), "scsi1": props{"storage": "spare", "size": "1G"}}}))
	vm.Up(blank(nil))
	_, err := vm.TryPreview(blank(props{"node": "pve2"}))
	require.ErrorContains(t, err, "holds the detached volume")
}

func TestMigrationWaitsOutTheLockOnTheConfig(t *testing.T) {
	l := newLab(t, pvesim.Options{
		LockTimeout: 20 * time.Millisecond, TaskDurations: map[string]time.Duration{"qmclone": 500 * time.Millisecond},
	})
	vm := up(l, blank(props{"started": false}))
	// A clone holds its source's lock without writing one into the config.
	cloned := make(chan error)
	go func() { cloned <- l.Call("POST", "/nodes/pve1/qemu/"+vm.ID+"/clone", pvesim.Params{"newid": 500}, nil) }()
	require.Eventually(t, func() bool { return l.Guests()[500] != "" }, time.Minute, time.Millisecond)
	vm.Apply(blank(props{"started": false, "node": "pve2"}))
	require.NoError(t, <-cloned)
	assert.Equal(t, "pve2", l.Guests()[vm.VMID()])
}

func TestVMMovedByOthersIsFoundAndNotMovedBack(t *testing.T) {
	l := newLab(t)
	vm := up(l, blank(nil))
	for i, node := range []string{"pve2", "pve3"} {
		l.Do(t, "POST", vm.Path("/migrate"), pvesim.Params{"target": node, "online": 1, "with-local-disks": 1})
		if i == 1 {
			assert.Equal(t, providertest.Same, vm.Refresh().Action)
		}
		vm.Up(blank(props{"description": node}))
		assert.Equal(t, node, vm.Outputs.Text("currentNode"))
		assert.Equal(t, node, vm.Config()["description"])
	}
}

func TestIgnoredChangesAreNotConvergedByOtherUpdates(t *testing.T) {
	l := newLab(t)
	vm := up(l, blank(props{"description": "first", "networks": props{"net0": props{"bridge": "vmbr0", "vlan": 1}}}))
	vm.IgnoreChanges = []string{"description", "networks.net0.vlan"}
	vm.Set(pvesim.Params{"description": "by hand", "net0": strings.Replace(vm.Config()["net0"], "tag=1", "tag=2", 1)})
	vm.Up(blank(props{"description": "second", "networks": props{"net0": props{"bridge": "vmbr0", "vlan": 3, "firewall": true}}}))
	assert.Equal(t, "by hand", vm.Config()["description"])
	assert.Contains(t, vm.Config()["net0"], "firewall=1,tag=2")
}

func TestOnlyAnotherIDReplaces(t *testing.T) {
	l := newLab(t)
	vm := up(l, clone(nil))
	assert.Equal(t, providertest.Same, vm.Up(clone(props{"vmId": vm.VMID()})).Action)
	assert.Equal(t, providertest.Replace, vm.Preview(clone(props{"vmId": 777})).Action)
	assert.Equal(t, providertest.Same, vm.Up(clone(nil)).Action)
	other := vm.Up(clone(props{"clone": props{"vmId": providertest.TemplateID, "full": false}}))
	assert.Equal(t, providertest.Update, other.Action)
	assert.Contains(t, other.Warnings, "clone is used at creation only")
}

func TestUnknownValuesAreNeitherEmptyNorAReplacement(t *testing.T) {
	l := newLab(t)
	unknown := providertest.Unknown
	program := blank(props{"description": "mine", "waitFor": props{"ipv4": true}, "agent": props{"enabled": true}})
	vm := up(l, program)
	for _, changes := range []props{
		{"disks": unknown}, {"networks": unknown}, {"vmId": unknown}, {"node": unknown}, {"cloudInit": unknown}, {"tags": []any{unknown}},
		{"disks": props{"scsi0": unknown}},
		{"disks": props{"scsi0": props{"storage": unknown, "size": unknown}, "scsi1": props{"volumeId": unknown}}},
		{"networks": props{"net0": props{"bridge": unknown, "ipv4": unknown, "gateway4": "192.0.2.1"}}}, {"clone": props{"vmId": unknown}},
	} {
		result := vm.Preview(with(program, changes))
		assert.Equal(t, providertest.Update, result.Action, changes)
		assert.NotContains(t, result.Warnings, "detached", changes)
		assert.Equal(t, providertest.Create, l.VM("new").Preview(with(program, changes)).Action, changes)
	}

	outputs := vm.Preview(with(program, props{"description": unknown})).Outputs
	for _, output := range []string{"vmId", "ipv4Address", "macAddresses", "fingerprint", "currentNode"} {
		assert.Equal(t, vm.Outputs.Get(output), outputs.Get(output), output)
	}
}

func TestExtraConfigSetsKeysThatHaveNoInput(t *testing.T) {
	l := newLab(t)
	vm := up(l, blank(props{"started": false, "extraConfig": props{"autostart": "1"}}))
	assert.Equal(t, "1", vm.Config()["autostart"])
	vm.Set(pvesim.Params{"autostart": 0})
	assert.Equal(t, []string{"extraConfig.autostart"}, vm.Refresh().Changes)
	vm.Up(blank(props{"started": false}))
	assert.NotContains(t, vm.Config(), "autostart")
}

func TestPreviewKnowsThatADroppedNameGoes(t *testing.T) {
	l := newLab(t)
	vm := up(l, blank(props{"name": "web"}))
	result := vm.Up(blank(nil))
	assert.Equal(t, result.Outputs.Text("name"), result.Preview.Outputs.Text("name"))
}
