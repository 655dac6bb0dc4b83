package api

import (
	"encoding/json"
	"regexp"
)

// A string is matched whole, so that the digits inside it are passed over.
var stringOrNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*`)

// quoteNumbers encodes data with every number as a string.
func quoteNumbers(data any) (json.RawMessage, error) {
	encoded, err := json.Marshal(data)
	return stringOrNumber.ReplaceAllFunc(encoded, func(token []byte) []byte {
		if token[0] == '"' {
			return token
		}
		return []byte(`"` + string(token) + `"`)
	}), err
}
