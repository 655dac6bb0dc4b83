package pve

import (
	"cmp"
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
	t, err := c.ticketIfAny(ctx)
	if err != nil {
		return route, err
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

// ticketIfAny is nil for a client that uses a token.
func (c *Client) ticketIfAny(ctx context.Context) (*ticket, error) {
	if c.session == nil {
		return nil, nil
	}
	return c.ticket(ctx)
}

// httpFor returns the client that carries a request.
func (c *Client) httpFor(req request) *http.Client {
	usual := cmp.Or(req.via, c.trust.client.Load(), c.http)
	if !req.newConnection {
		return usual
	}
	client := *usual
	if transport, ok := client.Transport.(*http.Transport); ok {
		single := transport.Clone()
		single.DisableKeepAlives = true
		client.Transport = single
	} else {
		client.CloseIdleConnections()
	}
	return &client
}
