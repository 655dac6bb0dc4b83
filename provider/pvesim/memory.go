package pvesim

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
)

// Transport reaches the endpoints of a simulator that was started with [Options.InMemory], and nothing else.
func (s *Sim) Transport() *http.Transport {
	return &http.Transport{
		IdleConnTimeout: idleTimeout / 2,
		DialContext:     s.dialInMemory,
		DialTLSContext:  s.dialInMemory,
	}
}

func (s *Sim) listenInMemory() {
	s.pipes = map[string]*pipeListener{}
	for i, node := range s.cluster.Nodes {
		address := fmt.Sprintf("127.0.0.%d:8006", i+1)
		listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
		server := &http.Server{Handler: s.server.Handler(node), IdleTimeout: idleTimeout, ReadHeaderTimeout: headerTimeout}
		go func() { _ = server.Serve(nodeListener{listener, s.cluster, node}) }()
		s.closers = append(s.closers, server, listener)
		s.pipes[address], s.endpoints[node.Name] = listener, "https://"+address
	}
}

func (s *Sim) dialInMemory(ctx context.Context, _, address string) (net.Conn, error) {
	listener := s.pipes[address]
	if listener == nil {
		return nil, fmt.Errorf("no simulated node is in memory at %s", address)
	}
	client, server := net.Pipe()
	select {
	case listener.conns <- server:
		return client, nil
	case <-listener.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { l.once.Do(func() { close(l.closed) }); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
