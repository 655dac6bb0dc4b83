package guest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// previewCreate plans against the clone source, or against nothing, and checks the cluster.
func (j *Job) previewCreate(ctx context.Context) (Result, error) {
	j.Previewing = true
	r, checks := j.Request, preflight.New(ctx, j.Cluster)
	j.previewPlacement(ctx, checks)
	c := &creation{name: j.initialName(), home: r.Inputs.Text("node")}
	if r.Inputs.Get("template") == true {
		preflight.Expect(j.Cluster, preflight.Template, c.name)
		if id := j.number("vmId"); id != 0 {
			preflight.Expect(j.Cluster, preflight.Template, strconv.Itoa(id))
		}
	}
	checks.Node(c.home)
	j.previewReplacement(ctx, checks, c.name)
	if checks.Enabled() {
		if err := j.checkPinnedID(ctx); errors.Is(err, pve.ErrIDOwnsDisk) {
			checks.Fail("%v", err)
		}
	}
	j.VMID = j.number("vmId")
	j.announce()
	j.Needs(checks, "create a "+j.Noun, "VM.Allocate")
	j.Needs(checks, "mark the "+j.Noun+" while it is being made", "VM.Config.Options")
	j.Needs(checks, "read the "+j.Noun+" once it is made", "VM.Audit")
	checks.Pool(r.Inputs.Text("pool"))
	if r.Inputs.Has("clone") {
		j.previewClone(ctx, checks, c)
	} else if r.Inputs.Has("restore") {
		j.previewRestore(ctx, checks, c)
	} else {
		j.Needs(checks, j.pick("give the VM its disk controller", "name the container"), j.pick("VM.Config.HWType", "VM.Config.Network"))
	}
	from := cmp.Or(c.source, &Guest{Kind: j.Kind})
	var plan *planner.Plan
	var err error
	if IsCopy(r.Inputs) && c.source == nil {
		// What the guest inherits is not known, so the plan's errors may be wrong.
		plan = j.plan(j.planInput(from))
		err = errors.Join(j.checkRoot(plan, nil), j.driver.Check(ctx, j, nil))
	} else {
		plan, err = j.validatedPlan(ctx, from)
	}
	if !r.Inputs.Has("node") && !r.Inputs.Has("placement") && !IsCopy(r.Inputs) && checks.Enabled() {
		c.home, _ = j.firstNode(ctx)
	}
	j.checkPlan(ctx, checks, plan, from.Live, c.home)
	j.previewFirewall(ctx, checks, plan, from)
	j.previewRollout(ctx, checks, plan, false)
	outputs := Outputs{VMID: j.VMID, CurrentNode: r.Inputs.Text("node")}
	if len(plan.Undecided) == 0 && (c.source != nil || !IsCopy(r.Inputs)) {
		nics := j.driver.NICs(plan.Result(from.Live))
		outputs.IPv4Address, outputs.IPv6Address = j.staticAddresses(nics)
	}
	return Result{Outputs: outputs, Name: c.name}, errors.Join(err, checks.Err())
}

// staticAddresses returns the static addresses of the main NIC, or "".
func (j *Job) staticAddresses(nics []NIC) (v4, v6 string) {
	for _, nic := range nics {
		if chosen := j.chosenNIC(); chosen == "" || chosen == nic.Slot {
			return nic.IPv4, nic.IPv6
		}
	}
	return "", ""
}

func (j *Job) previewClone(ctx context.Context, checks *preflight.Checker, c *creation) {
	inputs := j.Request.Inputs
	checks.Storage(c.home, inputs.Text("clone", "storage"), j.content())
	if !checks.Enabled() || !inputs.Known("clone") {
		return
	}
	err := j.planClone(ctx, c)
	switch {
	case errors.Is(err, errNoSource):
		checks.CloneSource(j.Type(), j.number("clone", "vmId"), inputs.Text("clone", "name"))
	case errors.Is(err, errNoTemplate), pve.IsUnreachable(err), pve.IsForbidden(err):
		checks.Warn("%v", err)
	case err != nil:
		checks.Fail("%v", err)
	}
	if c.source == nil {
		return
	}
	checks.GuestPrivilege(c.source.VMID, "", "clone "+c.source.String(), "VM.Clone")
	targets := storagesOf(j.Table.Volumes(c.source.Live))
	if target := j.cloneStorage(c.source); target != "" {
		targets = []string{target}
	} else if !inputs.Known("disks") || !inputs.Known("rootfs") || !inputs.Known("mounts") {
		targets = nil
	}
	for _, target := range targets {
		if target != "" {
			checks.Privilege("/storage/"+target, "Datastore.AllocateSpace", "put disks there")
		}
	}
	// Proxmox checks the source's NICs, even those that the program then changes.
	for _, slot := range Slots(c.source.Live, "net") {
		checkBridgeUse(checks, j.Table.Parse(slot, c.source.Live[slot]))
	}
	for _, key := range slices.Sorted(maps.Keys(c.source.Live)) {
		j.checkMappingUse(checks, key, c.source.Live[key])
	}
	if c.node != "" && c.node != c.home {
		checks.GuestPrivilege(j.number("vmId"), inputs.Text("pool"), "bring the clone from "+c.node+" to "+c.home, "VM.Migrate")
	}
}

func (j *Job) previewUpdate(ctx context.Context, name string) (Result, error) {
	j.Previewing = true
	r, checks := j.Request, preflight.New(ctx, j.Cluster)
	j.previewPredecessors(ctx, checks, r.Memory.Sub(predecessorsKey))
	err := errCreating
	if checks.Enabled() {
		err = j.find(ctx, j.readAll)
	}
	if !errors.Is(err, errGone) {
		j.noteCreationOnly(ctx)
		j.previewPossibleReplacement(ctx)
	}
	result := Result{Outputs: j.outputs, Name: cmp.Or(r.Inputs.Text(j.nameKey()), name)}
	if err != nil {
		if errors.Is(err, errGone) && !r.Creating {
			return result, j.explain(err)
		}
		if !errors.Is(err, errCreating) {
			checks.Warn("%v", j.explain(err))
		}
		j.markAllUnknown()
		return result, j.Table.Shrinks(r.Recorded, r.Inputs)
	}
	j.previewPlacement(ctx, checks)
	plan, err := j.validatedPlan(ctx, j.Guest)
	if r.Inputs.Known(j.nameKey()) && !r.Inputs.Has(j.nameKey()) {
		result.Name = plan.Result(j.Live)[j.nameKey()]
	}
	node := j.Node
	if j.migrates() {
		node, result.CurrentNode = r.Inputs.Text("node"), r.Inputs.Text("node")
		checks.Node(node)
		checks.GuestPrivilege(j.VMID, r.Inputs.Text("pool"), "migrate "+j.String(), "VM.Migrate")
		after := plan.Result(j.Live)
		for _, slot := range Slots(after, "net") {
			checks.Bridge(node, j.Table.Parse(slot, after[slot])["bridge"])
		}
	}
	j.noteLinkedSource(checks)
	if r.Changed("pool") {
		checks.Pool(r.Inputs.Text("pool"))
	}
	if r.Changed("template") && r.Inputs.Get("template") == true {
		preflight.Expect(j.Cluster, preflight.Template, result.Name)
	}
	j.checkPlan(ctx, checks, plan, j.Live, node)
	j.previewFirewall(ctx, checks, plan, j.Guest)
	restarts := j.notePlanRestart(ctx, plan)
	j.previewMissingVolumes(ctx, checks, plan, restarts)
	j.previewRollout(ctx, checks, plan, restarts)
	j.markUnknown(plan, restarts, &result.Outputs)
	return result, errors.Join(err, checks.Err())
}

// noteLinkedSource warns a linked clone whose template may be about to be replaced.
func (j *Job) noteLinkedSource(checks *preflight.Checker) {
	r := j.Request
	if r.Imported || r.Creating || !r.Inputs.Has("clone") || !r.Changed("clone") {
		return
	}
	if slices.ContainsFunc(j.Table.Volumes(j.Live), planner.Volume.IsLinkedClone) {
		checks.Warn("%s stays a linked clone of its old template, which cannot be destroyed before it. "+
			"To rebuild it on the new one, name clone in its replaceOnChanges option", j)
	}
}

var addressOutputs = []string{"ipv4Address", "ipv6Address", "ipv4Addresses", "ipv6Addresses"}

func (j *Job) markAllUnknown() {
	j.Request.MarkUnknown(addressOutputs...)
	j.Request.MarkUnknown("currentNode", "fingerprint", "status", "macAddresses", "volumeIds", "sshHostKeys", "pendingChanges")
	if j.Request.Creating {
		j.Request.MarkUnknown("unappliedChanges")
	}
}

// markUnknown leaves known every output that the update cannot change, as an unknown one makes
// the resources that use it look changed too.
func (j *Job) markUnknown(plan *planner.Plan, restarts bool, outputs *Outputs) {
	r := j.Request
	if r.Resuming || !r.Inputs.Known("networks") && r.Inputs.Sub("networks") == nil {
		j.markAllUnknown()
		return
	}
	keys := append(plan.Keys(), plan.Undecided...)
	after := plan.Result(j.Live)
	nics := j.driver.NICs(after)
	power := j.wantedPower()
	switches := power != unchanged && (power == running) != j.Running || !r.Inputs.Known("started")
	networkChanged := slices.ContainsFunc(keys, touchesNetwork)
	rereads := switches || networkChanged || r.Changed("waitFor") || restarts && r.Inputs.Has("waitFor")
	macsStay := maps.Equal(outputs.MACAddresses, macsOf(nics)) && !slices.ContainsFunc(plan.Undecided, touchesNetwork)
	for output, changes := range map[string]bool{
		"status":         switches,
		"currentNode":    !r.Inputs.Known("node"),
		"macAddresses":   !macsStay,
		"fingerprint":    j.fingerprintOf(after) != outputs.Fingerprint || j.Container && !macsStay,
		"sshHostKeys":    rereads && (j.waitsFor("ssh") || len(outputs.SSHHostKeys) > 0),
		"pendingChanges": len(j.Pending) > 0 || j.Running && len(keys) > 0 && !j.AllowsRestart(),
		"volumeIds":      j.changesVolumes(plan) || j.migrates() || r.Changed("template"),
	} {
		if changes {
			r.MarkUnknown(output)
		}
	}
	if !rereads {
		return
	}
	r.MarkUnknown("ipv4Addresses", "ipv6Addresses", "ipv6Address")
	if v4, _ := j.staticAddresses(nics); v4 != "" && !slices.ContainsFunc(plan.Undecided, touchesNetwork) {
		outputs.IPv4Address = v4
	} else {
		r.MarkUnknown("ipv4Address")
	}
}

func macsOf(nics []NIC) map[string]string {
	macs := map[string]string{}
	for _, nic := range nics {
		macs[nic.Slot] = nic.MAC
	}
	return macs
}

func (j *Job) changesVolumes(plan *planner.Plan) bool {
	return len(plan.Moves)+len(plan.Undecided) > 0 || !slices.EqualFunc(j.Table.Volumes(j.Live), j.Table.Volumes(plan.Result(j.Live)),
		func(a, b planner.Volume) bool { return a.Key == b.Key && a.ID == b.ID })
}
