package planner

import (
	"regexp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// extraConfig is the input for keys that have no input of their own.
const extraConfig = "extraConfig"

var (
	configKeyPattern = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)
	// Parameters of the config call that are not settings, or that can destroy data.
	reservedKeys = []string{
		"delete", "revert", "force", "digest", "skiplock", "background_delay", "node", "vmid", "lock", "template", "unused", "cdrom",
	}
)

func (t *Table) validateExtra(v *lifecycle.Validation) {
	extra := v.Inputs.Sub(extraConfig)
	if len(extra) == 0 {
		return
	}
	mapped := t.Settings()
	for _, key := range extra.Keys() {
		path, family := lifecycle.Path{extraConfig, key}.String(), settings.Family(key)
		typed := slices.IndexFunc(mapped, func(at settings.Place) bool { return at.Key == key || at.Key == family+"0" && key != family })
		switch {
		case !configKeyPattern.MatchString(key) || slices.Contains(reservedKeys, family):
			v.Fail(path, "%q is not a setting that extraConfig can hold", key)
		case typed >= 0:
			v.Fail(path, "this key has an input of its own; see %s", mapped[typed].Path)
		case extra[key] == "" || strings.ContainsAny(extra.Text(key), "\r\n"):
			v.Fail(path, "must be one line that is not empty")
		}
	}
}

func planExtra(in Input, plan *Plan) {
	for key := range in.Before.Sub(extraConfig) {
		if !in.Now.Has(extraConfig, key) && !in.Ignored(extraConfig, key) && in.Live[key] != "" {
			plan.Writes[key] = ""
		}
	}
	for key, value := range in.Now.Sub(extraConfig) {
		text, known := value.(string)
		switch {
		case in.Ignored(extraConfig, key), known && text == in.Live[key]:
		case !known:
			plan.MarkUndecided(key)
		case !extraFulfilled(text, in.Live[key]) || in.Before.Has(extraConfig, key) && in.Changed(extraConfig, key):
			plan.Writes[key] = text
		}
	}
}

func observeExtra(seen lifecycle.Tree, live settings.Config) {
	for key, value := range seen {
		text, _ := value.(string)
		if live[key] == "" {
			delete(seen, key)
		} else if !extraFulfilled(text, live[key]) {
			seen[key] = live[key]
		}
	}
}

// extraFulfilled allows for Proxmox reordering a property string, adding to it and respelling booleans.
func extraFulfilled(declared, stored string) bool {
	live := propstr.Parse(stored, "")
	for name, value := range propstr.Parse(declared, "") {
		off := slices.Contains([]string{"off", "no", "false"}, strings.ToLower(value))
		if live[name] != value && (live[name] != "1" || !propstr.Bool(value)) && (live[name] != "0" || !off) {
			return false
		}
	}
	return true
}
