package settings_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

type (
	tree   = lifecycle.Tree
	config = settings.Config
)

type args struct {
	Comment  *string  `pulumi:"comment,optional"  pve:"comment"  as:"comment"`
	Enabled  *bool    `pulumi:"enabled,optional"  pve:"disable"  as:"disable"`
	Port     *int     `pulumi:"port,optional"     pve:"port"     default:"80" range:"1..65535"`
	Path     *string  `pulumi:"path,optional"     pve:"path"     is:"fixed"`
	Password *string  `pulumi:"password,optional" pve:"password" is:"writeOnly"`
	Nodes    []string `pulumi:"nodes,optional"    pve:"nodes"    as:"[]node"`
	VMIDs    []int    `pulumi:"vmIds,optional"    pve:"vms"      as:"[]vmid" is:"members"`
	Mailto   []string `pulumi:"mailto,optional"   pve:"mailto"   is:"array"`
	Devices  []struct {
		Node string  `pulumi:"node"          pve:"/node"`
		Path *string `pulumi:"path,optional" pve:"/path"`
	} `pulumi:"devices,optional" pve:"map"`
	Keep *struct {
		Last  *int `pulumi:"last,optional"  pve:"/keep-last"`
		Daily *int `pulumi:"daily,optional" pve:"/keep-daily" since:"9.1"`
	} `pulumi:"keep,optional" pve:"prune"`
	Links map[string]struct {
		MAC *string `pulumi:"mac,optional" pve:"/mac" as:"mac"`
		MTU *int    `pulumi:"mtu,optional" pve:"/mtu"`
	} `pulumi:"links,optional" slots:"link:2"`
}

var table = settings.NewTable[args](settings.Dialect{})

func list(items ...any) []any { return append([]any{}, items...) }

func TestPlanWritesOnlyWhatIsOwnedAndDiffers(t *testing.T) {
	t.Parallel()
	unknown := lifecycle.Unknown{}
	for name, c := range map[string]struct {
		before, now  tree
		live, writes config
	}{
		"undeclared key stays":    {nil, tree{"port": 81.0}, config{"comment": "theirs"}, config{"port": "81"}},
		"dropped key goes":        {tree{"comment": "ours"}, nil, config{"comment": "ours"}, config{"comment": ""}},
		"default needs no write":  {nil, tree{"port": 80.0, "enabled": true}, config{}, config{}},
		"true removes disable":    {nil, tree{"enabled": true}, config{"disable": "1"}, config{"disable": ""}},
		"a set has no order":      {nil, tree{"nodes": list("b", "a", "a")}, config{"nodes": "a\nb"}, config{}},
		"an array has an order":   {nil, tree{"mailto": list("b c", "a")}, config{"mailto": "a\nb c"}, config{"mailto": "b c\na"}},
		"undeclared option stays": {nil, tree{"keep": tree{"last": 2.0}}, config{"prune": "x=1"}, config{"prune": "keep-last=2,x=1"}},
		"dropped option goes":     {tree{"keep": tree{"last": 2.0}}, nil, config{"prune": "keep-last=2,x=1"}, config{"prune": "x=1"}},
		"dropped device goes":     {tree{"links": tree{"link0": tree{}}}, nil, config{"link0": "x=1"}, config{"link0": ""}},
		"unknown removes nothing": {tree{"nodes": list("a")}, tree{"nodes": list(unknown)}, config{"nodes": "a"}, config{}},
		"fixed key stays":         {tree{"path": "/a"}, nil, config{"path": "/a"}, config{}},
		"other members stay": {
			tree{"vmIds": list(100.0)}, tree{"vmIds": list(102.0)}, config{"vms": "vm:100,ct:101"}, config{"vms": "101,102"},
		},
		"dropped members go": {tree{"vmIds": list(100.0)}, nil, config{"vms": "100,101"}, config{"vms": "101"}},
		"array of objects": {
			nil, tree{"devices": list(tree{"node": "a", "path": "03:00"}, tree{"node": "b"})}, nil, config{"map": "node=a,path=03:00\nnode=b"},
		},
		"unread value is written once":    {tree{"password": "a"}, tree{"password": "a"}, config{}, config{}},
		"unread value is written again":   {tree{"password": "a"}, tree{"password": "b"}, config{}, config{"password": "b"}},
		"unread value is removed":         {tree{"password": "a"}, nil, config{}, config{"password": ""}},
		"unread value of a remade object": {tree{"password": "a"}, tree{"password": "a"}, nil, config{"password": "a"}},
	} {
		plan := table.Plan(settings.Input{Before: c.before, Recorded: c.before, Now: c.now, Live: c.live})
		require.NoError(t, plan.Err(), name)
		assert.Equal(t, c.writes, plan.Writes, name)
	}
}

func TestWhatAnImportLearnedIsNotOwned(t *testing.T) {
	t.Parallel()
	live := config{"vms": "100,101", "comment": "theirs"}
	plan := table.Plan(settings.Input{Recorded: table.Import(live), Now: tree{"port": 81.0}, Live: live})
	assert.Equal(t, config{"port": "81"}, plan.Writes)
}

func TestMembersOfAFailedRunAreStillOwned(t *testing.T) {
	t.Parallel()
	in := settings.Input{Before: tree{"vmIds": lifecycle.Unknown{}}, Recorded: tree{"vmIds": list(100.0)}, Live: config{"vms": "100,101"}}
	assert.Equal(t, config{"vms": "101"}, table.Plan(in).Writes)
}

func TestIgnoredInputIsNeitherWrittenNorRemoved(t *testing.T) {
	t.Parallel()
	plan := table.Plan(settings.Input{
		Before: tree{"comment": "a"}, Now: tree{"port": 81.0, "enabled": false}, Live: config{"comment": "b", "port": "82"},
		Ignored: func(path ...string) bool { return slices.Contains([]string{"comment", "port"}, path[0]) },
	})
	assert.Equal(t, config{"disable": "1"}, plan.Writes)
}

func TestUnreadConfigGetsEveryOwnedSetting(t *testing.T) {
	t.Parallel()
	plan := table.Plan(settings.Input{
		Before: tree{"comment": "a", "nodes": list("a")}, Now: tree{"port": 80.0}, Unread: true, Restore: config{"comment": "earlier"},
	})
	assert.Equal(t, config{"port": "80", "comment": "earlier", "nodes": ""}, plan.Writes)
}

func TestPlanRefusesWhatProxmoxWouldRefuseOrMisread(t *testing.T) {
	t.Parallel()
	for want, now := range map[string]tree{
		`path: Proxmox cannot change it from "/a"`: {"path": "/b"},
		"port: 0 is too small":                     {"port": 0.0},
		"not a node name":                          {"nodes": list("a,b")},
		"not a VMID":                               {"vmIds": list(5.0)},
		"one line":                                 {"mailto": list("a\nb")},
		"another option":                           {"devices": list(tree{"node": "a,path=x"})},
	} {
		assert.ErrorContains(t, table.Plan(settings.Input{Now: now, Live: config{"path": "/a"}}).Err(), want)
	}
}

func TestNestedAnswerImportsAndPlansClean(t *testing.T) {
	t.Parallel()
	var live pve.Values
	require.NoError(t, json.Unmarshal([]byte(`{
		"comment": "{\"not\": \"nested\"}", "disable": true, "port": 8006, "nodes": ["b", "a"], "mailto": ["x y", "z"], "vms": null,
		"map": ["path=03:00,node=a", {"node": "b"}], "prune": {"keep-last": "3", "keep-daily": 7}, "link1": "mtu=9000"
	}`), &live))
	imported := table.Import(live)
	assert.Equal(t, tree{
		"comment": `{"not": "nested"}`, "enabled": false, "port": 8006.0, "nodes": list("b", "a"), "mailto": list("x y", "z"),
		"devices": list(tree{"node": "a", "path": "03:00"}, tree{"node": "b"}),
		"keep":    tree{"last": 3.0, "daily": 7.0}, "links": tree{"link1": tree{"mtu": 9000.0}},
	}, imported)
	assert.Empty(t, table.Plan(settings.Input{Before: imported, Now: imported, Live: live}).Writes)
	assert.Equal(t, imported, table.Observe(imported, live))
	assert.True(t, table.IsArray("map") && table.IsArray("mailto") && !table.IsArray("nodes"))
	assert.Equal(t, []settings.Requirement{{Input: "keep.daily", Major: 9, Minor: 1}}, table.Requirements(imported))
}

func TestReadReportsDriftOfDeclaredInputsOnly(t *testing.T) {
	t.Parallel()
	declared := tree{
		"comment": " spaced ", "port": 81.0, "password": "kept", "nodes": list("a"), "vmIds": list(102.0, 100.0), "enabled": false,
		"links": tree{"link0": tree{"mac": "bc-24-11-00-00-01"}, "link1": tree{}},
	}
	live := config{"comment": "spaced", "vms": "100,101", "link0": "mac=BC:24:11:00:00:01,mtu=1400", "path": "/theirs"}
	assert.Equal(t, tree{
		"comment": " spaced ", "port": 80.0, "password": "kept", "nodes": list(), "vmIds": list(100.0), "enabled": true,
		"links": tree{"link0": tree{"mac": "bc-24-11-00-00-01"}},
	}, table.Read(declared, live, false))
}

func TestReadOfAnImportLeavesDefaultsOut(t *testing.T) {
	t.Parallel()
	live := config{"port": "80", "disable": "0", "path": "/a", "vms": "100,101"}
	assert.Equal(t, tree{"path": "/a", "vmIds": list(100.0, 101.0)}, table.Read(tree{"vmIds": list(100.0)}, live, true))
}

func TestCompareDropsOnlyRespellings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		input           string
		old, now        any
		imported, stays bool
	}{
		{"nodes", list("a", "b"), list("b", "a"), false, false},
		{"mailto", list("a", "b"), list("b", "a"), false, true},
		{"port", nil, 80.0, true, false},
		{"port", nil, 80.0, false, true},
		{"port", 80.0, lifecycle.Unknown{}, false, true},
		{"password", nil, "new", true, true},
	} {
		d := &lifecycle.Diff{
			New: tree{"nested": tree{c.input: c.now}}, Imported: c.imported,
			Changes: []lifecycle.Change{{Path: lifecycle.Path{"nested", c.input}, Old: c.old, New: c.now}},
		}
		table.Compare(d, "nested")
		assert.Equal(t, c.stays, len(d.Changes) == 1, "%+v", c)
	}
}
