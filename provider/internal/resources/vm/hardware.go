package vm

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
)

// previewHardware checks the CPUs and mapped devices that the VM will have, inherited ones included.
// It passes over what neither changes nor is about to be started.
func previewHardware(j *guest.Job, checks *preflight.Checker, node string, after guest.Config) {
	launches := j.WillRun() && (!j.Running || j.Destination() != "")
	// concerns reports whether the keys are worth a look, and whether the VM is going to start with them.
	concerns := func(keys ...string) (look, starts bool) {
		changed := slices.ContainsFunc(keys, func(key string) bool { return after[key] != j.Live[key] })
		return changed || launches, launches || changed && j.WillRun() && j.AllowsRestart()
	}
	if look, starts := concerns("cores", "sockets"); look && j.Request.Inputs.Known("cpu") {
		cores, _ := strconv.Atoi(after["cores"])
		sockets, _ := strconv.Atoi(after["sockets"])
		checks.CPUs(node, max(cores, 1)*max(sockets, 1), starts)
	}
	model := j.Request.Inputs.Text("cpu", "type")
	if model != "" && model != table.Parse("cpu", j.Live["cpu"])["cputype"] && after["arch"] != "aarch64" {
		checks.CPUType(node, model)
		if name, custom := strings.CutPrefix(model, "custom-"); custom {
			if version, known := checks.Version(); known && version.AtLeast(9, 2) {
				checks.Privilege("/mapping/cpu/"+name, "Mapping.Use", "use that CPU type")
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if look, starts := concerns(key); look {
			mappingKind, id := kind.MappingOf(key, after[key])
			checks.Mapping(node, mappingKind, id, starts)
		}
	}
}
