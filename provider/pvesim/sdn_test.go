package pvesim_test

import (
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const (
	sdnPath     = "/cluster/sdn"
	fabricsPath = sdnPath + "/fabrics"
)

// stageVnet stages the vnet net1 in the zone lab.
func stageVnet(t *testing.T, sim *pvesim.Sim, zone pvesim.Params) {
	zone["zone"] = "lab"
	vnet := pvesim.Params{"vnet": "net1", "zone": "lab"}
	if zone["type"] != "simple" {
		vnet["tag"] = 10
	}
	sim.Do(t, "POST", sdnPath+"/zones", zone)
	sim.Do(t, "POST", sdnPath+"/vnets", vnet)
}

func vnetStatus(t *testing.T, sim *pvesim.Sim, node string) string {
	content := sim.List(t, "/nodes/"+node+"/sdn/zones/lab/content", nil)
	require.Len(t, content, 1)
	return content[0]["status"] + ": " + content[0]["statusmsg"]
}

// applySDN fails the test unless the task ends OK, and returns its log.
func applySDN(t *testing.T, sim *pvesim.Sim) (log string) {
	var upid string
	require.NoError(t, sim.Call("PUT", sdnPath, nil, &upid))
	for _, line := range sim.List(t, "/nodes/pve1/tasks/"+upid+"/log", nil) {
		log += line["t"] + "\n"
	}
	return log
}

func TestSDNApplyEndsOKWithoutTheNodeThatIsDown(t *testing.T) {
	t.Parallel()
	for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		sim := pvesim.Test(t, pvesim.Options{Version: version})
		stageVnet(t, sim, pvesim.Params{"type": "simple"})
		sim.Do(t, "POST", "/nodes/pve3/network", pvesim.Params{"iface": "vmbr1", "type": "bridge"})
		assert.Equal(t, pvesim.SDNState{Staged: true}, sim.SDNState())
		sim.SetNodeDown("pve2", true)

		assert.Contains(t, applySDN(t, sim), "'pvesh set /nodes/pve2/network' failed")

		sim.SetNodeDown("pve2", false)
		assert.Equal(t, pvesim.SDNState{Applies: 1}, sim.SDNState())
		assert.False(t, sim.HasStagedNetwork("pve3"))
		assert.Equal(t, "available: ", vnetStatus(t, sim, "pve3"))
		assert.Equal(t, []map[string]string{{"zone": "lab", "status": "pending"}}, sim.List(t, "/nodes/pve2/sdn/zones", nil))
		assert.Empty(t, sim.LiveVnets("pve2"))

		sim.Do(t, "PUT", "/nodes/pve2/network", nil)
		assert.Equal(t, []string{"net1"}, sim.LiveVnets("pve2"))
		assert.Len(t, sim.List(t, "/cluster/resources", pvesim.Params{"type": "sdn"}), 6)
	}
}

func TestFailedReloadShowsInTheVnetStatusOnlyInVlanZones(t *testing.T) {
	t.Parallel()
	for want, zone := range map[string]pvesim.Params{
		"available: ":          {"type": "simple"},
		"error: error net1":    {"type": "vlan", "bridge": "vmbr0"},
		"error: missing vmbr7": {"type": "qinq", "bridge": "vmbr7", "tag": 5},
	} {
		sim := pvesim.Test(t, pvesim.Options{})
		stageVnet(t, sim, zone)
		sim.DisturbReloads("pve2", pvesim.ReloadFault{Failure: "error: net1: no such device"})

		assert.Contains(t, applySDN(t, sim), "pve2: reloading network config\ncommand 'ifreload -a' failed")
		assert.Equal(t, want, vnetStatus(t, sim, "pve2"))
		assert.Empty(t, sim.LiveVnets("pve2"))
	}
}

func TestFailingVnetIsAnErrorOnItsNodeAlone(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	stageVnet(t, sim, pvesim.Params{"type": "simple"})
	sim.SetSDNBehavior("pve2", pvesim.SDNBehavior{FailingVnets: map[string]string{"net1": "missing ln_net1"}})
	applySDN(t, sim)

	assert.Equal(t, "available: ", vnetStatus(t, sim, "pve1"))
	assert.Equal(t, "error: missing ln_net1", vnetStatus(t, sim, "pve2"))
	assert.Equal(t, "error", sim.List(t, "/nodes/pve2/sdn/zones", nil)[0]["status"])
	assert.Empty(t, sim.LiveVnets("pve2"))

	sim.SetSDNBehavior("pve2", pvesim.SDNBehavior{})
	applySDN(t, sim)
	assert.Equal(t, "available: ", vnetStatus(t, sim, "pve2"))
}

func TestLateNodeIsPendingAfterTheApplyHasEnded(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sim := pvesim.Test(t, pvesim.Options{InMemory: true})
		stageVnet(t, sim, pvesim.Params{"type": "simple"})
		applySDN(t, sim)
		sim.SetSDNBehavior("pve2", pvesim.SDNBehavior{ReloadDelay: time.Minute})
		applySDN(t, sim)
		assert.Equal(t, "pending: local sdn network configuration is too old, please reload", vnetStatus(t, sim, "pve2"))

		time.Sleep(2 * time.Minute)
		assert.Equal(t, "available: ", vnetStatus(t, sim, "pve2"))
	})
}

func TestGuestUsesAVnetOnlyOnTheNodesOfItsZone(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	stageVnet(t, sim, pvesim.Params{"type": "simple", "nodes": "pve2"})
	sim.Do(t, "PUT", sdnPath+"/vnets/net1", pvesim.Params{"vlanaware": true})
	applySDN(t, sim)
	sim.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100, "net0": "virtio,bridge=net1"})
	sim.Do(t, "POST", "/nodes/pve2/qemu", pvesim.Params{"vmid": 101, "net0": "virtio,bridge=net1,tag=5"})

	require.ErrorContains(t, sim.Call("POST", "/nodes/pve1/qemu/100/status/start", nil, nil), "bridge 'net1' does not exist")
	sim.Do(t, "POST", "/nodes/pve2/qemu/101/status/start", nil)
	sim.Do(t, "PUT", "/nodes/pve2/qemu/101/config", pvesim.Params{"net1": "virtio,bridge=net1"})
	assert.Equal(t, "net1", sim.VMBridge(t, 101, "net1"))
	assert.Empty(t, sim.List(t, "/nodes/pve1/network", pvesim.Params{"type": "vnet"}))
	assert.Empty(t, sim.List(t, "/nodes/pve1/sdn/zones/lab/content", nil))
	assert.Len(t, sim.List(t, "/nodes/pve2/network", pvesim.Params{"type": "vnet"}), 1)
}

func TestContainerHoldsItsAddressUntilItIsDestroyed(t *testing.T) {
	sim := withContainer(t, pvesim.Options{}, pvesim.Params{"net0": "name=eth0,bridge=net1,ip=dhcp"})
	stageVnet(t, sim, pvesim.Params{"type": "simple", "ipam": "pve", "dhcp": "dnsmasq"})
	const subnet = sdnPath + "/vnets/net1/subnets/lab-127.5.0.0-24"
	sim.Do(t, "POST", sdnPath+"/vnets/net1/subnets", pvesim.Params{"type": "subnet", "subnet": "127.5.0.0/24", "gateway": "127.5.0.1"})
	applySDN(t, sim)
	sim.Do(t, "POST", containerPath+"/status/start", nil)

	lease := sim.List(t, sdnPath+"/ipams/pve/status", nil)[1]
	assert.Equal(t, []string{"127.5.0.2", "200"}, []string{lease["ip"], lease["vmid"]})
	require.ErrorContains(t, sim.Call("DELETE", subnet, nil, nil), "not empty")

	sim.Do(t, "DELETE", containerPath, pvesim.Params{"force": true})
	sim.Do(t, "DELETE", subnet, nil)
	sim.Do(t, "POST", sdnPath+"/rollback", nil)
	assert.ErrorContains(t, sim.Call("DELETE", subnet, nil, nil), "doesn't exist in IPAM DB", "a rollback leaves the IPAM as it is")
}

func TestVersion8HasNeitherSDNLockNorFabrics(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{Version: pvesim.V8})
	for _, path := range []string{"/lock", "/rollback", "/fabrics/fabric"} {
		require.ErrorContains(t, sim.Call("POST", sdnPath+path, nil, nil), "not implemented")
	}
	require.ErrorContains(t, sim.Call("PUT", sdnPath, pvesim.Params{"lock-token": "x"}, nil), "lock-token: property is not defined")
	err := sim.Call("POST", sdnPath+"/zones", pvesim.Params{"zone": "vx", "type": "vxlan"}, nil)
	assert.ErrorContains(t, err, "missing value for required option 'peers'")
}

func withFabric(t *testing.T) *pvesim.Sim {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	for _, request := range []string{
		"/fabric?id=core&protocol=ospf&area=1&ip_prefix=127.7.0.9/24",
		"/node/core?node_id=pve1&protocol=ospf&ip=127.7.0.1&interfaces=name%3Deno2&interfaces=name%3Deno3",
	} {
		require.Equal(t, "200 OK", asAdministrator(t, sim, "POST "+fabricsPath+request).status)
	}
	return sim
}

func TestFabricsAreStagedButOverlookedByTheLock(t *testing.T) {
	sim := withFabric(t)
	fabric := sim.List(t, fabricsPath+"/fabric", pvesim.Params{"pending": true})[0]
	assert.Equal(t, "new", fabric["state"])
	assert.JSONEq(t, `{"id":"core","protocol":"ospf","area":"1","ip_prefix":"127.7.0.0/24"}`, fabric["pending"])

	var token string
	require.NoError(t, sim.Call("POST", sdnPath+"/lock", nil, &token))
	sim.Do(t, "PUT", sdnPath, pvesim.Params{"lock-token": token})
	assert.Contains(t, asAdministrator(t, sim, "DELETE "+fabricsPath+"/fabric/core").status, "invalid lock token")
	assert.Equal(t, "200 OK", asAdministrator(t, sim, "DELETE "+fabricsPath+"/fabric/core?lock-token="+token).status)
	assert.Empty(t, sim.List(t, fabricsPath+"/node", nil))
	assert.Equal(t, pvesim.SDNState{Staged: true, Locked: true, Applies: 1}, sim.SDNState())

	sim.Do(t, "POST", sdnPath+"/rollback", pvesim.Params{"lock-token": token, "release-lock": true})
	assert.Equal(t, pvesim.SDNState{Applies: 1}, sim.SDNState())
	assert.JSONEq(t, `["name=eno2","name=eno3"]`, sim.Get(t, fabricsPath+"/node/core/pve1", nil)["interfaces"])

	assert.Equal(t, "200 OK", asAdministrator(t, sim, "PUT "+fabricsPath+"/node/core/pve1?protocol=ospf&delete=interfaces").status)
	assert.Equal(t, "200 OK", asAdministrator(t, sim, "PUT "+fabricsPath+"/fabric/core?protocol=ospf&area=2").status)
	assert.Equal(t, "[]", sim.Get(t, fabricsPath+"/node/core/pve1", nil)["interfaces"])
}

func TestInvalidFabricEditIsRefusedAndChangesNothing(t *testing.T) {
	sim := withFabric(t)
	sim.Do(t, "POST", sdnPath+"/zones", pvesim.Params{"zone": "vx", "type": "vxlan", "fabric": "core"})
	before := sim.Get(t, fabricsPath+"/all", nil)
	for _, c := range []struct{ method, path, params, refusal string }{
		{"POST", "/fabric", `{"id":"core","protocol":"openfabric"}`, "already exists"},
		{"POST", "/fabric", `{"id":"edge","protocol":"openfabric"}`, "does not have an IP prefix"},
		{"POST", "/fabric", `{"id":"edge","protocol":"openfabric","ip_prefix":"127.7.0.0/16"}`, "overlaps"},
		{"POST", "/fabric", `{"id":"edge","protocol":"openfabric","area":"2"}`, "area: property is not defined"},
		{"POST", "/fabric", `{"id":"edge","protocol":"ospf","ip_prefix":"127.8.0.0/16","area":"0.0.0.1"}`, "duplicate OSPF area"},
		{"PUT", "/fabric/core", `{"protocol":"ospf","ip6_prefix":"fd00::/64"}`, "IPv6 is currently not supported"},
		{"PUT", "/fabric/core", `{"protocol":"ospf","ip_prefix":"127.8.0.0/24"}`, "outside the IP prefix"},
		{"PUT", "/fabric/core", `{"protocol":"ospf","delete":["ip_prefix"]}`, "enumeration"},
		{"PUT", "/fabric/core", `{"protocol":"ospf","digest":"00"}`, "modified configuration"},
		{"DELETE", "/fabric/core", `{}`, `still used in the VXLAN zone "vx"`},
		{"POST", "/node/core", `{"node_id":"pve2","protocol":"openfabric","ip":"127.7.0.2"}`, "different protocol"},
		{"POST", "/node/core", `{"node_id":"pve2","protocol":"ospf","ip":"127.7.0.1"}`, "duplicated IPs"},
		{"PUT", "/node/core/pve1", `{"protocol":"ospf","delete":["ip"]}`, "does not have an IP configured"},
		{"PUT", "/node/core/pve1", `{"protocol":"ospf","interfaces":["name=eno2","name=eno2"]}`, "already in use"},
		{"PUT", "/node/core/pve1", `{"protocol":"ospf","interfaces":["name=eno2,hello_multiplier=3"]}`, "format error"},
		{"DELETE", "/node/core/pve2", `{}`, "does not exist in fabric"},
	} {
		var params pvesim.Params
		require.NoError(t, json.Unmarshal([]byte(c.params), &params))
		require.ErrorContains(t, sim.Call(c.method, fabricsPath+c.path, params, nil), c.refusal)
	}
	assert.Equal(t, before, sim.Get(t, fabricsPath+"/all", nil))
}

func TestZoneOnAFabricFailsOnNodesOutsideIt(t *testing.T) {
	sim := withFabric(t)
	stageVnet(t, sim, pvesim.Params{"type": "vxlan", "fabric": "core"})
	applySDN(t, sim)

	assert.Equal(t, "available: ", vnetStatus(t, sim, "pve1"))
	assert.Contains(t, vnetStatus(t, sim, "pve2"), "error: vnet is not generated")
}

func TestFabricNodeNeedsSysModifyOnThatNode(t *testing.T) {
	sim := withFabric(t)
	token := tokenHeader(sim.NewToken(t, pvesim.Grants{"/sdn": {"SDN.Allocate"}, "/nodes/pve2": {"Sys.Modify"}}))
	send := func(request string) string { return overHTTP(t.Context(), sim, "pve1", token, request).status }

	assert.Equal(t, "200 OK", send("POST "+fabricsPath+"/node/core?protocol=ospf&node_id=pve2&ip=127.7.0.2"))
	assert.Contains(t, send("POST "+fabricsPath+"/node/core?protocol=ospf&node_id=pve3&ip=127.7.0.3"), "(/nodes/pve3, Sys.Modify)")
	assert.Contains(t, send("DELETE "+fabricsPath+"/fabric/core"), "missing 'Sys.Modify' on node pve1")
}
