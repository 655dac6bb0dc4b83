package guest

import (
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// tracked is what the engine has shown this provider of the state and the program, in Check and Diff.
// It can lack any guest, so no guest's identity rests on it: it spares the user a stop, or tidies up.
type tracked struct {
	mu     sync.Mutex
	guests []trackedGuest
	pinned map[int]lifecycle.Tree
}

type trackedGuest struct {
	entry
	kind *Kind
	urn  resource.URN
}

func (j *Job) tracked() *tracked { return cluster.Local[tracked](j.Cluster) }

// track records a guest that the state has.
func (k *Kind) track(d *lifecycle.Diff, state Outputs) {
	connected, err := cluster.From(d.Context)
	if err != nil {
		return
	}
	t := cluster.Local[tracked](connected)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.guests = append(t.guests, trackedGuest{entry{state, d.Old}, k, d.URN})
}

// trackPinnedID records that the program declares a guest with this id.
func trackPinnedID(v *lifecycle.Validation, vmid int) {
	connected, err := cluster.From(v.Context)
	if err != nil {
		return
	}
	t := cluster.Local[tracked](connected)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pinned == nil {
		t.pinned = map[int]lifecycle.Tree{}
	}
	t.pinned[vmid] = v.Inputs
}

// declaredWith returns the inputs of the guest that the program pins to the id, or nil.
func (t *tracked) declaredWith(vmid int) lifecycle.Tree {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.pinned[vmid]
}

func (t *tracked) where(wanted func(trackedGuest) bool) (found []trackedGuest) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, g := range t.guests {
		if wanted(g) {
			found = append(found, g)
		}
	}
	return found
}

func (t *tracked) withID(kind *Kind, vmid int) []trackedGuest {
	return t.where(func(g trackedGuest) bool { return g.kind == kind && g.VMID == vmid })
}

// jobFor returns a job that can find a tracked guest of the job's own kind.
func (j *Job) jobFor(g trackedGuest) *Job {
	return &Job{
		Guest: &Guest{Kind: j.Kind, API: j.API, VMID: g.VMID, Node: g.CurrentNode}, Cluster: j.Cluster,
		Request: &lifecycle.Request{URN: g.urn, Inputs: g.inputs}, driver: j.driver, outputs: g.Outputs,
	}
}
