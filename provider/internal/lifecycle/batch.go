package lifecycle

import (
	"strings"
	"sync"
	"time"
)

const batchEvery = time.Second

// batch holds back a call's debug lines and all but its latest status. Each message is a round trip to the
// engine, and a fleet would otherwise make one for every API request.
type batch struct {
	log Log

	mu     sync.Mutex
	debug  []string
	status string
	timer  *time.Timer
	closed bool
	// showing says that the last message on the resource's row is a status.
	showing bool
}

func (b *batch) add(severity Severity, message string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case severity == Status:
		b.status = message
	case severity == Debug && !b.closed:
		b.debug = append(b.debug, message)
	default:
		b.sendDebug()
		b.log(severity, message)
		b.showing = false
		return
	}
	if b.timer == nil && !b.closed {
		b.timer = time.AfterFunc(batchEvery, b.tick)
	}
}

func (b *batch) tick() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sendDebug()
	if b.status != "" && !b.closed {
		b.log(Status, b.status)
		b.showing = true
	}
	b.status, b.timer = "", nil
}

// close drops a status that is still held and wipes one that is shown, as the engine is about to show the call's result.
func (b *batch) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	if b.timer != nil {
		b.timer.Stop()
	}
	b.sendDebug()
	if b.showing {
		b.log(Status, "")
	}
}

func (b *batch) sendDebug() {
	if len(b.debug) > 0 {
		b.log(Debug, strings.Join(b.debug, "\n"))
		b.debug = nil
	}
}
