package settings

import "github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"

// Config is an object's settings under Proxmox's keys. An empty value is an absent one, and an array has an item on each line.
// pve.Values decodes an answer into one.
type Config = map[string]string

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
