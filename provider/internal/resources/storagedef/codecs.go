package storagedef

import (
	"fmt"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

var (
	host        = settings.NewPattern(`[\w.:\[\]-]+`, "a host", "write a DNS name or an IP address, without a scheme or a path")
	lvmName     = settings.NewPattern(`[\w.+][\w.+-]*`, "a name in LVM", "use letters, digits and . _ + -")
	required    = settings.NewPattern(`\S(.*\S)?`, "a name", "it must not be empty, nor begin or end with a space")
	blockSize   = settings.NewPattern(`[1-9]\d*[km]?`, "a block size", `write a power of two from 512 to 16m, such as "16k"`)
	fingerprint = settings.NewPattern(`([0-9a-f]{2}:){31}[0-9a-f]{2}`, "a SHA-256 fingerprint", "write 32 pairs of hex digits with colons")
)

func (k kind) dialect() settings.Dialect {
	return settings.Dialect{Codecs: map[string]settings.Codec{
		"content": k.contentCodec(), "luns": settings.Switch("images", "none"), "directories": directoriesCodec,
		"host": host.Codec(), "monitors": settings.List(" ", false, host.Codec()),
		"lvmName": lvmName.Codec(), "required": required.Codec(), "blockSize": anyCase(blockSize), "mountOptions": mountOptionsCodec,
		"text": textCodec, "fingerprint": anyCase(fingerprint), "key": settings.Text(checkKey), "publicKey": publicKeyCodec,
	}}
}

// contentCodec refuses a type that the storage cannot hold, which Proxmox would drop without a word.
func (k kind) contentCodec() settings.Codec {
	allowed := propstr.List(k.content)
	return settings.List(",", false, settings.Text(func(content string) (string, error) {
		if !slices.Contains(allowed, content) {
			return "", fmt.Errorf("this type of storage cannot hold %s content; it can hold %s", content, strings.Join(allowed, ", "))
		}
		return content, nil
	}))
}

// anyCase accepts a pattern in either case, and stores it in lower case.
func anyCase(pattern settings.Pattern) settings.Codec {
	return settings.Text(func(text string) (string, error) { return strings.ToLower(text), pattern.Check(strings.ToLower(text)) })
}

// textCodec is for the content of a file.
var textCodec = settings.Codec{Encode: settings.Verbatim.Encode, Decode: settings.Verbatim.Decode, Multiline: true}

// mountOptionsCodec differs from a plain list in that an item may hold "=".
var mountOptionsCodec = settings.Codec{
	Absent: []any{},
	Encode: func(value any) (string, error) {
		items, _ := value.([]any)
		options := make([]string, len(items))
		for i, item := range items {
			options[i], _ = item.(string)
			if !slices.Equal(propstr.List(options[i]), options[i:i+1]) {
				return "", fmt.Errorf(`%q must be one option, such as "vers=4.2", without spaces or commas`, options[i])
			}
		}
		return strings.Join(options, ","), nil
	},
	Decode: settings.List(",", true, settings.Verbatim).Decode,
}

// directoriesCodec stores a map from content types to subdirectories.
var directoriesCodec = settings.Codec{
	Encode: func(value any) (string, error) {
		declared, _ := value.(lifecycle.Tree)
		directories := propstr.Options{}
		for _, content := range declared.Keys() {
			directory := declared.Text(content)
			switch {
			case !slices.Contains(propstr.List(anyContent), content):
				return "", fmt.Errorf("%q is not a content type; use one of %s", content, anyContent)
			case !propstr.IsValue(directory) || len(propstr.List(directory)) > 1 || strings.Contains(directory, ".."):
				return "", fmt.Errorf("%q is not accepted; write a path within the storage, without spaces, commas, '=' or '..'", directory)
			}
			directories[content] = directory
		}
		return directories.Format(""), nil
	},
	Decode: func(stored string) any {
		directories := lifecycle.Tree{}
		for content, directory := range propstr.Parse(stored, "") {
			directories[content] = directory
		}
		return directories
	},
}
