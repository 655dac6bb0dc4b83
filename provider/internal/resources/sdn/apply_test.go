package sdn_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func applying(r *providertest.Resource, program props) func() error {
	return func() error { _, err := r.TryApply(program); return err }
}

func TestEditsThatArriveTogetherShareOneApplyAndSpareOurBridges(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		create(l, "SdnSimpleZone", labZone)
		before := l.SDNState().Applies
		steps := []func() error{applying(l.Resource("Bridge", "b"), props{"node": "pve1", "name": "vmbr5"})}
		for i := range 10 {
			name := fmt.Sprint("net", i)
			steps = append(steps, applying(l.Resource("SdnVnet", name), props{"name": name, "zone": "lab"}))
		}

		require.NoError(t, l.Stack.Together(steps...))

		assert.Equal(t, before+1, l.SDNState().Applies)
		assert.Len(t, l.LiveVnets("pve3"), 10)
		assert.Equal(t, "1", l.Get(t, "/nodes/pve1/network/vmbr5", nil)["active"])
		requireAtRest(l)
	})
}

func TestEditWhoseCheckIsSlowSharesTheApply(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		create(l, "SdnSimpleZone", labZone)
		create(l, "SdnSimpleZone", props{"name": "slow"})
		before := l.SDNState().Applies
		retried := l.Inject(pvesim.Fault{Kind: pvesim.Respond, Status: 502, Body: "Bad Gateway", Path: root + "/zones/slow", Count: 3})

		require.NoError(t, l.Stack.Together(
			applying(l.Resource("SdnVnet", "v"), labVnet), applying(l.Resource("SdnVnet", "late"), props{"name": "late", "zone": "slow"}),
		))

		assert.Equal(t, 3, retried.Hits())
		assert.Equal(t, before+1, l.SDNState().Applies)
		assert.ElementsMatch(t, []string{"labnet", "late"}, l.LiveVnets("pve1"))
	})
}

func TestOneRefusedEditDoesNotFailTheOthers(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		create(l, "SdnSimpleZone", labZone)
		tagged := l.Resource("SdnVnet", "tagged")
		err := l.Stack.Together(applying(l.Resource("SdnVnet", "v"), labVnet), applying(tagged, props{"name": "tagged", "zone": "lab", "tag": 5}))
		require.ErrorContains(t, err, "tagged")
		assert.Equal(t, []string{"labnet"}, l.LiveVnets("pve1"))
		assert.Empty(t, tagged.ID)
		requireAtRest(l)
	})
}

func TestEditThatFailsItsChecksCausesNoApply(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		create(l, "SdnSimpleZone", labZone)
		before := l.SDNState().Applies
		clashing := applying(l.Resource("SdnVnet", "clashing"), props{"name": "vmbr0", "zone": "lab"})
		require.ErrorContains(t, l.Stack.Together(clashing), "has an interface of its own called vmbr0")

		err := l.Stack.Together(clashing, applying(l.Resource("SdnVnet", "v"), labVnet))

		require.ErrorContains(t, err, "has an interface of its own called vmbr0")
		assert.Equal(t, before+1, l.SDNState().Applies)
		assert.Equal(t, []string{"labnet"}, l.LiveVnets("pve1"))
		requireAtRest(l)
	})
}

func TestNodeThatFailsFailsTheChangeWithItsReason(t *testing.T) {
	t.Parallel()
	for reason, disturb := range map[string]func(*lab){
		"no such device": func(l *lab) { l.DisturbReloads("pve2", pvesim.ReloadFault{Failure: "no such device"}) },
		"port is busy": func(l *lab) {
			l.SetSDNBehavior("pve2", pvesim.SDNBehavior{FailingVnets: map[string]string{"labnet": "port is busy"}})
		},
		"is offline": func(l *lab) { l.SetNodeDown("pve2", true) },
	} {
		t.Run(reason, func(t *testing.T) {
			onBothVersions(t, func(t *testing.T, l *lab) {
				create(l, "SdnSimpleZone", labZone)
				disturb(l)
				vnet := l.Resource("SdnVnet", "v")

				_, err := vnet.TryApply(labVnet)

				require.ErrorContains(t, err, "node pve2")
				require.ErrorContains(t, err, reason)
				assert.Empty(t, l.List(t, root+"/vnets", nil))
				requireAtRest(l)

				l.SetSDNBehavior("pve2", pvesim.SDNBehavior{})
				l.SetNodeDown("pve2", false)
				vnet.Up(labVnet)
				assert.Equal(t, []string{"labnet"}, l.LiveVnets("pve2"))
			})
		})
	}
}

func TestFailedReloadIsFoundWithoutSysAudit(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		create(l, "SdnSimpleZone", labZone)
		l.Stack.Config["apiToken"] = l.NewToken(t, pvesim.Grants{"/sdn": {"SDN.Allocate", "SDN.Audit"}})
		l.DisturbReloads("pve2", pvesim.ReloadFault{Failure: "no such device"})

		_, err := l.Resource("SdnVnet", "v").TryApply(labVnet)

		require.ErrorContains(t, err, "node pve2: command 'ifreload -a' failed")
		assert.Empty(t, l.List(t, root+"/vnets", nil))
		requireAtRest(l)
	})
}

func TestVnetIsNotDoneUntilASlowNodeHasIt(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		create(l, "SdnSimpleZone", labZone)
		l.SetSDNBehavior("pve3", pvesim.SDNBehavior{ReloadDelay: 40 * time.Second})
		create(l, "SdnVnet", labVnet)
		assert.Equal(t, []string{"labnet"}, l.LiveVnets("pve3"))
	})
}

func TestSomeoneElsesStagedEditsAreNamedAndStayStaged(t *testing.T) {
	t.Parallel()
	for named, stage := range map[string]func(*lab){
		`zone "theirs"`: func(l *lab) { l.Do(l.T, http.MethodPost, root+"/zones", params{"zone": "theirs", "type": "simple"}) },
		"vmbr7 on node pve3": func(l *lab) {
			l.Do(l.T, http.MethodPost, "/nodes/pve3/network", params{"iface": "vmbr7", "type": "bridge"})
		},
	} {
		t.Run(named, func(t *testing.T) {
			onBothVersions(t, func(t *testing.T, l *lab) {
				stage(l)
				zone := l.Resource("SdnSimpleZone", "z")
				assert.Contains(t, zone.Preview(labZone).Warnings, named)

				_, err := zone.TryApply(labZone)

				require.ErrorContains(t, err, named)
				assert.Zero(t, l.SDNState().Applies)
				assert.True(t, l.SDNState().Staged != l.HasStagedNetwork("pve3"), "theirs is staged, and nothing else")
				assert.False(t, l.SDNState().Locked)

				zone.Up(with(labZone, props{"applyStagedChanges": true}))
				assert.False(t, l.HasStagedNetwork("pve3"))
				requireAtRest(l)
			})
		})
	}
}

func TestLockLeftByACrashHasAWayOut(t *testing.T) {
	onVersion(t, pvesim.V9, func(t *testing.T, l *lab) {
		l.Do(t, http.MethodPost, root+"/lock", nil)
		zone := l.Resource("SdnSimpleZone", "z")
		_, err := zone.TryApply(labZone)
		require.ErrorContains(t, err, "set breakLock")
		assert.Equal(t, pvesim.SDNState{Locked: true}, l.SDNState())

		assert.Contains(t, zone.Apply(with(labZone, props{"breakLock": true})).Warnings, "taking the SDN's lock away")
		requireAtRest(l)
	})
}

func TestTwoStacksChangeTheSDNAtOnce(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		create(l, "SdnSimpleZone", labZone)
		other := make(chan error)
		go func() {
			other <- applying(l.NewStack("other").Resource("SdnVnet", "v"), props{"name": "other", "zone": "lab"})()
		}()
		require.NoError(t, applying(l.Resource("SdnVnet", "v"), labVnet)())
		require.NoError(t, <-other)
		assert.Equal(t, []string{"labnet", "other"}, l.LiveVnets("pve2"))
		requireAtRest(l)
	})
}
