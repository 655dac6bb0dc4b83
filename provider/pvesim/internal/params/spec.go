// Package params validates request parameters and property strings, with the messages of a Proxmox VE server.
package params

import (
	"maps"
	"regexp"
	"strconv"
	"strings"
)

// Schema lists the parameters of a route or the keys of a property string.
type Schema map[string]Spec

// With returns a copy of the schema that also has the entries of others.
func (s Schema) With(others ...Schema) Schema {
	merged := Schema{}
	maps.Copy(merged, s)
	for _, other := range others {
		maps.Copy(merged, other)
	}
	return merged
}

// Optional returns a copy of the schema in which nothing is required.
func (s Schema) Optional() Schema {
	optional := make(Schema, len(s))
	for key, spec := range s {
		spec.required = false
		optional[key] = spec
	}
	return optional
}

// Slots returns the entries prefix0 to prefix<count-1>.
func Slots(prefix string, count int, spec Spec) Schema {
	slots := make(Schema, count)
	for i := range count {
		slots[prefix+strconv.Itoa(i)] = spec
	}
	return slots
}

// Each gives one spec to several names, which are separated by blanks.
func Each(names string, spec Spec) Schema {
	schema := Schema{}
	for _, name := range strings.Fields(names) {
		schema[name] = spec
	}
	return schema
}

// Spec describes one value. It is optional unless Required is called.
type Spec struct {
	kind       string
	required   bool
	requires   string
	min, max   *float64
	minLen     int
	maxLen     int
	enum       []string
	pattern    *regexp.Regexp
	check      func(string) error
	list       bool
	props      Schema
	defaultKey bool
	alias      string
	keyAlias   string
}

// String is any text.
func String() Spec { return Spec{kind: "string"} }

// Int is a whole number.
func Int() Spec { return Spec{kind: "integer"} }

// Number is a number that may have a fraction.
func Number() Spec { return Spec{kind: "number"} }

// Bool is 0 or 1.
func Bool() Spec { return Spec{kind: "boolean"} }

// Array is a repeated key; read it with Values.Array.
func Array() Spec { return Spec{kind: "array"} }

// Enum is one of the given texts.
func Enum(values ...string) Spec { return Spec{kind: "string", enum: values} }

// Format is text that check accepts.
func Format(check func(string) error) Spec { return String().Check(check) }

// ListOf is a list, separated by commas, semicolons or blanks, of texts that check accepts. Check may be nil.
func ListOf(check func(string) error) Spec { return Spec{kind: "string", list: true, check: check} }

// Props is a property string with the given keys.
func Props(keys Schema) Spec { return Spec{kind: "string", props: keys} }

// Alias is a key of a property string that stands for another key.
func Alias(key string) Spec { return Spec{kind: "string", alias: key} }

// KeyAlias is a key whose name is the value of nameKey and whose value is that of valueKey, as in virtio=<MAC>.
func KeyAlias(nameKey, valueKey string) Spec {
	return Spec{kind: "string", keyAlias: nameKey, alias: valueKey}
}

// Required makes the value mandatory.
func (s Spec) Required() Spec { s.required = true; return s }

// IsRequired reports whether the value is mandatory.
func (s Spec) IsRequired() bool { return s.required }

// Requires names another parameter that must accompany this one.
func (s Spec) Requires(name string) Spec { s.requires = name; return s }

// DefaultKey marks the key of a property string that a bare value stands for.
func (s Spec) DefaultKey() Spec { s.defaultKey = true; return s }

// Min sets the smallest number allowed.
func (s Spec) Min(n float64) Spec { s.min = &n; return s }

// Max sets the largest number allowed.
func (s Spec) Max(n float64) Spec { s.max = &n; return s }

// Range sets both Min and Max.
func (s Spec) Range(lowest, highest float64) Spec { return s.Min(lowest).Max(highest) }

// MinLen sets the fewest characters allowed.
func (s Spec) MinLen(n int) Spec { s.minLen = n; return s }

// MaxLen sets the most characters allowed.
func (s Spec) MaxLen(n int) Spec { s.maxLen = n; return s }

// Pattern sets a regular expression that the whole value must match.
func (s Spec) Pattern(expr string) Spec { s.pattern = Anchored(expr); return s }

// Check adds a format check. Its error is reported after "invalid format - ".
func (s Spec) Check(check func(string) error) Spec { s.check = check; return s }

// Keys returns the keys of a property string, or nil for any other value.
func (s Spec) Keys() Schema { return s.props }

// Typed converts stored text to what the API answers: a number for numeric and boolean specs, else the text.
func (s Spec) Typed(text string) any {
	if s.kind == "array" {
		return strings.Split(text, "\x00")
	}
	if s.kind == "integer" || s.kind == "boolean" || s.kind == "number" {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f
		}
	}
	return text
}

// Anchored compiles an expression that must match a whole text.
func Anchored(expr string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + expr + `)$`) }
