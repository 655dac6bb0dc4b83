package sdnapi

import (
	"math"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

const evpnController = "Network/SDN/Controllers/EvpnPlugin"

func controllers(version core.Version) collection {
	asn := params.Int().Range(0, math.MaxUint32).Required()
	isisNet := params.Matching(`(?i)[a-f0-9]{2}(?:\.[a-f0-9]{4}){3,9}\.[a-f0-9]{2}`, "value does not look like a valid isis net")
	onNode := params.Schema{"node": nodeName.Required(), "loopback": text}
	mayWrite := api.Needs("/sdn/controllers", "SDN.Allocate")
	return collection{
		noun: "controller", path: root + "/controllers", idSpec: text.Pattern(`[a-zA-Z][a-zA-Z0-9_-]*[a-zA-Z0-9]`).MaxLen(64),
		types: map[string]params.Schema{
			"evpn": underlay(version).With(params.Schema{"asn": asn}),
			"bgp": onNode.With(params.Schema{
				"asn": asn, "peers": params.ListOf(params.IP).Required(),
				"ebgp": flag, "ebgp-multihop": params.Int(), "bgp-multipath-as-path-relax": flag,
			}),
			"isis": onNode.With(params.Schema{
				"isis-domain": text.Required(), "isis-ifaces": params.ListOf(params.Iface).Required(),
				"isis-net": params.Format(isisNet).Required(),
			}),
			"faucet": {},
		},
		staged:    func(config core.SDNConfig) sections.File { return config.Controllers },
		mayCreate: mayWrite, mayChange: mayWrite, mayRead: api.Needs("/sdn/controllers/{controller}", "SDN.Allocate"),
		listed:  func(r *api.Request, id string, _ params.Values) bool { return canSee(r, "/sdn/controllers/"+id) },
		prepare: prepareController,
		release: func(r *api.Request, id string) error {
			if users := idsWith(r.Cluster.SDN.Staged.Zones, "controller", id); len(users) > 0 {
				return diedAt(evpnController, 476, "controller %s is used by %s", id, users[0])
			}
			return nil
		},
	}
}

func prepareController(r *api.Request, id string, controller, _ params.Values) error {
	file, kind := r.Cluster.SDN.Staged.Controllers, controller["type"]
	others := slices.DeleteFunc(idsWith(file, "type", kind), func(other string) bool { return other == id })
	// Proxmox means to allow one a node, but counts on the node that answers, and lets a second one through.
	local := slices.DeleteFunc(slices.Clone(others), func(other string) bool { return file[other]["node"] != r.Node.Name })
	switch {
	case kind == "evpn" && len(others) > 0:
		return diedAt(evpnController, 491, "only 1 global evpn controller can be defined")
	case kind == "evpn" && controller.Has("peers") == controller.Has("fabric"):
		return diedAt(evpnController, 498, peersOrFabric)
	case kind == "bgp" && len(local) > 1:
		return diedAt("Network/SDN/Controllers/BgpPlugin", 183, "only 1 bgp controller can be defined")
	case kind == "isis" && len(local) > 1:
		return diedAt("Network/SDN/Controllers/IsisPlugin", 123, "only 1 bgp or isis controller can be defined")
	}
	return nil
}
