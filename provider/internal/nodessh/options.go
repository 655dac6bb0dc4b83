// Package nodessh runs commands and moves files, as root, on the nodes of a Proxmox VE cluster.
package nodessh

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const defaultDialTimeout = 15 * time.Second

// Options says how to reach the nodes. What it leaves empty comes from the user's ssh config, then from OpenSSH's defaults.
type Options struct {
	// User defaults to root. Any other user needs sudo.
	User string
	// Password is offered to nodes and to their sudo, never to jump hosts.
	Password string
	// PrivateKey is the text of a key. With it, nodes are offered neither the agent's keys nor the default identity files.
	PrivateKey string
	// Passphrase unlocks PrivateKey and identity files.
	Passphrase string
	// DisableAgent turns off use of the SSH agent.
	DisableAgent bool
	// AgentSocket defaults to IdentityAgent, then SSH_AUTH_SOCK.
	AgentSocket string

	// ConfigFile replaces ~/.ssh/config and the system's file. "none" reads no config.
	ConfigFile string
	// KnownHostsFile replaces ~/.ssh/known_hosts and the system's file.
	KnownHostsFile string
	// StrictHostKeys refuses unknown hosts instead of recording them. A changed key is always refused.
	StrictHostKeys bool

	// Nodes overrides addresses by node name: "host", "host:port", an IPv6 literal or "[IPv6]:port".
	Nodes map[string]string
	// Port is for nodes whose override names none.
	Port int
	// Discover finds the addresses of a node that neither Nodes nor the ssh config locates. They are tried in order.
	// Without it, the node's name is its address.
	Discover func(ctx context.Context, node string) ([]string, error)
	// ClusterID, if set, gives the fingerprint of the root CA that a host must have. Each new connection then shows
	// that it has reached that cluster, and the node that was meant, before it is used.
	ClusterID func(ctx context.Context) (string, error)
	// DialTimeout bounds connecting and logging in to one host. The default is 15 s.
	DialTimeout time.Duration
	// Warn, if set, is told of problems that are not errors.
	Warn func(ctx context.Context, message string)
}

// Validate reports malformed options without any I/O.
func (o Options) Validate() error {
	var problems []error
	if o.Port < 0 || o.Port > 65535 {
		problems = append(problems, fmt.Errorf("ssh.port is %d: it must be from 1 to 65535", o.Port))
	}
	if o.User != "" && !userPattern.MatchString(o.User) {
		problems = append(problems, fmt.Errorf("ssh.username %q is not the name of a Linux account", o.User))
	}
	for _, node := range slices.Sorted(maps.Keys(o.Nodes)) {
		if _, _, err := splitAddress(o.Nodes[node]); err != nil {
			problems = append(problems, fmt.Errorf("ssh.nodes.%s: %w", node, err))
		}
	}
	if o.PrivateKey != "" {
		if _, err := o.signer(); err != nil {
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

// Hosts and users are substituted into ProxyCommand, so neither may hold anything that a shell acts on.
var (
	hostPattern = regexp.MustCompile(`^[A-Za-z0-9_:][A-Za-z0-9_.:%-]*$`)
	userPattern = regexp.MustCompile(`^[\pL0-9_.][\pL0-9_.@+:-]*$`)
)

// splitAddress returns port 0 when the address names none.
func splitAddress(address string) (host string, port int, err error) {
	invalid := fmt.Errorf("%q is not an address: write host, host:port or [IPv6]:port", address)
	host = strings.TrimSpace(address)
	if name, digits, err := net.SplitHostPort(host); err == nil {
		if port, err = strconv.Atoi(digits); err != nil || port < 1 || port > 65535 {
			return "", 0, invalid
		}
		host = name
	} else if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	_, err = netip.ParseAddr(host)
	if !hostPattern.MatchString(host) || (err != nil && strings.Contains(host, ":")) {
		return "", 0, invalid
	}
	return host, port, nil
}
