package pve

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// certificatePoll keeps the watching connection from going idle.
	certificatePoll = time.Second
	// CustomCertificate is the file of a node's uploaded or ordered certificate, and OwnCertificate that of the one from the cluster's CA.
	CustomCertificate, OwnCertificate = "pveproxy-ssl.pem", "pve-ssl.pem"
)

// trust adds to the configured verification the certificates that this client installs, for as long as it lives.
type trust struct {
	configured *tls.Config
	// client is nil until a certificate is about to change.
	client atomic.Pointer[http.Client]
	// allowed holds fingerprints, and watchers the functions that may learn more.
	allowed, watchers sync.Map
}

// NodeCertificate is one of a node's certificate files.
type NodeCertificate struct {
	Filename, Fingerprint, PEM String
	NotAfter                   Int
	SAN                        []String
}

// NodeCertificates are a node's certificate files.
type NodeCertificates []NodeCertificate

// File returns the zero value if the node lacks the file.
func (all NodeCertificates) File(name string) NodeCertificate {
	if at := slices.IndexFunc(all, func(c NodeCertificate) bool { return string(c.Filename) == name }); at >= 0 {
		return all[at]
	}
	return NodeCertificate{}
}

// NodeCertificates reads a node's certificates. Any login may.
func (c *Client) NodeCertificates(ctx context.Context, node string) (all NodeCertificates, err error) {
	err = c.Get(ctx, Path("nodes", node, "certificates", "info"), nil, &all)
	return all, err
}

// Verify checks a chain as the configuration says, for any of the endpoints.
func (c *Client) Verify(chain []*x509.Certificate) error {
	config := c.trust.configured
	if config.VerifyConnection != nil {
		return config.VerifyConnection(tls.ConnectionState{PeerCertificates: chain})
	}
	if config.InsecureSkipVerify {
		return nil
	}
	options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool(), DNSName: c.Endpoint().Hostname()}
	for _, issuer := range chain[1:] {
		options.Intermediates.AddCert(issuer)
	}
	_, err := chain[0].Verify(options)
	for _, other := range c.endpoints {
		options.DNSName = other.base.Hostname()
		if _, otherErr := chain[0].Verify(options); otherErr == nil {
			return nil
		}
	}
	return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
}

// TrustSetting names the setting that a certificate from a public CA would fail, or is empty.
func (c *Client) TrustSetting() string {
	switch config := c.trust.configured; {
	case config.VerifyConnection != nil:
		return "tlsFingerprint"
	case config.RootCAs != nil:
		return "caCert"
	}
	return ""
}

// AllowCertificate makes this client accept one more certificate, which the caller is about to install.
func (c *Client) AllowCertificate(fingerprint string) {
	c.trust.allowed.Store(fingerprint, true)
	c.beginChange()
}

func (c *Client) beginChange() {
	c.trust.client.CompareAndSwap(nil, c.verifyingWith(func(chain []*x509.Certificate) error {
		if c.verifyOrAllow(chain) == nil {
			return nil
		}
		for _, look := range c.trust.watchers.Range {
			look.(func())()
		}
		return c.verifyOrAllow(chain)
	}))
}

func (c *Client) verifyOrAllow(chain []*x509.Certificate) error {
	if _, allowed := c.trust.allowed.Load(Fingerprint(chain[0])); allowed {
		return nil
	}
	return c.Verify(chain)
}

// verifyingWith returns a client with connections of its own.
func (c *Client) verifyingWith(verify func([]*x509.Certificate) error) *http.Client {
	client := *c.http
	if transport, ok := client.Transport.(*http.Transport); ok {
		own := transport.Clone()
		own.TLSClientConfig = &tls.Config{
			MinVersion: tls.VersionTLS12, InsecureSkipVerify: true, // VerifyConnection takes its place.
			VerifyConnection: func(state tls.ConnectionState) error { return verify(state.PeerCertificates) },
		}
		client.Transport = own
	}
	return &client
}

// WatchCertificate is for a certificate that is not known beforehand. Until stop is called, it keeps a verified connection open, and
// accepts the custom certificate that the node reports over it. The proxy answers such a connection once more after its reload.
func (c *Client) WatchCertificate(ctx context.Context, node string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	req := request{method: http.MethodGet, path: Path("nodes", node, "certificates", "info"), via: c.verifyingWith(c.verifyOrAllow)}
	var one sync.Mutex
	look := func() {
		// The ticket comes first, since renewing it may need a look.
		t, err := c.ticketIfAny(ctx)
		if err != nil {
			return
		}
		one.Lock()
		defer one.Unlock()
		var all NodeCertificates
		if rep, err := c.exchange(ctx, c.endpoints[c.current.Load()], req, t); err == nil && rep.decode(req, &all) == nil {
			c.trust.allowed.Store(string(all.File(CustomCertificate).Fingerprint), true)
		}
	}
	look()
	c.trust.watchers.Store(req.via, look)
	c.beginChange()
	var polling sync.WaitGroup
	polling.Go(func() {
		for sleep(ctx, certificatePoll) == nil {
			look()
		}
	})
	return func() {
		look()
		c.trust.watchers.Delete(req.via)
		cancel()
		polling.Wait()
		req.via.CloseIdleConnections()
	}
}
