package faultsweep_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// On a slow cluster a guest is copied for a minute, configured and started for some seconds, and then boots for ten minutes.
var slow = pvesim.Options{
	TaskDuration: 4 * time.Second, BootDelay: 10 * time.Minute,
	TaskDurations: map[string]time.Duration{"qmclone": time.Minute, "vzcreate": time.Minute},
}

var moments = map[string]time.Duration{"copy": 30 * time.Second, "configuration": 63 * time.Second, "address-wait": 5 * time.Minute}

func atEachMoment(t *testing.T, test func(l *lab, resourceType string, program props, moment time.Duration)) {
	t.Parallel()
	for resourceType, program := range map[string]props{"VirtualMachine": clonedVM, "Container": container} {
		for name, moment := range moments {
			t.Run(resourceType+"/"+name, func(t *testing.T) {
				onFakeClock(t, slow, func(l *lab) {
					storeOSTemplate(l)
					test(l, resourceType, with(program, props{"waitFor": props{"ipv4": true, "timeout": "20m"}}), moment)
				})
			})
		}
	}
}

func (l *lab) requireFinishes(guest *providertest.Resource, program props) {
	l.newProcess()
	guest.Up(program)
	require.Len(l.T, l.Guests(), 1)
	assert.NotEmpty(l.T, guest.Outputs.Text("ipv4Address"))
	guest.RequireSettled(program)
	guest.Destroy()
	assert.Empty(l.T, l.Guests())
}

func TestCtrlCReturnsPromptlyWithTheGuestTracked(t *testing.T) {
	atEachMoment(t, func(l *lab, resourceType string, program props, moment time.Duration) {
		guest, began := l.Resource(resourceType, "web"), time.Now()
		time.AfterFunc(moment, l.interceptor.cancel)
		_, err := guest.TryApply(program)
		require.Error(l.T, err)
		assert.LessOrEqual(l.T, time.Since(began), moment+promptly)
		require.Equal(l.T, "100", guest.ID)
		l.requireFinishes(guest, program)
	})
}

func TestCustomTimeoutReturnsPromptlyWithTheGuestTracked(t *testing.T) {
	atEachMoment(t, func(l *lab, resourceType string, program props, moment time.Duration) {
		guest, began := l.Resource(resourceType, "web"), time.Now()
		guest.Timeout = moment
		_, err := guest.TryApply(program)
		require.Error(l.T, err)
		assert.LessOrEqual(l.T, time.Since(began), moment+promptly)
		require.Equal(l.T, "100", guest.ID)
		guest.Timeout = 0
		l.requireFinishes(guest, program)
	})
}

func TestDestroyAfterCtrlCLeavesNothing(t *testing.T) {
	atEachMoment(t, func(l *lab, resourceType string, program props, moment time.Duration) {
		guest, empty := l.Resource(resourceType, "web"), l.snapshot(everything)
		time.AfterFunc(moment, l.interceptor.cancel)
		_, err := guest.TryApply(program)
		require.Error(l.T, err)
		l.newProcess()
		guest.Destroy()
		assert.Empty(l.T, l.snapshot(everything).differences(empty))
	})
}

// killCreate leaves a guest that no state knows of.
func (l *lab) killCreate(resourceType, name string, program props, moment time.Duration) {
	time.AfterFunc(moment, l.interceptor.kill)
	_, err := l.Resource(resourceType, name).TryApply(program)
	require.Error(l.T, err)
	l.newProcess()
}

func TestKilledCreateIsPickedUp(t *testing.T) {
	atEachMoment(t, func(l *lab, resourceType string, program props, moment time.Duration) {
		l.killCreate(resourceType, "web", program, moment)
		l.requireFinishes(l.Resource(resourceType, "web"), program)
	})
}

func TestKilledCreateIsPickedUpAfterTheProgramWasEdited(t *testing.T) {
	atEachMoment(t, func(l *lab, resourceType string, program props, moment time.Duration) {
		l.killCreate(resourceType, "web", program, moment)
		l.requireFinishes(l.Resource(resourceType, "web"), with(program, props{"memory": 1024, "description": "Edited"}))
	})
}

func TestUnfinishedGuestOfAnotherStackIsNotAdopted(t *testing.T) {
	atEachMoment(t, func(l *lab, resourceType string, program props, moment time.Duration) {
		l.Stack.Name = "other"
		l.killCreate(resourceType, "web", program, moment)
		l.Stack.Name = "test"
		l.ClearRequests()
		guest := l.Resource(resourceType, "web")
		_, err := guest.TryApply(with(program, props{"vmId": 100}))
		require.ErrorContains(l.T, err, "another guest has the id 100")
		require.Empty(l.T, guest.ID)
		guest.Apply(program)
		assert.NotEqual(l.T, "100", guest.ID)
		guest.Destroy()
		for _, write := range l.Writes() {
			assert.NotContains(l.T, write, "/100")
		}
		assert.Len(l.T, l.Guests(), 1)
	})
}

func TestCopyOfAnUnfinishedGuestIsNotAdopted(t *testing.T) {
	t.Parallel()
	onFakeClock(t, slow, func(l *lab) {
		program := with(clonedVM, props{"waitFor": props{"ipv4": true, "timeout": "20m"}})
		l.killCreate("VirtualMachine", "web", program, moments["address-wait"])
		l.Do(l.T, http.MethodPost, "/nodes/pve1/qemu/100/status/stop", nil)
		l.Do(l.T, http.MethodPost, "/nodes/pve1/qemu/100/clone", params{"newid": 150, "name": "web"})
		l.Do(l.T, http.MethodDelete, "/nodes/pve1/qemu/100", nil)
		require.Contains(l.T, l.Get(l.T, "/nodes/pve1/qemu/150/config", nil)["description"], "being created")
		guest := l.Resource("VirtualMachine", "web")
		guest.Apply(program)
		assert.NotEqual(l.T, "150", guest.ID)
	})
}

func TestKilledFleetIsPickedUpGuestByGuest(t *testing.T) {
	t.Parallel()
	onFakeClock(t, slow, func(l *lab) {
		up := func() error {
			var steps []func() error
			for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
				steps = append(steps, func() error {
					_, err := l.Resource("VirtualMachine", name).TryApply(with(clonedVM, props{"waitFor": nil}))
					return err
				})
			}
			return l.Stack.Together(steps...)
		}
		time.AfterFunc(moments["copy"], l.interceptor.kill)
		require.Error(l.T, up())
		l.newProcess()
		require.NoError(l.T, up())
		assert.Len(l.T, l.Guests(), 6)
	})
}

func TestKilledCreateIsPickedUpWhereHAHasMovedIt(t *testing.T) {
	t.Parallel()
	onFakeClock(t, slow, func(l *lab) {
		program := with(clonedVM, props{
			"clone": props{"vmId": 9000, "storage": "ceph"}, "disks": nil, "cloudInit": props{"storage": "ceph"},
			"ha": props{"state": "started"}, "waitFor": props{"ipv4": true, "timeout": "20m"},
		})
		l.killCreate("VirtualMachine", "web", program, moments["address-wait"])
		l.Do(l.T, http.MethodPost, "/nodes/pve1/qemu/100/migrate", params{"target": "pve2", "online": 1})
		time.Sleep(time.Minute)
		require.Equal(l.T, "pve2", l.Guests()[100])
		l.requireFinishes(l.Resource("VirtualMachine", "web"), program)
	})
}

// Proxmox claims a new guest's id before it starts the task, and keeps the claim if that fails.
func TestIDThatProxmoxClaimedForATaskItCouldNotStartIsReported(t *testing.T) {
	t.Parallel()
	for name, vmID := range map[string]any{"assigned": nil, "pinned": 100} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, pvesim.Options{}, func(l *lab) {
				l.interceptor.target = point{"POST /nodes/pve1/qemu", 1}
				l.interceptor.onTarget = func(r *http.Request) (*http.Response, error) {
					assert.NoError(l.T, l.Call(http.MethodPost, "/nodes/pve1/qemu", params{"vmid": 100, "lock": "create"}, nil))
					return once(pvesim.NoWorker)(l, r)
				}
				began := time.Now()
				result, err := l.Resource("VirtualMachine", "web").TryApply(props{"node": "pve1", "vmId": vmID})
				assert.Equal(l.T, vmID != nil, err != nil, "%v", err)
				assert.Contains(l.T, result.Warnings, "qm unlock 100 && qm destroy 100")
				_, err = l.Resource("VirtualMachine", "next").TryApply(props{"node": "pve1", "vmId": 100})
				require.ErrorContains(l.T, err, "another guest has the id 100")
				assert.Less(l.T, time.Since(began), time.Minute)
			})
		})
	}
}
