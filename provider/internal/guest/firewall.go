package guest

import (
	"context"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/fwconfig"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
)

func (g *Guest) firewall() fwconfig.GuestFirewall {
	return fwconfig.GuestFirewall{API: g.API, Path: g.Path("firewall"), Guest: g.String()}
}

// convergeFirewall comes before the steps that plug in a NIC or start the guest.
func (j *Job) convergeFirewall(ctx context.Context) error {
	r := j.Request
	if !r.Manages(fwconfig.Input) && !r.Dropped(fwconfig.Input) {
		return nil
	}
	firewall := j.firewall()
	firewall.Idle = r.IsNew() && !j.Running
	return firewall.Converge(ctx)
}

func (j *Job) observeFirewall(ctx context.Context, seen lifecycle.Tree) error {
	if !j.Request.Importing && !j.Request.Inputs.Has(fwconfig.Input) {
		return nil
	}
	live, err := j.firewall().Observe(ctx)
	if live != nil {
		seen[fwconfig.Input] = live
	}
	return err
}

// previewFirewall takes the guest or its clone source, which has no VMID if there is none or it was not found.
func (j *Job) previewFirewall(ctx context.Context, checks *preflight.Checker, plan *planner.Plan, from *Guest) {
	r := j.Request
	if r.Changed(fwconfig.Input) {
		j.Needs(checks, "change the firewall", "VM.Config.Network")
	} else if !r.Inputs.Has(fwconfig.Input) || !r.Changed("networks") {
		return
	}
	firewall := from.firewall()
	if from.VMID == 0 {
		firewall = fwconfig.GuestFirewall{API: j.API}
	}
	inheritsUnknown := from.VMID == 0 && IsCopy(r.Inputs)
	after, filtered := plan.Result(from.Live), map[string]bool{}
	for _, slot := range Slots(after, "net") {
		declared := r.Inputs.Get("networks", slot, "firewall")
		filtered[slot] = propstr.Bool(j.Table.Parse(slot, after[slot])["firewall"])
		if declared != false && (inheritsUnknown || slices.Contains(plan.Undecided, slot)) {
			filtered[slot] = true
		}
	}
	firewall.Preview(ctx, checks, filtered, inheritsUnknown)
}
