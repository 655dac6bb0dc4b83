package nodessh

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
)

const maxJumps = 8

// target is one SSH server to log in to: a node or a jump host.
type target struct {
	alias  string // as the user calls it
	host   string
	port   int
	user   string
	isJump bool
	via    *target // the jump host before this one
	config *hostConfig
	// namedHost is where `ssh <alias>` would connect, which for a node need not be its address.
	namedHost string
}

func (t *target) address() string { return net.JoinHostPort(t.host, strconv.Itoa(t.port)) }

// targets lists the ways to reach a node, best first.
func (o Options) targets(ctx context.Context, node string) ([]*target, error) {
	if !hostPattern.MatchString(node) {
		return nil, fmt.Errorf("%q is not the name of a node", node)
	}
	named, err := o.readHostConfig(ctx, destination{node, o.Port, o.User}, "root")
	if err != nil {
		return nil, err
	}
	addresses, err := o.addresses(ctx, named)
	if err != nil {
		return nil, err
	}
	var targets []*target
	for _, address := range addresses {
		host, port, err := splitAddress(address)
		if err != nil {
			return nil, err
		}
		to, config := destination{host, cmp.Or(port, o.Port), o.User}, named
		if host != node {
			byAddress, err := o.readHostConfig(ctx, to, "root")
			if err != nil {
				return nil, err
			}
			config = named.withAddress(byAddress)
		}
		t, err := newTarget(destination{node, to.port, to.user}, config, "root")
		if err != nil {
			return nil, err
		}
		t.namedHost = named.host()
		if err := t.checkSupported(); err != nil {
			return nil, err
		}
		if t.via, err = o.jumpHosts(ctx, t, 0); err != nil {
			return nil, err
		}
		targets = append(targets, t)
	}
	return targets, nil
}

func (o Options) addresses(ctx context.Context, config *hostConfig) ([]string, error) {
	node := config.name
	if address, ok := o.Nodes[node]; ok {
		return []string{address}, nil
	}
	if config.has("hostname") || o.Discover == nil {
		return []string{node}, nil
	}
	addresses, err := o.Discover(ctx, node)
	if err != nil {
		return nil, fmt.Errorf("cannot find its address (give it in ssh.nodes): %w", err)
	}
	if len(addresses) == 0 {
		return []string{node}, nil
	}
	return addresses, nil
}

// newTarget fills in, from the ssh config, what the destination leaves open.
func newTarget(to destination, config *hostConfig, defaultUser string) (*target, error) {
	t := &target{
		alias: to.name, host: config.host(), namedHost: config.host(), port: to.port,
		user: cmp.Or(to.user, config.first("user"), defaultUser), config: config,
	}
	if t.port == 0 {
		port := cmp.Or(config.first("port"), "22")
		var err error
		if t.port, err = strconv.Atoi(port); err != nil {
			return nil, fmt.Errorf("the ssh config gives %s the port %q, which is not a number", t.alias, port)
		}
	}
	return t, nil
}

// checkSupported refuses a config under which ssh would connect elsewhere, or trust other keys, than this package does.
func (t *target) checkSupported() error {
	c := t.config
	for _, name := range []string{"KnownHostsCommand", "ProxyUseFdpass", "BindAddress", "BindInterface"} {
		if keyword := strings.ToLower(name); c.isOn(keyword) {
			return c.values[keyword][0].unsupported(name)
		}
	}
	if c.canonicalizes() && c.isOn("canonicaldomains") && !isAddress(t.namedHost) {
		return c.values["canonicaldomains"][0].unsupported("CanonicalizeHostname with CanonicalDomains")
	}
	for _, key := range []string{proxyKey, "userknownhostsfile", "revokedhostkeys", "identityfile", "certificatefile", "identityagent"} {
		if c.has(key) {
			if err := t.checkTokens(c.values[key][0]); err != nil {
				return err
			}
		}
	}
	return nil
}

// jumpHosts returns the last jump host before the target, linked to those before it.
func (o Options) jumpHosts(ctx context.Context, t *target, depth int) (*target, error) {
	if t.config.proxy("proxyjump") == "" {
		return nil, nil
	}
	if depth >= maxJumps {
		return nil, fmt.Errorf("the ProxyJump of %s in the ssh config leads round in a circle", t.alias)
	}
	var last *target
	for hop := range strings.SplitSeq(t.expandTokens(t.config.first(proxyKey)), ",") {
		jump, err := o.jumpHost(ctx, hop)
		if err != nil {
			return nil, fmt.Errorf("the ProxyJump of %s in the ssh config: %w", t.alias, err)
		}
		jump.via = last
		if last == nil {
			if jump.via, err = o.jumpHosts(ctx, jump, depth+1); err != nil {
				return nil, err
			}
		}
		last = jump
	}
	return last, nil
}

func (o Options) jumpHost(ctx context.Context, hop string) (*target, error) {
	hop = strings.TrimPrefix(hop, "ssh://")
	at := strings.LastIndex(hop, "@")
	host, port, err := splitAddress(hop[at+1:])
	if err != nil {
		return nil, err
	}
	to := destination{host, port, hop[:max(at, 0)]}
	config, err := o.readHostConfig(ctx, to, localUser())
	if err != nil {
		return nil, err
	}
	t, err := newTarget(to, config, localUser())
	if err != nil {
		return nil, err
	}
	t.isJump = true
	return t, t.checkSupported()
}
