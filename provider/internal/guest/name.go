package guest

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

var notInDNSName = regexp.MustCompile(`[^a-zA-Z0-9]+`)

// dnsName turns any text into a name that Proxmox accepts for a guest.
func dnsName(text string) string {
	var labels []string
	for label := range strings.SplitSeq(text, ".") {
		label = strings.Trim(notInDNSName.ReplaceAllString(label, "-"), "-")
		if label = strings.TrimRight(label[:min(len(label), 63)], "-"); label != "" {
			labels = append(labels, label)
		}
	}
	return cmp.Or(strings.Join(labels[:min(len(labels), 4)], "."), "guest")
}

// defaultName is what a guest is called if the program declares no name.
func (j *Job) defaultName() string { return dnsName(cmp.Or(j.Request.AutoName, j.Request.URN.Name())) }

// nameIn is the name that a guest with these inputs is created with.
func (j *Job) nameIn(inputs lifecycle.Tree) string {
	return cmp.Or(inputs.Text(j.nameKey()), j.defaultName())
}

func (j *Job) initialName() string { return j.nameIn(j.Request.Inputs) }

// applyAutonaming follows the stack's pulumi:autonaming config for a new guest that declares no name.
func (k *Kind) applyAutonaming(v *lifecycle.Validation) {
	input, options := k.nameKey(), v.Autonaming()
	switch {
	case v.Inputs.Has(input):
	case options.Disabled:
		v.Fail(input, "is required, because the stack's pulumi:autonaming config is disabled")
	case options.Enforced && dnsName(options.Name) != options.Name:
		v.Fail(input, "pulumi:autonaming enforces %q, which is no DNS name; declare one, or change the pattern", options.Name)
	case options.Name != "":
		v.SetAutoName(options.Name)
	}
}
