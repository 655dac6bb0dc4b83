package sdnapi

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

// subnetID is a subnet's id taken apart. The network is as it was typed, host bits included.
type subnetID struct{ zone, network, mask string }

func parseSubnet(id string) (parts subnetID) {
	parts.zone, id, _ = strings.Cut(id, "-")
	parts.network, parts.mask, _ = strings.Cut(id, "-")
	return parts
}

func (s subnetID) cidr() string { return s.network + "/" + s.mask }

func (s subnetID) prefix() netip.Prefix {
	prefix, _ := netip.ParsePrefix(s.cidr())
	return prefix
}

// parseIP returns the zero address, which is in no subnet, for what is not one.
func parseIP(text string) netip.Addr {
	address, _ := netip.ParseAddr(text)
	return address
}

func checkCIDR(cidr string) error {
	if params.CIDRv4(cidr) != nil && params.CIDRv6(cidr) != nil {
		return errors.New("value does not look like a valid CIDR network")
	}
	return nil
}

func checkSubnetID(id string) error {
	if strings.Contains(id, "/") {
		return checkCIDR(id)
	}
	return checkCIDR(parseSubnet(id).cidr())
}

var rangeKeys = params.Schema{"start-address": text.Required(), "end-address": text.Required()}

// checkItems validates each property string of a repeated key.
func checkItems(request params.Values, key string, keys params.Schema) error {
	for i, item := range request.Array(key) {
		name := fmt.Sprintf("%s[%d]", key, i)
		if problem := params.Props(keys).Problem(name, item); problem != "" {
			return core.BadParam(name, "%s", problem)
		}
	}
	return nil
}

func subnets() collection {
	return collection{
		noun: "subnet", path: root + "/vnets/{vnet}/subnets", idSpec: params.Format(checkSubnetID), onlyType: "subnet",
		pathParams: params.Schema{"vnet": shortName.Required()},
		types: map[string]params.Schema{"subnet": {
			"vnet": text.Required(), "gateway": ipAddress, "snat": flag, "dnszoneprefix": params.Format(params.DNSName),
			"dhcp-range": params.Array(), "dhcp-dns-server": ipAddress,
		}},
		staged: func(config core.SDNConfig) sections.File { return config.Subnets },
		check: func(r *api.Request, action string) error {
			if err := checkItems(r.Params, "dhcp-range", rangeKeys); err != nil {
				return err
			}
			return checkVnetAccess(r, action)
		},
		listed: func(r *api.Request, _ string, subnet params.Values) bool { return subnet["vnet"] == r.Params["vnet"] },
		newID: func(r *api.Request) string {
			zone, _ := r.Cluster.SDN.Staged.VnetZone(r.Params["vnet"])
			return zone + "-" + strings.Replace(r.Params["subnet"], "/", "-", 1)
		},
		prepare: prepareSubnet, release: releaseSubnet, deletesMissing: true, describe: describeSubnet,
	}
}

func describeSubnet(id string, entry sections.Entry) {
	parts, ranges := parseSubnet(id), []params.Values{}
	items, _ := entry["dhcp-range"].([]string)
	for _, item := range items {
		ranges = append(ranges, params.Split(item, ""))
	}
	entry["id"], entry["zone"], entry["dhcp-range"] = id, parts.zone, ranges
	entry["cidr"], entry["network"], entry["mask"] = parts.cidr(), parts.network, parts.mask
}

func prepareSubnet(r *api.Request, id string, subnet, old params.Values) error {
	parts, gateway := parseSubnet(id), parseIP(subnet["gateway"])
	if err := checkCIDR(parts.cidr()); err != nil {
		return err
	}
	if r.Cluster.SDN.Staged.Vnets[subnet["vnet"]].Bool("vlanaware") {
		return core.BadParam("vnet", "you can't add a subnet on a vlanaware vnet")
	}
	pointToPoint := gateway.Is4() && parts.mask == "32"
	if subnet.Has("gateway") && !pointToPoint && !parts.prefix().Contains(gateway) {
		return core.BadParam("gateway", "%s is not in subnet %s", subnet["gateway"], parts.cidr())
	}
	if err := checkRanges(parts, rangesOf(subnet)); err != nil {
		return core.BadParam("dhcp-range", "%v", err)
	}
	if !usesBuiltInIpam(r.Cluster, subnet["vnet"]) {
		return nil
	}
	book := stateOf(r.Cluster).addresses
	if old == nil {
		book.addSubnet(parts)
	}
	if pointToPoint {
		return nil
	}
	return book.moveGateway(parts, parseIP(old["gateway"]), gateway)
}

type dhcpRange struct{ start, end string }

func rangesOf(subnet params.Values) (ranges []dhcpRange) {
	for _, item := range subnet.Array("dhcp-range") {
		bounds := params.Split(item, "")
		ranges = append(ranges, dhcpRange{bounds["start-address"], bounds["end-address"]})
	}
	return ranges
}

func checkRanges(subnet subnetID, ranges []dhcpRange) error {
	for i, r := range ranges {
		start, end := parseIP(r.start), parseIP(r.end)
		switch {
		case !start.IsValid():
			return fmt.Errorf("start-address is not a valid IP %s", r.start)
		case !end.IsValid():
			return fmt.Errorf("end-address is not a valid IP %s", r.end)
		case end.Less(start):
			return fmt.Errorf("start-address %s must be smaller than end-address %s", r.start, r.end)
		case !subnet.prefix().Contains(start):
			return fmt.Errorf("start-address %s is not in subnet %s", r.start, subnet.cidr())
		case !subnet.prefix().Contains(end):
			return fmt.Errorf("end-address %s is not in subnet %s", r.end, subnet.cidr())
		}
		for _, earlier := range ranges[:i] {
			if !end.Less(parseIP(earlier.start)) && !parseIP(earlier.end).Less(start) {
				return errors.New("dhcp ranges must not overlap")
			}
		}
	}
	return nil
}

// releaseSubnet is all that refuses to delete a missing subnet: in a zone without IPAM that succeeds.
func releaseSubnet(r *api.Request, id string) error {
	if !usesBuiltInIpam(r.Cluster, r.Params["vnet"]) {
		return nil
	}
	var parts subnetID
	if r.Cluster.SDN.Staged.Subnets[id] != nil {
		parts = parseSubnet(id)
	}
	return stateOf(r.Cluster).addresses.removeSubnet(parts)
}
