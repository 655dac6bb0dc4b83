package pve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

// MaxReplyBytes bounds a reply after decompression. Listing 10,000 guests takes about 5 MiB.
const MaxReplyBytes = 32 << 20

var (
	errSilent   = errors.New("no reply")
	errTooLarge = errors.New("reply too large")
)

type request struct {
	method, path string
	params       Params
	upload       *Upload
	harmless     bool // changes nothing, although it is no GET
	// newConnection keeps the request off the connections that are open.
	newConnection bool
	// via, if set, carries the request.
	via *http.Client
}

func (r request) readOnly() bool { return r.method == http.MethodGet || r.harmless }

type reply struct {
	Data    json.RawMessage `json:"data"`
	Total   Int             `json:"total"`
	Changes String          `json:"changes"`
	Message String          `json:"message"`
	Errors  Values          `json:"errors"`
}

func (r *reply) decode(req request, out any) error {
	if out == nil {
		return nil
	}
	if err := json.Unmarshal(r.Data, out); err != nil {
		return fmt.Errorf("%s %s: the reply has an unexpected shape: %w", req.method, req.path, err)
	}
	return nil
}

// sendAnywhere tries the endpoint in use, then the others unless that could carry out a write twice.
func (c *Client) sendAnywhere(ctx context.Context, req request, t *ticket) (*reply, error) {
	start, count := c.current.Load(), int64(len(c.endpoints))
	var first *Error
	var refusal error
	for i := range count {
		index := (start + i) % count
		rep, err := c.exchangeInCluster(ctx, c.endpoints[index], req, t)
		failure := asError(err)
		// An endpoint that refuses the login before it has shown its cluster may belong to another one.
		if IsUnauthorized(err) && failure.Path == certificatesPath && c.clusterID.Load() != nil {
			refusal = withAdvice(err, "Check that "+c.endpoints[index].base.Host+" is a node of the same cluster as the other endpoints.")
			continue
		}
		unusable := failure != nil && (failure.endpointFailed() || failure.fault == faultOtherCluster || i > 0 && failure.fault == faultTLS)
		if !unusable {
			if i > 0 && ctx.Err() == nil {
				c.failOver(ctx, start, index)
			}
			return rep, err
		}
		if failure.unknown {
			c.failOver(ctx, start, (index+1)%count)
			return nil, err
		}
		if first == nil {
			first = new(*failure) // other requests may hold the same error
		} else {
			first.Advice += "\nThe failover endpoint failed too: " + failure.Reason
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	return nil, first
}

func (c *Client) failOver(ctx context.Context, from, to int64) {
	if from != to && c.current.CompareAndSwap(from, to) {
		Report(ctx).Warn(fmt.Sprintf("%s does not answer; continuing through %s", c.endpoints[from].base.Host, c.endpoints[to].base.Host))
	}
}

// exchange is one HTTP round trip, bounded in time and size.
func (c *Client) exchange(caller context.Context, to *endpoint, req request, t *ticket) (*reply, error) {
	if err := caller.Err(); err != nil {
		return nil, fmt.Errorf("%s %s: %w", req.method, req.path, err)
	}
	ctx, cancel := context.WithCancelCause(caller)
	defer cancel(nil)
	timeout := c.timeouts.Reply
	if req.readOnly() && !to.answered.Load() {
		timeout = min(timeout, c.timeouts.FirstReply)
	}
	deadline := time.AfterFunc(timeout, func() { cancel(errSilent) })
	defer deadline.Stop()
	defer c.abortIfNodeOffline(ctx, nodeOf(req.path), cancel)()

	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	httpReq, err := c.newRequest(ctx, to, req, t, func() { deadline.Reset(4 * timeout) })
	if err != nil {
		return nil, err
	}
	began := time.Now()
	response, body, err := roundTrip(c.httpFor(req), httpReq) //nolint:bodyclose // roundTrip reads and closes it
	c.logExchange(caller, req, response, time.Since(began))
	if err != nil {
		if cause := context.Cause(ctx); cause != nil {
			err = cause
		}
		failure := c.transportError(caller, to, req, err, time.Since(began))
		failure.unknown = connected.Load() && !req.readOnly() && failure.fault != faultLocal
		return nil, failure
	}
	to.answered.Store(true)
	if response.TLS != nil && len(response.TLS.PeerCertificates) > 0 {
		to.certificate.Store(response.TLS.PeerCertificates[0])
	}
	c.clock.observe(response.Header.Get("Date"))
	return c.interpret(to, req, response, body)
}

func roundTrip(client *http.Client, req *http.Request) (*http.Response, []byte, error) {
	response, err := client.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxReplyBytes+1))
	if len(body) > MaxReplyBytes {
		err = errTooLarge
	}
	return response, body, err
}

func (c *Client) newRequest(ctx context.Context, to *endpoint, req request, t *ticket, progress func()) (*http.Request, error) {
	values, err := req.params.values()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", req.method, req.path, err)
	}
	target := to.base.String() + apiRoot + req.path
	var form io.Reader
	if req.upload == nil && (req.method == http.MethodPost || req.method == http.MethodPut) {
		form = strings.NewReader(values.Encode())
	} else if len(values) > 0 {
		target += "?" + values.Encode()
	}
	httpReq, err := http.NewRequestWithContext(ctx, req.method, target, form)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", req.method, req.path, withoutURL(err))
	}
	httpReq.Header = c.headers.Clone()
	if host := c.headers.Get("Host"); host != "" {
		httpReq.Host = host
	}
	if httpReq.Header.Get("User-Agent") == "" {
		httpReq.Header.Set("User-Agent", "pulumi-proxmox-native")
	}
	c.authorize(httpReq.Header, t)
	if form != nil {
		httpReq.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if req.upload != nil {
		err = req.upload.attach(httpReq, progress)
	}
	return httpReq, err
}

// withoutURL drops the URL that net/http puts in its errors, whose query may hold a secret.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

func (c *Client) logExchange(ctx context.Context, req request, response *http.Response, took time.Duration) {
	reporter := Report(ctx)
	if _, silent := reporter.(silence); silent {
		return
	}
	outcome := "no reply"
	if response != nil {
		outcome = response.Status
	}
	reporter.Debug(c.Scrub(fmt.Sprintf("%s %s%s: %s (%s)", req.method, req.path, req.params.forLog(), outcome, took.Round(time.Millisecond))))
}
