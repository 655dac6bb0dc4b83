package vm_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestStrangerThatReusesTheIDIsNeverTouched(t *testing.T) {
	l := newLab(t)
	vm := up(l, clone(nil))
	vm.RemoveByHand()
	l.Do(t, "POST", "/nodes/pve2/qemu", pvesim.Params{"vmid": vm.VMID(), "name": "web"})
	updated, destroyed := *vm.Resource, *vm.Resource
	assert.Empty(t, l.WritesDuring(func() {
		_, err := updated.TryApply(clone(props{"memory": 1024}))
		require.ErrorContains(t, err, "its id now belongs to another guest")
		assert.Contains(t, destroyed.Destroy().Warnings, "its id now belongs to another guest")
		refreshed := vm.Refresh()
		assert.Equal(t, providertest.Delete, refreshed.Action)
		assert.Contains(t, refreshed.Warnings, "its id now belongs to another guest")
	}))
}

func TestVMDeletedByHandIsForgottenAndMadeAgain(t *testing.T) {
	l := newLab(t)
	vm := up(l, clone(nil))
	vm.RemoveByHand()
	destroyed := *vm.Resource
	destroyed.Destroy()
	assert.Equal(t, providertest.Delete, vm.Refresh().Action)
	assert.Equal(t, providertest.Create, vm.Up(clone(nil)).Action)
}

func TestHiddenVMIsNotTakenAsDeleted(t *testing.T) {
	l := newLab(t)
	vm := up(l, clone(nil))
	l.Stack.Config["apiToken"] = l.NewToken(t, pvesim.Grants{"/storage": {"Datastore.Audit"}})
	for _, verb := range []func() (*providertest.Result, error){vm.TryRefresh, vm.TryDestroy} {
		_, err := verb()
		require.ErrorContains(t, err, "lacks VM.Audit on /vms/"+vm.ID)
	}
}

func TestNodeThatIsDownHoldsUpOnlyItsOwnVMs(t *testing.T) {
	l := newLab(t)
	near, far := up(l, blank(nil)), l.VM("far")
	far.Up(blank(props{"node": "pve3"}))
	l.SetNodeDown("pve3", true)

	found, err := l.Stack.Invoke("getVirtualMachines", props{"tags": []any{"template"}})
	require.NoError(t, err)
	assert.Equal(t, providertest.TemplateID, found.Get("virtualMachines[0].vmId"))
	near.Up(blank(props{"description": "still works"}))
	refreshed := far.Refresh()
	assert.Equal(t, providertest.Same, refreshed.Action)
	assert.Contains(t, refreshed.Warnings, "keeps its recorded state")
}

func TestProtectedVMIsNotEvenStopped(t *testing.T) {
	l := newLab(t)
	vm := up(l, blank(props{"protection": true}))
	assert.Empty(t, l.WritesDuring(func() {
		_, err := vm.TryDestroy()
		require.ErrorContains(t, err, "is protected")
	}))

	vm.Up(blank(nil))
	l.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Method: "DELETE", Message: "lvremove failed"})
	_, err := vm.TryDestroy()
	require.ErrorContains(t, err, "lvremove failed")
	assert.Len(t, l.Guests(), 1)
}

func TestVMThatIgnoresShutdownIsStoppedHard(t *testing.T) {
	l := newLab(t, pvesim.Options{LockTimeout: time.Second})
	l.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{IgnoresShutdown: true})
	up(l, blank(props{"shutdownTimeout": "1s"})).Destroy()
	assert.Empty(t, l.Guests())
}

func TestImportedVMPreviewsCleanAndOwnsOnlyWhatIsDeclared(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		l.Do(t, "POST", "/nodes/pve2/qemu", pvesim.Params{
			"vmid": 100, "name": "firewall", "agent": "1", "memory": 2048, "cpu": "host,flags=+aes", "startup": "order=2,up=15", "tags": "edge",
			"scsi0": "local-lvm:10,discard=on", "ide2": installer + ",media=cdrom", "ide0": "local-lvm:cloudinit", "efidisk0": "local-lvm:1",
			"net0": "e1000,bridge=vmbr0,trunks=10;20-30", "ipconfig0": "ip=dhcp", "serial0": "socket",
			"ciuser": "ops", "cipassword": "hunter22", "start": 1,
		})
		l.ClearRequests()
		vm := l.VM("firewall")
		program := vm.Import("100")
		assert.Equal(t, program, l.VM("again").Import("pve1/100"))
		assert.Subset(t, program, props{
			"node": "pve2", "vmId": 100, "agent": props{"enabled": true}, "cdroms": props{"ide2": props{"volumeId": installer}},
		})
		vm.RequireSettled(program)

		own := props{
			"memory": 2048, "onBoot": false, "clone": props{"vmId": 1234}, "cloudInit": props{"password": "hunter22"},
			"disks": props{"scsi0": props{"size": "10"}},
		}
		assert.Equal(t, providertest.Same, vm.Up(own).Action)
		assert.Empty(t, l.Writes())

		before := vm.Config()
		vm.Up(with(own, props{"description": "adopted"}))
		after := vm.Config()
		before["description"], before["digest"] = "adopted", after["digest"]
		assert.Equal(t, before, after)
	})
}

func TestImportOfAMissingVMShowsTheAcceptedIDs(t *testing.T) {
	l := newLab(t)
	for _, id := range []string{"pve1/999", "web", "a/b/c/100", "7"} {
		_, err := l.VM("web").TryImport(id)
		require.ErrorContains(t, err, `"pve1/100"`, id)
	}
}

func TestFunctionsSeeAVMThatWasJustMade(t *testing.T) {
	l := newLab(t)
	vm := up(l, clone(props{"node": "pve2", "tags": []any{"web", "eu"}}))
	for want, filter := range map[int]props{
		0: {"tags": []any{"web", "us"}}, 1: {"tags": []any{"EU", "web"}, "name": "web", "node": "pve2", "template": false}, 2: {},
	} {
		found, err := l.Stack.Invoke("getVirtualMachines", filter)
		require.NoError(t, err)
		assert.Len(t, found.Get("virtualMachines"), want)
	}
	details, err := l.Stack.Invoke("getVirtualMachine", props{"name": "web"})
	require.NoError(t, err)
	assert.Equal(t, vm.VMID(), details.Get("vmId"))
	assert.Regexp(t, `^127\.`, details.Text("ipv4Address"))
	_, err = l.Stack.Invoke("getVirtualMachine", props{"vmId": 555})
	assert.ErrorContains(t, err, "no VM with id 555")
}
