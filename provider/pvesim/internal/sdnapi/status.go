package sdnapi

import (
	"cmp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/networkapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemu"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

func statusRoutes(r *api.Router) {
	const path = "/nodes/{node}/sdn/zones"
	zone, audit := params.Schema{"zone": shortName}, api.Needs("/sdn/zones/{zone}", "SDN.Audit")
	r.Add("GET "+path, api.Route{Handle: listZoneStatus})
	r.Add("GET "+path+"/{zone}/content", api.Route{Params: zone, Allow: audit, Handle: listVnetStatus})
	if r.Version.AtLeast(9, 1) {
		r.Add("GET "+path+"/{zone}/bridges", api.Route{Allow: audit, Handle: listBridges})
	}
}

// outdated says why everything on the node is pending, or is empty.
func (n *Node) outdated(c *core.Cluster) string {
	switch n.version {
	case stateOf(c).version:
		return ""
	case 0:
		return "local sdn network configuration is not yet generated, please reload"
	}
	return "local sdn network configuration is too old, please reload"
}

// vnetStatus checks that a vnet is up only in VLAN and QinQ zones. In the others it is available once its
// interface has been written, even if the reload then failed.
func vnetStatus(c *core.Cluster, node *core.Node, vnet string) (status, message string) {
	n, bridge := NodeOf(c, node.Name), zoneOf(c.SDN.Running, vnet)["bridge"]
	_, generated := n.generated[vnet]
	_, up := node.Vnets[vnet]
	switch {
	case n.outdated(c) != "":
		return "pending", n.outdated(c)
	case bridge != "" && !c.BridgeUp(node.Name, bridge):
		return "error", "missing " + bridge
	case !generated:
		return "error", cmp.Or(n.failed[vnet], "vnet is not generated. Please check the 'reload network' task log.")
	case bridge != "" && !up:
		return "error", "error " + vnet
	}
	return "available", ""
}

// zoneStatus has the status of each running zone that covers the node.
func zoneStatus(c *core.Cluster, node *core.Node) map[string]string {
	statuses, usual := map[string]string{}, "available"
	if NodeOf(c, node.Name).outdated(c) != "" {
		usual = "pending"
	}
	for id, zone := range c.SDN.Running.Zones {
		if core.ZoneCovers(zone, node.Name) {
			statuses[id] = usual
		}
	}
	for id, vnet := range c.SDN.Running.Vnets {
		if status, _ := vnetStatus(c, node, id); status == "error" && statuses[vnet["zone"]] != "" {
			statuses[vnet["zone"]] = status
		}
	}
	return statuses
}

func listZoneStatus(r *api.Request) (any, error) {
	statuses, list := zoneStatus(r.Cluster, r.Node), []sections.Entry{}
	for _, id := range idsOf(r.Cluster.SDN.Running.Zones) {
		if statuses[id] != "" {
			list = append(list, sections.Entry{"zone": id, "status": statuses[id]})
		}
	}
	return list, nil
}

func listVnetStatus(r *api.Request) (any, error) {
	running, list := r.Cluster.SDN.Running, []sections.Entry{}
	if !core.ZoneCovers(running.Zones[r.Params["zone"]], r.Node.Name) {
		return list, nil
	}
	for _, id := range idsWith(running.Vnets, "zone", r.Params["zone"]) {
		status, message := vnetStatus(r.Cluster, r.Node, id)
		entry := sections.Entry{"vnet": id, "status": status, "statusmsg": nil}
		if message != "" {
			entry["statusmsg"] = message
		}
		list = append(list, entry)
	}
	return list, nil
}

// listBridges shows a zone's bridges with the guests' ports, but not their uplinks or VLANs.
func listBridges(r *api.Request) (any, error) {
	zone, list := r.Params["zone"], []sections.Entry{}
	add := func(bridge string, vlanAware bool) {
		if canSee(r, vnetPath(zone, bridge)) {
			list = append(list, sections.Entry{"name": bridge, "vlan_filtering": params.Flag(vlanAware), "ports": portsOf(r, bridge)})
		}
	}
	if zone == core.LocalZone {
		host := networkapi.HostOf(r.Cluster, r.Node.Name)
		file := host.Parse(host.Installed())
		for _, bridge := range slices.DeleteFunc(file.Names(), func(name string) bool { return file.Interfaces[name].Type() != "bridge" }) {
			add(bridge, file.Interfaces[bridge].On("bridge_vlan_aware"))
		}
		return list, nil
	}
	if r.Cluster.SDN.Running.Zones[zone] == nil {
		return nil, core.BadParam("zone", "zone does not exist")
	}
	for _, vnet := range idsWith(r.Cluster.SDN.Running.Vnets, "zone", zone) {
		add(vnet, r.Node.Vnets[vnet].VlanAware)
	}
	return list, nil
}

func portsOf(r *api.Request, bridge string) []sections.Entry {
	ports := []sections.Entry{}
	for _, g := range r.Cluster.SortedGuests() {
		if !g.Running || g.Node != r.Node.Name {
			continue
		}
		for _, n := range nicsOf(g) {
			device := "veth"
			if g.Kind == core.QEMU {
				device = "tap"
				n.bridge, _ = qemu.Bridge(r.Cluster, g.VMID, n.slot)
			}
			if n.bridge == bridge {
				port := device + g.ID() + "i" + strings.TrimPrefix(n.slot, "net")
				ports = append(ports, sections.Entry{"name": port, "vmid": g.ID(), "index": n.slot})
			}
		}
	}
	return ports
}
