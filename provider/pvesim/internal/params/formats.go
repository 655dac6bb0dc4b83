package params

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// Matching returns a format check for a regular expression. A %s in message stands for the value.
func Matching(expr, message string) func(string) error {
	pattern := Anchored(expr)
	return accepting(pattern.MatchString, message)
}

func accepting(valid func(string) bool, message string) func(string) error {
	return func(text string) error {
		if valid(text) {
			return nil
		}
		return errors.New(strings.ReplaceAll(message, "%s", text))
	}
}

const dnsLabel = `[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?`

// Format checks that several kinds of route share.
var (
	VMID       = Matching(`[1-9][0-9]{2,8}`, "value does not look like a valid VM ID")
	NodeName   = Matching(dnsLabel, "value does not look like a valid node name")
	DNSName    = Matching(`(?:`+dnsLabel+`\.)*`+dnsLabel, "value does not look like a valid DNS name")
	ConfigID   = Matching(`(?i)[a-z][a-z0-9_-]+`, "invalid configuration ID '%s'")
	Tag        = Matching(`(?i)[a-z0-9_][a-z0-9_\-+.]*`, "invalid characters in tag")
	Iface      = Matching(`(?i)[a-z][a-z0-9_]{1,20}(?:[:.]\d+)?`, "invalid network interface name '%s'")
	BridgeID   = Matching(`[-_.\w]+`, "invalid bridge id '%s'")
	URLEncoded = Matching(`[-%a-zA-Z0-9_.!~*'()]*`, "invalid urlencoded string: %s")
	MAC        = Matching(`(?i)[a-f0-9][02468ace](?::[a-f0-9]{2}){5}`, "value does not look like a valid unicast MAC address")
	DiskSize   = accepting(isSize, "value does not look like a valid disk size: %s")
	IPv4       = accepting(isIPv4, "value does not look like a valid IPv4 address")
	IPv6       = accepting(isIPv6, "value does not look like a valid IPv6 address")
	IP         = accepting(isIP, "value does not look like a valid IP address")
	CIDRv4     = accepting(isCIDRv4, "value does not look like a valid IPv4 CIDR network")
	CIDRv6     = accepting(isCIDRv6, "value does not look like a valid IPv6 CIDR network")
	IPv4Config = accepting(isIPv4Config, "value does not look like a valid ipv4 network configuration")
	IPv6Config = accepting(isIPv6Config, "value does not look like a valid ipv6 network configuration")
	Address    = accepting(isAddress, "value does not look like a valid address: %s")
	Startup    = Matching(`(?:\s*(?:(?:order=)?\d+|(?:up|down)=\d+)?\s*,)*(?:(?:order=)?\d+|(?:up|down)=\d+),*`,
		"unable to parse startup options")

	storageName = Matching(`(?i)[a-z][a-z0-9\-_.]*[a-z0-9]`, "storage ID '%s' contains illegal characters")
	poolName    = Matching(`[A-Za-z0-9.\-_]+(?:/[A-Za-z0-9.\-_]+)*`, "pool name '%s' contains invalid characters")
)

// Digest is the optional digest parameter of a configuration update.
var Digest = String().MaxLen(64)

// StorageID checks the name of a storage.
func StorageID(text string) error {
	if len(text) < 2 {
		return fmt.Errorf("storage ID '%s' cannot be shorter than 2 characters", text)
	}
	return storageName(text)
}

// PoolID checks the name of a pool.
func PoolID(text string) error {
	if strings.Count(text, "/") > 2 {
		return fmt.Errorf("pool name '%s' is nested too deeply (max levels = 3)", text)
	}
	return poolName(text)
}

func isSize(text string) bool { _, ok := ParseSize(text); return ok }

func isIPv4(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is4()
}

func isIPv6(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is6() && address.Zone() == ""
}

func isIP(text string) bool { return isIPv4(text) || isIPv6(text) }

func isAddress(text string) bool { return isIP(text) || DNSName(text) == nil }

func isCIDRv4(text string) bool {
	prefix, err := netip.ParsePrefix(text)
	return err == nil && prefix.Addr().Is4() && prefix.Bits() > 7
}

func isCIDRv6(text string) bool {
	prefix, err := netip.ParsePrefix(text)
	return err == nil && prefix.Addr().Is6() && prefix.Bits() > 7
}

func isIPv4Config(text string) bool { return text == "dhcp" || text == "manual" || isCIDRv4(text) }

func isIPv6Config(text string) bool {
	return text == "dhcp" || text == "manual" || text == "auto" || isCIDRv6(text)
}
