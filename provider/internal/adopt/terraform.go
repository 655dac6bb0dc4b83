package adopt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// counterpart says what a Terraform resource type becomes.
type counterpart struct {
	kind string
	id   func(attributes) string // "" when the state does not say
}

// counterparts is keyed by type without "proxmox_" and bpg's optional "virtual_environment_".
var counterparts = map[string]counterpart{
	"vm":                   {virtualMachine, guestID},
	"vm2":                  {virtualMachine, guestID},
	"cloned_vm":            {virtualMachine, guestID},
	"vm_qemu":              {virtualMachine, guestID},
	"container":            {container, guestID},
	"lxc":                  {container, guestID},
	"lxc_guest":            {container, guestID},
	"file":                 {"File", fileID},
	"cloud_init_disk":      {"File", fileID},
	"download_file":        {"Download", fileID},
	"oci_image":            {"Download", fileID},
	"storage_iso":          {"Download", fileID},
	"network_linux_bridge": {"Bridge", interfaceID},
	"network_linux_vlan":   {"Vlan", interfaceID},
	"network_linux_bond":   {"Bond", interfaceID},
	"sdn_subnet":           {"SdnSubnet", subnetID},
	"cluster_firewall":     clusterFirewall,
	"node_firewall":        nodeFirewall,
	"firewall_rules":       clusterFirewall,
	"firewall_ipset":       {"FirewallIpSet", plainID},
	"firewall_alias":       {"FirewallAlias", plainID},
}

// Each of these stands for two of bpg's resources: the options and the rules.
var (
	clusterFirewall = counterpart{"ClusterFirewall", func(attributes) string { return "cluster" }}
	nodeFirewall    = counterpart{"NodeFirewall", func(a attributes) string { return string(a.NodeName) }}
)

// counterpartOf also knows the resources whose spec names a Terraform type.
func counterpartOf(terraformType string) (counterpart, bool) {
	for _, t := range sectionTypes() {
		if name := t.Spec().Terraform; name != "" && name == terraformType {
			return counterpart{t.Name(), plainID}, true
		}
	}
	c, known := counterparts[terraformType]
	return c, known
}

var sectionTypes = sync.OnceValue(func() []section.Type { return section.Types(resources.All()) })

// otherwise says what becomes of the types that are not imported as resources of their own.
var otherwise = map[string]string{
	"haresource":      "it comes with its guest, as the ha input",
	"pool_membership": "a guest's pool comes with the guest, as the pool input",
	"lxc_disk":        "it comes with its container, in mounts",
	"sdn_applier":     "each SDN resource applies its own changes",
	"user_token":      "a token's secret cannot be read back; make a new ApiToken",
	"acl":             "import it by hand as an Acl",
	"hagroup":         "import it by hand as an HaGroup",
	"harule":          "import it by hand as an HaRule",
}

var (
	guestIDForm = regexp.MustCompile(`^(?:[\w.-]+/(?:qemu|lxc)/)?([1-9]\d{2,8})$`)
	volumeForm  = regexp.MustCompile(`^[\w.-]+:(\w+)/[^/]+$`)
	// A part of an address: a module's name, or the key of its count or for_each.
	addressPart = regexp.MustCompile(`module\.([^.\[]+)(?:\[("(?:[^"\\]|\\.)*"|\d+)\])?`)
)

// guestID leaves the node out: the guest may have moved since the state was written.
func guestID(a attributes) string {
	if match := guestIDForm.FindStringSubmatch(string(a.ID)); match != nil {
		return match[1]
	}
	return ""
}

func fileID(a attributes) string {
	if node := cmp.Or(a.NodeName, a.PVENode); node != "" && volumeForm.MatchString(string(a.ID)) {
		return string(node + "/" + a.ID)
	}
	return ""
}

func interfaceID(a attributes) string {
	if node, name, found := strings.Cut(string(a.ID), ":"); found {
		return node + "/" + name
	}
	return ""
}

// subnetID reads Proxmox's name for a subnet, such as lab-192.0.2.0-24.
func subnetID(a attributes) string {
	if parts := strings.Split(string(a.ID), "-"); len(parts) == 3 && a.Vnet != "" {
		return string(a.Vnet) + "/" + parts[1] + "/" + parts[2]
	}
	return ""
}

// plainID drops the prefix that Telmate gives a pool's id.
func plainID(a attributes) string { return strings.TrimPrefix(string(a.ID), "pools/") }

func (p process) fromState(o options) (findings, error) {
	source, name := p.stdin, "standard input"
	if o.state != "-" {
		file, err := os.Open(o.state)
		if err != nil {
			return findings{}, err
		}
		defer file.Close()
		source, name = file, o.state
	}
	instances, err := readState(source)
	if err != nil {
		return findings{}, fmt.Errorf("cannot use %s: %w", name, err)
	}
	return convert(instances, o.provider)
}

func convert(instances []instance, alias string) (findings, error) {
	var found findings
	var aliases []string
	owners := map[string]string{}
	for _, i := range instances {
		if i.isProxmox() && i.mode != "data" && !slices.Contains(aliases, i.alias()) {
			aliases = append(aliases, i.alias())
		}
		r, why := i.resource()
		switch owner := owners[r.kind+r.id]; {
		case why != "":
			found.skip(i.address(), why)
		case alias != "" && i.alias() != alias:
			found.skip(i.address(), "it uses the provider "+i.alias())
		case owner != "":
			found.skip(i.address(), "it is imported with "+owner+", as one "+r.kind)
		default:
			owners[r.kind+r.id] = i.address()
			found.resources = append(found.resources, r)
			if i.tainted {
				found.note("%s is tainted, so it may be unfinished; it is imported as it is", i.address())
			}
		}
	}
	switch {
	case alias != "" && !slices.Contains(aliases, alias):
		return found, fmt.Errorf("no resource uses the provider %q; the state has: %s", alias, cmp.Or(strings.Join(aliases, ", "), "none"))
	case alias == "" && len(aliases) > 1:
		found.note("the state uses the providers %s. If they are different clusters, adopt each into its own stack with --provider, "+
			"or an id may name the wrong guest.", strings.Join(aliases, ", "))
	}
	return found, nil
}

func (i instance) isProxmox() bool { return strings.HasPrefix(i.typeName, "proxmox_") }

// resource returns what to import, or why there is nothing.
func (i instance) resource() (r resource, why string) {
	short := strings.TrimPrefix(strings.TrimPrefix(i.typeName, "proxmox_"), "virtual_environment_")
	c, known := counterpartOf(short)
	if short == "firewall_rules" && i.attributes.NodeName != "" {
		c = nodeFirewall
	}
	switch {
	case !i.isProxmox():
		return r, "it belongs to another provider"
	case i.mode == "data":
		return r, "a data source manages nothing"
	case i.deposed:
		return r, "it is a deposed object, which Terraform was about to destroy"
	case strings.HasPrefix(short, "firewall_") && i.attributes.VMID+i.attributes.ContainerID != "":
		return r, "it comes with its guest, in the firewall input"
	case !known:
		return r, cmp.Or(otherwise[short], "this provider has no resource for it")
	}
	r = resource{kind: c.kind, id: c.id(i.attributes), name: i.readableName(), qualifier: strings.ToLower(c.kind)}
	if c.kind == virtualMachine {
		r.qualifier = "vm"
	}
	if r.id == "" {
		return r, "the state holds no usable id for it"
	}
	volume := volumeForm.FindStringSubmatch(string(i.attributes.ID))
	isFile := volume != nil && (c.kind == "File" || c.kind == "Download")
	if isFile && !slices.Contains([]string{"iso", "vztmpl", "import", "snippets"}, volume[1]) {
		return r, "files of content type " + volume[1] + " are not managed by this provider"
	}
	return r, ""
}

// readableName turns module.k8s["prod"].proxmox_vm_qemu.worker[2] into k8s-prod-worker-2.
func (i instance) readableName() string {
	var parts []string
	for _, match := range addressPart.FindAllStringSubmatch(i.module, -1) {
		parts = append(parts, match[1], keyText(match[2]))
	}
	// By convention a module's main resource is called "this", which says nothing.
	if i.name != "this" || len(parts) == 0 {
		parts = append(parts, i.name)
	}
	return strings.Join(append(parts, keyText(string(i.key))), "-")
}

func keyText(key string) string {
	var text string
	if json.Unmarshal([]byte(key), &text) == nil {
		return text
	}
	return key
}
