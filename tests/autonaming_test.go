package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

func TestAutonamingNamesANewGuestOnce(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	stack := engine.YAML(t, sim.Env(), vmProgram("web", "started: false", ""))
	stack.SetConfig(map[string]any{"pulumi:autonaming": map[string]any{"mode": "disabled"}})
	_, err := stack.Try("preview")
	require.ErrorContains(t, err, "pulumi:autonaming config is disabled")

	stack.SetConfig(map[string]any{"pulumi:autonaming": map[string]any{"pattern": "lab_${name}-${hex(4)}"}})
	stack.Up()
	assert.Regexp(t, `^lab-web-[0-9a-f]{4}$`, sim.Get(t, "/nodes/pve1/qemu/120/config", nil)["name"])

	stack.SetConfig(map[string]any{"pulumi:autonaming": map[string]any{"mode": "disabled"}})
	assert.Empty(t, stack.Preview("--refresh").Changes)
}
