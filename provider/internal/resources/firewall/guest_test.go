package firewall_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

var guarded = props{
	"enabled": true, "outputPolicy": "DROP",
	"aliases": props{"proxy": props{"cidr": "192.0.2.80"}},
	"ipSets":  props{"peers": props{"entries": entries("guest/proxy", "198.51.100.0/24"), "comment": "May be reached"}},
	"rules":   rules(accept("443"), props{"direction": "out", "action": "ACCEPT", "destination": "+guest/peers"}),
}

func onBothKinds(t *testing.T, test func(*testing.T, providertest.Guest, props)) {
	t.Parallel()
	const osTemplate = "local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst"
	volume := props{"storage": "ceph", "size": "2G"}
	for typeName, origin := range map[string]props{
		"VirtualMachine": {"disks": props{"scsi0": volume}}, "Container": {"osTemplate": osTemplate, "rootfs": volume},
	} {
		t.Run(typeName, func(t *testing.T) {
			inLab(t, func(t *testing.T, l *lab) {
				l.StoreFixture(osTemplate, make([]byte, 4096))
				l.Do(t, http.MethodPut, cluster+"/options", params{"enable": 1})
				test(t, providertest.Guest{Resource: l.Resource(typeName, "web"), Lab: l}, with(origin, props{
					"node": "pve1", "vmId": 120, "networks": props{"net0": props{"bridge": "vmbr0", "firewall": true}}, "firewall": guarded,
				}))
			})
		})
	}
}

func requireGuarded(t *testing.T, g providertest.Guest) {
	t.Helper()
	require.Subset(t, g.Lab.Get(t, g.Path("/firewall/options"), nil), map[string]string{"enable": "1", "policy_out": "DROP"})
	require.Equal(t, []string{"ACCEPT 443", "ACCEPT"}, listed(g.Lab, g.Path("/firewall/rules")))
	require.ElementsMatch(t, []string{"guest/proxy", "198.51.100.0/24"}, column(g.Lab, g.Path("/firewall/ipset/peers"), "cidr"))
}

func TestGuestsFirewallIsCompleteBeforeEachFirstStartAndFollowsIt(t *testing.T) {
	onBothKinds(t, func(t *testing.T, g providertest.Guest, program props) {
		for _, rebuilt := range []bool{false, true} {
			g.ForceReplace, g.DeleteBeforeReplace = rebuilt, rebuilt
			writes := g.Lab.WritesDuring(func() { g.Up(program) })
			start := slices.IndexFunc(writes, func(write string) bool { return strings.HasSuffix(write, "/status/start") })
			require.Positive(t, start)
			assert.NotContains(t, strings.Join(writes[start:], " "), "/firewall")
			requireGuarded(t, g)
		}
		g.ForceReplace = false
		assert.Empty(t, slices.Concat(column(g.Lab, cluster+"/ipset", "name"), column(g.Lab, cluster+"/aliases", "name")))

		program["node"] = "pve2"
		g.Up(program)
		requireGuarded(t, g)
		g.RequireSettled(program)

		imported := g.Lab.NewStack("other").Resource(map[bool]string{true: "Container", false: "VirtualMachine"}[g.IsContainer()], "web")
		printed := imported.Import(g.ID)
		assert.Equal(t, guarded["rules"], printed["firewall"].(props)["rules"])
		imported.RequireSettled(printed)
	})
}

func TestGuestsFirewallIsRepairedEditedAndRemovedWithoutARestart(t *testing.T) {
	onBothKinds(t, func(t *testing.T, g providertest.Guest, program props) {
		l := g.Lab
		g.Up(program)
		l.Do(t, http.MethodPost, g.Path("/firewall/rules"), params{"type": "in", "action": "ACCEPT", "enable": 1})
		l.Do(t, http.MethodDelete, g.Path("/firewall/ipset/peers"), params{"force": 1})
		l.Do(t, http.MethodPost, g.Path("/firewall/aliases"), params{"name": "manual", "cidr": "192.0.2.9"})
		assert.Equal(t, providertest.Update, g.Refresh().Action)
		g.Up(program)
		requireGuarded(t, g)

		g.RequireRefused(with(program, props{"firewall": with(guarded, props{"ipSets": nil})}), "silently stop matching")

		delete(program, "firewall")
		g.Up(program)
		g.RequireSettled(program)
		assert.Empty(t, slices.Concat(listed(l, g.Path("/firewall/rules")), column(l, g.Path("/firewall/ipset"), "name")))
		assert.Equal(t, []string{"manual"}, column(l, g.Path("/firewall/aliases"), "name"))
		assert.Equal(t, 1, g.Boots())
	})
}

func TestInheritedRulesStayUnlessAListIsDeclared(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.Do(t, http.MethodPost, "/nodes/pve1/qemu/9000/firewall/rules", params{
			"type": "in", "action": "ACCEPT", "proto": "tcp", "dport": 22, "enable": 1,
		})
		for name, c := range map[string]struct {
			firewall props
			want     []string
		}{
			"undeclared": {props{"enabled": true}, []string{"ACCEPT 22"}},
			"declared":   {props{"rules": rules(accept("443"))}, []string{"ACCEPT 443"}},
			"empty":      {props{"rules": rules()}, nil},
		} {
			vm, program := l.VM(name), props{"clone": props{"vmId": 9000}, "firewall": c.firewall}
			vm.Up(program)
			assert.Equal(t, c.want, listed(l, vm.Path("/firewall/rules")), name)
			vm.RequireSettled(program)
		}
	})
}

func TestEmptyIPSetIsRecordedAsSuchAndItsEarlierRecordOpens(t *testing.T) {
	onBothKinds(t, func(t *testing.T, g providertest.Guest, program props) {
		program = with(program, props{"firewall": props{"ipSets": props{"none": props{"entries": []any{}}}}})
		recordAsEarlier := func() {
			earlier := resource.NewPropertyValue(map[string]any{"ipSets": map[string]any{"none": map[string]any{"comment": []any{}}}})
			g.Outputs["firewall"] = earlier
		}
		g.Up(program)
		assert.Equal(t, props{"entries": []any{}}, g.Outputs.Get("firewall.ipSets.none"))

		recordAsEarlier()
		g.RequireSettled(program)
		assert.Nil(t, g.Outputs.Get("firewall.ipSets.none.comment"))

		recordAsEarlier()
		g.Up(with(program, props{"description": "edited"}))
		assert.Equal(t, props{"entries": []any{}}, g.Outputs.Get("firewall.ipSets.none"))

		recordAsEarlier()
		g.Destroy()
		assert.NotContains(t, column(g.Lab, "/cluster/resources", "vmid"), "120")
	})
}
