package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

// loop is a program as a plain loop would declare it.
type loop struct {
	size, maxUnavailable, cores int
	image, nodes                string
}

func (l loop) names() (names []string) {
	for i := range l.size {
		names = append(names, fmt.Sprint("node-", i))
	}
	return names
}

func (l loop) String() string {
	program := fmt.Sprintf(`resources:
  image:
    type: proxmox:Download
    properties: {nodes: [pve1, pve2, pve3], storage: local, url: "https://images.invalid/%s.qcow2"}`, l.image)
	for _, name := range l.names() {
		program += fmt.Sprintf(`
  %s:
    type: proxmox:VirtualMachine
    properties:
      placement: {nodes: [%s], spread: all}
      rollout: {group: all, maxUnavailable: %d}
      waitFor: {agent: true}
      agent: {enabled: true}
      cpu: {cores: %d}
      disks: {scsi0: {storage: ceph, importFrom: "${image.volumeId}"}}
      pciDevices: {hostpci0: {mapping: nic}}
    options: {replaceOnChanges: [disks.scsi0.importFrom], deleteBeforeReplace: true}`, name, l.nodes, l.maxUnavailable, l.cores)
	}
	return program
}

func guestsPerNode(t *testing.T, sim *pvesim.Sim) (counts []int) {
	for _, node := range sim.Nodes() {
		guests := sim.List(t, "/nodes/"+node+"/qemu", nil)
		counts = append(counts, len(slices.DeleteFunc(guests, func(g map[string]string) bool { return g["template"] == "1" })))
	}
	return counts
}

func TestLoopIsRolledThroughARestartANewImageAndADrain(t *testing.T) {
	t.Parallel()
	for size, maxUnavailable := range map[int]int{3: 1, 30: 5} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			sim := pvesim.Test(t, pvesim.Options{BootDelay: 150 * time.Millisecond})
			// A passed-through device rules out a live migration, so that a drain takes guests down.
			sim.Do(t, "POST", "/cluster/mapping/pci", pvesim.Params{"id": "nic", "map": []string{
				"node=pve1,path=0000:7e:00,id=8086:154c", "node=pve2,path=0000:7e:00,id=8086:154c", "node=pve3,path=0000:7e:00,id=8086:154c",
			}})
			program := loop{size, maxUnavailable, 1, "first", "pve1, pve2, pve3"}
			stack := engine.YAML(t, sim.Env(), program.String())
			plugin := notePluginID(t, stack)
			stack.Up()
			mostDown := sim.WatchDowntime(program.names()...)

			// Each edit meets a kill, and then a failure, before a run gets through.
			roll := func(killAfter string, fault pvesim.Fault, parallel string) {
				stack.SetProgram(program.String())
				sim.ClearRequests()
				sim.Inject(pvesim.Fault{Kind: pvesim.HangAfter, Path: "*" + killAfter, Count: pvesim.Always})
				up := upUntil(t, sim, stack, killAfter)
				require.NoError(t, plugin().Kill())
				require.Error(t, up.Wait())
				sim.ClearFaults()
				failure := sim.Inject(fault)
				_, err := stack.Try("up")
				require.ErrorContains(t, err, "Done in this run")
				require.Positive(t, failure.Hits())
				sim.ClearFaults()
				if _, err := stack.Try("up", "--parallel", parallel); err != nil {
					require.ErrorContains(t, err, "run `pulumi up` once more")
					stack.Up()
				}
				assert.LessOrEqual(t, mostDown(), maxUnavailable)
				assert.Empty(t, sim.List(t, "/pools", nil))
			}
			failedStart := pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/status/start", Count: pvesim.Always}
			program.cores = 2
			roll("/status/start", failedStart, "64")
			program.image = "second"
			roll("/status/start", failedStart, "64")
			assert.Equal(t, []int{size / 3, size / 3, size / 3}, guestsPerNode(t, sim))
			program.nodes = "pve1, pve3"
			roll("/status/shutdown", failedStart, "2")

			counts := guestsPerNode(t, sim)
			assert.ElementsMatch(t, []int{0, size / 2, size - size/2}, counts)
			assert.Positive(t, mostDown())
			assert.Empty(t, stack.Preview("--refresh").Changes)
		})
	}
}

func TestHundredPlacedGuestsDifferByAtMostOnePerNode(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	program := "resources:"
	for i := range 100 {
		program += fmt.Sprintf("\n  vm-%d: {type: proxmox:VirtualMachine, properties: {placement: {spread: all}, started: false}}", i)
	}
	engine.YAML(t, sim.Env(), program).Up()
	assert.ElementsMatch(t, []int{34, 33, 33}, guestsPerNode(t, sim))
}

func TestUnhealthyReplacementKeepsItsPredecessorAndHoldsUpTheRest(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	program := func(size int) string {
		text := "resources:"
		for i := range 2 {
			text += fmt.Sprintf(`
  web-%d:
    type: proxmox:VirtualMachine
    properties: {clone: {vmId: 9000}, rollout: {group: web}, waitFor: {agent: true, timeout: 1s}, disks: {scsi0: {size: %dG}}}
    options: {replaceOnChanges: [disks.scsi0.size]}`, i, size)
		}
		return text
	}
	stack := engine.YAML(t, sim.Env(), program(4))
	stack.Up()
	sim.SetVMBehavior(102, pvesim.VMBehavior{NoAgent: true})
	stack.SetProgram(program(5))
	for range 2 {
		_, err := stack.Try("up", "--continue-on-error")
		require.ErrorContains(t, err, "is kept, as its replacement has failed")
		assert.Equal(t, []int{3, 0, 0}, guestsPerNode(t, sim))
	}
	sim.SetVMBehavior(102, pvesim.VMBehavior{})
	// The engine deletes the kept guest whether the edit stays or is taken back.
	const warning = `VM 10[01] was kept when its replacement failed.*deletes its volumes scsi0`
	stack.SetProgram(program(4))
	assert.Regexp(t, warning, stack.Preview().Text)
	stack.SetProgram(program(5))
	assert.Regexp(t, warning, stack.Preview().Text)
	stack.Up()
	assert.Equal(t, []int{2, 0, 0}, guestsPerNode(t, sim))
}

func TestGuestWhoseReplacementFailedCanBeKeptAsTheManualSays(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	program := func(notes string) string {
		return `resources:
  web:
    type: proxmox:VirtualMachine
    properties: {clone: {vmId: 9000}, rollout: {group: web}, waitFor: {agent: true, timeout: 1s}, description: ` + notes + `}
    options: {replaceOnChanges: [description]}`
	}
	stack := engine.YAML(t, sim.Env(), program("first"))
	stack.Up()
	sim.SetVMBehavior(101, pvesim.VMBehavior{NoAgent: true})
	stack.SetProgram(program("second"))
	_, err := stack.Try("up")
	require.ErrorContains(t, err, "timed out")

	stack.SetProgram(program("first"))
	var state struct {
		Version    int            `json:"version"`
		Deployment map[string]any `json:"deployment"`
	}
	require.NoError(t, json.Unmarshal([]byte(stack.Pulumi("stack", "export")), &state))
	state.Deployment["resources"] = slices.DeleteFunc(state.Deployment["resources"].([]any), func(entry any) bool {
		delete(entry.(map[string]any), "delete")
		return entry.(map[string]any)["id"] == "101"
	})
	edited, err := json.Marshal(state)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "state.json")
	require.NoError(t, os.WriteFile(file, edited, 0o600))
	stack.Pulumi("stack", "import", "--file", file)
	sim.Do(t, "POST", "/nodes/pve1/qemu/101/status/stop", nil)
	sim.Do(t, "DELETE", "/nodes/pve1/qemu/101", nil)
	sim.Do(t, "DELETE", "/pools", pvesim.Params{"poolid": sim.List(t, "/pools", nil)[0]["poolid"]})

	assert.Empty(t, stack.Preview("--refresh").Changes)
	assert.EqualValues(t, 100, stack.Resources()["web"].Outputs["vmId"])
}
