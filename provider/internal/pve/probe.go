package pve

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"net/netip"
)

// Route is the two ends of a connection, as this machine sees them. Each is invalid if it is no IP address.
type Route struct{ Local, Remote netip.Addr }

// Probe makes one request over a new connection to the endpoint in use. A firewall lets an established connection pass,
// so only this shows whether it admits the client.
func (c *Client) Probe(ctx context.Context) (route Route, err error) {
	var t *ticket
	if c.session != nil {
		if t, err = c.ticket(ctx); err != nil {
			return route, err
		}
	}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		local, _ := netip.ParseAddrPort(info.Conn.LocalAddr().String())
		remote, _ := netip.ParseAddrPort(info.Conn.RemoteAddr().String())
		route = Route{Local: local.Addr().Unmap().WithZone(""), Remote: remote.Addr().Unmap().WithZone("")}
	}})
	_, err = c.exchange(ctx, c.endpoints[c.current.Load()], request{method: http.MethodGet, path: "/version", newConnection: true}, t)
	// A refused ticket has got through too.
	if IsUnauthorized(err) {
		return route, nil
	}
	return route, err
}

// httpFor returns the client that carries a request.
func (c *Client) httpFor(req request) *http.Client {
	if !req.newConnection {
		return c.http
	}
	client := *c.http
	if transport, ok := client.Transport.(*http.Transport); ok {
		single := transport.Clone()
		single.DisableKeepAlives = true
		client.Transport = single
	} else {
		client.CloseIdleConnections()
	}
	return &client
}
