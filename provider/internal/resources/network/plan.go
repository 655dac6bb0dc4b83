package network

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// edit is what a resource wants of one interface.
type edit struct {
	name, kind string
	// want holds the settings that the resource owns, and initial those to make the interface with if it is missing.
	// Without initial, a missing interface stays missing.
	want, initial config
	mustBeNew     bool
	remove        bool
}

// change is a set of edits that go live together or not at all.
type change struct {
	node  string
	edits []edit
	// applyStaged lets other people's staged edits go live with ours.
	applyStaged bool
	// reload asks for a reload even if the file needs no edit, as the last one may not have finished.
	reload bool
}

func (c change) names() []string {
	names := make([]string, len(c.edits))
	for i, e := range c.edits {
		names[i] = e.name
	}
	return names
}

// plan returns the network that the change makes of the current one. apiHost is the address we reach the API by.
func (c change) plan(current interfaces, apiHost string) (interfaces, error) {
	target := maps.Clone(current)
	for _, e := range c.edits {
		next, err := e.applyTo(current[e.name], c.node)
		if err != nil {
			return nil, err
		}
		// A hand-written file may carry VLAN 1, so it is a valid input that only cannot be written.
		if ids := next[keyVlanIDs]; vlanOne.MatchString(ids) && slices.Contains(current[e.name].differing(next), keyVlanIDs) {
			return nil, fmt.Errorf("vlanIds of %s: Proxmox's API accepts only 2 to %d; VLAN 1 is the untagged one", e.name, maxVlanID)
		}
		target[e.name] = next
		if next == nil {
			delete(target, e.name)
		}
	}
	for _, e := range c.edits {
		if current[e.name] == nil || target[e.name] != nil {
			continue
		}
		for _, need := range []func(string, config) bool{hasAddress(apiHost), hasGateway} {
			if need(e.name, current[e.name]) && target.holder(need) == "" {
				return nil, fmt.Errorf("%s holds the address or default gateway that %s is reached by, so it is not deleted. "+
					"Move them to another interface first, or keep it with the retainOnDelete option", e.name, c.node)
			}
		}
	}
	return target, nil
}

var vlanOne = regexp.MustCompile(`^1\b`)

func hasGateway(_ string, s config) bool { return s[keyGateway4] != "" }

func hasAddress(host string) func(string, config) bool {
	return func(_ string, s config) bool {
		return strings.HasPrefix(s[keyIPv4], host+"/") || strings.HasPrefix(shortIPv6(s[keyIPv6]), shortIPv6(host)+"/")
	}
}

// applyTo returns the interface after the edit, or nil if there is none.
func (e edit) applyTo(current config, node string) (config, error) {
	ours := e.kind == "" || current.kind() == e.kind
	switch {
	case e.remove && ours, current == nil && e.initial == nil:
		return nil, nil
	case e.remove:
		return current, nil
	case current == nil:
		made := maps.Clone(e.initial)
		made["type"] = e.kind
		return made, nil
	case !ours:
		return nil, fmt.Errorf("%s already exists on %s and is no Linux %s (its type is %s); choose another name",
			e.name, node, e.kind, current.kind())
	case e.mustBeNew:
		return nil, &existsError{node: node, name: e.name}
	case current.satisfies(e.want):
		return current, nil
	}
	next := maps.Clone(current)
	maps.Copy(next, e.want)
	next.dropOrphans()
	changed := current.differing(next)
	if slices.Contains(changed, keyParent) || slices.Contains(changed, keyVlanID) {
		return nil, fmt.Errorf("%s on %s is VLAN %s of %s, which Linux cannot change in place; give the new VLAN another name",
			e.name, node, current[keyVlanID], current[keyParent])
	}
	if loss := lostByEditing(current, next); loss != "" {
		return nil, fmt.Errorf("%s on %s has %s, which Proxmox drops on any edit through its API; "+
			"change /etc/network/interfaces on the node instead", e.name, node, loss)
	}
	return next, nil
}

type existsError struct{ node, name string }

func (e *existsError) Error() string {
	return fmt.Sprintf("%s already exists on %s. To manage it, import it with the id %s/%s; "+
		"if its resource was renamed, give that the aliases option; "+
		"to replace it under the same name, set the deleteBeforeReplace option", e.name, e.node, e.node, e.name)
}

// dropOrphans removes settings that make sense only with another one that is gone.
func (s config) dropOrphans() {
	if s[keyIPv4] == "" && s["address"] != "" {
		delete(s, keyGateway4)
	}
	if s[keyIPv6] == "" && s["address6"] != "" {
		delete(s, keyGateway6)
	}
	if s[keyMode] != modeActiveBackup || !slices.Contains(s.ports(), s[keyPrimary]) {
		delete(s, keyPrimary)
	}
	if s[keyMode] != modeLACP && s[keyMode] != modeXOR {
		delete(s, keyHashPolicy)
	}
	if s[keyVlanAware] == "" {
		delete(s, keyVlanIDs)
	}
}

// lostByEditing describes what an update would destroy. Proxmox rebuilds the address families from
// the request, which can express neither DHCP nor a family without an address.
func lostByEditing(current, next config) string {
	for _, key := range []string{"method", "method6"} {
		if method := current[key]; method != "" && method != "manual" && method != "static" {
			return "the address method " + method
		}
	}
	switch {
	case current["options6"] != "" && next[keyIPv6] == "":
		return "hand-written lines in an inet6 section that would have no address"
	case current["options"] != "" && next[keyIPv4] == "" && next[keyIPv6] != "":
		return "hand-written lines in an inet section that would have no address"
	}
	return ""
}

// overlap names another interface that has one of this one's ports or gateways, and says which.
func (n interfaces) overlap(name string) (other, what string) {
	for _, other := range without(n.names(), []string{name}) {
		for _, port := range n[name].ports() {
			if slices.Contains(n[other].ports(), port) {
				return other, "the port " + port
			}
		}
		for key, version := range map[string]string{keyGateway4: "IPv4", keyGateway6: "IPv6"} {
			if n[name][key] != "" && n[other][key] != "" {
				return other, "the node's one " + version + " gateway"
			}
		}
	}
	return "", ""
}

// conflict explains why an interface cannot have its ports or gateways in this network, or returns nil.
func (n interfaces) conflict(name, node string) error {
	if other, what := n.overlap(name); other != "" {
		return fmt.Errorf("%s cannot have %s: on %s it belongs to %s. "+
			"To hand it over with a single reload, declare both interfaces in one NetworkLayout, and take it away from %s there",
			name, what, node, other, other)
	}
	return nil
}
