package cluster

import (
	"slices"
	"sync"
	"time"
)

// A reload of the network takes seconds and disturbs traffic, so a worker waits until changes stop arriving.
const (
	quietPeriod = 200 * time.Millisecond
	maxGather   = 3 * time.Second
)

// Queue gathers the changes that arrive together, so that one worker for each key can make them live at once.
// Get it from [Local].
type Queue[T comparable] struct {
	mutex sync.Mutex
	// waiting has an entry for each key that has a worker.
	waiting map[string][]T
	// arrived is when each key's latest change came.
	arrived map[string]time.Time
}

// Add queues a change, and reports whether the caller must start the key's worker.
func (q *Queue[T]) Add(key string, change T) (needsWorker bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.waiting == nil {
		q.waiting, q.arrived = map[string][]T{}, map[string]time.Time{}
	}
	q.arrived[key] = time.Now()
	waiting, hasWorker := q.waiting[key]
	q.waiting[key] = append(waiting, change)
	return !hasWorker
}

// Withdraw takes a change out, and reports false if the worker already has it.
func (q *Queue[T]) Withdraw(key string, change T) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	index := slices.Index(q.waiting[key], change)
	if index >= 0 {
		q.waiting[key] = slices.Delete(q.waiting[key], index, index+1)
	}
	return index >= 0
}

// Gather takes the key's changes once they stop arriving. If there are none, the worker must retire.
func (q *Queue[T]) Gather(key string) []T {
	began := time.Now()
	for {
		q.mutex.Lock()
		waiting := q.waiting[key]
		// What depends on the last changes arrives only now, so a worker that comes back waits too.
		quiet := min(time.Since(began), time.Since(q.arrived[key]))
		settled := len(waiting) == 0 || quiet >= quietPeriod || time.Since(began) > maxGather
		if len(waiting) == 0 {
			delete(q.waiting, key)
		} else if settled {
			q.waiting[key] = nil
		}
		q.mutex.Unlock()
		if settled {
			return waiting
		}
		time.Sleep(quietPeriod - quiet)
	}
}
