package core

import (
	"fmt"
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
	holders  int
	mode     LockMode
	released chan struct{}
}

// Flock takes the lock on a file of the process's node, waiting as long as a real server would wait.
// Locks are not reentrant. Calling unlock again does nothing.
func (p *Proc) Flock(file string, mode LockMode, wait time.Duration) (unlock func(), err error) {
	return p.acquire(p.Node.Name+":"+file, mode, wait, fmt.Errorf("can't lock file '%s' - got timeout", file))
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
		return p.acquire("storage-"+storage.ID, Exclusive, StandardLockWait, timeout)
	}
	return p.Flock("/var/lock/pve-manager/pve-storage-"+storage.ID, Exclusive, StandardLockWait)
}

// Scaled shortens a real server's wait in the proportion that lock waits are shortened.
func (p *Proc) Scaled(wait time.Duration) time.Duration {
	return time.Duration(float64(wait) * float64(p.Cluster.Timing.LockTimeout) / float64(StandardLockWait))
}

func (p *Proc) acquire(key string, mode LockMode, wait time.Duration, timeout error) (func(), error) {
	c := p.Cluster
	deadline := time.Now().Add(p.Scaled(wait))
	for held := c.locks[key]; held != nil && (mode == Exclusive || held.mode == Exclusive); held = c.locks[key] {
		if !time.Now().Before(deadline) {
			return nil, timeout
		}
		if _, err := p.WaitFor(held.released, time.Until(deadline)); err != nil {
			return nil, err
		}
	}
	if c.locks[key] == nil {
		c.locks[key] = &namedLock{mode: mode, released: make(chan struct{})}
	}
	lock := c.locks[key]
	lock.holders++
	return sync.OnceFunc(func() {
		if lock.holders--; lock.holders == 0 {
			delete(c.locks, key)
			close(lock.released)
		}
	}), nil
}
