// Package sdn manages zones, vnets, subnets, controllers and fabrics.
//
// Proxmox stages everybody's edits of these together, and an apply commits them all and reloads every node. So a resource
// reads only what is applied, and hands its write to a queue. The changes that arrive together make one transaction:
// lock, look for other people's staged edits, stage ours, apply, check each node, and take back what did not work.
package sdn

import (
	"fmt"
	"net/netip"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const root = "/cluster/sdn"

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{
		section.Register(&SimpleZone{}), section.Register(&VlanZone{}), section.Register(&QinqZone{}),
		section.Register(&VxlanZone{}), section.Register(&EvpnZone{}),
		section.Register(&Vnet{}), section.Register(&Subnet{}),
		section.Register(&EvpnController{}), section.Register(&BgpController{}),
		section.Register(&OpenFabric{}), section.Register(&OpenFabricNode{}),
		section.Register(&OspfFabric{}), section.Register(&OspfFabricNode{}),
	}
}

// Staging has the inputs that every SDN resource takes.
type Staging struct {
	ApplyStagedChanges *bool `pulumi:"applyStagedChanges,optional"`
	BreakLock          *bool `pulumi:"breakLock,optional"`
}

// Annotate describes the inputs.
func (s *Staging) Annotate(a infer.Annotator) {
	a.Describe(&s.ApplyStagedChanges, "Go ahead even if someone else has staged changes of the SDN or of a node's network, "+
		"which then go live too. By default that is an error.")
	a.Describe(&s.BreakLock, "On Proxmox VE 9, take the SDN's lock away from whoever has held it for 30 seconds, "+
		"such as a run that was killed. By default that is an error.")
}

// complete adds what all specs have in common.
func complete(spec section.Spec, s store) section.Spec {
	spec.Store, spec.Dialect, spec.File = s, dialect, "the SDN"
	spec.Needs = append(spec.Needs,
		section.Need{Privilege: "SDN.Allocate", On: "/sdn"},
		section.Need{Privilege: "SDN.Audit", On: "/sdn"},
		section.Need{Privilege: "Sys.Audit", On: "/nodes", When: "optional, to read each node's own reload task"},
	)
	return spec
}

var dialect = settings.Dialect{Codecs: map[string]settings.Codec{
	"sdnName": settings.NewPattern(`[a-zA-Z][a-zA-Z0-9]{1,7}`, "a valid name", "use 2 to 8 letters and digits, a letter first").Codec(),
	"controller": settings.NewPattern(`[a-zA-Z][\w-]{0,62}[a-zA-Z0-9]`, "a controller's name",
		"use 2 to 64 letters, digits, - and _, with a letter first and a letter or digit last").Codec(),
	"fabric": settings.NewPattern(`[a-zA-Z0-9][a-zA-Z0-9-]{0,6}[a-zA-Z0-9]`, "a fabric's name",
		"use 2 to 8 letters, digits and inner hyphens").Codec(),
	"interface":   settings.NewPattern(`[a-zA-Z][\w.:-]{1,20}`, "an interface's name", "write one such as vmbr0 or eno2").Codec(),
	"routeTarget": settings.NewPattern(`\d+:\d+`, "a route target", "write one such as 65000:100").Codec(),
	"dhcp":        {Encode: settings.Switch("dnsmasq", "").Encode, Decode: func(stored string) any { return stored != "" }, Absent: false},
	"address":     settings.Text(address),
	"network":     settings.Text(prefixOf(func(netip.Addr) bool { return true }, "198.51.100.0/24")),
	"network4":    settings.Text(prefixOf(netip.Addr.Is4, "198.51.100.0/24")),
	"network6":    settings.Text(prefixOf(netip.Addr.Is6, "2001:db8::/64")),
}}

func address(text string) (string, error) {
	parsed, err := netip.ParseAddr(text)
	if err != nil || parsed.Zone() != "" {
		return "", fmt.Errorf("%q is not an IP address; write one without a prefix length, such as 198.51.100.1", text)
	}
	return parsed.String(), nil
}

func prefixOf(inFamily func(netip.Addr) bool, example string) func(string) (string, error) {
	return func(text string) (string, error) {
		prefix, err := netip.ParsePrefix(text)
		switch {
		case err != nil || !inFamily(prefix.Addr()):
			return "", fmt.Errorf("%q is not accepted; write a network with its prefix length, such as %s", text, example)
		case prefix != prefix.Masked():
			return "", fmt.Errorf("%q is an address in a network; write the network, %s", text, prefix.Masked())
		}
		return prefix.String(), nil
	}
}

// requireOne fails unless one of two inputs is given. With exclusive, both may not be.
func requireOne(v *lifecycle.Validation, first, second string, exclusive bool) {
	given := func(input string) bool { return v.Inputs.Has(input) && !lifecycle.Equal(v.Inputs.Get(input), []any{}) }
	switch {
	case !given(first) && !given(second):
		v.Fail(first, "give either %s or %s", first, second)
	case exclusive && given(first) && given(second) && v.Inputs.Known(first) && v.Inputs.Known(second):
		v.Fail(second, "give either %s or %s, not both", first, second)
	}
}
