package guest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// This file serves the resources that belong to a guest and name it by its VMID, such as a snapshot.

// Find reads the config of the guest that has the id, whichever of the kinds it is.
// If the guest is listed but cannot be read, the job comes with the error.
func Find(ctx context.Context, vmid int, kinds ...Finder) (*Job, error) {
	connected, err := cluster.From(ctx)
	if err != nil {
		return nil, err
	}
	api := connected.API
	for _, list := range []func(context.Context) ([]pve.Guest, error){api.Guests, api.FreshGuests} {
		guests, err := list(ctx)
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(guests, func(g pve.Guest) bool { return g.VMID == vmid })
		for _, kind := range kinds {
			if at >= 0 && guests[at].Type == kind.Type() {
				j := &Job{Guest: &Guest{Kind: kind.Kind, API: api, VMID: vmid, Node: guests[at].Node}, Cluster: connected, driver: kind.Driver}
				return j, j.locate(ctx, j.ReadConfig)
			}
		}
	}
	return nil, fmt.Errorf("guest %d: %w", vmid, (&Guest{API: api, VMID: vmid}).explainAbsence(ctx))
}

// Identity tells the guest from others that have had its VMID, for [Replaced].
func (j *Job) Identity() string {
	return fingerprint{j.driver.Fingerprint(j.Live), j.marks.id}.String()
}

// Is reports whether the guest is the one that had the identity.
func (j *Job) Is(identity string) bool {
	return parseFingerprint(j.Identity()).overlaps(parseFingerprint(identity))
}

// IsRunning asks the guest's node.
func (j *Job) IsRunning(ctx context.Context) (bool, error) {
	err := j.locate(ctx, j.readStatus)
	return j.Running, err
}

// IdentityIn is the part of the guest's identity that a config has, such as a snapshot's.
func (j *Job) IdentityIn(config Config) string { return j.driver.Fingerprint(config) }

// Outlook is what this run does to a guest, or in a preview would do.
type Outlook struct {
	// New is true if the guest is made anew.
	New bool
	// Volumes is what a previewed guest will have.
	Volumes []planner.Volume
}

// outlooks holds an Outlook by VMID.
type outlooks struct{ sync.Map }

func (j *Job) noteOutlook(outlook Outlook) { cluster.Local[outlooks](j.Cluster).Store(j.VMID, outlook) }

// OutlookOf is known for a guest that this provider has made or previewed.
func OutlookOf(c *cluster.Cluster, vmid int) (outlook Outlook, known bool) {
	value, _ := cluster.Local[outlooks](c).Load(vmid)
	outlook, known = value.(Outlook)
	return outlook, known
}

// Replaced reports whether the stack's guest with this id seems to be another than the one that had the identity.
// It makes no request and is no proof: it tells a Diff that an Update should look.
func Replaced(ctx context.Context, vmid int, identity string) bool {
	connected, err := cluster.From(ctx)
	if err != nil {
		return false
	}
	if outlook, _ := OutlookOf(connected, vmid); outlook.New {
		return true
	}
	guests := cluster.Local[tracked](connected).where(func(g trackedGuest) bool { return g.VMID == vmid })
	return len(guests) > 0 && !slices.ContainsFunc(guests, func(g trackedGuest) bool {
		return parseFingerprint(g.Fingerprint).overlaps(parseFingerprint(identity))
	})
}

// overlaps allows for the changes that a guest goes through, such as a container's new hostname or NIC.
func (f fingerprint) overlaps(other fingerprint) bool {
	if f.nonce != "" && other.nonce != "" {
		return f.nonce == other.nonce
	}
	parts := strings.Fields(f.config)
	// A container's hostname comes first, and counts only if there is nothing else.
	if len(parts) > 1 {
		parts = parts[1:]
	}
	return slices.ContainsFunc(strings.Fields(other.config), func(part string) bool { return slices.Contains(parts, part) })
}

// followTasks waits for the guest's running tasks of the given types, and returns those that succeeded.
func (g *Guest) followTasks(ctx context.Context, types ...string) (succeeded []pve.UPID, err error) {
	tasks, err := g.activeTasks(ctx, g.Node, types...)
	for _, task := range tasks {
		if task.ID != strconv.Itoa(g.VMID) {
			continue
		}
		ok, err := g.API.Follow(ctx, fmt.Sprintf("wait for the earlier %s task of %s", task.Type, g), task)
		if err != nil {
			return nil, err
		}
		if ok {
			succeeded = append(succeeded, task)
		}
	}
	return succeeded, err
}
