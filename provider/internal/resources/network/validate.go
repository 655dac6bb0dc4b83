package network

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const (
	maxNameLength  = 15 // Linux's limit; Proxmox takes 20, and then the reload fails
	minMTU, maxMTU = 1280, 65520
	minPrefix      = 8
)

var (
	interfaceName = regexp.MustCompile(`^[a-zA-Z]\w+(\.\d+)?$`)
	bondName      = regexp.MustCompile(`^bond\d+$`)
	documentation = netip.MustParsePrefix("2001:db8::/32")
)

func validateNode(v *lifecycle.Validation) {
	if err := settings.NodeName.Check(v.Inputs.Text("node")); err != nil && v.Inputs.Known("node") {
		v.Fail("node", "%v", err)
	}
}

// validator checks one declared interface.
type validator struct {
	*lifecycle.Validation
	declared
	// values holds the known inputs, under Proxmox's keys.
	values config
}

// validate takes namePath as the place to report a bad name, or "" if the name is not known yet.
func (d declared) validate(validation *lifecycle.Validation, namePath string) {
	d.table().Validate(validation, d.at...)
	v := validator{Validation: validation, declared: d, values: d.table().Encode(validation.Inputs.Sub(d.at...))}
	if namePath != "" {
		v.checkName(namePath)
	}
	v.checkAddress("4", keyIPv4, keyGateway4, "192.0.2.1")
	v.checkAddress("6", keyIPv6, keyGateway6, "fd00::1")
	if mtu, set := v.values[keyMTU]; set && (number(mtu) < minMTU || number(mtu) > maxMTU) {
		v.fail("mtu", "%s is out of range; use %d to %d", mtu, minMTU, maxMTU)
	}
	if strings.ContainsFunc(v.values[keyComment], func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		v.fail("comment", "a comment cannot hold control characters other than line breaks and tabs")
	}
	v.checkPorts()
	switch d.kind {
	case kindBridge:
		v.checkVlanFilter()
	case kindBond:
		v.checkBond()
	case kindVlan:
		v.checkVlan(namePath != "")
	}
}

func (v validator) fail(property, format string, args ...any) {
	v.Fail(v.at.Child(property).String(), format, args...)
}

func (v validator) has(property string) bool   { return v.Inputs.Has(v.at.Child(property)...) }
func (v validator) known(property string) bool { return v.Inputs.Known(v.at.Child(property)...) }

func (v validator) checkName(path string) {
	switch name := v.name; {
	case !interfaceName.MatchString(name) || name == "lo":
		v.Fail(path, "%q is no interface name; use a letter followed by letters, digits or _, as in vmbr1, bond0 or eno2.40", name)
	case len(name) > maxNameLength:
		v.Fail(path, "%q is too long; Linux allows %d characters", name, maxNameLength)
	case v.kind == kindBond && !bondName.MatchString(name):
		v.Fail(path, "%q is no bond name; Proxmox recognises a bond only as bond0, bond1 and so on", name)
	case v.kind != kindBond && bondName.MatchString(name):
		v.Fail(path, "%q is the name of a bond; choose another", name)
	case v.kind != kindVlan && strings.Contains(name, "."):
		v.Fail(path, "%q is the name of a VLAN; leave out the dot", name)
	}
}

func (v validator) checkAddress(version, addressKey, gatewayKey, example string) {
	addressProperty, gatewayProperty := "ipv"+version, "gateway"+version
	fits := func(a netip.Addr) bool { return a.IsValid() && a.Is4() == (version == "4") && a.Zone() == "" }
	text := v.values[addressKey]
	switch prefix, _ := netip.ParsePrefix(text); {
	case text == "":
	case text == "dhcp" || text == "auto":
		v.fail(addressProperty, "Proxmox's API cannot give a node's interface an automatic address; use a static one, such as %s/24", example)
	case !fits(prefix.Addr()) || prefix.Bits() < minPrefix:
		v.fail(addressProperty, "%q is no IPv%s address with a prefix length of %d or more, such as %s/24", text, version, minPrefix, example)
	case documentation.Contains(prefix.Addr()):
		v.fail(addressProperty, "Proxmox refuses addresses in the documentation range %s; use one such as %s/64", documentation, example)
	}
	gateway := v.values[gatewayKey]
	switch address, _ := netip.ParseAddr(gateway); {
	case gateway == "":
	case !fits(address):
		v.fail(gatewayProperty, "%q is no IPv%s address, such as %s", gateway, version, example)
	case text == "" && v.known(addressProperty):
		v.fail(gatewayProperty, "a gateway needs an address; set %s too", addressProperty)
	}
}

func (v validator) checkPorts() {
	ports := v.Inputs.Texts(v.at.Child("ports")...)
	for i, port := range ports {
		switch {
		case !interfaceName.MatchString(port):
			v.fail("ports", "%q is no interface name; list each port by itself, as in [eno2, eno3]", port)
		case port == v.name:
			v.fail("ports", "%s cannot be its own port", port)
		case slices.Contains(ports[:i], port):
			v.fail("ports", "%s is listed twice", port)
		}
	}
}

func (v validator) checkVlanFilter() {
	for _, item := range v.Inputs.Texts(v.at.Child("vlanIds")...) {
		if _, _, ok := parseRange(item); !ok {
			v.fail("vlanIds", "%q is no VLAN id or rising range from 2 to %d, such as 10 or 20-30", item, maxVlanID)
		}
	}
	if ids, set := v.values[keyVlanIDs]; set && ids == "" {
		v.fail("vlanIds", "list at least one VLAN, or leave it out to carry all")
	}
	if v.has("vlanIds") && v.known("vlanAware") && v.values[keyVlanAware] == "" {
		v.fail("vlanIds", "only a VLAN-aware bridge filters VLANs; set vlanAware to true")
	}
}

func (v validator) checkBond() {
	mode, modeKnown := v.values[keyMode]
	if v.known("ports") && len(v.values.ports()) == 0 {
		v.fail("ports", "a bond needs at least one port")
	}
	if v.has("hashPolicy") && modeKnown && mode != modeLACP && mode != modeXOR {
		v.fail("hashPolicy", "it applies only to the modes %s and %s", modeLACP, modeXOR)
	}
	if v.has("primary") && modeKnown && mode != modeActiveBackup {
		v.fail("primary", "it applies only to the mode %s", modeActiveBackup)
	}
	if primary, set := v.values[keyPrimary]; set && v.known("ports") && !slices.Contains(v.values.ports(), primary) {
		v.fail("primary", "%q is not one of the ports", primary)
	}
}

func (v validator) checkVlan(nameKnown bool) {
	implied := v.implied()
	for _, pair := range [][2]string{{"parent", keyParent}, {"vlanId", keyVlanID}} {
		property, key := pair[0], pair[1]
		switch value, set := v.values[key]; {
		case set && implied[key] != "" && value != implied[key]:
			v.fail(property, "the name %s implies %s; leave this out or change the name", v.name, implied[key])
		case nameKnown && !v.has(property) && implied[key] == "":
			v.fail(property, "this property is required, unless the name implies it, as eno2.40 does")
		}
	}
	for _, values := range []config{v.values, implied} {
		if id, set := values[keyVlanID]; set && (number(id) < 1 || number(id) > maxVlanID || id[0] == '0') {
			v.fail("vlanId", "%s is no VLAN id; use 1 to %d", id, maxVlanID)
		}
	}
	if parent, set := v.values[keyParent]; set && (!interfaceName.MatchString(parent) || parent == v.name) {
		v.fail("parent", "%q is not the name of another interface, such as eno2", parent)
	}
}
