package faultsweep_test

import (
	"fmt"
	"net/http"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// promptly bounds how long a call takes to return after Ctrl-C.
const promptly = 5 * time.Second

func TestMain(m *testing.M) {
	// Thousands of short-lived clusters on a small heap would spend a quarter of the time collecting.
	debug.SetGCPercent(1000)
	m.Run()
}

var cases atomic.Int64

func TestEveryFailedRequestIsMadeGoodByTheNextRun(t *testing.T) {
	t.Parallel()
	t.Cleanup(func() { t.Logf("%d cases", cases.Load()) })
	for _, s := range scenarios() {
		for _, o := range s.operations() {
			t.Run(s.name+"/"+o.name, func(t *testing.T) {
				t.Parallel()
				withToken, withPassword := o.baseline(t, false), o.baseline(t, true)
				var running sync.WaitGroup
				for _, f := range slices.Concat(faults, s.moreFaults) {
					want := withToken
					if f.withPassword {
						want = withPassword
					}
					o.start(&running, func() { o.sweep(t, f, want) })
				}
				running.Wait()
			})
		}
	}
}

// start overlaps the cases that run on the real clock, as they mostly wait.
func (o operation) start(running *sync.WaitGroup, work func()) {
	if o.usesSockets {
		running.Go(work)
	} else {
		work()
	}
}

// sweep tries a fault on each request of the operation in turn.
func (o operation) sweep(t *testing.T, f fault, want *baseline) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, at := range want.points {
		if !o.applies(f, at, want) {
			continue
		}
		o.start(&running, func() {
			name := fmt.Sprintf("%s %s#%d", f.name, strings.ReplaceAll(at.request, "/", "."), at.nth)
			refreshable := true
			t.Run(name+",refresh=false", func(t *testing.T) { refreshable = o.runWithFault(t, want, at, f, false) })
			if refreshable {
				t.Run(name+",refresh=true", func(t *testing.T) { o.runWithFault(t, want, at, f, true) })
			}
		})
	}
}

func (o operation) applies(f fault, at point, want *baseline) bool {
	switch {
	case f.writesOnly && at.isRead(), f.tasksOnly && !want.startsTask[at.request]:
		return false
	case f.riddenOut && at.isRead() && at.nth > 1:
		// The client repeats a read by itself, so once for each path is enough.
		return false
	case f.beforeHandler:
		// The client sends such a request again as it is, whatever it is, so one read and one write are enough.
		return at == want.points[slices.IndexFunc(want.points, func(p point) bool { return p.isRead() == at.isRead() })]
	case f.firstWriteOnly:
		return at == want.points[slices.IndexFunc(want.points, func(p point) bool { return !p.isRead() })]
	case f.guestCreatesOnly:
		return o.from == nil && o.isGuest()
	}
	return true
}

// runWithFault runs the operation with one request failing, and again if that run failed.
// It reports whether there was a state to refresh between the two runs.
func (o operation) runWithFault(t *testing.T, want *baseline, at point, f fault, refresh bool) (refreshable bool) {
	cases.Add(1)
	o.inLab(t, f.withPassword, func(tr *trial) {
		tr.begin()
		recorded := *tr.resource
		saved := false
		tr.Stack.OnShutdown = func() {
			_, hitAt := tr.interceptor.seen()
			saved = hitAt.IsZero()
		}
		err := tr.firstRun(at, f)
		tr.Stack.OnShutdown = nil
		tr.ClearFaults()
		tr.SetNodeDown("pve1", false)
		tr.newProcess()
		if f.losesState && !saved {
			*tr.resource = recorded
		}
		// An outage that begins with the last request of a create that succeeds lasts through its shutdown.
		isOutage := f.lasting && !f.interrupts && !f.losesState
		saved = saved || err == nil && isOutage && o.from == nil
		// A fault at shutdown comes after the state was saved. It may leave a mark, which goes with a refresh.
		if err != nil || f.losesState || saved && !f.riddenOut {
			refreshable = tr.resource.ID != "" && !saved
			tr.secondRun(f, refresh || saved)
		}
		tr.verify(want)
	})
	return refreshable
}

func (tr *trial) firstRun(at point, f fault) error {
	// A copy, so that a request that outlives this run does not reach the next run's interceptor.
	first := *tr.lab
	tr.interceptor.target = at
	tr.interceptor.onTarget = func(r *http.Request) (*http.Response, error) { return f.send(&first, r) }
	err := tr.run()
	points, hitAt := tr.interceptor.seen()
	tr.T.Logf("requests: %v\nfirst run: %v", points, err)
	// On the real clock, the number of polls of a task varies.
	if !tr.realClock {
		require.False(tr.T, hitAt.IsZero(), "the run never made the request")
		require.False(tr.T, f.interrupts && time.Since(hitAt) > promptly, "returned %s after Ctrl-C", time.Since(hitAt))
	}
	if f.riddenOut {
		require.NoError(tr.T, err, "the fault was not ridden out")
	}
	if !f.lasting {
		require.False(tr.T, tr.HasStagedNetwork("pve1"), "the run left network edits staged")
	}
	return err
}

var importAdvice = regexp.MustCompile(`already (?:exists|has settings).*(?:pulumi import \S+ <name> '|import it with the id "?)([^\s'";]+)`)

func (tr *trial) secondRun(f fault, refresh bool) {
	defer func() {
		points, _ := tr.interceptor.seen()
		tr.T.Logf("then: %v", points)
	}()
	if refresh {
		tr.resource.Refresh()
	}
	err := tr.run()
	// An object without a mark cannot be told from somebody else's, so the run stops and names it.
	if err != nil && f.losesState && tr.from == nil && !tr.isGuest() {
		advice := importAdvice.FindStringSubmatch(err.Error())
		require.NotNil(tr.T, advice, "the next run stops and advises no import: %v", err)
		tr.resource.Import(advice[1])
		tr.imported = true
		err = tr.run()
	}
	require.NoError(tr.T, err, "the next run")
	tr.tookOver = f.losesState && strings.Contains(tr.warnings, "a destroy leaves it as it is now")
}
