// Package fetch gets URLs for the simulator, and connects to nothing but loopback addresses.
package fetch

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// ErrNotLoopback is returned, before any connection or name lookup, for a URL or a redirect that leads elsewhere.
var ErrNotLoopback = errors.New("not a loopback address")

// Do sends a request and follows its redirects. Proxy variables are ignored.
func Do(ctx context.Context, method, address string, verifyCertificates bool) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	client := http.Client{Transport: &http.Transport{
		DialContext:        dialLoopback,
		DisableKeepAlives:  true,
		DisableCompression: true,
		TLSClientConfig:    &tls.Config{InsecureSkipVerify: !verifyCertificates},
	}}
	return client.Do(req)
}

func dialLoopback(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return nil, ErrNotLoopback
	}
	return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(host, port))
}

// BaseName is the last element of a URL's path.
func BaseName(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Path[strings.LastIndex(u.Path, "/")+1:]
}
