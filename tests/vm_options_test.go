package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

// vmProgram declares VM 120 under the given name, with more properties and options in flow style.
func vmProgram(name, properties, options string) string {
	return fmt.Sprintf(`
resources:
  %s:
    type: proxmox:VirtualMachine
    properties: {node: pve1, vmId: 120, clone: {name: ubuntu-template}, %s}
    options: {%s}
`, name, properties, options)
}

func TestResourceOptionsWorkOnNestedPaths(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	config := func() map[string]string { return sim.Get(t, "/nodes/pve1/qemu/120/config", nil) }
	stack := engine.YAML(t, sim.Env(), vmProgram("web", "networks: {net0: {vlan: 1}}, disks: {scsi0: {size: 4}}", ""))
	stack.Up()
	identity, oldURN := config()["smbios1"], stack.Resources()["web"].URN

	sim.Do(t, "PUT", "/nodes/pve1/qemu/120/config", pvesim.Params{"net0": strings.Replace(config()["net0"], "tag=1", "tag=2", 1)})
	stack.SetProgram(vmProgram("renamed", "networks: {net0: {vlan: 3, firewall: true}}, disks: {scsi0: {size: 4G}}",
		fmt.Sprintf(`ignoreChanges: [networks.net0.vlan], aliases: [%q]`, oldURN)))
	assert.Equal(t, map[string]int{"update": 1}, stack.Up().Changes)
	assert.Contains(t, config()["net0"], "firewall=1,tag=2")
	assert.Equal(t, identity, config()["smbios1"])

	stack.SetProgram(vmProgram("renamed", "disks: {scsi0: {size: 5G}}", `replaceOnChanges: ["disks.*.size"]`))
	assert.Equal(t, "delete-replaced", stack.Up().Steps["renamed"][0], "a pinned id makes the old VM go first")
	assert.NotEqual(t, identity, config()["smbios1"])

	stack.SetProgram(vmProgram("renamed", "disks: {scsi0: {size: 5G}}", "retainOnDelete: true"))
	stack.Up()
	stack.Destroy()
	assert.Contains(t, config()["scsi0"], "size=5G")
}

func TestTimedOutCreateIsTrackedThroughARefreshAndFinished(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.SetVMBehavior(120, pvesim.VMBehavior{NoAgent: true})
	const outputs = "outputs: {address: \"${web.ipv4Address}\"}\n"
	stack := engine.YAML(t, sim.Env(), vmProgram("web", "waitFor: {ipv4: true}", "customTimeouts: {create: 5s}")+outputs)
	_, err := stack.Try("up")
	require.ErrorContains(t, err, "stopped waiting for an IPv4 address of VM 120")
	stack.Refresh()

	sim.SetVMBehavior(120, pvesim.VMBehavior{})
	assert.Equal(t, []string{"update"}, stack.Up().Steps["web"])
	assert.Regexp(t, `^127\.`, stack.Outputs()["address"])
	assert.Equal(t, 1, sim.VMBoots(t, 120))
}

func TestImportedVMOwnsOnlyWhatItsProgramDeclares(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	for _, id := range []int{120, 121} {
		sim.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{
			"vmid": id, "name": "firewall", "agent": "1", "memory": 2048, "description": "by hand",
			"tags": "edge", "scsi0": "local-lvm:8,discard=on",
			"ide2": "none,media=cdrom", "net0": "virtio,bridge=vmbr0", "serial0": "socket", "start": 1,
		})
	}
	config := func() map[string]string { return sim.Get(t, "/nodes/pve1/qemu/120/config", nil) }
	adopted := vmProgram("web", "memory: 2048, tags: [edge]", `import: pve1/120`)
	stack := engine.YAML(t, sim.Env(), adopted)
	stack.Up()

	generated := filepath.Join(t.TempDir(), "generated.yaml")
	_, err := stack.Try("import", "proxmox:index:VirtualMachine", "other", "121", "--protect=false", "--out", generated)
	require.NoError(t, err)
	code, err := os.ReadFile(generated)
	require.NoError(t, err)
	other := regexp.MustCompile(`(?m)^resources:\n`).ReplaceAllString(string(code), "")
	stack.SetProgram(adopted + other)
	assert.Empty(t, stack.Up("--refresh").Changes)
	for _, request := range sim.Requests() {
		require.Equal(t, "GET", request.Method, request)
	}

	sim.Do(t, "PUT", "/nodes/pve1/qemu/120/config", pvesim.Params{"memory": 1024, "onboot": 1})
	drift := stack.Refresh("--diff").Text
	assert.Regexp(t, `memory\s*: 2048 => 1024`, drift)
	assert.NotContains(t, drift, "onBoot")

	stack.SetProgram(vmProgram("web", "memory: 2048", "") + other)
	stack.Up()
	assert.Subset(t, config(), map[string]string{"memory": "2048", "description": "by hand"})
	assert.NotContains(t, config(), "tags")
}

func TestRenameWithoutAnAliasKeepsTheVM(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	identity := func() string { return sim.Get(t, "/nodes/pve1/qemu/120/config", nil)["smbios1"] }
	stack := engine.YAML(t, sim.Env(), vmProgram("web", "started: false", ""))
	stack.Up()
	original := identity()

	stack.SetProgram(vmProgram("renamed", "started: false", ""))
	_, err := stack.Try("up", "--continue-on-error")
	require.ErrorContains(t, err, `still declares this object, as "renamed"`)

	stack.SetProgram(vmProgram("renamed", "started: false", "import: pve1/120"))
	assert.Equal(t, []string{"delete"}, stack.Up().Steps["web"])
	assert.Equal(t, original, identity())

	_, err = stack.Try("import", "proxmox:index:VirtualMachine", "third", "120", "--protect=false")
	require.NoError(t, err)
	stack.SetProgram(vmProgram("third", "started: false", ""))
	assert.Equal(t, []string{"delete"}, stack.Up().Steps["renamed"])
	assert.Equal(t, original, identity())

	stack.Destroy()
	assert.Equal(t, []string{"9000"}, guestIDs(t, sim))
}
