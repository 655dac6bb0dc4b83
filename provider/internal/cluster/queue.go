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
}

// Add queues a change, and reports whether the caller must start the key's worker.
func (q *Queue[T]) Add(key string, change T) (needsWorker bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.waiting == nil {
		q.waiting = map[string][]T{}
	}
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
	for seen, deadline := 0, time.Now().Add(maxGather); ; time.Sleep(quietPeriod) {
		q.mutex.Lock()
		waiting := q.waiting[key]
		settled := len(waiting) <= seen || time.Now().After(deadline)
		if len(waiting) == 0 {
			delete(q.waiting, key)
		} else if settled {
			q.waiting[key] = nil
		}
		q.mutex.Unlock()
		if settled {
			return waiting
		}
		seen = len(waiting)
	}
}
