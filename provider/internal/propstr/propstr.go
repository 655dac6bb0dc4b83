// Package propstr reads and writes Proxmox's property strings and disk sizes.
package propstr

import (
	"maps"
	"slices"
	"strings"
)

// Options is a parsed property string such as "local:vm-100-disk-0,size=4G".
type Options map[string]string

// Parse splits a property string. A value without a name is stored under defaultKey.
func Parse(text, defaultKey string) Options {
	options := Options{}
	for part := range strings.SplitSeq(text, ",") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		if name, value, named := strings.Cut(part, "="); named {
			options[name] = value
		} else {
			options[defaultKey] = part
		}
	}
	return options
}

// Format joins the options as Proxmox does: the default key bare and first, the rest sorted.
func (o Options) Format(defaultKey string) string {
	parts := make([]string, 0, len(o))
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if value := o[name]; name == defaultKey && IsValue(value) {
			parts = slices.Insert(parts, 0, value)
		} else {
			parts = append(parts, name+"="+value)
		}
	}
	return strings.Join(parts, ",")
}

// IsValue reports whether text can be an option's value. The format has no quoting, so anything
// else could add an option or a line.
func IsValue(text string) bool {
	return text != "" && text == strings.TrimSpace(text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return r == ',' || r == '=' || r < ' ' || r == 0x7f })
}

// Bool reads any of the spellings that Proxmox accepts for true.
func Bool(text string) bool {
	return slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(text))
}

// List splits a Proxmox list, whose items are separated by commas, semicolons or white space.
func List(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' || r <= ' ' })
}
