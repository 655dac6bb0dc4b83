package firewall_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/fwconfig"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/firewall"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

func TestDroppedFieldsGoAndARuleDeletedByHandReturnsToItsPlace(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		firewall := l.Resource("ClusterFirewall", "cluster")
		firewall.Up(props{"rules": rules(drop("23"), with(accept("80"), props{"source": "192.0.2.0/24", "comment": "Web"}), accept("443"))})
		program := props{"rules": rules(drop("23"), accept("80"), accept("443"))}
		firewall.Up(program)
		stored := l.List(t, cluster+"/rules", nil)[1]
		assert.Empty(t, stored["source"]+stored["comment"])
		firewall.RequireSettled(program)

		l.Do(t, http.MethodDelete, cluster+"/rules/0", nil)
		assert.Equal(t, providertest.Update, firewall.Refresh().Action)
		assert.Equal(t, []string{"POST " + cluster + "/rules"}, l.WritesDuring(func() { firewall.Up(program) }))
		assert.Equal(t, []string{"DROP 23", "ACCEPT 80", "ACCEPT 443"}, listed(l, cluster+"/rules"))
	})
}

func TestRuleIsInsertedBetweenRulesAndGroups(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		for _, name := range []string{"web", "mail"} {
			l.Resource("FirewallGroup", name).Up(props{"name": name, "rules": rules(accept("80"))})
		}
		firewall, groups := l.Resource("NodeFirewall", "node"), rules(props{"group": "web"}, props{"group": "mail"})
		firewall.Up(props{"node": "pve2", "rules": slices.Concat(rules(accept("1"), accept("2")), groups)})
		program := props{"node": "pve2", "rules": slices.Concat(rules(accept("1"), accept("2"), drop("3")), groups)}

		assert.Len(t, l.WritesDuring(func() { firewall.Up(program) }), 3, "add, move and enable the one rule")

		assert.Equal(t, []string{"ACCEPT 1", "ACCEPT 2", "DROP 3", "web", "mail"}, listed(l, "/nodes/pve2/firewall/rules"))
		assert.Empty(t, slices.Concat(listed(l, "/nodes/pve1/firewall/rules"), listed(l, cluster+"/rules")))
		firewall.RequireSettled(program)
		firewall.RequireRefused(with(program, props{"node": "pve9"}), "pve9")
	})
}

// The simulator's own first-match filter gives the verdicts, after every write and so at every point of interruption.
func TestEveryPacketGetsItsOldOrItsNewVerdictThroughoutAnEdit(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		const ports = 5
		random := rand.New(rand.NewPCG(1, 2))
		draw := func() props {
			list := []any{}
			for range random.IntN(6) {
				first := 1 + random.IntN(ports)
				span := strconv.Itoa(first)
				if last := first + random.IntN(3); last > first {
					span = fmt.Sprint(first, ":", last)
				}
				list = append(list, with([]props{accept(span), drop(span)}[random.IntN(2)], props{"enabled": random.IntN(8) > 0}))
			}
			return props{"enabled": true, "inputPolicy": []string{"ACCEPT", "DROP"}[random.IntN(2)], "rules": list}
		}
		var states [][ports]bool
		look := func() {
			var verdicts [ports]bool
			for i := range verdicts {
				verdicts[i] = l.FirewallAdmits("pve1", runner, i+1)
			}
			states = append(states, verdicts)
		}
		firewall, changed := l.Resource("ClusterFirewall", "cluster"), 0
		firewall.Apply(draw())
		afterEachWrite(l, look)
		for range 40 {
			states = nil
			look()
			program := draw()
			firewall.Apply(program)
			before, after := states[0], states[len(states)-1]
			for i := range before {
				if before[i] != after[i] {
					changed++
					continue
				}
				for step, state := range states {
					require.Equal(t, before[i], state[i], "port %d after write %d towards %v", i+1, step, program)
				}
			}
			firewall.RequireSettled(program)
		}
		assert.Positive(t, changed)
	})
}

func TestPreviewSaysWhatWillDoNothing(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		warnings := func(typeName string, program props) string {
			return l.Resource(typeName, "subject").Preview(program).Warnings
		}
		assert.Contains(t, warnings("ClusterFirewall", props{"rules": rules(accept("80"))}), "set enabled to true")
		assert.Contains(t, warnings("NodeFirewall", props{"node": "pve1", "rules": rules(accept("80"))}), "while the cluster's is off")

		l.Do(t, http.MethodPut, cluster+"/options", params{"enable": 1})
		forward := props{"node": "pve1", "rules": rules(with(drop("80"), props{"direction": "forward"}))}
		assert.Contains(t, warnings("NodeFirewall", forward), "need nftables")
		assert.Empty(t, warnings("NodeFirewall", with(forward, props{"nftables": true})))

		guest := func(enabled, filtered bool) string {
			return warnings("VirtualMachine", props{
				"node": "pve1", "networks": props{"net0": props{"bridge": "vmbr0", "firewall": filtered}},
				"firewall": props{"enabled": enabled, "rules": rules(accept("80"))},
			})
		}
		assert.Contains(t, guest(false, true), "set firewall.enabled to true")
		assert.Contains(t, guest(true, false), "set networks.net0.firewall to true")
		assert.Empty(t, guest(true, true))

		named := props{"node": "pve1", "rules": rules(with(drop("80"), props{"source": "+dc/bots"}), props{"group": "web"})}
		assert.Regexp(t, `(?s)IP set "bots" does not exist.*group "web" does not exist`, warnings("NodeFirewall", named))
		l.Stack.Run(func() {
			warnings("FirewallIpSet", props{"name": "bots"})
			warnings("FirewallGroup", props{"name": "web"})
			assert.Empty(t, warnings("NodeFirewall", named))
		})
		assert.Empty(t, l.Writes())
	})
}

func TestBadRulesAreRefusedByName(t *testing.T) {
	inLab(t, func(_ *testing.T, l *lab) {
		firewall := l.Resource("ClusterFirewall", "cluster")
		for want, change := range map[string]props{
			"needs a protocol":          {"protocol": nil},
			"not a port":                {"destinationPort": "80 -j ACCEPT"},
			"cannot mix IPv4 and IPv6":  {"source": "192.0.2.1", "destination": "2001:db8::1"},
			`write "192.0.2.0/24"`:      {"source": "192.0.2.9/24"},
			"give direction and action": {"action": nil},
			"goes only with":            {"group": "web"},
			`the nearest is "HTTPS"`:    {"macro": "HTTPSS"},
			"a guest's own rules":       {"source": "+guest/admins"},
		} {
			firewall.RequireRefused(props{"rules": rules(accept("22"), with(accept("80"), change))}, want)
		}
		firewall.RequireRefused(props{"rules": slices.Repeat(rules(accept("80")), 1001)}, "the most is 1000")
	})
}

func TestEveryOptionAndRuleFieldHasAnInput(t *testing.T) {
	t.Parallel()
	check := func(path string, table *settings.Table, leftOut map[string]string) {
		for _, key := range []string{"delete", "digest"} {
			leftOut[key] = "part of every edit"
		}
		providertest.RequireCoverage(t, path, table, leftOut)
	}
	check(cluster+"/options", new(firewall.ClusterFirewall).Table(), map[string]string{})
	check("/nodes/{node}/firewall/options", new(firewall.NodeFirewall).Table(), map[string]string{})
	check("/cluster/sdn/vnets/{vnet}/firewall/options", new(firewall.VnetFirewall).Table(), map[string]string{})
	check("/nodes/{node}/qemu/{vmid}/firewall/options", fwconfig.GuestTable, map[string]string{"node": "the path", "vmid": "the path"})
	providertest.RequireCoverage(t, cluster+"/rules/{pos}", fwconfig.RuleTable, map[string]string{
		"delete": "a rule is never edited", "digest": "part of every edit", "pos": "the list's order", "moveto": "the list's order",
		"type": "direction has its values, but for group, which is an input of its own",
	})
}
