package sdnapi

import (
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

func vnets(version core.Version) collection {
	return collection{
		noun: "vnet", path: root + "/vnets", idSpec: shortName, onlyType: "vnet",
		types: map[string]params.Schema{"vnet": {
			"zone": text.Required(), "tag": vxlanID(version), "vlanaware": flag, "isolate-ports": flag,
			"alias": text.Pattern(`[()-_.\w\s\pL]*`).MaxLen(256),
		}},
		createParams: params.Schema{"type": params.Enum("vnet"), "zone": text.Required()},
		staged:       func(config core.SDNConfig) sections.File { return config.Vnets },
		mayCreate:    api.Needs("/sdn/zones/{zone}", "SDN.Allocate"),
		check: func(r *api.Request, action string) error {
			if action == "index" || action == "create" {
				return nil
			}
			return checkVnetAccess(r, action)
		},
		listed:  func(r *api.Request, id string, vnet params.Values) bool { return canSee(r, vnetPath(vnet["zone"], id)) },
		prepare: prepareVnet,
		release: func(r *api.Request, id string) error {
			if len(idsWith(r.Cluster.SDN.Staged.Subnets, "vnet", id)) > 0 {
				return core.BadParam("vnet", "Can't delete vnet if subnets exists")
			}
			return nil
		},
	}
}

func vnetPath(zone, vnet string) string { return "/sdn/zones/" + zone + "/" + vnet }

// checkVnetAccess goes by the staged vnet, so one whose deletion is staged cannot be read in any view.
func checkVnetAccess(r *api.Request, action string) error {
	vnet := r.Params["vnet"]
	zone, exists := r.Cluster.SDN.Staged.VnetZone(vnet)
	switch {
	case !exists:
		return core.Errorf("sdn vnet '%s' does not exist", vnet)
	case action == "index" || action == "read":
		return r.RequireAny(vnetPath(zone, vnet), "SDN.Audit", "SDN.Allocate")
	}
	return r.Require(vnetPath(zone, vnet), "SDN.Allocate")
}

func prepareVnet(r *api.Request, id string, vnet, old params.Values) error {
	config := r.Cluster.SDN.Staged
	hasSubnets := len(idsWith(config.Subnets, "vnet", id)) > 0
	if hasSubnets && vnet["zone"] != old["zone"] {
		return core.BadParam("zone", "can't change zone if subnets exist")
	}
	if config.Zones[vnet["zone"]] == nil {
		line := 402
		if old == nil {
			line = 326
		}
		return diedAt("API2/Network/SDN/Vnets", line, "cannot lookup undefined type!")
	}
	if err := checkTag(config, id, vnet); err != nil {
		return err
	}
	if hasSubnets && vnet.Bool("vlanaware") {
		return core.BadParam("vlanaware", "vlanaware vnet is not compatible with subnets")
	}
	return nil
}

func isOverlay(zone params.Values) bool { return zone["type"] == "vxlan" || zone["type"] == "evpn" }

// checkTag applies the rules of the zone's type. A VLAN tag is unique in its zone, and a VXLAN tag in the cluster.
func checkTag(config core.SDNConfig, id string, vnet params.Values) error {
	zone, tag := config.Zones[vnet["zone"]], vnet["tag"]
	rivals := slices.DeleteFunc(idsWith(config.Vnets, "tag", tag), func(other string) bool {
		otherZone := config.Vnets[other]["zone"]
		return other == id || otherZone != vnet["zone"] && (!isOverlay(zone) || !isOverlay(config.Zones[otherZone]))
	})
	switch zone["type"] {
	case "simple":
		if tag != "" {
			return core.BadParam("tag", "vlan tag is not allowed on simple zone")
		}
	case "vlan":
		return checkVlanTag(vnet, rivals)
	case "qinq":
		return checkInnerTag(vnet, rivals)
	case "vxlan", "evpn":
		return checkVxlanTag(config, vnet, rivals)
	}
	return nil
}

const maxVlanTag = 4096

func checkVlanTag(vnet params.Values, rivals []string) error {
	switch {
	case !vnet.Has("tag"):
		return core.BadParam("tag", "missing vlan tag")
	case vnet.Int("tag") > maxVlanTag:
		return core.BadParam("tag", "vlan tag max value is 4096")
	case len(rivals) > 0:
		return core.BadParam("tag", "tag %s already exist in vnet %s", vnet["tag"], rivals[0])
	}
	return nil
}

func checkInnerTag(vnet params.Values, rivals []string) error {
	switch {
	case vnet.Int("tag") > maxVlanTag:
		return core.BadParam("tag", "VLAN tag maximal value is 4096")
	case len(rivals) == 0:
		return nil
	case vnet.Has("tag"):
		return core.BadParam("tag", "tag %s already exist in zone %s vnet %s", vnet["tag"], vnet["zone"], rivals[0])
	}
	return core.BadParam("tag", "tag-less vnet already exists in zone %s vnet %s", vnet["zone"], rivals[0])
}

func checkVxlanTag(config core.SDNConfig, vnet params.Values, rivals []string) error {
	switch {
	case !vnet.Has("tag"):
		return core.BadParam("tag", "missing vxlan tag")
	case vnet.Int("tag") > 1<<24:
		return core.BadParam("tag", "vxlan tag max value is 16777216")
	case vnet.Bool("vlanaware") && config.Zones[vnet["zone"]]["type"] == "evpn":
		return core.BadParam("vlan-aware", "vlan-aware option can't be enabled with evpn")
	case len(rivals) > 0:
		return core.BadParam("tag", "vxlan tag %s already exist in vnet %s in zone %s ", vnet["tag"], rivals[0], config.Vnets[rivals[0]]["zone"])
	}
	return nil
}
