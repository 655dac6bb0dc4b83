package settings

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
)

// Config is an object's settings under Proxmox's keys. An empty value is an absent one, and an array has an item on each line.
type Config = map[string]string

// Answer decodes an API answer into a [Config]. Proxmox sends some property strings as objects and some lists as
// arrays, although it takes both as text.
type Answer Config

// UnmarshalJSON implements json.Unmarshaler.
func (a *Answer) UnmarshalJSON(data []byte) error {
	var fields map[string]any
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	*a = Answer{}
	for key, value := range fields {
		if text := flatten(value, "\n"); text != "" {
			(*a)[key] = text
		}
	}
	return nil
}

func flatten(value any, separator string) string {
	switch value := value.(type) {
	case nil:
		return ""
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
	return fmt.Sprint(value)
}

// Format describes the property string of a key family.
type Format struct {
	// DefaultKey is the option whose name may be left out.
	DefaultKey string
	// Required gives the options that must be written even when nothing declares them.
	Required propstr.Options
	// Initial gives the options that a new device starts with.
	Initial propstr.Options
	// Read and Write convert options that Proxmox stores under another name or in another form.
	Read, Write func(propstr.Options)
}

// Parse reads the value of a config key.
func (t *Table) Parse(key, value string) propstr.Options {
	format := t.Formats[Family(key)]
	options := propstr.Parse(value, format.DefaultKey)
	if format.Read != nil {
		format.Read(options)
	}
	return options
}

// Print is the reverse of Parse. It changes options.
func (t *Table) Print(key string, options propstr.Options) string {
	format := t.Formats[Family(key)]
	for name, value := range format.Required {
		if options[name] == "" {
			options[name] = value
		}
	}
	if format.Write != nil {
		format.Write(options)
	}
	return options.Format(format.DefaultKey)
}

// Stored returns what a config holds for a setting, or "".
func (t *Table) Stored(config Config, at Place) string {
	if at.setting.option == "" {
		return config[at.Key]
	}
	return t.Parse(at.Key, config[at.Key])[at.setting.option]
}
