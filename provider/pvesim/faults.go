package pvesim

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

// FaultKind is a way in which a request fails.
type FaultKind string

const (
	// Refused closes the connection without carrying the request out.
	Refused FaultKind = "refused"
	// ReplyLost carries the request out and closes the connection without an answer.
	ReplyLost FaultKind = "reply-lost"
	// NotDelivered answers 595: the request did not reach the node that it was for.
	NotDelivered FaultKind = "595"
	// ProxyTimeout carries the request out and answers 596.
	ProxyTimeout FaultKind = "596"
	// LockTimeout answers that a lock could not be taken.
	LockTimeout FaultKind = "lock-timeout"
	// NoWorker answers "got no worker upid".
	NoWorker FaultKind = "no-worker"
	// TaskFails fails the request's task before it takes effect. Like the next two, it leaves other requests alone.
	TaskFails FaultKind = "task-fails"
	// TaskFailsLate fails the request's task after it took effect.
	TaskFailsLate FaultKind = "task-fails-late"
	// TaskWarns ends the request's task with a warning.
	TaskWarns FaultKind = "task-warns"
	// TicketExpired ends all logins just before the request. API tokens are not affected.
	TicketExpired FaultKind = "ticket-expired"
	// Hang never answers and does not carry the request out.
	Hang FaultKind = "hang"
	// HangAfter carries the request out and never answers.
	HangAfter FaultKind = "hang-after"
	// Respond answers with the fault's Status, Message and Body, without carrying the request out.
	Respond FaultKind = "respond"
)

// FaultKinds lists the kinds.
func FaultKinds() []FaultKind {
	return []FaultKind{
		Refused, ReplyLost, NotDelivered, ProxyTimeout, LockTimeout, NoWorker, TaskFails, TaskFailsLate, TaskWarns,
		TicketExpired, Hang, HangAfter, Respond,
	}
}

// Always is the Count of a fault that hits every matching request.
const Always = -1

// Fault is a rule that makes requests fail.
type Fault struct {
	Kind FaultKind
	// Method is empty for any method.
	Method string
	// Path matches the whole of Request.Path; * stands for any text, slashes included. Empty matches all paths.
	Path string
	// Skip is how many matching requests pass first.
	Skip int
	// Count is how many requests are then hit: one if zero, or Always.
	Count int
	// Message replaces the text of the error or warning.
	Message string
	// Status is what Respond answers, 500 if zero.
	Status int
	// Body is what Respond sends. If it is empty, Message is sent in Proxmox's error envelope.
	Body string
}

// Injection is a fault that has been injected.
type Injection struct {
	server *api.Server
	rule   *api.Rule
}

// Hits is how many requests the fault has hit.
func (i *Injection) Hits() int { return i.server.Hits(i.rule) }

// Remove ends the fault.
func (i *Injection) Remove() { i.server.RemoveRules(func(r *api.Rule) bool { return r == i.rule }) }

// Inject adds a fault. Where several are due for a request, the oldest hits. It panics on an unknown Kind.
func (s *Sim) Inject(fault Fault) *Injection {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(cmp.Or(fault.Path, "*")), `\*`, ".*")
	rule := &api.Rule{
		Method: strings.ToUpper(fault.Method), Path: regexp.MustCompile("^" + pattern + "$"),
		Skip: fault.Skip, Count: cmp.Or(fault.Count, 1), Effect: fault.effect(),
	}
	s.server.AddRule(rule)
	return &Injection{server: s.server, rule: rule}
}

// ClearFaults ends all faults.
func (s *Sim) ClearFaults() { s.server.RemoveRules(func(*api.Rule) bool { return true }) }

func (f Fault) effect() api.Effect {
	taskError := cmp.Or(f.Message, "simulated task failure")
	switch f.Kind {
	case Refused, ReplyLost:
		return api.Effect{Drop: true, Execute: f.Kind == ReplyLost}
	case Hang, HangAfter:
		return api.Effect{Drop: true, Hang: true, Execute: f.Kind == HangAfter}
	case NotDelivered:
		return api.Effect{Fail: f.failure(api.StatusNotDelivered, "Connection refused", true)}
	case ProxyTimeout:
		return api.Effect{Execute: true, Fail: f.failure(api.StatusOutcomeUnknown, "Connection timed out", true)}
	case LockTimeout:
		return api.Effect{Fail: func(path string) error { return core.Errorf("%s", cmp.Or(f.Message, lockTimeout(path))) }}
	case NoWorker:
		return api.Effect{Fail: f.failure(http.StatusInternalServerError, "got no worker upid - start worker failed", false)}
	case TaskFails:
		return api.Effect{Execute: true, Task: core.TaskFault{FailBefore: taskError}}
	case TaskFailsLate:
		return api.Effect{Execute: true, Task: core.TaskFault{FailAfter: taskError}}
	case TaskWarns:
		return api.Effect{Execute: true, Task: core.TaskFault{Warning: cmp.Or(f.Message, "simulated warning")}}
	case TicketExpired:
		return api.Effect{Execute: true, ExpireTickets: true}
	case Respond:
		status := cmp.Or(f.Status, http.StatusInternalServerError)
		return api.Effect{Fail: f.failure(status, http.StatusText(status), f.Body != "")}
	}
	panic(fmt.Sprintf("pvesim: unknown fault kind %q", f.Kind))
}

func (f Fault) failure(status int, reason string, bare bool) func(string) error {
	err := &core.Error{Status: status, Message: cmp.Or(f.Message, reason), Bare: bare, Body: f.Body}
	return func(string) error { return err }
}

var guestPath = regexp.MustCompile(`^/nodes/[^/]+/(qemu|lxc)/(\d+)`)

// lockTimeout names the lock that a request for the path would have waited for.
func lockTimeout(path string) string {
	if match := guestPath.FindStringSubmatch(path); match != nil {
		vmid, _ := strconv.Atoi(match[2])
		return fmt.Sprintf("can't lock file '%s' - got timeout", core.GuestLockFile(match[1], vmid))
	}
	switch {
	case strings.Contains(path, "/network"):
		return "can't lock file '/etc/network/.pve-interfaces.lock' - got timeout"
	case strings.HasPrefix(path, "/nodes/"):
		return "can't lock file '/var/lock/pve-manager/pve-storage-local' - got timeout"
	case strings.HasPrefix(path, "/cluster/ha"):
		return "cfs-lock 'domain-ha' error: got lock request timeout"
	}
	return "cfs-lock 'file-user_cfg' error: got lock request timeout"
}
