package faultsweep_test

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type (
	props  = providertest.Props
	params = pvesim.Params
)

var with = providertest.With

// lab is a simulated cluster, and a stack whose requests pass through a wire.
type lab struct {
	*pvesim.Sim
	t     *testing.T
	stack *providertest.Stack
	wire  *wire

	realClock bool
}

// A task outlasts the first look at it, so that a run can be cut while its task goes on.
const taskTime = 10 * time.Millisecond

func newLab(t *testing.T, options pvesim.Options) *lab {
	options.InMemory = true
	if options.TaskDuration == 0 {
		options.TaskDuration = taskTime
	}
	sim := pvesim.Test(t, options)
	l := &lab{Sim: sim, t: t, stack: providertest.New(t, props{"endpoint": sim.Endpoint(), "apiToken": sim.APIToken()})}
	l.rewire()
	return l
}

// onFakeClock runs body in a lab where waiting takes no time. A goroutine that never ends fails the test.
func onFakeClock(t *testing.T, options pvesim.Options, body func(*lab)) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t, options)
		defer time.Sleep(10 * time.Minute)
		body(l)
	})
}

// rewire gives the next runs a wire and a context of their own, as a new process has.
func (l *lab) rewire() {
	ctx, cancel := context.WithCancel(context.Background())
	l.t.Cleanup(cancel)
	l.wire = &wire{next: l.Transport(), cancel: cancel, counts: map[string]int{}}
	l.stack.Context, l.stack.Transport = ctx, l.wire
}

func (l *lab) logInWithPassword() {
	l.AddUser(l.t, pvesim.User{ID: "admin@pve", Password: "admin-password"})
	l.Do(l.t, "PUT", "/access/acl", params{"path": "/", "roles": "Administrator", "users": "admin@pve"})
	l.stack.Config = with(l.stack.Config, props{"apiToken": nil, "username": "admin@pve", "password": "admin-password"})
}

// point is the nth request of its kind in a run. Unlike a position, it does not depend on how concurrent reads fall.
type point struct {
	request string
	nth     int
}

func (p point) isRead() bool { return strings.HasPrefix(p.request, "GET ") }

// wire notes a run's requests, and has one of them meet with trouble.
type wire struct {
	next   http.RoundTripper
	cancel context.CancelFunc

	target  point
	trouble func(*http.Request) (*http.Response, error)

	mutex    sync.Mutex
	counts   map[string]int
	points   []point
	struckAt time.Time
	dead     bool
}

var (
	varying = regexp.MustCompile(`UPID:[^/]+|-[0-9a-f]{12,}\.iso`)
	errDead = errors.New("the process is dead")
)

func apiPath(r *http.Request) string { return strings.TrimPrefix(r.URL.Path, "/api2/json") }

func (w *wire) RoundTrip(r *http.Request) (*http.Response, error) {
	request := r.Method + " " + varying.ReplaceAllString(apiPath(r), "*")
	w.mutex.Lock()
	w.counts[request]++
	here, dead := point{request, w.counts[request]}, w.dead
	w.points = append(w.points, here)
	struck := here == w.target
	if struck {
		w.struckAt = time.Now()
	}
	w.mutex.Unlock()
	switch {
	case dead:
		return nil, errDead
	case struck:
		return w.trouble(r)
	}
	return w.next.RoundTrip(r)
}

func (w *wire) seen() (points []point, struckAt time.Time) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.points, w.struckAt
}

func (w *wire) disarm() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.target = point{}
}

func (w *wire) kill() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.dead = true
	w.cancel()
}

// deliverThen lets the server carry out a request, and interrupts the run before it has the answer.
func (w *wire) deliverThen(r *http.Request, interrupt func()) (*http.Response, error) {
	response, err := w.next.RoundTrip(r)
	interrupt()
	if err == nil {
		_ = response.Body.Close()
	}
	return nil, context.Canceled
}
