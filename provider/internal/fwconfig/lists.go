package fwconfig

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// The limits are far above real use. Proxmox rewrites the whole file for each item, and a cluster's file holds at most 1 MiB.
const (
	maxRules   = 1000
	maxEntries = 20_000
)

// The settings that hold a list.
const (
	rulesKey   = "rules"
	entriesKey = "entries"
)

// The mappings of one item.
var (
	RuleTable  = settings.NewTable[Rule](settings.Dialect{})
	EntryTable = settings.NewTable[Entry](settings.Dialect{})
)

// The names of the firewall's objects. Proxmox reads sets and groups back in lower case, and then no longer finds them.
var (
	SetName   = settings.NewPattern(`[a-z][a-z0-9_-]{1,63}`, "an IP set's name", "use 2 to 64 lower-case "+nameAdvice)
	AliasName = settings.NewPattern(`[a-zA-Z][\w-]{1,63}`, "an alias's name", "use 2 to 64 "+nameAdvice)
	groupName = settings.NewPattern(`[a-z][a-z0-9_-]{1,17}`, "a firewall group's name", "use 2 to 18 lower-case "+nameAdvice)
)

const nameAdvice = "letters, digits, - and _, starting with a letter"

// ConntrackHelpers lists the protocols that a node's connection tracking has a helper for.
const ConntrackHelpers = "amanda, ftp, irc, netbios-ns, pptp, sane, sip, snmp, tftp"

var conntrackHelper = settings.NewPattern(strings.ReplaceAll(ConntrackHelpers, ", ", "|"), "a helper", "use one of "+ConntrackHelpers)

// Dialect has the codecs of the firewall's inputs.
var Dialect = settings.Dialect{
	Codecs: map[string]settings.Codec{
		rulesKey: rulesCodec, entriesKey: entriesCodec, "network": settings.Text(canonicalNetwork),
		"conntrackHelper": conntrackHelper.Codec(), "setName": SetName.Codec(), "groupName": groupName.Codec(),
		"aliasName": {Encode: AliasName.Codec().Encode, Decode: settings.Verbatim.Decode, Accepts: strings.EqualFold},
	},
	Formats: map[string]settings.Format{"log_ratelimit": {DefaultKey: "enable", Required: map[string]string{"enable": "1"}}},
}

var rulesCodec = settings.Codec{
	Multiline: true, Absent: []any{},
	Encode: func(value any) (string, error) {
		lines, err := encodeItems(value, maxRules, encodeRule)
		return strings.Join(lines, "\n"), err
	},
	Decode: func(stored string) any { return decodeItems(stored, decodeRule) },
	Accepts: func(declared, stored string) bool {
		return slices.EqualFunc(itemsOf(declared), itemsOf(stored), func(a, b settings.Config) bool { return ruleKey(a) == ruleKey(b) })
	},
}

var entriesCodec = settings.Codec{
	Multiline: true, Absent: []any{},
	Encode: func(value any) (string, error) {
		seen := map[string]bool{}
		lines, err := encodeItems(value, maxEntries, func(input lifecycle.Tree) (settings.Config, error) {
			entry, err := encodeEntry(input)
			if err == nil && seen[entry["cidr"]] {
				err = fmt.Errorf("cidr: %q is in the set twice; remove one", entry["cidr"])
			}
			seen[entry["cidr"]] = true
			return entry, err
		})
		slices.Sort(lines)
		return strings.Join(lines, "\n"), err
	},
	Decode: func(stored string) any { return decodeItems(stored, EntryTable.Import) },
}

func encodeItems(value any, most int, encode func(lifecycle.Tree) (settings.Config, error)) ([]string, error) {
	inputs, _ := value.([]any)
	if len(inputs) > most {
		return nil, fmt.Errorf("has %d items, and the most is %d; merge addresses into networks and sets, or split the list", len(inputs), most)
	}
	lines := make([]string, len(inputs))
	for i, input := range inputs {
		tree, _ := input.(lifecycle.Tree)
		item, err := encode(tree)
		if err != nil {
			return nil, fmt.Errorf("[%d] %w", i, err)
		}
		lines[i] = lineOf(item)
	}
	return lines, nil
}

func decodeItems(stored string, decode func(settings.Config) lifecycle.Tree) []any {
	inputs := []any{}
	for _, item := range itemsOf(stored) {
		inputs = append(inputs, decode(item))
	}
	return inputs
}

// lineOf leaves out what Proxmox adds to an item when it lists it.
func lineOf(item settings.Config) string {
	values := url.Values{}
	for key, value := range item {
		if value != "" && !slices.Contains([]string{"pos", "digest", "ipversion", "errors"}, key) {
			values.Set(key, value)
		}
	}
	return values.Encode()
}

func itemsOf(list string) []settings.Config {
	var items []settings.Config
	for line := range strings.Lines(list) {
		values, _ := url.ParseQuery(strings.TrimSuffix(line, "\n"))
		item := settings.Config{}
		for key := range values {
			item[key] = values.Get(key)
		}
		items = append(items, item)
	}
	return items
}

func encodeItem(table *settings.Table, input lifecycle.Tree) (settings.Config, error) {
	plan := table.Plan(settings.Input{Now: input, Unread: true})
	return plan.Result(nil), plan.Err()
}

func encodeRule(input lifecycle.Tree) (settings.Config, error) {
	rule, err := encodeItem(RuleTable, input)
	if err == nil {
		err = checkRule(rule)
	}
	rule["enable"] = cmp.Or(rule["enable"], "1")
	if group := rule["group"]; group != "" {
		rule["type"], rule["action"] = "group", group
		delete(rule, "group")
	}
	return rule, err
}

func decodeRule(rule settings.Config) lifecycle.Tree {
	if rule["type"] == "group" {
		rule["group"], rule["action"] = rule["action"], ""
	}
	return RuleTable.Read(nil, rule, true)
}

// ruleKey is equal for rules that mean the same. Proxmox respells macros, and its web interface writes out nolog.
func ruleKey(rule settings.Config) string {
	rule = maps.Clone(rule)
	rule["macro"] = strings.ToLower(rule["macro"])
	rule["log"] = cmp.Or(rule["log"], "nolog")
	return lineOf(rule)
}

func encodeEntry(input lifecycle.Tree) (settings.Config, error) {
	entry, err := encodeItem(EntryTable, input)
	if err != nil {
		return nil, err
	}
	if _, isAlias := parseAlias(entry["cidr"]); !isAlias {
		network, err := parseExactNetwork(entry["cidr"])
		if err != nil {
			return nil, fmt.Errorf("cidr: %w", err)
		}
		if network.Bits() == 0 {
			return nil, fmt.Errorf("cidr: a set cannot hold %q; leave the rule's address out, which matches any", entry["cidr"])
		}
	}
	entry["cidr"] = entryKey(entry["cidr"])
	return entry, nil
}

// entryKey is equal for two spellings of one network or alias.
func entryKey(cidr string) string {
	if canonical, err := canonicalNetwork(cidr); err == nil {
		return canonical
	}
	return strings.ToLower(cidr)
}
