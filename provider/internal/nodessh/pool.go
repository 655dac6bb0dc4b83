package nodessh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/singleflight"
)

const (
	// sshd allows ten sessions on a connection by default.
	maxSessions        = 6
	maxConnectAttempts = 3
	// Repeating a refused login for every resource in a stack would get the user banned by fail2ban.
	refusalTTL = 30 * time.Second
)

// Pool holds one connection to each node, made when first needed and again when it has dropped.
type Pool struct {
	options Options
	trust   hostTrust
	dials   singleflight.Group
	open    context.Context
	close   context.CancelFunc

	mu    sync.Mutex
	nodes map[string]*nodeState
}

type nodeState struct {
	slots     chan struct{}
	conn      *connection
	refusal   error
	refusedAt time.Time
}

type connection struct {
	*ssh.Client
	elevation elevation
}

// NewPool does no I/O.
func NewPool(options Options) *Pool {
	options.DialTimeout = cmp.Or(options.DialTimeout, defaultDialTimeout)
	p := &Pool{options: options, trust: hostTrust{options: options}, nodes: map[string]*nodeState{}}
	p.open, p.close = context.WithCancel(context.Background())
	return p
}

// Close ends every connection. The pool cannot be used afterwards.
func (p *Pool) Close() { p.close() }

func (p *Pool) state(node string) *nodeState {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.nodes[node] == nil {
		p.nodes[node] = &nodeState{slots: make(chan struct{}, maxSessions)}
	}
	return p.nodes[node]
}

// connection shares one attempt among all who wait for it. It outlives a caller that gives up.
func (p *Pool) connection(ctx context.Context, node string) (*connection, error) {
	attempt := p.dials.DoChan(node, func() (any, error) { return p.ensureConnected(context.WithoutCancel(ctx), node) })
	select {
	case result := <-attempt:
		return result.Val.(*connection), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *Pool) ensureConnected(ctx context.Context, node string) (*connection, error) {
	state := p.state(node)
	p.mu.Lock()
	conn, refusal, refusedAt := state.conn, state.refusal, state.refusedAt
	p.mu.Unlock()
	switch {
	case p.open.Err() != nil:
		return nil, errors.New("the provider is shutting down")
	case conn != nil:
		return conn, nil
	case refusal != nil && time.Since(refusedAt) < refusalTTL:
		return nil, refusal
	}

	conn, err := p.connect(ctx, node)
	p.mu.Lock()
	defer p.mu.Unlock()
	state.conn = conn
	_, loginRefused := errors.AsType[*refusedError](err)
	_, sudoRefused := errors.AsType[*sudoError](err)
	_, wrongHost := errors.AsType[wrongHostError](err)
	if loginRefused || sudoRefused || wrongHost {
		state.refusal, state.refusedAt = err, time.Now()
	}
	return conn, err
}

// connect uses the first of a node's addresses at which that node answers.
func (p *Pool) connect(ctx context.Context, node string) (*connection, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.open, cancel)()
	targets, err := p.options.targets(ctx, node)
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, t := range targets {
		conn, err := p.connectTo(ctx, t)
		_, unreachable := errors.AsType[unreachableError](err)
		_, wrongHost := errors.AsType[wrongHostError](err)
		if !unreachable && !wrongHost {
			return conn, err
		}
		failures = append(failures, err)
	}
	return nil, fmt.Errorf("%w. If the node has another address or port, give it in ssh.nodes", errors.Join(failures...))
}

func (p *Pool) connectTo(ctx context.Context, t *target) (*connection, error) {
	client, err := p.dial(ctx, t)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(p.open, func() { _ = client.Close() })
	conn := &connection{Client: client}
	conn.elevation, err = p.findElevation(ctx, client)
	if err == nil {
		err = p.verifyHost(ctx, conn, t)
	}
	if err != nil {
		_ = client.Close()
		return nil, err
	}
	return conn, nil
}

func (p *Pool) discard(node string, conn *connection) {
	_ = conn.Close()
	state := p.state(node)
	p.mu.Lock()
	defer p.mu.Unlock()
	if state.conn == conn {
		state.conn = nil
	}
}

// session opens a channel. Nothing has run yet, so it is safe to reconnect.
func (p *Pool) session(ctx context.Context, node string) (*connection, *ssh.Session, error) {
	for attempt := 1; ; attempt++ {
		conn, err := p.connection(ctx, node)
		if err != nil {
			return nil, nil, err
		}
		session, err := p.awaitSession(ctx, conn.Client)
		if _, full := errors.AsType[*ssh.OpenChannelError](err); err == nil || full || ctx.Err() != nil {
			return conn, session, err
		}
		p.discard(node, conn)
		if attempt == maxConnectAttempts {
			return nil, nil, fmt.Errorf("%w: %w", ErrConnectionLost, err)
		}
	}
}

// awaitSession waits its turn on a server that allows fewer sessions than usual.
func (p *Pool) awaitSession(ctx context.Context, client *ssh.Client) (*ssh.Session, error) {
	deadline := time.Now().Add(4 * p.options.DialTimeout)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		session, err := p.openSession(ctx, client)
		if _, full := errors.AsType[*ssh.OpenChannelError](err); !full {
			return session, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("the server opens no session (see MaxSessions in its sshd_config): %w", err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (p *Pool) openSession(ctx context.Context, client *ssh.Client) (*ssh.Session, error) {
	type opened struct {
		session *ssh.Session
		err     error
	}
	result := make(chan opened)
	go func() {
		silence := time.AfterFunc(p.options.DialTimeout, func() { _ = client.Close() })
		session, err := client.NewSession()
		silence.Stop()
		select {
		case result <- opened{session, err}:
		case <-ctx.Done():
			if err == nil {
				_ = session.Close()
			}
		}
	}()
	select {
	case r := <-result:
		return r.session, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
