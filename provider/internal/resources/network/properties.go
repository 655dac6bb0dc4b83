package network

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Proxmox's keys for what can be declared.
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

type form int

const (
	formText form = iota
	formNumber
	formFlag
	formList
)

// property ties an input to its Proxmox key, for both directions.
type property struct {
	name, key string
	kind      string // "" for all kinds
	form      form
	// canonical spells a value so that equal meanings are equal texts.
	canonical func(string) string
	// unset is what Proxmox fills in for an absent value.
	unset string
}

var properties = []property{
	{name: "ipv4", key: keyIPv4},
	{name: "gateway4", key: keyGateway4},
	{name: "ipv6", key: keyIPv6, canonical: shortIPv6},
	{name: "gateway6", key: keyGateway6, canonical: shortIPv6},
	{name: "mtu", key: keyMTU, form: formNumber},
	{name: "comment", key: keyComment, canonical: trimmedLines},
	{name: "autostart", key: keyAutostart, form: formFlag},
	{name: "ports", key: keyBridgePorts, kind: kindBridge, form: formList, canonical: sortedWords},
	{name: "vlanAware", key: keyVlanAware, kind: kindBridge, form: formFlag},
	{name: "vlanIds", key: keyVlanIDs, kind: kindBridge, form: formList, canonical: mergedRanges, unset: allVlans},
	{name: "ports", key: keyBondPorts, kind: kindBond, form: formList, canonical: sortedWords},
	{name: "mode", key: keyMode, kind: kindBond, unset: defaultMode},
	{name: "hashPolicy", key: keyHashPolicy, kind: kindBond},
	{name: "primary", key: keyPrimary, kind: kindBond},
	{name: "parent", key: keyParent, kind: kindVlan},
	{name: "vlanId", key: keyVlanID, kind: kindVlan, form: formNumber},
}

func propertiesOf(kind string) []property {
	return slices.DeleteFunc(slices.Clone(properties), func(p property) bool { return p.kind != "" && p.kind != kind })
}

func (p property) same(a, b string) bool {
	a, b = cmp.Or(a, p.unset), cmp.Or(b, p.unset)
	return a == b || p.canonical != nil && p.canonical(a) == p.canonical(b)
}

// encode gives Proxmox's value for an input. False is absence, since bridge_vlan_aware=0 would turn it on.
func (p property) encode(input any) string {
	text := ""
	switch value := input.(type) {
	case string:
		text = value
	case float64:
		text = strconv.Itoa(int(value))
	case bool:
		if value {
			text = "1"
		}
	case []any:
		text = strings.TrimSpace(fmt.Sprintln(value...))
	}
	if p.canonical != nil {
		return p.canonical(text)
	}
	return text
}

// decode gives the input for Proxmox's value, or nil for an absent text or number.
func (p property) decode(text string) any {
	if p.canonical != nil {
		text = p.canonical(text)
	}
	switch number, err := strconv.Atoi(text); {
	case p.form == formFlag:
		return text != ""
	case p.form == formList:
		items := []any{}
		for _, item := range strings.Fields(text) {
			items = append(items, item)
		}
		return items
	case p.form == formNumber && err == nil:
		return float64(number)
	case p.form == formText && text != "":
		return text
	}
	return nil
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
