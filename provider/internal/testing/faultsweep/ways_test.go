package faultsweep_test

import (
	"net/http"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// way is how a request goes wrong.
type way struct {
	name    string
	trouble func(*lab, *http.Request) (*http.Response, error)

	// writesOnly ways make no difference to a read, and tasksOnly ones to a request that starts no task.
	writesOnly, tasksOnly bool
	// guestsOnly ways differ from another only while a guest is being made.
	guestsOnly bool
	// absorbed ways must not fail the run.
	absorbed     bool
	withPassword bool
	interrupts   bool
	// forgets leaves the state as it was before the run.
	forgets bool
}

var ways = []way{
	{name: "refused", trouble: once(pvesim.Refused)},
	{name: "reply-lost", trouble: once(pvesim.ReplyLost), writesOnly: true},
	{name: "595", trouble: once(pvesim.NotDelivered), absorbed: true},
	{name: "596", trouble: once(pvesim.ProxyTimeout)},
	{name: "lock-timeout", trouble: once(pvesim.LockTimeout), writesOnly: true, absorbed: true},
	{name: "no-worker", trouble: once(pvesim.NoWorker), writesOnly: true, absorbed: true},
	{name: "500", trouble: once(pvesim.Respond)},
	{name: "task-fails", trouble: once(pvesim.TaskFails), tasksOnly: true},
	{name: "task-fails-late", trouble: once(pvesim.TaskFailsLate), tasksOnly: true},
	{name: "ticket-expired", trouble: once(pvesim.TicketExpired), withPassword: true, absorbed: true},
	{name: "outage", trouble: outageFrom(pvesim.Refused)},
	{name: "outage-after", trouble: outageFrom(pvesim.ReplyLost), writesOnly: true},
	{name: "ctrl-c", interrupts: true, trouble: func(l *lab, r *http.Request) (*http.Response, error) {
		return l.wire.deliverThen(r, l.wire.cancel)
	}},
	// The provider outlives the engine by a moment, and cannot tell this from Ctrl-C.
	{name: "kill-engine", forgets: true, guestsOnly: true, trouble: func(l *lab, r *http.Request) (*http.Response, error) {
		return l.wire.deliverThen(r, l.wire.cancel)
	}},
	{name: "kill", forgets: true, trouble: func(l *lab, r *http.Request) (*http.Response, error) {
		return l.wire.deliverThen(r, l.wire.kill)
	}},
}

func once(kind pvesim.FaultKind) func(*lab, *http.Request) (*http.Response, error) {
	return func(l *lab, r *http.Request) (*http.Response, error) {
		l.Inject(pvesim.Fault{Kind: kind, Method: r.Method, Path: apiPath(r)})
		return l.wire.next.RoundTrip(r)
	}
}

// outageFrom fails the request in one way, and refuses all that follow.
func outageFrom(kind pvesim.FaultKind) func(*lab, *http.Request) (*http.Response, error) {
	return func(l *lab, r *http.Request) (*http.Response, error) {
		if l.realClock {
			// The provider would wait a minute and a half for a running task to come back in sight.
			time.AfterFunc(time.Second, l.wire.cancel)
		}
		defer l.Inject(pvesim.Fault{Kind: pvesim.Refused, Count: pvesim.Always})
		return once(kind)(l, r)
	}
}
