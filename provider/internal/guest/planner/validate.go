package planner

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
)

const extraConfig = "extraConfig"

var (
	configKeyPattern = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)
	// Parameters of the config call that are not settings, or that can destroy data.
	reservedKeys = []string{"delete", "revert", "force", "digest", "skiplock", "background_delay", "node", "vmid", "lock", "template", "unused", "cdrom"}
)

// Validate reports each declared value that Proxmox would refuse or misread.
func (t *Table) Validate(v *lifecycle.Validation) {
	devices := map[string]lifecycle.Path{}
	t.walkDeclared(func(at place) bool {
		if at.slots != nil && !at.hasSlot(at.key) {
			v.Fail(at.path.String(), "%q is not a slot; use %s", at.key, at.describeSlots())
			return false
		}
		if other, taken := devices[at.key]; taken && at.device {
			v.Fail(at.path.String(), "slot %s is also declared as %s; a slot holds one device", at.key, other)
		}
		if at.device {
			devices[at.key] = at.path
		}
		if at.volume {
			validateVolume(v, at.path)
		}
		if at.setting == nil {
			return v.Inputs.Sub(at.path...) != nil
		}
		if !at.setting.appliesTo(at.key) {
			v.Fail(at.path.String(), "only devices on %s have this option", strings.Join(at.setting.only, " or "))
		} else if value := v.Inputs.Get(at.path...); lifecycle.IsKnown(value) {
			if _, err := at.setting.encode(value); err != nil {
				v.Fail(at.path.String(), "%v", err)
			}
		}
		return true
	}, v.Inputs)
	t.validateExtra(v)
}

func (n *node) describeSlots() string {
	var ranges []string
	for _, family := range slices.Sorted(maps.Keys(n.slots)) {
		ranges = append(ranges, fmt.Sprintf("%s0 to %s%d", family, family, n.slots[family]-1))
	}
	return strings.Join(ranges, ", ")
}

func validateVolume(v *lifecycle.Validation, path lifecycle.Path) {
	volume := v.Inputs.Sub(path...)
	checks := map[string]func(string) error{
		inputStorage:    StorageID,
		inputSize:       func(text string) error { _, err := propstr.ParseSize(text); return err },
		inputVolumeID:   func(text string) error { _, err := volumeID(text); return err },
		inputHostPath:   func(text string) error { _, err := hostPath(text); return err },
		inputImportFrom: importSource,
	}
	for _, name := range volume.Keys() {
		if text, known := volume[name].(string); known && checks[name] != nil {
			if err := checks[name](text); err != nil {
				v.Fail(path.Child(name).String(), "%v", err)
			}
		}
	}
	for _, existing := range []string{inputVolumeID, inputHostPath} {
		for _, other := range []string{inputStorage, inputSize, inputImportFrom, inputFormat, inputHostPath} {
			if other != existing && volume.Has(existing) && volume.Has(other) {
				v.Fail(path.Child(other).String(), "cannot be combined with %s, which names something that already exists; remove one of them", existing)
			}
		}
	}
}

func importSource(text string) error {
	if strings.HasPrefix(text, "/") {
		_, err := hostPath(text)
		return err
	}
	if strings.Contains(text, ":iso/") {
		return fmt.Errorf("%q is stored as an ISO, which Proxmox does not import from; store the image with the content type import, under a name that ends in .qcow2, .raw or .vmdk", text)
	}
	_, err := volumeID(text)
	return err
}

func (t *Table) validateExtra(v *lifecycle.Validation) {
	extra := v.Inputs.Sub(extraConfig)
	if len(extra) == 0 {
		return
	}
	mappings := t.Mappings()
	for _, key := range extra.Keys() {
		path := lifecycle.Path{extraConfig, key}.String()
		typed := slices.IndexFunc(mappings, func(m Mapping) bool { return m.Key == key || m.Key == Family(key)+"0" && key != Family(key) })
		switch {
		case !configKeyPattern.MatchString(key) || slices.Contains(reservedKeys, Family(key)):
			v.Fail(path, "%q is not a setting that extraConfig can hold", key)
		case typed >= 0:
			v.Fail(path, "this key has an input of its own; see %s", mappings[typed].Input)
		case extra[key] == "" || strings.ContainsAny(extra.Text(key), "\r\n"):
			v.Fail(path, "must be one line that is not empty")
		}
	}
}
