package pve

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
)

// Proxmox is written in Perl, so whether a scalar arrives as a number or a string depends on how it was last used.
type (
	// Int is an integer that may arrive as a string. Values out of range are clamped.
	Int int64
	// Float is a number that may arrive as a string.
	Float float64
	// Bool is a flag that may arrive as a boolean, a number or a string.
	Bool bool
	// String is text that may arrive as any JSON value.
	String string
	// Values is an object such as a guest's config, with every value as text. Proxmox sends some property strings
	// as objects, which become property strings again. An array has an item on each line.
	Values map[string]string
)

// UnmarshalJSON implements json.Unmarshaler.
func (s *String) UnmarshalJSON(data []byte) error {
	text := string(data)
	switch {
	case strings.HasPrefix(text, `"`):
		return json.Unmarshal(data, (*string)(s))
	case text == "null":
		*s = ""
	case text == "true":
		*s = "1"
	case text == "false":
		*s = "0"
	default:
		*s = String(text)
	}
	return nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (f *Float) UnmarshalJSON(data []byte) error {
	var s String
	if err := s.UnmarshalJSON(data); err != nil || s == "" {
		*f = 0
		return err
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(string(s)), 64)
	if err != nil || math.IsNaN(number) {
		return fmt.Errorf("%s is not a number", shorten(string(data), 40))
	}
	*f = Float(number)
	return nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (i *Int) UnmarshalJSON(data []byte) error {
	if exact, err := strconv.ParseInt(strings.Trim(string(data), `"`), 10, 64); err == nil {
		*i = Int(exact)
		return nil
	}
	var f Float
	err := f.UnmarshalJSON(data)
	switch {
	case f >= math.MaxInt64:
		*i = math.MaxInt64
	case f <= math.MinInt64:
		*i = math.MinInt64
	default:
		*i = Int(f)
	}
	return err
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *Bool) UnmarshalJSON(data []byte) error {
	var s String
	err := s.UnmarshalJSON(data)
	switch strings.ToLower(string(s)) {
	case "", "0", "false", "no", "off":
		*b = false
	default:
		*b = true
	}
	return err
}

// UnmarshalJSON implements json.Unmarshaler. Keys whose value is null are left out.
func (v *Values) UnmarshalJSON(data []byte) error {
	var fields map[string]any
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	*v = make(Values, len(fields))
	for key, value := range fields {
		if value != nil {
			(*v)[key] = flatten(value, "\n")
		}
	}
	return nil
}

func flatten(value any, separator string) string {
	switch value := value.(type) {
	case string:
		return value
	case bool:
		if value {
			return "1"
		}
		return "0"
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = flatten(item, ";")
		}
		return strings.Join(items, separator)
	case map[string]any:
		options := propstr.Options{}
		for name, option := range value {
			options[name] = flatten(option, ";")
		}
		return options.Format("")
	}
	return ""
}

// FromBytes decodes text that Proxmox read from a UTF-8 file as one character for each byte.
// Any other text is returned as it is.
func FromBytes(text string) string {
	if isWide(text) {
		return text
	}
	raw := make([]byte, 0, len(text))
	for _, r := range text {
		raw = append(raw, byte(r)) //nolint:gosec // not wide
	}
	if !utf8.Valid(raw) {
		return text
	}
	return string(raw)
}

// AsBytes is the reverse of [FromBytes], for text that Proxmox passes on with one byte for each character.
func AsBytes(text string) string {
	runes := make([]rune, len(text))
	for i := range len(text) {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

// AsWritten recovers what was sent for a config value. Proxmox stores text as Latin-1 if it can and
// as UTF-8 if not, but reads both as Latin-1. Sending the result stores the same bytes again.
func AsWritten(text string) string {
	if decoded := FromBytes(text); isWide(decoded) {
		return decoded
	}
	return text
}

func isWide(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxLatin1 })
}
