package faultsweep_test

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type (
	props  = providertest.Props
	params = pvesim.Params
)

var with = providertest.With

// taskTime outlasts the first poll of a task, so that a run can be interrupted while its task goes on.
const taskTime = 10 * time.Millisecond

// lab sends its stack's requests through an interceptor.
type lab struct {
	*providertest.Lab
	interceptor *interceptor
	realClock   bool
	// imported is true once the resource has come into the state by an import.
	imported bool
	// warnings are those of the last up. tookOver is true if they said that a layout will leave a killed run's interfaces.
	warnings string
	tookOver bool
}

func onRealClock(t *testing.T, options pvesim.Options, test func(*lab)) {
	options.InMemory, options.TaskDuration = true, cmp.Or(options.TaskDuration, taskTime)
	l := &lab{Lab: providertest.NewLab(t, options), realClock: true}
	l.newProcess()
	test(l)
}

func onFakeClock(t *testing.T, options pvesim.Options, test func(*lab)) {
	options.TaskDuration = cmp.Or(options.TaskDuration, taskTime)
	providertest.OnFakeClock(t, options, func(shared *providertest.Lab) {
		l := &lab{Lab: shared}
		l.newProcess()
		test(l)
	})
}

// newProcess gives the next runs their own connections and context.
func (l *lab) newProcess() {
	ctx, cancel := context.WithCancel(context.Background())
	l.T.Cleanup(cancel)
	l.interceptor = &interceptor{next: l.Transport(), cancel: cancel, counts: map[string]int{}}
	l.Stack.Context, l.Stack.Transport = ctx, l.interceptor
}

func (l *lab) logInWithPassword() {
	l.AddUser(l.T, pvesim.User{ID: "admin@pve", Password: "admin-password"})
	l.Do(l.T, "PUT", "/access/acl", params{"path": "/", "roles": "Administrator", "users": "admin@pve"})
	l.LogIn("admin@pve", "admin-password")
}

// point is the nth request of its kind in a run. Unlike a position, it does not depend on the order of concurrent reads.
type point struct {
	request string
	nth     int
}

func (p point) isRead() bool { return strings.HasPrefix(p.request, "GET ") }

// interceptor records a run's requests, and hands the target request to onTarget.
type interceptor struct {
	next   http.RoundTripper
	cancel context.CancelFunc

	target   point
	onTarget func(*http.Request) (*http.Response, error)

	mutex  sync.Mutex
	counts map[string]int
	points []point
	hitAt  time.Time
	dead   bool
}

var (
	varying = regexp.MustCompile(`UPID:[^/]+|-[0-9a-f]{12,}\.iso`)
	errDead = errors.New("the process is dead")
)

func apiPath(r *http.Request) string { return strings.TrimPrefix(r.URL.Path, "/api2/json") }

func (i *interceptor) RoundTrip(r *http.Request) (*http.Response, error) {
	request := r.Method + " " + varying.ReplaceAllString(apiPath(r), "*")
	i.mutex.Lock()
	i.counts[request]++
	here, dead := point{request, i.counts[request]}, i.dead
	i.points = append(i.points, here)
	hit := here == i.target
	if hit {
		i.hitAt = time.Now()
	}
	i.mutex.Unlock()
	switch {
	case dead:
		return nil, errDead
	case hit:
		return i.onTarget(r)
	}
	return i.next.RoundTrip(r)
}

func (i *interceptor) seen() (points []point, hitAt time.Time) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	return i.points, i.hitAt
}

func (i *interceptor) clearTarget() {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.target = point{}
}

func (i *interceptor) kill() {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.dead = true
	i.cancel()
}

// deliverThen lets the server carry out a request, and interrupts the run before it has the answer.
func (i *interceptor) deliverThen(r *http.Request, interrupt func()) (*http.Response, error) {
	response, err := i.next.RoundTrip(r)
	interrupt()
	if err == nil {
		_ = response.Body.Close()
	}
	return nil, context.Canceled
}
