package firewallapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// requireVnet checks that the request's vnet has been applied, and that the caller may read or change it.
func requireVnet(r *api.Request, writes bool) error {
	vnet := r.Params["vnet"]
	zone, applied := r.Cluster.SDN.Running.VnetZone(vnet)
	if !applied {
		return core.Errorf("invalid vnet specified at /usr/share/perl5/PVE/API2/Firewall/Helpers.pm line 54.")
	}
	if writes {
		return r.Require(vnetPath(zone, vnet), "SDN.Allocate")
	}
	return r.RequireAny(vnetPath(zone, vnet), "SDN.Audit", "SDN.Allocate")
}

func vnetPath(zone, vnet string) string { return "/sdn/zones/" + zone + "/" + vnet }

// sdnSets are the IP sets that each applied vnet brings, named <vnet>-<kind>.
type sdnSets struct {
	config core.SDNConfig
	// caller, if set, limits them to the vnets that it may see.
	caller *core.Proc
}

var sdnSetKinds = []string{"all", "dhcp", "gateway", "no-gateway"}

func (s sdnSets) has(vnet string) bool {
	zone, applied := s.config.VnetZone(vnet)
	return applied && (s.caller == nil || s.caller.Can(vnetPath(zone, vnet), "SDN.Audit", "SDN.Allocate"))
}

func (s sdnSets) list() (names []string) {
	for _, vnet := range slices.Sorted(maps.Keys(s.config.Vnets)) {
		if !s.has(vnet) {
			continue
		}
		for _, kind := range sdnSetKinds {
			names = append(names, vnet+"-"+kind)
		}
	}
	return names
}

func (s sdnSets) entries(name string) (entries []params.Values, exists bool) {
	vnet, kind, _ := strings.Cut(name, "-")
	if !s.has(vnet) || !slices.Contains(sdnSetKinds, kind) {
		return nil, false
	}
	for id, subnet := range s.config.Subnets {
		if subnet["vnet"] == vnet {
			entries = append(entries, subnetEntries(id, subnet, kind)...)
		}
	}
	return entries, true
}

// subnetEntries takes the network from the subnet's id, which is <zone>-<address>-<length>.
func subnetEntries(id string, subnet params.Values, kind string) (entries []params.Values) {
	_, network, _ := strings.Cut(id, "-")
	if kind == "all" || kind == "no-gateway" {
		entries = append(entries, params.Values{"cidr": strings.Replace(network, "-", "/", 1)})
	}
	if subnet.Has("gateway") && kind == "gateway" {
		entries = append(entries, params.Values{"cidr": subnet["gateway"]})
	}
	if subnet.Has("gateway") && kind == "no-gateway" {
		entries = append(entries, params.Values{"cidr": subnet["gateway"], "nomatch": "1"})
	}
	if kind == "dhcp" {
		for _, text := range subnet.Array("dhcp-range") {
			ends := params.Split(text, "")
			entries = append(entries, params.Values{"cidr": ends["start-address"] + "-" + ends["end-address"]})
		}
	}
	return entries
}
