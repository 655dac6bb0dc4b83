package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// Validate reports each declared value that Proxmox would refuse or misread. The table's inputs are found at root.
func (t *Table) Validate(v *lifecycle.Validation, root ...string) {
	inputs, devices := v.Inputs.Sub(root...), map[string]lifecycle.Path{}
	t.WalkDeclared(func(at Place) bool {
		path := slices.Concat(lifecycle.Path(root), at.Path).String()
		if at.slots != nil && !at.hasSlot(at.Key) {
			v.Fail(path, "%q is not a slot; use %s", at.Key, at.describeSlots())
			return false
		}
		if at.Is("device") {
			if other, taken := devices[at.Key]; taken {
				v.Fail(path, "slot %s is also declared as %s; a slot holds one device", at.Key, other)
			}
			devices[at.Key] = at.Path
		}
		value := inputs.Get(at.Path...)
		switch {
		case at.setting == nil:
			return inputs.Sub(at.Path...) != nil
		case !at.setting.appliesTo(at.Key):
			v.Fail(path, "only devices on %s have this option", strings.Join(at.setting.only, " or "))
		case lifecycle.IsKnown(value):
			if _, err := at.setting.encode(value); err != nil {
				v.Fail(path, "%v", err)
			}
		}
		return true
	}, inputs)
}

func (n *node) describeSlots() string {
	var ranges []string
	for _, family := range slices.Sorted(maps.Keys(n.slots)) {
		ranges = append(ranges, fmt.Sprintf("%s0 to %s%d", family, family, n.slots[family]-1))
	}
	return strings.Join(ranges, ", ")
}
