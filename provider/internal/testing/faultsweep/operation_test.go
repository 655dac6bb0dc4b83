package faultsweep_test

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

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

func (o operation) isUpdate() bool { return o.from != nil && o.to != nil }

// trial is an operation under way in a lab of its own.
type trial struct {
	*lab
	operation
	resource *providertest.Resource
	// data is on the disks that must outlive the operation.
	data []pvesim.DataID
}

// inLab prepares a cluster for body, which calls begin before it runs the operation.
func (o operation) inLab(t *testing.T, withPassword bool, body func(*trial)) {
	onClock := onFakeClock
	if o.usesSockets {
		onClock = onRealClock
	}
	onClock(t, pvesim.Options{Version: o.version}, func(l *lab) {
		if withPassword || o.needsPassword {
			l.logInWithPassword()
		}
		if o.prepare != nil {
			o.prepare(l)
		}
		l.AwaitTasks()
		body(&trial{lab: l, operation: o, resource: l.Resource(o.resourceType, "web")})
	})
}

// begin brings the cluster to where the operation starts.
func (tr *trial) begin() {
	if tr.isUpdate() {
		tr.resource.Apply(tr.from)
		if tr.beforeUpdate != nil {
			tr.beforeUpdate(tr.lab, tr.resource)
		}
	}
	tr.data = tr.diskData()
	if tr.to == nil {
		tr.resource.Apply(tr.from)
	}
	tr.newProcess()
	tr.ClearRequests()
}

func (tr *trial) run() (err error) {
	if tr.to == nil {
		_, err = tr.resource.TryDestroy()
	} else {
		var result *providertest.Result
		result, err = tr.resource.TryApply(tr.to)
		tr.warnings = result.Warnings
	}
	return err
}

// baseline is how an operation goes when nothing fails.
type baseline struct {
	points     []point
	startsTask map[string]bool
	// The cluster without the resource, and after the operation.
	empty, after snapshot
	// verified holds the states that were found settled and were then destroyed cleanly.
	verified sync.Map
}

func (o operation) baseline(t *testing.T, withPassword bool) *baseline {
	b := &baseline{startsTask: map[string]bool{}}
	o.inLab(t, withPassword, func(tr *trial) {
		b.empty = tr.snapshot(o.touches)
		tr.begin()
		before, elsewhere := tr.snapshot(o.touches), tr.snapshot(everything&^o.touches)
		require.NoError(tr.T, tr.run())
		b.points, _ = tr.interceptor.seen()
		for _, request := range tr.Requests() {
			if request.Task != "" {
				b.startsTask[request.Method+" "+varying.ReplaceAllString(request.Path, "*")] = true
			}
		}
		b.after = tr.snapshot(o.touches)
		for _, fact := range o.shows {
			assert.Contains(tr.T, strings.Join(b.after.without(before), "\n"), fact)
		}
		require.NotEmpty(tr.T, b.after.differences(before), "the operation changes nothing that the sweep looks at")
		require.Empty(tr.T, tr.snapshot(everything&^o.touches).differences(elsewhere), "the scenario touches more than it says")
		tr.verify(b)
	})
	return b
}

// verify holds the cluster to the baseline's outcome, which rules out a second guest, a stray volume and a staged edit.
func (tr *trial) verify(want *baseline) {
	after := tr.snapshot(tr.touches)
	require.Empty(tr.T, after.differences(want.after), "the cluster does not match the program")
	if len(tr.data) > 0 {
		require.Subset(tr.T, tr.diskData(), tr.data, "the data of a disk is lost")
	}
	if tr.check != nil {
		tr.check(tr.lab, tr.resource)
	}
	if tr.to == nil {
		require.Empty(tr.T, after.differences(want.empty), "destroy did not restore the cluster")
		return
	}
	// Most cases end in the same state on the same cluster, so the rest is checked once for each state.
	state := tr.stateText(after)
	if _, verified := want.verified.Load(state); verified {
		return
	}
	tr.resource.RequireSettled(tr.to)
	if tr.isUpdate() && tr.afterUpdate != nil {
		tr.afterUpdate(tr.lab)
	}
	if tr.tookOver {
		// The destroy stops if an interface that it leaves is built on one that it would remove.
		if _, err := tr.resource.TryDestroy(); err != nil {
			require.ErrorContains(tr.T, err, "unable to find bridge port")
		}
		require.Empty(tr.T, tr.snapshot(tr.touches).differences(after), "destroy changed what the layout took over")
		return
	}
	tr.resource.Destroy()
	require.Empty(tr.T, tr.snapshot(tr.touches).differences(want.empty), "destroy did not restore the cluster")
	want.verified.Store(state, true)
}

var leasedAddress = regexp.MustCompile(`127\.1\.\d+\.\d+|fe80:[0-9a-f:]+`)

// stateText prints the resource's state, without the generated values that the cluster has too.
func (tr *trial) stateText(cluster snapshot) string {
	r := tr.resource
	text := fmt.Sprint(r.ID, r.Failed, r.Inputs, r.Outputs)
	for _, value := range cluster.generated {
		text = strings.ReplaceAll(text, value, "*")
	}
	return leasedAddress.ReplaceAllString(text, "*")
}
