package nodessh

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Both files come from the cluster file system: the CA that all nodes share, and JSON with this node's name.
var identityCommand = []string{"cat", "/etc/pve/pve-root-ca.pem", "/etc/pve/.members"}

// wrongHostError is a login on some other machine than the node that was meant.
type wrongHostError struct{ address, reason string }

func (e wrongHostError) Error() string { return "the host at " + e.address + " " + e.reason }

// verifyHost checks that a new connection leads to the target's node. A host key cannot tell that: the ssh config may
// well lead to a known node of the same name in another cluster.
func (p *Pool) verifyHost(ctx context.Context, conn *connection, t *target) error {
	if p.options.ClusterID == nil {
		return nil
	}
	want, err := p.options.ClusterID(ctx)
	if err != nil {
		return err
	}
	output, err := p.readIdentity(ctx, conn)
	if exit, failed := errors.AsType[*ExitError](err); failed {
		if refusal, refused := errors.AsType[*sudoError](conn.elevation.explain(conn.User(), exit)); refused {
			return refusal
		}
		return wrongHostError{t.address(), "is no Proxmox VE node, or its pve-cluster service is not running: " + exit.Stderr}
	}
	if err != nil {
		return fmt.Errorf("asking %s which node it is: %w", t.address(), err)
	}
	cluster, node, err := parseIdentity(output)
	switch {
	case err != nil:
		return wrongHostError{t.address(), "does not say which node it is: " + err.Error()}
	case cluster != want:
		return wrongHostError{t.address(), fmt.Sprintf("is node %s of another cluster: its root CA is %s, and that of the API's cluster is %s",
			node, cluster, want)}
	case node != t.alias:
		return wrongHostError{t.address(), fmt.Sprintf("is node %s, not %s", node, t.alias)}
	}
	return nil
}

func (p *Pool) readIdentity(ctx context.Context, conn *connection) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, p.options.DialTimeout)
	defer cancel()
	session, err := p.awaitSession(ctx, conn.Client)
	if err != nil {
		return nil, err
	}
	argv, stdin := conn.elevation.apply(identityCommand, nil)
	return execute(ctx, session, Capture{Stdin: stdin}, argv)
}

func parseIdentity(output []byte) (cluster, node string, err error) {
	block, rest := pem.Decode(output)
	if block == nil {
		return "", "", errors.New("pve-root-ca.pem holds no certificate")
	}
	var members struct{ NodeName string }
	if err := json.Unmarshal(rest, &members); err != nil {
		return "", "", fmt.Errorf(".members: %w", err)
	}
	// The fingerprint needs only the bytes, and Go refuses to parse some old certificates.
	return pve.Fingerprint(&x509.Certificate{Raw: block.Bytes}), members.NodeName, nil
}
