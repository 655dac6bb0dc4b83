package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Read refreshes a guest, or imports one. It never waits.
func (k *Kind) Read(ctx context.Context, driver Driver, id string, previous Outputs, name string) (Result, error) {
	j, err := k.newJob(ctx, driver, previous)
	if err != nil {
		return Result{}, err
	}
	r := j.Request
	if previous.VMID == 0 || previous.Fingerprint == "" {
		r.Importing = true
		if j.Node, j.VMID, err = k.parseID(id); err != nil {
			return Result{}, err
		}
	}
	if j.Node != "" {
		k.nodeQuery(j.API, j.Node, refreshAge).Prefetch(ctx, j.API)
	}
	if err = j.find(ctx, j.ReadConfig); err == nil {
		err = j.observePower(ctx)
	}
	switch {
	case err == nil:
	case r.Importing && errors.Is(err, errGone):
		return Result{}, fmt.Errorf("%s was not found on any node; %s", j, acceptedIDs)
	case errors.Is(err, errGone):
		j.warnGone(ctx, err)
		return Result{}, nil
	case !r.Importing && (errors.Is(err, errCreating) || j.IsNodeDown(ctx, err)):
		pve.Report(ctx).Warn(fmt.Sprintf("%s keeps its recorded state: %v", j, err))
		r.MarkUnconfirmed()
		return Result{Outputs: previous, ID: id, Name: name, Inputs: r.Inputs}, nil
	default:
		return Result{}, j.explain(err)
	}
	seen, err := j.observe(ctx)
	if err != nil {
		return Result{}, j.explain(err)
	}
	j.readAddresses(ctx)
	j.warnOfLeftovers(ctx)
	if err := j.requireProof(); err != nil {
		pve.Report(ctx).Warn(fmt.Sprintf("a destroy would stop: %v", err))
	}
	// A preview records nothing, so the mark goes only if the state could do without it before.
	j.staysUnrecorded = r.Creating
	if !r.Importing && !r.Creating {
		j.unmarkAtShutdown(ctx)
	}
	result := j.result()
	result.Inputs = seen
	return result, nil
}

const acceptedIDs = `the id is a VMID such as "100", or a node and VMID such as "pve1/100"`

func (k *Kind) parseID(id string) (node string, vmid int, err error) {
	parts := strings.Split(strings.TrimSpace(id), "/")
	if len(parts) == 3 && parts[1] == k.Type() {
		parts = slices.Delete(parts, 1, 2)
	}
	vmid, err = strconv.Atoi(parts[len(parts)-1])
	if err != nil || len(parts) > 2 || settings.CheckVMID(vmid) != nil {
		return "", 0, fmt.Errorf("%q does not name a %s; %s", id, k.Noun, acceptedIDs)
	}
	return strings.Join(parts[:len(parts)-1], ""), vmid, nil
}

// IsNodeDown tells a node that does not answer from an API that does not.
func (j *Job) IsNodeDown(ctx context.Context, err error) bool {
	if !pve.IsUnreachable(err) {
		return false
	}
	_, err = j.API.Guests(ctx)
	return err == nil
}

// warnGone warns of a reused id, and of the files that remain of a guest that someone else removed.
func (j *Job) warnGone(ctx context.Context, why error) {
	if errors.Is(why, errReused) {
		pve.Report(ctx).Warn(fmt.Sprintf("%s %v", j, why))
	}
	if leftovers := j.driver.Leftovers(); len(leftovers) > 0 {
		pve.Report(ctx).Warn(fmt.Sprintf("%s is gone, but these files made for it remain and can be removed: %s",
			j, strings.Join(leftovers, ", ")))
	}
}

// observePower uses the node's listing, which all of its guests share.
func (j *Job) observePower(ctx context.Context) error {
	guests, err := j.nodeQuery(j.API, j.Node, refreshAge).Get(ctx, j.API)
	if at, listed := indexOf(guests, j.VMID); err == nil && listed {
		j.Running = guests[at].Status == "running"
		return nil
	}
	return j.readStatus(ctx)
}

func (j *Job) observe(ctx context.Context) (lifecycle.Tree, error) {
	r := j.Request
	var seen lifecycle.Tree
	if r.Imported {
		seen = j.Table.Import(j.Live, j.Owner(j.Guest))
		seen["vmId"], seen["node"] = float64(j.VMID), cmp.Or(r.Inputs.Text("node"), j.Node)
		if j.isTemplate() {
			seen["template"] = true
		} else {
			seen["started"] = j.Running
		}
	} else {
		seen = j.Table.Observe(r.Inputs, j.Live, j.Owner(j.Guest))
		j.observeTagCase(ctx, seen)
		if j.Running && j.AllowsRestart() && len(j.Pending) > 0 {
			showPending(r.Inputs, seen, j.Table.Observe(r.Inputs, j.configInEffect(), j.Owner(j.Guest)))
		}
		for input, live := range map[string]bool{"template": j.isTemplate(), "started": j.Running} {
			if seen.Has(input) {
				seen[input] = live
			}
		}
	}
	err := errors.Join(j.observePool(ctx, seen), j.observeHA(ctx, seen), j.observeFirewall(ctx, seen), j.driver.Observe(ctx, j, seen),
		j.observeTurn(ctx))
	if r.Imported && haPower(seen) != unchanged {
		delete(seen, "started")
	}
	return seen, err
}

// configInEffect is the live config without its pending changes.
func (g *Guest) configInEffect() Config {
	config := maps.Clone(g.Live)
	for _, key := range g.Pending {
		config[key] = g.Current[key]
	}
	maps.DeleteFunc(config, func(_, value string) bool { return value == "" })
	return config
}

// showPending makes each declared value that waits for a restart differ from the program, so that the next update
// restarts the guest. A run may have been killed between the write and the restart.
func showPending(declared, seen, inEffect lifecycle.Tree) {
	for key, value := range inEffect {
		if !seen.Has(key) {
			seen[key] = value
		}
	}
	for key, value := range seen {
		switch {
		case seen.Sub(key) != nil && inEffect.Sub(key) != nil:
			showPending(declared.Sub(key), seen.Sub(key), inEffect.Sub(key))
		case !lifecycle.Equal(value, inEffect[key]) && lifecycle.Equal(value, declared[key]):
			delete(seen, key)
		}
	}
}
