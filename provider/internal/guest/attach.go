package guest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storage"
)

const (
	// attachmentsAge is long, so that a run reads each of the other guests once however many volumes it attaches.
	attachmentsAge = 10 * time.Minute
	// When a volume moves between guests, the engine starts their updates in any order.
	// detachGrace is for the update that detaches it to begin, and detachTimeout for it to end.
	detachGrace   = 10 * time.Second
	detachTimeout = 15 * time.Minute
)

// detaching holds the ids of the volumes that updates in progress are taking from their guests.
// It only says how long to wait: whether a volume is free is always read from the cluster.
type detaching struct{ sync.Map }

func (j *Job) isBeingDetached(volumeID string) bool {
	_, found := cluster.Local[detaching](j.Cluster).Load(volumeID)
	return found
}

// outgoingVolumes returns the volumes that the program no longer gives to the guest, by slot.
func (j *Job) outgoingVolumes() map[string]string {
	ids, kept := declaredVolumeIDs(j.Request.Recorded), slices.Collect(maps.Values(declaredVolumeIDs(j.Request.Inputs)))
	maps.DeleteFunc(ids, func(_, id string) bool { return slices.Contains(kept, id) })
	return ids
}

// announceDetaches makes the guests that are to get this one's outgoing volumes wait until done is called.
func (j *Job) announceDetaches() (done func()) {
	announced, ids := cluster.Local[detaching](j.Cluster), j.outgoingVolumes()
	for _, id := range ids {
		announced.Store(id, true)
	}
	return func() {
		for _, id := range ids {
			announced.Delete(id)
		}
	}
}

// detachForExchange gives up the outgoing volumes first if an incoming one is yet to be detached, as its guest may in
// turn be waiting for them. It reports whether it wrote.
func (j *Job) detachForExchange(ctx context.Context, incoming []string) (bool, error) {
	writes := Config{}
	for slot, id := range j.outgoingVolumes() {
		if j.Table.Volume(slot, j.Live[slot]).ID == id && j.isForeign(id) {
			writes[slot] = ""
		}
	}
	if len(writes) == 0 || !slices.ContainsFunc(incoming, j.isBeingDetached) {
		return false, nil
	}
	return true, j.write(ctx, writes, false)
}

// lockUnattached waits until no other guest has the volumes, and keeps this provider's other guests from them until unlock.
func (j *Job) lockUnattached(ctx context.Context, ids []string) (unlock func(), err error) {
	var unlocks []func()
	unlock = func() {
		for _, release := range unlocks {
			release()
		}
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		release, err := j.API.Lock(ctx, "the attachment of "+id)
		if err == nil {
			unlocks = append(unlocks, release)
			err = j.awaitUnattached(ctx, id)
		}
		if err != nil {
			unlock()
			return nil, err
		}
	}
	return unlock, nil
}

func (j *Job) awaitUnattached(ctx context.Context, id string) error {
	if j.Owner(j.Guest).Owns(planner.Volume{ID: id}) {
		return nil
	}
	var holder *storage.VolumeUser
	began := time.Now()
	err := pve.Await(ctx, pve.Wait{
		What: id + " to be free", Advice: "Detach it from the other guest first.", Timeout: detachTimeout,
		Poll: func(ctx context.Context) (done bool, seen string, err error) {
			mayWait := j.isBeingDetached(id) || time.Since(began) < detachGrace
			if holder, err = j.otherUser(ctx, id); holder == nil {
				return true, "", err
			}
			return !mayWait || holder.Snapshot != "", "in use as " + holder.String(), nil
		},
	})
	switch {
	case err != nil || holder == nil:
		return err
	case holder.Snapshot != "":
		return fmt.Errorf("%s is named as %s, and a rollback to that would overwrite this guest's data; delete the snapshot first", id, holder)
	}
	return fmt.Errorf("%s is attached to guest %d as %s, and two guests writing to it would destroy its data; detach it there first, "+
		"or set the deleteBeforeReplace option if that is the guest being replaced", id, holder.VMID, holder.Key)
}

// otherUser prefers a snapshot, which no update gives up.
func (j *Job) otherUser(ctx context.Context, id string) (found *storage.VolumeUser, err error) {
	users, err := storage.UsersOf(ctx, j.API, j.Node, id, attachmentsAge)
	if err != nil {
		return nil, err
	}
	for _, user := range users {
		if user.VMID != j.VMID && (found == nil || user.Snapshot != "") {
			found = &user
		}
	}
	return found, nil
}
