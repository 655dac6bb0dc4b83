package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

func TestProxmoxerWorksAgainstTheSimulator(t *testing.T) {
	t.Parallel()
	python := filepath.Join(engine.Linked(t, "venv"), "bin", "python")
	sim := pvesim.Test(t, pvesim.Options{})
	sim.AllowInvalidRequests()

	caFile, image := filepath.Join(t.TempDir(), "ca.pem"), filepath.Join(t.TempDir(), "seed.iso")
	require.NoError(t, os.WriteFile(caFile, []byte(sim.CACert()), 0o600))
	require.NoError(t, os.WriteFile(image, make([]byte, 4096), 0o600))

	cmd := exec.CommandContext(t.Context(), python, "testdata/proxmoxer_client.py", image)
	cmd.Env = []string{
		"ENDPOINT=" + sim.Endpoint(), "CA_FILE=" + caFile,
		"API_TOKEN=" + sim.APIToken(), "ROOT_PASSWORD=" + pvesim.RootPassword,
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	seen, err := cmd.Output()
	require.NoError(t, err, stderr.String())

	assert.JSONEq(t, `{
		"release": "9.1", "nodes": ["pve1", "pve2", "pve3"],
		"clone": "OK", "start": "OK", "status": "running", "cores": 3,
		"upload": "OK", "uploaded": [4096],
		"badValue": [400, ["cores"]], "wrongPassword": "refused"
	}`, string(seen))
	assert.Equal(t, "50% & more", strings.TrimSpace(sim.Get(t, "/nodes/pve1/qemu/200/config", nil)["description"]))
}
