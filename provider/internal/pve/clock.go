package pve

import (
	"net/http"
	"sync"
	"time"
)

// serverClock follows the server's time through Date headers, as this machine's clock may be far off.
type serverClock struct {
	mu     sync.Mutex
	known  bool
	offset time.Duration
}

func (k *serverClock) observe(date string) {
	stamp, err := http.ParseTime(date)
	if err != nil {
		return
	}
	// A Date header is rounded down and arrives late, so the largest offset is the most accurate.
	// A much smaller one means that a clock was set.
	offset := time.Until(stamp)
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.known || offset > k.offset || offset < k.offset-5*time.Second {
		k.known, k.offset = true, offset
	}
}

// at is the server's time at the local time t, never later than the truth.
func (k *serverClock) at(t time.Time) time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	return t.Add(k.offset)
}
