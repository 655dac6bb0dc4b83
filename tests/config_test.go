package tests

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

const oneBareVM = `
resources:
  web: {type: proxmox:VirtualMachine, properties: {node: pve3, vmId: 120, started: false}}`

func pluginPath() string { return filepath.Join(engine.Root(), "bin", "pulumi-resource-proxmox") }

func TestRotatedTokenAndEndpointReplaceNothingEvenAfterTheOldTokenIsRevoked(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	stack := engine.YAML(t, nil, oneBareVM)
	rotate := func(old, name string) (secret string) {
		var token struct{ Value string }
		require.NoError(t, sim.Call(http.MethodPost, "/access/users/pulumi@pve/token/"+name, pvesim.Params{"privsep": 0}, &token))
		sim.Do(t, http.MethodDelete, "/access/users/pulumi@pve/token/"+old, nil)
		stack.SetSecret("proxmox:apiToken", "pulumi@pve!"+name+"="+token.Value)
		return token.Value
	}
	stack.SetConfig(map[string]any{"proxmox:endpoint": sim.Endpoint(), "proxmox:tlsFingerprint": sim.TLSFingerprint()})
	rotate("ci", "first")
	stack.Up()
	before := sim.Get(t, "/nodes/pve3/qemu/120/config", nil)

	secret := rotate("first", "second")
	stack.SetConfig(map[string]any{"proxmox:endpoint": sim.NodeEndpoint("pve2")})
	_, err := stack.Try("refresh")
	require.ErrorContains(t, err, "--run-program")
	assert.Empty(t, stack.Up().Steps["web"])
	assert.Equal(t, before, sim.Get(t, "/nodes/pve3/qemu/120/config", nil))
	stack.Refresh()
	assert.NotContains(t, stack.Stored(), secret)

	rotate("second", "third")
	stack.Destroy("--run-program")
	assert.Empty(t, sim.List(t, "/nodes/pve3/qemu", nil))
}

func TestCredentialsFromTheEnvironmentNeverReachTheState(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	stack := engine.YAML(t, sim.Env(), oneBareVM)
	output := stack.Up("--debug").Text
	_, secret, _ := strings.Cut(sim.APIToken(), "=")
	assert.Contains(t, output, "POST /nodes/pve3/qemu")
	assert.NotContains(t, output+stack.Pulumi("stack", "export", "--show-secrets"), secret)
}

func TestDoctorAndTheEngineReadTheSameStackConfig(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	ssh, err := sim.SSHEnv()
	require.NoError(t, err)
	stack := engine.YAML(t, nil, oneBareVM)
	stack.SetConfig(map[string]any{
		"proxmox:endpoint": sim.Endpoint(), "proxmox:caCert": sim.CACert(), "proxmox:failoverEndpoints": []string{sim.NodeEndpoint("pve2")},
		"proxmox:ssh": map[string]any{"configFile": ssh["PROXMOX_VE_SSH_CONFIG_FILE"]},
	})
	stack.SetSecret("proxmox:apiToken", sim.APIToken())
	stack.SetSecret("proxmox:ssh.passphrase", "unused-passphrase")
	name := strings.TrimSpace(stack.Pulumi("stack", "--show-name"))

	output, err := stack.Sandbox.Run(t.Context(), pluginPath(), "doctor", "--stack", name)
	require.NoError(t, err)
	assert.Contains(t, output.Stdout, "pve2 runs commands as root")
	assert.Contains(t, output.Stdout, "accepts the login")
	assert.Equal(t, []string{"create"}, stack.Preview().Steps["web"])

	stack.SetConfig(map[string]any{"proxmox:insecur": true})
	_, err = stack.Sandbox.Run(t.Context(), pluginPath(), "doctor", "--stack", name)
	require.ErrorContains(t, err, "did you mean insecure?")
	_, err = stack.Try("preview")
	assert.ErrorContains(t, err, "did you mean insecure?")
}
