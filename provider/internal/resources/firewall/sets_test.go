package firewall_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func entries(cidrs ...string) []any {
	all := make([]any, len(cidrs))
	for i, cidr := range cidrs {
		all[i] = props{"cidr": cidr}
	}
	return all
}

func networks(first, count int) (cidrs []string) {
	for i := first; i < first+count; i++ {
		cidrs = append(cidrs, fmt.Sprintf("10.%d.%d.0/24", i/256, i%256))
	}
	return cidrs
}

func TestLargeSetChangesByItsDifferenceAndRefreshesInOneRequest(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		const path = cluster + "/ipset/allowed"
		set := l.Resource("FirewallIpSet", "allowed")
		set.Apply(props{"name": "allowed", "entries": entries(networks(0, 4000)...)})

		wanted := networks(30, 4020)
		program := props{"name": "allowed", "entries": entries(wanted...)}
		assert.Len(t, l.WritesDuring(func() { set.Apply(program) }), 80)
		assert.ElementsMatch(t, wanted, column(l, path, "cidr"))

		l.ClearRequests()
		set.RequireSettled(program)
		var reads []string
		for _, request := range l.Requests() {
			if strings.HasPrefix(request.Path, cluster) {
				reads = append(reads, request.Path)
			}
		}
		assert.Equal(t, []string{path}, reads)
		set.RequireRefused(props{"name": "allowed", "entries": entries(networks(0, 20_001)...)}, "the most is 20000")
	})
}

func TestProxmoxsSpellingOfEntriesIsNoDifference(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		gateway := l.Resource("FirewallAlias", "gateway").Up(props{"name": "Gateway", "cidr": "192.0.2.1"}).Outputs.Text("reference")
		set := l.Resource("FirewallIpSet", "mixed")
		program := func(cidrs ...string) props { return props{"name": "mixed", "entries": entries(cidrs...)} }
		set.RequireRefused(program("198.51.100.9/24"), `write "198.51.100.0/24"`)
		set.RequireRefused(program("192.0.2.7", "192.0.2.7/32"), "twice")

		all := program("2001:0DB8:0:1::/64", "192.0.2.7/32", "198.51.100.0/24", gateway)
		set.Up(all)
		set.RequireSettled(all)
		set.Up(program("198.51.100.0/24", gateway))
		assert.ElementsMatch(t, []string{"198.51.100.0/24", "dc/gateway"}, column(l, cluster+"/ipset/mixed", "cidr"))
	})
}

func TestExceptionInASetIsInPlaceBeforeItsNetworkAndGoesAfterIt(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		set := l.Resource("FirewallIpSet", "admins")
		set.Up(props{"name": "admins", "entries": entries()})
		l.Resource("ClusterFirewall", "cluster").Up(props{"enabled": true, "rules": rules(with(accept("80"), props{"source": "+dc/admins"}))})
		afterEachWrite(l, func() { assert.False(t, l.FirewallAdmits("pve1", runner, 80)) })

		set.Up(props{"name": "admins", "entries": []any{props{"cidr": "203.0.113.0/24"}, props{"cidr": runner, "noMatch": true}}})
		assert.True(t, l.FirewallAdmits("pve1", "203.0.113.8", 80))
		set.Up(props{"name": "admins", "entries": entries()})
		assert.False(t, l.FirewallAdmits("pve1", "203.0.113.8", 80))
	})
}

func TestWhatARuleStillNamesIsNotDeleted(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		const guest = "/nodes/pve2/qemu/200/firewall"
		l.Do(t, http.MethodPost, "/nodes/pve2/qemu", params{"vmid": 200})
		for _, c := range []struct {
			typeName, place, path string
			program               props
			user                  params
		}{
			{"FirewallIpSet", "guest 200", guest, props{"name": "bots"}, params{"type": "in", "action": "DROP", "source": "+bots"}},
			{"FirewallGroup", "node pve3", "/nodes/pve3/firewall", props{"name": "web"}, params{"type": "group", "action": "web"}},
			{
				"FirewallAlias", "the cluster", cluster, props{"name": "office", "cidr": "192.0.2.0/24"},
				params{"type": "out", "action": "DROP", "dest": "dc/Office"},
			},
		} {
			object := l.Resource(c.typeName, "named")
			object.Up(c.program)
			l.Do(t, http.MethodPost, c.path+"/rules", c.user)
			_, err := object.TryDestroy()
			require.ErrorContains(t, err, "take it out of the rules of "+c.place)
			object.RequireSettled(c.program)

			l.Do(t, http.MethodDelete, c.path+"/rules/0", nil)
			object.Destroy()
		}
	})
}
