package pve

import (
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Params are a request's parameters: strings, integers, floats, booleans (sent as 0 or 1), or []string for a repeated key.
type Params map[string]any

// Path joins and escapes the parts of an API path: Path("nodes", node, "qemu", 100, "config").
func Path(parts ...any) string {
	var b strings.Builder
	for _, part := range parts {
		segment := url.PathEscape(fmt.Sprint(part))
		if segment == "." || segment == ".." {
			segment = strings.ReplaceAll(segment, ".", "%2E")
		}
		b.WriteString("/" + segment)
	}
	return b.String()
}

func (p Params) values() (url.Values, error) {
	values := make(url.Values, len(p))
	for key, value := range p {
		if list, ok := value.([]string); ok {
			values[key] = list
			continue
		}
		v := reflect.ValueOf(value)
		switch {
		case v.Kind() == reflect.String:
			values.Set(key, v.String())
		case v.Kind() == reflect.Bool && v.Bool():
			values.Set(key, "1")
		case v.Kind() == reflect.Bool:
			values.Set(key, "0")
		case v.CanInt():
			values.Set(key, strconv.FormatInt(v.Int(), 10))
		case v.CanUint():
			values.Set(key, strconv.FormatUint(v.Uint(), 10))
		case v.CanFloat():
			values.Set(key, strconv.FormatFloat(v.Float(), 'f', -1, 64))
		default:
			return nil, fmt.Errorf("parameter %s has the unsupported type %T", key, value)
		}
	}
	return values, nil
}

// forLog shows the values only of parameters that choose what to do. Any setting of a guest may come from a secret.
func (p Params) forLog() string {
	shown := []string{
		"vmid", "newid", "node", "target", "storage", "content", "type", "typefilter", "source", "since", "start", "limit",
		"full", "disk", "size", "delete", "revert", "current", "purge", "force", "forceStop", "timeout", "online", "path", "poolid",
	}
	var b strings.Builder
	for _, key := range slices.Sorted(maps.Keys(p)) {
		b.WriteString(" " + key)
		if slices.Contains(shown, key) {
			fmt.Fprintf(&b, "=%v", p[key])
		}
	}
	return b.String()
}
