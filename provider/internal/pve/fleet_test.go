package pve

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func reserve(t *testing.T, client *Client, n int) map[int]bool {
	var mu sync.Mutex
	ids := map[int]bool{}
	var group errgroup.Group
	for range n {
		group.Go(func() error {
			id, _, err := client.ReserveID(t.Context())
			mu.Lock()
			defer mu.Unlock()
			ids[id] = true
			return err
		})
	}
	require.NoError(t, group.Wait())
	return ids
}

func TestSingleGuestGetsTheLowestFreeIDAgainOnceReleased(t *testing.T) {
	t.Parallel()
	client := connect(t, withVM(t, pvesim.Options{}))
	for range 2 {
		id, release, err := client.ReserveID(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 101, id)
		release()
	}
}

func TestReservedIDsAreDistinctAndTheLowestAreFreeEvenOfHiddenGuests(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Do(t, http.MethodPost, "/nodes/pve1/qemu", pvesim.Params{"vmid": 101})
	token := sim.NewToken(t, pvesim.Grants{"/storage": {"Datastore.Audit"}})
	ids := reserve(t, connect(t, sim, func(o *Options) { o.APIToken = token }), 64)
	assert.Len(t, ids, 64)
	assert.False(t, ids[101])
}

func TestIDThatIsWantedWhileTheDisksAreBeingListedGoesToNoGuest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := pvesim.Test(t, pvesim.Options{InMemory: true, Latency: time.Second})
		client := connect(t, sim, func(o *Options) { o.Transport = sim.Transport() })
		require.True(t, client.ids.pin(101))
		reserve, _ := client.ReserveAhead(t.Context())
		time.Sleep(1500 * time.Millisecond)
		kept, err := client.ReserveForVolumes(t.Context(), 100)
		require.NoError(t, err)
		assert.True(t, kept)
		id, _, err := reserve(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 102, id)
		time.Sleep(time.Minute)
	})
}

func TestReservedIDsStayInTheDatacentersRange(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Do(t, http.MethodPut, "/cluster/options", pvesim.Params{"next-id": "lower=500,upper=520"})
	client := connect(t, sim)
	for id := range reserve(t, client, 20) {
		assert.True(t, id >= 500 && id < 520, id)
	}
	_, _, err := client.ReserveID(t.Context())
	assert.ErrorContains(t, err, "none is free from 500 to 519")
}

func TestLoginThatMayNotReadTheRangeCountsUpFromItsStart(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Do(t, http.MethodPut, "/cluster/options", pvesim.Params{"next-id": "lower=5000,upper=5030"})
	sim.Do(t, http.MethodPost, "/nodes/pve1/qemu", pvesim.Params{"vmid": 5010})
	token := sim.NewToken(t, pvesim.Grants{"/storage": {"Datastore.Audit"}})
	ids := reserve(t, connect(t, sim, func(o *Options) { o.APIToken = token }), 20)
	assert.Len(t, ids, 20)
	for id := range ids {
		assert.True(t, id >= 5000 && id < 5030 && id != 5010, id)
	}
}

func TestClientLeavesTheLowestIDsAfterLosingOne(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	client := connect(t, sim)
	id, release, err := client.ReserveID(t.Context())
	require.NoError(t, err)
	sim.Do(t, http.MethodPost, "/nodes/pve2/qemu", pvesim.Params{"vmid": id})
	require.True(t, IsIDConflict(client.Run(t.Context(), createVM("pve1", id))))
	release()

	id, _, err = client.ReserveID(t.Context())
	require.NoError(t, err)
	assert.GreaterOrEqual(t, id, 100+blockSize)
}

func TestCloneOntoATakenIDIsAConflictOnAnyNode(t *testing.T) {
	t.Parallel()
	sim := withVM(t, pvesim.Options{})
	sim.Do(t, http.MethodPost, "/nodes/pve2/qemu", pvesim.Params{"vmid": 101})
	for _, id := range []int{100, 101} {
		err := connect(t, sim).Run(t.Context(), cloneVM(id))
		assert.True(t, IsIDConflict(err), err)
	}
}

func TestSixtyFourClonesSurviveAContendedStorageLock(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{LockTimeout: 100 * time.Millisecond,
		TaskDurations: map[string]time.Duration{"allocate": 10 * time.Millisecond}})
	client := connect(t, sim)
	var group errgroup.Group
	for id := 100; id < 164; id++ {
		group.Go(func() error {
			call := cloneVM(id)
			call.Params["storage"], call.Limits = "ceph", []Limit{NodeLimit("pve1"), StorageLimit("pve1", "ceph", true)}
			return client.Run(t.Context(), call)
		})
	}
	require.NoError(t, group.Wait())
	assert.Len(t, sim.List(t, "/nodes/pve1/qemu", nil), 65)
}

func TestStorageLimitAdmitsTenAtOnceAndHalvesOnceForABurstOfTimeouts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l limiter
		limit := []Limit{StorageLimit("pve1", "ceph", true)}
		admitted := make(chan []permit, 64)
		for range 64 {
			go func() {
				if permits, err := l.acquire(t.Context(), "clone", limit); err == nil {
					admitted <- permits
				}
			}()
		}
		synctest.Wait()
		require.Len(t, admitted, 12)
		for range 12 {
			l.release(<-admitted, &Error{Reason: "cfs-lock 'storage-ceph' error: got lock request timeout"})
		}
		synctest.Wait()
		assert.Len(t, admitted, 6)
	})
}

func TestExclusiveKeysCannotDeadlockOrLeakOnCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l limiter
		a, b := Exclusive("a"), Exclusive("b")
		held, err := l.acquire(t.Context(), "first", []Limit{b, b})
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = l.acquire(ctx, "second", []Limit{b, a})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		l.release(held, nil)

		var inside atomic.Int32
		var group sync.WaitGroup
		for _, limits := range [][]Limit{{a, b}, {b, a}, {a, b}, {b, a}} {
			group.Go(func() {
				passes, _ := l.acquire(t.Context(), "next", limits)
				assert.EqualValues(t, 1, inside.Add(1))
				time.Sleep(time.Second)
				inside.Add(-1)
				l.release(passes, nil)
			})
		}
		group.Wait()
	})
}

func TestSharedReadIsRememberedUntilAWrite(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	client := connect(t, sim)
	guests, err := client.Guests(t.Context())
	require.NoError(t, err)
	require.Len(t, guests, 1)
	assert.Equal(t, Guest{VMID: 9000, Type: "qemu", Node: "pve1", Name: "ubuntu-template", Status: "stopped",
		Tags: []string{"template"}, Template: true}, guests[0])

	require.NoError(t, client.Run(t.Context(), createVM("pve2", 100)))
	guests, err = client.Guests(t.Context())
	require.NoError(t, err)
	assert.Len(t, guests, 2)

	storages, err := client.Storages(t.Context())
	require.NoError(t, err)
	assert.True(t, storages[0].ID == "ceph" && storages[0].Shared && !storages[1].Shared, storages)
}

func TestMemoSharesReadsAndFreshNeverJoinsAnEarlierOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var memo Memo[int32]
		var reads atomic.Int32
		read := func(context.Context) (int32, error) {
			defer time.Sleep(time.Second)
			return reads.Add(1), nil
		}
		var group sync.WaitGroup
		expect := func(want int32, get func() (int32, error)) {
			for range 10 {
				group.Go(func() {
					got, _ := get()
					assert.Equal(t, want, got)
				})
			}
			synctest.Wait()
		}
		remembered := func() (int32, error) { return memo.Get(t.Context(), time.Minute, read) }
		expect(1, remembered)
		expect(2, func() (int32, error) { return memo.Fresh(t.Context(), read) })
		group.Wait()
		expect(2, remembered)
		time.Sleep(time.Minute)
		expect(3, remembered)
		memo.Forget()
		expect(4, remembered)
		group.Wait()
	})
}

func TestMemoOutlivesACancelledCallerAndAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var memo Memo[string]
		_, err := memo.Get(t.Context(), time.Hour, func(context.Context) (string, error) { panic("bug") })
		require.ErrorContains(t, err, "bug")

		read := func(ctx context.Context) (string, error) { return "value", sleep(ctx, time.Minute) }
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = memo.Get(ctx, time.Hour, read)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		value, err := memo.Get(t.Context(), time.Hour, read)
		require.NoError(t, err)
		assert.Equal(t, "value", value)
	})
}

func TestAwaitEndsOnSuccessPermanentErrorOrTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		await := func(last func() (bool, string, error)) error {
			polls := 0
			return Await(t.Context(), Wait{What: "an address", Advice: "Is the agent installed?", Timeout: time.Minute,
				Poll: func(context.Context) (bool, string, error) {
					if polls++; polls < 3 {
						return false, "", &Error{Status: statusHopRefused}
					}
					return last()
				}})
		}
		require.NoError(t, await(func() (bool, string, error) { return true, "", nil }))

		refused := errors.New("refused")
		require.ErrorIs(t, await(func() (bool, string, error) { return false, "", refused }), refused)

		err := await(func() (bool, string, error) { return false, "only lo", nil })
		assert.True(t, IsWaitTimeout(err))
		assert.EqualError(t, err, "timed out after 1m0s waiting for an address; last seen: only lo\nIs the agent installed?")
	})
}

func TestTimeoutNamesWhatTheLastWholePollSaw(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := Await(t.Context(), Wait{What: "a service", Timeout: time.Minute, Poll: func(ctx context.Context) (bool, string, error) {
			if err := sleep(ctx, 40*time.Second); err != nil {
				return false, err.Error(), nil
			}
			return false, "unknown certificate", nil
		}})
		assert.EqualError(t, err, "timed out after 1m0s waiting for a service; last seen: unknown certificate")
	})
}

func TestLongWaitEndsOnceNobodyAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		err := Await(t.Context(), Wait{What: "a migration", Timeout: 12 * time.Hour, Poll: func(context.Context) (bool, string, error) {
			if time.Since(began) < time.Hour {
				return false, "copying", nil
			}
			return false, "", &Error{Status: statusHopRefused, Reason: "no route to host"}
		}})
		require.ErrorContains(t, err, "no route to host")
		assert.InDelta(t, 65, time.Since(began).Minutes(), 0.1)
	})
}
