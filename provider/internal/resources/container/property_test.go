package container_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestMain(m *testing.M) {
	if err := providertest.SeedSequences(); err != nil {
		panic(err)
	}
	m.Run()
}

var volumeSlots = []string{"rootfs", "mp0", "mp1"}

// generator writes random valid programs for one container, and remembers what they must have left behind.
type generator struct {
	providertest.Step
	ct      providertest.Guest
	initial props
	volumes props
	sizes   map[string]int
	data    map[string]pvesim.DataID
	kept    []pvesim.DataID
	boots   int
}

func pick[T any](a *generator, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(a.T, label)
}

func (a *generator) next() props {
	a.volumes = props{}
	for _, slot := range volumeSlots {
		if slot == "rootfs" || pick(a, slot, false, true, true) {
			a.sizes[slot] = max(a.sizes[slot], pick(a, "size", 4, 5, 8))
			declared := with(volume(fmt.Sprint(a.sizes[slot])), props{
				"storage": a.Storage(), "acl": pick[any](a, "acl", nil, true),
			})
			a.volumes[slot] = declared
			if slot != "rootfs" {
				declared["path"] = "/" + slot + pick(a, "path", "", "", "/inner")
			}
		}
	}
	networks := props{}
	for _, slot := range []string{"net1", "net10"} {
		if pick(a, slot, false, true) {
			networks[slot] = with(nil, props{
				"bridge": "vmbr0", "vlan": pick[any](a, "vlan", nil, 5), "ipv4": pick[any](a, "ipv4", nil, "dhcp", "192.0.2.9/24"),
			})
		}
	}
	return with(a.initial, props{
		"node": pick(a, "node", "pve1", "pve1", "pve2"), "rootfs": a.volumes["rootfs"],
		"mounts": with(a.volumes, props{"rootfs": nil}), "networks": networks,
		"started": pick[any](a, "started", nil, true, false), "memory": pick[any](a, "memory", nil, 1024), "swap": pick[any](a, "swap", nil, 0),
		"hostname": pick[any](a, "hostname", nil, "one", "two"), "tags": pick[any](a, "tags", nil, []any{}, []any{"b", "A"}),
		"description": pick[any](a, "description", nil, "", "a,b=c\n"), "dnsServers": pick[any](a, "dnsServers", nil, []any{"192.0.2.53"}),
		"features": pick[any](a, "features", nil, props{"nesting": true}, props{"nesting": false}), "ha": pick[any](a, "ha", nil, nil, props{}),
	})
}

func (a *generator) verify(program props) {
	ct, l := a.ct, a.ct.Lab
	config := l.Get(l.T, ct.Path("/config"), pvesim.Params{"current": 1})
	require.Equal(a.T, program["node"], ct.Node())
	require.LessOrEqual(a.T, ct.Boots(), a.boots+1, "at most one restart")
	a.boots = ct.Boots()
	if started, declared := program["started"]; declared {
		require.Equal(a.T, started, ct.Status() == "running")
	}
	for _, key := range []string{"memory", "swap"} {
		require.Equal(a.T, fmt.Sprint(cmp.Or[any](program[key], 512)), config[key])
	}
	features, _ := program["features"].(props)
	require.Equal(a.T, features["nesting"] == true, config["features"] == "nesting=1")
	require.Equal(a.T, program["dnsServers"] != nil, config["nameserver"] != "")
	require.Equal(a.T, program["ha"] != nil, len(l.List(l.T, "/cluster/ha/resources", nil)) == 1)
	for _, slot := range []string{"net1", "net10"} {
		nic, declared := program["networks"].(props)[slot].(props)
		require.Equal(a.T, declared, config[slot] != "", slot)
		require.Equal(a.T, nic["vlan"] != nil, strings.Contains(config[slot], "tag=5"), slot)
		require.Equal(a.T, nic["ipv4"] != nil, strings.Contains(config[slot], fmt.Sprint("ip=", nic["ipv4"])), slot)
	}
	a.verifyVolumes(config)
}

func (a *generator) verifyVolumes(config map[string]string) {
	for _, slot := range volumeSlots {
		declared, _ := a.volumes[slot].(props)
		if declared == nil {
			require.NotContains(a.T, config, slot)
			delete(a.data, slot)
			continue
		}
		require.Regexp(a.T, fmt.Sprintf(`^%s:.*size=%sG`, declared["storage"], declared["size"]), config[slot])
		require.Equal(a.T, declared["acl"] != nil, strings.Contains(config[slot], "acl=1"))
		require.Equal(a.T, slot != "rootfs", strings.Contains(config[slot], fmt.Sprint("mp=", declared["path"], ",")))
		if a.data[slot] == "" {
			a.data[slot] = a.ct.Data(slot)
			a.kept = append(a.kept, a.data[slot])
		}
		require.Equal(a.T, a.data[slot], a.ct.Data(slot), "the data in %s", slot)
	}
	for _, data := range a.kept {
		_, found := a.ct.Lab.FindData(data)
		require.True(a.T, found, "a volume's data is lost")
	}
}

func TestAnySequenceOfProgramsConvergesAndLosesNoData(t *testing.T) {
	t.Parallel()
	providertest.CheckSequences(t, "Container", func(step providertest.Step) (func() props, func(props)) {
		l := withOSTemplates(step.Lab)
		a := &generator{
			Step: step, ct: providertest.Guest{Resource: step.Resource, Lab: l}, initial: props{"osTemplate": debian},
			sizes: map[string]int{}, data: map[string]pvesim.DataID{},
		}
		if pick(a, "cloned", false, true) {
			golden(l, nil)
			a.initial = clone(nil)
		}
		return a.next, a.verify
	})
}
