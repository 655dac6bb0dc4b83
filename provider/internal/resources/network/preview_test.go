package network_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestBadInputFailsInPreviewWithItsPath(t *testing.T) {
	l := newLab(t)
	bond := on("bond0", props{"ports": []string{"eno2"}, "mode": "802.3ad"})
	layout := func(settings props) props { return with(props{"node": "pve1"}, settings) }
	cases := []struct {
		kind   string
		inputs props
		want   string
	}{
		{"Bridge", on("br-lan", nil), `name: "br-lan" is no interface name`},
		{"Bridge", on("a_sixteen_letter", nil), "Linux allows 15"},
		{"Bridge", on("vmbr0.5", nil), "name of a VLAN"},
		{"Bridge", on("eno2", nil), "is no Linux bridge"},
		{"Bridge", on("vmbr5", props{"node": "pve1/x"}), "node: "},
		{"Bridge", on("vmbr5", props{"node": "pve9"}), "pve9"},
		{"Bridge", on("vmbr5", props{"ipv4": "198.51.100.1"}), "ipv4: "},
		{"Bridge", on("vmbr5", props{"ipv4": "fd00::1/64"}), "no IPv4 address"},
		{"Bridge", on("vmbr5", props{"ipv4": "dhcp"}), "use a static one"},
		{"Bridge", on("vmbr5", props{"ipv6": "2001:db8::1/64"}), "documentation range"},
		{"Bridge", on("vmbr5", props{"gateway6": "fd00::1"}), "gateway6: a gateway needs an address"},
		{"Bridge", on("vmbr5", props{"mtu": 100}), "mtu: 100 is out of range"},
		{"Bridge", on("vmbr5", props{"comment": "a\rb"}), "comment: "},
		{"Bridge", on("vmbr5", props{"ports": []string{"eno2\n\tpost-up x"}}), "ports: "},
		{"Bridge", on("vmbr5", props{"ports": []string{"eno2", "eno2"}}), "listed twice"},
		{"Bridge", on("vmbr5", props{"ports": []string{"eno9"}}), "the NICs of pve1 are: eno1, eno2, eno3, eno4"},
		{"Bridge", on("vmbr5", props{"vlanIds": []string{"10"}}), "set vlanAware"},
		{"Bridge", on("vmbr5", props{"vlanAware": true, "vlanIds": []string{"30-20"}}), "vlanIds: "},
		{"Bridge", on("vmbr6", props{"vlanAware": true, "vlanIds": []string{"1-20"}}), "only 2 to 4094"},
		{"Bond", with(bond, props{"name": "uplink"}), "no bond name"},
		{"Bond", with(bond, props{"mode": "lacp"}), "mode: "},
		{"Bond", with(bond, props{"ports": []string{}}), "at least one port"},
		{"Bond", with(bond, props{"primary": "eno2"}), "primary: it applies only"},
		{"Bond", with(bond, props{"mode": "active-backup", "primary": "eno3"}), "not one of the ports"},
		{"Bond", with(bond, props{"mode": "active-backup", "hashPolicy": "layer2"}), "hashPolicy: "},
		{"Vlan", on("vlan40", nil), "parent: this property is required"},
		{"Vlan", on("eno2.40", props{"vlanId": 41}), "implies 40"},
		{"Vlan", on("eno2.5000", nil), "5000 is no VLAN id"},
		{"NetworkLayout", layout(props{"bridges": props{"vmbr5": props{"mtu": 1}}}), "bridges.vmbr5.mtu: "},
		{"NetworkLayout", layout(props{
			"bridges": props{"vmbr5": props{"ports": []string{"eno2"}}, "vmbr6": props{"ports": []string{"eno2"}}},
		}), "vmbr5 and vmbr6 cannot both have the port eno2"},
	}
	l.Stack.Run(func() {
		for _, c := range cases {
			_, err := l.Resource(c.kind, "x").TryPreview(c.inputs)
			assert.ErrorContains(t, err, c.want, "%v", c.inputs)
		}
	})
	assert.Empty(t, l.Writes())
}

func TestUnknownInputsNeitherFailNorReplace(t *testing.T) {
	l := newLab(t)
	unknown := providertest.Unknown
	bridge := l.Resource("Bridge", "lan")
	bridge.Up(on("vmbr5", props{"ports": []string{"eno2"}}))

	for _, changes := range []props{
		{"node": unknown}, {"name": unknown}, {"ports": []any{unknown}}, {"ipv4": unknown, "gateway4": "198.51.100.254"},
		{"vlanAware": unknown, "vlanIds": []string{"10"}},
	} {
		assert.Equal(t, providertest.Update, bridge.Preview(on("vmbr5", changes)).Action, "%v", changes)
	}
	l.Resource("Bond", "b").Preview(on("bond0", props{"ports": unknown, "mode": unknown, "primary": "eno3"}))
	l.Resource("Vlan", "v").Preview(on("", props{"name": unknown}))
	l.Resource("NetworkLayout", "l").Preview(props{"node": "pve1", "bonds": unknown, "bridges": props{"vmbr0": unknown}})
}

func TestPreviewBuildsOnResourcesItHasSeen(t *testing.T) {
	l := newLab(t)
	bridge := on("vmbr1", props{"ports": []string{"bond0"}})
	assert.Contains(t, l.Resource("Bridge", "lan").Preview(bridge).Warnings, "vmbr1 needs bond0")

	l.Stack.Run(func() {
		l.Resource("Bond", "uplink").Preview(on("bond0", props{"ports": []string{"eno2"}, "mode": "active-backup"}))
		assert.Empty(t, l.Resource("Bridge", "lan").Preview(bridge).Warnings)
	})
}

func TestPreviewNamesAMissingPrivilege(t *testing.T) {
	l := newLab(t)
	l.Stack.Config["apiToken"] = l.NewToken(t, pvesim.Grants{"/nodes/pve1": {"Sys.Audit"}})

	_, err := l.Resource("Bridge", "lan").TryPreview(on("vmbr5", nil))

	require.ErrorContains(t, err, "Sys.Modify")
	assert.ErrorContains(t, err, "/nodes/pve1")
}

func TestPreviewWarnsWhenTheEndpointWouldLoseItsAddress(t *testing.T) {
	l := newLab(t)
	bridge := l.Resource("Bridge", "management")
	program := bridge.Import("pve1/vmbr0")

	assert.Contains(t, bridge.Preview(with(program, props{"ipv4": "127.0.0.77/24"})).Warnings, "will lose the address 127.0.0.1")
}

func TestGuestOnANewBridgePreviewsWithoutWarningAndStarts(t *testing.T) {
	l := newLab(t)
	bridge, vm := l.Resource("Bridge", "lan"), l.Resource("VirtualMachine", "web")
	guest := props{"node": "pve1", "vmId": 102, "networks": props{"net0": props{"bridge": "vmbr5"}}}
	assert.Contains(t, vm.Preview(guest).Warnings, "vmbr5")

	l.Stack.Run(func() {
		bridge.Preview(on("vmbr5", nil))
		assert.NotContains(t, vm.Preview(guest).Warnings, "vmbr5")
	})

	bridge.Apply(on("vmbr5", nil))
	vm.Apply(guest)
	assert.Equal(t, "running", l.Get(t, "/nodes/pve1/qemu/102/status/current", nil)["status"])
}
