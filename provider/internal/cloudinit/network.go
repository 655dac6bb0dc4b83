package cloudinit

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

func (n NIC) hasAddress() bool { return n.IPv4 != "" || n.IPv6 != "" }

// networkConfig is in version 1, like Proxmox's. With nothing to say it is empty, and the guest falls back to DHCP.
func (s Seed) networkConfig() (string, error) {
	nics := slices.SortedFunc(slices.Values(s.NICs), func(a, b NIC) int {
		return cmp.Or(len(a.Name)-len(b.Name), strings.Compare(a.Name, b.Name))
	})
	hasDNS := len(s.DNSServers)+len(s.SearchDomains) > 0
	if hasDNS && len(nics) > 0 && !slices.ContainsFunc(nics, NIC.hasAddress) {
		nics[0].IPv4 = "dhcp" // any network config turns off the guest's fallback to DHCP
	}
	var config []object
	for _, nic := range nics {
		if !nic.hasAddress() {
			continue
		}
		entry, err := s.device(nic)
		if err != nil {
			return "", fmt.Errorf("networks.%s: %w", nic.Name, err)
		}
		config = append(config, entry)
	}
	if len(config) == 0 {
		return "", nil
	}
	search := s.SearchDomains
	if len(search) == 0 {
		search = s.DefaultSearchDomains
	}
	if len(s.DNSServers)+len(search) > 0 {
		config = append(config, object{"type": "nameserver", "address": s.DNSServers, "search": search})
	}
	return render(object{"version": 1, "config": config}), nil
}

func (s Seed) device(nic NIC) (object, error) {
	mac, err := net.ParseMAC(nic.MAC)
	if err != nil {
		return nil, fmt.Errorf("cloud-init finds a device by its MAC address, and %q is none", nic.MAC)
	}
	subnet4, err4 := subnet(nic.IPv4, nic.Gateway4, false)
	subnet6, err6 := subnet(nic.IPv6, nic.Gateway6, true)
	// cloudbase-init takes every type but dhcp and dhcp6 for a static address. Windows uses SLAAC without being told.
	if s.Windows && nic.IPv4 == "dhcp" {
		subnet4["type"] = "dhcp"
	}
	if s.Windows && nic.IPv6 == "auto" {
		subnet6 = nil
	}
	subnets := slices.DeleteFunc([]object{subnet4, subnet6}, func(o object) bool { return o == nil })
	if err := errors.Join(err4, err6); err != nil {
		return nil, err
	}
	name := "eth" + strings.TrimPrefix(strings.TrimPrefix(nic.Name, "net"), "eth")
	return object{"type": "physical", "name": name, "mac_address": mac.String(), "subnets": subnets}, nil
}

func subnet(address, gateway string, isV6 bool) (object, error) {
	dhcp, static, family := "dhcp4", "static", "IPv4"
	if isV6 {
		dhcp, static, family = "dhcp6", "static6", "IPv6"
	}
	switch {
	case address == "":
		return nil, nil
	case address == "dhcp":
		return object{"type": dhcp}, nil
	case address == "auto" && isV6:
		return object{"type": "ipv6_slaac"}, nil
	}
	prefix, err := netip.ParsePrefix(address)
	if err != nil || prefix.Addr().Is6() != isV6 {
		return nil, fmt.Errorf(`%q is neither "dhcp" nor an %s address with a prefix length`, address, family)
	}
	settings := object{"type": static, "address": prefix.String()}
	if gateway != "" {
		router, err := netip.ParseAddr(gateway)
		if err != nil || router.Is6() != isV6 {
			return nil, fmt.Errorf("the gateway %q is not an %s address", gateway, family)
		}
		settings["gateway"] = router.String()
	}
	return settings, nil
}
