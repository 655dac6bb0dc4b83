package pve

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// addDisk is a write that does harm when repeated: each time it allocates another volume.
func addDisk() Call {
	return Call{
		Method: http.MethodPost, Path: "/nodes/pve1/qemu/100/config", Params: Params{"scsi1": "local-lvm:1"},
		Task: &TaskHint{Node: "pve1", Type: "qmconfig", ID: "100"},
	}
}

func withVM(t *testing.T, options pvesim.Options) *pvesim.Sim {
	sim := pvesim.Test(t, options)
	sim.Do(t, http.MethodPost, "/nodes/pve1/qemu", pvesim.Params{"vmid": 100})
	return sim
}

func volumes(t *testing.T, sim *pvesim.Sim) int {
	sim.AwaitTasks()
	return len(sim.List(t, "/nodes/pve1/storage/local-lvm/content", pvesim.Params{"vmid": 100}))
}

func TestWriteOfUnknownOutcomeHappensExactlyOnce(t *testing.T) {
	t.Parallel()
	for _, kind := range []pvesim.FaultKind{pvesim.Refused, pvesim.ReplyLost, pvesim.ProxyTimeout} {
		for _, byTask := range []bool{true, false} {
			t.Run(fmt.Sprint(kind, " by task: ", byTask), func(t *testing.T) {
				t.Parallel()
				sim := withVM(t, pvesim.Options{})
				sim.Inject(pvesim.Fault{Kind: kind, Method: http.MethodPost})
				call, accepted := addDisk(), false
				call.Accepted = func() { accepted = true }
				if !byTask {
					call.Task, call.Done = nil, func(context.Context) (bool, error) { return volumes(t, sim) > 0, nil }
				}
				require.NoError(t, connect(t, sim).Run(t.Context(), call))
				assert.Equal(t, 1, volumes(t, sim))
				assert.True(t, accepted)
			})
		}
	}
}

func TestWriteThatCannotBeLookedUpIsNotRepeated(t *testing.T) {
	t.Parallel()
	sim := withVM(t, pvesim.Options{})
	sim.Inject(pvesim.Fault{Kind: pvesim.ReplyLost, Method: http.MethodPost})
	call := addDisk()
	call.Task = nil
	err := connect(t, sim, func(o *Options) { o.FailoverEndpoints = []string{sim.NodeEndpoint("pve2")} }).Run(t.Context(), call)
	require.True(t, IsOutcomeUnknown(err), err)
	assert.ErrorContains(t, err, "may have taken effect")
	assert.Equal(t, 1, volumes(t, sim))
}

func TestOlderTaskIsNeverTakenForTheLostOne(t *testing.T) {
	t.Parallel()
	for _, sameClient := range []bool{true, false} {
		sim := withVM(t, pvesim.Options{})
		client, earlier := connect(t, sim), addDisk()
		earlier.Params = Params{"cores": 2}
		require.NoError(t, client.Run(t.Context(), earlier))
		if !sameClient {
			client = connect(t, sim)
		}
		sim.Inject(pvesim.Fault{Kind: pvesim.Refused, Method: http.MethodPost})
		require.NoError(t, client.Run(t.Context(), addDisk()))
		assert.Equal(t, 1, volumes(t, sim))
	}
}

// whenLost runs act after the answer was lost and before the client looks for the task.
func whenLost(t *testing.T, act func()) context.Context {
	ctx, said := listen(t.Context())
	said.onLine = func(line string) {
		if line == "status: write: the answer was lost; checking whether it took effect" {
			act()
		}
	}
	return ctx
}

func TestStrangersTaskIsNeverTakenForTheLostOne(t *testing.T) {
	t.Parallel()
	sim := withVM(t, pvesim.Options{})
	sim.Inject(pvesim.Fault{Kind: pvesim.Refused, Method: http.MethodPost})
	call := addDisk()
	call.What = "write"
	ctx := whenLost(t, func() { sim.Do(t, http.MethodPost, call.Path, pvesim.Params{"cores": 2}) })
	require.NoError(t, connect(t, sim).Run(ctx, call))
	assert.Equal(t, "2", sim.Get(t, call.Path, nil)["cores"])
	assert.Equal(t, 1, volumes(t, sim))
}

func TestCloneByAnotherStackWithTheSameTokenIsNotTakenForOurs(t *testing.T) {
	t.Parallel()
	for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		sim := pvesim.Test(t, pvesim.Options{Version: version})
		sim.Inject(pvesim.Fault{Kind: pvesim.Refused, Method: http.MethodPost})
		call := cloneVM(100)
		call.What, call.Done = "write", func(context.Context) (bool, error) { return exists(sim, 100), nil }
		ctx := whenLost(t, func() { assert.NoError(t, connect(t, sim).Run(t.Context(), cloneVM(200))) })
		require.NoError(t, connect(t, sim).Run(ctx, call))
		assert.True(t, exists(sim, 100) && exists(sim, 200))
	}
}

func TestClonesOfOneTemplateThatLoseTheirAnswersTogetherAllFinish(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{TaskDuration: 100 * time.Millisecond})
	sim.Inject(pvesim.Fault{Kind: pvesim.ReplyLost, Path: "*/clone", Count: 2})
	sim.Inject(pvesim.Fault{Kind: pvesim.Refused, Path: "*/clone", Count: 2})
	client := connect(t, sim)
	var group errgroup.Group
	for id := 100; id < 106; id++ {
		group.Go(func() error {
			call := cloneVM(id)
			call.Done = func(context.Context) (bool, error) { return exists(sim, id), nil }
			err := client.Run(t.Context(), call)
			assert.NotContains(t, sim.Get(t, Path("nodes", "pve1", "qemu", id, "config"), nil), "lock")
			return err
		})
	}
	require.NoError(t, group.Wait())
	assert.Len(t, sim.List(t, "/nodes/pve1/tasks", pvesim.Params{"typefilter": "qmclone"}), 6)
}

func TestLostTaskThatFailedIsReportedAsFailed(t *testing.T) {
	t.Parallel()
	sim := withVM(t, pvesim.Options{})
	sim.Do(t, http.MethodPost, "/nodes/pve1/qemu/100/status/start", nil)
	sim.Inject(pvesim.Fault{Kind: pvesim.ReplyLost, Method: http.MethodPost})
	err := connect(t, sim).Run(t.Context(), Call{
		Method: http.MethodPost, Path: "/nodes/pve1/qemu/100/status/start", Task: &TaskHint{Node: "pve1", Type: "qmstart", ID: "100"},
	})
	require.ErrorContains(t, err, "already running")
	assert.False(t, IsOutcomeUnknown(err))
}
