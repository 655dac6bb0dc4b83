package pve

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The statuses with which Proxmox relays a failed hop to another node or to its own daemon.
const (
	statusHopRefused = 595 // not delivered
	statusHopLast    = 599
)

const gatewayAdvice = "Check that endpoint is the Proxmox API (port 8006 unless a proxy is in front). " +
	"If a gateway guards it, set headers to the credentials that the gateway wants."

var (
	pageTitle   = regexp.MustCompile(`(?is)<title[^>]*>(.*?)</title>`)
	deniedCheck = regexp.MustCompile(`Permission check failed \((/[^,]*), ([\w.|, ]+)\)`)
)

// transportError explains a request that got no whole reply.
func (c *Client) transportError(ctx context.Context, to *endpoint, req request, err error, took time.Duration) *Error {
	err = withoutURL(err)
	e := &Error{Method: req.method, Path: req.path}
	host := to.base.Host
	tlsReason, tlsAdvice := explainTLS(err)
	_, local := errors.AsType[sourceError](err)
	switch {
	case ctx.Err() != nil:
		e.fault, e.cause, e.Reason = faultCancelled, ctx.Err(), ctx.Err().Error()
	case local:
		e.fault, e.cause, e.Reason = faultLocal, err, err.Error()
	case tlsReason != "":
		e.fault, e.Reason, e.Advice = faultTLS, "cannot connect to "+host+": "+tlsReason, tlsAdvice
	case errors.Is(err, errNodeOffline):
		e.fault, e.Reason = faultOffline, "node "+nodeOf(req.path)+" is offline"
	case errors.Is(err, errTooLarge):
		e.fault, e.Advice = faultForeign, gatewayAdvice
		e.Reason = fmt.Sprintf("the reply from %s is larger than the limit of %d MiB", host, MaxReplyBytes>>20)
	case errors.Is(err, errSilent) || strings.Contains(err.Error(), "TLS handshake timeout"):
		e.fault, e.Reason = faultSilent, fmt.Sprintf("%s sent no complete reply within %s", host, took.Round(100*time.Millisecond))
		e.Advice = "Check endpoint, and that pveproxy and pvedaemon on that node are running and not overloaded."
	default:
		e.fault, e.Reason = faultConnection, fmt.Sprintf("cannot reach %s: %v", host, err)
		e.Advice = "Check endpoint, and that the node is up and reachable from here."
		if to.base.Port() == "" {
			e.Advice += " A URL without a port means 443; Proxmox itself listens on 8006."
		}
	}
	e.Reason = c.Scrub(e.Reason)
	return e
}

// interpret separates Proxmox's answers, good or bad, from those of whatever stands in front of it.
func (c *Client) interpret(to *endpoint, req request, response *http.Response, body []byte) (*reply, error) {
	rep := &reply{}
	isEnvelope := json.Unmarshal(body, rep) == nil && rep.Data != nil
	status := response.StatusCode
	if status == http.StatusOK && isEnvelope {
		c.accepted.Store(true)
		c.down.clear(nodeOf(req.path))
		return rep, nil
	}
	if !isEnvelope && !isHTTPLayerError(response, body) {
		return nil, c.foreignError(to, req, response, body)
	}
	reason := strings.TrimSpace(string(rep.Message))
	if reason == "" {
		reason = strings.TrimSpace(strings.TrimPrefix(response.Status, strconv.Itoa(status)))
	}
	e := &Error{Method: req.method, Path: req.path, Status: status, Reason: c.Scrub(shorten(reason, maxReason)), raw: reason}
	e.bare = !isEnvelope
	for name, problem := range rep.Errors {
		if e.Params == nil {
			e.Params = map[string]string{}
		}
		e.Params[name] = c.Scrub(shorten(strings.TrimSpace(problem), maxReason))
		e.raw += "\n" + problem
	}
	e.unknown = status > statusHopRefused && status <= statusHopLast && !req.readOnly()
	e.Advice = c.advise(e)
	return nil, e
}

// isHTTPLayerError reports whether a reply without the API's JSON can be Proxmox's. Its web server sends plain text
// or nothing, with few statuses, and gives the reason for a 500 in the status line.
func isHTTPLayerError(response *http.Response, body []byte) bool {
	if isHTML(body) || json.Valid(body) {
		return false
	}
	switch response.StatusCode {
	case http.StatusInternalServerError:
		return !strings.HasSuffix(response.Status, http.StatusText(http.StatusInternalServerError))
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotImplemented, http.StatusVariantAlsoNegotiates:
		return true
	}
	return response.StatusCode >= statusHopRefused && response.StatusCode <= statusHopLast
}

func isHTML(body []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(body, " \t\r\n\ufeff"), []byte("<"))
}

func (c *Client) foreignError(to *endpoint, req request, response *http.Response, body []byte) *Error {
	what := "something other than the API's JSON"
	if target, err := response.Location(); err == nil {
		what = "a redirect to " + target.Scheme + "://" + target.Host + target.EscapedPath()
	} else if isHTML(body) {
		what = "an HTML page"
		if title := pageTitle.FindSubmatch(body); title != nil {
			what += fmt.Sprintf(" titled %q", shorten(c.Scrub(html.UnescapeString(strings.TrimSpace(string(title[1])))), 80))
		}
	} else if response.StatusCode >= http.StatusBadRequest && len(body) > 0 {
		what += fmt.Sprintf(": %q", shorten(c.Scrub(strings.TrimSpace(string(body))), 200))
	}
	e := &Error{
		Method: req.method, Path: req.path, Status: response.StatusCode, fault: faultForeign, Advice: gatewayAdvice,
		Reason: c.Scrub(to.base.Host + " answered with " + what),
	}
	status := response.StatusCode
	switch {
	case status == http.StatusTooManyRequests:
		e.fault, e.Advice = faultGateway, "A gateway in front of Proxmox limits the request rate; raise its limit or lower --parallel."
	case status == http.StatusRequestEntityTooLarge:
		e.Advice = "A gateway in front of Proxmox limits the size of uploads; raise its limit."
	case status >= http.StatusInternalServerError:
		e.fault, e.Advice = faultGateway, "A gateway in front of Proxmox got no answer from it; check that the node is up."
		e.unknown = !req.readOnly()
	case status == http.StatusOK && !isHTML(body):
		e.unknown = !req.readOnly()
	}
	return e
}

func (c *Client) advise(e *Error) string {
	switch {
	case e.Status == http.StatusUnauthorized && c.session == nil:
		return "Proxmox refused the token " + c.token.ID + ": its secret is wrong, it has expired or was removed, or its user is disabled. " +
			"If you have replaced it, run `pulumi up` once, or add --run-program: refresh and destroy use the settings stored in the state."
	case e.Status == http.StatusUnauthorized:
		return "Proxmox refused the login of " + c.Identity() + ". " +
			"Check the password and the realm, and that the user is enabled and has not expired."
	case e.Status == http.StatusForbidden:
		return c.adviseDenied(e)
	case e.Status == statusHopRefused && nodeOf(e.Path) != "":
		return "Node " + nodeOf(e.Path) + " cannot be reached from the node that serves the API. Check that it is up."
	case e.Status == http.StatusNotImplemented && Mentions(e, "not implemented"):
		return "This version of Proxmox VE lacks that call, or the path in endpoint is wrong."
	}
	return ""
}

func (c *Client) adviseDenied(e *Error) string {
	if path, privileges := DeniedPrivileges(e); path != "" {
		return fmt.Sprintf("%s lacks %s on %s. %s", c.Identity(), strings.Join(privileges, " or "), path,
			GrantAdvice(c.Identity(), path, privileges[0]))
	}
	if e.Reason != "Permission check failed" {
		return ""
	}
	if path, privilege := unnamedPrivilege(e.Method, e.Path); path != "" {
		return fmt.Sprintf("Proxmox does not say what %s lacks; this call needs %s on %s. %s",
			c.Identity(), privilege, path, GrantAdvice(c.Identity(), path, strings.Fields(privilege)[0]))
	}
	return "Proxmox does not say what " + c.Identity() + " lacks; `pulumi-resource-proxmox doctor` lists its privileges."
}

// unnamedPrivilege covers the calls whose check has alternatives, for which Proxmox names no privilege.
func unnamedPrivilege(method, apiPath string) (path, privilege string) {
	parts := strings.Split(apiPath, "/")
	last := parts[len(parts)-1]
	switch {
	case method != http.MethodPost:
		return "", ""
	case last == "qemu" || last == "lxc":
		return "/vms", "VM.Allocate (or that on the guest's pool)"
	case last == "clone":
		return "/vms", "VM.Clone for the source and VM.Allocate for the new guest"
	case last == "download-url":
		return "/nodes/" + nodeOf(apiPath), "Sys.AccessNetwork (with Datastore.AllocateTemplate on the storage)"
	}
	return "", ""
}

// DeniedPrivileges returns the ACL path and the privileges that a 403 names, if it names any.
func DeniedPrivileges(err error) (path string, privileges []string) {
	e := asError(err)
	if e == nil {
		return "", nil
	}
	match := deniedCheck.FindStringSubmatch(e.text())
	if match == nil {
		return "", nil
	}
	privileges = strings.FieldsFunc(match[2], func(r rune) bool { return r == '|' || r == ',' || r == ' ' })
	if len(privileges) == 0 {
		return "", nil
	}
	return match[1], privileges
}

// GrantAdvice gives the pveum lines that grant a privilege. Adding to the existing role comes first,
// because an entry on a deeper path replaces the roles inherited from above.
func GrantAdvice(identity, path, privilege string) string {
	user, _, isToken := strings.Cut(identity, "!")
	advice := fmt.Sprintf("Add it to the role in use:\n  pveum role modify <role> --append 1 --privs %s\n"+
		"and, if that role does not reach %s yet:\n  pveum acl modify %s --roles <role> --users %s", privilege, path, path, user)
	if isToken {
		advice += fmt.Sprintf("\n  pveum acl modify %s --roles <role> --tokens '%s'   # if the token is privilege-separated", path, identity)
	}
	return advice
}
