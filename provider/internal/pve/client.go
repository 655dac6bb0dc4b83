package pve

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

// Options says where the API is and how to log in. A token takes precedence over a password.
type Options struct {
	Endpoint          string
	FailoverEndpoints []string

	APIToken   string
	Username   string
	Password   string
	TOTPSecret string
	OTP        string

	Insecure       bool
	CACert         string // PEM
	TLSFingerprint string // SHA-256; several may be separated by commas

	Headers map[string]string
	// Proxy picks the proxy for a URL. Nil means the process's HTTPS_PROXY and NO_PROXY.
	Proxy func(*url.URL) (*url.URL, error)

	// Transport, if set, carries the requests, and the TLS and proxy options go unused.
	Transport http.RoundTripper

	Timeouts Timeouts
}

// Timeouts says how long the client waits. A zero field takes its default.
type Timeouts struct {
	Connect     time.Duration // to open a connection
	FirstReply  time.Duration // for a read from an endpoint that has never answered
	Reply       time.Duration // for any other whole reply
	Unreachable time.Duration // how long a request to an unreachable server or node is retried
	TaskSilence time.Duration // how long a running task may stay out of reach
	Lock        time.Duration // how long a held lock is retried
	Quorum      time.Duration // how long a cluster without quorum is retried
}

func (t Timeouts) withDefaults() Timeouts {
	return Timeouts{
		Connect:    cmp.Or(t.Connect, 5*time.Second),
		FirstReply: cmp.Or(t.FirstReply, 15*time.Second),
		// Proxmox gives up on a forwarded request after 30 s, and its own error says more than ours.
		Reply:       cmp.Or(t.Reply, 35*time.Second),
		Unreachable: cmp.Or(t.Unreachable, 4*time.Second),
		TaskSilence: cmp.Or(t.TaskSilence, 90*time.Second),
		Lock:        cmp.Or(t.Lock, 5*time.Minute),
		Quorum:      cmp.Or(t.Quorum, 30*time.Second),
	}
}

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	http      *http.Client
	endpoints []*endpoint
	current   atomic.Int64 // index of the endpoint in use
	headers   http.Header
	clusterID atomic.Pointer[string] // of the first endpoint that answered, if there are several
	timeouts  Timeouts
	created   time.Time

	token    Token
	session  *session    // nil with a token
	accepted atomic.Bool // whether any request has succeeded

	trust       trust
	secrets     Scrubber
	clock       serverClock
	down        downNodes
	limits      limiter
	watcher     watcher
	submissions submissions
	ids         idPool
	shared      sharedReads
	cache       cache
	writes      atomic.Uint64
}

// New checks the options and returns a client. It does no I/O.
func New(o Options) (*Client, error) {
	c := &Client{timeouts: o.Timeouts.withDefaults(), created: time.Now()}
	c.cache.entries, c.cache.writes = map[string]cacheEntry{}, map[string]uint64{}
	c.ids.avoided = map[int]bool{}
	for i, text := range append([]string{o.Endpoint}, o.FailoverEndpoints...) {
		base, err := ParseEndpoint(text)
		if err != nil {
			if i > 0 {
				return nil, fmt.Errorf("failoverEndpoints[%d]: %w", i-1, err)
			}
			return nil, err
		}
		c.endpoints = append(c.endpoints, &endpoint{base: base})
	}
	var err error
	if c.headers, err = ParseHeaders(o.Headers); err != nil {
		return nil, err
	}
	if c.trust.configured, err = tlsConfig(o); err != nil {
		return nil, err
	}
	c.http = newHTTPClient(o, c.trust.configured, c.timeouts)
	if o.Transport != nil {
		c.http.Transport = o.Transport
	}
	if err := c.setCredentials(o); err != nil {
		return nil, err
	}
	c.Redact(o.Password, o.TOTPSecret, c.token.Secret)
	for _, value := range o.Headers {
		// Short values such as "true" or "https" are no credentials, and hiding them would garble messages.
		if len(value) >= 8 {
			c.Redact(value)
		}
	}
	return c, nil
}

func (c *Client) setCredentials(o Options) (err error) {
	switch {
	case strings.TrimSpace(o.APIToken) != "":
		c.token, err = ParseToken(o.APIToken)
	case o.Username != "" && o.Password != "":
		c.session, err = newSession(o)
	case o.Username != "":
		err = errors.New("username is set but password is not; set password, or use apiToken")
	case o.Password != "":
		err = errors.New("password is set but username is not; set username, such as root@pam")
	default:
		err = errors.New("no credentials: set apiToken (user@realm!name=secret), or username and password")
	}
	return err
}

// Identity is who the client acts as: "user@realm", or "user@realm!name" for a token.
func (c *Client) Identity() string {
	if c.session != nil {
		return c.session.identity()
	}
	return c.token.ID
}

// IsRoot reports a password login as root@pam. A token of root@pam does not pass Proxmox's root-only checks.
func (c *Client) IsRoot() bool { return c.Identity() == "root@pam" }

// Endpoint is the address in use, without /api2/json.
func (c *Client) Endpoint() *url.URL {
	base := *c.endpoints[c.current.Load()].base
	return &base
}

// Certificate is the one that the endpoint in use last presented, or nil.
func (c *Client) Certificate() *x509.Certificate {
	return c.endpoints[c.current.Load()].certificate.Load()
}

// Writes changes whenever a write begins or ends, so that a caller can tell when what it remembers may be outdated.
func (c *Client) Writes() uint64 { return c.writes.Load() }

// Close drops idle connections.
func (c *Client) Close() {
	c.http.CloseIdleConnections()
	c.httpFor(request{}).CloseIdleConnections()
}

// Envelope is what a reply carries beside its data.
type Envelope struct {
	Total   int
	Changes string // a diff, when a node has staged network changes
}

// Get decodes the reply's data into out, which may be nil. It retries what is transient.
func (c *Client) Get(ctx context.Context, path string, params Params, out any) error {
	_, err := c.GetEnvelope(ctx, path, params, out)
	return err
}

// GetEnvelope is Get that also returns the data's siblings.
func (c *Client) GetEnvelope(ctx context.Context, path string, params Params, out any) (Envelope, error) {
	req := request{method: http.MethodGet, path: path, params: params}
	retries := retrier{client: c, node: nodeOf(path)}
	for {
		rep, err := c.send(ctx, req)
		if err == nil {
			return Envelope{Total: int(rep.Total), Changes: string(rep.Changes)}, rep.decode(req, out)
		}
		if err = retries.pause(ctx, err); err != nil {
			return Envelope{}, err
		}
	}
}

// getOnce is Get for callers that have a retry loop of their own.
func (c *Client) getOnce(ctx context.Context, path string, params Params, out any) error {
	req := request{method: http.MethodGet, path: path, params: params}
	rep, err := c.send(ctx, req)
	if err != nil {
		return err
	}
	return rep.decode(req, out)
}
