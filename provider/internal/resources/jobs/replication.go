package jobs

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const (
	replicationPath = "/cluster/replication"
	currentTarget   = "currentTarget"
	// removalTimeout covers the scheduler's round of a minute, and its removal of the copies.
	removalTimeout = 10 * time.Minute
)

// ReplicationJob keeps a copy of a guest's disks on another node.
type ReplicationJob struct {
	section.Resource[ReplicationArgs, ReplicationState]
}

// ReplicationArgs are the inputs of a ReplicationJob.
type ReplicationArgs struct {
	VMID     int      `pulumi:"vmId" pve:"guest" as:"vmid"`
	Target   string   `pulumi:"target" pve:"target" as:"node" is:"fixed"`
	Number   *int     `pulumi:"number,optional" pve:"jobnum" range:"0..999999999" default:"0"`
	Schedule *string  `pulumi:"schedule,optional" pve:"schedule" as:"schedule" default:"*/15"`
	Rate     *float64 `pulumi:"rate,optional" pve:"rate" range:"1.."`
	Enabled  *bool    `pulumi:"enabled,optional" pve:"disable" as:"disable"`
	Comment  *string  `pulumi:"comment,optional" pve:"comment" as:"line"`
}

// ReplicationState are the outputs of a ReplicationJob.
type ReplicationState struct {
	ReplicationArgs
	CurrentTarget string `pulumi:"currentTarget"`
}

// Spec implements section.Args.
func (ReplicationArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "replication job", Path: replicationPath + "/{guest}-{jobnum}", File: "replication.cfg",
		Store:   replicationStore{section.Named{Listed: true, Fixed: settings.Config{"type": "local"}}},
		Missing: []string{"no such replication job '{guest}-{jobnum}'", "no such job '{guest}-{jobnum}'"},
		Advice: map[string]string{
			"must not be identical":     targetAdvice,
			"missing replicate feature": "Only ZFS can be replicated. Move that disk to a ZfsStorage, or set its replicate to false",
			"No replicatable volumes":   "The guest needs a disk of its own on a ZfsStorage",
		},
		// Proxmox deletes the job with its guest.
		Recreate: true,
		Needs: []section.Need{
			{Privilege: "VM.Audit", On: "/vms/{guest}"},
			{Privilege: "VM.Replicate", On: "/vms/{guest}", When: "on Proxmox VE 9", Major: 9},
			{Privilege: "Datastore.Allocate", On: "/storage", When: "on Proxmox VE 8", Major: 8},
		},
		ExampleID: "100-0", Terraform: "replication",
		List: section.FromRows(replicationPath, func(job pve.Values) string { return job["id"] }),
	}
}

const targetAdvice = "The guest is on the target now. Set target to the node that is to hold the copy; " +
	"the job turns round by itself whenever the guest moves there"

// Annotate describes the resource.
func (j *ReplicationJob) Annotate(a infer.Annotator) {
	a.Describe(j, "A job that keeps a copy of a guest's ZFS disks on another node, for fast migration and for HA. When the guest moves "+
		"to the target, Proxmox turns the job round, which is no drift. Deleting it deletes the copy, and takes about a minute. "+
		"Import it by its id, such as `100-0`.")
}

// Annotate describes the inputs.
func (r *ReplicationArgs) Annotate(a infer.Annotator) {
	a.Describe(&r.VMID, "The VM or container. Pass its `vmId` output. Changing it replaces the job.")
	a.Describe(&r.Target, "The node that gets the copy. Changing it replaces the job, unless it is changed to `currentTarget`.")
	a.Describe(&r.Number, "Tells the jobs of one guest apart; each needs its own. Changing it replaces the job. Default: 0.")
	a.Describe(&r.Schedule, scheduleDescription+" Default: `*/15`.")
	a.Describe(&r.Rate, "The bandwidth limit in MB/s. Default: none.")
	a.Describe(&r.Enabled, "Whether the job runs. Default: true.")
	a.Describe(&r.Comment, "A one-line note. Default: none.")
}

// Annotate describes the outputs.
func (r *ReplicationState) Annotate(a infer.Annotator) {
	a.Describe(&r.CurrentTarget, "The node that got the copy at the last update or refresh. It differs from `target` after the guest "+
		"has moved there.")
}

// Compare keeps a job that already has the new target, and updates one whose guest is rebuilt.
func (j *ReplicationJob) Compare(d *lifecycle.Diff, state ReplicationState, args ReplicationArgs) {
	// Unlike other inputs, the number of an imported job cannot go unsaid, as it is part of the id.
	if d.Imported && !d.New.Has("number") && state.Number != nil && *state.Number != 0 {
		d.Force("number")
	}
	turnedRound := d.Changed("target") && args.Target == state.CurrentTarget
	if turnedRound {
		d.Drop(func(c lifecycle.Change) bool { return c.Path.Under("target") })
	}
	j.Resource.Compare(d, state, args)
	if turnedRound {
		d.Force("target")
	}
	// A guest has one job for each target, so the old one makes room. Another guest's can wait for its successor.
	d.DeleteFirst = !d.Changed("vmId")
	updateForNewGuests(d, "vmId", args.VMID)
}

// Preview implements section.Previewer.
func (r ReplicationArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	check.Node(r.Target)
	check.Guest(r.VMID)
	checkSchedule(ctx, o, check)
	if version, _ := check.Version(); version.Major == 8 {
		check.Privilege("/storage", "Datastore.Allocate", "manage replication jobs, which from Proxmox VE 9 takes VM.Replicate")
	} else {
		check.GuestPrivilege(r.VMID, "", "replicate the guest", "VM.Replicate")
	}
	request := lifecycle.Current(ctx)
	if request.Changed("vmId") || request.Changed("target") {
		request.MarkUnknown(currentTarget)
	}
	if request.IsNew() && slices.ContainsFunc(check.Guests(), func(g pve.Guest) bool { return g.VMID == r.VMID && g.Node == r.Target }) {
		check.Warn("%s. The update fails unless this run moves the guest first.", targetAdvice)
	}
	return nil
}

// replicationStore sees through a job that Proxmox has turned round, and waits for one that it is still removing.
type replicationStore struct{ section.Named }

func (s replicationStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	live, err := s.Named.Read(ctx, o)
	switch {
	case live == nil:
		return nil, err
	case live["remove_job"] != "" && o.Writing:
		return nil, s.awaitRemoval(ctx, o)
	case live["remove_job"] != "":
		return nil, nil
	}
	o.Outputs[currentTarget] = live["target"]
	declared := lifecycle.Current(ctx).Inputs.Text("target")
	if declared == "" || declared == live["target"] {
		return live, nil
	}
	// Migrations swap nodes among a guest's jobs, and the set of nodes that have its disks stays the same.
	var jobs []pve.Values
	if err := o.API.Get(ctx, replicationPath, nil, &jobs); err != nil {
		return nil, err
	}
	copiesThere := func(job pve.Values) bool { return job["guest"] == live["guest"] && job["target"] == declared }
	if live["source"] == declared || slices.ContainsFunc(jobs, copiesThere) {
		live["target"] = declared
	}
	return live, nil
}

func (s replicationStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	o.Outputs[currentTarget] = values["target"]
	call := s.CreateCall(o, values)
	delete(call.Params, "guest")
	delete(call.Params, "jobnum")
	call.Params["id"] = o.ID()
	return o.SendCreate(ctx, call)
}

// Delete only marks the job. Proxmox's scheduler removes it, with the copy.
func (s replicationStore) Delete(ctx context.Context, o *section.Object) error {
	if err := s.Named.Delete(ctx, o); err != nil {
		return err
	}
	return s.awaitRemoval(ctx, o)
}

func (s replicationStore) awaitRemoval(ctx context.Context, o *section.Object) error {
	return pve.Await(ctx, pve.Wait{
		What: fmt.Sprintf("Proxmox to remove %s and its copy", o), Timeout: removalTimeout,
		Advice: "Look at `pvesr status` on the guest's node. If a node is lost for good, `pvesr delete " + o.ID() +
			" --force` removes the job and leaves the copy.",
		Poll: func(ctx context.Context) (bool, string, error) {
			live, err := s.Named.Read(ctx, o)
			return live == nil && err == nil, "", err
		},
	})
}
