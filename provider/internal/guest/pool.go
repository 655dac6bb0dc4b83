package guest

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// listed is the guest in the cluster's shared listing, or zero.
func (j *Job) listed(ctx context.Context) (pve.Guest, error) {
	guests, err := j.API.Guests(ctx)
	if at, found := slices.BinarySearchFunc(guests, j.VMID, func(g pve.Guest, id int) int { return g.VMID - id }); found {
		return guests[at], nil
	}
	return pve.Guest{}, err
}

// listedPool is "" for a guest in no pool, and also without Pool.Audit.
func (j *Job) listedPool(ctx context.Context) (string, error) {
	listed, err := j.listed(ctx)
	return listed.Pool, err
}

func (j *Job) convergePool(ctx context.Context) error {
	r := j.Request
	wanted := r.Inputs.Text("pool")
	// A new guest has joined its pool already.
	if !r.Manages("pool") && !r.Dropped("pool") || j.createdInPool {
		return nil
	}
	current, err := j.listedPool(ctx)
	if err != nil {
		return err
	}
	if current == "" && !r.Changed("pool") || current != "" && current == wanted {
		return nil
	}
	if wanted != "" {
		return j.API.JoinPool(ctx, wanted, "vms", strconv.Itoa(j.VMID))
	}
	if left := cmp.Or(r.Before.Text("pool"), current); left != "" {
		return j.API.LeavePool(ctx, left, "vms", strconv.Itoa(j.VMID))
	}
	return nil
}

// observePool keeps the declared pool when permissions may be what hides it.
func (j *Job) observePool(ctx context.Context, seen lifecycle.Tree) error {
	declared := seen.Text("pool")
	if declared == "" && !j.Request.Imported {
		return nil
	}
	current, err := j.listedPool(ctx)
	if err != nil || current == declared {
		return err
	}
	if current != "" {
		seen["pool"] = current
		return nil
	}
	audits, err := j.Holds(ctx, "/pool/"+declared, "Pool.Audit")
	if audits {
		delete(seen, "pool")
	}
	return err
}
