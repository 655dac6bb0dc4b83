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
	// expected counts each key's changes that are still being checked.
	expected map[string]int
}

func (q *Queue[T]) lock() {
	q.mutex.Lock()
	if q.waiting == nil {
		q.waiting, q.arrived, q.expected = map[string][]T{}, map[string]time.Time{}, map[string]int{}
	}
}

// Expect makes the key's worker wait for a change that is being checked, which on a busy cluster takes longer than the
// quiet period. The wait ends with checked, or after a few seconds, as a check may itself be waiting for the worker.
func (q *Queue[T]) Expect(key string) (checked func()) {
	q.lock()
	defer q.mutex.Unlock()
	q.expected[key]++
	checked = sync.OnceFunc(func() {
		q.lock()
		defer q.mutex.Unlock()
		q.expected[key]--
		q.arrived[key] = time.Now()
	})
	time.AfterFunc(maxGather, checked)
	return checked
}

// Add queues a change, and reports whether the caller must start the key's worker.
func (q *Queue[T]) Add(key string, change T) (needsWorker bool) {
	q.lock()
	defer q.mutex.Unlock()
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
		if q.expected[key] > 0 {
			quiet = 0
		}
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
