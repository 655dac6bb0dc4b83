package sequences_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
)

// accident ends a run some requests after one of its writes. With no more requests, it comes before that write's answer.
// It comes sooner if the step reaches another write, or its own end: that is after its last request and before its record.
type accident struct {
	kills            bool
	writes, requests int
}

func (a *accident) String() string {
	kind := "Ctrl-C"
	if a.kills {
		kind = "kill -9"
	}
	return fmt.Sprintf("%s up to %d requests after write %d", kind, a.requests, a.writes)
}

var errKilled = errors.New("the process was killed")

// process is the network of one provider process.
type process struct {
	next     http.RoundTripper
	accident *accident
	cancel   context.CancelFunc

	mutex            sync.Mutex
	writes, requests int
	struck           bool
}

func (p *process) RoundTrip(r *http.Request) (*http.Response, error) {
	isWrite := r.Method != http.MethodGet
	p.strikeIf(func(a *accident) bool {
		p.requests++
		return isWrite || p.requests >= a.requests
	})
	if p.isDead() {
		return nil, errKilled
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	response, err := p.next.RoundTrip(r)
	if isWrite && err == nil {
		p.mutex.Lock()
		p.writes++
		p.mutex.Unlock()
		if p.strikeIf(func(a *accident) bool { return a.requests == 0 }) {
			return nil, errors.Join(context.Canceled, response.Body.Close())
		}
	}
	return response, err
}

func (p *process) endStep() { p.strikeIf(func(*accident) bool { return true }) }

func (p *process) strikeIf(due func(*accident) bool) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.accident == nil || p.struck || p.writes < p.accident.writes || !due(p.accident) {
		return false
	}
	p.struck = true
	p.cancel()
	return true
}

func (p *process) isStruck() bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.struck
}

func (p *process) isDead() bool { return p.isStruck() && p.accident.kills }
