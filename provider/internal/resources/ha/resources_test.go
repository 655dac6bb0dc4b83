package ha_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func (f fixture) resource(kind string) *providertest.Resource {
	return f.Resource(kind, "it")
}

func (f fixture) manage(sids ...string) {
	for _, id := range sids {
		f.Do(f.T, "POST", "/cluster/ha/resources", params{"sid": id})
	}
}

func TestHaGroupFollowsItsInputs(t *testing.T) {
	t.Parallel()
	f := setUp(t, pvesim.V8, 0)
	full := props{"name": "web", "nodes": props{"pve1": 2, "pve2": 0}, "strict": true, "failback": false, "comment": "front"}
	group := f.resource("HaGroup")
	f.Inject(pvesim.Fault{Kind: pvesim.ReplyLost, Method: "POST"})
	group.Up(full)
	assert.Subset(t, f.Get(t, "/cluster/ha/groups/web", nil),
		map[string]string{"nodes": "pve1:2,pve2:0", "restricted": "1", "nofailback": "1", "comment": "front"})
	group.RequireSettled(full)

	other := f.resource("HaGroup")
	_, err := other.TryApply(full)
	require.ErrorContains(t, err, "pulumi import")
	assert.Equal(t, full, other.Import("web"))

	f.Do(t, "PUT", "/cluster/ha/groups/web", params{"nodes": "pve1:2,pve3"})
	group.Refresh()
	assert.Equal(t, []string{"nodes.pve2", "nodes.pve3"}, group.Preview(full).Changes)
	bare := props{"name": "web", "nodes": props{"pve2": 1}}
	group.Up(bare)
	assert.Equal(t, bare, f.resource("HaGroup").Import("web"))
	group.Destroy()
	assert.Empty(t, f.placements())
}

func TestHaGroupHandsOverToARuleAfterTheUpgrade(t *testing.T) {
	t.Parallel()
	f := setUp(t, pvesim.V8, 1)
	group, inputs := f.resource("HaGroup"), props{"name": "web", "nodes": props{"pve1": 1}}
	group.Up(inputs)
	f.converge(nil, tree{"group": "web"})
	f.Upgrade()

	assert.Contains(t, group.Refresh().Warnings, "HaRule <name> ha-group-web")
	assert.Equal(t, providertest.Same, group.Up(inputs).Action)
	_, err := group.TryPreview(props{"name": "web", "nodes": props{"pve2": 1}})
	require.ErrorContains(t, err, "ha-group-web")

	rule := f.resource("HaRule")
	program := rule.Import("ha-group-web")
	group.Destroy()
	rule.RequireSettled(program)
	assert.Equal(t, []string{"ha-group-web pve1:1 vm:100"}, f.placements())
}

func TestEachKindNamesTheOtherOnTheWrongVersion(t *testing.T) {
	onBoth(t, 0, func(t *testing.T, f fixture) {
		kind, other, inputs := "HaGroup", "HaRule", props{"name": "web", "nodes": props{"pve1": 1}}
		if f.Version() == pvesim.V8 {
			kind, other, inputs["vmIds"] = other, kind, []any{100}
		}
		_, err := f.resource(kind).TryPreview(inputs)
		require.ErrorContains(t, err, "use a "+other)
		_, err = f.resource(kind).TryApply(inputs)
		require.ErrorContains(t, err, "use a "+other)
	})
}

func TestHaRuleOwnsOnlyTheGuestsThatItLists(t *testing.T) {
	t.Parallel()
	f := setUp(t, pvesim.V9, 3)
	inputs := props{"name": "web", "vmIds": []any{101}, "nodes": props{"pve2": 1}, "strict": true, "enabled": false, "comment": "c"}
	rule := f.resource("HaRule")
	_, err := rule.TryUp(inputs)
	require.ErrorContains(t, err, "guest 101 is not under HA")
	f.manage("vm:101", "vm:102")
	f.Inject(pvesim.Fault{Kind: pvesim.ReplyLost, Method: "POST"})
	rule.Up(inputs)
	assert.Equal(t, inputs, f.resource("HaRule").Import("web"))

	f.converge(nil, tree{"group": "web"})
	rule.RequireSettled(inputs)
	inputs = props{"name": "web", "vmIds": []any{102}, "nodes": props{"pve3": 1}}
	f.Inject(pvesim.Fault{Kind: pvesim.ReplyLost, Method: "PUT"})
	rule.Up(inputs)
	assert.Equal(t, props{"name": "web", "vmIds": []any{100, 102}, "nodes": props{"pve3": 1}}, f.resource("HaRule").Import("web"))
	f.awaitService(102, "pve3, started")

	f.Do(t, "DELETE", "/cluster/ha/resources/vm:102", nil)
	f.manage("vm:102")
	rule.Refresh()
	assert.Equal(t, []string{"vmIds"}, rule.Up(inputs).Changes)
	assert.Equal(t, []string{"web pve3:1 vm:100,vm:102"}, f.placements())
	rule.Destroy()
	assert.Empty(t, f.placements())
	assert.Len(t, f.List(t, "/cluster/ha/resources", nil), 3)
}

func TestHaRuleKeepsGuestsApartOrTogether(t *testing.T) {
	t.Parallel()
	f := setUp(t, pvesim.V9, 2)
	f.manage("vm:100", "vm:101")
	rule, inputs := f.resource("HaRule"), props{"name": "pair", "vmIds": []any{101, 100}, "affinity": "apart"}
	rule.Up(inputs)
	rule.RequireSettled(inputs)
	f.awaitService(101, "pve2, started")

	inputs["affinity"] = "together"
	assert.Equal(t, providertest.Update, rule.Up(inputs).Action)
	f.awaitService(101, "pve1, started")

	result := rule.Up(props{"name": "pair", "vmIds": []any{100}, "nodes": props{"pve1": 1}})
	assert.Equal(t, providertest.Replace, result.Action)
	assert.Equal(t, []string{"pair pve1:1 vm:100"}, f.placements())
}

func TestPreviewRefusesRulesThatCannotWork(t *testing.T) {
	t.Parallel()
	f := setUp(t, pvesim.V9, 0)
	for want, inputs := range map[string]props{
		"either nodes":       {"name": "web", "vmIds": []any{100}},
		"at least one guest": {"name": "web", "vmIds": []any{}, "nodes": props{"pve1": 1}},
		"at least two":       {"name": "web", "vmIds": []any{100, 100}, "affinity": "apart"},
		"at least one node":  {"name": "web", "vmIds": []any{100}, "nodes": props{}},
		"not a node name":    {"name": "web", "vmIds": []any{100}, "nodes": props{"pve1:9,pve2": 1}},
		"from 0 to 1000":     {"name": "web", "vmIds": []any{100}, "nodes": props{"pve1": -1}},
		"garbles":            {"name": "web", "vmIds": []any{100}, "nodes": props{"pve1": 1}, "comment": "a — b"},
		"one line":           {"name": "web", "vmIds": []any{100}, "nodes": props{"pve1": 1}, "comment": "a\nb"},
		"pve1, pve2, pve3":   {"name": "web", "vmIds": []any{providertest.Unknown}, "nodes": props{"pve9": 1}},
	} {
		_, err := f.resource("HaRule").TryPreview(inputs)
		assert.ErrorContains(t, err, want)
	}
}

func TestCommentThatProxmoxDropsIsNoDrift(t *testing.T) {
	t.Parallel()
	f := setUp(t, pvesim.V8, 0)
	group, inputs := f.resource("HaGroup"), props{"name": "web", "nodes": props{"pve1": 1}, "comment": "0"}
	group.Up(inputs)
	group.RequireSettled(inputs)
}
