package sdn_test

import (
	"cmp"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

var labSubnet = props{
	"vnet": "labnet", "cidr": "127.9.0.0/24", "gateway": "127.9.0.1",
	"dhcpRanges": []any{props{"start": "127.9.0.100", "end": "127.9.0.199"}},
}

func TestGuestStartsOnANewVnetAndAllOfItGoesInOneRun(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		const osTemplate = "local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst"
		l.StoreFixture(osTemplate, make([]byte, 4096))
		zone, vnet, subnet := l.Resource("SdnSimpleZone", "z"), l.Resource("SdnVnet", "v"), l.Resource("SdnSubnet", "s")
		ct, program := l.Container("web"), props{
			"node": "pve1", "osTemplate": osTemplate, "rootfs": props{"storage": "local-lvm", "size": "2G"},
			"networks": props{"net0": props{"bridge": "labnet", "ipv4": "dhcp"}},
		}
		withDHCP := with(labZone, props{"dhcp": true})
		l.Stack.Run(func() {
			assert.Empty(t, zone.Preview(withDHCP).Warnings+vnet.Preview(labVnet).Warnings+subnet.Preview(labSubnet).Warnings)
			assert.Empty(t, ct.Preview(program).Warnings)
		})
		l.Stack.Run(func() {
			zone.Apply(withDHCP)
			vnet.Apply(labVnet)
			subnet.Apply(labSubnet)
			ct.Apply(program)
		})
		assert.Equal(t, "running", ct.Status())
		requireAtRest(l)
		zone.RequireSettled(withDHCP)

		_, err := vnet.TryDestroy()
		require.ErrorContains(t, err, "is used by the guests 100")

		// Neither depends on the other, so the engine deletes them at once.
		destroy := func(r *providertest.Resource) func() error {
			return func() error { _, err := r.TryDestroy(); return err }
		}
		require.NoError(t, l.Stack.Together(destroy(subnet), destroy(ct.Resource)))
		vnet.Destroy()
		zone.Destroy()
		assert.Empty(t, l.LiveVnets("pve1"))
		assert.Empty(t, l.List(t, root+"/zones", nil))
		requireAtRest(l)
	})
}

func TestSubnetThatWaitsForAGuestHoldsUpNoOtherChange(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		create(l, "SdnSimpleZone", with(labZone, props{"dhcp": true}))
		create(l, "SdnVnet", labVnet)
		subnet, vm := create(l, "SdnSubnet", labSubnet), l.Resource("VirtualMachine", "web")
		pluggedInto := func(bridge string) props {
			return props{"node": "pve1", "started": false, "networks": props{"net0": props{"bridge": bridge}}}
		}
		vm.Apply(pluggedInto("labnet"))
		require.Len(t, l.List(t, root+"/ipams/pve/status", nil), 2, "the gateway's address and the guest's")

		// The subnet waits for the guest, and the guest for the new vnet.
		require.NoError(t, l.Stack.Together(
			func() error { _, err := subnet.TryDestroy(); return err },
			func() error {
				_, err := l.Resource("SdnVnet", "other").TryApply(props{"name": "other", "zone": "lab"})
				return cmp.Or(err, applying(vm, pluggedInto("other"))())
			},
		))

		assert.Empty(t, l.List(t, root+"/vnets/labnet/subnets", nil))
		requireAtRest(l)
	})
}

func TestPendingRemovalIsNoValueAndARemovalRemovesTheKeys(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		create(l, "SdnEvpnController", props{"name": "evpn", "asn": 65000, "peers": []any{"192.0.2.1"}})
		bare := props{"name": "routed", "controller": "evpn", "vrfVni": 10000}
		full := with(bare, props{"exitNodes": []any{"pve1"}, "advertiseSubnets": true, "mtu": 1400})
		zone := create(l, "SdnEvpnZone", full)

		l.Do(t, http.MethodPut, root+"/zones/routed", params{"delete": "exitnodes,advertise-subnets,mtu"})
		zone.RequireSettled(full)

		zone.Up(bare)
		stored := l.Get(t, root+"/zones/routed", params{"running": 1})
		assert.Empty(t, stored["exitnodes"]+stored["advertise-subnets"]+stored["mtu"])
		zone.RequireSettled(bare)
		requireAtRest(l)
	})
}

func TestVxlanZoneTakesPeersInAnyOrderOrAFabric(t *testing.T) {
	onVersion(t, pvesim.V9, func(t *testing.T, l *lab) {
		zone := create(l, "SdnVxlanZone", props{"name": "peered", "peers": []any{"192.0.2.3", "192.0.2.1", "192.0.2.2"}})
		zone.RequireSettled(props{"name": "peered", "peers": []any{"192.0.2.1", "192.0.2.2", "192.0.2.3"}})
		stored := l.Get(t, root+"/zones/peered", nil)
		assert.NotContains(t, stored, "mtu")
		assert.NotContains(t, stored, "nodes")

		create(l, "SdnOspfFabric", props{"name": "mesh", "area": "0", "ipv4Prefix": "10.10.0.0/24"})
		meshed := l.Resource("SdnVxlanZone", "meshed")
		meshed.RequireRefused(props{"name": "meshed"}, "either peers or fabric")
		meshed.Up(props{"name": "meshed", "fabric": "mesh"})
		assert.Equal(t, "mesh", l.Get(t, root+"/zones/meshed", nil)["fabric"])
	})
}

func TestSubnetPreviewsWithUnknownsAndRefusesARangeOutsideIt(t *testing.T) {
	onVersion(t, pvesim.V9, func(t *testing.T, l *lab) {
		subnet, unknown := l.Resource("SdnSubnet", "s"), providertest.Unknown
		subnet.Preview(props{"vnet": unknown, "cidr": unknown, "gateway": unknown, "dhcpRanges": []any{props{"start": unknown, "end": unknown}}})
		subnet.RequireRefused(with(labSubnet, props{"dhcpRanges": []any{props{"start": "127.9.1.1", "end": "127.9.1.9"}}}),
			"127.9.1.1 is not in 127.9.0.0/24")
		assert.Empty(t, l.Writes())
	})
}

func TestVnetThatAStoppedGuestWillUseIsNotDeleted(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		create(l, "SdnSimpleZone", labZone)
		vnet := create(l, "SdnVnet", labVnet)
		l.Do(t, http.MethodPost, "/nodes/pve3/qemu", params{"vmid": 200, "name": "manual", "net3": "virtio,bridge=labnet"})
		_, err := vnet.TryDestroy()
		require.ErrorContains(t, err, "used by the guests 200")
		assert.Equal(t, []string{"labnet"}, l.LiveVnets("pve3"))
	})
}

func TestPreviewRefusesWhatAVnetsSubnetsRuleOut(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		create(l, "SdnSimpleZone", labZone)
		vnet := create(l, "SdnVnet", labVnet)
		subnet := create(l, "SdnSubnet", props{"vnet": "labnet", "cidr": "127.9.0.0/24"})
		l.Resource("SdnSimpleZone", "other").Up(props{"name": "other"})
		for _, change := range []props{{"zone": "other"}, {"vlanAware": true}} {
			_, err := vnet.TryPreview(with(labVnet, change))
			require.ErrorContains(t, err, "has subnets. Remove them in one run")
		}
		subnet.Destroy()
		vnet.Up(with(labVnet, props{"zone": "other"}))
	})
}
