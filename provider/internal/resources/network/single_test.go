package network_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestBridgeLivesAndGoesOnBothReleases(t *testing.T) {
	t.Parallel()
	for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			l := providertest.NewLab(t, pvesim.Options{Version: version})
			bridge, inputs := l.Resource("Bridge", "lan"), on("vmbr5", props{"comment": "Internal"})

			previewed := bridge.Preview(inputs)
			assert.Equal(t, "vmbr5", previewed.Outputs.Get("name"))
			assert.Empty(t, previewed.Warnings)
			assert.Empty(t, l.Writes())

			created := bridge.Apply(inputs)
			assert.Equal(t, "pve1/vmbr5", bridge.ID)
			assert.Equal(t, true, created.Outputs.Get("active"))
			assert.Subset(t, live(l, "vmbr5"), map[string]string{"active": "1", "autostart": "1", "comments": "Internal\n", "bridge_ports": ""})
			bridge.RequireSettled(inputs)

			bridge.Destroy()
			assert.Nil(t, live(l, "vmbr5"))
			assert.Equal(t, 2, reloads(l))
		})
	}
}

func TestEditingOneSettingKeepsAddressesAndWhatWasSetByHand(t *testing.T) {
	l := newLab(t)
	addStanza(l, "auto vmbr5\niface vmbr5 inet static\n\taddress 198.51.100.1/24\n\tbridge-ports eno2\n\tbridge-stp on\n\tmtu 1400\n"+
		"\tpost-up echo 1 > /proc/sys/net/ipv4/ip_forward\n\niface vmbr5 inet6 static\n\taddress fd00::1/64")
	bridge := l.Resource("Bridge", "lan")
	bridge.Import("pve1/vmbr5")
	before := live(l, "vmbr5")

	bridge.Up(on("vmbr5", props{"comment": "LAN"}))

	before["comments"] = "LAN\n"
	assert.Equal(t, before, live(l, "vmbr5"))
}

func TestWhatIsNoLongerDeclaredIsRemoved(t *testing.T) {
	l := newLab(t)
	bridge := l.Resource("Bridge", "lan")
	full := on("vmbr5", props{
		"ports": []string{"eno2"}, "ipv4": "198.51.100.1/24", "ipv6": "fd00::1/64", "gateway6": "fd00::ff", "mtu": 1400,
		"comment": "x", "autostart": false, "vlanAware": true, "vlanIds": []string{"10"},
	})
	assert.Equal(t, false, bridge.Up(full).Outputs.Get("active"))
	bridge.RequireSettled(full)

	bridge.Up(with(full, props{"vlanIds": nil}))
	assert.Equal(t, "2-4094", live(l, "vmbr5")["bridge_vids"])

	bridge.Up(on("vmbr5", nil))
	live := live(l, "vmbr5")
	for _, key := range []string{"cidr", "cidr6", "gateway6", "mtu", "comments", "bridge_vlan_aware", "bridge_ports"} {
		assert.Empty(t, live[key], key)
	}
	assert.Equal(t, "1", live["active"])
}

func TestFalseAndEmptyValuesTurnThingsOff(t *testing.T) {
	l := newLab(t)
	bridge := l.Resource("Bridge", "lan")
	bridge.Up(on("vmbr5", props{"vlanAware": true, "ports": []string{"eno2"}, "ipv4": "198.51.100.1/24", "comment": "x"}))
	off := on("vmbr5", props{"vlanAware": false, "ports": []string{}, "ipv4": "", "comment": ""})

	bridge.Up(off)

	live := live(l, "vmbr5")
	assert.Empty(t, live["bridge_vlan_aware"]+live["bridge_ports"]+live["cidr"]+live["comments"])
	bridge.RequireSettled(off)
}

func TestOtherSpellingsAreNoChange(t *testing.T) {
	l := newLab(t)
	bridge := l.Resource("Bridge", "lan")
	written := on("vmbr5", props{
		"ports": []string{"eno3", "eno2"}, "ipv6": "FD00:0::1/64", "comment": "café #1  \r\n\n  iface x inet dhcp\n",
		"vlanAware": true, "vlanIds": []string{"21-30", "10", "20"},
	})
	bridge.Up(written)
	assert.Subset(t, live(l, "vmbr5"), map[string]string{"comments": "café #1\n\n  iface x inet dhcp\n", "bridge_vids": "10 20-30"})
	bridge.RequireSettled(written)

	respelled := with(written, props{"ports": []string{"eno2", "eno3"}, "ipv6": "fd00::1/64", "vlanIds": []string{"10", "20-30"}})
	assert.Equal(t, providertest.Same, bridge.Preview(respelled).Action)
}

func TestRefreshShowsDriftOfDeclaredSettingsOnly(t *testing.T) {
	l := newLab(t)
	bridge, inputs := l.Resource("Bridge", "lan"), on("vmbr5", props{"comment": "ours", "ports": []string{"eno2"}})
	bridge.Up(inputs)
	stageEdit(l, "vmbr5", pvesim.Params{"comments": "theirs", "mtu": 1400, "delete": "bridge_ports"})
	applyByHand(l)

	assert.Equal(t, []string{"comment", "ports"}, bridge.Refresh().Changes)

	bridge.Up(inputs)
	assert.Subset(t, live(l, "vmbr5"), map[string]string{"comments": "ours\n", "bridge_ports": "eno2", "mtu": "1400"})
}

func TestIgnoredChangesAreNotWrittenBack(t *testing.T) {
	l := newLab(t)
	bridge := l.Resource("Bridge", "lan")
	bridge.IgnoreChanges = []string{"comment"}
	bridge.Up(on("vmbr5", props{"comment": "ours"}))
	stageEdit(l, "vmbr5", pvesim.Params{"comments": "theirs"})
	applyByHand(l)

	bridge.Up(on("vmbr5", props{"comment": "ours", "mtu": 1400}))

	assert.Subset(t, live(l, "vmbr5"), map[string]string{"comments": "theirs\n", "mtu": "1400"})
}

func TestBridgeDeletedByHandIsGone(t *testing.T) {
	l := newLab(t)
	refreshed, destroyed := l.Resource("Bridge", "a"), l.Resource("Bridge", "b")
	require.NoError(t, l.Stack.Together(applying(refreshed, on("vmbr5", nil)), applying(destroyed, on("vmbr6", nil))))
	l.Do(t, "DELETE", networkPath+"/vmbr5", nil)
	l.Do(t, "DELETE", networkPath+"/vmbr6", nil)
	applyByHand(l)
	l.ClearRequests()

	assert.Equal(t, providertest.Delete, refreshed.Refresh().Action)
	destroyed.Destroy()
	assert.Empty(t, l.Writes())
}

func TestUnreachableNodeDoesNotLookLikeADeletion(t *testing.T) {
	l := newLab(t)
	bridge := l.Resource("Bridge", "lan")
	bridge.Up(on("vmbr5", props{"node": "pve3"}))
	l.SetNodeDown("pve3", true)

	_, err := bridge.TryRefresh()

	require.ErrorContains(t, err, "pve3")
	assert.Equal(t, "pve3/vmbr5", bridge.ID)
}

func TestImportedProgramsPreviewClean(t *testing.T) {
	l := newLab(t)
	addStanza(l, "auto bond0\niface bond0 inet manual\n\tbond-slaves eno3 eno2\n\tbond-mode active-backup\n\tbond-xmit-hash-policy layer2\n\n"+
		"iface bond0.40 inet static\n\taddress 198.51.100.1\n\tnetmask 255.255.255.0\n#storage\n\n"+
		"auto vmbr1\niface vmbr1 inet manual\n\tbridge-ports bond0\n\tbridge-vlan-aware yes\n\tbridge-vids 1-100")
	for kind, want := range map[string]props{
		"Bridge": on("vmbr1", props{"ports": []any{"bond0"}, "vlanAware": true, "vlanIds": []any{"1-100"}}),
		"Bond":   on("bond0", props{"ports": []any{"eno2", "eno3"}, "mode": "active-backup"}),
		"Vlan":   on("bond0.40", props{"ipv4": "198.51.100.1/24", "comment": "storage", "autostart": false}),
	} {
		resource := l.Resource(kind, "x")
		program := resource.Import("pve1/" + want["name"].(string))
		assert.Equal(t, want, program)
		resource.RequireSettled(program)
	}
	assert.Empty(t, l.Writes())
}

func TestImportExplainsABadID(t *testing.T) {
	l := newLab(t)
	for id, want := range map[string]string{
		"vmbr0": "use node/name", "pve1/../x": "use node/name",
		"pve1/vmbr9": "pve1 has no Linux bridge named vmbr9; it has: vmbr0", "pve1/eno1": "no Linux bridge named eno1",
	} {
		_, err := l.Resource("Bridge", "x").TryImport(id)
		assert.ErrorContains(t, err, want, id)
	}
}

func TestExistingBridgeIsNeverTakenOver(t *testing.T) {
	l := newLab(t)
	result, err := l.Resource("Bridge", "lan").TryUp(on("vmbr0", props{"comment": "mine"}))

	require.ErrorContains(t, err, "import it with the id pve1/vmbr0")
	assert.Contains(t, result.Preview.Warnings, "vmbr0 already exists")
	assert.Empty(t, l.Writes())
}

func TestManagementBridgeIsNotDeleted(t *testing.T) {
	l := newLab(t)
	bridge := l.Resource("Bridge", "management")
	bridge.Import("pve1/vmbr0")

	_, err := bridge.TryDestroy()

	require.ErrorContains(t, err, "retainOnDelete")
	assert.Empty(t, l.Writes())
}

func TestEditThatWouldLoseDHCPOrHandWrittenLinesIsRefused(t *testing.T) {
	l := newLab(t)
	addStanza(l, "iface vmbr5 inet dhcp\n\tbridge-ports eno2\n\n"+
		"iface vmbr6 inet manual\n\tbridge-ports none\n\niface vmbr6 inet6 manual\n\taccept_ra 2")
	for name, want := range map[string]string{"vmbr5": "the address method dhcp", "vmbr6": "hand-written lines"} {
		bridge := l.Resource("Bridge", name)
		program := bridge.Import("pve1/" + name)
		_, err := bridge.TryApply(with(program, props{"comment": "x"}))
		assert.ErrorContains(t, err, want)
	}
	assert.Empty(t, l.Writes())
}

func TestReplacementOrder(t *testing.T) {
	l := newLab(t)
	bridge := l.Resource("Bridge", "lan")
	bridge.Up(on("vmbr5", nil))

	renamed := bridge.Up(on("vmbr6", props{"ports": []string{"eno2"}}))
	assert.Equal(t, providertest.Replace, renamed.Action)
	assert.False(t, renamed.DeleteFirst, "guests can move over before a portless bridge goes")

	assert.True(t, bridge.Up(on("vmbr7", props{"ports": []string{"eno2"}})).DeleteFirst, "a port has one owner")
	assert.Nil(t, live(l, "vmbr5"))
	assert.Nil(t, live(l, "vmbr6"))
	assert.Equal(t, "eno2", live(l, "vmbr7")["bridge_ports"])
}

func TestBondChangesModeAndPortsInPlace(t *testing.T) {
	l := newLab(t)
	bond := l.Resource("Bond", "uplink")
	backup := on("bond0", props{"ports": []string{"eno2", "eno3"}, "mode": "active-backup", "primary": "eno3"})
	bond.Up(backup)
	bond.RequireSettled(backup)

	lacp := on("bond0", props{"ports": []string{"eno2", "eno4"}, "mode": "802.3ad", "hashPolicy": "layer3+4"})
	assert.Equal(t, providertest.Update, bond.Up(lacp).Action)

	assert.Subset(t, live(l, "bond0"), map[string]string{"slaves": "eno2 eno4", "bond_mode": "802.3ad", "bond_xmit_hash_policy": "layer3+4"})
	bond.RequireSettled(lacp)
}

func TestBondUnderABridgeStaysWhenItsDeletionIsRefused(t *testing.T) {
	l := newLab(t)
	bond := l.Resource("Bond", "uplink")
	bond.Up(on("bond0", props{"ports": []string{"eno2"}, "mode": "active-backup"}))
	stageBridge(l, "vmbr1", pvesim.Params{"bridge_ports": "bond0"})
	applyByHand(l)

	_, err := bond.TryDestroy()

	require.ErrorContains(t, err, "vmbr1")
	assert.NotNil(t, live(l, "bond0"))
}

func TestVlanNamesAndRetagging(t *testing.T) {
	l := newLab(t)
	dotted, numbered, free := l.Resource("Vlan", "a"), l.Resource("Vlan", "b"), l.Resource("Vlan", "c")
	programs := map[*providertest.Resource]props{
		dotted:   on("eno2.40", nil),
		numbered: on("vlan41", props{"parent": "eno2"}),
		free:     on("storage", props{"parent": "eno2", "vlanId": 42}),
	}
	for vlan, program := range programs {
		vlan.Up(program)
		vlan.RequireSettled(program)
	}
	for name, id := range map[string]string{"eno2.40": "40", "vlan41": "41", "storage": "42"} {
		assert.Subset(t, live(l, name), map[string]string{"type": "vlan", "vlan-raw-device": "eno2", "vlan-id": id, "active": "1"})
	}

	assert.Equal(t, providertest.Same, dotted.Preview(on("eno2.40", props{"parent": "eno2", "vlanId": 40})).Action)
	assert.Equal(t, providertest.Replace, free.Up(on("storage", props{"parent": "eno2", "vlanId": 43})).Action)
	assert.Equal(t, "43", live(l, "storage")["vlan-id"])
}

func TestLoginThatCannotListBridgesStillManagesThem(t *testing.T) {
	l := newLab(t)
	l.Stack.Config["apiToken"] = l.NewToken(t, pvesim.Grants{"/nodes/pve1": {"Sys.Modify", "Sys.Audit"}})
	bridge, inputs := l.Resource("Bridge", "lan"), on("vmbr5", props{"comment": "x"})

	bridge.Up(inputs)
	bridge.RequireSettled(inputs)
	bridge.Destroy()

	assert.Equal(t, 2, reloads(l))
	assert.Nil(t, live(l, "vmbr5"))
}
