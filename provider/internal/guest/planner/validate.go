package planner

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const longestDescription = 8192

var (
	allocatePattern = regexp.MustCompile(`^[\d.]+$`)
)

// Validate reports each declared value that Proxmox would refuse or misread.
func (t *Table) Validate(v *lifecycle.Validation) {
	t.Table.Validate(v)
	for _, at := range t.declaredVolumes(v.Inputs) {
		validateVolume(v, at)
	}
	t.validateExtra(v)
}

func validateVolume(v *lifecycle.Validation, at settings.Place) {
	path, volume := at.Path, v.Inputs.Sub(at.Path...)
	checks := map[string]func(string) error{
		inputStorage:    settings.StorageID.Check,
		inputSize:       func(text string) error { _, err := parseSize(at.Key, text); return err },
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
				v.Fail(path.Child(other).String(), "cannot be combined with %s, which names something that already exists; remove one of them",
					existing)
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
		return fmt.Errorf("%q is stored as an ISO, which Proxmox does not import from; "+
			"store the image with the content type import, under a name that ends in .qcow2, .raw or .vmdk", text)
	}
	_, err := volumeID(text)
	return err
}

func volumeID(text string) (string, error) {
	storage, name, _ := strings.Cut(text, ":")
	// "storage:8" would allocate a new disk.
	if !settings.StorageID.Match(storage) || name == "" || allocatePattern.MatchString(name) || !propstr.IsValue(text) {
		return "", fmt.Errorf(`%q is not a volume id; write storage:name, such as "local:iso/debian.iso", without a comma or '='`, text)
	}
	return text, nil
}

func hostPath(text string) (string, error) {
	if !strings.HasPrefix(text, "/") || !propstr.IsValue(text) {
		return "", errors.New("must be an absolute path on the node, without a comma, '=' or a line break")
	}
	return text, nil
}

// Proxmox stores a description as comment lines, which lose their trailing white space.
var descriptionCodec = settings.Codec{
	Multiline: true,
	Encode: func(value any) (string, error) {
		text, _ := value.(string)
		if len(text) > longestDescription {
			return "", fmt.Errorf("is %d bytes long; Proxmox keeps at most %d", len(text), longestDescription)
		}
		return strings.TrimRight(text, " \t\r\n"), nil
	},
	Decode: func(stored string) any { return strings.TrimRight(stored, " \t\r\n") },
}

// Proxmox folds the case of tags unless the datacenter says otherwise.
var tagsCodec = func() settings.Codec {
	codec := settings.List(";", false, settings.Tag.Codec())
	folded := func(tags string) []string {
		return slices.Compact(slices.Sorted(slices.Values(propstr.List(strings.ToLower(tags)))))
	}
	codec.Accepts = func(declared, stored string) bool { return slices.Equal(folded(declared), folded(stored)) }
	return codec
}()
