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
	"vm":                      {virtualMachine, guestID},
	"vm2":                     {virtualMachine, guestID},
	"cloned_vm":               {virtualMachine, guestID},
	"vm_qemu":                 {virtualMachine, guestID},
	"container":               {container, guestID},
	"lxc":                     {container, guestID},
	"lxc_guest":               {container, guestID},
	"file":                    {"File", fileID},
	"cloud_init_disk":         {"File", fileID},
	"download_file":           {"Download", fileID},
	"oci_image":               {"Download", fileID},
	"storage_iso":             {"Download", fileID},
	"network_linux_bridge":    {"Bridge", interfaceID},
	"network_linux_vlan":      {"Vlan", interfaceID},
	"network_linux_bond":      {"Bond", interfaceID},
	"sdn_subnet":              {"SdnSubnet", subnetID},
	"cluster_firewall":        clusterFirewall,
	"node_firewall":           nodeFirewall,
	"firewall_rules":          clusterFirewall,
	"firewall_ipset":          {"FirewallIpSet", plainID},
	"firewall_alias":          {"FirewallAlias", plainID},
	"acl":                     {"Acl", aclID},
	"hagroup":                 {"HaGroup", plainID},
	"harule":                  {"HaRule", plainID},
	"cluster_options":         {"ClusterOptions", clusterID},
	"node_config":             {"NodeOptions", nodeID},
	"dns":                     {"NodeDns", nodeID},
	"time":                    {"NodeTimeZone", nodeID},
	"certificate":             {"NodeCertificate", nodeID},
	"acme_certificate":        {"AcmeCertificate", nodeID},
	"acme_account":            {"AcmeAccount", func(a attributes) string { return cmp.Or(string(a.Name), "default") }},
	"acme_dns_plugin":         {"AcmeDnsPlugin", func(a attributes) string { return string(a.Plugin) }},
	"hardware_mapping_pci":    {"PciMapping", nameID},
	"hardware_mapping_usb":    {"UsbMapping", nameID},
	"hardware_mapping_dir":    {"DirectoryMapping", nameID},
	"ceph_pool":               {"CephPool", nameID},
	"node_disk_zfs":           {"ZfsPool", func(a attributes) string { return onNode(a, string(a.Name)) }},
	"apt_repository":          {"NodeAptRepository", repositoryID},
	"apt_standard_repository": {"NodeAptRepository", repositoryID},
}

// Each of these stands for two of bpg's resources: the options and the rules.
var (
	clusterFirewall = counterpart{"ClusterFirewall", clusterID}
	nodeFirewall    = counterpart{"NodeFirewall", nodeID}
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
	"realm_sync":      "it is one run of a sync, which a realm's sync input does",
}

var (
	guestIDForm = regexp.MustCompile(`^(?:[\w.-]+/(?:qemu|lxc)/)?([1-9]\d{2,8})$`)
	volumeForm  = regexp.MustCompile(`^[\w.-]+:(\w+)/[^/]+$`)
	// A part of an address: a module's name, or the key of its count or for_each.
	addressPart = regexp.MustCompile(`module\.([^.\[]+)(?:\[("(?:[^"\\]|\\.)*"|\d+)\])?`)
)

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
	owners, foreign := map[string]string{}, 0
	claim := func(i instance, r resource) {
		if owner := owners[r.kind+r.id]; owner != "" {
			found.skip(i.address(), "it is imported with "+owner+", as one "+r.kind)
			return
		}
		owners[r.kind+r.id] = i.address()
		found.resources = append(found.resources, r)
		found.noteSecrets(r.kind, r.id)
	}
	for _, i := range instances {
		if !i.isProxmox() {
			foreign++
			continue
		}
		if i.mode != "data" && !slices.Contains(aliases, i.alias()) {
			aliases = append(aliases, i.alias())
		}
		listed, why := i.resources()
		if why == "" && alias != "" && i.alias() != alias {
			why = "it uses the provider " + i.alias()
		}
		if why != "" {
			found.skip(i.address(), why)
			continue
		}
		for _, r := range listed {
			claim(i, r)
		}
		if i.tainted {
			found.note("%s is tainted, so it may be unfinished; it is imported as it is", i.address())
		}
	}
	if foreign > 0 {
		found.skip(fmt.Sprint(foreign, " of other providers"), "they are not on Proxmox")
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

func (i instance) shortType() string {
	return strings.TrimPrefix(strings.TrimPrefix(i.typeName, "proxmox_"), "virtual_environment_")
}

// resources returns what to import, or why there is nothing.
func (i instance) resources() (found []resource, why string) {
	switch {
	case i.mode == "data":
		return nil, "a data source manages nothing"
	case i.deposed:
		return nil, "it is a deposed object, which Terraform was about to destroy"
	case i.shortType() == "hosts" && len(i.inner()) == 0:
		return nil, "it has only the entries that come with a node"
	case i.shortType() == "hosts":
		return i.inner(), ""
	}
	own, why := i.resource()
	return append([]resource{own}, i.inner()...), why
}

func (i instance) resource() (r resource, why string) {
	short := i.shortType()
	c, known := counterpartOf(short)
	if short == "firewall_rules" && i.attributes.NodeName != "" {
		c = nodeFirewall
	}
	if kind := metricServers[i.attributes.Type]; short == "metrics_server" && kind != "" {
		c, known = counterpart{kind, nameID}, true
	}
	switch {
	case short == "apt_repository" && repositoryID(i.attributes) == "":
		return r, "only Proxmox's own repositories are managed by this provider"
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
