package container

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// Proxmox keeps the environment in one key, as NAME=value entries separated by NUL.
const envSeparator = "\x00"

var variableName = regexp.MustCompile(`^\w+$`)

func validateEnvironment(v *lifecycle.Validation) {
	for _, path := range v.Inputs.Expand("environment.*") {
		if !variableName.MatchString(path[1]) {
			v.Fail(path.String(), "a variable's name may hold only letters, digits and _")
		}
		if strings.ContainsFunc(v.Inputs.Text(path...), func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
			v.Fail(path.String(), "Proxmox cannot store a line break or other control character in a variable")
		} else if value := v.Inputs.Text(path...); value != strings.TrimRight(value, " \t") {
			v.Fail(path.String(), "Proxmox cannot store white space at the end of a variable")
		}
	}
}

func entriesOf(stored string) []string {
	return slices.DeleteFunc(strings.Split(stored, envSeparator), func(entry string) bool { return entry == "" })
}

func indexOf(entries []string, name string) int {
	return slices.IndexFunc(entries, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// planEnvironment leaves alone the variables that came with the image.
func planEnvironment(in planner.Input, plan *planner.Plan) {
	entries := entriesOf(in.Live["env"])
	for name := range in.Before.Sub("environment") {
		if at := indexOf(entries, name); at >= 0 && !in.Now.Has("environment", name) && !in.Ignored("environment", name) {
			entries = slices.Delete(entries, at, at+1)
		}
	}
	if !in.Now.Known("environment") {
		plan.Undecided = append(plan.Undecided, "env")
		return
	}
	for _, name := range in.Now.Sub("environment").Keys() {
		entry := name + "=" + in.Now.Text("environment", name)
		at := indexOf(entries, name)
		switch {
		case in.Ignored("environment", name):
		case at < 0:
			entries = append(entries, entry)
		default:
			entries[at] = entry
		}
	}
	if !slices.Equal(entries, entriesOf(in.Live["env"])) {
		plan.Writes["env"] = strings.Join(entries, envSeparator)
	}
}

// observeEnvironment imports nothing, as variables often hold secrets.
func observeEnvironment(ctx context.Context, j *guest.Job, seen lifecycle.Tree) error {
	declared, entries := seen.Sub("environment"), entriesOf(j.Live["env"])
	if len(declared) > 0 && len(entries) == 0 {
		if visible, err := j.Holds(ctx, fmt.Sprintf("/vms/%d", j.VMID), "VM.Config.Options"); !visible {
			return err
		}
	}
	for name := range declared {
		if at := indexOf(entries, name); at >= 0 {
			declared[name] = strings.TrimPrefix(entries[at], name+"=")
		} else {
			delete(declared, name)
		}
	}
	return nil
}
