package livetest

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

const clusterFirewall = "/cluster/firewall"

func (s settings) nodeFirewall() string { return pve.Path("nodes", s.node, "firewall") }

func accept(port string, more props) props {
	return with(props{"direction": "in", "action": "ACCEPT", "protocol": "tcp", "destinationPort": port}, more)
}

// column lists one field of each row, in order.
func (l *liveRun) column(path, field string) (values []string) {
	l.Helper()
	for _, row := range l.list(path) {
		assert.Empty(l, row["errors"], "Proxmox skips an item of %s", path)
		values = append(values, row[field])
	}
	return values
}

// testFirewallObjects filters nothing, as only its own group names its alias and set, and no rule uses the group.
func testFirewallObjects(l *liveRun) {
	l.needPrivileges("/", "Sys.Audit", "Sys.Modify")
	l.usedConfig = []collection{firewallGroups, ipSets, aliases}

	alias := l.create("FirewallAlias", "alias", props{"name": l.name("Alias"), "cidr": "2001:DB8:0::1/128", "comment": oddText})
	aliasName := alias.Outputs.Text("reference")
	set := l.create("FirewallIpSet", "set", props{"name": l.name("set"), "comment": oddText, "entries": []any{
		props{"cidr": "192.0.2.0/24", "comment": oddText}, props{"cidr": "192.0.2.7/32", "noMatch": true},
		props{"cidr": "2001:0DB8:0001:0000::/64"}, props{"cidr": "2001:db8::0:2/128"}, props{"cidr": aliasName},
	}})
	web := accept("80,443", props{"source": set.Outputs.Text("reference"), "comment": oddText})
	ssh := props{"direction": "in", "action": "ACCEPT", "macro": "ssh", "source": aliasName, "logLevel": "info"}
	drop := props{"direction": "out", "action": "DROP", "protocol": "udp", "destinationPort": "1:9", "enabled": false}
	group := l.create("FirewallGroup", "group", props{"name": l.shortName("g"), "comment": oddText, "rules": []any{web, ssh, drop}})
	aliasPath, setPath, groupPath := aliases.at(alias.ID), ipSets.at(set.ID), firewallGroups.at(group.ID)
	assert.Subset(l, l.get(aliasPath, nil), pve.Values{"cidr": "2001:db8::1", "comment": oddText})
	assert.ElementsMatch(l, []string{"192.0.2.0/24", "192.0.2.7", "2001:db8:1::/64", "2001:db8::2", strings.ToLower(aliasName)},
		l.column(setPath, "cidr"))
	assert.Equal(l, []string{"1", "1", "0"}, l.column(groupPath, "enable"))
	assert.Equal(l, []string{oddText, "", ""}, l.column(groupPath, "comment"))

	group.update("reverse the rules", props{"rules": []any{drop, ssh, web}})
	assert.Equal(l, []string{"1:9", "", "80,443"}, l.column(groupPath, "dport"))
	group.update("add, edit and remove a rule, and drop the comment", props{
		"rules": []any{with(web, props{"destinationPort": "443", "comment": nil}), accept("8443", nil), ssh}, "comment": nil,
	})
	assert.Equal(l, []string{"443", "8443", ""}, l.column(groupPath, "dport"))
	assert.Empty(l, find(l.list(firewallGroups.path), "group", group.ID)["comment"])
	set.update("add, edit and remove entries", props{"entries": []any{
		props{"cidr": "192.0.2.0/24"}, props{"cidr": "192.0.2.7"}, props{"cidr": "198.51.100.9/32", "noMatch": true},
	}})
	assert.ElementsMatch(l, []string{"192.0.2.0/24", "192.0.2.7", "198.51.100.9"}, l.column(setPath, "cidr"))
	assert.ElementsMatch(l, []string{"", "", "1"}, l.column(setPath, "nomatch"))
	alias.update("change the address and drop the comment", props{"cidr": "203.0.113.0/24", "comment": nil})
	assert.Empty(l, l.get(aliasPath, nil)["comment"])

	l.byHand("add a rule", http.MethodPost, groupPath, pve.Params{"type": "in", "action": "DROP", "enable": 1})
	require.NotEmpty(l, group.Refresh().Changes)
	group.update("undo the drift", nil)
	assert.Equal(l, []string{"443", "8443", ""}, l.column(groupPath, "dport"))

	alias.requireKept("the rules of group " + group.ID)
	set.requireKept("the rules of group " + group.ID)
	l.requireImportable(group, set, alias)

	group.update("remove all rules", props{"rules": []any{}})
	l.byHand("delete the group", http.MethodDelete, groupPath, nil)
	l.byHand("delete the set", http.MethodDelete, setPath, pve.Params{"force": true})
	l.byHand("delete the alias", http.MethodDelete, aliasPath, nil)
	for _, m := range []*managed{group, set, alias} {
		m.requireGone()
		m.apply("make it again", providertest.Create, m.program)
	}
}

func testGuestFirewall(l *liveRun) {
	l.needGuests("images")
	l.needPrivileges("/", "Sys.Audit", "Sys.Modify")
	l.usedConfig = []collection{firewallGroups}

	group := l.create("FirewallGroup", "group", props{"name": l.shortName("g"), "rules": []any{accept("443", nil)}})
	web, ssh := props{"group": group.ID, "interface": "net0"}, accept("22", props{"source": "+guest/admins"})
	firewall := props{
		"enabled": true, "inputPolicy": "REJECT", "dhcp": true, "rules": []any{web, ssh},
		"aliases": props{"Gateway": props{"cidr": "192.0.2.1/32"}},
		"ipSets":  props{"admins": props{"entries": []any{props{"cidr": "198.51.100.0/24"}, props{"cidr": "guest/Gateway"}}}},
	}
	vm := l.create("VirtualMachine", "vm", l.vm("vm", props{
		"firewall": firewall, "networks": props{"net0": props{"bridge": l.bridge, "firewall": true}},
	}))
	base := vm.path("firewall")
	assertWhole := func() {
		assert.Subset(l, l.get(base+"/options", nil), pve.Values{"enable": "1", "policy_in": "REJECT", "dhcp": "1"})
		assert.Equal(l, []string{group.ID, "ACCEPT"}, l.column(base+"/rules", "action"))
		assert.Len(l, l.column(base+"/ipset/admins", "cidr"), 2)
	}
	assertWhole()
	group.requireKept("the rules of guest " + vm.ID)
	l.requireImportable(vm)

	vm.rebuild()
	assertWhole()

	l.byHand("delete a rule", http.MethodDelete, base+"/rules/0", nil)
	require.NotEmpty(l, vm.Refresh().Changes)
	vm.update("undo the drift, and drop the set, the alias and a policy", props{
		"firewall": props{"enabled": true, "dhcp": true, "rules": []any{accept("22", nil), web}},
	})
	assert.Equal(l, []string{"ACCEPT", group.ID}, l.column(base+"/rules", "action"))
	assert.Empty(l, l.get(base+"/options", nil)["policy_in"])
	assert.Empty(l, l.list(base+"/ipset"))
	assert.Empty(l, l.list(base+"/aliases"))

	vm.destroyGuest()
	assert.Empty(l, l.list(base+"/rules"), "the next guest with this id would get these")
}

// testHostFirewall only accepts, by its policy and by its rules.
func testHostFirewall(l *liveRun) {
	l.needSwitch(l.firewall, "FIREWALL", "the cluster's firewall may be turned on")
	l.needPrivileges("/", "Sys.Audit", "Sys.Modify")
	l.needPrivileges("/nodes/"+l.node, "Sys.Audit", "Sys.Modify")
	bases := []string{clusterFirewall, l.nodeFirewall()}
	for _, base := range bases {
		if len(l.firewallOptions(base)) > 0 || len(l.list(base+"/rules")) > 0 {
			l.Skipf("%s has options or rules, which the scenario would overwrite", base)
		}
	}

	l.usedFirewalls = bases
	rule := func(port string) props { return accept(port, props{"source": "192.0.2.7", "comment": l.name("rule")}) }
	node := l.create("NodeFirewall", "node", props{
		"node": l.node, "inputLogLevel": "info", "conntrack": props{"allowInvalid": true}, "rules": []any{rule("9100"), rule("9101")},
	})
	assert.Equal(l, pve.Values{"log_level_in": "info", "nf_conntrack_allow_invalid": "1"}, l.firewallOptions(l.nodeFirewall()))
	node.update("swap the rules and drop an option", props{"inputLogLevel": nil, "rules": []any{rule("9101"), rule("9100")}})
	assert.Equal(l, []string{"9101", "9100"}, l.column(l.nodeFirewall()+"/rules", "dport"))

	cluster := l.create("ClusterFirewall", "cluster", props{"enabled": true, "inputPolicy": "ACCEPT", "rules": []any{rule("9102")}})
	assert.Equal(l, pve.Values{"enable": "1", "policy_in": "ACCEPT"}, l.firewallOptions(clusterFirewall), "the trial is confirmed")
	cluster.update("change it while it is on", props{"logRateLimit": props{"burst": 2}, "rules": []any{rule("9103"), rule("9102")}})
	assert.Equal(l, []string{"9103", "9102"}, l.column(clusterFirewall+"/rules", "dport"))
	l.requireImportable(cluster, node)
}

func (l *liveRun) firewallOptions(base string) pve.Values {
	l.Helper()
	options := l.get(base+"/options", nil)
	delete(options, "digest")
	return options
}

// resetFirewall empties a firewall that the scenario found empty. It goes off before its rules go.
func (l *liveRun) resetFirewall(base string) {
	var options pve.Values
	_, err := l.read(base+"/options", nil, &options)
	if delete(options, "digest"); assert.NoError(l, err) && len(options) > 0 {
		l.Errorf("%s/options was left with %v, and is reset by hand", base, options)
		keys := strings.Join(slices.Sorted(maps.Keys(options)), ",")
		assert.NoError(l, l.write(http.MethodPut, base+"/options", pve.Params{"delete": keys}))
	}
	for _, rule := range slices.Backward(l.rows(base + "/rules")) {
		if l.isOwn(rule["comment"]) {
			l.removeLeftover(fmt.Sprintf("rule %s of %s", rule["pos"], base), base+"/rules/"+rule["pos"], nil)
		}
	}
}
