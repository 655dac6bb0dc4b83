package fwconfig

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// packet is the first of a connection to or from a node. An address or interface that is not known is zero.
type packet struct {
	direction, protocol string
	port                int
	source, destination netip.Addr
	iface               string
}

// match says whether a rule applies to a packet.
type match int

const (
	no match = iota
	maybe
	yes
)

func matchIf(condition bool) match {
	if condition {
		return yes
	}
	return no
}

// verdict is what the rules do with a packet. Its action is empty if they leave it to the allowances and the policy.
type verdict struct{ action, rule string }

func (v verdict) refuses() bool { return v.action == drop || v.action == reject }

// decide gives a packet the benefit of the doubt, so that a refusal is certain.
func (v *view) decide(node string, p packet) verdict {
	if first := v.firstMatch(v.rules(nodeBase(node)), "node "+node, p, yes); first.action != "" {
		return first
	}
	return v.firstMatch(v.rules(Cluster), "the cluster", p, yes)
}

// firstMatch goes through a list that the packet reaches for sure, or maybe.
func (v *view) firstMatch(rules []settings.Config, owner string, p packet, reached match) verdict {
	for i, rule := range rules {
		applies := min(reached, matchInterface(rule["iface"], p.iface))
		if rule["enable"] != "1" || rule["errors"] != "" || applies == no {
			continue
		}
		if rule["type"] == "group" {
			if first := v.firstMatch(v.groupRules(rule["action"]), "group "+rule["action"], p, applies); first.action != "" {
				return first
			}
		}
		if applies = min(applies, matchService(rule, p)); applies == no {
			continue
		}
		applies = min(applies, v.matchAddress(rule["source"], p.source), v.matchAddress(rule["dest"], p.destination))
		if applies == yes || applies == maybe && rule["action"] == accept {
			return verdict{rule["action"], fmt.Sprintf("rules[%d] of %s", i, owner)}
		}
	}
	return verdict{}
}

func matchInterface(wanted, iface string) match {
	if wanted != "" && iface == "" {
		return maybe
	}
	return matchIf(wanted == "" || wanted == iface)
}

// Of Proxmox's macros, protocols and service names, only these bear on the API, SSH and corosync.
var (
	macroPorts      = map[string]int{"ssh": sshPort, "pmg": apiPort}
	protocolNumbers = map[string]string{"tcp": "6", "udp": "17"}
	servicePorts    = strings.NewReplacer("ssh", "22")
)

func matchService(rule settings.Config, p packet) match {
	macro := strings.ToLower(rule["macro"])
	switch {
	case rule["type"] != p.direction, macro != "" && macroPorts[macro] != p.port,
		!slices.Contains([]string{"", p.protocol, protocolNumbers[p.protocol]}, rule["proto"]),
		rule["dport"] != "" && !hasPort(rule["dport"], p.port):
		return no
	case rule["sport"] != "":
		return maybe
	}
	return yes
}

func hasPort(ports string, port int) bool {
	for part := range strings.SplitSeq(servicePorts.Replace(ports), ",") {
		ends := strings.Split(part, ":")
		first, _ := strconv.Atoi(ends[0])
		last, _ := strconv.Atoi(ends[len(ends)-1])
		if first <= port && port <= last {
			return true
		}
	}
	return false
}

func (v *view) matchAddress(text string, address netip.Addr) match {
	ref, isName := parseReference(text)
	switch {
	case text == "", text == "0.0.0.0/0" && !address.Is6():
		return yes
	case ref.scope == "sdn":
		return maybe
	case isName && ref.kind == Sets:
		return v.matchSet(ref.name, address)
	case isName:
		network, exists := v.network(text)
		if exists && !address.IsValid() {
			return maybe
		}
		return matchIf(network.Contains(address))
	case !address.IsValid():
		return maybe
	}
	parsed, err := parseAddresses(text)
	if err != nil {
		return maybe
	}
	return matchIf(parsed.contain(address))
}

// matchSet lets the narrowest entry decide.
func (v *view) matchSet(name string, address netip.Addr) match {
	found, narrowest := no, -1
	for _, entry := range v.entries(Cluster, name) {
		if !address.IsValid() {
			return maybe
		}
		if network, _ := v.network(entry["cidr"]); network.Contains(address) && network.Bits() > narrowest {
			found, narrowest = matchIf(entry["nomatch"] != "1"), network.Bits()
		}
	}
	return found
}

// network resolves one of the cluster's aliases, or parses a network.
func (v *view) network(text string) (_ netip.Prefix, exists bool) {
	if ref, isAlias := parseAlias(text); isAlias {
		text = v.object(objectPath(Cluster, Aliases, ref.name))["cidr"]
	}
	network, err := parseNetwork(text)
	return network, err == nil
}
