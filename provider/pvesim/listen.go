package pvesim

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

// idleTimeout is when a real server drops a silent connection.
const idleTimeout = 5 * time.Second

const headerTimeout = time.Minute

// listen serves the first node on address, and the others on free ports of the same host.
func (s *Sim) listen(address string) error {
	address = cmp.Or(address, "127.0.0.1:0")
	host, _, err := net.SplitHostPort(address)
	if err != nil || (host != "localhost" && !net.ParseIP(host).IsLoopback()) {
		return fmt.Errorf("cannot listen on %q: give a loopback address and a port, such as 127.0.0.1:8006", address)
	}
	for _, node := range s.cluster.Nodes {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		server := &http.Server{
			Handler: s.server.Handler(node), IdleTimeout: idleTimeout, ReadHeaderTimeout: headerTimeout,
			ErrorLog: log.New(withoutHandshakeErrors{log.Writer()}, "pvesim: ", 0),
		}
		s.closeAfterReload(server, node)
		config := &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.webCertificate(node), nil },
			// A resumed session would hide a new certificate.
			MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true,
		}
		go func() { _ = server.Serve(tls.NewListener(nodeListener{listener, s.cluster, node}, config)) }()
		s.closers = append(s.closers, server)
		s.endpoints[node.Name] = "https://" + listener.Addr().String()
		address = net.JoinHostPort(host, "0")
	}
	return nil
}

// closeAfterReload has a connection from before the proxy's reload answer one more request, as the proxy's old workers do.
func (s *Sim) closeAfterReload(server *http.Server, node *core.Node) {
	type openedAt struct{}
	starts := func() (count int) {
		s.cluster.Do(func() { count = node.ProxyStarts })
		return count
	}
	server.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, openedAt{}, starts())
	}
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Value(openedAt{}) != starts() {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
}

// withoutHandshakeErrors keeps clients that reject the certificate out of the log.
type withoutHandshakeErrors struct{ io.Writer }

func (w withoutHandshakeErrors) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "TLS handshake error") {
		return len(line), nil
	}
	return w.Writer.Write(line)
}

// nodeListener turns connections away while its node is down or its firewall shuts the client out.
// It keeps the port, so the node can come back.
type nodeListener struct {
	net.Listener
	cluster *core.Cluster
	node    *core.Node
}

func (l nodeListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		var refused bool
		l.cluster.Do(func() { refused = l.node.Down || !admitsClient(l.cluster, l.node) })
		if err != nil || !refused {
			return conn, err
		}
		_ = conn.Close()
	}
}

// HTTPClient returns a client that trusts the simulator's certificate. It adds no credentials.
func (s *Sim) HTTPClient() *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(s.CACert()))
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		IdleConnTimeout: idleTimeout / 2,
	}}
}
