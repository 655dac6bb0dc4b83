package network

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// previewed remembers, by node, the edits of the resources that a preview has seen, which later ones may build on.
type previewed struct {
	mutex sync.Mutex
	edits map[string][]edit
}

func (p *previewed) add(c change) (earlier []edit) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.edits == nil {
		p.edits = map[string][]edit{}
	}
	earlier = slices.Clone(p.edits[c.node])
	p.edits[c.node] = append(p.edits[c.node], c.edits...)
	return earlier
}

// preview announces a change's bridges to the guests' previews, and checks it against the node.
// The node and the names are "" where they are not known yet.
func preview(ctx context.Context, cl *cluster.Cluster, c change) error {
	for _, e := range c.edits {
		if e.kind == kindBridge && !e.remove {
			preflight.Expect(cl, preflight.Bridge, c.node+"/"+e.name)
		}
	}
	check := preflight.New(ctx, cl)
	earlier := cluster.Local[previewed](cl).add(c)
	if c.node == "" || !check.Enabled() || !check.Node(c.node) {
		return check.Err()
	}
	check.Privilege("/nodes/"+c.node, "Sys.Modify", "change the node's network")
	check.Privilege("/nodes/"+c.node, "Sys.Audit", "read the node's network")
	if slices.Contains(c.names(), "") {
		return check.Err()
	}
	now, foreign, err := readWhenFree(ctx, cl.API, c.node, []change{c}, nil)
	switch {
	case pve.IsForbidden(err):
	case err != nil:
		check.Warn("the network could not be checked: %v", err)
	case len(foreign) > 0 && !c.applyStaged:
		check.Fail("%v", stagedError(c.node, foreign))
	default:
		if len(foreign) > 0 {
			check.Warn("the changes that someone staged on %s (%s) will go live too", c.node, strings.Join(foreign, ", "))
		}
		checkPlan(check, c, earlier, now, cl.API.Endpoint().Hostname())
	}
	return check.Err()
}

func checkPlan(check *preflight.Checker, c change, earlier []edit, now reading, apiHost string) {
	current := now.interfaces
	for _, e := range earlier {
		if next, err := (change{node: c.node, edits: []edit{e}}).plan(current, apiHost); err == nil {
			current = next
		}
	}
	target, err := c.plan(current, apiHost)
	if taken, exists := errors.AsType[*existsError](err); exists {
		// It cannot be an error: this may be the second half of a replacement.
		if !slices.Contains(now.staged, taken.name) {
			check.Warn("unless it is being replaced, this will fail: %v", err)
		}
		return
	}
	if err != nil {
		check.Fail("%v", err)
		return
	}
	for _, name := range current.changedIn(target) {
		if err := target.conflict(name, c.node); err != nil {
			check.Warn("unless another resource changes that first, this will fail: %v", err)
		}
		checkLowerInterfaces(check, c.node, name, target)
	}
	if holder := current.holder(hasAddress(apiHost)); holder != "" && target.holder(hasAddress(apiHost)) == "" {
		check.Warn("%s will lose the address %s, which the provider's endpoint uses; change the endpoint after the reload", holder, apiHost)
	}
}

var nicName = regexp.MustCompile(`^(eth\d+|en\w+|ib\w+|nic\d+)$`)

func checkLowerInterfaces(check *preflight.Checker, node, name string, target interfaces) {
	if target[name] == nil {
		return
	}
	nics := slices.DeleteFunc(target.names(), func(nic string) bool { return target[nic].kind() != "eth" })
	for _, lower := range target.below(name) {
		// A port such as eno2.40 needs no interface of its own.
		lower, _, _ = strings.Cut(lower, ".")
		switch {
		case target[lower] != nil:
		case nicName.MatchString(lower):
			check.Fail("%s needs %s, but the NICs of %s are: %s", name, lower, node, strings.Join(nics, ", "))
		default:
			check.Warn("%s needs %s, which %s does not have. If the program makes it, refer to its name output", name, lower, node)
		}
	}
}
