// Package textfile reads text as editors save it.
package textfile

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNUL completes a sentence that starts with the name of a file or an input.
var ErrNUL = errors.New("contains NUL characters, as UTF-16 does when it is read as UTF-8; save the text as UTF-8")

// Decode removes a byte order mark, and turns the UTF-16 that one announces into UTF-8. Anything else stays as it is.
func Decode(content string) string {
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), content) // invalid UTF-16 is replaced, not an error
	return text
}

// Read returns a file's decoded text.
func Read(path string) (string, error) {
	content, err := os.ReadFile(path)
	text := Decode(string(content))
	if strings.ContainsRune(text, 0) {
		return "", fmt.Errorf("%s %w", path, ErrNUL)
	}
	return text, err
}
