package sdnapi

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

const peersOrFabric = "must have exactly one of peers / fabric defined"

// underlay says how VXLAN finds its peers. Before fabrics, they had to be listed.
func underlay(version core.Version) params.Schema {
	peers := params.ListOf(params.IP)
	if !version.AtLeast(9, 0) {
		return params.Schema{"peers": peers.Required()}
	}
	return params.Schema{"peers": peers, "fabric": fabricID}
}

// vxlanID has a range only from version 9 on.
func vxlanID(version core.Version) params.Spec {
	if !version.AtLeast(9, 0) {
		return params.Int()
	}
	return params.Int().Range(1, 1<<24-1)
}

func zones(version core.Version) collection {
	nodes, port := params.ListOf(params.NodeName), params.Int().Range(1, 65536)
	common := params.Schema{"nodes": nodes, "dns": text, "reversedns": text, "dnszone": params.Format(params.DNSName), "ipam": text}
	linux := common.With(params.Schema{"mtu": params.Int()})
	vlan := linux.With(params.Schema{"bridge": text.Required(), "bridge-disable-mac-learning": flag})
	ownZone := api.Needs("/sdn/zones/{zone}", "SDN.Allocate")
	return collection{
		noun: "zone", path: root + "/zones", idSpec: shortName,
		types: map[string]params.Schema{
			"simple": linux.With(params.Schema{"dhcp": params.Enum("dnsmasq")}),
			"vlan":   vlan,
			"qinq":   vlan.With(params.Schema{"tag": params.Int().Min(0).Required(), "vlan-protocol": params.Enum("802.1q", "802.1ad")}),
			"vxlan":  linux.With(underlay(version), params.Schema{"vxlan-port": port}),
			"evpn": linux.With(params.Schema{
				"controller": text.Required(), "vrf-vxlan": vxlanID(version).Required(), "vxlan-port": port,
				"mac": params.Format(params.MAC), "rt-import": params.ListOf(checkRouteTarget),
				"exitnodes": nodes, "exitnodes-primary": nodeName, "exitnodes-local-routing": flag,
				"advertise-subnets": flag, "disable-arp-nd-suppression": flag, "bridge-disable-mac-learning": flag,
			}),
			"faucet": common.With(params.Schema{"dp-id": params.Int().Required(), "controller": text.Required()}),
		},
		staged:    func(config core.SDNConfig) sections.File { return config.Zones },
		mayCreate: api.Needs("/sdn/zones", "SDN.Allocate"), mayRead: ownZone, mayChange: ownZone,
		listed:  func(r *api.Request, id string, _ params.Values) bool { return canSee(r, "/sdn/zones/"+id) },
		prepare: prepareZone,
		release: func(r *api.Request, id string) error {
			if users := idsWith(r.Cluster.SDN.Staged.Vnets, "zone", id); len(users) > 0 {
				return diedAt("Network/SDN/Zones/Plugin", 149, "zone %s is used by vnet %s", id, users[0])
			}
			return nil
		},
	}
}

func checkRouteTarget(target string) error {
	asn, id, _ := strings.Cut(target, ":")
	for _, number := range []string{asn, id} {
		if _, err := strconv.ParseUint(number, 10, 32); err != nil {
			return errors.New("value does not look like a valid bgp route-target")
		}
	}
	return nil
}

func prepareZone(r *api.Request, id string, zone, old params.Values) error {
	config := r.Cluster.SDN.Staged
	for _, key := range []string{"nodes", "exitnodes"} {
		if zone.Has(key) {
			zone[key] = strings.Join(slices.Compact(slices.Sorted(slices.Values(zone.List(key)))), ",")
		}
	}
	hasSubnets := slices.ContainsFunc(idsOf(config.Subnets), func(subnet string) bool { return parseSubnet(subnet).zone == id })
	if old != nil && zone["ipam"] != old["ipam"] && hasSubnets {
		return core.BadParam("ipam", "can't change ipam if a subnet is already defined in this zone")
	}
	if err := checkServices(stateOf(r.Cluster), r.Params); err != nil {
		return err
	}
	switch {
	case zone["type"] == "vxlan" && zone.Has("peers") == zone.Has("fabric"):
		return core.BadParams(map[string]string{"peers": peersOrFabric, "fabric": peersOrFabric})
	case zone["type"] == "evpn":
		return prepareEvpnZone(config, id, zone)
	}
	return nil
}

// checkServices looks at the request alone, so dnszone needs dns beside it even if the zone has one.
func checkServices(s *state, request params.Values) error {
	for _, key := range []string{"dns", "reversedns"} {
		if server := request[key]; server != "" && s.dns[server] == nil {
			return core.BadParam(key, "%s don't exist", server)
		}
	}
	if request["dnszone"] != "" && request["dns"] == "" {
		return core.BadParam("dnszone", "missing dns server")
	}
	if ipam := request["ipam"]; ipam != "" && ipam != builtInIpam && s.ipams[ipam] == nil {
		return core.BadParam("ipam", "%s not existing", ipam)
	}
	return nil
}

func prepareEvpnZone(config core.SDNConfig, id string, zone params.Values) error {
	const source = "Network/SDN/Zones/EvpnPlugin"
	controller := config.Controllers[zone["controller"]]
	if controller == nil {
		return diedAt(source, 354, "controller %s don't exist", zone["controller"])
	}
	if controller["type"] != "evpn" {
		return diedAt(source, 357, "%s is not a evpn controller type", zone["controller"])
	}
	for _, other := range idsWith(config.Zones, "vrf-vxlan", zone["vrf-vxlan"]) {
		if other != id {
			return diedAt(source, 368, "vrf-vxlan %s is already declared in %s", zone["vrf-vxlan"], other)
		}
	}
	zone["mac"] = zone.Or("mac", core.RandomMAC(core.DefaultMACPrefix))
	return nil
}
