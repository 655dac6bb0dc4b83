// Package qemuconf interprets the configuration of a simulated VM. Its functions are pure, and they expect values
// that have already passed parameter validation.
package qemuconf

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Config maps a VM's configuration keys to their text.
type Config map[string]string

// Int returns a numeric key, or fallback where it is not set.
func (c Config) Int(key string, fallback int) int {
	if n, err := strconv.Atoi(c[key]); err == nil {
		return n
	}
	return fallback
}

// Has reports whether a key is set.
func (c Config) Has(key string) bool {
	_, ok := c[key]
	return ok
}

// Keys returns the keys in the order in which Proxmox sorts them.
func (c Config) Keys() []string { return slices.Sorted(maps.Keys(c)) }

// Slots returns the keys of one family of devices, such as "net".
func (c Config) Slots(family string) []string {
	return slices.DeleteFunc(c.Keys(), func(key string) bool { return Family(key) != family })
}

// IsTemplate reports whether the template flag is set.
func (c Config) IsTemplate() bool { return c["template"] == "1" }

// IsWindows reports whether the guest OS is a version of Windows.
func (c Config) IsWindows() bool { return strings.HasPrefix(c["ostype"], "w") }

// AgentEnabled reports whether the VM gets a channel for the guest agent.
func (c Config) AgentEnabled() bool { return Truthy(Split(c["agent"], "enabled")["enabled"]) }

// MemoryMiB returns the VM's memory.
func (c Config) MemoryMiB() int { return Config(Split(c["memory"], "current")).Int("current", 512) }

// CPUs returns the number of CPUs that the VM can have.
func (c Config) CPUs() int { return c.Int("sockets", 1) * c.Int("cores", 1) }

// Family returns the name of a numbered key without its number, and "" for any other key.
func Family(key string) string {
	if name := strings.TrimRight(key, "0123456789"); name != key {
		return name
	}
	return ""
}

// Index returns the number of a numbered key, as text.
func Index(key string) string { return strings.TrimPrefix(key, Family(key)) }

// List splits a list, whose items Proxmox lets be separated in several ways.
func List(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",; \t\r\n\x00", r) })
}

// Truthy reads a boolean inside a property string.
func Truthy(text string) bool {
	return slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(text))
}

// Options are the parts of a property string.
type Options map[string]string

// Split takes a property string apart; a bare value belongs to defaultKey.
func Split(text, defaultKey string) Options {
	options := Options{}
	for part := range strings.SplitSeq(text, ",") {
		if key, value, named := strings.Cut(part, "="); named {
			options[key] = value
		} else if strings.TrimSpace(part) != "" {
			options[defaultKey] = part
		}
	}
	return options
}

// Join prints head, unless it is empty, and then the options in order, less those named in omit.
func (o Options) Join(head string, omit ...string) string {
	var parts []string
	if head != "" {
		parts = append(parts, head)
	}
	for _, key := range Config(o).Keys() {
		if !slices.Contains(omit, key) {
			parts = append(parts, key+"="+o[key])
		}
	}
	return strings.Join(parts, ",")
}

// Differs reports whether any of the named options differs.
func (o Options) Differs(other Options, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return o[key] != other[key] })
}

func (o Options) normaliseBooleans(keys ...string) {
	for _, key := range keys {
		switch value, set := o[key]; {
		case set && Truthy(value):
			o[key] = "1"
		case set:
			o[key] = "0"
		}
	}
}

func (o Options) rename(from, to string) {
	if value, set := o[from]; set {
		o[to] = value
		delete(o, from)
	}
}
