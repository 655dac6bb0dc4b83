package fwconfig

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Level is what a list of rules belongs to.
type Level int

// The levels. The cluster's rules are those of every node.
const (
	HostLevel Level = iota
	GroupLevel
	VnetLevel
	GuestLevel
)

// ValidateRules checks what a table cannot: the rules that a level lacks, and the known rules of a list that is not all known.
func ValidateRules(v *lifecycle.Validation, level Level, path ...string) {
	inputs, _ := v.Inputs.Get(path...).([]any)
	allKnown := lifecycle.IsKnown(inputs)
	for i, input := range inputs[:min(len(inputs), maxRules)] {
		tree, _ := input.(lifecycle.Tree)
		if !lifecycle.IsKnown(input) {
			continue
		}
		rule, err := encodeRule(tree)
		if err == nil {
			err = level.check(rule)
		} else if allKnown {
			continue
		}
		if err != nil {
			v.Fail(lifecycle.Path(path).String(), "[%d] %v", i, err)
		}
	}
}

var (
	nicSlot      = regexp.MustCompile(`^net\d+$`)
	word         = regexp.MustCompile(`^[\w.:+/-]*$`)
	protocolName = regexp.MustCompile(`^[a-z0-9.+-]*$`)
	portRange    = regexp.MustCompile(`^(?:(\d{1,5})(?::(\d{1,5}))?|\d*[a-zA-Z][\w.+-]*(?::[\w.+-]+)?|\d+:[a-zA-Z][\w.+-]*)$`)

	icmpVersions = map[string]int{"icmp": 32, "icmpv6": 128, "ipv6-icmp": 128}
)

func (l Level) check(rule settings.Config) error {
	kind := rule["type"]
	switch {
	case l == GuestLevel && kind == "forward":
		return errors.New("direction: a guest has only in and out; put forward rules on its vnet, its node or the cluster")
	case l == VnetLevel && (kind == "in" || kind == "out"):
		return errors.New("direction: a vnet has only forward")
	case l == GroupLevel && kind == "group":
		return errors.New("group: a group cannot hold another; name both where they are used")
	case rule["iface"] != "" && (l == GroupLevel || l == VnetLevel):
		return errors.New("interface: the rules of a group or a vnet have none; a rule that names a group can have one")
	case rule["iface"] != "" && l == GuestLevel && !nicSlot.MatchString(rule["iface"]):
		return fmt.Errorf(`interface: %q is not a NIC's slot; write one such as "net0"`, rule["iface"])
	case l != GuestLevel && slices.ContainsFunc(referencesIn(rule), func(ref reference) bool { return ref.scope == "guest" }):
		return errors.New("only a guest's own rules can name its sets and aliases; use a FirewallIpSet or a FirewallAlias")
	}
	return nil
}

// checkRule takes a rule as its table encodes it.
func checkRule(rule settings.Config) error {
	for _, field := range [][2]string{{"macro", "macro"}, {"iface", "interface"}, {"icmp-type", "icmpType"}} {
		if !word.MatchString(rule[field[0]]) {
			return fmt.Errorf("%s: %q must be one word", field[1], rule[field[0]])
		}
	}
	if rule["group"] != "" {
		for key := range maps.Keys(rule) {
			if !slices.Contains([]string{"group", "enable", "iface", "comment"}, key) {
				return errors.New("group: goes only with enabled, interface and comment; put the rest in the group's own rules")
			}
		}
		return groupName.Check(rule["group"])
	}
	_, isICMP := icmpVersions[rule["proto"]]
	switch {
	case rule["type"] == "" || rule["action"] == "":
		return errors.New("give direction and action, or a group")
	case rule["type"] == "forward" && rule["action"] == reject:
		return errors.New("action: forwarded traffic cannot be rejected; use DROP")
	case !protocolName.MatchString(rule["proto"]):
		return fmt.Errorf(`protocol: %q is not accepted; write a name in lower case, such as "tcp", or a number`, rule["proto"])
	case rule["icmp-type"] != "" && !isICMP:
		return errors.New("icmpType: needs the protocol icmp or ipv6-icmp")
	}
	return errors.Join(
		checkPorts("sourcePort", rule["sport"], rule["proto"]), checkPorts("destinationPort", rule["dport"], rule["proto"]), checkAddresses(rule))
}

func checkPorts(input, ports, protocol string) error {
	if ports == "" {
		return nil
	}
	if protocol == "" {
		return fmt.Errorf(`%s: needs a protocol, such as "tcp"`, input)
	}
	const mostNumbers = 15
	if strings.Count(ports, ",")+strings.Count(ports, ":") >= mostNumbers {
		return fmt.Errorf("%s: holds at most %d ports, with a range counting as two; split the rule", input, mostNumbers)
	}
	for part := range strings.SplitSeq(ports, ",") {
		ends := portRange.FindStringSubmatch(part)
		if ends != nil {
			first, _ := strconv.Atoi(ends[1])
			last, _ := strconv.Atoi(ends[2])
			if max(first, last) <= 65535 && (ends[2] == "" || first <= last) {
				continue
			}
		}
		return fmt.Errorf(`%s: %q is not a port up to 65535, a service's name, or a range such as "8000:8010"`, input, part)
	}
	return nil
}

func checkAddresses(rule settings.Config) error {
	const longest = 512
	bits := icmpVersions[rule["proto"]]
	for _, field := range [][2]string{{"source", "source"}, {"dest", "destination"}} {
		text := rule[field[0]]
		if _, isName := parseReference(text); isName || text == "" {
			continue
		}
		if len(text) > longest {
			return fmt.Errorf("%s: holds at most %d characters; put the addresses in an IP set", field[1], longest)
		}
		parsed, err := parseAddresses(text)
		if err == nil && bits != 0 && bits != parsed.first.BitLen() {
			err = errMixedVersions
		}
		if err != nil {
			return fmt.Errorf("%s: %w", field[1], err)
		}
		bits = parsed.first.BitLen()
	}
	return nil
}
