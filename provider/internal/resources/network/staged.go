package network

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// elsewhere stands for a staged edit that belongs to no interface we can see.
const elsewhere = "other parts of the file"

var (
	stanzaStart = regexp.MustCompile(`^(?:auto|iface|allow-\S+)\s+(\S+)`)
	hunkAtTop   = regexp.MustCompile(`^@@ -[01][, ]`)
)

// stagedLine is a line that the staged file adds or removes.
type stagedLine struct {
	key     string
	words   []string // what follows the option's name
	removed bool
}

// stagedEdits names the interfaces that a unified diff of the interfaces file may touch, each with its changed lines.
// The diff is the only sign of staged edits. Blank lines and the banner that Proxmox adds do not count.
func stagedEdits(diff string, shown interfaces) map[string][]stagedLine {
	touched := map[string][]stagedLine{}
	for _, hunk := range strings.Split("\n"+diff, "\n@@")[1:] {
		header, body, _ := strings.Cut(hunk, "\n")
		lines := slices.DeleteFunc(strings.Split(body, "\n"), func(line string) bool { return line == "" || line[0] == '\\' })
		var owners []string
		if !hunkAtTop.MatchString("@@" + header) {
			owners = ownersOfOpening(lines, shown)
		}
		// Removed and added lines interleave, so each side of the diff has its own current stanza.
		sides := map[byte][]string{'-': owners, '+': owners}
		for _, line := range lines {
			mark, text := line[0], strings.TrimSpace(line[1:])
			current := sides[mark]
			if start := stanzaStart.FindStringSubmatch(text); start != nil || text == "" {
				current = start[min(1, len(start)):]
				sides[mark] = current
				if mark == ' ' {
					sides['-'], sides['+'] = current, current
				}
			}
			if mark == ' ' || text == "" {
				continue
			}
			if len(current) == 0 && text[0] != '#' {
				current = []string{elsewhere}
			}
			for _, name := range current {
				touched[name] = append(touched[name], stagedLine{key: keyOfLine(text), words: strings.Fields(text)[1:], removed: mark == '-'})
			}
		}
	}
	return touched
}

// keyOfLine gives the key that a line of the file sets, or "" for a line that Proxmox writes by itself.
func keyOfLine(line string) string {
	option, value, _ := strings.Cut(line, " ")
	switch {
	case line[0] == '#':
		return keyComment
	case option == "iface" || slices.Contains(automaticLines, line):
		return ""
	case (option == "address" || option == "gateway") && strings.Contains(value, ":"):
		option += "6"
	}
	return cmp.Or(keysOfOptions[option], option)
}

var (
	automaticLines = []string{"bridge-ports none", "bridge-stp off", "bridge-fd 0", "bridge-vids " + allVlans, "bond-miimon 100"}
	keysOfOptions  = map[string]string{
		"auto": keyAutostart, "address": keyIPv4, "address6": keyIPv6,
		"bridge-ports": keyBridgePorts, "bridge-vlan-aware": keyVlanAware, "bridge-vids": keyVlanIDs,
		"bond-slaves": keyBondPorts, "bond-mode": keyMode, "bond-xmit-hash-policy": keyHashPolicy,
	}
)

// ownersOfOpening finds the interfaces whose stanza a hunk may begin in, its first line being out of sight.
func ownersOfOpening(lines []string, shown interfaces) []string {
	owners := shown.names()
	for _, line := range lines {
		text := strings.TrimSpace(line[1:])
		if line[0] == '-' {
			continue
		}
		if text == "" || stanzaStart.MatchString(text) {
			break
		}
		owners = slices.DeleteFunc(owners, func(name string) bool { return !shown[name].mayHold(text) })
	}
	if len(owners) == 0 {
		return []string{elsewhere}
	}
	return owners
}

// mayHold reports whether a line of the file could be part of the interface's stanza.
func (s config) mayHold(line string) bool {
	if comment, isComment := strings.CutPrefix(line, "#"); isComment {
		return strings.Contains(s[keyComment], comment)
	}
	option, value, _ := strings.Cut(line, " ")
	switch family, _, _ := strings.Cut(option, "-"); {
	case option == "bridge-ports" || option == "bond-slaves":
		return s.kind() == family && sortedWords(strings.TrimPrefix(value, "none")) == sortedWords(strings.Join(s.ports(), " "))
	case family == kindBridge && slices.Contains([]string{"bridge-stp", "bridge-fd", "bridge-vlan-aware"}, option), family == kindBond:
		return s.kind() == family
	case option == "address":
		return value == s[keyIPv4] || value == s[keyIPv6]
	case option == "mtu" || option == "vlan-raw-device":
		return value == s[option]
	}
	return true
}
