package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	idAttempts = 25
	// cleanupTimeout limits the requests that follow a failed or cancelled call.
	cleanupTimeout = 3 * time.Second
)

// creation says how and where a guest is created.
type creation struct {
	// defaultName is what the guest is called if the program declares no name.
	name, defaultName string
	// node is where the guest is created, and home where it ends up. They differ when Proxmox cannot clone across nodes.
	node, home string
	source     *Guest
	// restore is set if source stands for a backup.
	restore *restoration
	// plan is worked out before the guest exists, against its source or nothing.
	plan *planner.Plan
}

// config is what the guest will have.
func (c *creation) config() Config {
	if c.source == nil {
		return c.plan.Result(Config{})
	}
	return c.plan.Result(c.source.Live)
}

// Create creates an unconfigured guest and converges it. Once the guest exists, an error is partial.
func (k *Kind) Create(ctx context.Context, driver Driver, preview bool) (Result, error) {
	j, err := k.newJob(ctx, driver, Outputs{})
	if err != nil {
		return Result{}, err
	}
	if preview {
		return j.previewCreate(ctx)
	}
	if err := j.beginCreateInTurn(ctx); err != nil {
		return Result{}, err
	}
	result, err := j.createOrAdopt(ctx)
	if err = j.endTurn(ctx, err); err != nil {
		j.rememberPredecessors()
	}
	return result, err
}

func (j *Job) createOrAdopt(ctx context.Context) (Result, error) {
	defer j.prefetchForCreate(ctx)()
	c, err := j.planCreate(ctx)
	if err == nil {
		err = j.checkPinnedID(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	leftover, err := j.findLeftover(ctx, c)
	switch {
	case err != nil:
	case leftover != nil:
		err = j.adopt(ctx, c, leftover)
	default:
		err = j.create(ctx, c, j.number("vmId"))
	}
	if j.VMID == 0 {
		return Result{}, err
	}
	j.announce()
	defer j.restoreReplication(ctx)
	return j.complete(ctx, err)
}

// planCreate decides how the guest will be created, and fails if the declaration cannot be met.
func (j *Job) planCreate(ctx context.Context) (*creation, error) {
	if err := j.place(ctx); err != nil {
		return nil, err
	}
	c := &creation{name: j.initialName(), defaultName: j.defaultName(), home: j.Request.Inputs.Text("node")}
	var err error
	switch {
	case j.Request.Inputs.Has("clone"):
		err = j.planClone(ctx, c)
	case j.Request.Inputs.Has("restore"):
		err = j.planRestore(ctx, c)
	case c.home == "":
		c.home, err = j.firstNode(ctx)
	}
	if err != nil {
		return nil, err
	}
	c.node = cmp.Or(c.node, c.home)
	c.plan, err = j.validatedPlan(ctx, cmp.Or(c.source, &Guest{Kind: j.Kind}))
	return c, err
}

func (j *Job) firstNode(ctx context.Context) (string, error) {
	nodes, err := j.API.Nodes(ctx)
	for _, node := range nodes {
		if node.Online {
			return node.Name, nil
		}
	}
	return "", cmp.Or(err, errors.New("no node of the cluster is online"))
}

// create creates the unconfigured guest, with the pinned VMID or else a free one.
// It leaves the job's VMID at zero unless the guest may exist.
func (j *Job) create(ctx context.Context, c *creation, pinned int) error {
	for attempt := 1; ; attempt++ {
		id, release := pinned, func() {}
		if pinned == 0 {
			var err error
			if id, release, err = j.reserve(ctx); err != nil {
				return err
			}
			j.shared().chosenIDs.Store(id, j.Request.URN.Name())
		}
		*j.Guest = Guest{Kind: j.Kind, API: j.API, VMID: id, Node: c.node}
		taken, err := j.tryCreate(ctx, c, pinned != 0)
		release()
		switch {
		case !taken:
			return err
		case pinned != 0:
			return j.refuseTakenID(id, err)
		case attempt == idAttempts:
			return fmt.Errorf("other clients took each of %d free ids first; set vmId: %w", attempt, err)
		}
		j.shared().chosenIDs.Delete(id)
	}
}

func (j *Job) refuseTakenID(id int, err error) error {
	j.Request.MarkTaken(strconv.Itoa(id))
	if name, ours := j.shared().chosenIDs.Load(id); ours {
		return fmt.Errorf("vmId: this run had already given the id %d to %q, which has no vmId. "+
			"Choose an id well above the lowest free ones, or outside the datacenter's next-id range: %w", id, name, err)
	}
	return fmt.Errorf("vmId: another guest has the id %d. Choose a free one, or adopt that guest with `pulumi import`; "+
		"if this resource was renamed, give it the aliases option; "+
		"if that guest is the one that it replaces, set the deleteBeforeReplace option: %w", id, err)
}

func (j *Job) tryCreate(ctx context.Context, c *creation, pinned bool) (taken bool, err error) {
	j.marks = j.newMarks(c)
	own := j.marks.unrecorded
	wasCreated := func(ctx context.Context) (bool, error) {
		return j.readIfMarked(ctx, false, func(mark unrecordedMark) bool { return mark == own })
	}
	call, err := j.createCall(ctx, c)
	if err != nil {
		j.VMID = 0
		return false, err
	}
	// Whoever holds the new id's lock is making a guest there.
	locks := []string{fmt.Sprintf("/lock-%d.conf", j.VMID), fmt.Sprintf("/pve-config-%d.lock", j.VMID)}
	noWorker := false
	call.GiveUp = func(err error) bool {
		noWorker = noWorker || pve.Mentions(err, "got no worker upid")
		return pve.IsIDConflict(err) || !pinned && pve.Mentions(err, locks...)
	}
	call.Task, call.Done = j.createTask(c, j.VMID), wasCreated
	j.outputs.Fingerprint = fingerprint{nonce: own.nonce}.String()
	if err = j.runCreate(ctx, c, call); err == nil {
		j.noteOutlook(Outlook{New: true})
		j.createdInPool = true
		return false, j.ReadConfig(ctx)
	}
	if pve.IsOutcomeUnknown(err) {
		return false, err
	}
	taken = call.GiveUp(err)
	if taken && noWorker && j.isEmptyLockedConfig(ctx) {
		pve.Report(ctx).Warn(fmt.Sprintf("Proxmox claimed the id of %s and then could not start the task that makes it. Only root can remove "+
			"the empty, locked config: if it stays, run `%[2]s unlock %[3]d && %[2]s destroy %[3]d` on %[4]s",
			j, j.pick("qm", "pct"), j.VMID, j.Node))
		j.VMID = 0
		return true, err
	}
	if (taken && pinned || !taken && pve.WasAccepted(err)) && ctx.Err() == nil {
		// A failed task normally removes its guest, and a conflict can be with our own request.
		made, _ := wasCreated(ctx)
		if made && taken {
			return false, nil
		}
		if made {
			return false, err
		}
	}
	j.VMID = 0
	return taken, err
}

// newMarks gives a guest a lasting id if its config will not tell it from one that had its VMID before.
// A restored guest always gets one, as it may have its original's VMID, name and volume ids.
func (j *Job) newMarks(c *creation) marks {
	nonce := newNonce()
	m := marks{unrecorded: unrecordedMark{owner: j.ownerHash(), stack: j.stackHash(), origin: j.originHash(nonce), nonce: nonce}}
	if c.restore != nil || !j.driver.IsDistinct(j.Request.Inputs, c.config()) {
		m.id = nonce
	}
	return m
}

func (j *Job) isEmptyLockedConfig(ctx context.Context) bool {
	probe := *j.Guest
	return probe.ReadConfig(ctx) == nil && probe.isBeingCreated()
}

func (j *Job) createTask(c *creation, vmid int) *pve.TaskHint {
	if c.restore != nil {
		return &pve.TaskHint{Node: c.node, Type: j.taskType("restore"), ID: strconv.Itoa(vmid)}
	}
	if c.source != nil {
		return c.source.task(j.taskType("clone"))
	}
	return &pve.TaskHint{Node: c.node, Type: j.taskType("create"), ID: strconv.Itoa(vmid)}
}

func (j *Job) createCall(ctx context.Context, c *creation) (pve.Call, error) {
	description := j.Request.Inputs.Text("description")
	if c.source != nil && !j.Request.Inputs.Has("description") {
		description = c.source.Live["description"]
	}
	params := pve.Params{j.nameKey(): c.name, "description": j.describe(description)}
	if pool := j.Request.Inputs.Text("pool"); pool != "" {
		params["pool"] = pool
	}
	if c.restore != nil {
		return j.restoreCall(ctx, c, params), nil
	}
	if c.source != nil {
		return j.cloneCall(ctx, c, params), nil
	}
	params["vmid"] = j.VMID
	err := j.driver.CreateParams(j, c.plan, params)
	call := pve.Call{Method: http.MethodPost, Path: pve.Path("nodes", c.node, j.Type()), Params: params, What: "create " + j.String()}
	if j.Container {
		call.Limits = append(j.storageLimits(ctx, j.Request.Inputs.Text("rootfs", "storage")), pve.NodeLimit(c.node))
	}
	return call, err
}

// complete converges a guest that exists, unless err says that the job has already failed.
func (j *Job) complete(ctx context.Context, err error) (Result, error) {
	if err == nil {
		err = j.converge(ctx)
	}
	// HA may take a new guest elsewhere at once.
	if err == nil && j.Request.Creating && j.HAManaged {
		err = j.locate(ctx, j.ReadConfig)
	}
	err = j.endTurn(ctx, err)
	// After a cancellation the engine may be dead, so the mark stays for the next run to find.
	j.staysUnrecorded = errors.Is(ctx.Err(), context.Canceled)
	if err != nil {
		j.readAfterFailure(ctx)
	}
	if !j.staysUnrecorded {
		j.unmarkAtShutdown(ctx)
	}
	return j.result(), lifecycle.Partial(err)
}

// readAfterFailure reads the guest again for its fingerprint, if that can be done quickly.
func (j *Job) readAfterFailure(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	known := *j.Guest
	if j.find(ctx, j.readAll) != nil {
		*j.Guest = known
		// The last write may have changed the fingerprint.
		j.staysUnrecorded = true
	}
}
