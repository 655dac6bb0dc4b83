package recovery

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const longestDescription = 8192

var snapshotName = settings.NewPattern(`[a-zA-Z][\w-]{1,39}`, "a snapshot's name",
	"use a letter followed by 1 to 39 letters, digits, - or _")

// Snapshot is the resource.
type Snapshot struct{}

// Annotate describes the resource.
func (r *Snapshot) Annotate(a infer.Annotator) {
	a.Describe(r, "A snapshot of a VM or container, taken when the resource is created. The provider never rolls back to it.\n\n"+
		"It belongs to the very guest that it was taken of, and goes with that guest. If the stack rebuilds the guest, "+
		"a new snapshot is taken, with a warning.\n\nImport it by VMID and name, as `100/before-upgrade`.")
}

// SnapshotArgs is a snapshot's inputs.
type SnapshotArgs struct {
	VMID          int     `pulumi:"vmId"`
	Name          string  `pulumi:"name"`
	Description   *string `pulumi:"description,optional"`
	IncludeMemory *bool   `pulumi:"includeMemory,optional"`
}

// Annotate describes the inputs.
func (args *SnapshotArgs) Annotate(a infer.Annotator) {
	a.Describe(&args.VMID, "The id of the VM or container. Changing it deletes the snapshot and takes another.")
	a.Describe(&args.Name, "The snapshot's name: a letter, then 1 to 39 letters, digits, - or _. "+
		"Changing it deletes the snapshot and takes another.")
	a.Describe(&args.Description, "What the snapshot is for, up to 8 KiB. Default: none.")
	a.Describe(&args.IncludeMemory, "Whether a running VM's memory is saved too, so that a rollback resumes it. Not for containers. "+
		"It cannot be changed afterwards. Default: false.")
}

func (args *SnapshotArgs) id() string { return fmt.Sprintf("%d/%s", args.VMID, args.Name) }

func (args *SnapshotArgs) label() string {
	return fmt.Sprintf("snapshot %q of guest %d", args.Name, args.VMID)
}

// SnapshotState is a snapshot's inputs and outputs.
type SnapshotState struct {
	SnapshotArgs
	CreatedAt   string `pulumi:"createdAt"`
	HasMemory   bool   `pulumi:"hasMemory"`
	Fingerprint string `pulumi:"fingerprint"`
}

// Annotate describes the outputs.
func (s *SnapshotState) Annotate(a infer.Annotator) {
	a.Describe(&s.CreatedAt, "When the snapshot was taken, in RFC 3339 form.")
	a.Describe(&s.HasMemory, "Whether it holds the VM's memory. A stopped VM has none to save.")
	a.Describe(&s.Fingerprint, "What tells the snapshot and its guest from others that later get the same name and id.")
}

// Validate checks the inputs.
func (*Snapshot) Validate(v *lifecycle.Validation, args SnapshotArgs) {
	if err := settings.CheckVMID(args.VMID); err != nil && v.Inputs.Known("vmId") {
		v.Fail("vmId", "%v", err)
	}
	if err := snapshotName.Check(args.Name); err != nil && v.Inputs.Known("name") {
		v.Fail("name", "%v", err)
	}
	if name := strings.ToLower(args.Name); name == "current" || name == "pending" || name == "vzdump" {
		v.Fail("name", "Proxmox reserves %q; choose another", args.Name)
	}
	if length := len(v.Inputs.Text("description")); length > longestDescription {
		v.Fail("description", "is %d bytes long; at most %d are kept", length, longestDescription)
	}
}

// Compare refines the diff.
func (*Snapshot) Compare(d *lifecycle.Diff, state SnapshotState, _ SnapshotArgs) {
	d.Replace("vmId", "name")
	d.Same("description", func(old, now any) bool { return old != nil && now != nil && trimmed(old) == trimmed(now) })
	d.Same("includeMemory", func(_, now any) bool { return now == nil || now == state.HasMemory })
	// A guest that is rebuilt under its id has lost its snapshots, although no input changes.
	if state.guestWasReplaced(d.Context) {
		d.Force("vmId")
	}
}

// Create takes the snapshot.
func (*Snapshot) Create(ctx context.Context, req infer.CreateRequest[SnapshotArgs]) (infer.CreateResponse[SnapshotState], error) {
	response := infer.CreateResponse[SnapshotState]{ID: req.Inputs.id(), Output: SnapshotState{SnapshotArgs: req.Inputs}}
	if req.DryRun {
		return response, previewTake(ctx, req.Inputs)
	}
	var err error
	response.Output, err = take(ctx, req.Inputs)
	return response, err
}

// Update changes the description. It takes the snapshot only to finish a create, or after the stack has rebuilt the guest.
func (*Snapshot) Update(
	ctx context.Context, req infer.UpdateRequest[SnapshotArgs, SnapshotState],
) (response infer.UpdateResponse[SnapshotState], err error) {
	if req.DryRun {
		response.Output = req.State
		response.Output.SnapshotArgs = req.Inputs
		return response, previewUpdate(ctx, req.State, req.Inputs)
	}
	r := lifecycle.Current(ctx)
	s, err := awaitRecorded(ctx, req.State)
	switch {
	case isGone(err) && (r.Creating || req.State.guestWasReplaced(ctx)):
		warnOfRetake(ctx, req.State)
		response.Output, err = take(ctx, req.Inputs)
		return response, err
	case err != nil:
		return response, explainGone(err)
	}
	if err := errors.Join(s.checkComplete(), s.checkMemoryStays(r)); err != nil {
		return response, err
	}
	if r.Manages("description") || r.Dropped("description") {
		err = s.describe(ctx, r.Inputs.Text("description"))
	}
	s.unmarkAtShutdown(ctx)
	response.Output = s.state(req.Inputs)
	return response, err
}

// Read refreshes or imports the snapshot.
func (*Snapshot) Read(
	ctx context.Context, req infer.ReadRequest[SnapshotArgs, SnapshotState],
) (response infer.ReadResponse[SnapshotArgs, SnapshotState], err error) {
	r, args := lifecycle.Current(ctx), req.Inputs
	if r.Importing {
		return importSnapshot(ctx, req.ID)
	}
	s, err := findRecorded(ctx, req.State)
	switch {
	// An unfinished create is for the next update to judge, as its task may still be running.
	case r.Creating && !guest.IsGone(err), s.Job != nil && s.IsNodeDown(ctx, err):
		pve.Report(ctx).Warn(args.label() + " keeps its recorded state, as it cannot be looked at now")
		r.MarkUnconfirmed()
		return infer.ReadResponse[SnapshotArgs, SnapshotState]{ID: req.ID, Inputs: args, State: req.State}, nil
	case isGone(err):
		pve.Report(ctx).Warn(err.Error())
		return response, nil
	case err != nil:
		return response, err
	}
	if (args.Description != nil || r.Imported) && trimmed(r.Inputs.Get("description")) != s.description {
		args.Description = &s.description
	}
	s.unmarkAtShutdown(ctx)
	return infer.ReadResponse[SnapshotArgs, SnapshotState]{ID: req.ID, Inputs: args, State: s.state(args)}, s.checkComplete()
}

func importSnapshot(ctx context.Context, id string) (response infer.ReadResponse[SnapshotArgs, SnapshotState], err error) {
	number, name, _ := strings.Cut(id, "/")
	vmid, err := strconv.Atoi(number)
	if err != nil || settings.CheckVMID(vmid) != nil || !snapshotName.Match(name) {
		return response, fmt.Errorf(`%q does not name a snapshot; the id is a VMID and a name, such as "100/before-upgrade"`, id)
	}
	args := SnapshotArgs{VMID: vmid, Name: name}
	s, err := find(ctx, args)
	if err != nil {
		return response, err
	}
	if s.description != "" {
		args.Description = &s.description
	}
	if s.listed.VMState {
		args.IncludeMemory = new(true)
	}
	return infer.ReadResponse[SnapshotArgs, SnapshotState]{ID: args.id(), Inputs: args, State: s.state(args)}, s.checkComplete()
}

// Delete deletes the snapshot, and leaves alone any other that has its name.
func (*Snapshot) Delete(ctx context.Context, req infer.DeleteRequest[SnapshotState]) (infer.DeleteResponse, error) {
	if lifecycle.Current(ctx).Superseded {
		return infer.DeleteResponse{}, nil
	}
	s, err := awaitRecorded(ctx, req.State)
	if err == nil {
		err = s.DeleteSnapshot(ctx, req.State.Name)
	}
	if errors.Is(err, errAnother) {
		pve.Report(ctx).Warn(err.Error())
	}
	if isGone(err) {
		err = nil
	}
	return infer.DeleteResponse{}, err
}
