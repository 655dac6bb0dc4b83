package pvesim_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const (
	clusterFirewall = "/cluster/firewall"
	runner          = "203.0.113.7"
)

// addRules appends enabled rules, which are for incoming traffic unless they say otherwise.
func addRules(t *testing.T, sim *pvesim.Sim, path string, rules ...pvesim.Params) {
	t.Helper()
	for _, fields := range rules {
		rule := pvesim.Params{"type": "in", "action": "ACCEPT", "enable": 1}
		for key, value := range fields {
			rule[key] = value
		}
		sim.Do(t, "POST", path, rule)
		sim.Do(t, "PUT", path+"/0", pvesim.Params{"moveto": 99})
	}
}

func addSet(t *testing.T, sim *pvesim.Sim, firewall, name string, entries ...pvesim.Params) {
	t.Helper()
	sim.Do(t, "POST", firewall+"/ipset", pvesim.Params{"name": name})
	for _, entry := range entries {
		sim.Do(t, "POST", firewall+"/ipset/"+name, entry)
	}
}

func answers(t *testing.T, sim *pvesim.Sim, client *http.Client) bool {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, sim.Endpoint()+"/api2/json/version", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "PVEAPIToken="+sim.APIToken())
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}

func TestFirewallClosesNewConnectionsAndKeepsOpenOnes(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	open := sim.HTTPClient()
	open.Transport.(*http.Transport).IdleConnTimeout = 0
	sim.SetClientAddress(runner)
	require.True(t, answers(t, sim, open))

	sim.Do(t, "PUT", clusterFirewall+"/options", pvesim.Params{"enable": 2})
	assert.True(t, answers(t, sim, open))
	assert.False(t, answers(t, sim, sim.HTTPClient()))
	sim.ExpireFirewallTrial()
	assert.True(t, answers(t, sim, sim.HTTPClient()))

	sim.Do(t, "PUT", clusterFirewall+"/options", pvesim.Params{"enable": 1})
	sim.ExpireFirewallTrial()
	assert.False(t, answers(t, sim, sim.HTTPClient()), "a confirmed firewall does not lapse")
	sim.SetClientAddress("")
	assert.True(t, answers(t, sim, sim.HTTPClient()), "a local client needs no rule")
	addRules(t, sim, clusterFirewall+"/rules", pvesim.Params{"action": "DROP"})
	assert.False(t, answers(t, sim, sim.HTTPClient()), "but a rule can drop it")
}

func TestFirewallTrialLapsesAfterAMinuteUnlessConfirmed(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sim := pvesim.Test(t, pvesim.Options{InMemory: true})
		sim.SetClientAddress(runner)
		reachable := func() bool { return answers(t, sim, &http.Client{Transport: sim.Transport()}) }
		enable := func() string { return sim.Get(t, clusterFirewall+"/options", nil)["enable"] }

		sim.Do(t, "PUT", clusterFirewall+"/options", pvesim.Params{"enable": 2})
		assert.Equal(t, fmt.Sprint(time.Now().Unix()), enable())
		time.Sleep(60 * time.Second)
		assert.False(t, reachable())
		time.Sleep(time.Second)
		assert.True(t, reachable())
		assert.Equal(t, "0", enable())

		sim.Do(t, "PUT", clusterFirewall+"/options", pvesim.Params{"enable": 2})
		sim.Do(t, "PUT", clusterFirewall+"/options", pvesim.Params{"enable": 1})
		time.Sleep(time.Hour)
		assert.False(t, reachable())
	})
}

func TestFirewallAdmitsByFirstMatch(t *testing.T) {
	t.Parallel()
	type rules = []pvesim.Params
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Do(t, "PUT", clusterFirewall+"/options", pvesim.Params{"enable": 1})
	sim.Do(t, "POST", clusterFirewall+"/aliases", pvesim.Params{"name": "Office", "cidr": "203.0.113.1/24"})
	sim.Do(t, "POST", clusterFirewall+"/aliases", pvesim.Params{"name": "home", "cidr": "198.51.100.0/24"})
	addSet(t, sim, clusterFirewall, "admins", pvesim.Params{"cidr": "dc/office"}, pvesim.Params{"cidr": "203.0.0.0/16", "nomatch": 1})
	addSet(t, sim, clusterFirewall, "others", pvesim.Params{"cidr": "203.0.113.0/24"}, pvesim.Params{"cidr": runner, "nomatch": 1})
	sim.Do(t, "POST", clusterFirewall+"/groups", pvesim.Params{"group": "web"})
	addRules(t, sim, clusterFirewall+"/groups/web", pvesim.Params{"action": "DROP", "macro": "SSH"}, pvesim.Params{"source": "+admins"})

	for _, c := range []struct {
		name          string
		node, cluster rules
		admitted      bool
	}{
		{name: "no rule"},
		{name: "port", cluster: rules{{"proto": "tcp", "dport": "22,8000:8010"}}, admitted: true},
		{name: "protocol by number", cluster: rules{{"proto": "6", "dport": "8006"}}, admitted: true},
		{name: "other port", cluster: rules{{"proto": "tcp", "dport": "https,8007:8010"}}},
		{name: "other source port", cluster: rules{{"proto": "tcp", "sport": "8006"}}},
		{name: "other protocol", cluster: rules{{"proto": "udp", "dport": "8006"}}},
		{name: "macro", cluster: rules{{"macro": "pmg"}}, admitted: true},
		{name: "other macro", cluster: rules{{"macro": "Web"}}},
		{name: "list", cluster: rules{{"source": "192.0.2.1,203.0.113.0/29"}}, admitted: true},
		{name: "other network", cluster: rules{{"source": "203.0.113.8/29"}}},
		{name: "IPv6", cluster: rules{{"source": "::/0"}}},
		{name: "range", cluster: rules{{"source": "203.0.113.1-203.0.113.7"}}, admitted: true},
		{name: "alias", cluster: rules{{"source": "dc/office"}}, admitted: true},
		{name: "other alias", cluster: rules{{"source": "home"}}},
		{name: "set", cluster: rules{{"source": "+dc/admins"}}, admitted: true},
		{name: "exception in a set", cluster: rules{{"source": "+others"}}},
		{name: "set in the wrong scope", cluster: rules{{"source": "+guest/admins"}}},
		{name: "this node", cluster: rules{{"dest": "127.0.0.1", "iface": "vmbr0"}}, admitted: true},
		{name: "other node", cluster: rules{{"dest": "127.0.0.2"}}},
		{name: "other interface", cluster: rules{{"iface": "vmbr1"}}},
		{name: "disabled", cluster: rules{{"enable": 0}}},
		{name: "other direction", cluster: rules{{"type": "out"}, {"type": "forward"}}},
		{name: "drop first", cluster: rules{{"action": "DROP"}, {}}},
		{name: "accept first", cluster: rules{{}, {"action": "REJECT"}}, admitted: true},
		{name: "node before cluster", node: rules{{"action": "REJECT"}}, cluster: rules{{}}},
		{name: "group", node: rules{{"type": "group", "action": "web"}}, cluster: rules{{"action": "DROP"}}, admitted: true},
		{name: "group in capitals", cluster: rules{{"type": "group", "action": "Web"}}},
		{name: "after a missing group", cluster: rules{{"type": "group", "action": "gone"}, {}}, admitted: true},
	} {
		lists := map[string]rules{"/nodes/pve1/firewall/rules": c.node, clusterFirewall + "/rules": c.cluster}
		for path, list := range lists {
			addRules(t, sim, path, list...)
		}
		assert.Equal(t, c.admitted, sim.FirewallAdmits("pve1", runner, 8006), c.name)
		for path, list := range lists {
			for range list {
				sim.Do(t, "DELETE", path+"/0", nil)
			}
		}
	}
}

func TestFirewallAllowancesAndPolicy(t *testing.T) {
	t.Parallel()
	const neighbour = "127.0.0.9"
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Do(t, "PUT", clusterFirewall+"/options", pvesim.Params{"enable": 1})
	assert.True(t, sim.FirewallAdmits("pve1", neighbour, 22))
	assert.False(t, sim.FirewallAdmits("pve1", neighbour, 80))

	addSet(t, sim, clusterFirewall, "management", pvesim.Params{"cidr": runner})
	assert.True(t, sim.FirewallAdmits("pve1", runner, 8006))
	addRules(t, sim, clusterFirewall+"/rules", pvesim.Params{"source": "+management", "macro": "HTTP"})
	assert.True(t, sim.FirewallAdmits("pve1", neighbour, 80), "the set includes the local network")
	assert.Len(t, sim.List(t, clusterFirewall+"/ipset/management", nil), 1)

	sim.Do(t, "POST", clusterFirewall+"/aliases", pvesim.Params{"name": "local_network", "cidr": "198.51.100.0/24"})
	assert.True(t, sim.FirewallAdmits("pve1", "198.51.100.1", 8006))
	assert.False(t, sim.FirewallAdmits("pve1", neighbour, 8006))

	sim.Do(t, "PUT", "/nodes/pve2/firewall/options", pvesim.Params{"enable": 0})
	assert.True(t, sim.FirewallAdmits("pve2", neighbour, 8006))
	assert.False(t, sim.FirewallAdmits("pve1", neighbour, 8006))
	sim.Do(t, "PUT", clusterFirewall+"/options", pvesim.Params{"policy_in": "ACCEPT"})
	assert.True(t, sim.FirewallAdmits("pve1", neighbour, 8006))
}

func TestFirewallRuleStopsDroppingWhenItsSetIsGone(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Do(t, "PUT", clusterFirewall+"/options", pvesim.Params{"enable": 1, "policy_in": "ACCEPT"})
	addSet(t, sim, clusterFirewall, "blocked", pvesim.Params{"cidr": runner})
	for i := range 3999 {
		sim.Do(t, "POST", clusterFirewall+"/ipset/blocked", pvesim.Params{"cidr": fmt.Sprintf("10.%d.%d.0/24", i/256, i%256)})
	}
	require.Len(t, sim.List(t, clusterFirewall+"/ipset/blocked", nil), 4000)
	addRules(t, sim, "/nodes/pve1/firewall/rules", pvesim.Params{"action": "DROP", "source": "+dc/blocked"})
	require.False(t, sim.FirewallAdmits("pve1", runner, 8006))

	sim.Do(t, "DELETE", clusterFirewall+"/ipset/blocked", pvesim.Params{"force": 1})
	assert.True(t, sim.FirewallAdmits("pve1", runner, 8006))
	assert.JSONEq(t, `{"source":"no such ipset 'blocked'"}`, sim.Get(t, "/nodes/pve1/firewall/rules/0", nil)["errors"])
}

func TestFirewallRuleThatCannotBeReadIsLostAtTheNextWrite(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{})
	const rules = vm100 + "/firewall/rules"
	setAlias := func(cidr string) { sim.Do(t, "PUT", clusterFirewall+"/aliases/peer", pvesim.Params{"cidr": cidr}) }
	sim.Do(t, "POST", clusterFirewall+"/aliases", pvesim.Params{"name": "peer", "cidr": "192.0.2.1"})
	addRules(t, sim, rules, pvesim.Params{"source": "dc/peer", "proto": "icmp"})

	setAlias("2001:db8::1")
	assert.Empty(t, sim.List(t, rules, nil))
	setAlias("192.0.2.1")
	assert.Len(t, sim.List(t, rules, nil), 1)

	setAlias("2001:db8::1")
	sim.Do(t, "PUT", vm100+"/firewall/options", pvesim.Params{"enable": 1})
	setAlias("192.0.2.1")
	assert.Empty(t, sim.List(t, rules, nil))
}

func TestFirewallOfAGuestReturnsWithItsBackup(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{})
	const firewall = vm100 + "/firewall"
	read := func() []any {
		return []any{
			sim.Get(t, firewall+"/options", nil), sim.List(t, firewall+"/rules", nil),
			sim.List(t, firewall+"/aliases", nil), sim.List(t, firewall+"/ipset/peers", nil),
		}
	}
	sim.Do(t, "PUT", firewall+"/options", pvesim.Params{"enable": 1})
	sim.Do(t, "POST", firewall+"/aliases", pvesim.Params{"name": "peer", "cidr": "192.0.2.1"})
	addSet(t, sim, firewall, "peers", pvesim.Params{"cidr": "guest/peer"})
	addRules(t, sim, firewall+"/rules", pvesim.Params{"source": "+guest/peers"}, pvesim.Params{"action": "DROP"})
	before := read()
	archive := sim.BackUp(t, 100, "local")

	sim.Do(t, "PUT", firewall+"/options", pvesim.Params{"enable": 0})
	sim.Do(t, "PUT", firewall+"/aliases/peer", pvesim.Params{"cidr": "192.0.2.2"})
	sim.Do(t, "PUT", firewall+"/ipset/peers/guest/peer", pvesim.Params{"nomatch": 1})
	sim.Do(t, "DELETE", firewall+"/rules/0", nil)
	sim.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100, "archive": archive, "force": 1})
	assert.Equal(t, before, read())
}

func TestFirewallOfAVnetNeedsItAppliedAndPermitted(t *testing.T) {
	onBothVersions(t, func(t *testing.T, sim *pvesim.Sim) {
		const rules = "/cluster/sdn/vnets/lab/firewall/rules"
		sim.Do(t, "POST", "/cluster/sdn/zones", pvesim.Params{"zone": "zone", "type": "simple", "ipam": "pve", "dhcp": "dnsmasq"})
		sim.Do(t, "POST", "/cluster/sdn/vnets", pvesim.Params{"vnet": "lab", "zone": "zone"})
		sim.Do(t, "POST", "/cluster/sdn/vnets/lab/subnets", pvesim.Params{
			"subnet": "203.0.113.0/24", "type": "subnet", "gateway": "203.0.113.1",
			"dhcp-range": []string{"start-address=203.0.113.100,end-address=203.0.113.150"},
		})
		require.ErrorContains(t, sim.Call("GET", rules, nil, nil), "invalid vnet specified")
		sim.Do(t, "PUT", "/cluster/sdn", nil)
		sim.AwaitTasks()

		auditor := sim.NewToken(t, pvesim.Grants{"/sdn/zones/zone/lab": {"SDN.Audit"}})
		assert.Contains(t, withToken(t, sim, auditor, "GET", rules), "200")
		assert.Contains(t, withToken(t, sim, auditor, "DELETE", rules+"/0"), "(/sdn/zones/zone/lab, SDN.Allocate)")
		outsider := sim.NewToken(t, pvesim.Grants{"/": {"Sys.Modify"}})
		assert.Contains(t, withToken(t, sim, outsider, "GET", rules), "SDN.Audit|SDN.Allocate")
		assert.Contains(t, withToken(t, sim, outsider, "POST", clusterFirewall+"/rules?type=in&action=DROP&source=%2Bsdn/lab-all"), "400")

		assert.Len(t, sim.List(t, clusterFirewall+"/refs", nil), 4)
		sim.Do(t, "PUT", clusterFirewall+"/options", pvesim.Params{"enable": 1})
		for set, want := range map[string][]bool{
			"all": {true, true, true}, "gateway": {true, false, false}, "no-gateway": {false, true, true}, "dhcp": {false, false, true},
		} {
			addRules(t, sim, clusterFirewall+"/rules", pvesim.Params{"source": "+sdn/lab-" + set})
			for i, address := range []string{"203.0.113.1", runner, "203.0.113.120"} {
				assert.Equal(t, want[i], sim.FirewallAdmits("pve1", address, 80), "%s in %s", address, set)
			}
			sim.Do(t, "DELETE", clusterFirewall+"/rules/0", nil)
		}
	})
}
