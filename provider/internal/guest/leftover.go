package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// readIfMarked reads the guest with the job's id into the job, if its unrecorded mark is one that wanted accepts.
func (j *Job) readIfMarked(ctx context.Context, mayHaveMoved bool, wanted func(unrecordedMark) bool) (bool, error) {
	probe := *j.Guest
	err := probe.ReadConfig(ctx)
	if pve.IsNotFound(err) && mayHaveMoved {
		err = probe.locate(ctx, probe.ReadConfig)
	}
	if err == nil && probe.isBeingCreated() {
		err = probe.awaitCreated(ctx)
	}
	if pve.IsNotFound(err) || pve.IsForbidden(err) || errors.Is(err, errGone) || errors.Is(err, errAbandonedCreate) {
		return false, nil
	}
	if err != nil || !wanted(probe.marks.unrecorded) {
		return false, err
	}
	*j.Guest = probe
	return true, nil
}

// findLeftover returns a guest that a killed run began for this resource, or nil.
func (j *Job) findLeftover(ctx context.Context, c *creation) (*Guest, error) {
	guests, err := j.nearbyGuests(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, listed := range guests {
		if !j.mayBeLeftover(ctx, c, listed) {
			continue
		}
		candidate := *j
		candidate.Guest = &Guest{Kind: j.Kind, API: j.API, VMID: listed.VMID, Node: listed.Node}
		own, err := candidate.readIfMarked(ctx, true, func(mark unrecordedMark) bool { return mark.owner == candidate.ownerHash() })
		if err != nil {
			return nil, err
		}
		if own && !candidate.isTrackedElsewhere() {
			return candidate.Guest, nil
		}
	}
	return nil, nil
}

// nearbyGuests lists the guests of the nodes where a leftover can be.
func (j *Job) nearbyGuests(ctx context.Context, c *creation) ([]Summary, error) {
	inCluster, err := j.shared().firstGuests.Get(ctx, createTimeout, j.API.Guests)
	if err != nil {
		return nil, err
	}
	nodes, err := j.leftoverNodes(ctx, c, inCluster)
	if err != nil {
		return nil, err
	}
	var guests []Summary
	listed, answered := map[int]bool{}, map[string]bool{}
	for _, node := range nodes {
		onNode, err := j.firstListing(ctx, node)
		if pve.IsUnreachable(err) && node != c.node && node != c.home && !j.Request.Inputs.Has("ha") {
			continue
		}
		if err != nil {
			return nil, err
		}
		guests, answered[node] = append(guests, onNode...), true
		for _, g := range onNode {
			listed[g.VMID] = true
		}
	}
	// A guest that migrated between the reads of two nodes is in neither list.
	for _, g := range inCluster {
		if g.Type == j.Type() && answered[g.Node] && !listed[g.VMID] {
			guests = append(guests, Summary{VMID: g.VMID, Node: g.Node, Name: cmp.Or(g.Name, c.name)})
		}
	}
	return guests, nil
}

// adopt continues with a leftover. It leaves the job's VMID at zero if it fails, so that the next run tries again.
//
// The kill may have come after the engine recorded the guest, and this create may be its forced replacement.
// A new id makes sure that the old entry's Delete leaves the guest alone, whenever it runs.
func (j *Job) adopt(ctx context.Context, c *creation, leftover *Guest) error {
	if stack := leftover.marks.unrecorded.stack; stack != "" && stack != j.stackHash() {
		urn := j.Request.URN
		return fmt.Errorf("%s on %s is marked as being created for a resource of this name, but through another provider: either in another "+
			"stack of the same name, or by an interrupted run before the provider changed. If it is this stack's, remove it, "+
			"or run `pulumi import %s %s %d`. If not, refresh the other stack once its run has ended",
			leftover, leftover.Node, urn.Type(), urn.Name(), leftover.VMID)
	}
	if difference := j.differenceFrom(leftover); difference != "" {
		return fmt.Errorf("an interrupted run began %s on %s for this resource, %s. To keep it, declare it as it was then. "+
			"To start afresh, remove it with `%s destroy %d` on that node; if the state has it, run `pulumi up --refresh` without --replace first",
			leftover, leftover.Node, difference, j.pick("qm", "pct"), leftover.VMID)
	}
	*j.Guest = *leftover
	adopted := marks{unrecorded: j.marks.unrecorded, id: newNonce()}
	err := j.writeMarks(ctx, adopted)
	if err == nil {
		err = j.readAll(ctx)
	}
	if err == nil && j.marks != adopted {
		err = fmt.Errorf("the notes of %s changed while it was being picked up; is another run of this stack under way?", j)
	}
	if err != nil {
		j.VMID = 0
		return err
	}
	j.outputs.Fingerprint = fingerprint{nonce: adopted.id}.String()
	j.resumeBootOrder(c)
	pve.Report(ctx).Info(fmt.Sprintf("continuing with %s, which an interrupted run began", j))
	j.shared().unmarkTracked.at(j.Kind).Do(func() { lifecycle.AtShutdown(ctx, j.unmarkTracked) })
	return nil
}

// differenceFrom says why a leftover cannot become the declared guest, or is "".
func (j *Job) differenceFrom(leftover *Guest) string {
	mark, pinned := leftover.marks.unrecorded, j.number("vmId")
	switch {
	case pinned != 0 && pinned != leftover.VMID:
		return "with another vmId"
	case leftover.isTemplate() && j.Request.Inputs.Get("template") != true:
		return "as a template"
	case mark.origin != "" && mark.origin != j.originHash(mark.nonce):
		return "with other values of what is used at creation only (" + strings.Join(j.CreationOnly, ", ") + j.pick("", ", unprivileged") + ")"
	}
	return ""
}

// unmarkTracked removes the marks that a killed run left on the guests which it did record.
func (j *Job) unmarkTracked(ctx context.Context) error {
	guests := j.tracked().where(func(g trackedGuest) bool { return g.kind == j.Kind })
	errs := make([]error, len(guests))
	var all sync.WaitGroup
	for i, g := range guests {
		all.Go(func() {
			defer pve.Recover(&errs[i])
			other := j.jobFor(g)
			if parseFingerprint(g.Fingerprint).config != "" && other.find(ctx, other.ReadConfig) == nil {
				errs[i] = other.unmark(ctx)
			}
		})
	}
	all.Wait()
	return errors.Join(errs...)
}

// leftoverNodes lists where a leftover can be: where it was to go, and wherever a guest may have its name or id.
// HA may have taken it anywhere.
func (j *Job) leftoverNodes(ctx context.Context, c *creation, guests []pve.Guest) ([]string, error) {
	names := slices.Compact([]string{c.node, c.home})
	var others []string
	for _, g := range guests {
		// A new guest has no name in this listing for some seconds.
		similar := g.Name == "" || j.Request.AutoName != "" || j.isOwnName(c, g.Name) ||
			g.VMID == j.number("vmId") || j.Request.Inputs.Has("ha")
		if similar && g.Type == j.Type() && !slices.Contains(names, g.Node) {
			others = append(others, g.Node)
		}
	}
	if len(others) == 0 {
		return names, nil
	}
	nodes, err := j.API.Nodes(ctx)
	for _, node := range nodes {
		if node.Online && slices.Contains(others, node.Name) {
			names = append(names, node.Name)
		}
	}
	return names, err
}

// isOwnName also accepts the name that the guest had if the program declared none then.
func (j *Job) isOwnName(c *creation, name string) bool {
	return name == c.name || name == c.defaultName
}

// resumeBootOrder schedules a repair of the boot order. Proxmox appends new CD drives to it, and the
// killed run may not have undone that.
func (j *Job) resumeBootOrder(c *creation) {
	planned := c.config()["boot"]
	if strings.HasPrefix(j.Live["boot"], planned+";") {
		j.Request.AddPending(pendingRestore + "boot=" + planned)
	}
}

func (j *Job) mayBeLeftover(ctx context.Context, c *creation, listed Summary) bool {
	if listed.VMID == j.number("vmId") {
		return true
	}
	if listed.lock != "clone" && listed.lock != "create" {
		// A proposed name may be random, and then differs from run to run.
		return j.isOwnName(c, listed.Name) || j.Request.AutoName != "" && j.mayHaveOwnMark(ctx, listed)
	}
	// A guest that is being made has no name yet. It is worth waiting for only while this login
	// runs the kind of task that would make ours.
	hint := j.createTask(c, listed.VMID)
	tasks, err := j.activeTasks(ctx, hint.Node, hint.Type)
	if err != nil || slices.ContainsFunc(tasks, func(task pve.UPID) bool { return task.ID == hint.ID && task.User == j.API.Identity() }) {
		return true
	}
	// The task may have ended since the listing.
	probe := Guest{Kind: j.Kind, API: j.API, VMID: listed.VMID, Node: listed.Node}
	return probe.ReadConfig(ctx) != nil || probe.marks.isUnrecorded()
}

// warnOfLeftovers names a guest that a killed replacement began beside the job's own. No create follows that would find it.
func (j *Job) warnOfLeftovers(ctx context.Context) {
	guests, _ := j.nodeQuery(j.API, j.Node, refreshAge).Get(ctx, j.API)
	name := j.Name()
	for _, listed := range guests {
		if listed.Name != name || listed.VMID == j.VMID {
			continue
		}
		if mark, _ := j.markOf(ctx, listed); mark.owner == j.ownerHashFor(listed.VMID) && mark.stack == j.stackHash() {
			pve.Report(ctx).Warn(fmt.Sprintf("an interrupted run began %s %d as a replacement of %s. Unless the state has it, "+
				"`pulumi up --replace %s` continues with it, or `%s destroy %[2]d` on %[6]s removes it",
				j.Noun, listed.VMID, j, j.Request.URN.Quote(), j.pick("qm", "pct"), listed.Node))
		}
	}
}

// markOf reads each guest once, however many resources ask.
func (j *Job) markOf(ctx context.Context, listed Summary) (unrecordedMark, error) {
	probe := Guest{Kind: j.Kind, API: j.API, VMID: listed.VMID, Node: listed.Node}
	return j.shared().unrecorded.at(listed.VMID).Get(ctx, createTimeout, func(ctx context.Context) (unrecordedMark, error) {
		err := probe.ReadConfig(ctx)
		return probe.marks.unrecorded, err
	})
}

func (j *Job) mayHaveOwnMark(ctx context.Context, listed Summary) bool {
	mark, err := j.markOf(ctx, listed)
	return err != nil || mark.owner == j.ownerHashFor(listed.VMID)
}
