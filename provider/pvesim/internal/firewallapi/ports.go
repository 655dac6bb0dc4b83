package firewallapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	highestPort = 65535
	// mostPorts is how many numbers a list may hold. A range is two, and a name is none.
	mostPorts = 15
)

func splitCommas(text string) ([]string, error) {
	if text == "" {
		return nil, nil
	}
	if strings.HasSuffix(text, ",") {
		return nil, errors.New("extraneous commas in list")
	}
	return strings.Split(text, ","), nil
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func isICMPType(text string) bool {
	return slices.Contains(icmpTypes, text) || slices.Contains(icmpv6Types, text)
}

func checkICMPType(text string) error {
	if text != "" && !isICMPType(text) {
		return fmt.Errorf("invalid icmp-type value '%s'", text)
	}
	return nil
}

func checkProtocol(text string) error {
	if text != "" && protocols[text] == "" && !slices.Contains(slices.Collect(maps.Values(protocols)), text) {
		return fmt.Errorf("unknown protocol '%s'", text)
	}
	return nil
}

func checkPorts(text string, allowICMP bool) error {
	items, err := splitCommas(text)
	if err != nil {
		return err
	}
	numbers, hasICMP := 0, false
	for _, item := range items {
		if allowICMP && isICMPType(item) {
			hasICMP = true
		} else if services[item] == "" {
			if _, _, err := parsePortRange(item); err != nil {
				return err
			}
			numbers += 1 + strings.Count(item, ":")
		}
	}
	switch {
	case hasICMP && numbers > 0:
		return errors.New("ICMP ports not allowed in port range")
	case numbers > mostPorts:
		return fmt.Errorf("too many entries in port list (> %d numbers)", mostPorts)
	}
	return nil
}

// parsePortRange reads 80 or 80:90.
func parsePortRange(text string) (first, last int, err error) {
	from, to, isRange := strings.Cut(text, ":")
	if !isRange {
		to = from
	}
	if !isDigits(from) || !isDigits(to) {
		return 0, 0, fmt.Errorf("invalid port '%s'", text)
	}
	// A number that overflows comes back as the largest.
	first, _ = strconv.Atoi(from)
	last, _ = strconv.Atoi(to)
	switch {
	case first > highestPort:
		err = fmt.Errorf("invalid port '%s'", from)
	case last > highestPort:
		err = fmt.Errorf("invalid port '%s'", to)
	case first > last:
		err = fmt.Errorf("backwards range '%s' not allowed, did you mean '%s:%s'?", text, to, from)
	}
	return first, last, err
}

// hasPort reports whether a valid list holds the port. An empty one holds all.
func hasPort(list string, port int) bool {
	return list == "" || slices.ContainsFunc(strings.Split(list, ","), func(item string) bool {
		first, last, err := parsePortRange(cmp.Or(services[item], item))
		return err == nil && first <= port && port <= last
	})
}
