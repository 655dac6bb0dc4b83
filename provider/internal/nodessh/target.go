package nodessh

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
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
}

func (t *target) address() string { return net.JoinHostPort(t.host, strconv.Itoa(t.port)) }

var variableReference = regexp.MustCompile(`\$\{\w+\}`)

func (t *target) expandTokens(text string) string {
	return strings.NewReplacer(
		"%%", "%", "%h", t.host, "%n", t.alias, "%p", strconv.Itoa(t.port), "%r", t.user,
		"%d", expandHome("~"), "%u", localUser(),
	).Replace(text)
}

func (t *target) expandPath(path string) string {
	return variableReference.ReplaceAllStringFunc(t.expandTokens(expandHome(path)), os.ExpandEnv)
}

func localUser() string {
	return cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"), os.Getenv("LOGNAME"), "root")
}

// targets lists the ways to reach a node, best first.
func (o Options) targets(ctx context.Context, node string) ([]*target, error) {
	if !hostPattern.MatchString(node) {
		return nil, fmt.Errorf("%q is not the name of a node", node)
	}
	addresses, err := o.addresses(ctx, node)
	if err != nil {
		return nil, err
	}
	var targets []*target
	for _, address := range addresses {
		host, port, err := splitAddress(address)
		if err != nil {
			return nil, err
		}
		t := &target{alias: node, host: host, port: cmp.Or(port, o.Port), user: o.User}
		if err := o.configure(t, "root"); err != nil {
			return nil, err
		}
		if t.via, err = o.jumpHosts(t, 0); err != nil {
			return nil, err
		}
		targets = append(targets, t)
	}
	return targets, nil
}

func (o Options) addresses(ctx context.Context, node string) ([]string, error) {
	if address, ok := o.Nodes[node]; ok {
		return []string{address}, nil
	}
	config, err := readHostConfig(o.ConfigFile, node)
	if err != nil {
		return nil, err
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

// configure fills in, from the ssh config, what the target leaves open.
func (o Options) configure(t *target, defaultUser string) error {
	config, err := readHostConfig(o.ConfigFile, t.host)
	if err != nil {
		return err
	}
	t.config = config
	if t.alias != t.host {
		if t.config, err = readHostConfig(o.ConfigFile, t.host, t.alias); err != nil {
			return err
		}
	}
	// Only the host's own HostName counts: one under the node's name must not undo an override.
	t.host = strings.ReplaceAll(cmp.Or(config.first("hostname"), "%h"), "%h", t.host)
	t.user = cmp.Or(t.user, t.config.first("user"), defaultUser)
	if t.port == 0 {
		port := cmp.Or(t.config.first("port"), "22")
		if t.port, err = strconv.Atoi(port); err != nil {
			return fmt.Errorf("the ssh config gives %s the port %q, which is not a number", t.alias, port)
		}
	}
	return nil
}

// jumpHosts returns the last jump host before the target, linked to those before it.
func (o Options) jumpHosts(t *target, depth int) (*target, error) {
	chain := t.config.first("proxyjump")
	if chain == "" || strings.EqualFold(chain, "none") {
		return nil, nil
	}
	if depth >= maxJumps {
		return nil, fmt.Errorf("the ProxyJump of %s in the ssh config leads round in a circle", t.alias)
	}
	var last *target
	for hop := range strings.SplitSeq(t.expandTokens(chain), ",") {
		jump, err := parseJumpHost(hop)
		if err != nil {
			return nil, fmt.Errorf("the ProxyJump of %s in the ssh config: %w", t.alias, err)
		}
		if err := o.configure(jump, localUser()); err != nil {
			return nil, err
		}
		jump.via = last
		if last == nil {
			if jump.via, err = o.jumpHosts(jump, depth+1); err != nil {
				return nil, err
			}
		}
		last = jump
	}
	return last, nil
}

func parseJumpHost(hop string) (*target, error) {
	hop = strings.TrimPrefix(hop, "ssh://")
	at := strings.LastIndex(hop, "@")
	host, port, err := splitAddress(hop[at+1:])
	return &target{alias: host, host: host, port: port, user: hop[:max(at, 0)], isJump: true}, err
}

// paths expands every file that a keyword names.
func (t *target) paths(names []string) []string {
	var paths []string
	for _, name := range names {
		if path := t.expandPath(name); path != "" && name != "none" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}
