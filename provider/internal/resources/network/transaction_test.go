package network_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// tripwire runs a function after the first request whose log line has a prefix, before the provider gets the answer.
type tripwire struct {
	prefix string
	once   sync.Once
	trip   func()
}

func (w *tripwire) Write(line []byte) (int, error) {
	if strings.HasPrefix(string(line), w.prefix) {
		w.once.Do(w.trip)
	}
	return len(line), nil
}

func labWith(t *testing.T, prefix string, trip func(lab)) *lab {
	t.Parallel()
	l := new(lab)
	*l = labOn(t, pvesim.Options{Log: &tripwire{prefix: prefix, trip: func() { trip(*l) }}})
	return l
}

func TestRouterNetworkGoesLiveTogether(t *testing.T) {
	l := newLab(t)
	programs := map[*providertest.Resource]props{
		l.Resource("Bridge", "wan"): on("vmbr1", props{"ports": []string{"eno3"}, "comment": "WAN", "autostart": true}),
		l.Resource("Bridge", "lan"): on("vmbr2", props{"ports": []string{"eno4"}, "vlanAware": true, "comment": "LAN"}),
		l.Resource("Bridge", "dmz"): on("vmbr3", nil),
		l.Resource("Vlan", "iot"):   on("eno2.40", props{"comment": "IoT"}),
	}
	var steps []func() error
	for resource, program := range programs {
		steps = append(steps, applying(resource, program))
	}

	require.NoError(t, l.Together(steps...))

	assert.Less(t, l.reloads(), len(programs))
	for resource, program := range programs {
		assert.Equal(t, "1", l.live(program["name"].(string))["active"])
		resource.RequireSettled(program)
	}
	assert.Empty(t, l.live("vmbr1")["cidr"])
	assert.Equal(t, "1", l.live("vmbr2")["bridge_vlan_aware"])
}

func TestOneBadChangeDoesNotFailThoseItArrivedWith(t *testing.T) {
	l := newLab(t)
	bad := l.Resource("Bridge", "bad")

	err := l.Together(
		applying(l.Resource("Bridge", "a"), on("vmbr1", nil)),
		applying(bad, on("vmbr2", props{"ports": []string{"eno2"}, "mtu": 9000})),
		applying(l.Resource("Bridge", "c"), on("vmbr3", nil)),
	)

	require.ErrorContains(t, err, "create vmbr2 on pve1")
	assert.Empty(t, bad.ID)
	assert.Nil(t, l.live("vmbr2"))
	assert.Equal(t, "11", l.live("vmbr1")["active"]+l.live("vmbr3")["active"])
}

func TestSomeoneElsesStagedEditsAreNeitherAppliedNorDiscarded(t *testing.T) {
	t.Parallel()
	for name, try := range map[string]func(*providertest.Resource, props) (*providertest.Result, error){
		"preview": (*providertest.Resource).TryPreview, "up": (*providertest.Resource).TryApply,
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.stageBridge("vmbr9", nil)

			_, err := try(l.Resource("Bridge", "lan"), on("vmbr5", nil))

			require.ErrorContains(t, err, "(vmbr9)")
			assert.ErrorContains(t, err, "applyStagedChanges")
			assert.Empty(t, l.writes())
		})
	}
}

func TestSomeoneElsesStagedEditsGoLiveWhenAllowed(t *testing.T) {
	l := newLab(t)
	l.stageBridge("vmbr9", pvesim.Params{"autostart": true})

	result := l.Resource("Bridge", "lan").Up(on("vmbr5", props{"applyStagedChanges": true}))

	assert.Contains(t, result.Preview.Warnings, "(vmbr9) will go live too")
	assert.Equal(t, "11", l.live("vmbr9")["active"]+l.live("vmbr5")["active"])
}

func TestUndoSparesSomeoneElsesStagedEdits(t *testing.T) {
	l := newLab(t)
	l.stageBridge("vmbr9", nil)
	l.sim.Inject(pvesim.Fault{Kind: pvesim.Respond, Method: "PUT", Path: networkPath, Message: "you need ifupdown2"})

	_, err := l.Resource("NetworkLayout", "uplink").TryApply(with(bonded, props{"applyStagedChanges": true}))

	require.ErrorContains(t, err, "ifupdown2")
	assert.NotNil(t, l.shown("vmbr9"))
	assert.Nil(t, l.shown("bond0"))
	assert.Equal(t, "eno1", l.shown("vmbr0")["bridge_ports"])
}

func TestEditStagedWhileWeWorkIsLeftStaged(t *testing.T) {
	l := labWith(t, "POST", func(l lab) { l.stageBridge("vmbr9", nil) })

	_, err := l.Resource("Bridge", "lan").TryApply(on("vmbr5", nil))

	require.ErrorContains(t, err, "(vmbr9)")
	assert.NotNil(t, l.shown("vmbr9"))
	assert.Nil(t, l.shown("vmbr5"))
	assert.Zero(t, l.reloads())
}

func TestEditRevertedUnderUsIsStagedAgain(t *testing.T) {
	l := labWith(t, "POST", func(l lab) { l.sim.Do(t, "DELETE", networkPath, nil) })

	l.Resource("Bridge", "lan").Apply(on("vmbr5", nil))

	assert.Equal(t, "1", l.live("vmbr5")["active"])
}

func TestEditsLeftByAKilledRunAreFinished(t *testing.T) {
	l := newLab(t)
	l.stageBridge("vmbr5", pvesim.Params{"autostart": true, "comments": "LAN"})
	bridge := l.Resource("Bridge", "lan")

	assert.Empty(t, bridge.Up(on("vmbr5", props{"comment": "LAN"})).Preview.Warnings)
	assert.Equal(t, "1", l.live("vmbr5")["active"])

	l.stageEdit("vmbr5", pvesim.Params{"comments": "Office"})
	bridge.Up(on("vmbr5", props{"comment": "Office"}))
	assert.Equal(t, "Office\n", l.live("vmbr5")["comments"])
}

func TestStrangersStagedBridgeOfTheSameNameIsKept(t *testing.T) {
	l := newLab(t)
	l.stageBridge("vmbr5", pvesim.Params{"autostart": true, "cidr": "198.51.100.1/24"})

	_, err := l.Resource("Bridge", "lan").TryApply(on("vmbr5", nil))

	require.ErrorContains(t, err, "staged and did not apply")
	assert.Empty(t, l.writes())
}

func TestRefreshDoesNotTakeStagedEditsForLiveOnes(t *testing.T) {
	l := newLab(t)
	deleted, edited, drifted := l.Resource("Bridge", "a"), l.Resource("Bridge", "b"), l.Resource("Bridge", "c")
	require.NoError(t, l.Together(
		applying(deleted, on("vmbr5", nil)), applying(edited, on("vmbr6", props{"comment": "b"})), applying(drifted, on("vmbr7", props{"comment": "c"})),
	))
	l.stageEdit("vmbr7", pvesim.Params{"comments": "live"})
	l.applyByHand()
	l.sim.Do(t, "DELETE", networkPath+"/vmbr5", nil)
	l.stageEdit("vmbr6", pvesim.Params{"comments": "staged"})

	for _, bridge := range []*providertest.Resource{deleted, edited} {
		result := bridge.Refresh()
		assert.Equal(t, providertest.Same, result.Action)
		assert.Contains(t, result.Warnings, "staged")
	}
	assert.Equal(t, []string{"comment"}, drifted.Refresh().Changes)
	_, err := l.Resource("Bridge", "d").TryImport("pve1/vmbr6")
	assert.ErrorContains(t, err, "apply or revert")
}

func TestCancellingTakesBackWhatWasStaged(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	l := labWith(t, "POST", func(lab) { cancel() })
	l.Context = ctx
	layout := l.Resource("NetworkLayout", "uplink")

	_, err := layout.TryApply(bonded)

	require.ErrorContains(t, err, "cancel")
	assert.Empty(t, layout.ID)
	assert.Nil(t, l.live("bond0"))
	assert.Equal(t, "eno1", l.live("vmbr0")["bridge_ports"])
	assert.Zero(t, l.reloads())
}

func TestCancellingDuringTheReloadKeepsTheBridgeTracked(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	l := labWith(t, "PUT", func(lab) { cancel() })
	l.sim.SetTaskDuration("srvreload", time.Hour)
	l.Context = ctx
	bridge := l.Resource("Bridge", "lan")

	_, err := bridge.TryApply(on("vmbr5", nil))

	require.Error(t, err)
	assert.Equal(t, "pve1/vmbr5", bridge.ID)
	l.Context = context.Background()
	l.sim.SetTaskDuration("srvreload", 0)
	bridge.Up(on("vmbr5", nil))
	assert.Equal(t, "1", l.live("vmbr5")["active"])
}

func TestFailedReloadIsRolledBack(t *testing.T) {
	l := newLab(t)
	before := l.live("vmbr0")
	l.sim.DisturbReloads("pve1", pvesim.ReloadFault{Failure: "bond0 : error: bond0: no such device"})
	layout := l.Resource("NetworkLayout", "uplink")

	_, err := layout.TryApply(bonded)

	require.ErrorContains(t, err, "bond0: no such device")
	assert.ErrorContains(t, err, "in effect again")
	assert.Empty(t, layout.ID)
	assert.Nil(t, l.live("bond0"))
	assert.Equal(t, before, l.live("vmbr0"))
}

func TestReloadThatFailsWithoutOurChangeSaysSo(t *testing.T) {
	l := newLab(t)
	broken := pvesim.ReloadFault{Failure: "vmbr8 : error"}
	l.sim.DisturbReloads("pve1", broken, broken)

	_, err := l.Resource("Bridge", "lan").TryApply(on("vmbr5", nil))

	require.ErrorContains(t, err, "the cause lies elsewhere")
	assert.Nil(t, l.live("vmbr5"))
}

func TestReloadThatCutsTheNodeOffIsRiddenOut(t *testing.T) {
	t.Parallel()
	for _, node := range []string{"pve1", "pve2"} {
		t.Run(node, func(t *testing.T) {
			l := newLab(t)
			l.sim.DisturbReloads(node, pvesim.ReloadFault{Outage: 500 * time.Millisecond})

			result := l.Resource("Bridge", "lan").Apply(on("vmbr5", props{"node": node}))

			assert.Equal(t, true, result.Outputs.Get("active"))
			assert.False(t, l.sim.HasStagedNetwork(node))
		})
	}
}

// Each write of a layout's creation and deletion fails in turn, in each way. The layout stages all three kinds of edit.
func TestEveryFaultLeavesNothingStagedAndTheNextRunFinishes(t *testing.T) {
	t.Parallel()
	kinds := []pvesim.FaultKind{pvesim.Refused, pvesim.ReplyLost, pvesim.NotDelivered, pvesim.ProxyTimeout, pvesim.LockTimeout, pvesim.Respond}
	taskKinds := slices.Concat(kinds, []pvesim.FaultKind{pvesim.NoWorker, pvesim.TaskFails, pvesim.TaskFailsLate})
	for _, request := range []struct {
		fault pvesim.Fault
		kinds []pvesim.FaultKind
	}{
		{pvesim.Fault{Method: "POST", Path: networkPath}, kinds},
		{pvesim.Fault{Method: "PUT", Path: networkPath + "/vmbr0", Skip: 1}, kinds},
		{pvesim.Fault{Method: "DELETE", Path: networkPath + "/bond0"}, kinds},
		{pvesim.Fault{Method: "PUT", Path: networkPath}, taskKinds},
		{pvesim.Fault{Method: "PUT", Path: networkPath, Skip: 1}, taskKinds},
		{pvesim.Fault{Method: "GET", Path: networkPath, Skip: 1}, []pvesim.FaultKind{pvesim.Respond}},
		{pvesim.Fault{Method: "GET", Path: networkPath, Skip: 2}, []pvesim.FaultKind{pvesim.Respond}},
	} {
		for _, kind := range request.kinds {
			fault := request.fault
			fault.Kind = kind
			t.Run(fmt.Sprint(fault.Method, fault.Path, " ", fault.Skip, " ", kind), func(t *testing.T) { survive(t, fault) })
		}
	}
}

func survive(t *testing.T, fault pvesim.Fault) {
	l := newLab(t)
	layout, before, injection := l.Resource("NetworkLayout", "uplink"), l.live("vmbr0"), l.sim.Inject(fault)

	if _, err := layout.TryApply(bonded); err != nil {
		require.False(t, l.sim.HasStagedNetwork("pve1"), "after %v", err)
		layout.Apply(bonded)
	}
	assert.Subset(t, l.live("vmbr0"), map[string]string{"bridge_ports": "bond0", "cidr": before["cidr"]})
	assert.Equal(t, "1", l.live("bond0")["active"])

	if _, err := layout.TryDestroy(); err != nil {
		require.False(t, l.sim.HasStagedNetwork("pve1"), "after %v", err)
		layout.Destroy()
	}
	assert.Nil(t, l.live("bond0"))
	assert.Equal(t, before, l.live("vmbr0"))
	assert.Equal(t, 1, injection.Hits())
	for _, network := range l.sim.Reloads("pve1") {
		assert.NotEmpty(t, network["vmbr0"]["bridge_ports"], "a half-finished layout went live")
	}
}

func TestTwoStacksChangeOneNodeAtOnce(t *testing.T) {
	l := newLab(t)
	var stacks sync.WaitGroup
	for _, name := range []string{"vmbr5", "vmbr6"} {
		stacks.Go(func() {
			assert.NoError(t, applying(providertest.On(t, l.sim).Resource("Bridge", name), on(name, nil))())
		})
	}
	stacks.Wait()

	assert.Equal(t, "11", l.live("vmbr5")["active"]+l.live("vmbr6")["active"])
}

func TestValueThatProxmoxDropsIsNamed(t *testing.T) {
	l := newLab(t)
	_, err := l.Resource("Bridge", "lan").TryApply(on("vmbr2", props{"comment": "0"}))
	require.ErrorContains(t, err, `comments of vmbr2 was staged as "0" but reads back as ""`)
	assert.False(t, l.sim.HasStagedNetwork("pve1"))
}
