package params

import "strings"

// ReadAsBytes gives what the server makes of UTF-8 in a config file: one character for each byte.
func ReadAsBytes(text string) string {
	var read strings.Builder
	for _, b := range []byte(text) {
		read.WriteRune(rune(b))
	}
	return read.String()
}

// ReadBack gives a value as it returns from a config file that has no encoding for it. Latin-1 is
// written as such and survives; any other text is written as UTF-8.
func ReadBack(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r > 0xff }) {
		return ReadAsBytes(text)
	}
	return text
}
