package faultsweep_test

import (
	"net/http"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// sender stands in for the network on one request.
type sender func(*lab, *http.Request) (*http.Response, error)

// fault is how a request goes wrong.
type fault struct {
	// beforeHandler says that the request is turned away before anything looks at what it asks for.
	beforeHandler bool
	name          string
	send          sender

	// These limit the requests that the fault is tried on, where it would add nothing to another fault.
	writesOnly, tasksOnly, guestCreatesOnly, firstWriteOnly bool
	// riddenOut faults must not fail the run.
	riddenOut bool
	// lasting faults leave the run no way to clean up.
	lasting      bool
	withPassword bool
	interrupts   bool
	// losesState leaves the state as it was before the run.
	losesState bool
}

var faults = []fault{
	// On a read, this fault and 596 are retried just as 595 is.
	{name: "refused", send: once(pvesim.Refused), writesOnly: true},
	{name: "reply-lost", send: once(pvesim.ReplyLost), writesOnly: true, riddenOut: true},
	{name: "595", send: once(pvesim.NotDelivered), riddenOut: true, beforeHandler: true},
	{name: "596", send: once(pvesim.ProxyTimeout), writesOnly: true, riddenOut: true},
	{name: "lock-timeout", send: once(pvesim.LockTimeout), writesOnly: true, riddenOut: true},
	{name: "no-worker", send: once(pvesim.NoWorker), writesOnly: true, riddenOut: true},
	{name: "500", send: once(pvesim.Respond)},
	{name: "task-fails", send: once(pvesim.TaskFails), tasksOnly: true},
	{name: "task-fails-late", send: once(pvesim.TaskFailsLate), tasksOnly: true},
	{name: "ticket-expired", send: once(pvesim.TicketExpired), withPassword: true, riddenOut: true, beforeHandler: true},
	{name: "outage", send: outageFrom(pvesim.Refused), lasting: true},
	{name: "outage-after", send: outageFrom(pvesim.ReplyLost), writesOnly: true, lasting: true},
	{name: "ctrl-c", send: cancelAfter, interrupts: true, lasting: true},
	// The provider outlives the engine by a moment, and cannot tell this from Ctrl-C.
	{name: "kill-engine", send: cancelAfter, losesState: true, guestCreatesOnly: true, lasting: true},
	{name: "kill", send: killAfter, losesState: true, lasting: true},
}

// faultsOnEachMethod fail a run's first POST, first PUT and first DELETE alike, so that its cleanup meets a fault too.
func faultsOnEachMethod() (all []fault) {
	for _, kind := range []pvesim.FaultKind{
		pvesim.Refused, pvesim.ReplyLost, pvesim.NotDelivered, pvesim.ProxyTimeout,
		pvesim.LockTimeout, pvesim.NoWorker, pvesim.TaskFails, pvesim.TaskFailsLate,
	} {
		send := func(l *lab, r *http.Request) (*http.Response, error) {
			for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
				l.Inject(pvesim.Fault{Kind: kind, Method: method})
			}
			return l.interceptor.next.RoundTrip(r)
		}
		all = append(all, fault{name: "each-method-" + string(kind), send: send, firstWriteOnly: true})
	}
	return all
}

func once(kind pvesim.FaultKind) sender {
	return func(l *lab, r *http.Request) (*http.Response, error) {
		l.Inject(pvesim.Fault{Kind: kind, Method: r.Method, Path: apiPath(r)})
		return l.interceptor.next.RoundTrip(r)
	}
}

// outageFrom fails the request with kind, and refuses all that follow.
func outageFrom(kind pvesim.FaultKind) sender {
	return func(l *lab, r *http.Request) (*http.Response, error) {
		if l.realClock {
			// The provider would wait a minute and a half to reach a running task again.
			time.AfterFunc(time.Second, l.interceptor.cancel)
		}
		defer l.Inject(pvesim.Fault{Kind: pvesim.Refused, Count: pvesim.Always})
		return once(kind)(l, r)
	}
}

func cancelAfter(l *lab, r *http.Request) (*http.Response, error) {
	return l.interceptor.deliverThen(r, l.interceptor.cancel)
}

func killAfter(l *lab, r *http.Request) (*http.Response, error) {
	return l.interceptor.deliverThen(r, l.interceptor.kill)
}
