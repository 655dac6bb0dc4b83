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
	l.rewire()
	guest.Up(program)
	require.Len(l.t, l.guests(), 1)
	assert.NotEmpty(l.t, guest.Outputs.Text("ipv4Address"))
	guest.RequireSettled(program)
	guest.Destroy()
	assert.Empty(l.t, l.guests())
}

func TestCtrlCReturnsPromptlyWithTheGuestTracked(t *testing.T) {
	atEachMoment(t, func(l *lab, resourceType string, program props, moment time.Duration) {
		guest, began := l.stack.Resource(resourceType, "web"), time.Now()
		time.AfterFunc(moment, l.wire.cancel)
		_, err := guest.TryApply(program)
		require.Error(l.t, err)
		assert.LessOrEqual(l.t, time.Since(began), moment+promptly)
		require.Equal(l.t, "100", guest.ID)
		l.requireFinishes(guest, program)
	})
}

func TestCustomTimeoutReturnsPromptlyWithTheGuestTracked(t *testing.T) {
	atEachMoment(t, func(l *lab, resourceType string, program props, moment time.Duration) {
		guest, began := l.stack.Resource(resourceType, "web"), time.Now()
		guest.Timeout = moment
		_, err := guest.TryApply(program)
		require.Error(l.t, err)
		assert.LessOrEqual(l.t, time.Since(began), moment+promptly)
		require.Equal(l.t, "100", guest.ID)
		guest.Timeout = 0
		l.requireFinishes(guest, program)
	})
}

func TestDestroyAfterCtrlCLeavesNothing(t *testing.T) {
	atEachMoment(t, func(l *lab, resourceType string, program props, moment time.Duration) {
		guest, empty := l.stack.Resource(resourceType, "web"), l.picture()
		time.AfterFunc(moment, l.wire.cancel)
		_, err := guest.TryApply(program)
		require.Error(l.t, err)
		l.rewire()
		guest.Destroy()
		assert.Empty(l.t, l.picture().differences(empty))
	})
}

// killCreate leaves a guest that no state knows of.
func (l *lab) killCreate(resourceType, name string, program props, moment time.Duration) {
	time.AfterFunc(moment, l.wire.kill)
	_, err := l.stack.Resource(resourceType, name).TryApply(program)
	require.Error(l.t, err)
	l.rewire()
}

func TestKilledCreateIsPickedUp(t *testing.T) {
	atEachMoment(t, func(l *lab, resourceType string, program props, moment time.Duration) {
		l.killCreate(resourceType, "web", program, moment)
		l.requireFinishes(l.stack.Resource(resourceType, "web"), program)
	})
}

func TestKilledCreateIsPickedUpAfterTheProgramWasEdited(t *testing.T) {
	atEachMoment(t, func(l *lab, resourceType string, program props, moment time.Duration) {
		l.killCreate(resourceType, "web", program, moment)
		l.requireFinishes(l.stack.Resource(resourceType, "web"), with(program, props{"memory": 1024, "description": "Edited"}))
	})
}

func TestUnfinishedGuestOfAnotherStackIsNotAdopted(t *testing.T) {
	atEachMoment(t, func(l *lab, resourceType string, program props, moment time.Duration) {
		l.stack.Name = "other"
		l.killCreate(resourceType, "web", program, moment)
		l.stack.Name = "test"
		l.ClearRequests()
		guest := l.stack.Resource(resourceType, "web")
		_, err := guest.TryApply(with(program, props{"vmId": 100}))
		require.ErrorContains(l.t, err, "another guest has the id 100")
		require.Empty(l.t, guest.ID)
		guest.Apply(program)
		assert.NotEqual(l.t, "100", guest.ID)
		guest.Destroy()
		for _, write := range providertest.Writes(l.Sim) {
			assert.NotContains(l.t, write, "/100")
		}
		assert.Len(l.t, l.guests(), 1)
	})
}

func TestCopyOfAnUnfinishedGuestIsNotAdopted(t *testing.T) {
	t.Parallel()
	onFakeClock(t, slow, func(l *lab) {
		program := with(clonedVM, props{"waitFor": props{"ipv4": true, "timeout": "20m"}})
		l.killCreate("VirtualMachine", "web", program, moments["address-wait"])
		l.Do(l.t, http.MethodPost, "/nodes/pve1/qemu/100/status/stop", nil)
		l.Do(l.t, http.MethodPost, "/nodes/pve1/qemu/100/clone", params{"newid": 150, "name": "web"})
		l.Do(l.t, http.MethodDelete, "/nodes/pve1/qemu/100", nil)
		require.Contains(l.t, l.Get(l.t, "/nodes/pve1/qemu/150/config", nil)["description"], "being created")
		guest := l.stack.Resource("VirtualMachine", "web")
		guest.Apply(program)
		assert.NotEqual(l.t, "150", guest.ID)
	})
}

func TestKilledFleetIsPickedUpGuestByGuest(t *testing.T) {
	t.Parallel()
	onFakeClock(t, slow, func(l *lab) {
		up := func() error {
			var steps []func() error
			for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
				steps = append(steps, func() error {
					_, err := l.stack.Resource("VirtualMachine", name).TryApply(with(clonedVM, props{"waitFor": nil}))
					return err
				})
			}
			return l.stack.Together(steps...)
		}
		time.AfterFunc(moments["copy"], l.wire.kill)
		require.Error(l.t, up())
		l.rewire()
		require.NoError(l.t, up())
		assert.Len(l.t, l.guests(), 6)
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
		l.Do(l.t, http.MethodPost, "/nodes/pve1/qemu/100/migrate", params{"target": "pve2", "online": 1})
		time.Sleep(time.Minute)
		require.Equal(l.t, "pve2", l.guests()[0]["node"])
		l.requireFinishes(l.stack.Resource("VirtualMachine", "web"), program)
	})
}

// Proxmox claims a new guest's id before it starts the task, and keeps the claim if that fails.
func TestIDThatProxmoxClaimedForATaskItCouldNotStartIsReported(t *testing.T) {
	t.Parallel()
	for name, vmID := range map[string]any{"assigned": nil, "pinned": 100} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, pvesim.Options{}, func(l *lab) {
				l.wire.target = point{"POST /nodes/pve1/qemu", 1}
				l.wire.trouble = func(r *http.Request) (*http.Response, error) {
					assert.NoError(l.t, l.Call(http.MethodPost, "/nodes/pve1/qemu", params{"vmid": 100, "lock": "create"}, nil))
					return once(pvesim.NoWorker)(l, r)
				}
				began := time.Now()
				result, err := l.stack.Resource("VirtualMachine", "web").TryApply(props{"node": "pve1", "vmId": vmID})
				assert.Equal(l.t, vmID != nil, err != nil, "%v", err)
				assert.Contains(l.t, result.Warnings, "qm unlock 100 && qm destroy 100")
				_, err = l.stack.Resource("VirtualMachine", "next").TryApply(props{"node": "pve1", "vmId": 100})
				require.ErrorContains(l.t, err, "another guest has the id 100")
				assert.Less(l.t, time.Since(began), time.Minute)
			})
		})
	}
}
