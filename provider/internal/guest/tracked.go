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
	// declared holds the program's guests.
	declared map[resource.URN]*declaration
}

type declaration struct {
	inputs lifecycle.Tree
	// existed is true if the state has the guest, and created once this provider has begun to create it.
	existed, created bool
	// failed is true once this provider has failed to create or update it.
	failed bool
}

type trackedGuest struct {
	entry
	kind *Kind
	urn  resource.URN
	// predecessors are the guests that this one, which is unfinished, was to replace.
	predecessors lifecycle.Tree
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
	t.guests = append(t.guests, trackedGuest{entry{state, d.Old}, k, d.URN, d.Memory.Sub(predecessorsKey)})
}

// trackDeclaration records that the program declares a guest.
func trackDeclaration(v *lifecycle.Validation) {
	connected, err := cluster.From(v.Context)
	if err != nil {
		return
	}
	t := cluster.Local[tracked](connected)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pinned == nil {
		t.pinned, t.declared = map[int]lifecycle.Tree{}, map[resource.URN]*declaration{}
	}
	if vmid, known := v.Inputs.Get("vmId").(float64); known {
		t.pinned[int(vmid)] = v.Inputs
		connected.API.AvoidID(int(vmid))
	}
	urn := lifecycle.Current(v.Context).URN
	earlier := t.declared[urn]
	t.declared[urn] = &declaration{inputs: v.Inputs, existed: v.Exists() || earlier != nil && earlier.existed}
}

// noteCreate reports whether the guest that is being created replaces another.
func (t *tracked) noteCreate(urn resource.URN) (replaces bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	d := t.declared[urn]
	if d != nil {
		d.created = true
	}
	return d != nil && d.existed
}

func (t *tracked) noteFailure(urn resource.URN) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if d := t.declared[urn]; d != nil {
		d.failed = true
	}
}

func (t *tracked) hasFailed(urn resource.URN) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.declared[urn] != nil && t.declared[urn].failed
}

// declaration gives what the program declares for a guest that is being deleted, or nil, and whether its replacement exists already.
func (t *tracked) declaration(urn resource.URN, old Outputs) (inputs lifecycle.Tree, hasReplacement bool) {
	others := t.where(func(g trackedGuest) bool {
		return g.urn == urn && (g.VMID != old.VMID || g.Fingerprint != old.Fingerprint)
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	d := t.declared[urn]
	if d == nil {
		return nil, false
	}
	return d.inputs, d.created || len(others) > 0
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
