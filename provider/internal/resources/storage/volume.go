package storage

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

var (
	diskName = regexp.MustCompile(`^(?:(\d+)/[^/\s]+|vm-(\d+)-[^/\s]+)$`)
	// volumeName matches the id of a disk that a Volume made, and captures its uniqueName.
	volumeName = regexp.MustCompile(`[:/]vm-\d+-((?:[a-z0-9-]+-)?[0-9a-f]{8})(?:\.(?:raw|qcow2|vmdk))?$`)
)

// OwnerOf returns the VMID that a disk is named after, or 0 if its name does not say.
func OwnerOf(volumeID string) int {
	match := diskName.FindStringSubmatch(location{volumeID: volumeID}.name())
	if match == nil {
		return 0
	}
	owner, _ := strconv.Atoi(match[1] + match[2])
	return owner
}

// IsVolume reports whether a disk is named as a Volume names it.
func IsVolume(volumeID string) bool { return volumeName.MatchString(volumeID) }

// Volume is a data disk that no guest owns.
type Volume struct{}

// Annotate describes the resource.
func (v *Volume) Annotate(a infer.Annotator) {
	a.Describe(v, "A data disk that outlives the VM it is attached to, so that the VM can be rebuilt and the data kept. "+
		"Attach it with a disk's `volumeId`.\n\n"+
		"It belongs to a VMID that no guest has, so deleting a VM leaves it. It is never deleted while a guest's config names it, "+
		"and no change of its inputs replaces or shrinks it. Storage replication leaves it out.\n\n"+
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
	a.Describe(&args.Format, "The image format. Directory, NFS and CIFS storages offer a choice, and from Proxmox VE 9 thick LVM "+
		"offers `qcow2`. Default: `raw`. It cannot be changed.")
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
	VolumeID    string       `pulumi:"volumeId"`
	Format      VolumeFormat `pulumi:"format"`
	OwnerVMID   int          `pulumi:"ownerVmId"`
	Fingerprint *string      `pulumi:"fingerprint,optional"`
}

// Annotate describes the outputs.
func (s *VolumeState) Annotate(a infer.Annotator) {
	a.Describe(&s.VolumeID, "The id to give to a VM's disk, such as `local-lvm:vm-999999999-data-5f1c09ab`. Known in previews.")
	a.Describe(&s.Format, "The image format.")
	a.Describe(&s.OwnerVMID, "The VMID that the disk is named after.")
	a.Describe(&s.Fingerprint, "A value that tells this resource from another for the same disk.")
}

func (s VolumeState) holders(ctx context.Context, c *cluster.Cluster, holder string) (h *holders, unlock func(), err error) {
	return lockHolders(ctx, c, s.Node, s.VolumeID, holder)
}

func (s VolumeState) location() location { return location{s.Node, s.VolumeID} }

func (s VolumeState) find(ctx context.Context, api *pve.Client) (*entry, error) {
	return s.location().find(ctx, api, pve.Params{"vmid": s.OwnerVMID})
}

// findUnconverted is find, but fails for a disk that has become part of a template: it has another name, and is not gone.
func (s VolumeState) findUnconverted(ctx context.Context, api *pve.Client) (*entry, error) {
	if found, err := s.find(ctx, api); found != nil || err != nil {
		return found, err
	}
	name := s.location().name()
	converted := location{s.Node, s.location().storage() + ":" + strings.Replace(name, "vm-", "base-", 1)}
	if found, _ := converted.find(ctx, api, pve.Params{"vmid": s.OwnerVMID}); found != nil {
		return nil, fmt.Errorf("%s has become %s, as its VM was converted to a template. To get the data back, make a full clone "+
			"of that template; then drop this resource with `pulumi state delete`", s.VolumeID, converted)
	}
	return nil, nil
}

// Validate checks the inputs.
func (*Volume) Validate(v *lifecycle.Validation, args VolumeArgs) {
	validatePlace(v, args.Node, args.Storage)
	if _, err := propstr.ParseSize(args.Size); err != nil && v.Inputs.Known("size") {
		v.Fail("size", "%v", err)
	}
	if args.OwnerVMID == nil {
		return
	}
	if err := settings.CheckVMID(*args.OwnerVMID); err != nil {
		v.Fail("ownerVmId", "%v", err)
	} else if c, err := cluster.From(v.Context); err == nil {
		c.API.AvoidID(*args.OwnerVMID)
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
		err = createVolume(ctx, c, &state)
	}
	return infer.CreateResponse[VolumeState]{ID: state.location().id(), Output: state}, err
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
	found, err := state.findUnconverted(ctx, api)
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
	found, err := state.findUnconverted(ctx, c.API)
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
		if err := joinImportedVolume(ctx, c, &state); err != nil {
			return response, err
		}
	}
	state.VolumeArgs = args
	return infer.ReadResponse[VolumeArgs, VolumeState]{ID: req.ID, Inputs: args, State: state}, nil
}

func joinImportedVolume(ctx context.Context, c *cluster.Cluster, state *VolumeState) error {
	h, unlock, err := state.holders(ctx, c, newHolder(ctx))
	if err != nil {
		return err
	}
	defer unlock()
	madeByAnother := isOfSibling(lifecycle.Current(ctx).URN, state.VolumeID)
	if (madeByAnother || h.others() > 0) && h.readOnly {
		pve.Report(ctx).Warn(fmt.Sprintf("%s was made by another Volume of this stack. Set that one's retainOnDelete option "+
			"before you remove it, or it deletes the disk", state.location()))
	}
	fingerprint, err := h.joinImported(ctx, madeByAnother)
	state.Fingerprint = &fingerprint
	return err
}

// isOfSibling reports whether a disk's name shows that a Volume beside this one made it, which may have left no record.
func isOfSibling(urn resource.URN, volumeID string) bool {
	match := volumeName.FindStringSubmatch(volumeID)
	if match == nil || match[1] == uniqueName(urn) {
		return false
	}
	slug := match[1][:max(strings.LastIndex(match[1], "-"), 0)]
	return match[1] == uniqueName(resource.URN(strings.TrimSuffix(string(urn), urn.Name())+slug))
}

func importedVolume(ctx context.Context, api *pve.Client, id string) (VolumeState, error) {
	l, ok := parseID(id)
	owner := OwnerOf(l.volumeID)
	if !ok || owner == 0 {
		return VolumeState{}, fmt.Errorf("%q is not the id of a disk; write node/volumeId, such as pve1/local-lvm:vm-9999-disk-0", id)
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

// Delete destroys the disk, if it is sure that no other resource stands for it and no guest names it.
func (*Volume) Delete(ctx context.Context, req infer.DeleteRequest[VolumeState]) (response infer.DeleteResponse, err error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return response, err
	}
	holder, generation := parseFingerprint(valueOf(req.State.Fingerprint))
	h, unlock, err := req.State.holders(ctx, c, holder)
	if err != nil {
		return response, err
	}
	defer unlock()
	kept, err := h.leave(ctx, generation, true, func() error { return deleteDisk(ctx, c.API, req.State) })
	if kept != "" {
		pve.Report(ctx).Warn(fmt.Sprintf("%s is left in place, as %s. If nothing needs it, remove it there with `pvesm free %s`",
			req.State.location(), kept, req.State.VolumeID))
	}
	return response, err
}

func deleteDisk(ctx context.Context, api *pve.Client, state VolumeState) error {
	l := state.location()
	found, err := state.find(ctx, api)
	if found == nil {
		return err
	}
	live := propstr.Size(found.Size)
	// A disk never shrinks.
	if live != 0 && live < state.size() && !live.Satisfies(state.size()) && !lifecycle.Current(ctx).Creating {
		pve.Report(ctx).Warn(fmt.Sprintf("%s is left in place, as it has %s and so is not the disk of %s that this resource managed",
			l, live, state.size()))
		return nil
	}
	if err := requireUnused(ctx, api, l); err != nil {
		return fmt.Errorf("%s is not deleted: %w", l, err)
	}
	return DeleteVolume(ctx, api, l.node, l.volumeID)
}
