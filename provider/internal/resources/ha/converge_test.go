package ha_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/guestha"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type (
	props  = providertest.Props
	params = pvesim.Params
	tree   = lifecycle.Tree
)

const sid = "vm:100"

// fixture adds an API client and HA's own reads to the lab.
type fixture struct {
	*providertest.Lab
	api *pve.Client
}

// setUp makes stopped VMs from 100 up, on pve1.
func setUp(t *testing.T, version pvesim.Version, guests int) fixture {
	f := fixture{Lab: providertest.NewLab(t, pvesim.Options{Version: version})}
	for i := range guests {
		f.Do(t, "POST", "/nodes/pve1/qemu", params{"vmid": 100 + i})
	}
	f.api = f.connect(f.APIToken())
	return f
}

func (f fixture) connect(token string) *pve.Client {
	api, err := pve.New(pve.Options{Endpoint: f.Endpoint(), APIToken: token, CACert: f.CACert()})
	require.NoError(f.T, err)
	f.T.Cleanup(api.Close)
	return api
}

func (f fixture) converge(before, now tree) {
	f.T.Helper()
	require.NoError(f.T, guestha.Converge(f.T.Context(), f.api, sid, before, now))
}

func (f fixture) read(declared tree) tree {
	f.T.Helper()
	live, err := guestha.Read(f.T.Context(), f.connect(f.APIToken()), sid, declared)
	require.NoError(f.T, err)
	return live
}

// placements lists the groups or rules as "name nodes members".
func (f fixture) placements() (list []string) {
	if f.Version() == pvesim.V9 {
		for _, rule := range f.List(f.T, "/cluster/ha/rules", nil) {
			list = append(list, rule["rule"]+" "+rule["nodes"]+rule["affinity"]+" "+rule["resources"])
		}
		return list
	}
	for _, group := range f.List(f.T, "/cluster/ha/groups", nil) {
		var members []string
		for _, resource := range f.List(f.T, "/cluster/ha/resources", nil) {
			if resource["group"] == group["group"] {
				members = append(members, resource["sid"])
			}
		}
		list = append(list, group["group"]+" "+group["nodes"]+" "+strings.Join(members, ","))
	}
	return list
}

// sharedGroup makes the group or rule "web" with one member.
func (f fixture) sharedGroup(member string) {
	if f.Version() == pvesim.V8 {
		f.Do(f.T, "POST", "/cluster/ha/groups", params{"group": "web", "nodes": "pve3"})
		f.Do(f.T, "POST", "/cluster/ha/resources", params{"sid": member, "state": "ignored", "group": "web"})
		return
	}
	f.Do(f.T, "POST", "/cluster/ha/resources", params{"sid": member, "state": "ignored"})
	f.Do(f.T, "POST", "/cluster/ha/rules", params{"rule": "web", "type": "node-affinity", "nodes": "pve3", "resources": member})
}

func (f fixture) awaitService(vmid int, want string) {
	f.T.Helper()
	want = fmt.Sprintf("vm:%d (%s)", vmid, want)
	require.Eventually(f.T, func() bool {
		services := f.List(f.T, "/cluster/ha/status/current", nil)
		return slices.ContainsFunc(services, func(e map[string]string) bool { return e["status"] == want })
	}, time.Minute, 5*time.Millisecond, want)
}

func onBoth(t *testing.T, guests int, test func(*testing.T, fixture)) {
	t.Parallel()
	for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			test(t, setUp(t, version, guests))
		})
	}
}

func everything() tree {
	return tree{
		"state": "started", "nodes": tree{"pve2": 2.0, "pve3": 1.0}, "strict": true, "failback": false,
		"maxRestart": 3.0, "maxRelocate": 0.0, "comment": "a, b: c",
	}
}

func TestGuestRunsOnItsPreferredNodeAndLeavesNothingBehind(t *testing.T) {
	onBoth(t, 1, func(t *testing.T, f fixture) {
		f.converge(nil, everything())
		f.awaitService(100, "pve2, started")
		assert.Equal(t, []string{"pulumi-vm-100 pve2:2,pve3:1 vm:100"}, f.placements())
		assert.Equal(t, everything(), f.read(everything()))
		assert.Equal(t, everything(), f.read(nil))

		f.ClearRequests()
		f.converge(everything(), everything())
		assert.Empty(t, f.Writes())

		f.converge(everything(), nil)
		assert.Empty(t, f.placements())
		assert.Nil(t, f.read(everything()))
		require.NoError(t, guestha.Remove(t.Context(), f.api, sid))
	})
}

func TestOnlyDeclaredSettingsAreOwned(t *testing.T) {
	onBoth(t, 1, func(t *testing.T, f fixture) {
		f.converge(nil, everything())
		before := everything()
		delete(before, "maxRestart")
		f.converge(before, tree{})
		assert.Equal(t, tree{"state": "started", "maxRestart": 3.0}, f.read(nil))
		assert.Equal(t, tree{}, f.read(tree{}))
		assert.Empty(t, f.placements())
	})
}

func TestGuestMovesBetweenItsOwnNodesAndASharedGroup(t *testing.T) {
	onBoth(t, 2, func(t *testing.T, f fixture) {
		own, shared := tree{"nodes": tree{"pve2": 1.0}}, tree{"group": "web"}
		require.ErrorContains(t, guestha.Converge(t.Context(), f.api, sid, nil, shared), "there is no")
		assert.Nil(t, f.read(nil))

		f.sharedGroup("vm:101")
		f.converge(nil, own)
		f.converge(own, shared)
		assert.Equal(t, []string{"web pve3 vm:100,vm:101"}, f.placements())
		assert.Equal(t, shared, f.read(shared))
		assert.Equal(t, tree{"nodes": tree{"pve3": 0.0}}, f.read(own))

		f.converge(shared, own)
		assert.ElementsMatch(t, []string{"web pve3 vm:101", "pulumi-vm-100 pve2:1 vm:100"}, f.placements())
		f.converge(own, shared)
		f.converge(shared, tree{})
		assert.Equal(t, []string{"web pve3 vm:101"}, f.placements())
	})
}

func TestSettingsSurviveTheUpgrade(t *testing.T) {
	t.Parallel()
	f := setUp(t, pvesim.V8, 2)
	f.sharedGroup("vm:101")
	f.converge(nil, everything())
	f.Upgrade()
	f.api = f.connect(f.APIToken())
	assert.Equal(t, everything(), f.read(everything()))

	changed := everything()
	changed["nodes"] = tree{"pve1": 5.0}
	f.converge(everything(), changed)
	assert.Equal(t, []string{"ha-group-pulumi-vm-100 pve1:5 vm:100", "ha-group-web pve3 vm:101"}, f.placements())

	shared := tree{"group": "web"}
	f.converge(changed, shared)
	assert.Equal(t, []string{"ha-group-web pve3 vm:100,vm:101"}, f.placements())
	assert.Equal(t, shared, f.read(shared))
}

func TestTwoStacksJoinOneGroupAtOnceAndRefreshCheaply(t *testing.T) {
	const guests = 20
	onBoth(t, guests+1, func(t *testing.T, f fixture) {
		f.sharedGroup(fmt.Sprintf("vm:%d", 100+guests))
		stacks := []*pve.Client{f.api, f.connect(f.APIToken())}
		settings := tree{"state": "stopped", "group": "web"}
		var all errgroup.Group
		for i := range guests {
			all.Go(func() error {
				return guestha.Converge(t.Context(), stacks[i%2], fmt.Sprintf("vm:%d", 100+i), nil, settings)
			})
		}
		require.NoError(t, all.Wait())

		f.ClearRequests()
		for i := range guests {
			live, err := guestha.Read(t.Context(), f.api, fmt.Sprintf("vm:%d", 100+i), settings)
			require.NoError(t, err)
			assert.Equal(t, settings, live)
		}
		assert.LessOrEqual(t, len(f.Requests()), 3)
	})
}

func TestEachLostReplyIsSurvived(t *testing.T) {
	onBoth(t, 1, func(t *testing.T, f fixture) {
		changed := everything()
		changed["nodes"], changed["state"] = tree{"pve1": 1.0}, "stopped"
		for skip, hit := 0, true; hit; skip++ {
			hit = false
			for _, step := range [][2]tree{{nil, everything()}, {everything(), changed}, {changed, nil}} {
				fault := f.Inject(pvesim.Fault{Kind: pvesim.ReplyLost, Path: "/cluster/ha/*", Skip: skip})
				f.converge(step[0], step[1])
				fault.Remove()
				hit = hit || fault.Hits() > 0
				require.Equal(t, step[1], f.read(nil), "request %d", skip)
			}
			require.Empty(t, f.placements())
		}
	})
}

func TestErrorStateExplainsTheWayOut(t *testing.T) {
	onBoth(t, 1, func(t *testing.T, f fixture) {
		f.Do(t, "PUT", "/nodes/pve1/qemu/100/config", params{"net0": "virtio,bridge=missing0"})
		started := tree{"state": "started", "maxRelocate": 0.0}
		f.converge(nil, started)
		f.awaitService(100, "pve1, error")
		require.ErrorContains(t, guestha.Converge(t.Context(), f.api, sid, started, tree{"state": "stopped"}), `ha.state "disabled"`)
		f.converge(started, tree{"state": "disabled"})
		f.awaitService(100, "pve1, disabled")
	})
}

func TestSettingsThatTheLoginMayNotSeeAreKept(t *testing.T) {
	t.Parallel()
	f := setUp(t, pvesim.V9, 1)
	live, err := guestha.Read(t.Context(), f.connect(f.NewToken(t, pvesim.Grants{"/vms": {"VM.Audit"}})), sid, everything())
	require.NoError(t, err)
	assert.Equal(t, everything(), live)
}
