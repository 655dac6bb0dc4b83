package qemu

import (
	"regexp"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func capabilityRoutes(r *api.Router) {
	var filters params.Schema
	if r.Version.AtLeast(9, 1) {
		filters = params.Schema{"arch": enum("x86_64 aarch64")}
	}
	r.Add("GET /nodes/{node}/capabilities/qemu/cpu", api.Route{Params: filters, Handle: listCPUModels})
}

// listCPUModels lists what QEMU knows, whether or not the node's processor can run it.
func listCPUModels(r *api.Request) (any, error) {
	var models []object
	if r.Params["arch"] == "aarch64" {
		for name := range strings.FieldsSeq(armModels) {
			models = append(models, object{"name": name, "vendor": "ARM", "custom": 0})
		}
		return models, nil
	}
	for line := range strings.Lines(cpuModels) {
		words := strings.Fields(line)
		models = append(models, object{"name": words[0], "vendor": cpuVendor(words[0]), "custom": 0})
		for _, variant := range words[1:] {
			models = append(models, object{"name": words[0] + "-" + variant, "vendor": cpuVendor(words[0]), "custom": 0})
		}
	}
	return models, nil
}

var (
	amdFamily     = regexp.MustCompile(`^(?:athlon|phenom|Opteron|EPYC)`)
	genericFamily = regexp.MustCompile(`^(?:host|max|kvm|qemu|x86)`)
)

func cpuVendor(family string) string {
	switch {
	case amdFamily.MatchString(family):
		return "AuthenticAMD"
	case genericFamily.MatchString(family):
		return "default"
	}
	return "GenuineIntel"
}
