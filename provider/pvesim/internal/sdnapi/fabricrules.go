package sdnapi

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"strconv"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

var errOspfIPv6 = errors.New("IPv6 is currently not supported for protocol ospf")

// families pairs a node's address with the fabric's prefix that must hold it.
var families = []struct{ address, prefix, label string }{{"ip", "ip_prefix", "IPv4"}, {"ip6", "ip6_prefix", "IPv6"}}

func prefixOf(fabric params.Values, key string) netip.Prefix {
	prefix, _ := netip.ParsePrefix(fabric[key])
	return prefix
}

// parseArea reads an OSPF area, which is a number or the same 32 bits written as an address.
func parseArea(text string) (area uint32, ok bool) {
	if address := parseIP(text); address.Is4() {
		return binary.BigEndian.Uint32(address.AsSlice()), true
	}
	number, err := strconv.ParseUint(text, 10, 32)
	return uint32(number), err == nil
}

func checkFabrics(config core.SDNConfig) error {
	ids := idsOf(config.Fabrics)
	for i, id := range ids {
		if err := checkFabric(config.Fabrics[id]); err != nil {
			return err
		}
		for _, earlier := range ids[:i] {
			if err := checkApart(config.Fabrics[id], config.Fabrics[earlier]); err != nil {
				return err
			}
		}
	}
	return checkFabricNodes(config)
}

func checkFabric(fabric params.Values) error {
	isOspf := fabric["protocol"] == "ospf"
	_, hasArea := parseArea(fabric["area"])
	switch {
	case prefixOf(fabric, "ip_prefix").Addr().Is6(), prefixOf(fabric, "ip6_prefix").Addr().Is4():
		return errors.New("invalid IP address syntax")
	case isOspf && !fabric.Has("area"):
		return errors.New("missing field `area`")
	case isOspf && !hasArea:
		return fmt.Errorf("invalid OSPF area '%s'", fabric["area"])
	case !fabric.Has("ip_prefix") && (isOspf || !fabric.Has("ip6_prefix")):
		return fmt.Errorf("fabric '%s' does not have an IP prefix configured", fabric["id"])
	case isOspf && fabric.Has("ip6_prefix"):
		return errOspfIPv6
	}
	return nil
}

func checkApart(fabric, other params.Values) error {
	for _, family := range families {
		if key := family.prefix; prefixOf(fabric, key).Overlaps(prefixOf(other, key)) {
			return fmt.Errorf("IP prefix %s in fabric '%s' overlaps with %s prefix %s in fabric '%s'",
				fabric[key], fabric["id"], family.label, other[key], other["id"])
		}
	}
	area, hasArea := parseArea(fabric["area"])
	if otherArea, ok := parseArea(other["area"]); hasArea && ok && area == otherArea {
		return errors.New("duplicate OSPF area")
	}
	return nil
}

func checkFabricNodes(config core.SDNConfig) error {
	addresses, interfaces := map[netip.Addr]bool{}, map[[2]string]bool{}
	for _, id := range idsOf(config.FabricNodes) {
		node := config.FabricNodes[id]
		if err := checkFabricNode(config.Fabrics[node["fabric_id"]], node); err != nil {
			return err
		}
		for _, family := range families {
			address := parseIP(node[family.address])
			if address.IsValid() && addresses[address] {
				return fmt.Errorf("fabric %s contains nodes with duplicated IPs", node["fabric_id"])
			}
			addresses[address] = true
		}
		for _, item := range node.Array("interfaces") {
			key := [2]string{node["node_id"], params.Split(item, "")["name"]}
			if item != "" && interfaces[key] {
				return errors.New("interface is already in use by another fabric")
			}
			interfaces[key] = true
		}
	}
	return nil
}

func checkFabricNode(fabric, node params.Values) error {
	id := fabricNodeID(fabric["id"], node["node_id"])
	if !node.Has("ip") && !node.Has("ip6") {
		return fmt.Errorf("node '%s' does not have an IP configured", id)
	}
	for _, family := range families {
		address, prefix := node[family.address], fabric[family.prefix]
		switch {
		case address != "" && prefix == "":
			return fmt.Errorf("fabric '%s' does not have an IP prefix configured for the node IP %s", fabric["id"], address)
		case address == "" && prefix != "":
			return fmt.Errorf("node '%s' does not have an IP configured for this fabric prefix %s", id, prefix)
		case address != "" && !prefixOf(fabric, family.prefix).Contains(parseIP(address)):
			return fmt.Errorf("node IP %s is outside the IP prefix %s of the fabric", address, prefix)
		}
	}
	return nil
}
