package network

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// The keys that the checks and the order of steps look at.
const (
	keyIPv4        = "cidr"
	keyGateway4    = "gateway"
	keyIPv6        = "cidr6"
	keyGateway6    = "gateway6"
	keyMTU         = "mtu"
	keyComment     = "comments"
	keyAutostart   = "autostart"
	keyBridgePorts = "bridge_ports"
	keyVlanAware   = "bridge_vlan_aware"
	keyVlanIDs     = "bridge_vids"
	keyBondPorts   = "slaves"
	keyMode        = "bond_mode"
	keyHashPolicy  = "bond_xmit_hash_policy"
	keyPrimary     = "bond-primary"
	keyParent      = "vlan-raw-device"
	keyVlanID      = "vlan-id"
)

const (
	maxVlanID = 4094
	allVlans  = "2-4094"
)

// The codecs only make values canonical. The checks are in validate.go, as most look at several inputs.
var dialect = settings.Dialect{Codecs: map[string]settings.Codec{
	"ipv6": canonicalText(shortIPv6), "comment": canonicalText(trimmedLines),
	"ports": canonicalList(sortedWords), "vlans": canonicalList(mergedRanges),
}}

var tables = map[string]*settings.Table{
	kindBridge: settings.NewTable[BridgeSettings](dialect),
	kindBond:   settings.NewTable[BondSettings](dialect),
	kindVlan:   settings.NewTable[VlanSettings](dialect),
}

// writable has the settings of every kind of interface, once each.
var writable = func() []settings.Place {
	all := slices.Concat(tables[kindBridge].Settings(), tables[kindBond].Settings(), tables[kindVlan].Settings())
	slices.SortFunc(all, func(a, b settings.Place) int { return cmp.Compare(a.Key, b.Key) })
	return slices.CompactFunc(all, func(a, b settings.Place) bool { return a.Key == b.Key })
}()

func canonicalText(canonical func(string) string) settings.Codec {
	codec := settings.Text(func(text string) (string, error) { return canonical(text), nil })
	codec.Decode, codec.Multiline = func(stored string) any { return canonical(stored) }, true
	return codec
}

func canonicalList(canonical func(string) string) settings.Codec {
	return settings.Codec{
		Encode: func(value any) (string, error) {
			items, _ := value.([]any)
			return canonical(strings.TrimSpace(fmt.Sprintln(items...))), nil
		},
		Decode: func(stored string) any { return lifecycle.List(strings.Fields(canonical(stored))) },
		Absent: []any{},
	}
}

func shortIPv6(text string) string {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.String()
	}
	if address, err := netip.ParseAddr(text); err == nil {
		return address.String()
	}
	return text
}

func trimmedLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRightFunc(line, unicode.IsSpace)
	}
	return strings.TrimRight(strings.Join(lines, "\n"), "\n")
}

func sortedWords(text string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(strings.Fields(text)))), " ")
}

// parseRange reads "10" or "20-30".
func parseRange(text string) (first, last int, ok bool) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.Atoi(from)
	last, lastErr := strconv.Atoi(to)
	return first, last, firstErr == nil && lastErr == nil && 1 <= first && first <= last && last <= maxVlanID
}

// mergedRanges spells a set of VLAN ids with the fewest ranges.
func mergedRanges(text string) string {
	var member [maxVlanID + 2]bool
	for _, item := range pve.SplitList(text) {
		first, last, ok := parseRange(item)
		if !ok {
			return text
		}
		for id := first; id <= last; id++ {
			member[id] = true
		}
	}
	var ranges []string
	for id := 1; id <= maxVlanID; id++ {
		switch starts, ends := !member[id-1], !member[id+1]; {
		case member[id] && starts:
			ranges = append(ranges, strconv.Itoa(id))
		case member[id] && ends:
			ranges[len(ranges)-1] += "-" + strconv.Itoa(id)
		}
	}
	return strings.Join(ranges, " ")
}
