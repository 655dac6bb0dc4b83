package core

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// StandardLockWait is how long a real server waits for most locks.
// Timing.LockTimeout replaces it, and scales the other waits in proportion.
const StandardLockWait = 10 * time.Second

// LockMode says whether others may hold a lock at the same time.
type LockMode bool

// Lock modes.
const (
	Exclusive LockMode = false
	Shared    LockMode = true
)

type namedLock struct {
	holders int
	mode    LockMode
	// queue holds each waiter's deadline.
	queue   []*time.Time
	changed chan struct{}
}

// The kernel hands an flock to its waiters in turn. A cluster lock is polled, so any waiter may win.
type lockOrder bool

const (
	inTurn   lockOrder = true
	anyOrder lockOrder = false
)

// Flock takes the lock on a file of the process's node, waiting as long as a real server would wait.
// Locks are not reentrant. Calling unlock again does nothing.
func (p *Proc) Flock(file string, mode LockMode, wait time.Duration) (unlock func(), err error) {
	return p.acquire(p.Node.Name+":"+file, mode, inTurn, wait, fmt.Errorf("can't lock file '%s' - got timeout", file))
}

// LockGuest takes the flock on a guest's configuration.
func (p *Proc) LockGuest(kind string, vmid int, mode LockMode, wait time.Duration) (unlock func(), err error) {
	return p.Flock(GuestLockFile(kind, vmid), mode, wait)
}

// GuestLockFile names the file whose flock guards a guest's configuration.
func GuestLockFile(kind string, vmid int) string {
	if kind == LXC {
		return fmt.Sprintf("/run/lock/lxc/pve-config-%d.lock", vmid)
	}
	return fmt.Sprintf("/var/lock/qemu-server/lock-%d.conf", vmid)
}

// LockStorage takes the lock that guards allocating and freeing volumes.
func (p *Proc) LockStorage(storage *Storage) (unlock func(), err error) {
	if storage.Shared {
		timeout := fmt.Errorf("cfs-lock 'storage-%s' error: got lock request timeout", storage.ID)
		return p.acquire("storage-"+storage.ID, Exclusive, anyOrder, StandardLockWait, timeout)
	}
	return p.Flock("/var/lock/pve-manager/pve-storage-"+storage.ID, Exclusive, StandardLockWait)
}

// Scaled shortens a real server's wait in the proportion that lock waits are shortened.
func (p *Proc) Scaled(wait time.Duration) time.Duration {
	return time.Duration(float64(wait) * float64(p.Cluster.Timing.LockTimeout) / float64(StandardLockWait))
}

func (p *Proc) acquire(key string, mode LockMode, order lockOrder, wait time.Duration, timeout error) (func(), error) {
	c := p.Cluster
	if c.locks[key] == nil {
		c.locks[key] = &namedLock{changed: make(chan struct{})}
	}
	lock, deadline := c.locks[key], c.Now().Add(p.Scaled(wait))
	announce := func() {
		close(lock.changed)
		lock.changed = make(chan struct{})
		if lock.holders+len(lock.queue) == 0 {
			delete(c.locks, key)
		}
	}
	lock.queue = append(lock.queue, &deadline)
	defer func() {
		lock.queue = slices.DeleteFunc(lock.queue, func(waiter *time.Time) bool { return waiter == &deadline })
		announce()
	}()
	for !lock.admits(mode, order == anyOrder || lock.queue[0] == &deadline) {
		if !c.Now().Before(deadline) {
			return nil, timeout
		}
		if _, err := p.WaitFor(lock.changed, deadline.Sub(c.Now())); err != nil {
			return nil, err
		}
	}
	lock.holders++
	lock.mode = mode
	return sync.OnceFunc(func() {
		lock.holders--
		announce()
	}), nil
}

func (l *namedLock) admits(mode LockMode, isNext bool) bool {
	if l.holders == 0 {
		return isNext
	}
	return mode == Shared && l.mode == Shared
}
