package options_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

func TestWhatWasSetByHandOutlivesTheProgram(t *testing.T) {
	providertest.OnBothVersions(t, pvesim.Options{}, func(t *testing.T, l *providertest.Lab) {
		l.Do(t, "PUT", "/cluster/options", pvesim.Params{
			"tag-style": "color-map=prod:ff0000", "next-id": "lower=500,upper=900", "keyboard": "en-us",
			"migration": "secure,network=198.51.100.0/24",
		})
		read := func() map[string]string { return l.Get(t, "/cluster/options", nil) }
		byHand := read()
		options := l.Resource("ClusterOptions", "options")
		program := props{"description": "Lab", "keyboard": "de", "migration": props{"type": "insecure"}, "tags": props{"shape": "full"}}
		options.Up(program)
		options.RequireSettled(program)
		assert.Subset(t, read(), props{"keyboard": "de", "description": "Lab\n"})
		assert.Contains(t, read()["migration"], "198.51.100.0/24")
		assert.Contains(t, read()["tag-style"], "prod:ff0000")

		options.Up(providertest.With(program, props{"description": nil, "keyboard": "fr"}))
		assert.Subset(t, read(), props{"keyboard": "fr", "description": ""})
		options.Destroy()
		assert.Equal(t, byHand, read())
	})
}

func TestRenamedResourceKeepsItsValues(t *testing.T) {
	l := providertest.NewLab(t, pvesim.Options{})
	program := props{"node": "pve1", "timeZone": "Europe/Vienna"}
	old := l.Resource("NodeTimeZone", "old")
	old.Up(program)
	l.Stack.Run(func() {
		l.Resource("NodeTimeZone", "new").Apply(program)
		old.Destroy()
	})
	assert.Equal(t, "Europe/Vienna", l.Get(t, "/nodes/pve1/time", nil)["timezone"])
}

func TestRepositoriesAreFoundByWhatTheyAre(t *testing.T) {
	providertest.OnBothVersions(t, pvesim.Options{}, func(t *testing.T, l *providertest.Lab) {
		type file struct {
			Path         string
			Repositories []struct {
				URIs, Components []string
				Enabled          int
			}
		}
		enabled := func() (entries []string, files []file) {
			var sources struct{ Files []file }
			require.NoError(t, l.Call("GET", "/nodes/pve1/apt/repositories", nil, &sources))
			for _, f := range sources.Files {
				for _, r := range f.Repositories {
					if r.Enabled == 1 {
						entries = append(entries, path.Base(r.URIs[0])+" "+r.Components[0])
					}
				}
			}
			return entries, sources.Files
		}
		ceph := map[pvesim.Version]string{pvesim.V8: "ceph-quincy", pvesim.V9: "ceph-squid"}[l.Version()]
		declared := map[*providertest.Resource]props{}
		for name, on := range map[string]bool{"enterprise": false, "ceph-enterprise": false,
			"no-subscription": true, "ceph-no-subscription": true} {
			declared[l.Resource("NodeAptRepository", name)] = props{"node": "pve1", "name": name, "enabled": on}
		}
		applyAll := func() {
			var steps []func() error
			for r, program := range declared {
				steps = append(steps, func() error { _, err := r.TryApply(program); return err })
			}
			require.NoError(t, l.Stack.Together(steps...))
		}
		applyAll()
		want := []string{"debian main", "pve pve-no-subscription", ceph + " no-subscription"}
		got, files := enabled()
		assert.ElementsMatch(t, want, got)

		for _, f := range files {
			if strings.Contains(f.Path, "pve-enterprise") {
				l.Do(t, "POST", "/nodes/pve1/apt/repositories", pvesim.Params{"path": f.Path, "index": 0, "enabled": 1})
				l.InsertRepository("pve1", f.Path, "https://example.com/tools", "stable", "main")
			}
		}
		for r := range declared {
			r.Refresh()
		}
		applyAll()
		got, _ = enabled()
		assert.ElementsMatch(t, append(want, "tools main"), got)

		for r := range declared {
			r.Destroy()
		}
		got, _ = enabled()
		assert.ElementsMatch(t, []string{"debian main", "tools main", "pve pve-enterprise", ceph + " enterprise"}, got)
	})
}

func TestHostsEntriesLeaveTheOtherLinesAndTheNodesOwnName(t *testing.T) {
	l := providertest.NewLab(t, pvesim.Options{})
	const byHand = "127.0.0.1\tlocalhost\n# storage\n192.0.2.10  pve1.example.com pve1 # the node\n"
	l.Do(t, "POST", "/nodes/pve1/hosts", pvesim.Params{"data": byHand})
	var steps []func() error
	var entries []*providertest.Resource
	for i := range 10 {
		entry := l.Resource("NodeHostsEntry", fmt.Sprint("host", i))
		program := props{"node": "pve1", "address": fmt.Sprint("198.51.100.", i), "names": []any{fmt.Sprint("host", i)}}
		entries, steps = append(entries, entry), append(steps, func() error { _, err := entry.TryApply(program); return err })
	}
	require.NoError(t, l.Stack.Together(steps...))
	assert.Equal(t, 10, strings.Count(l.Get(t, "/nodes/pve1/hosts", nil)["data"], "198.51.100."))

	own := l.Resource("NodeHostsEntry", "own")
	_, err := own.TryApply(providertest.With(own.Import("pve1/192.0.2.10"), props{"names": []any{"other"}}))
	require.ErrorContains(t, err, "must keep the name pve1")
	for _, entry := range append(entries, own) {
		entry.Destroy()
	}
	assert.Equal(t, byHand, l.Get(t, "/nodes/pve1/hosts", nil)["data"])
}

func TestGuestsFollowTheClustersTagCase(t *testing.T) {
	for _, sensitive := range []bool{false, true} {
		l := providertest.NewLab(t, pvesim.Options{})
		l.Resource("ClusterOptions", "options").Up(props{"tags": props{"caseSensitive": sensitive}})
		vm := l.VM("vm")
		tagged := func(tag string) props {
			return props{"clone": props{"vmId": providertest.TemplateID}, "tags": []any{tag}}
		}
		vm.Up(tagged("Template"))
		vm.RequireSettled(tagged("Template"))
		assert.Equal(t, sensitive, vm.Config()["tags"] == "Template")
		assert.Equal(t, sensitive, vm.Up(tagged("TEMPLATE")).Action == providertest.Update)
		assert.Equal(t, sensitive, vm.Config()["tags"] == "TEMPLATE")
		vm.Set(pvesim.Params{"tags": "template"})
		assert.Equal(t, sensitive, vm.Refresh().Action == providertest.Update)
	}
}

func TestMigrationNetworkThatWasAddedByHandOutlivesADestroy(t *testing.T) {
	l := providertest.NewLab(t, pvesim.Options{})
	options := l.Resource("ClusterOptions", "options")
	options.Up(providertest.Props{"migration": providertest.Props{"type": "insecure"}})
	l.Do(t, "PUT", "/cluster/options", pvesim.Params{"migration": "type=insecure,network=127.0.0.0/8"})
	options.Destroy()
	assert.JSONEq(t, `{"type": "secure", "network": "127.0.0.0/8"}`, l.Get(t, "/cluster/options", nil)["migration"])
}

func TestRenamingWithoutAnAliasSaysWhatIsNoLongerPutBack(t *testing.T) {
	l := providertest.NewLab(t, pvesim.Options{})
	old := l.Resource("ClusterOptions", "old")
	old.Up(providertest.Props{"keyboard": "de"})
	l.Stack.Run(func() {
		l.Resource("ClusterOptions", "new").Apply(providertest.Props{"keyboard": "de"})
		assert.Contains(t, old.Destroy().Warnings, "cannot put back the earlier values of keyboard")
	})
}
