package pve

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// runBare sends a call and asks about its task every 50 ms, with no limits, retries or progress.
func (c *Client) runBare(ctx context.Context, call Call) error {
	rep, err := c.send(ctx, request{method: call.Method, path: call.Path, params: call.Params})
	task, running := taskOf(rep)
	for err == nil && running {
		var exit string
		if exit, err = c.taskExit(ctx, task); exit != "" {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}

// BenchmarkCloneAndConfigure compares Run with a bare loop, on short tasks with 20 ms of latency and 64 callers.
func BenchmarkCloneAndConfigure(b *testing.B) {
	for _, guests := range []int{1, 10, 100} {
		b.Run(fmt.Sprint(guests), func(b *testing.B) {
			var ours, bare time.Duration
			var ourRequests, bareRequests int
			for b.Loop() {
				took, requests := deploy(b, guests, (*Client).Run)
				ours, ourRequests = ours+took, ourRequests+requests
				took, requests = deploy(b, guests, (*Client).runBare)
				bare, bareRequests = bare+took, bareRequests+requests
			}
			b.ReportMetric(float64(ours)/float64(bare), "time/bare")
			b.ReportMetric(float64(ourRequests)/float64(bareRequests), "requests/bare")
		})
	}
}

func deploy(b *testing.B, guests int, run func(*Client, context.Context, Call) error) (took time.Duration, requests int) {
	sim := pvesim.Test(b, pvesim.Options{
		Latency: 20 * time.Millisecond, TaskDuration: 100 * time.Millisecond,
		TaskDurations: map[string]time.Duration{"qmclone": 500 * time.Millisecond},
	})
	client := connect(b, sim)
	var group errgroup.Group
	group.SetLimit(64)
	began := time.Now()
	for id := 100; id < 100+guests; id++ {
		group.Go(func() error {
			clone := cloneVM(id)
			clone.Done = func(context.Context) (bool, error) { return exists(sim, id), nil }
			clone.Limits = []Limit{NodeLimit("pve1"), StorageLimit("pve1", "local-lvm", false)}
			if err := run(client, b.Context(), clone); err != nil {
				return err
			}
			path := Path("nodes", "pve1", "qemu", id, "config")
			return run(client, b.Context(), Call{Method: http.MethodPost, Path: path, Params: Params{"cores": 2}})
		})
	}
	require.NoError(b, group.Wait())
	return time.Since(began), len(sim.Requests())
}
