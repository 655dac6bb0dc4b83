package firewallapi

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const (
	// managementPorts are open to the set management, unless a rule says otherwise.
	managementPorts = "22,3128,5900:5999,8006,60000:60050"
	// A client reaches a node on this interface, and from this port.
	inputInterface = "vmbr0"
	clientPort     = 50000
)

// Admits reports whether a node lets in a new TCP connection to one of its ports.
// The zero source is a client at the first node's address, which always counts as being in the management network.
func Admits(c *core.Cluster, node *core.Node, source netip.Addr, port int) bool {
	datacenter := load(c, inCluster, "")
	if datacenter.Options.Int("enable") == 0 {
		return true
	}
	own := load(c, inNode, node.Name)
	if !own.Options.BoolOr("enable", true) {
		return true
	}
	conn := connection{
		source: cmp.Or(source, netip.MustParseAddr(c.Nodes[0].Address)), destination: netip.MustParseAddr(node.Address), port: port,
		datacenter: datacenter, node: own.names(inNode),
	}
	// The file is a copy, so the addition is not kept.
	management := append(slices.Clone(datacenter.Sets["management"].Items), params.Values{"cidr": localNetwork(datacenter, node)})
	datacenter.Sets["management"] = core.FirewallList{Items: management}
	conn.compiled = datacenter.names(inGroup)

	action := cmp.Or(conn.firstMatch(own.Rules), conn.firstMatch(datacenter.Rules))
	if action == "" && hasPort(managementPorts, port) && (!source.IsValid() || conn.inSet(management, source)) {
		return true
	}
	return cmp.Or(action, datacenter.Options["policy_in"]) == "ACCEPT"
}

func localNetwork(datacenter *file, node *core.Node) string {
	if alias := datacenter.Aliases["local_network"]; alias != nil {
		return alias["cidr"]
	}
	return node.Address + "/24"
}

type connection struct {
	source, destination netip.Addr
	port                int
	datacenter          *file
	// node has the names by which a rule is valid, and compiled has what they hold, with the local network in management.
	node, compiled names
}

// firstMatch returns the action of the first rule that matches, or "". A group that does not exist is empty.
func (c connection) firstMatch(rules []params.Values) string {
	for _, rule := range rules {
		if !rule.Bool("enable") || rule.Or("iface", inputInterface) != inputInterface || c.node.verify(rule).problems != nil {
			continue
		}
		if rule["type"] == "in" && c.matches(rule) {
			return rule["action"]
		}
		if rule["type"] == "group" {
			if action := c.firstMatch(c.datacenter.Groups[rule["action"]].Items); action != "" {
				return action
			}
		}
	}
	return ""
}

func (c connection) matches(rule params.Values) bool {
	if !c.hasAddress(rule["source"], c.source) || !c.hasAddress(rule["dest"], c.destination) {
		return false
	}
	if !rule.Has("macro") {
		return c.hasService(rule)
	}
	return slices.ContainsFunc(expandMacro(rule["macro"], ipVersionOf(c.source)), func(part params.Values) bool {
		merged := maps.Clone(rule)
		maps.Copy(merged, part)
		return c.hasService(merged)
	})
}

func (c connection) hasService(rule params.Values) bool {
	// To iptables, protocol 0 is any.
	number := cmp.Or(protocols[rule["proto"]], rule["proto"], "0")
	return (number == "0" || number == protocols["tcp"]) && hasPort(rule["dport"], c.port) && hasPort(rule["sport"], clientPort)
}

// hasAddress reports whether a rule's source or destination holds the address.
func (c connection) hasAddress(text string, address netip.Addr) bool {
	switch {
	case text == "":
		return true
	case strings.HasPrefix(text, "+"):
		entries, _ := c.compiled.set(text[1:])
		return c.inSet(entries, address)
	case isAlias(text):
		network, err := parseNetwork(c.compiled.alias(text)["cidr"])
		return err == nil && network.Contains(address)
	}
	spans, _ := parseSpans(text)
	return slices.ContainsFunc(spans, func(s span) bool { return s.contains(address) })
}

// inSet lets the narrowest entry that holds the address decide.
func (c connection) inSet(entries []params.Values, address netip.Addr) (member bool) {
	narrowest := 0
	for _, entry := range entries {
		cidr := entry["cidr"]
		if isAlias(cidr) {
			cidr = c.compiled.alias(cidr)["cidr"]
		}
		// Only the sets of DHCP addresses hold ranges.
		if strings.Contains(cidr, "-") && c.hasAddress(cidr, address) {
			return true
		}
		network, err := parseNetwork(cidr)
		if err == nil && network.Contains(address) && network.Bits() > narrowest {
			narrowest, member = network.Bits(), !entry.Bool("nomatch")
		}
	}
	return member
}
