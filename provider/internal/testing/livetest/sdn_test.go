package livetest

import (
	"net/http"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const sdnRoot = "/cluster/sdn"

// stagedSDN names what an apply would put live.
func (l *liveRun) stagedSDN() (names []string) {
	lists := []collection{zones, vnets, {path: sdnRoot + "/controllers", key: "controller"}}
	for _, vnet := range l.rows(vnets.path) {
		lists = append(lists, subnetsOf(vnet["vnet"]))
	}
	for _, c := range lists {
		var rows []pve.Values
		_, err := l.read(c.path, pve.Params{"pending": true}, &rows)
		assert.NoError(l, err)
		for _, row := range rows {
			if row["state"] != "" {
				names = append(names, row[c.key])
			}
		}
	}
	for _, node := range l.rows("/nodes") {
		if staged, _ := l.read(pve.Path("nodes", node["node"], "network"), nil, new([]pve.Values)); staged != "" {
			names = append(names, "the network of "+node["node"])
		}
	}
	return names
}

func subnetsOf(vnet string) collection {
	return collection{path: vnets.at(vnet) + "/subnets", key: "subnet"}
}

// testSDN makes a zone without an uplink on one node, and takes its addresses from a range for documentation.
func testSDN(l *liveRun) {
	l.needSwitch(l.sdn, "SDN", "the network of every node may be reloaded")
	l.needGuests("images")
	l.needPrivileges("/sdn", "SDN.Allocate", "SDN.Audit", "SDN.Use")
	if staged := l.stagedSDN(); len(staged) > 0 {
		l.Skipf("an apply would put staged changes live: %v", staged)
	}
	applied := func(c collection, id string) pve.Values {
		var rows []pve.Values
		_, err := l.read(c.path, pve.Params{"running": true}, &rows)
		require.NoError(l, err)
		require.Empty(l, l.stagedSDN())
		return find(rows, c.key, id)
	}

	l.usedSDN = true
	zone := l.create("SdnSimpleZone", "zone", props{"name": l.shortName("z"), "nodes": []any{l.node}, "ipam": "pve"})
	vnet := l.create("SdnVnet", "vnet", props{"name": l.shortName("v"), "zone": zone.ID, "alias": "Live (test)"})
	assert.Equal(l, "available", find(l.list(pve.Path("nodes", l.node, "sdn", "zones", zone.ID, "content")), "vnet", vnet.ID)["status"])
	subnet := l.create("SdnSubnet", "subnet", props{
		"vnet": vnet.ID, "cidr": "198.51.100.0/24", "gateway": "198.51.100.1",
		"dhcpRanges": []any{props{"start": "198.51.100.100", "end": "198.51.100.199"}},
	})
	subnetID := zone.ID + "-198.51.100.0-24"
	assert.Equal(l, "198.51.100.1", applied(subnetsOf(vnet.ID), subnetID)["gateway"])
	firewall := l.create("VnetFirewall", "firewall", props{
		"vnet": vnet.ID, "enabled": true, "forwardPolicy": "DROP", "rules": []any{accept("443", props{"direction": "forward"})},
	})
	firewallPath := vnets.at(vnet.ID) + "/firewall"
	assert.Equal(l, pve.Values{"enable": "1", "policy_forward": "DROP"}, l.firewallOptions(firewallPath))
	assert.Equal(l, []string{"forward"}, l.column(firewallPath+"/rules", "type"))

	zone.update("change the MTU", props{"mtu": 1400})
	assert.Equal(l, "1400", applied(zones, zone.ID)["mtu"])
	vnet.update("drop the alias", props{"alias": nil})
	assert.Empty(l, applied(vnets, vnet.ID)["alias"])
	subnet.update("move the gateway and drop the range", props{"gateway": "198.51.100.254", "dhcpRanges": nil})
	assert.Equal(l, "198.51.100.254", applied(subnetsOf(vnet.ID), subnetID)["gateway"])
	assert.Empty(l, applied(subnetsOf(vnet.ID), subnetID)["dhcp-range"])
	l.requireImportable(zone, vnet, subnet, firewall)

	vm := l.create("VirtualMachine", "vm", l.vm("vm", props{"started": l.runVMs, "networks": props{"net0": props{"bridge": vnet.ID}}}))
	firewall.destroy()
	assert.Empty(l, l.list(firewallPath+"/rules"))
	subnet.destroy()
	vnet.requireKept("used by the guests " + vm.ID)
	assert.NotNil(l, applied(vnets, vnet.ID))

	vm.destroyGuest()
	vnet.destroy()
	zone.destroy()
	assert.Nil(l, applied(zones, zone.ID))
}

// removeSDN applies only if that puts nobody else's staged changes live.
func (l *liveRun) removeSDN() {
	for _, vnet := range l.rows(vnets.path) {
		if l.isOwn(vnet["vnet"]) {
			l.removeConfig(subnetsOf(vnet["vnet"]))
		}
	}
	l.removeConfig(vnets)
	l.removeConfig(zones)
	staged := l.stagedSDN()
	if !slices.ContainsFunc(staged, l.isOwn) {
		return
	}
	if assert.Empty(l, slices.DeleteFunc(staged, l.isOwn), "others have staged changes: review them, and apply the SDN") {
		assert.NoError(l, l.write(http.MethodPut, sdnRoot, nil))
	}
}
