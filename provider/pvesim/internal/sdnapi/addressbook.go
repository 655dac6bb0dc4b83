package sdnapi

import (
	"net/netip"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// addressBook is the built-in IPAM, by zone and CIDR. Writes to it are immediate, and no rollback undoes them.
type addressBook map[string]map[string]leases

// leases holds a subnet's addresses, each with gateway=1 or any of mac, vmid and hostname.
type leases map[netip.Addr]params.Values

func usesBuiltInIpam(c *core.Cluster, vnet string) bool {
	ipam := zoneOf(c.SDN.Staged, vnet)["ipam"]
	return ipam == builtInIpam || stateOf(c).ipams[ipam]["type"] == builtInIpam
}

func zoneOf(config core.SDNConfig, vnet string) params.Values {
	return config.Zones[config.Vnets[vnet]["zone"]]
}

func (b addressBook) addSubnet(subnet subnetID) {
	if b[subnet.zone] == nil {
		b[subnet.zone] = map[string]leases{}
	}
	if b[subnet.zone][subnet.cidr()] == nil {
		b[subnet.zone][subnet.cidr()] = leases{}
	}
}

func (b addressBook) leasesOf(subnet subnetID) (leases, error) {
	if b[subnet.zone] == nil {
		return nil, core.Errorf("zone '%s' doesn't exist in IPAM DB", subnet.zone)
	}
	taken := b[subnet.zone][subnet.cidr()]
	if taken == nil {
		return nil, core.Errorf("subnet '%s' doesn't exist in IPAM DB", subnet.cidr())
	}
	return taken, nil
}

func (b addressBook) removeSubnet(subnet subnetID) error {
	taken, err := b.leasesOf(subnet)
	if err != nil {
		return err
	}
	for _, lease := range taken {
		if len(taken) > 1 || !lease.Has("gateway") {
			return core.Errorf("cannot delete subnet '%s', not empty", subnet.cidr())
		}
	}
	delete(b[subnet.zone], subnet.cidr())
	return nil
}

func (b addressBook) add(subnet subnetID, address netip.Addr, lease params.Values) error {
	taken, err := b.leasesOf(subnet)
	if err != nil {
		return err
	}
	if other := taken[address]; other != nil && (!lease.Has("gateway") || !other.Has("gateway")) {
		return core.Errorf("IP '%s' already exist", address)
	}
	taken[address] = lease
	return nil
}

// moveGateway takes the zero address for none.
func (b addressBook) moveGateway(subnet subnetID, from, to netip.Addr) error {
	if from == to {
		return nil
	}
	if to.IsValid() {
		if err := b.add(subnet, to, params.Values{"gateway": "1"}); err != nil {
			return err
		}
	}
	delete(b[subnet.zone][subnet.cidr()], from)
	return nil
}

// addressOf finds what a MAC has in a zone, among the IPv4 or the IPv6 addresses.
func (b addressBook) addressOf(zone, mac string, is4 bool) (netip.Addr, leases) {
	for _, taken := range b[zone] {
		for address, lease := range taken {
			if mac != "" && lease["mac"] == mac && address.Is4() == is4 {
				return address, taken
			}
		}
	}
	return netip.Addr{}, nil
}

// allocate gives out the first free address of the ranges, or of the whole subnet if there are none.
func (b addressBook) allocate(subnet subnetID, ranges []dhcpRange, lease params.Values) bool {
	taken, prefix := b[subnet.zone][subnet.cidr()], subnet.prefix().Masked()
	if len(ranges) == 0 {
		ranges = []dhcpRange{{start: prefix.Addr().Next().String()}}
	}
	for _, r := range ranges {
		for address := parseIP(r.start); taken != nil && prefix.Contains(address); address = address.Next() {
			if broadcast := address.Is4() && !prefix.Contains(address.Next()); taken[address] == nil && (r.end != "" || !broadcast) {
				taken[address] = lease
				return true
			}
			if address == parseIP(r.end) {
				break
			}
		}
	}
	return false
}
