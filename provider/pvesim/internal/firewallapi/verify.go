package firewallapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const mixedVersions = "detected mixed ipv4/ipv6 addresses in rule"

var (
	ruleTypes = map[string][]string{
		inCluster: {"in", "out", "forward", "group"}, inNode: {"in", "out", "forward", "group"}, inGroup: {"in", "out", "forward"},
		inVM: {"in", "out", "group"}, inContainer: {"in", "out", "group"}, inVnet: {"forward", "group"},
	}
	actions       = []string{"ACCEPT", "DROP", "REJECT"}
	portProtocols = strings.Fields("tcp 6 udp 17 dccp 33 sctp 132 udplite 136")
	icmpVersions  = map[string]int{"icmp": 4, "icmpv6": 6, "ipv6-icmp": 6}
	guestNIC      = params.Anchored(`net\d+`)
)

// verification is what Proxmox finds out about a rule, each time that it reads or writes it.
type verification struct {
	rule params.Values
	// ipVersion is 0 if the rule applies to both.
	ipVersion int
	// problems has the first one of each field. A rule with any does nothing.
	problems map[string]string
	// refusal is the first problem of all, as a write reports it.
	refusal error
	// unreadable marks a rule that is left out of its list.
	unreadable bool
}

func (v *verification) fail(field, format string, args ...any) {
	if v.problems == nil {
		v.problems, v.refusal = map[string]string{}, core.BadParam(field, format, args...)
	}
	if v.problems[field] == "" {
		v.problems[field] = fmt.Sprintf(format, args...)
	}
}

// narrow ties the rule to an IP version, and reports whether that agrees with the fields before.
func (v *verification) narrow(ipVersion int) bool {
	if v.ipVersion == 0 {
		v.ipVersion = ipVersion
	}
	return ipVersion == 0 || ipVersion == v.ipVersion
}

// verify checks the fields against each other and against the file. Each has passed its format check.
func (n names) verify(rule params.Values) *verification {
	v := &verification{rule: rule, ipVersion: icmpVersions[rule["proto"]]}
	v.checkType(n.kind)
	v.checkInterface(n.kind)
	if rule.Has("macro") && macroName(rule["macro"]) == "" {
		v.fail("macro", "unknown macro '%s'", rule["macro"])
	}
	v.checkPorts("dport")
	v.checkICMPType()
	v.checkPorts("sport")
	v.checkAddress(n, "source")
	v.checkAddress(n, "dest")
	if v.problems == nil {
		v.checkMacro()
	}
	return v
}

// readable leaves out the rules in which an alias is of another IP version than the fields before it.
func (n names) readable(rules []params.Values) []params.Values {
	return slices.DeleteFunc(slices.Clone(rules), func(rule params.Values) bool {
		return (isAlias(rule["source"]) || isAlias(rule["dest"])) && n.verify(rule).unreadable
	})
}

func (v *verification) checkType(kind string) {
	ruleType, action := v.rule["type"], v.rule["action"]
	if !slices.Contains(ruleTypes[kind], ruleType) {
		v.fail("type", "invalid rule type '%s' for rule_env '%s'", ruleType, kind)
	}
	switch {
	case ruleType == "group":
		if !validName.MatchString(action) {
			v.fail("action", "invalid characters in security group name")
		}
	case ruleType == "forward" && action == "REJECT":
		v.fail("action", "cannot define REJECT rules on forward chain")
	case !slices.Contains(actions, action):
		v.fail("action", "unknown action '%s'", action)
	}
}

func (v *verification) checkInterface(kind string) {
	switch {
	case !v.rule.Has("iface"):
	case kind == inGroup || kind == inVnet:
		v.fail("type", "parameter -i not allowed for this rule type")
	case (kind == inVM || kind == inContainer) && !guestNIC.MatchString(v.rule["iface"]):
		v.fail("iface", `value does not match the regex pattern 'net\d+'`)
	}
}

// checkPorts lets dport hold an ICMP type, as it did before icmp-type existed.
func (v *verification) checkPorts(field string) {
	if !v.rule.Has(field) {
		return
	}
	protocol := v.rule["proto"]
	isICMP := field == "dport" && icmpVersions[protocol] != 0
	if err := checkPorts(v.rule[field], isICMP); err != nil {
		v.fail(field, "%s", err)
	}
	if protocol == "" {
		v.fail("proto", "missing property - '%s' requires this property", field)
	}
	if !isICMP && !slices.Contains(portProtocols, protocol) {
		v.fail(field, "protocol '%s' does not support ports", protocol)
	}
}

func (v *verification) checkICMPType() {
	name, ipVersion := v.rule["icmp-type"], icmpVersions[v.rule["proto"]]
	switch {
	case name == "":
	case ipVersion == 0:
		v.fail("proto", "missing property - 'icmp-type' requires this property")
	case v.rule.Has("dport"):
		v.fail("icmp-type", "'icmp-type' cannot be specified together with 'dport'")
	case ipVersion == 4 && !slices.Contains(icmpTypes, name), ipVersion == 6 && !slices.Contains(icmpv6Types, name):
		v.fail("icmp-type", "invalid icmp-type '%s' for proto '%s'", name, v.rule["proto"])
	}
}

// checkAddress takes a set or alias as existing if any scope has the name, whichever scope the rule asks for.
func (v *verification) checkAddress(n names, field string) {
	text := v.rule[field]
	switch {
	case text == "":
	case strings.HasPrefix(text, "+"):
		_, name := splitReference(text[1:], "guest", "dc", "sdn")
		if !validName.MatchString(name) {
			v.fail(field, "invalid ipset name '%s'", text)
		} else if _, exists := n.set(name); !exists {
			v.fail(field, "no such ipset '%s'", name)
		}
	case isAlias(text):
		_, name := splitReference(text, "guest", "dc")
		if n.alias(name) == nil {
			v.fail(field, "no such alias '%s'", text)
		}
		if !v.narrow(n.alias(text).Int("ipversion")) {
			v.unreadable = true
			if v.refusal == nil {
				v.refusal = core.Errorf(mixedVersions)
			}
		}
	default:
		spans, _ := parseSpans(text)
		if !v.narrow(ipVersionOf(spans[0].first)) {
			v.fail(field, mixedVersions)
		}
	}
}

func (v *verification) checkMacro() {
	for _, part := range expandMacro(macroName(v.rule["macro"]), v.ipVersion) {
		for _, field := range macroFields {
			if part.Has(field) && v.rule.Has(field) && part[field] != v.rule[field] {
				v.fail(field, "parameter '%s' already define in macro (value = '%s')", field, part[field])
				return
			}
		}
	}
}
