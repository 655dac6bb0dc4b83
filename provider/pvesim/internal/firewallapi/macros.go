package firewallapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// macroFields are the fields of a rule that a macro sets, in the order of its table.
var macroFields = []string{"proto", "dport", "sport"}

// macroNames is by name in lower case.
var macroNames = func() map[string]string {
	names := map[string]string{}
	for _, table := range []map[string]string{macros, ipv6Macros} {
		for name := range table {
			names[strings.ToLower(name)] = name
		}
	}
	return names
}()

// macroName returns the usual spelling of a macro, or "" if there is none.
func macroName(text string) string { return macroNames[strings.ToLower(text)] }

// expandMacro lists the traffic that a macro stands for in an IP version, which may be 0.
func expandMacro(name string, ipVersion int) (parts []params.Values) {
	traffic := macros[name]
	if ipVersion == 6 || (ipVersion == 0 && traffic == "") {
		traffic = cmp.Or(ipv6Macros[name], traffic)
	}
	if traffic == "" {
		return nil
	}
	for text := range strings.SplitSeq(traffic, "+") {
		part := params.Values{}
		for i, value := range strings.Split(text, "/") {
			part[macroFields[i]] = value
		}
		parts = append(parts, part)
	}
	return parts
}

// listMacros describes each macro by its traffic.
func listMacros(*api.Request) (any, error) {
	var list []object
	for _, name := range slices.Sorted(maps.Values(macroNames)) {
		list = append(list, object{"macro": name, "descr": strings.ReplaceAll(cmp.Or(macros[name], ipv6Macros[name]), "+", ", ")})
	}
	return list, nil
}
