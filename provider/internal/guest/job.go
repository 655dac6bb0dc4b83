package guest

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// sharedState is what the jobs of one provider share, apart from the client's cached queries.
type sharedState struct {
	// firstListings outlive writes: they hold a node's guests from before this provider created any there.
	firstListings perKey[nodeListing, pve.Memo[[]Summary]]
	// firstGuests is the same for the whole cluster.
	firstGuests pve.Memo[[]pve.Guest]
	// sources outlive writes to other guests, so that a fleet of clones reads its template once.
	sources perKey[sourceQuery, pve.Memo[foundSource]]
	// templates holds, by URN, the ids of the templates that this provider has made or updated.
	templates sync.Map
	// chosenIDs holds, by VMID, the names of the resources for which this provider has chosen an id.
	chosenIDs sync.Map
	// replication holds, by VMID, the jobs of guests that were destroyed to be rebuilt.
	replication sync.Map
	// unrecorded holds, by VMID, the marks of guests that may be leftovers.
	unrecorded perKey[int, pve.Memo[unrecordedMark]]
	// unmarkTracked is done when a leftover shows that the last run was killed.
	unmarkTracked perKey[*Kind, sync.Once]
}

type nodeListing struct {
	kind *Kind
	node string
}

func (j *Job) shared() *sharedState { return cluster.Local[sharedState](j.Cluster) }

type perKey[K comparable, V any] struct{ values sync.Map }

func (p *perKey[K, V]) at(key K) *V {
	value, _ := p.values.LoadOrStore(key, new(V))
	return value.(*V)
}

// Result is what a call found or left.
type Result struct {
	Outputs
	// ID is empty if there is no guest.
	ID   string
	Name string
	// Config is the live config, if it was read.
	Config Config
	// Inputs is the declaration as the cluster has it, from Read.
	Inputs lifecycle.Tree
}

// Job is one resource operation on one guest.
type Job struct {
	*Guest
	Cluster *cluster.Cluster
	Request *lifecycle.Request
	// Written holds the keys that this job has written.
	Written map[string]bool
	// Deferred is set by a driver whose changes reach the running guest only at its next boot.
	Deferred   bool
	Previewing bool

	driver       Driver
	storageByID  func(id string) pve.Storage
	keepsTagCase func() bool
	progress
	turn
	outputs       Outputs
	reserve       pve.Reserver
	configured    bool // the declared config has been written
	booted        bool // this job started the guest
	createdInPool bool // the create request named the pool
	// staysUnrecorded is set if this run will not remove the guest's unrecorded mark.
	staysUnrecorded bool
}

func (k *Kind) newJob(ctx context.Context, driver Driver, previous Outputs) (*Job, error) {
	connected, err := cluster.From(ctx)
	if err != nil {
		return nil, err
	}
	markAddressesSecret(lifecycle.Current(ctx))
	j := &Job{
		Guest:   &Guest{Kind: k, API: connected.API, VMID: previous.VMID, Node: previous.CurrentNode},
		Cluster: connected, Request: lifecycle.Current(ctx), Written: map[string]bool{},
		driver: driver, outputs: previous, reserve: connected.API.ReserveID,
	}
	j.storageByID = func(id string) pve.Storage { return j.Storage(ctx, id) }
	j.keepsTagCase = func() bool { return j.mayLook() && keepsTagCase(ctx, j.API) }
	return j, nil
}

// result describes the guest as last read.
func (j *Job) result() Result {
	o := &j.outputs
	o.VMID, o.CurrentNode = j.VMID, j.Node
	var config Config
	if j.Live != nil && !j.isBeingCreated() {
		config = j.Live
		o.Fingerprint, o.Status, o.PendingChanges = j.fingerprintOf(j.Live), powerName(j.Running), j.Pending
		o.VolumeIDs = map[string]string{}
		for _, volume := range j.Table.Volumes(j.Live) {
			o.VolumeIDs[volume.Key] = volume.ID
		}
		j.recordAddresses(j.Live, nil)
	}
	return Result{Outputs: *o, ID: strconv.Itoa(j.VMID), Name: j.Name(), Config: config}
}

func powerName(running bool) string {
	if running {
		return "running"
	}
	return "stopped"
}

func (j *Job) number(path ...string) int {
	number, _ := j.Request.Inputs.Get(path...).(float64)
	return int(number)
}

// duration reads an input that Validate has checked.
func (j *Job) duration(fallback time.Duration, path ...string) time.Duration {
	if duration, err := ParseDuration(j.Request.Inputs.Text(path...)); err == nil {
		return duration
	}
	return fallback
}

// AllowsRestart reports whether the program lets an update restart the guest.
func (j *Job) AllowsRestart() bool { return j.Request.Inputs.Get("allowRestart") != false }

// Storage returns a storage's definition, which is zero if the login may not see it.
func (j *Job) Storage(ctx context.Context, id string) pve.Storage {
	if !j.mayLook() {
		return pve.Storage{}
	}
	storages, _ := j.Storages(ctx)
	if at := slices.IndexFunc(storages, func(s pve.Storage) bool { return s.ID == id }); at >= 0 {
		return storages[at]
	}
	return pve.Storage{}
}

// Storages lists the storages. In a preview they are as the run's storage resources will leave them.
func (j *Job) Storages(ctx context.Context) ([]pve.Storage, error) {
	storages, err := j.API.Storages(ctx)
	if j.Previewing {
		storages = preflight.WithExpectedStorages(j.Cluster, storages)
	}
	return storages, err
}

func (j *Job) storageLimits(ctx context.Context, ids ...string) []pve.Limit {
	var limits []pve.Limit
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if id != "" {
			limits = append(limits, pve.StorageLimit(j.Node, id, j.Storage(ctx, id).Shared))
		}
	}
	return limits
}

func storageOf(volumeID string) string { return planner.Volume{ID: volumeID}.Storage() }

func storagesOf(volumes []planner.Volume) []string {
	ids := make([]string, len(volumes))
	for i, volume := range volumes {
		ids[i] = volume.Storage()
	}
	return ids
}
