package guest_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const bootTime = 20 * time.Second

// group is the guests of a plain loop.
type group struct {
	*subject
	members []providertest.Guest
	names   []string
	base    props
}

func inGroup(t *testing.T, kind string, size int, test func(*testing.T, *group)) {
	t.Parallel()
	providertest.OnFakeClock(t, pvesim.Options{BootDelay: bootTime, TaskDuration: time.Second}, func(l *providertest.Lab) {
		l.StoreFixture(osTemplate, make([]byte, 4096))
		g := &group{subject: &subject{Guest: providertest.Guest{Resource: l.Resource(kind, "any"), Lab: l}, kind: kind}}
		g.base = providertest.With(byKind(g.subject,
			props{"clone": props{"vmId": providertest.TemplateID, "full": true}, "agent": props{"enabled": true}, "waitFor": props{"agent": true}},
			props{"osTemplate": osTemplate, "networks": props{"net0": props{"bridge": "vmbr0", "ipv4": "dhcp"}}, "waitFor": props{"ipv4": true}},
		), providertest.With(g.diskOn("local-lvm"), props{"rollout": props{"group": "control"}, "placement": props{"spread": "control"}}))
		if !g.IsContainer() {
			delete(g.base, "disks")
		}
		g.grow(size)
		test(l.T, g)
	})
}

func inGroupsOfBothKinds(t *testing.T, size int, test func(*testing.T, *group)) {
	t.Parallel()
	for _, kind := range []string{"VirtualMachine", "Container"} {
		t.Run(kind, func(t *testing.T) { inGroup(t, kind, size, test) })
	}
}

func (g *group) grow(size int) {
	for i := len(g.members); i < size; i++ {
		name := fmt.Sprint("control-", i)
		g.names, g.members = append(g.names, name), append(g.members, providertest.Guest{Resource: g.Lab.Resource(g.kind, name), Lab: g.Lab})
	}
}

func (g *group) programOf(i int, changes props) props {
	return providertest.With(providertest.With(g.base, props{byKind(g.subject, "name", "hostname"): g.names[i]}), changes)
}

// apply is one `pulumi up` of the whole loop.
func (g *group) apply(changes props) error {
	var steps []func() error
	for i, member := range g.members {
		steps = append(steps, func() error {
			_, err := member.TryApply(g.programOf(i, changes))
			return err
		})
	}
	return g.Lab.Stack.Together(steps...)
}

// start creates the group, and returns the count of how many are down at once from then on.
func (g *group) start(changes props) (mostDown func() int) {
	require.NoError(g.Lab.T, g.apply(changes))
	return g.Lab.WatchDowntime(g.names...)
}

func (g *group) boots() (boots []int) {
	for _, member := range g.members {
		boots = append(boots, member.Boots())
	}
	slices.Sort(boots)
	return boots
}

func (g *group) perNode() map[string]int {
	counts, nodes := map[string]int{}, g.Lab.Guests()
	for _, member := range g.members {
		counts[nodes[member.VMID()]]++
	}
	return counts
}

func (g *group) requireSettled(changes props) {
	g.Lab.T.Helper()
	require.Empty(g.Lab.T, g.Lab.List(g.Lab.T, "/pools", nil), "nobody counts as down")
	for i, member := range g.members {
		require.Equal(g.Lab.T, "running", member.Status())
		member.RequireSettled(g.programOf(i, changes))
	}
}

func TestRestartRollsThroughAGroup(t *testing.T) {
	inGroupsOfBothKinds(t, 5, func(t *testing.T, g *group) {
		began := time.Now()
		mostDown := g.start(nil)
		assert.Less(t, time.Since(began), 3*bootTime, "the first creation is parallel")

		var waited atomic.Bool
		g.Lab.Stack.OnMessage = providertest.Once(`waiting for control-\d to be healthy`, func() { waited.Store(true) })
		require.NoError(t, g.apply(g.needsRestart()))
		assert.Equal(t, 1, mostDown())
		assert.Equal(t, []int{2, 2, 2, 2, 2}, g.boots())
		assert.True(t, waited.Load())
		g.requireSettled(g.needsRestart())

		two := props{"rollout": props{"group": "control", "maxUnavailable": 2}}
		require.NoError(t, g.apply(two))
		assert.Equal(t, 2, mostDown())

		began = time.Now()
		require.NoError(t, g.apply(providertest.With(two, props{"description": "no downtime"})))
		var steps []func() error
		for _, member := range g.members {
			steps = append(steps, func() error { _, err := member.TryDestroy(); return err })
		}
		require.NoError(t, g.Lab.Stack.Together(steps...))
		assert.Less(t, time.Since(began), bootTime)
		assert.Empty(t, g.Lab.List(t, "/pools", nil))
	})
}

func TestWithoutARolloutAllRestartTogether(t *testing.T) {
	inGroup(t, "VirtualMachine", 3, func(t *testing.T, g *group) {
		delete(g.base, "rollout")
		mostDown := g.start(nil)
		require.NoError(t, g.apply(g.needsRestart()))
		assert.Equal(t, 3, mostDown())
	})
}

func TestReplacementsRollThroughAGroup(t *testing.T) {
	inGroupsOfBothKinds(t, 3, func(t *testing.T, g *group) {
		mostDown := g.start(nil)
		for _, deleteFirst := range []bool{false, true} {
			var old []int
			for _, member := range g.members {
				member.ForceReplace, member.DeleteBeforeReplace = true, deleteFirst
				old = append(old, member.VMID())
			}
			require.NoError(t, g.apply(nil))
			assert.Equal(t, map[bool]int{false: 0, true: 1}[deleteFirst], mostDown())
			assert.Equal(t, map[string]int{"pve1": 1, "pve2": 1, "pve3": 1}, g.perNode())
			for i, member := range g.members {
				member.ForceReplace = false
				assert.True(t, deleteFirst || member.VMID() != old[i])
			}
			g.requireSettled(nil)
		}
	})
}

func TestFailedMemberStopsTheRolloutAndIsRepairedFirst(t *testing.T) {
	inGroup(t, "VirtualMachine", 4, func(t *testing.T, g *group) {
		mostDown := g.start(nil)
		g.Lab.Stack.OnMessage = providertest.Once(`waiting for the guest agent`, func() {
			g.Lab.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{NoAgent: true})
		})
		for range 2 {
			err := g.apply(g.needsRestart())
			require.ErrorContains(t, err, "counts as down until a run has repaired it")
			require.ErrorContains(t, err, "Done in this run: none")
			assert.Equal(t, []int{1, 1, 1}, g.boots()[:3])
		}

		g.Lab.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{})
		require.NoError(t, g.apply(g.needsRestart()))
		assert.Equal(t, 1, mostDown())
		g.requireSettled(g.needsRestart())
	})
}

// At --parallel 1 the engine may get to the member that is down only after the others.
func TestMemberThatIsDownIsRepairedWhenItComesLast(t *testing.T) {
	inGroup(t, "VirtualMachine", 3, func(t *testing.T, g *group) {
		mostDown := g.start(nil)
		killed, kill := context.WithCancel(t.Context())
		g.Lab.Stack.Context, g.Lab.Stack.OnMessage = killed, providertest.Once(`waiting for the guest agent`, kill)
		unrecorded := *g.members[2].Resource
		_, err := unrecorded.TryApply(g.programOf(2, g.needsRestart()))
		require.Error(t, err)
		g.Lab.Stack.Context = t.Context()

		inOrder := func() (err error) {
			g.Lab.Stack.Run(func() {
				for i := 0; i < len(g.members) && err == nil; i++ {
					_, err = g.members[i].TryApply(g.programOf(i, g.needsRestart()))
				}
			})
			return err
		}
		require.ErrorContains(t, inOrder(), "control-2 no longer counts as down, but control-0, control-1 had to be passed over")
		require.NoError(t, inOrder())
		assert.Equal(t, 1, mostDown())
		assert.Equal(t, "4", g.members[0].CurrentConfig()["cores"])
		g.requireSettled(g.needsRestart())
	})
}

func TestEveryFailedRequestOfARolloutTakesNoSecondGuestDown(t *testing.T) {
	t.Parallel()
	for _, kind := range []pvesim.FaultKind{pvesim.Respond, pvesim.ReplyLost, pvesim.TaskFails} {
		for _, path := range []string{"/pools", "*/status/shutdown", "*/status/start", "*/config", "*/snapshot", "*/snapshot/*", "*/agent/ping"} {
			t.Run(fmt.Sprint(kind, " ", path), func(t *testing.T) {
				inGroup(t, "VirtualMachine", 3, func(t *testing.T, g *group) {
					g.base["rollout"] = props{"group": "control", "snapshot": true}
					mostDown := g.start(nil)
					for skip := range 5 {
						change := props{"cpu": props{"cores": 2 + skip}}
						// The second fault meets what the first has left.
						for range 2 {
							g.Lab.Inject(pvesim.Fault{Kind: kind, Path: path, Skip: skip, Message: "broken"})
							_ = g.apply(change)
							g.Lab.ClearFaults()
						}
						require.NoError(t, g.apply(change))
						require.Equal(t, 1, mostDown())
						g.requireSettled(change)
					}
					for _, member := range g.members {
						assert.Equal(t, "6", member.CurrentConfig()["cores"])
						assert.Len(t, g.Lab.List(t, member.Path("/snapshot"), nil), 1, "only the present state")
					}
				})
			})
		}
	}
}

func TestSnapshotRollsBackAGuestThatDoesNotComeUp(t *testing.T) {
	inGroup(t, "VirtualMachine", 1, func(t *testing.T, g *group) {
		g.base["rollout"] = props{"group": "control", "snapshot": true}
		g.start(props{"cpu": props{"cores": 1}})
		member := g.members[0]
		g.Lab.WriteDisk(t, member.VMID(), "scsi0", "before")
		assert.Contains(t, member.Preview(g.programOf(0, g.needsRestart())).Warnings, "loses what it has written")

		breaks := providertest.Once(`waiting for the guest agent`, func() {
			g.Lab.WriteDisk(t, member.VMID(), "scsi0", "after")
			g.Lab.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{NoAgent: true})
		})
		mends := providertest.Once(`is rolled back`, func() { g.Lab.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{}) })
		g.Lab.Stack.OnMessage = func(message string) { breaks(message); mends(message) }
		require.ErrorContains(t, g.apply(g.needsRestart()), "control-0 is up")
		assert.Equal(t, "before", g.Lab.ReadDisk(t, member.VMID(), "scsi0"))
		assert.Equal(t, "1", member.CurrentConfig()["cores"])
		assert.Len(t, g.Lab.List(t, member.Path("/snapshot"), nil), 1)

		require.NoError(t, g.apply(g.needsRestart()))
		assert.Equal(t, "4", member.CurrentConfig()["cores"])
		g.requireSettled(g.needsRestart())
	})
}

func TestRolloutNeedsToSeeWhoIsDown(t *testing.T) {
	inGroup(t, "VirtualMachine", 2, func(t *testing.T, g *group) {
		g.start(nil)
		g.Lab.Stack.Config["apiToken"] = g.Lab.NewToken(t, pvesim.Grants{
			"/": {"VM.Audit", "VM.PowerMgmt", "VM.Config.CPU", "VM.GuestAgent.Audit", "Datastore.Audit", "Pool.Allocate"},
		})
		require.ErrorContains(t, g.apply(g.needsRestart()), "lacks Pool.Audit")
		assert.Equal(t, []int{1, 1}, g.boots())
	})
}

// breakAtTheWait makes every guest's agent fall silent once a member is waited for.
func (g *group) breakAtTheWait() (mend func()) {
	g.Lab.Stack.OnMessage = providertest.Once(`waiting for the guest agent`, func() {
		g.Lab.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{NoAgent: true})
	})
	return func() { g.Lab.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{}) }
}

func TestMemberThatIsDownStillCountsAfterARenaming(t *testing.T) {
	inGroup(t, "VirtualMachine", 3, func(t *testing.T, g *group) {
		g.start(nil)
		mend := g.breakAtTheWait()
		require.Error(t, g.apply(g.needsRestart()))

		for i, old := range g.members {
			renamed := g.Lab.VM("renamed-" + g.names[i])
			renamed.ID, renamed.Inputs, renamed.Outputs = old.ID, old.Inputs, old.Outputs
			g.members[i] = renamed
		}
		g.base["rollout"] = props{"group": "other"}
		require.Error(t, g.apply(g.needsRestart()))
		assert.Equal(t, []int{1, 1}, g.boots()[:2])

		mend()
		require.NoError(t, g.apply(g.needsRestart()))
		g.requireSettled(g.needsRestart())
	})
}

func TestMemberThatDropsItsRolloutNoLongerCounts(t *testing.T) {
	inGroup(t, "VirtualMachine", 1, func(t *testing.T, g *group) {
		g.start(nil)
		g.breakAtTheWait()
		require.Error(t, g.apply(g.needsRestart()))
		delete(g.base, "rollout")
		require.Error(t, g.apply(g.needsRestart()))
		assert.Empty(t, g.Lab.List(t, "/pools", nil))
	})
}
