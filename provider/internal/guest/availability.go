package guest

import (
	"context"
	"fmt"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/guestha"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const haAdvice = "Look at `ha-manager status` and the node's task log."

func (g *Guest) serviceID() string { return fmt.Sprintf("%s:%d", g.pick("vm", "ct"), g.VMID) }

func (g *Guest) haIsMoving() bool {
	return g.HAManaged && slices.Contains([]string{"migrate", "relocate", "request_start_balance"}, g.haState)
}

func (g *Guest) haInError() bool { return g.HAManaged && g.haState == "error" }

// haAcceptsRequests reports whether HA would act on a request to stop or move the guest. HA drops its
// queued requests whenever the guest's HA state changes, which includes the moment that it starts to manage it.
func (g *Guest) haAcceptsRequests() bool {
	return !g.HAManaged || g.haState == "started" || g.haHasStopped() || g.haInError()
}

func (j *Job) awaitHAReady(ctx context.Context) error {
	for !j.haAcceptsRequests() {
		moving, verb, timeout := j.haIsMoving(), "take charge of", haTimeout
		if moving {
			verb, timeout = "finish moving", migrationTimeout
		}
		if err := j.awaitHA(ctx, verb, timeout, func() bool { return j.haAcceptsRequests() || j.haIsMoving() != moving }); err != nil {
			return err
		}
	}
	return nil
}

func (g *Guest) errHAInError() error {
	return fmt.Errorf("HA has put %s into its error state; "+
		"find the cause in the node's task log, then set ha.state to disabled for one run", g)
}

// prepareHA makes the changes that the other steps need HA to know of. The rest comes last,
// because HA acts on its settings at once.
func (j *Job) prepareHA(ctx context.Context) error {
	if j.haIsMoving() {
		if err := j.awaitHA(ctx, "finish moving", migrationTimeout, func() bool { return !j.haIsMoving() }); err != nil {
			return err
		}
		if err := j.ReadConfig(ctx); err != nil {
			return err
		}
	}
	r := j.Request
	state := r.Inputs.Text("ha", "state")
	switch {
	case r.Dropped("ha"), j.HAManaged && r.Manages("ha", "state") && (state == "ignored" || state == "disabled" && j.haInError()):
		return j.convergeHA(ctx)
	case j.haInError() && r.IsPending(pendingStart):
		// This resource's own restart caused the error state, and the new config may fix it, so try again.
		return j.resetHA(ctx)
	case j.HAManaged && j.migrates() && r.Manages("ha") && r.Changed("ha"):
		return j.writeHA(ctx, "")
	}
	return nil
}

func (j *Job) resetHA(ctx context.Context) error {
	if err := guestha.Converge(ctx, j.API, j.serviceID(), nil, lifecycle.Tree{"state": string(guestha.Disabled)}); err != nil {
		return err
	}
	return j.awaitPower(ctx, false, haTimeout, false)
}

// convergeHA applies the ha input, and waits until HA has brought about the wanted power state.
func (j *Job) convergeHA(ctx context.Context) error {
	r := j.Request
	if !r.Manages("ha") && !r.Dropped("ha") {
		return nil
	}
	state, err := j.wantedHAState(ctx)
	if err == nil {
		err = j.writeHA(ctx, state)
	}
	switch {
	case pve.IsForbidden(err) && !r.Changed("ha"):
		// A login that may not change HA can still change the guest itself.
		return nil
	case err != nil:
		return err
	case !r.Inputs.Has("ha") || state != "":
		j.HAManaged = r.Inputs.Has("ha") && state != "ignored"
	}
	if j.HAManaged && j.wantedPower() == stopped && (j.Running || j.haState != "" && !j.haHasStopped()) {
		return j.awaitPower(ctx, false, haTimeout, state != "disabled")
	}
	return nil
}

// wantedHAState is "" if the state is to stay as it is.
func (j *Job) wantedHAState(ctx context.Context) (string, error) {
	r := j.Request
	if r.Manages("ha", "state") || !r.Inputs.Has("ha") {
		return r.Inputs.Text("ha", "state"), nil
	}
	if !r.Dropped("ha", "state") {
		if j.HAManaged && (j.wantedPower() == unchanged || r.Ignores("ha", "state") || !j.Running && j.haHasStopped()) {
			return "", nil
		}
		// An entry that does not manage the guest has been set to ignored by hand.
		if !j.HAManaged && !r.Creating {
			if entry, err := guestha.Read(ctx, j.API, j.serviceID(), nil); entry != nil || err != nil {
				return "", err
			}
		}
	}
	// HA starts what it is given, unless told otherwise.
	if power := j.wantedPower(); power == running || power == unchanged && j.Running {
		return "started", nil
	}
	return "stopped", nil
}

// writeHA leaves the state alone if it is given as "".
func (j *Job) writeHA(ctx context.Context, state string) error {
	r := j.Request
	earlier, declared := r.Before.Clone(), r.Inputs.Clone()
	for _, field := range slices.Concat(earlier.Sub("ha").Keys(), declared.Sub("ha").Keys()) {
		if field == "state" || r.Ignores("ha", field) {
			delete(earlier.Sub("ha"), field)
			delete(declared.Sub("ha"), field)
		}
	}
	if state != "" {
		declared.Set(lifecycle.Path{"ha", "state"}, state)
	}
	return guestha.Converge(ctx, j.API, j.serviceID(), earlier.Sub("ha"), declared.Sub("ha"))
}

// checkPlacement compares the node that the guest is to go to with the nodes that HA prefers.
func (j *Job) checkPlacement(ctx context.Context) error {
	r := j.Request
	node, preferred := r.Inputs.Text("node"), r.Inputs.Sub("ha", "nodes")
	if !j.migrates() || r.Creating || len(preferred) == 0 || !r.Inputs.Known("ha") || r.Inputs.Text("ha", "state") == "ignored" {
		return nil
	}
	own, listed := preferred[node].(float64)
	if !listed && r.Inputs.Get("ha", "strict") == true {
		return fmt.Errorf("node: ha.strict keeps %s on its ha.nodes, and %s is not among them; add it there", j, node)
	}
	for _, other := range preferred.Keys() {
		if priority, _ := preferred[other].(float64); (!listed || priority > own) && r.Inputs.Get("ha", "failback") != false {
			pve.Report(ctx).Warn(fmt.Sprintf("HA prefers %s, so it will not leave %s on %s; give %s the highest priority in ha.nodes, "+
				"or set ha.failback to false", other, j, node, node))
			break
		}
	}
	return nil
}

func (j *Job) observeHA(ctx context.Context, seen lifecycle.Tree) error {
	var declared lifecycle.Tree
	if !j.Request.Imported {
		declared = seen.Sub("ha")
		if declared == nil {
			return nil
		}
	}
	live, err := guestha.Read(ctx, j.API, j.serviceID(), declared)
	if err != nil {
		return err
	}
	delete(seen, "ha")
	if live == nil {
		return nil
	}
	seen["ha"] = live
	if listed, _ := j.listed(ctx); listed.HAState == "error" {
		pve.Report(ctx).Warn(j.errHAInError().Error())
	}
	return nil
}
