package pve

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"time"
)

const (
	// "localhost" is the node that serves the API, so the answer needs no other node to be up. Any login may ask.
	certificatesPath = "/nodes/localhost/certificates/info"
	rootCAFile       = "pve-root-ca.pem"
	wholeRun         = time.Duration(math.MaxInt64)
)

// ClusterID is the fingerprint of the cluster's root CA, which all its nodes share and which outlives their web
// certificates. It is read once.
func (c *Client) ClusterID(ctx context.Context) (string, error) {
	return c.shared.clusterID.Get(ctx, wholeRun, c.readClusterID)
}

// BeginClusterID starts [Client.ClusterID], and returns the function that waits for its result.
func (c *Client) BeginClusterID(ctx context.Context) (await func() (string, error)) {
	read := c.shared.clusterID.join(ctx, wholeRun, c.readClusterID)
	return func() (string, error) { return read.wait(ctx) }
}

type certificateFiles []struct{ Filename, Fingerprint String }

func (files certificateFiles) clusterID() (string, error) {
	for _, file := range files {
		fingerprints, _ := ParseFingerprints(string(file.Fingerprint))
		if file.Filename == rootCAFile && len(fingerprints) == 1 {
			return fingerprints[0], nil
		}
	}
	return "", fmt.Errorf("GET %s lists no %s, by which the cluster is recognised; run `pvecm updatecerts` on the node",
		certificatesPath, rootCAFile)
}

func (c *Client) readClusterID(ctx context.Context) (string, error) {
	var files certificateFiles
	if err := c.Get(ctx, certificatesPath, nil, &files); err != nil {
		return "", err
	}
	return files.clusterID()
}

// exchangeInCluster is exchange for a client that may fail over. Each endpoint first shows, once, that it belongs
// to the same cluster as the first that answered.
func (c *Client) exchangeInCluster(ctx context.Context, to *endpoint, req request, t *ticket) (*reply, error) {
	if len(c.endpoints) == 1 || req.path == ticketPath {
		return c.exchange(ctx, to, req, t)
	}
	identity, err := to.identity.Get(ctx, wholeRun, func(ctx context.Context) (*reply, error) { return c.identify(ctx, to, t) })
	if err != nil || req.path == certificatesPath {
		return identity, err
	}
	return c.exchange(ctx, to, req, t)
}

func (c *Client) identify(ctx context.Context, to *endpoint, t *ticket) (*reply, error) {
	req := request{method: http.MethodGet, path: certificatesPath}
	rep, err := c.exchange(ctx, to, req, t)
	if err != nil {
		return nil, err
	}
	var files certificateFiles
	if err := rep.decode(req, &files); err != nil {
		return nil, err
	}
	id, err := files.clusterID()
	if err != nil {
		return nil, err
	}
	c.clusterID.CompareAndSwap(nil, &id)
	if first := *c.clusterID.Load(); id != first {
		return nil, &Error{
			Method: req.method, Path: req.path, fault: faultOtherCluster,
			Reason: fmt.Sprintf("%s belongs to another cluster: its root CA is %s, not %s", to.base.Host, id, first),
			Advice: "endpoint and failoverEndpoints must all be nodes of one cluster.",
		}
	}
	return rep, nil
}
