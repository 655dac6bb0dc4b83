package qemu

import (
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// cpuModels lists each family of CPU models, followed by the suffixes of its variants.
const cpuModels = `486
	athlon
	Broadwell IBRS noTSX noTSX-IBRS
	Cascadelake-Server noTSX v2 v4 v5
	ClearwaterForest
	Conroe
	Cooperlake v2
	core2duo
	coreduo
	EPYC IBPB v3 v4 v5
	EPYC-Genoa v2
	EPYC-Milan v2 v3
	EPYC-Rome v2 v3 v4 v5
	EPYC-Turin
	GraniteRapids v2 v3
	Haswell IBRS noTSX noTSX-IBRS
	host
	Icelake-Client noTSX
	Icelake-Server noTSX v3 v4 v5 v6 v7
	IvyBridge IBRS
	KnightsMill
	kvm32
	kvm64
	max
	Nehalem IBRS
	Opteron_G1
	Opteron_G2
	Opteron_G3
	Opteron_G4
	Opteron_G5
	Penryn
	pentium
	pentium2
	pentium3
	phenom
	qemu32
	qemu64
	SandyBridge IBRS
	SapphireRapids v2 v3 v4
	SierraForest v2 v3
	Skylake-Client IBRS noTSX-IBRS v4
	Skylake-Server IBRS noTSX-IBRS v4 v5
	Westmere IBRS
	x86-64-v2 AES
	x86-64-v3
	x86-64-v4`

const armModels = `a64fx cortex-a35 cortex-a53 cortex-a55 cortex-a57 cortex-a710 cortex-a72 cortex-a76
	neoverse-n1 neoverse-n2 neoverse-v1`

func isCPUModel(name string) bool {
	for line := range strings.Lines(cpuModels) {
		words := strings.Fields(line)
		variant, related := strings.CutPrefix(name, words[0]+"-")
		if name == words[0] || related && slices.Contains(words[1:], variant) {
			return true
		}
	}
	return slices.Contains(strings.Fields(armModels), name)
}

func cpuSpec(version core.Version) params.Spec {
	flags := strings.Fields("aes amd-no-ssb amd-ssbd hv-evmcs hv-tlbflush ibpb md-clear pcid pdpe1gb spec-ctrl ssbd virt-ssbd")
	keys := params.Schema{
		"cputype": text.DefaultKey(), "reported-model": text, "hidden": flag,
		"flags":           text.Pattern(`[+-][a-zA-Z0-9\-_.]+(;[+-][a-zA-Z0-9\-_.]+)*`),
		"hv-vendor-id":    text.Pattern(`[a-zA-Z0-9]{1,12}`),
		"guest-phys-bits": integer.Range(32, 64),
		"phys-bits": params.Format(params.Matching(`host|[89]|[1-5]\d|6[0-4]`,
			"value must be an integer between 8 and 64 or 'host'")),
	}
	if version.AtLeast(9, 0) {
		flags = append(flags, "nested-virt")
		keys["level"] = integer.Range(0, 1<<32-1)
	}
	return params.Props(keys).Check(func(value string) error { return checkCPU(params.Split(value, "cputype"), flags) })
}

func checkCPU(cpu params.Values, flags []string) error {
	model := cpu["cputype"]
	switch name, custom := strings.CutPrefix(model, "custom-"); {
	case model == "":
		return core.Errorf("CPU is missing cputype")
	case custom:
		return core.Errorf("Custom cputype '%s' not found", name)
	case !isCPUModel(model):
		return core.Errorf("Built-in cputype '%s' is not defined (missing 'custom-' prefix?)", model)
	case cpu.Has("reported-model"):
		return core.Errorf("Property 'reported-model' not allowed in VM-specific CPU config.")
	}
	for _, change := range cpu.List("flags") {
		if !slices.Contains(flags, change[1:]) {
			return core.Errorf("VM-specific CPU flags must be a subset of: %s", strings.Join(flags, ", "))
		}
	}
	return nil
}
