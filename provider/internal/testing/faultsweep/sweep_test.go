package faultsweep_test

import (
	"fmt"
	"net/http"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// promptly bounds how long a call takes to return after Ctrl-C.
const promptly = 5 * time.Second

// operation is one run: it takes a resource from one program to another. A nil program has no resource.
type operation struct {
	*scenario
	name     string
	from, to props
	shows    []string
}

func (s *scenario) operations() []operation {
	all := []operation{{s, "create", nil, s.program, s.shows}}
	for _, u := range s.updates {
		all = append(all, operation{s, u.name, s.program, with(s.program, u.changes), u.shows})
	}
	return append(all, operation{s, "delete", s.program, nil, nil})
}

// trial is an operation under way in a lab of its own.
type trial struct {
	*lab
	operation
	resource *providertest.Resource
	// data is on the disks that must outlive the operation.
	data []pvesim.DataID
}

// try prepares a cluster for body, which calls begin before it runs the operation.
func (o operation) try(t *testing.T, withPassword bool, body func(*trial)) {
	inLab := func(l *lab) {
		if withPassword || o.needsPassword {
			l.logInWithPassword()
		}
		if o.prepare != nil {
			o.prepare(l)
		}
		l.AwaitTasks()
		body(&trial{lab: l, operation: o, resource: l.stack.Resource(o.resourceType, "web"), data: l.disks()})
	}
	if options := (pvesim.Options{Version: o.version}); o.usesSockets {
		l := newLab(t, options)
		l.realClock = true
		inLab(l)
	} else {
		onFakeClock(t, options, inLab)
	}
}

func (tr *trial) begin() {
	if tr.from != nil {
		tr.resource.Apply(tr.from)
	}
	if tr.from != nil && tr.to != nil {
		tr.data = tr.disks()
	}
	tr.rewire()
	tr.ClearRequests()
}

func (tr *trial) run() (err error) {
	if tr.to == nil {
		_, err = tr.resource.TryDestroy()
	} else {
		_, err = tr.resource.TryApply(tr.to)
	}
	return err
}

// rehearsal is how an operation goes when nothing fails.
type rehearsal struct {
	points     []point
	startsTask map[string]bool
	// The cluster without the resource, and after the operation.
	empty, after picture
	// proven holds the states that have been found settled and destroyed cleanly.
	proven sync.Map
}

func (o operation) rehearse(t *testing.T, withPassword bool) *rehearsal {
	r := &rehearsal{startsTask: map[string]bool{}}
	o.try(t, withPassword, func(tr *trial) {
		r.empty = tr.picture()
		tr.begin()
		before := tr.picture()
		require.NoError(tr.t, tr.run())
		r.points, _ = tr.wire.seen()
		for _, request := range tr.Requests() {
			if request.Task != "" {
				r.startsTask[request.Method+" "+varying.ReplaceAllString(request.Path, "*")] = true
			}
		}
		r.after = tr.picture()
		for _, fact := range o.shows {
			assert.Contains(tr.t, strings.Join(r.after.beyond(before), "\n"), fact)
		}
		require.NotEmpty(tr.t, r.after.differences(before), "the operation changes nothing that the sweep looks at")
		tr.verify(r)
	})
	return r
}

// verify holds the cluster to the rehearsal's outcome, which rules out a second guest, a stray volume and a staged edit.
func (tr *trial) verify(want *rehearsal) {
	t, after := tr.t, tr.picture()
	require.Empty(t, after.differences(want.after), "the cluster does not match the program")
	require.Subset(t, tr.disks(), tr.data, "the data of a disk is lost")
	if tr.works != nil && tr.to != nil {
		tr.works(tr.lab, tr.resource)
	}
	// The same state on the same cluster has the same future, and most cases end in one.
	state := tr.stateIn(after)
	if _, proven := want.proven.Load(state); proven {
		return
	}
	if tr.to != nil {
		tr.resource.RequireSettled(tr.to)
		tr.resource.Destroy()
	}
	require.Empty(t, tr.picture().differences(want.empty), "destroy did not restore the cluster")
	want.proven.Store(state, true)
}

// stateIn prints the resource's state, less the generated values that the cluster has too.
func (tr *trial) stateIn(cluster picture) string {
	r := tr.resource
	text := fmt.Sprint(r.ID, r.Failed, r.Inputs, r.Outputs)
	for _, value := range cluster.generated {
		text = strings.ReplaceAll(text, value, "*")
	}
	return lease.ReplaceAllString(text, "*")
}

var lease = regexp.MustCompile(`127\.1\.\d+\.\d+|fe80:[0-9a-f:]+`)

// suffer runs the operation into trouble, and again if it failed. It reports whether there was a state to refresh in between.
func (o operation) suffer(t *testing.T, want *rehearsal, at point, w way, refresh bool) (refreshable bool) {
	o.try(t, w.withPassword, func(tr *trial) {
		tr.begin()
		t, recorded := tr.t, *tr.resource
		tr.wire.target = at
		troubled := *tr.lab
		tr.wire.trouble = func(r *http.Request) (*http.Response, error) { return w.trouble(&troubled, r) }
		err := tr.run()
		points, struckAt := tr.wire.seen()
		t.Logf("requests: %v\nfirst run: %v", points, err)
		// On the real clock, the number of looks at a task varies.
		if !o.usesSockets {
			require.False(t, struckAt.IsZero(), "the run never made the request")
			require.False(t, w.interrupts && time.Since(struckAt) > promptly, "returned %s after Ctrl-C", time.Since(struckAt))
		}
		require.False(t, w.absorbed && err != nil, "a passing fault failed the run")
		tr.ClearFaults()
		tr.SetNodeDown("pve1", false)
		tr.rewire()
		if w.forgets {
			*tr.resource = recorded
		}
		if err != nil || w.forgets {
			refreshable = tr.resource.ID != ""
			defer func() { t.Logf("then: %v", tr.wire.points) }()
			if refresh {
				tr.resource.Refresh()
			}
			require.NoError(t, tr.run(), "the next run")
			if w.forgets && refresh {
				tr.restartIfPending()
			}
		}
		tr.verify(want)
	})
	return refreshable
}

// restartIfPending does what the user must after a kill between a write and its restart. A refresh takes that
// change as made, so only the output pendingChanges tells of it.
func (tr *trial) restartIfPending() {
	if pending, _ := tr.resource.Outputs.Get("pendingChanges").([]any); tr.to == nil || len(pending) == 0 {
		return
	}
	guest := tr.guests()[0]
	for _, verb := range []string{"stop", "start"} {
		tr.Do(tr.t, http.MethodPost, "/nodes/"+guest["node"]+"/"+guest["id"]+"/status/"+verb, nil)
	}
	tr.resource.Refresh()
}

func (o operation) meets(want *rehearsal, at point, w way) bool {
	switch {
	case w.writesOnly && at.isRead(), w.tasksOnly && !want.startsTask[at.request]:
		return false
	case w.forgets && o.from == nil && o.isGuest():
		// The last request takes off the mark by which the next run knows the guest.
		return at != want.points[len(want.points)-1]
	case w.guestsOnly:
		return false
	}
	// Nothing else that a killed run made can be told from a stranger's; a NetworkLayout's update makes interfaces too.
	return !w.forgets || o.from != nil && (o.to == nil || o.resourceType != "NetworkLayout")
}

func TestMain(m *testing.M) {
	// Thousands of short-lived clusters on a small heap would spend a quarter of the time collecting.
	debug.SetGCPercent(1000)
	m.Run()
}

var cases atomic.Int64

func (o operation) sweep(t *testing.T, w way, want *rehearsal) {
	var overlapping sync.WaitGroup
	defer overlapping.Wait()
	for _, at := range want.points {
		if !o.meets(want, at, w) {
			continue
		}
		both := func() {
			name := fmt.Sprintf("%s%s#%d", w.name, strings.ReplaceAll(" "+at.request, "/", "."), at.nth)
			for _, refresh := range []bool{false, true} {
				again := true
				t.Run(fmt.Sprintf("%s,refresh=%t", name, refresh), func(t *testing.T) {
					cases.Add(1)
					again = o.suffer(t, want, at, w, refresh)
				})
				if !again {
					return
				}
			}
		}
		if o.usesSockets {
			overlapping.Go(both)
		} else {
			both()
		}
	}
}

func TestEveryFailedRequestIsMadeGoodByTheNextRun(t *testing.T) {
	t.Parallel()
	t.Cleanup(func() { t.Logf("%d cases", cases.Load()) })
	for _, s := range scenarios() {
		for _, o := range s.operations() {
			t.Run(s.name+"/"+o.name, func(t *testing.T) {
				t.Parallel()
				want := map[bool]*rehearsal{false: o.rehearse(t, false), true: o.rehearse(t, true)}
				var overlapping sync.WaitGroup
				for _, w := range ways {
					if o.usesSockets {
						overlapping.Go(func() { o.sweep(t, w, want[w.withPassword]) })
					} else {
						o.sweep(t, w, want[w.withPassword])
					}
				}
				overlapping.Wait()
			})
		}
	}
}
