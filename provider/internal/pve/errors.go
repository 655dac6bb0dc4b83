package pve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const maxReason = 2000

// fault tells apart the failures that are not an answer from Proxmox.
type fault int

const (
	faultNone       fault = iota
	faultConnection       // refused, reset or cut short
	faultSilent           // no whole reply in time
	faultGateway          // something in front of Proxmox could not pass the request on
	faultForeign          // something other than Proxmox answered
	faultTLS
	faultOffline // the cluster says that the node is down
	faultCancelled
	faultLocal        // an upload's source could not be read
	faultOtherCluster // the endpoint is not of the cluster that the others are
)

// Error is a failed request or task. Its exported fields hold no secrets.
type Error struct {
	Method, Path string
	Status       int               // 0 when there was no reply, and for a failed task
	Reason       string            // Proxmox's own words, where it had any
	Params       map[string]string // what is wrong with each parameter
	Task         string            // the UPID, when the request was accepted
	Log          []string          // the end of a failed task's log
	Advice       string

	raw     string // Reason and Params before scrubbing, which could hide a word that a predicate needs
	fault   fault
	bare    bool // came without the API's JSON, so not from the handler of the request
	unknown bool
	cause   error
}

func (e *Error) Error() string {
	var b strings.Builder
	b.WriteString(e.causes())
	switch {
	case e.Task != "":
		fmt.Fprintf(&b, " (task %s)", e.Task)
	case e.Status != 0:
		fmt.Fprintf(&b, " (%s %s, HTTP %d)", e.Method, e.Path, e.Status)
	default:
		fmt.Fprintf(&b, " (%s %s)", e.Method, e.Path)
	}
	for _, line := range e.Log {
		b.WriteString("\n  | " + line)
	}
	if e.Advice != "" {
		b.WriteString("\n" + e.Advice)
	}
	return b.String()
}

// verificationFailed is how Proxmox begins every refusal of a parameter. It says nothing that the rest does not.
var verificationFailed = regexp.MustCompile(`^(400 )?Parameter verification failed\.\s*`)

func (e *Error) causes() string {
	var causes []string
	if reason := verificationFailed.ReplaceAllString(e.Reason, ""); reason != "" {
		causes = append(causes, reason)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Params)) {
		causes = append(causes, name+": "+e.Params[name])
	}
	return cmp.Or(strings.Join(causes, "; "), e.Reason)
}

func (e *Error) Unwrap() error { return e.cause }

func (e *Error) text() string {
	if e.raw != "" {
		return e.raw
	}
	return strings.Join(append([]string{e.Reason}, slices.Collect(maps.Values(e.Params))...), "\n")
}

func (e *Error) endpointFailed() bool {
	return e.fault == faultConnection || e.fault == faultSilent || e.fault == faultGateway && e.Status != http.StatusTooManyRequests
}

func (e *Error) hopFailed() bool { return e.Status >= statusHopRefused && e.Status <= statusHopLast }

// withAdvice copies the error, because shared reads hand one error to many callers.
func withAdvice(err error, advice string) error {
	e := asError(err)
	if e == nil {
		return err
	}
	advised := *e
	advised.Advice = strings.TrimSpace(advice + "\n" + e.Advice)
	return &advised
}

func asError(err error) *Error {
	e, _ := errors.AsType[*Error](err)
	return e
}

// answer returns the error if it is Proxmox's own answer, and nil for any trouble on the way there.
func answer(err error) *Error {
	if e := asError(err); e != nil && e.fault == faultNone && !e.hopFailed() && !e.unknown {
		return e
	}
	return nil
}

// Mentions reports whether Proxmox's reason or a parameter's error contains any of the texts.
func Mentions(err error, texts ...string) bool {
	e := asError(err)
	if e == nil || e.fault != faultNone {
		return false
	}
	said := e.text()
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(said, text) })
}

// IsMissing reports that the API itself answered with one of the texts, which must say that one particular object
// does not exist. Nothing else may be taken to mean that an object is gone.
func IsMissing(err error, texts ...string) bool {
	e := verdict(err)
	return e != nil && Mentions(e, texts...)
}

// IsNotFound reports that the guest in the request's path is not on that node: it is gone, or has moved.
// For any other object, including those below a guest, use [IsMissing].
func IsNotFound(err error) bool {
	e := verdict(err)
	if e == nil {
		return false
	}
	guest, missing := guestPath.FindString(e.Path), guestMissing.FindStringSubmatch(e.text())
	return missing != nil && strings.HasSuffix(guest, "/"+strings.Join(missing[1:], ""))
}

// verdict returns the error if the handler of the request, or its task, gave it.
func verdict(err error) *Error {
	e := answer(err)
	if e == nil || e.bare {
		return nil
	}
	// Only notifications answer 404. Anywhere else it comes from a gateway.
	ownNotFound := e.Status == http.StatusNotFound && strings.HasPrefix(e.Path, "/cluster/notifications/")
	if !ownNotFound && !slices.Contains([]int{0, http.StatusBadRequest, http.StatusInternalServerError}, e.Status) {
		return nil
	}
	return e
}

var (
	guestPath    = regexp.MustCompile(`^/nodes/[^/]+/(qemu|lxc)/\d+`)
	guestMissing = regexp.MustCompile(`Configuration file '[^']*/(\d+)\.conf' does not exist|` +
		`unable to find configuration file for (?:VM|CT) (\d+)|no such VM \('(\d+)'\)`)
)

// IsForbidden reports a missing privilege.
func IsForbidden(err error) bool {
	e := answer(err)
	return e != nil && (e.Status == http.StatusForbidden || e.Task != "" && Mentions(e, "Permission check failed"))
}

// IsUnauthorized reports refused credentials.
func IsUnauthorized(err error) bool {
	e := answer(err)
	return e != nil && e.Status == http.StatusUnauthorized
}

// IsUntrusted reports that TLS failed, so nothing was sent.
func IsUntrusted(err error) bool {
	e := asError(err)
	return e != nil && e.fault == faultTLS
}

// IsUnreachable reports that the endpoint, or the node behind it, gave no answer.
func IsUnreachable(err error) bool {
	e := asError(err)
	return e != nil && (e.endpointFailed() || e.hopFailed() || e.fault == faultOffline)
}

// IsTransient reports a failure that may pass by itself.
func IsTransient(err error) bool { return obstacleOf(err) != obstacleNone || IsUnreachable(err) }

// IsOutcomeUnknown reports a write that may have taken effect or may still do so: its answer was lost,
// or the wait for its task was cancelled, timed out or lost contact.
func IsOutcomeUnknown(err error) bool {
	e := asError(err)
	return e != nil && e.unknown
}

// WasAccepted reports that the failed write had started a task.
func WasAccepted(err error) bool {
	e := asError(err)
	return e != nil && e.Task != ""
}

// A clone that clashes with a guest on another node fails only when the cluster file system refuses its config.
var idConflict = regexp.MustCompile(`(VM|CT) \d+ already exists|config file already exists|/\d+\.conf[^']*'.*File exists`)

// IsIDConflict reports that another guest has the VMID.
func IsIDConflict(err error) bool {
	e := answer(err)
	return e != nil && idConflict.MatchString(e.text())
}

// IsDigestMismatch reports that a config changed since its digest was read.
func IsDigestMismatch(err error) bool {
	return Mentions(err, "match (file change by other user", "detected modified configuration")
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}
