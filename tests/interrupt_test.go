package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

const waitingVM = `resources:
  web:
    type: proxmox:VirtualMachine
    properties: {clone: {vmId: 9000}, waitFor: {ipv4: true, timeout: 1h}}`

// upUntil starts `pulumi up`, and returns it once the simulator has had a request with that ending.
func upUntil(t *testing.T, sim *pvesim.Sim, stack *engine.Stack, ending string) *exec.Cmd {
	t.Helper()
	up := exec.CommandContext(t.Context(), engine.Tool(t, "pulumi"), "up", "--yes", "--skip-preview", "--non-interactive")
	up.Dir = stack.Sandbox.Dir()
	for name, value := range stack.Sandbox.Env {
		up.Env = append(up.Env, name+"="+value)
	}
	require.NoError(t, up.Start())
	require.Eventually(t, func() bool {
		return slices.ContainsFunc(sim.Requests(), func(r pvesim.Request) bool { return strings.HasSuffix(r.Path, ending) })
	}, 5*time.Minute, 20*time.Millisecond)
	return up
}

// intercept makes the stack's engine start a shell script in place of a plugin, whose path the script finds in $real.
func intercept(t *testing.T, stack *engine.Stack, plugin, script string) {
	t.Helper()
	dir := t.TempDir()
	script = fmt.Sprintf("#!/bin/sh\nreal='%s'\n%s\n", plugin, script)
	require.NoError(t, os.WriteFile(filepath.Join(dir, filepath.Base(plugin)), []byte(script), 0o700))
	stack.Sandbox.Env["PATH"] = dir + string(os.PathListSeparator) + stack.Sandbox.Env["PATH"]
}

// notePluginID returns a function that finds the plugin's latest process.
func notePluginID(t *testing.T, stack *engine.Stack) func() *os.Process {
	t.Helper()
	dir := t.TempDir()
	intercept(t, stack, pluginPath(), fmt.Sprintf(`echo $$ > '%s/pid'; exec "$real" "$@"`, dir))
	return func() *os.Process {
		text, err := os.ReadFile(filepath.Join(dir, "pid"))
		require.NoError(t, err)
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		require.NoError(t, err)
		process, err := os.FindProcess(pid)
		require.NoError(t, err)
		return process
	}
}

func TestCtrlCEndsAWaitAndTheNextRunFinishesTheVM(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{NoAgent: true})
	stack := engine.YAML(t, sim.Env(), waitingVM)
	up := upUntil(t, sim, stack, "/network-get-interfaces")
	require.NoError(t, up.Process.Signal(os.Interrupt))
	require.Error(t, up.Wait())
	require.EqualValues(t, "100", stack.Resources()["web"].ID)

	sim.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{})
	assert.Equal(t, []string{"update"}, stack.Up().Steps["web"])
	assert.Len(t, sim.List(t, "/nodes/pve1/qemu", nil), 2, "the template and one VM")
	assert.Empty(t, sim.Get(t, "/nodes/pve1/qemu/100/config", nil)["description"])
}

// A plugin that outlives the CLI sees its call cancelled, just as after Ctrl-C, but nobody records what it returns.
func TestVMIsPickedUpAfterTheCLIWasKilled(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{NoAgent: true})
	stack := engine.YAML(t, sim.Env(), waitingVM)
	up := upUntil(t, sim, stack, "/network-get-interfaces")
	require.NoError(t, up.Process.Kill())
	require.Error(t, up.Wait())
	require.Empty(t, stack.Resources())

	stack.Pulumi("cancel", "--yes")
	sim.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{})
	assert.Contains(t, stack.Up().Text, "continuing with VM 100")
	assert.Len(t, sim.List(t, "/nodes/pve1/qemu", nil), 2, "the template and one VM")
	assert.Equal(t, 1, sim.VMBoots(t, 100))
	stack.Refresh("--clear-pending-creates")
	assert.NotContains(t, stack.Preview("--expect-no-changes").Text, "pending")
}

func TestContainerIsPickedUpAfterThePluginAndTheCLIWereKilled(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{TaskDurations: map[string]time.Duration{"vzcreate": 8 * time.Second}})
	sim.StoreFile(t, "pve1", "local:vztmpl/debian-12.tar.zst", []byte("root file system"))
	stack := engine.YAML(t, sim.Env(), `resources:
  db:
    type: proxmox:Container
    properties: {osTemplate: "local:vztmpl/debian-12.tar.zst", rootfs: {storage: local-lvm, size: 2G}}`)
	plugin := notePluginID(t, stack)
	up := upUntil(t, sim, stack, "/status")
	require.NoError(t, plugin().Kill())
	require.NoError(t, up.Process.Kill())
	require.Error(t, up.Wait())

	stack.Pulumi("cancel", "--yes")
	assert.Contains(t, stack.Up().Text, "continuing with container 100")
	assert.Len(t, sim.List(t, "/nodes/pve1/lxc", nil), 1)
	stack.Destroy()
	assert.Empty(t, sim.List(t, "/nodes/pve1/lxc", nil))
}
