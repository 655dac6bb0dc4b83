package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
)

// Codec converts between an input and the text that Proxmox stores.
type Codec struct {
	// Encode returns the canonical text, which is "" for a value that is stored by being absent.
	Encode func(value any) (string, error)
	// Decode returns nil for text that it cannot read.
	Decode func(stored string) any
	// Accepts, if set, reports whether canonical stored text fulfils the declared text that it
	// differs from, as a pinned machine version fulfils "q35".
	Accepts func(declared, stored string) bool
	// Multiline allows line breaks, which in any other value would start a new key.
	Multiline bool
	// Absent, if set, is the input that a missing key stands for, such as false or an empty list.
	Absent any
}

// Text makes a codec for strings from a function that checks one and makes it canonical.
func Text(canonical func(string) (string, error)) Codec {
	return Codec{
		Encode: func(value any) (string, error) {
			text, _ := value.(string)
			return canonical(text)
		},
		Decode: func(stored string) any { return stored },
	}
}

// List makes a codec for lists whose items are stored joined by separator. An unordered list is sorted.
func List(separator string, ordered bool, item Codec) Codec {
	return Codec{
		Encode: func(value any) (string, error) {
			var texts []string
			for _, entry := range items(value) {
				text, err := item.Encode(entry)
				if err != nil {
					return "", err
				}
				if len(propstr.List(text)) != 1 || !propstr.IsValue(text) || strings.Contains(text, ";") {
					return "", fmt.Errorf("%q must be one item, without spaces, commas, semicolons or '='", text)
				}
				if !slices.Contains(texts, text) {
					texts = append(texts, text)
				}
			}
			if !ordered {
				slices.SortFunc(texts, CompareSlots)
			}
			return strings.Join(texts, separator), nil
		},
		Decode: func(stored string) any {
			list := []any{}
			for _, text := range propstr.List(stored) {
				list = append(list, item.Decode(text))
			}
			return list
		},
	}
}

// Array makes a codec for lists that Proxmox takes as a repeated parameter.
func Array(item Codec) Codec {
	return Codec{
		Multiline: true, Absent: []any{},
		Encode: func(value any) (string, error) {
			var lines []string
			for _, entry := range items(value) {
				text, err := item.Encode(entry)
				if err != nil {
					return "", err
				}
				if text == "" || strings.ContainsAny(text, "\r\n") {
					return "", errors.New("each item must be one line that is not empty")
				}
				lines = append(lines, text)
			}
			return strings.Join(lines, "\n"), nil
		},
		Decode: func(stored string) any {
			list := []any{}
			for line := range strings.Lines(stored) {
				list = append(list, item.Decode(strings.TrimSuffix(line, "\n")))
			}
			return list
		},
	}
}

func unordered(codec Codec) Codec {
	inOrder := codec.Encode
	codec.Encode = func(value any) (string, error) {
		text, err := inOrder(value)
		return strings.Join(slices.Sorted(strings.SplitSeq(text, "\n")), "\n"), err
	}
	codec.Accepts = func(declared, stored string) bool {
		left := strings.Split(stored, "\n")
		for item := range strings.SplitSeq(declared, "\n") {
			at := slices.IndexFunc(left, func(other string) bool {
				options := strings.Split(other, ",")
				return !slices.ContainsFunc(strings.Split(item, ","), func(option string) bool { return !slices.Contains(options, option) })
			})
			if at < 0 {
				return false
			}
			left = slices.Delete(left, at, at+1)
		}
		return len(left) == 0
	}
	return codec
}

// Pairs makes a codec for maps. join spells an entry, and split reads one. The entries are stored sorted, with separator between them.
func Pairs(separator string, join func(key, value string) (string, error), split func(entry string) (key, value string)) Codec {
	return Codec{
		Multiline: separator == "\n", Absent: lifecycle.Tree{},
		Encode: func(value any) (string, error) {
			tree, _ := value.(lifecycle.Tree)
			var entries []string
			for _, key := range tree.Keys() {
				entry, err := join(key, tree.Text(key))
				if err != nil {
					return "", err
				}
				entries = append(entries, entry)
			}
			return strings.Join(entries, separator), nil
		},
		Decode: func(stored string) any {
			tree := lifecycle.Tree{}
			for entry := range strings.SplitSeq(stored, separator) {
				if key, value := split(strings.TrimLeft(entry, " ")); key != "" {
					tree[key] = value
				}
			}
			return tree
		},
	}
}

// Verbatim is the codec of plain strings.
var Verbatim = Text(func(text string) (string, error) { return text, nil })

var numberCodec = Codec{
	Encode: func(value any) (string, error) {
		number, _ := value.(float64)
		return strconv.FormatFloat(number, 'f', -1, 64), nil
	},
	Decode: func(stored string) any {
		if number, err := strconv.ParseFloat(stored, 64); err == nil {
			return number
		}
		return nil
	},
}

// Switch makes a codec for a boolean that is stored as one of two words.
func Switch(on, off string) Codec {
	return Codec{
		Encode: func(value any) (string, error) {
			if value == true {
				return on, nil
			}
			return off, nil
		},
		Decode: func(stored string) any { return stored == on || propstr.Bool(stored) },
	}
}

// Aliases makes a codec for words that Proxmox spells differently, given by input.
func Aliases(stored map[string]string) Codec {
	codec := Text(func(text string) (string, error) { return stored[text], nil })
	codec.Decode = func(text string) any {
		for input := range stored {
			if stored[input] == text {
				return input
			}
		}
		return nil
	}
	return codec
}

// flag makes a codec for a key that is on when the input has the given value. An empty off removes the key.
func flag(onWhen bool, on, off string) Codec {
	plain := Switch(on, off)
	return Codec{
		Encode: func(value any) (string, error) { return plain.Encode(value == onWhen) },
		Decode: func(stored string) any { return plain.Decode(stored) == onWhen },
		Absent: !onWhen,
	}
}

var sharedCodecs = map[string]Codec{
	"string": Verbatim, "int": numberCodec, "float64": numberCodec, "bool": Switch("1", "0"),
	"slice": List(";", false, Verbatim), "comment": commentCodec, "line": lineCodec, "time": timeCodec,
	"flag": flag(true, "1", ""), "inverted": flag(false, "1", "0"), "disable": flag(false, "1", ""),
	"configID": configID.Codec(), "plainName": plainName.Codec(), "vmid": vmidCodec,
	"node": NodeName.Codec(), "storage": StorageID.Codec(), "pool": PoolName.Codec(),
	"host": Text(host), "address": Text(anyAddress), "path": Text(absolutePath), "schedule": schedule.Codec(), "tag": Tag.Codec(),
	"name": Text(dnsName), "domains": List(" ", true, Text(dnsName)), "servers": List(" ", true, Text(anyAddress)),
	"mac": Text(mac), "vlans": List(";", false, Text(vlanRange)),
	"ipv4": Text(ipv4), "ipv6": Text(ipv6), "gateway4": Text(gateway4), "gateway6": Text(gateway6),
}

// encode checks a declared value and returns its canonical text.
func (s *setting) encode(value any) (string, error) {
	text, err := s.codec.Encode(value)
	switch {
	case err != nil:
		return "", err
	case text == "":
		return "", nil
	case s.enum != nil && !slices.Contains(s.enum, value):
		return "", fmt.Errorf("%q is not accepted", text)
	case s.option != "" && !propstr.IsValue(text):
		return "", errors.New("must not hold a comma, '=' or a control character, nor begin or end with a space: " +
			"Proxmox would read that as another option")
	case s.pattern != nil && !s.pattern.MatchString(text):
		return "", fmt.Errorf("%q is not accepted; it must match %s", text, s.pattern)
	case !s.codec.Multiline && strings.ContainsAny(text, "\r\n"):
		return "", errors.New("must be one line")
	}
	return text, s.checkBounds(value)
}

func (s *setting) checkBounds(value any) error {
	number, isNumber := value.(float64)
	if !isNumber || s.bounds == "" {
		return nil
	}
	low, high, _ := strings.Cut(s.bounds, "..")
	if bound, ok := numberCodec.Decode(low).(float64); ok && number < bound {
		return fmt.Errorf("%v is too small; the least is %s", number, low)
	}
	if bound, ok := numberCodec.Decode(high).(float64); ok && number > bound {
		return fmt.Errorf("%v is too large; the most is %s", number, high)
	}
	return nil
}

// canonical rewrites stored text as encode would have written it.
func (s *setting) canonical(stored string) string {
	stored = cmp.Or(stored, s.assumed)
	if stored == "" {
		return ""
	}
	if value := s.codec.Decode(stored); value != nil {
		if text, err := s.codec.Encode(value); err == nil {
			return text
		}
	}
	return stored
}

// fulfilled reports whether the stored text means what the declared canonical text does.
func (s *setting) fulfilled(declared, stored string) bool {
	declared, stored = cmp.Or(declared, s.canonical("")), s.canonical(stored)
	return declared == stored || s.codec.Accepts != nil && s.codec.Accepts(declared, stored)
}
