package network_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// logHook is a simulator log that calls act at the first line with a prefix.
type logHook struct {
	prefix string
	once   sync.Once
	act    func()
}

func (w *logHook) Write(line []byte) (int, error) {
	if strings.HasPrefix(string(line), w.prefix) {
		w.once.Do(w.act)
	}
	return len(line), nil
}

// labWithHook calls act after the first request with the given method, before the provider gets the answer.
func labWithHook(t *testing.T, method string, act func(*providertest.Lab)) (l *providertest.Lab) {
	t.Parallel()
	return providertest.NewLab(t, pvesim.Options{Log: &logHook{prefix: method, act: func() { act(l) }}})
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

	require.NoError(t, l.Stack.Together(steps...))

	assert.Less(t, reloads(l), len(programs))
	for resource, program := range programs {
		assert.Equal(t, "1", live(l, program["name"].(string))["active"])
		resource.RequireSettled(program)
	}
	assert.Empty(t, live(l, "vmbr1")["cidr"])
	assert.Equal(t, "1", live(l, "vmbr2")["bridge_vlan_aware"])
}

func TestOneBadChangeDoesNotFailThoseItArrivedWith(t *testing.T) {
	l := newLab(t)
	bad := l.Resource("Bridge", "bad")

	err := l.Stack.Together(
		applying(l.Resource("Bridge", "a"), on("vmbr1", nil)),
		applying(bad, on("vmbr2", props{"ports": []string{"eno2"}, "mtu": 9000})),
		applying(l.Resource("Bridge", "c"), on("vmbr3", nil)),
	)

	require.ErrorContains(t, err, "create vmbr2 on pve1")
	assert.Empty(t, bad.ID)
	assert.Nil(t, live(l, "vmbr2"))
	assert.Equal(t, "11", live(l, "vmbr1")["active"]+live(l, "vmbr3")["active"])
}

func TestSomeoneElsesStagedEditsAreNeitherAppliedNorDiscarded(t *testing.T) {
	t.Parallel()
	for name, try := range map[string]func(*providertest.Resource, props) (*providertest.Result, error){
		"preview": (*providertest.Resource).TryPreview, "up": (*providertest.Resource).TryApply,
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			stageBridge(l, "vmbr9", nil)

			_, err := try(l.Resource("Bridge", "lan"), on("vmbr5", nil))

			require.ErrorContains(t, err, "(vmbr9)")
			assert.ErrorContains(t, err, "applyStagedChanges")
			assert.Empty(t, l.Writes())
		})
	}
}

func TestSomeoneElsesStagedRemovalOfADeclaredPortIsNotTakenForOurs(t *testing.T) {
	l := newLab(t)
	bridge, inputs := l.Resource("Bridge", "lan"), on("vmbr5", props{"ports": []any{"eno2", "eno3"}})
	bridge.Up(inputs)
	l.Do(t, "PUT", networkPath+"/vmbr5", pvesim.Params{"type": "bridge", "bridge_ports": "eno2"})

	_, err := bridge.TryApply(with(inputs, props{"comment": "LAN"}))

	require.ErrorContains(t, err, "(vmbr5)")
	assert.Equal(t, "eno2", shown(l, "vmbr5")["bridge_ports"])
}

func TestSomeoneElsesStagedEditsGoLiveWhenAllowed(t *testing.T) {
	l := newLab(t)
	stageBridge(l, "vmbr9", pvesim.Params{"autostart": true})

	result := l.Resource("Bridge", "lan").Up(on("vmbr5", props{"applyStagedChanges": true}))

	assert.Contains(t, result.Preview.Warnings, "(vmbr9) will go live too")
	assert.Equal(t, "11", live(l, "vmbr9")["active"]+live(l, "vmbr5")["active"])
}

func TestUndoSparesSomeoneElsesStagedEdits(t *testing.T) {
	l := newLab(t)
	stageBridge(l, "vmbr9", nil)
	l.Inject(pvesim.Fault{Kind: pvesim.Respond, Method: "PUT", Path: networkPath, Message: "you need ifupdown2"})

	_, err := l.Resource("NetworkLayout", "uplink").TryApply(with(bonded, props{"applyStagedChanges": true}))

	require.ErrorContains(t, err, "ifupdown2")
	assert.NotNil(t, shown(l, "vmbr9"))
	assert.Nil(t, shown(l, "bond0"))
	assert.Equal(t, "eno1", shown(l, "vmbr0")["bridge_ports"])
}

func TestEditStagedWhileWeWorkIsLeftStaged(t *testing.T) {
	l := labWithHook(t, "POST", func(l *providertest.Lab) { stageBridge(l, "vmbr9", nil) })

	_, err := l.Resource("Bridge", "lan").TryApply(on("vmbr5", nil))

	require.ErrorContains(t, err, "(vmbr9)")
	assert.NotNil(t, shown(l, "vmbr9"))
	assert.Nil(t, shown(l, "vmbr5"))
	assert.Zero(t, reloads(l))
}

func TestEditRevertedUnderUsIsStagedAgain(t *testing.T) {
	l := labWithHook(t, "POST", func(l *providertest.Lab) { l.Do(t, "DELETE", networkPath, nil) })

	l.Resource("Bridge", "lan").Apply(on("vmbr5", nil))

	assert.Equal(t, "1", live(l, "vmbr5")["active"])
}

func TestEditsLeftByAKilledRunAreFinished(t *testing.T) {
	l := newLab(t)
	stageBridge(l, "vmbr5", pvesim.Params{"autostart": true, "comments": "LAN"})
	bridge := l.Resource("Bridge", "lan")

	assert.Empty(t, bridge.Up(on("vmbr5", props{"comment": "LAN"})).Preview.Warnings)
	assert.Equal(t, "1", live(l, "vmbr5")["active"])

	stageEdit(l, "vmbr5", pvesim.Params{"comments": "Office"})
	bridge.Up(on("vmbr5", props{"comment": "Office"}))
	assert.Equal(t, "Office\n", live(l, "vmbr5")["comments"])
}

func TestStrangersStagedBridgeOfTheSameNameIsKept(t *testing.T) {
	l := newLab(t)
	stageBridge(l, "vmbr5", pvesim.Params{"autostart": true, "cidr": "198.51.100.1/24"})

	_, err := l.Resource("Bridge", "lan").TryApply(on("vmbr5", nil))

	require.ErrorContains(t, err, "staged and did not apply")
	assert.Empty(t, l.Writes())
}

func TestRefreshDoesNotTakeStagedEditsForLiveOnes(t *testing.T) {
	l := newLab(t)
	deleted, edited, drifted := l.Resource("Bridge", "a"), l.Resource("Bridge", "b"), l.Resource("Bridge", "c")
	require.NoError(t, l.Stack.Together(
		applying(deleted, on("vmbr5", nil)), applying(edited, on("vmbr6", props{"comment": "b"})),
		applying(drifted, on("vmbr7", props{"comment": "c"})),
	))
	stageEdit(l, "vmbr7", pvesim.Params{"comments": "live"})
	applyByHand(l)
	l.Do(t, "DELETE", networkPath+"/vmbr5", nil)
	stageEdit(l, "vmbr6", pvesim.Params{"comments": "staged"})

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
	l := labWithHook(t, "POST", func(*providertest.Lab) { cancel() })
	l.Stack.Context = ctx
	layout := l.Resource("NetworkLayout", "uplink")

	_, err := layout.TryApply(bonded)

	require.ErrorContains(t, err, "cancel")
	assert.Empty(t, layout.ID)
	assert.Nil(t, live(l, "bond0"))
	assert.Equal(t, "eno1", live(l, "vmbr0")["bridge_ports"])
	assert.Zero(t, reloads(l))
}

func TestCancellingDuringTheReloadKeepsTheBridgeTracked(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	l := labWithHook(t, "PUT", func(*providertest.Lab) { cancel() })
	l.SetTaskDuration("srvreload", time.Hour)
	l.Stack.Context = ctx
	bridge := l.Resource("Bridge", "lan")

	_, err := bridge.TryApply(on("vmbr5", nil))

	require.Error(t, err)
	assert.Equal(t, "pve1/vmbr5", bridge.ID)
	l.Stack.Context = context.Background()
	l.SetTaskDuration("srvreload", 0)
	bridge.Up(on("vmbr5", nil))
	assert.Equal(t, "1", live(l, "vmbr5")["active"])
}

func TestFailedReloadIsRolledBack(t *testing.T) {
	l := newLab(t)
	before := live(l, "vmbr0")
	l.DisturbReloads("pve1", pvesim.ReloadFault{Failure: "bond0 : error: bond0: no such device"})
	layout := l.Resource("NetworkLayout", "uplink")

	_, err := layout.TryApply(bonded)

	require.ErrorContains(t, err, "bond0: no such device")
	assert.ErrorContains(t, err, "in effect again")
	assert.Empty(t, layout.ID)
	assert.Nil(t, live(l, "bond0"))
	assert.Equal(t, before, live(l, "vmbr0"))
}

func TestReloadThatFailsWithoutOurChangeSaysSo(t *testing.T) {
	l := newLab(t)
	broken := pvesim.ReloadFault{Failure: "vmbr8 : error"}
	l.DisturbReloads("pve1", broken, broken)

	_, err := l.Resource("Bridge", "lan").TryApply(on("vmbr5", nil))

	require.ErrorContains(t, err, "the cause lies elsewhere")
	assert.Nil(t, live(l, "vmbr5"))
}

func TestReloadThatCutsTheNodeOffIsRiddenOut(t *testing.T) {
	t.Parallel()
	for _, node := range []string{"pve1", "pve2"} {
		t.Run(node, func(t *testing.T) {
			l := newLab(t)
			l.DisturbReloads(node, pvesim.ReloadFault{Outage: 500 * time.Millisecond})

			result := l.Resource("Bridge", "lan").Apply(on("vmbr5", props{"node": node}))

			assert.Equal(t, true, result.Outputs.Get("active"))
			assert.False(t, l.HasStagedNetwork(node))
		})
	}
}

func TestTwoStacksChangeOneNodeAtOnce(t *testing.T) {
	l := newLab(t)
	var stacks sync.WaitGroup
	for _, name := range []string{"vmbr5", "vmbr6"} {
		stacks.Go(func() {
			assert.NoError(t, applying(l.NewStack(name).Resource("Bridge", name), on(name, nil))())
		})
	}
	stacks.Wait()

	assert.Equal(t, "11", live(l, "vmbr5")["active"]+live(l, "vmbr6")["active"])
}

func TestValueThatProxmoxDropsIsNamed(t *testing.T) {
	l := newLab(t)
	_, err := l.Resource("Bridge", "lan").TryApply(on("vmbr2", props{"comment": "0"}))
	require.ErrorContains(t, err, `comments of vmbr2 was staged as "0" but reads back as ""`)
	assert.False(t, l.HasStagedNetwork("pve1"))
}
