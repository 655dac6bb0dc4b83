package lifecycle

import (
	"slices"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/textfile"
)

// AllowBinary lets a top-level input hold NUL characters, which are otherwise refused.
func (v *Validation) AllowBinary(input string) { v.binary = append(v.binary, input) }

// refuseNULs replaces any other failure of such a text, as the encoding is its cause.
func (v *Validation) refuseNULs(path Path, value any) {
	switch value := value.(type) {
	case Tree:
		for _, key := range value.Keys() {
			v.refuseNULs(path.Child(key), value[key])
		}
	case []any:
		for _, item := range value {
			v.refuseNULs(path, item)
		}
	case string:
		if strings.ContainsRune(value, 0) && !slices.Contains(v.binary, path[0]) {
			v.failures = slices.DeleteFunc(v.failures, func(f p.CheckFailure) bool { return f.Property == path.String() })
			v.Fail(path.String(), "%v", textfile.ErrNUL)
		}
	}
}
