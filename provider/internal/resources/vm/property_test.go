package vm_test

import (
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

// generator writes random valid programs for one VM, and remembers what they must have left behind.
type generator struct {
	providertest.Step
	initial props
	sizes   map[string]int
	data    map[string]pvesim.DataID
	kept    []pvesim.DataID
	last    props
	boots   int
}

func pick[T any](a *generator, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(a.T, label)
}

func (a *generator) next() props {
	disks, networks := props{}, props{}
	for _, slot := range []string{"scsi1", "sata0", "virtio0"} {
		if pick(a, slot, false, true, true) {
			a.sizes[slot] = max(a.sizes[slot], pick(a, "size", 1, 2, 5))
			disks[slot] = with(nil, props{
				"storage": a.Storage(), "size": fmt.Sprint(a.sizes[slot]),
				"backup": pick[any](a, "backup", nil, false), "cache": pick[any](a, "cache", nil, nil, "writeback"),
			})
		}
	}
	for _, slot := range []string{"net1", "net2"} {
		if pick(a, slot, false, true) {
			networks[slot] = with(nil, props{
				"bridge": "vmbr0", "vlan": pick[any](a, "vlan", nil, 5, 6), "ipv4": pick[any](a, "ipv4", nil, "dhcp", "192.0.2.9/24"),
			})
		}
	}
	cloudInit := pick[any](a, "cloudInit", nil, props{"user": "ops", "storage": "ceph"}, props{"userData": userData})
	if cloudInit == nil && len(disks) == 0 {
		// Static addresses need a cloud-init drive, which has no disk to take its storage from.
		cloudInit = props{"storage": "ceph"}
	}
	return with(a.initial, props{
		"node": pick(a, "node", "pve1", "pve1", "pve2"), "disks": disks, "networks": networks,
		"started": pick[any](a, "started", nil, true, false),
		"memory":  pick[any](a, "memory", nil, 1024, 2048), "tags": pick[any](a, "tags", nil, []any{}, []any{"b", "A"}),
		"description": pick[any](a, "description", nil, "", "a,b=c\n"), "cdroms": pick[any](a, "cdroms", nil, props{"ide0": props{}}),
		"cloudInit": cloudInit,
	})
}

func (a *generator) verify(program props) {
	vm := providertest.Guest{Resource: a.Resource, Lab: a.Lab}
	config := vm.CurrentConfig()
	require.Equal(a.T, program["node"], vm.Node())
	require.LessOrEqual(a.T, vm.Boots(), a.boots+1, "at most one restart")
	a.boots = vm.Boots()
	if started, declared := program["started"]; declared {
		require.Equal(a.T, started, vm.Status() == "running")
	}
	if memory, declared := program["memory"]; declared {
		require.Equal(a.T, fmt.Sprint(memory), config["memory"])
	} else if a.last["memory"] != nil {
		require.NotContains(a.T, config, "memory")
	}
	for _, slot := range []string{"net1", "net2"} {
		nic, declared := program["networks"].(props)[slot].(props)
		require.Equal(a.T, declared, config[slot] != "", slot)
		require.Equal(a.T, nic["vlan"] != nil, strings.Contains(config[slot], fmt.Sprint("tag=", nic["vlan"])), slot)
		require.Equal(a.T, strings.TrimSuffix(fmt.Sprint("ip=", nic["ipv4"]), "ip=<nil>"), config["ipconfig"+slot[3:]])
	}
	a.verifyDisks(vm, program["disks"].(props), config)
	a.last = program
}

func (a *generator) verifyDisks(vm providertest.Guest, disks props, config map[string]string) {
	for _, slot := range []string{"scsi1", "sata0", "virtio0"} {
		declared, _ := disks[slot].(props)
		if declared == nil {
			require.NotContains(a.T, config, slot)
			delete(a.data, slot)
			continue
		}
		require.Regexp(a.T, fmt.Sprintf(`^%s:.*size=%sG`, declared["storage"], declared["size"]), config[slot])
		require.Equal(a.T, declared["backup"] != nil, strings.Contains(config[slot], "backup=0"))
		require.Equal(a.T, declared["cache"] != nil, strings.Contains(config[slot], "cache=writeback"))
		if a.data[slot] == "" {
			a.data[slot] = vm.Data(slot)
			a.kept = append(a.kept, a.data[slot])
		}
		require.Equal(a.T, a.data[slot], vm.Data(slot), "the data in %s", slot)
	}
	for _, data := range a.kept {
		_, found := a.Lab.FindData(data)
		require.True(a.T, found, "a disk's data is lost")
	}
}

func TestAnySequenceOfProgramsConvergesAndLosesNoData(t *testing.T) {
	t.Parallel()
	providertest.CheckSequences(t, "VirtualMachine", func(step providertest.Step) (func() props, func(props)) {
		a := &generator{Step: step, sizes: map[string]int{}, data: map[string]pvesim.DataID{}}
		a.initial = pick(a, "initial", clone(nil), props{"efiDisk": props{"storage": "local-lvm"}})
		return a.next, a.verify
	})
}
