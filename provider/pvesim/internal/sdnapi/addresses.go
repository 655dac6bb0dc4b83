package sdnapi

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

func addressRoutes(r *api.Router) {
	const path = root + "/vnets/{vnet}/ips"
	allow := api.Needs("/sdn/zones/{zone}/{vnet}", "SDN.Allocate")
	lease := params.Schema{
		"zone": shortName.Required(), "vnet": shortName.Required(), "ip": ipAddress.Required(), "mac": params.Format(params.MAC),
	}
	r.Add("POST "+path, api.Route{Params: lease, Allow: allow, Handle: inSubnet(reserve)})
	r.Add("PUT "+path, api.Route{
		Params: lease.With(params.Schema{"vmid": params.Int().Check(params.VMID)}), Allow: allow, Handle: inSubnet(moveReservation),
	})
	r.Add("DELETE "+path, api.Route{Params: lease, Allow: allow, Handle: inSubnet(dropReservation)})
	r.Add("GET "+root+"/ipams/{ipam}/status", api.Route{Params: params.Schema{"ipam": name}, Handle: listAddresses})
}

// inSubnet finds the address's subnet among the running ones.
func inSubnet(write func(addressBook, subnetID, params.Values) error) api.Handler {
	return func(r *api.Request) (any, error) {
		for _, id := range idsWith(r.Cluster.SDN.Running.Subnets, "vnet", r.Params["vnet"]) {
			subnet := parseSubnet(id)
			if !subnet.prefix().Contains(parseIP(r.Params["ip"])) {
				continue
			}
			if !usesBuiltInIpam(r.Cluster, r.Params["vnet"]) {
				return nil, nil
			}
			return nil, write(stateOf(r.Cluster).addresses, subnet, r.Params)
		}
		return nil, diedAt("Network/SDN/Subnets", 115, "can't find any subnet for ip %s", r.Params["ip"])
	}
}

func reserve(book addressBook, subnet subnetID, request params.Values) error {
	lease := maps.Clone(request)
	maps.DeleteFunc(lease, func(key, _ string) bool { return key != "mac" && key != "vmid" })
	return book.add(subnet, parseIP(request["ip"]), lease)
}

func moveReservation(book addressBook, subnet subnetID, request params.Values) error {
	old, taken := book.addressOf(subnet.zone, request["mac"], subnet.prefix().Addr().Is4())
	if taken == nil {
		return diedAt("Network/SDN/Subnets", 115, "can't find any subnet for ip ")
	}
	lease := taken[old]
	delete(taken, old)
	err := reserve(book, subnet, request)
	if err != nil {
		taken[old] = lease
	}
	return err
}

func dropReservation(book addressBook, subnet subnetID, request params.Values) error {
	taken, address := book[subnet.zone][subnet.cidr()], parseIP(request["ip"])
	if taken[address] == nil {
		return core.Errorf("IP '%s' does not exist in IPAM DB\n\n", address)
	}
	delete(taken, address)
	return nil
}

// listAddresses shows only running zones that have DHCP.
func listAddresses(r *api.Request) (any, error) {
	if r.Params["ipam"] != builtInIpam {
		return nil, core.Errorf("Currently only PVE IPAM is supported!")
	}
	running, list := r.Cluster.SDN.Running, []sections.Entry{}
	numbers := params.Schema{"gateway": flag, "vmid": params.Int()}
	for _, id := range idsOf(running.Subnets) {
		subnet, vnet := parseSubnet(id), running.Subnets[id]["vnet"]
		zone := running.Zones[subnet.zone]
		if zone["ipam"] != builtInIpam || !zone.Has("dhcp") || !canSee(r, vnetPath(subnet.zone, vnet)) {
			continue
		}
		taken := stateOf(r.Cluster).addresses[subnet.zone][subnet.cidr()]
		for _, address := range slices.SortedFunc(maps.Keys(taken), netip.Addr.Compare) {
			entry := sections.Entry{"zone": subnet.zone, "vnet": vnet, "subnet": subnet.cidr(), "ip": address.String()}
			list = append(list, sections.Describe(taken[address], numbers, entry))
		}
	}
	return list, nil
}

var (
	nicKey  = regexp.MustCompile(`^net\d+$`)
	macText = regexp.MustCompile(`(?i)[0-9a-f]{2}(?::[0-9a-f]{2}){5}`)
)

type nic struct{ slot, bridge, mac string }

func nicsOf(g *core.Guest) (nics []nic) {
	for key, value := range g.Config {
		if nicKey.MatchString(key) {
			nics = append(nics, nic{key, params.Split(value, "")["bridge"], macText.FindString(value)})
		}
	}
	slices.SortFunc(nics, func(a, b nic) int { return cmp.Compare(a.slot, b.slot) })
	return nics
}

// updateAddresses takes back the addresses of NICs that a guest no longer has, and gives one to each NIC in a zone with DHCP.
func updateAddresses(c *core.Cluster, g *core.Guest) (err error) {
	book := stateOf(c).addresses
	if len(book) == 0 {
		return nil
	}
	nics := nicsOf(g)
	for id, subnet := range c.SDN.Running.Subnets {
		parts := parseSubnet(id)
		maps.DeleteFunc(book[parts.zone][parts.cidr()], func(_ netip.Addr, lease params.Values) bool {
			inUse := slices.ContainsFunc(nics, func(n nic) bool { return n.mac == lease["mac"] && n.bridge == subnet["vnet"] })
			return lease["vmid"] == g.ID() && !inUse
		})
	}
	for _, n := range nics {
		if usesBuiltInIpam(c, n.bridge) && zoneOf(c.SDN.Staged, n.bridge).Has("dhcp") {
			err = cmp.Or(err, giveAddress(c, g, n, 4), giveAddress(c, g, n, 6))
		}
	}
	return err
}

func giveAddress(c *core.Cluster, g *core.Guest, n nic, family int) error {
	book, zone := stateOf(c).addresses, c.SDN.Staged.Vnets[n.bridge]["zone"]
	if address, _ := book.addressOf(zone, n.mac, family == 4); address.IsValid() {
		return nil
	}
	lease := params.Values{"mac": n.mac, "vmid": g.ID()}
	if hostname := cmp.Or(g.Config["name"], g.Config["hostname"]); hostname != "" {
		lease["hostname"] = hostname
	}
	var err error
	for _, id := range idsWith(c.SDN.Running.Subnets, "vnet", n.bridge) {
		subnet := parseSubnet(id)
		if subnet.prefix().Addr().Is4() != (family == 4) {
			continue
		}
		if book.allocate(subnet, rangesOf(c.SDN.Running.Subnets[id]), lease) {
			return nil
		}
		err = diedAt("Network/SDN/Vnets", 154, "can't find any free ip in zone %s for IPv%d", zone, family)
	}
	return err
}
