package params

import (
	"strconv"
	"strings"
)

// Values holds validated parameters, or the keys of a property string. Booleans are "0" or "1".
// The items of a repeated key are joined by NUL.
type Values map[string]string

// Has reports whether the key is present, even if empty.
func (v Values) Has(key string) bool { _, ok := v[key]; return ok }

// Or returns the key's value, or fallback if it is absent.
func (v Values) Or(key, fallback string) string {
	if value, ok := v[key]; ok {
		return value
	}
	return fallback
}

// Int returns the key's value, or 0.
func (v Values) Int(key string) int { return v.IntOr(key, 0) }

// IntOr returns the key's value, or fallback if it is absent or no number.
func (v Values) IntOr(key string, fallback int) int {
	if n, err := strconv.Atoi(v[key]); err == nil {
		return n
	}
	return fallback
}

// Bool returns the key's value, or false.
func (v Values) Bool(key string) bool { return v.BoolOr(key, false) }

// BoolOr returns the key's value, or fallback if it is absent or no boolean.
func (v Values) BoolOr(key string, fallback bool) bool {
	if value, ok := ParseBool(v[key]); ok {
		return value
	}
	return fallback
}

// List splits the key's value as SplitList does.
func (v Values) List(key string) []string { return SplitList(v[key]) }

// Array returns the items of a repeated key.
func (v Values) Array(key string) []string {
	if !v.Has(key) {
		return nil
	}
	return strings.Split(v[key], "\x00")
}

// Take removes the key and returns its value.
func (v Values) Take(key string) string {
	value := v[key]
	delete(v, key)
	return value
}

// SplitList splits at NUL if there is one, else at commas, semicolons and blanks.
func SplitList(text string) []string {
	if strings.Contains(text, "\x00") {
		return strings.Split(text, "\x00")
	}
	return strings.Fields(strings.NewReplacer(",", " ", ";", " ").Replace(text))
}

// ParseBool reads the spellings that property strings accept.
func ParseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "1", "on", "yes", "true":
		return true, true
	case "0", "off", "no", "false":
		return false, true
	}
	return false, false
}

// Flag converts a boolean to the 0 or 1 that the API answers.
func Flag(value bool) int {
	if value {
		return 1
	}
	return 0
}
