package pvesim

import (
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// timedGetter returns a function that measures a request on the fake clock.
func timedGetter(t *testing.T, sim *Sim) func(path, token string) time.Duration {
	client := inMemoryClient(sim)
	t.Cleanup(func() { assert.NoError(t, sim.Close()) })
	return func(path, token string) time.Duration {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, sim.Endpoint()+"/api2/json"+path, nil)
		request.Header.Set("Authorization", "PVEAPIToken="+token)
		began := time.Now()
		if response, err := client.Do(request); assert.NoError(t, err) {
			_ = response.Body.Close()
		}
		return time.Since(began)
	}
}

func TestThreeSlowCallsStallOnlyTheirNode(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sim, err := newSim(Options{BootDelay: time.Hour})
		require.NoError(t, err)
		get := timedGetter(t, sim)
		sim.Do(t, "POST", "/nodes/pve1/qemu", Params{"vmid": 100, "agent": "1"})
		sim.Do(t, "POST", "/nodes/pve1/qemu/100/status/start", nil)

		var slow sync.WaitGroup
		for range 3 {
			assert.Zero(t, get("/nodes/pve1/version", sim.APIToken()))
			slow.Go(func() { get("/nodes/pve1/qemu/100/agent/network-get-interfaces", sim.APIToken()) })
			synctest.Wait()
		}
		assert.Zero(t, get("/nodes/pve2/version", sim.APIToken()))
		assert.Positive(t, get("/nodes/pve1/version", sim.APIToken()))
		slow.Wait()
	})
}

func TestLatencyAndTheDelayOfA401Apply(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sim, err := newSim(Options{Latency: 20 * time.Millisecond, AuthFailureDelay: 3 * time.Second})
		require.NoError(t, err)
		get := timedGetter(t, sim)
		assert.Equal(t, 20*time.Millisecond, get("/version", sim.APIToken()))
		assert.Equal(t, 3020*time.Millisecond, get("/version", "wrong"))
	})
}
