package firewallapi

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

// longestName is the limit for sets and aliases. In a rule, the scope counts towards it.
const longestName = 64

// span is a run of addresses, with both its ends.
type span struct{ first, last netip.Addr }

func (s span) contains(address netip.Addr) bool {
	return s.first.Compare(address) <= 0 && address.Compare(s.last) <= 0
}

func ipVersionOf(address netip.Addr) int {
	if address.Is4() {
		return 4
	}
	return 6
}

// checkAddresses is the format of a rule's source and destination.
func checkAddresses(text string) error {
	switch {
	case len(text) > 1 && text[0] == '+' && !strings.ContainsAny(text, " \t\n"):
		if len(text) > longestName+1 {
			return errors.New("ipset name too long")
		}
		return nil
	case isAlias(text):
		if len(text) > longestName {
			return errors.New("alias name too long")
		}
		return nil
	}
	_, err := parseSpans(text)
	return err
}

// parseSpans reads a list of addresses and networks, or one range.
func parseSpans(text string) ([]span, error) {
	items, err := splitCommas(text)
	if err != nil {
		return nil, err
	}
	spans := make([]span, len(items))
	for i, item := range items {
		if spans[i], err = parseSpan(item); err != nil {
			return nil, fmt.Errorf("invalid IP address: %w", err)
		}
		if spans[i].first.Is4() != spans[0].first.Is4() {
			return nil, fmt.Errorf("detected mixed ipv4/ipv6 addresses in address list '%s'", text)
		}
	}
	if len(items) > 1 && strings.Contains(text, "-") {
		return nil, errors.New("you can't use a range in a list")
	}
	return spans, nil
}

// parseSpan refuses a network with host bits, which an alias or a set would take.
func parseSpan(text string) (span, error) {
	if from, to, isRange := strings.Cut(text, "-"); isRange {
		return parseRange(from, to)
	}
	network, err := parseNetwork(text)
	if err != nil {
		return span{}, err
	}
	bytes := network.Addr().AsSlice()
	if network != network.Masked() {
		var binary strings.Builder
		for _, b := range bytes {
			fmt.Fprintf(&binary, "%08b", b)
		}
		return span{}, invalid("prefix %s/%d", binary.String(), network.Bits())
	}
	for bit := network.Bits(); bit < network.Addr().BitLen(); bit++ {
		bytes[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(bytes)
	return span{network.Addr(), last}, nil
}

func parseRange(from, to string) (s span, err error) {
	if s.first, err = parseAddress(from); err != nil {
		return s, err
	}
	if s.last, err = parseAddress(to); err != nil {
		return s, err
	}
	if s.first.Is4() != s.last.Is4() || s.last.Less(s.first) {
		return s, invalid("range %s - %s", from, to)
	}
	return s, nil
}

// parseNetwork reads an address with or without a prefix length, and keeps its host bits.
func parseNetwork(text string) (netip.Prefix, error) {
	host, length, hasLength := strings.Cut(text, "/")
	address, err := parseAddress(host)
	if err != nil || !hasLength {
		return netip.PrefixFrom(address, address.BitLen()), err
	}
	bits, _ := strconv.Atoi(length)
	if !isDigits(length) || bits > address.BitLen() {
		return netip.Prefix{}, invalid("prefix length /%s", length)
	}
	return netip.PrefixFrom(address, bits), nil
}

func parseAddress(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(text)
	if err == nil && address.Zone() == "" {
		return address, nil
	}
	if strings.Trim(text, "0123456789.") != "" {
		return netip.Addr{}, invalid("chars in IP %s", text)
	}
	for quad := range strings.SplitSeq(text, ".") {
		if n, _ := strconv.Atoi(quad); n > 255 {
			return netip.Addr{}, invalid("quad in IP address %s - %s", text, quad)
		}
	}
	return netip.Addr{}, invalid("IP address %s", text)
}

func invalid(format string, args ...any) error { return core.Errorf("Invalid "+format, args...) }

// checkNetwork is the format of an alias's address.
func checkNetwork(text string) error {
	network, err := parseNetwork(text)
	if err != nil {
		return errors.New("value does not look like a valid IP address or CIDR network")
	}
	// Host bits are forgiven, except under a prefix length of zero.
	if network.Bits() == 0 {
		_, err = parseSpan(text)
	}
	return err
}

// withoutFullLength drops the /32 or /128 of a single address.
func withoutFullLength(text string) string {
	if strings.Contains(text, ":") {
		return strings.TrimSuffix(text, "/128")
	}
	return strings.TrimSuffix(text, "/32")
}
