package params

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Parse reads and validates a property string. Aliases are resolved and booleans become "0" or "1".
func (s Schema) Parse(text string) (Values, error) { return s.parse("", text) }

func (s Schema) parse(path, text string) (Values, error) {
	raw := Raw{}
	for part := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		if err := s.readPart(raw, part); err != nil {
			return nil, err
		}
	}
	values, problems := s.Validate(raw)
	if len(problems) == 0 {
		return values, nil
	}
	message := "format error"
	for _, key := range slices.Sorted(maps.Keys(problems)) {
		message += "\n" + path + key + ": " + problems[key]
	}
	return nil, errors.New(message)
}

func (s Schema) readPart(raw Raw, part string) error {
	key, value, keyed := strings.Cut(part, "=")
	if keyed && (key == "" || value == "") {
		return errors.New("missing key in comma-separated list property")
	}
	if !keyed {
		key, value = s.defaultKey(), part
		if key == "" {
			return errors.New("value without key, but schema does not define a default key")
		}
	}
	if spec := s[key]; spec.alias != "" {
		if spec.keyAlias != "" {
			if raw[spec.keyAlias] != nil {
				return fmt.Errorf("key alias '%s' is already defined", spec.keyAlias)
			}
			raw[spec.keyAlias] = key
		}
		key = spec.alias
	}
	if raw[key] != nil {
		return fmt.Errorf("duplicate key in comma-separated list property: %s", key)
	}
	if flag, ok := ParseBool(value); ok && s[key].kind == "boolean" {
		value = strconv.Itoa(Flag(flag))
	}
	raw[key] = value
	return nil
}

func (s Schema) defaultKey() string {
	for key, spec := range s {
		if spec.defaultKey {
			return key
		}
	}
	return ""
}

// Print writes a property string in the server's order: the default key, required keys, then the rest sorted.
func (s Schema) Print(values Values) string {
	rest := maps.Clone(values)
	var parts, optional []string
	if key := s.defaultKey(); rest.Has(key) {
		head := rest.Take(key)
		if spec := s[head]; spec.keyAlias == key && rest.Has(spec.alias) {
			head += "=" + rest.Take(spec.alias)
		}
		parts = append(parts, head)
	}
	for _, key := range slices.Sorted(maps.Keys(rest)) {
		if s[key].required {
			parts = append(parts, key+"="+rest[key])
		} else {
			optional = append(optional, key+"="+rest[key])
		}
	}
	return strings.Join(append(parts, optional...), ",")
}

// Split reads a property string that is known to be valid. A bare value is stored under defaultKey.
func Split(text, defaultKey string) Values {
	values := Values{}
	for part := range strings.SplitSeq(text, ",") {
		if key, value, keyed := strings.Cut(part, "="); keyed {
			values[key] = value
		} else if part != "" {
			values[defaultKey] = part
		}
	}
	return values
}

const sizeUnits = "KMGT"

var sizeText = regexp.MustCompile(`^(\d+(?:\.\d+)?)([KMGT])?(?:iB)?$`)

// ParseSize reads a size such as 512M as bytes. No suffix means bytes.
func ParseSize(text string) (bytes int64, ok bool) {
	match := sizeText.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	n, err := strconv.ParseFloat(match[1], 64)
	if match[2] != "" {
		n *= float64(int64(1) << (10 * (1 + strings.Index(sizeUnits, match[2]))))
	}
	return int64(n), err == nil
}

// FormatSize writes bytes in the largest unit that is exact.
func FormatSize(bytes int64) string {
	unit := ""
	for i := 0; i < len(sizeUnits) && bytes%1024 == 0; i++ {
		bytes, unit = bytes/1024, sizeUnits[i:i+1]
	}
	return strconv.FormatInt(bytes, 10) + unit
}

// HumanSize writes bytes as a task's log does.
func HumanSize(size int64) string {
	value, units := float64(size), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %s", value, units[0])
}
