package fwconfig

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

// Kind is a kind of object that rules name. It is spelt as its collection is in the API.
type Kind string

// The kinds.
const (
	Groups  Kind = "groups"
	Sets    Kind = "ipset"
	Aliases Kind = "aliases"
)

func (k Kind) noun() string {
	return map[Kind]string{Groups: "firewall group", Sets: "IP set", Aliases: "alias"}[k]
}

// nameKey is the key that has the name in the kind's listing.
func (k Kind) nameKey() string {
	if k == Groups {
		return "group"
	}
	return "name"
}

// reference is a name in a rule or a set. Without a scope it means the guest's own object, or else the cluster's.
type reference struct {
	kind        Kind
	scope, name string
}

var (
	setPattern   = regexp.MustCompile(`^\+(?:(dc|guest|sdn)/)?([a-zA-Z][\w-]+)$`)
	aliasPattern = regexp.MustCompile(`^(?:(dc|guest)/)?([a-zA-Z][\w-]+)$`)
)

func parseAlias(text string) (reference, bool) {
	if parts := aliasPattern.FindStringSubmatch(text); parts != nil {
		return reference{Aliases, parts[1], strings.ToLower(parts[2])}, true
	}
	return reference{}, false
}

func parseReference(text string) (reference, bool) {
	if parts := setPattern.FindStringSubmatch(text); parts != nil {
		return reference{Sets, parts[1], parts[2]}, true
	}
	return parseAlias(text)
}

// referencesIn lists what a rule or a set's entry names.
func referencesIn(item map[string]string) (found []reference) {
	if item["type"] == "group" {
		return []reference{{Groups, "dc", item["action"]}}
	}
	for _, key := range []string{"source", "dest", "cidr"} {
		if ref, ok := parseReference(item[key]); ok {
			found = append(found, ref)
		}
	}
	return found
}

// parseNetwork takes an address as a network of one.
func parseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return network, fmt.Errorf(`%q is not an address such as "192.0.2.7", nor a network such as "192.0.2.0/24"`, text)
	}
	return network, nil
}

// parseExactNetwork refuses host bits, which leave it open whether the host or its network is meant.
func parseExactNetwork(text string) (netip.Prefix, error) {
	network, err := parseNetwork(text)
	if err == nil && network != network.Masked() {
		err = fmt.Errorf("%q has host bits; write %q for the network, or %q for the host", text, network.Masked(), network.Addr())
	}
	return network, err
}

func canonicalNetwork(text string) (string, error) {
	network, err := parseNetwork(text)
	if network.IsSingleIP() {
		return network.Addr().String(), nil
	}
	return network.String(), err
}

// addresses is a rule's literal source or destination: networks, or else a range.
type addresses struct {
	networks    []netip.Prefix
	first, last netip.Addr
}

func parseAddresses(text string) (a addresses, err error) {
	if from, to, isRange := strings.Cut(text, "-"); isRange {
		a.first, _ = netip.ParseAddr(from)
		a.last, _ = netip.ParseAddr(to)
		if !a.first.IsValid() || a.first.BitLen() != a.last.BitLen() || a.last.Less(a.first) {
			return a, fmt.Errorf(`%q is not a range such as "192.0.2.10-192.0.2.20", which cannot be part of a list`, text)
		}
		return a, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		network, err := parseExactNetwork(part)
		if err != nil {
			return a, err
		}
		a.networks = append(a.networks, network)
		if a.first = a.networks[0].Addr(); a.first.BitLen() != network.Addr().BitLen() {
			return a, errMixedVersions
		}
	}
	return a, nil
}

var errMixedVersions = errors.New("a rule cannot mix IPv4 and IPv6; write one for each, or put the addresses in an IP set")

func (a addresses) contain(address netip.Addr) bool {
	for _, network := range a.networks {
		if network.Contains(address) {
			return true
		}
	}
	return a.last.IsValid() && !address.Less(a.first) && !a.last.Less(address)
}
