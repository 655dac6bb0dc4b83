package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// name sets the volume id, which follows from the resource's URN so that a preview knows it.
func (s *VolumeState) name(ctx context.Context, on pve.Storage) error {
	name := fmt.Sprintf("vm-%d-%s", s.OwnerVMID, uniqueName(lifecycle.Current(ctx).URN))
	switch {
	case on.Path != "":
		name = fmt.Sprintf("%d/%s.%s", s.OwnerVMID, name, s.Format)
	case s.Format != "raw" && slices.Contains(on.Formats(), string(s.Format)):
		name += "." + string(s.Format)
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
	if free, err := c.API.ReserveForVolumes(ctx, state.OwnerVMID); !free && err == nil {
		check.Fail("%v", errOwnerExists(state.OwnerVMID))
	}
	if s, err := definition(ctx, c.API, state.Storage); err == nil {
		if s.Type == "lvm" && state.Format == "raw" {
			check.Warn("a VM with a raw disk on %s, which is thick LVM, cannot have snapshots. "+
				"From Proxmox VE 9, format qcow2 allows them if the storage has snapshot-as-volume-chain.", s.ID)
		}
		if err := state.name(ctx, s); err != nil {
			check.Fail("%v", err)
		} else if online {
			preflight.Expect(c, preflight.File, state.VolumeID)
			if found, _ := findNamesake(ctx, c.API, *state); found != nil {
				check.Warn("%s already exists. The update fails unless this run deletes it first; to keep its data, import it.", found)
			}
		}
	}
	return check.Err()
}

func errOwnerExists(vmid int) error {
	return fmt.Errorf("a guest has VMID %d, and deleting it would delete this disk too; set ownerVmId to an id that no guest has", vmid)
}

func createVolume(ctx context.Context, c *cluster.Cluster, state *VolumeState) error {
	c.API.PrefetchDisks(ctx)
	s, err := definition(ctx, c.API, state.Storage)
	if err != nil {
		return err
	}
	if err := cmp.Or(requireContent(ctx, c.API, s, "images"), state.name(ctx, s)); err != nil {
		return err
	}
	if free, err := c.API.ReserveForVolumes(ctx, state.OwnerVMID); err != nil {
		return err
	} else if !free {
		return errOwnerExists(state.OwnerVMID)
	}
	h, unlock, err := state.holders(ctx, c, newHolder(ctx))
	if err != nil {
		return err
	}
	defer unlock()
	if found, err := findNamesake(ctx, c.API, *state); err != nil {
		return err
	} else if found != nil {
		return fmt.Errorf("%s already exists and is left as it is. It was made for this resource, by an interrupted run or for the "+
			"state entry that is being replaced. To keep its data, import it with the id %q. For an empty disk, "+
			"replace with the deleteBeforeReplace option, or remove a leftover there with `pvesm free %s`", found, found.id(), found.volumeID)
	}
	fingerprint, err := h.join(ctx, true)
	if err != nil {
		return err
	}
	state.Fingerprint = &fingerprint
	err = allocate(ctx, c.API, s, *state)
	if err != nil && !errors.As(err, new(infer.ResourceInitFailedError)) {
		h.undoJoin(ctx, true)
	}
	return err
}

// findNamesake looks for a disk that was made for this resource, also with another node, storage, format or owner.
// One elsewhere that a guest uses is no leftover: a state entry stands for it, and is being replaced.
func findNamesake(ctx context.Context, api *pve.Client, state VolumeState) (*location, error) {
	if found, err := state.find(ctx, api); err != nil {
		return nil, err
	} else if found != nil {
		return new(state.location()), nil
	}
	disks, err := api.Disks(ctx)
	if err != nil {
		return nil, err
	}
	name := uniqueName(lifecycle.Current(ctx).URN)
	for _, disk := range disks {
		if match := volumeName.FindStringSubmatch(disk.VolumeID); match == nil || match[1] != name {
			continue
		}
		l := location{disk.Node, disk.VolumeID}
		if found, err := l.find(ctx, api, pve.Params{"vmid": disk.Owner}); err != nil {
			return nil, err
		} else if found == nil {
			continue
		}
		if users, err := UsersOf(ctx, api, l.node, l.volumeID, RecentUse); err != nil {
			return nil, err
		} else if len(users) == 0 {
			return &l, nil
		}
	}
	return nil, nil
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
