package contract

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

var (
	slotName  = regexp.MustCompile(`^([a-z]+)(0|[1-9]\d*)$`)
	slotRange = regexp.MustCompile(`n is 0 to (\d+)`)
	// perlFlags matches the way in which Perl prints a nested regular expression.
	perlFlags = regexp.MustCompile(`\(\?\^(i?)[ua]*:`)

	namedFormats = map[string]func(string) error{
		"pve-vmid": params.VMID, "pve-node": params.NodeName, "dns-name": params.DNSName, "pve-configid": params.ConfigID,
		"pve-tag": params.Tag, "pve-iface": params.Iface, "pve-bridge-id": params.BridgeID, "urlencoded": params.URLEncoded,
		"mac-addr": params.MAC, "pve-storage-id": params.StorageID, "disk-size": params.DiskSize, "pve-poolid": params.PoolID,
		"ipv4": params.IPv4, "ipv6": params.IPv6, "ip": params.IP, "CIDRv4": params.CIDRv4, "CIDRv6": params.CIDRv6,
		"pve-ipv4-config": params.IPv4Config, "pve-ipv6-config": params.IPv6Config, "address": params.Address,
	}
)

// Check lists what is wrong with a request. It never quotes a value, which could be a secret.
// Missing parameters count only if the request is complete.
func (s *Schema) Check(method, path string, sent map[string]any, complete bool) []string {
	route, values := s.find(path)
	if route == nil {
		return []string{"no such path"}
	}
	info, known := route.Info[method]
	if !known {
		return []string{"no such method"}
	}
	maps.Copy(values, sent)
	// The published schema omits the lock token that these handlers read.
	if method == "DELETE" && strings.HasPrefix(path, "/cluster/sdn/fabrics/") {
		delete(values, "lock-token")
	}
	extra := info.Parameters.AdditionalProperties
	return object{properties: info.Parameters.Properties, open: extra != nil && *extra == "1", complete: complete}.check(values)
}

type object struct {
	properties     map[string]*property
	open, complete bool
}

func (o object) check(values map[string]any) []string {
	var problems []string
	for name, value := range values {
		p := o.property(name)
		if p == nil || !p.appliesTo(values) {
			if !o.open {
				problems = append(problems, name+": unknown")
			}
			continue
		}
		if p.Requires != "" && values[p.Requires] == nil {
			problems = append(problems, name+": needs "+p.Requires)
		}
		for _, problem := range p.variant(values).check(value) {
			problems = append(problems, name+": "+problem)
		}
	}
	for name, p := range o.properties {
		if o.complete && p.variant(values).Optional != "1" && p.Alias == "" && p.appliesTo(values) && values[name] == nil {
			problems = append(problems, name+": missing")
		}
	}
	slices.Sort(problems)
	return problems
}

func (o object) property(name string) *property {
	if p := o.properties[name]; p != nil {
		return p
	}
	slot := slotName.FindStringSubmatch(name)
	if slot == nil || o.properties[slot[1]+"[n]"] == nil {
		return nil
	}
	p := o.properties[slot[1]+"[n]"]
	if last := slotRange.FindStringSubmatch(p.Description); last != nil && number(slot[2]) > number(last[1]) {
		return nil
	}
	return p
}

func (p *property) appliesTo(values map[string]any) bool {
	return p.InstanceTypes == nil || slices.Contains(p.InstanceTypes, fmt.Sprint(values[cmp.Or(p.TypeProperty, "type")]))
}

// variant returns the form that a property has for the request's type.
func (p *property) variant(values map[string]any) *property {
	for _, form := range p.OneOf {
		if slices.Contains(form.InstanceTypes, fmt.Sprint(values[p.TypeProperty])) {
			return form
		}
	}
	return p
}

func (p *property) check(value any) []string {
	switch v := value.(type) {
	case string:
		return p.checkText(v)
	case bool:
		if p.Type == "boolean" {
			return nil
		}
	case []string:
		if p.Type == "array" || strings.HasSuffix(p.Format.name, "-list") {
			return p.checkText(strings.Join(v, "\x00"))
		}
	}
	return []string{"not of type " + p.Type}
}

func (p *property) checkText(text string) []string {
	length := float64(utf8.RuneCountInString(text))
	isText := func(option any) bool { return fmt.Sprint(option) == text }
	switch {
	case !p.hasType(text):
		return []string{"not of type " + p.Type}
	case len(p.Enum) > 0 && !slices.ContainsFunc(p.Enum, isText):
		return []string{fmt.Sprint("not one of ", p.Enum)}
	case p.Type != "string" && outside(number(text), string(p.Minimum), string(p.Maximum)):
		return []string{fmt.Sprintf("outside the range [%s, %s]", p.Minimum, p.Maximum)}
	case outside(length, string(p.MinLength), string(p.MaxLength)):
		return []string{fmt.Sprintf("length outside the range [%s, %s]", p.MinLength, p.MaxLength)}
	case !p.matches(text):
		return []string{"does not match " + p.Pattern}
	case p.Format.keys != nil:
		return checkPropertyString(p.Format.keys, text)
	case !hasFormat(p.Format.name, text):
		return []string{"not of format " + p.Format.name}
	}
	return nil
}

func (p *property) hasType(text string) bool {
	var err error
	switch p.Type {
	case "boolean":
		return text == "0" || text == "1"
	case "integer":
		_, err = strconv.ParseInt(text, 10, 64)
	case "number":
		_, err = strconv.ParseFloat(text, 64)
	}
	return err == nil
}

// matches accepts anything for the few patterns that only Perl can run.
func (p *property) matches(text string) bool {
	if p.Pattern == "" {
		return true
	}
	// Perl reads {,8} as {0,8}.
	source := strings.ReplaceAll(perlFlags.ReplaceAllString(p.Pattern, "(?$1:"), "{,", "{0,")
	pattern, err := regexp.Compile("^(?:" + source + ")$")
	return err != nil || pattern.MatchString(text)
}

func hasFormat(name, text string) bool {
	items := []string{text}
	name, isList := strings.CutSuffix(name, "-list")
	if isList {
		items = params.SplitList(text)
	}
	check := namedFormats[name]
	return check == nil || !slices.ContainsFunc(items, func(item string) bool { return check(item) != nil })
}

func checkPropertyString(keys map[string]*property, text string) []string {
	values := map[string]any{}
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		key, value, keyed := strings.Cut(part, "=")
		if !keyed {
			key, value = defaultKey(keys), part
		}
		if p := keys[key]; p != nil && p.Alias != "" {
			if p.KeyAlias != "" {
				values[p.KeyAlias] = key
			}
			key = p.Alias
		}
		if key == "" || value == "" || values[key] != nil {
			return []string{"malformed property string"}
		}
		if flag, ok := params.ParseBool(value); ok && keys[key] != nil && keys[key].Type == "boolean" {
			value = strconv.Itoa(params.Flag(flag))
		}
		values[key] = value
	}
	return object{properties: keys, complete: true}.check(values)
}

func defaultKey(keys map[string]*property) string {
	for name, p := range keys {
		if p.DefaultKey == "1" {
			return name
		}
	}
	return ""
}

func outside(n float64, lowest, highest string) bool {
	return (lowest != "" && n < number(lowest)) || (highest != "" && n > number(highest))
}

func number(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64)
	return n
}
