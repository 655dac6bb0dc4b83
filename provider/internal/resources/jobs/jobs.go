// Package jobs has the resources BackupJob and ReplicationJob.
package jobs

import (
	"context"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{section.Register(&BackupJob{}), section.Register(&ReplicationJob{})}
}

const scheduleDescription = "When it runs, as a calendar event in the node's time zone, such as `02:00`, `*/15` or `mon..fri 21:00`."

// updateForNewGuests makes an input differ if this run has created one of its guests. Destroying a guest can take
// it out of its jobs, and a successor with the same id changes no input.
func updateForNewGuests(d *lifecycle.Diff, input string, vmids ...int) {
	c, err := cluster.From(d.Context)
	isNew := func(vmid int) bool { return preflight.IsExpected(c, preflight.Guest, strconv.Itoa(vmid)) }
	if err == nil && slices.ContainsFunc(vmids, isNew) {
		d.Force(input)
	}
}

// checkSchedule has Proxmox parse a new schedule.
func checkSchedule(ctx context.Context, o *section.Object, check *preflight.Checker) {
	r := lifecycle.Current(ctx)
	schedule := r.Inputs.Text("schedule")
	if !check.Enabled() || schedule == "" || !r.Changed("schedule") {
		return
	}
	err := o.API.Get(ctx, "/cluster/jobs/schedule-analyze", pve.Params{"schedule": schedule, "iterations": 1}, nil)
	if pve.Mentions(err, "invalid calendar event") {
		check.Fail(`schedule: Proxmox does not take %q for a calendar event; write one such as "02:00", "*/15" or "mon..fri 21:00"`, schedule)
	}
}
