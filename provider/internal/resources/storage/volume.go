package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const ()

var diskName = regexp.MustCompile(`^(?:(\d+)/[^/\s]+|vm-(\d+)-[^/\s]+)$`)

// Volume is a data disk that no guest owns.
type Volume struct {
	lifecycle.Base[VolumeArgs, VolumeState]
}

// Annotate describes the resource.
func (v *Volume) Annotate(a infer.Annotator) {
	a.Describe(v, "A data disk that outlives the VM it is attached to, so that the VM can be rebuilt and the data kept. "+
		"Attach it with a disk's `volumeId`.\n\n"+
		"It belongs to a VMID that no guest has, so deleting a VM leaves it. It is never deleted while a guest's config names it, "+
		"and no change of its inputs replaces or shrinks it.\n\n"+
		"Import with the id `node/volumeId`, such as `pve1/local-lvm:vm-9999-disk-0`.")
}

// VolumeFormat is the format of a Volume.
type VolumeFormat string

// Values lists the enum's members.
func (VolumeFormat) Values() []infer.EnumValue[VolumeFormat] {
	return lifecycle.Enum[VolumeFormat]("raw", "qcow2", "vmdk")
}

// VolumeArgs are the inputs of Volume.
type VolumeArgs struct {
	Node      string        `pulumi:"node"`
	Storage   string        `pulumi:"storage"`
	Size      string        `pulumi:"size" number:"ok"`
	Format    *VolumeFormat `pulumi:"format,optional"`
	OwnerVMID *int          `pulumi:"ownerVmId,optional"`
}

// Annotate describes the inputs.
func (args *VolumeArgs) Annotate(a infer.Annotator) {
	a.Describe(&args.Node, "The node that holds the disk. On shared storage any node will do, and it can be changed.")
	a.Describe(&args.Storage, "A storage that holds `images`. It cannot be changed.")
	a.Describe(&args.Size, "The size, such as `64G`; a bare number means GiB. It can grow while the disk is attached to a VM, "+
		"running or not, as Proxmox resizes a disk only through a guest. It cannot shrink.")
	a.Describe(&args.Format, "The image format. Only directory, NFS and CIFS storages offer a choice. Default: `raw`. It cannot be changed.")
	a.Describe(&args.OwnerVMID, "The VMID that the disk is named after, which no guest may have. "+
		"Default: 999999999, far above the ids that Proxmox hands out. It cannot be changed.")
}

func (args VolumeArgs) size() propstr.Size {
	size, _ := propstr.ParseSize(args.Size)
	return size
}

// VolumeState is the state of Volume.
type VolumeState struct {
	VolumeArgs
	VolumeID  string       `pulumi:"volumeId"`
	Format    VolumeFormat `pulumi:"format"`
	OwnerVMID int          `pulumi:"ownerVmId"`
}

// Annotate describes the outputs.
func (s *VolumeState) Annotate(a infer.Annotator) {
	a.Describe(&s.VolumeID, "The id to give to a VM's disk, such as `local-lvm:vm-999999999-data-5f1c09ab`. Known in previews.")
	a.Describe(&s.Format, "The image format.")
	a.Describe(&s.OwnerVMID, "The VMID that the disk is named after.")
}

func (s VolumeState) location() location { return location{s.Node, s.VolumeID} }

func (s VolumeState) find(ctx context.Context, api *pve.Client) (*entry, error) {
	return s.location().find(ctx, api, pve.Params{"vmid": s.OwnerVMID})
}

// Validate checks the inputs.
func (*Volume) Validate(v *lifecycle.Validation, args VolumeArgs) {
	validatePlace(v, args.Node, args.Storage)
	if _, err := propstr.ParseSize(args.Size); err != nil && v.Inputs.Known("size") {
		v.Fail("size", "%v", err)
	}
	if id := args.OwnerVMID; id != nil && settings.CheckVMID(*id) != nil {
		v.Fail("ownerVmId", "%v", settings.CheckVMID(*id))
	}
}

// Compare never replaces: Update refuses what cannot be changed.
func (*Volume) Compare(d *lifecycle.Diff, state VolumeState, args VolumeArgs) {
	d.Same("size", func(_, _ any) bool { return args.size() == state.size() })
	d.Same("format", func(_, now any) bool { return now == nil || valueOf(args.Format) == state.Format })
	d.Same("ownerVmId", func(_, now any) bool { return now == nil || valueOf(args.OwnerVMID) == state.OwnerVMID })
	// A replacement has the same name, and must not begin while a guest holds the disk.
	d.DeleteFirst = true
}

// Create allocates the disk.
func (*Volume) Create(ctx context.Context, req infer.CreateRequest[VolumeArgs]) (response infer.CreateResponse[VolumeState], err error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return response, err
	}
	args := req.Inputs
	format, owner := cmp.Or(valueOf(args.Format), "raw"), cmp.Or(valueOf(args.OwnerVMID), settings.HighestVMID)
	state := VolumeState{VolumeArgs: args, Format: format, OwnerVMID: owner}
	if req.DryRun {
		err = previewVolume(ctx, c, &state)
	} else {
		err = createVolume(ctx, c.API, &state)
	}
	return infer.CreateResponse[VolumeState]{ID: state.location().id(), Output: state}, err
}

// name sets the volume id, which follows from the resource's URN so that a preview knows it.
func (s *VolumeState) name(ctx context.Context, on pve.Storage) error {
	name := fmt.Sprintf("vm-%d-%s", s.OwnerVMID, uniqueName(lifecycle.Current(ctx).URN))
	switch {
	case on.Path != "":
		name = fmt.Sprintf("%d/%s.%s", s.OwnerVMID, name, s.Format)
	case s.Format != "raw":
		return fmt.Errorf("storage %q, of type %s, holds only raw disks; leave format out", on.ID, on.Type)
	}
	s.VolumeID = on.ID + ":" + name
	return nil
}

func previewVolume(ctx context.Context, c *cluster.Cluster, state *VolumeState) error {
	check := preflight.New(ctx, c)
	online := check.Node(state.Node)
	check.Storage(state.Node, state.Storage, "images")
	check.Privilege("/storage/"+state.Storage, "Datastore.AllocateSpace", "allocate a disk")
	check.Privilege("/storage/"+state.Storage, "Datastore.Allocate", "attach and delete a disk that no guest owns")
	if !check.Enabled() || !allKnown(lifecycle.Current(ctx).Inputs, "storage", "format", "ownerVmId") {
		return check.Err()
	}
	if taken, _ := c.API.IDTaken(ctx, state.OwnerVMID); taken {
		check.Fail("%v", errOwnerExists(state.OwnerVMID))
	}
	if s, err := definition(ctx, c.API, state.Storage); err == nil {
		if err := state.name(ctx, s); err != nil {
			check.Fail("%v", err)
		} else if online {
			if found, _ := state.find(ctx, c.API); found != nil {
				check.Warn("%s already exists. The update fails unless this run deletes it first; to keep its data, import it.", state.location())
			}
		}
	}
	return check.Err()
}

func errOwnerExists(vmid int) error {
	return fmt.Errorf("a guest has VMID %d, and deleting it would delete this disk too; set ownerVmId to an id that no guest has", vmid)
}

func createVolume(ctx context.Context, api *pve.Client, state *VolumeState) error {
	s, err := definition(ctx, api, state.Storage)
	if err != nil {
		return err
	}
	if err := cmp.Or(requireContent(ctx, api, s, "images"), state.name(ctx, s)); err != nil {
		return err
	}
	if taken, err := api.IDTaken(ctx, state.OwnerVMID); err != nil {
		return err
	} else if taken {
		return errOwnerExists(state.OwnerVMID)
	}
	if found, err := state.find(ctx, api); err != nil {
		return err
	} else if found != nil {
		return fmt.Errorf("%s already exists and is left as it is. To keep its data, import it with the id %q; "+
			"to replace this resource with an empty disk, use the deleteBeforeReplace option", state.location(), state.location().id())
	}
	return allocate(ctx, api, s, *state)
}

func allocate(ctx context.Context, api *pve.Client, s pve.Storage, state VolumeState) error {
	l := state.location()
	// ZFS wants a multiple of its block size.
	mebibytes := (state.size() + propstr.MiB - 1) / propstr.MiB
	exists := func(ctx context.Context) (bool, error) {
		found, err := state.find(ctx, api)
		return found != nil, err
	}
	err := api.Run(ctx, pve.Call{
		Method: http.MethodPost, Path: l.path("content"), What: "allocate " + l.String(),
		Params: pve.Params{"vmid": state.OwnerVMID, "filename": l.fileName(), "format": string(state.Format),
			"size": fmt.Sprintf("%dM", mebibytes)},
		Limits: []pve.Limit{pve.StorageLimit(l.node, s.ID, s.Shared)}, Done: exists,
	})
	if err == nil || pve.Mentions(err, "already exists", "File exists") {
		return err
	}
	// The name was free a moment ago and Proxmox reported no conflict, so a disk that has it now is ours.
	if made, _ := exists(ctx); made || pve.IsOutcomeUnknown(err) {
		return lifecycle.Partial(err)
	}
	return err
}

// Update grows the disk, and refuses every change that would lose its data.
func (*Volume) Update(
	ctx context.Context, req infer.UpdateRequest[VolumeArgs, VolumeState],
) (response infer.UpdateResponse[VolumeState], err error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return response, err
	}
	r, state := lifecycle.Current(ctx), req.State
	state.VolumeArgs = req.Inputs
	response.Output = state
	if err := refuseRecreate(req.State, req.Inputs); err != nil {
		return response, err
	}
	if !req.DryRun || c.PreviewChecks && allKnown(r.Inputs, "node", "size") {
		err = converge(ctx, c.API, state, req.State.Node, req.DryRun)
	}
	return response, err
}

const recreateAdvice = "that would take a new, empty disk. " +
	"Declare a second Volume and copy the data, or use the replaceOnChanges option to discard it"

// refuseRecreate skips unknown inputs, which are empty.
func refuseRecreate(old VolumeState, args VolumeArgs) error {
	switch {
	case args.Storage != "" && args.Storage != old.Storage:
		return fmt.Errorf("storage cannot change from %s to %s: %s", old.Storage, args.Storage, recreateAdvice)
	case args.Format != nil && *args.Format != old.Format:
		return fmt.Errorf("format cannot change from %s to %s: %s", old.Format, *args.Format, recreateAdvice)
	case args.OwnerVMID != nil && *args.OwnerVMID != old.OwnerVMID:
		return fmt.Errorf("ownerVmId cannot change from %d to %d: %s", old.OwnerVMID, *args.OwnerVMID, recreateAdvice)
	case args.Size != "" && args.size() < old.size() && !old.size().Satisfies(args.size()):
		return errShrink(old.VolumeID, old.size(), args.size())
	}
	return nil
}

func errShrink(volumeID string, from, to propstr.Size) error {
	return fmt.Errorf("size: %s has %s and cannot shrink to %s; declare %s or more", volumeID, from, to, from)
}

func converge(ctx context.Context, api *pve.Client, state VolumeState, oldNode string, preview bool) error {
	r := lifecycle.Current(ctx)
	found, err := state.find(ctx, api)
	switch {
	case err != nil:
		return err
	case found == nil && state.Node != oldNode:
		return fmt.Errorf("node cannot change from %s to %s, which does not have %s: %s", oldNode, state.Node, state.VolumeID, recreateAdvice)
	case found == nil && !r.Creating:
		return fmt.Errorf("%s is gone; run `pulumi refresh`, after which it is made anew and empty", state.location())
	case found == nil && preview:
		return nil
	case found == nil:
		s, err := definition(ctx, api, state.Storage)
		if err != nil {
			return err
		}
		return allocate(ctx, api, s, state)
	}
	live := propstr.Size(found.Size)
	switch {
	case live.Satisfies(state.size()) || r.Ignores("size"):
		return nil
	case live > state.size():
		return errShrink(state.VolumeID, live, state.size())
	}
	return grow(ctx, api, state, preview)
}

// Read reports a size that differs from the declared one.
func (*Volume) Read(
	ctx context.Context, req infer.ReadRequest[VolumeArgs, VolumeState],
) (response infer.ReadResponse[VolumeArgs, VolumeState], err error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return response, err
	}
	r, args, state := lifecycle.Current(ctx), req.Inputs, req.State
	if r.Importing {
		if state, err = importedVolume(ctx, c.API, req.ID); err != nil {
			return response, err
		}
		args = state.VolumeArgs
	}
	found, err := state.find(ctx, c.API)
	switch {
	case pve.IsUnreachable(err) && !r.Importing:
		pve.Report(ctx).Warn(fmt.Sprintf("%s cannot be reached and keeps its state: %v", state.location(), err))
		r.MarkUnconfirmed()
	case err != nil || found == nil:
		return response, err
	case found.Size != 0 && !propstr.Size(found.Size).Satisfies(args.size()):
		args.Size = propstr.Size(found.Size).String()
	}
	if r.Importing {
		state.Format = VolumeFormat(found.Format)
		args.Format = &state.Format
	}
	state.VolumeArgs = args
	return infer.ReadResponse[VolumeArgs, VolumeState]{ID: req.ID, Inputs: args, State: state}, nil
}

func importedVolume(ctx context.Context, api *pve.Client, id string) (VolumeState, error) {
	l, ok := parseID(id)
	match := diskName.FindStringSubmatch(l.name())
	if !ok || match == nil {
		return VolumeState{}, fmt.Errorf("%q is not the id of a disk; write node/volumeId, such as pve1/local-lvm:vm-9999-disk-0", id)
	}
	owner, err := strconv.Atoi(match[1] + match[2])
	if err != nil {
		return VolumeState{}, err
	}
	if taken, err := api.IDTaken(ctx, owner); err != nil {
		return VolumeState{}, err
	} else if taken {
		return VolumeState{}, fmt.Errorf("%s belongs to guest %d and would be deleted with it; manage it as one of that guest's disks",
			l.volumeID, owner)
	}
	args := VolumeArgs{Node: l.node, Storage: l.storage(), OwnerVMID: &owner}
	return VolumeState{VolumeArgs: args, VolumeID: l.volumeID, OwnerVMID: owner}, nil
}

// Delete destroys the disk, if it is sure that no guest names it.
func (*Volume) Delete(ctx context.Context, req infer.DeleteRequest[VolumeState]) (response infer.DeleteResponse, err error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return response, err
	}
	l := req.State.location()
	if found, err := req.State.find(ctx, c.API); err != nil || found == nil {
		return response, err
	}
	if err := requireUnused(ctx, c.API, l); err != nil {
		return response, errors.Join(fmt.Errorf("%s is not deleted", l), err)
	}
	return response, DeleteVolume(ctx, c.API, l.node, l.volumeID)
}
