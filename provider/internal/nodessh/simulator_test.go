package nodessh_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/nodessh"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func simulate(t *testing.T, preset pvesim.Preset, user string) (*pvesim.Sim, *nodessh.Pool) {
	sim := pvesim.Test(t, pvesim.Options{Preset: preset})
	env, err := sim.SSHEnv()
	require.NoError(t, err)
	return sim, newPool(t, nodessh.Options{User: user, ConfigFile: env["PROXMOX_VE_SSH_CONFIG_FILE"]})
}

func snippets(t *testing.T, sim *pvesim.Sim, node string) (ids []string) {
	for _, file := range sim.List(t, "/nodes/"+node+"/storage/local/content", pvesim.Params{"content": "snippets"}) {
		ids = append(ids, file["volid"])
	}
	return ids
}

func TestSnippetAppearsOnItsNodeOnly(t *testing.T) {
	t.Parallel()
	for _, user := range []string{"root", "ops"} {
		sim, pool := simulate(t, pvesim.PresetDefault, user)
		var want []string
		for _, name := range awkwardNames {
			file := "/var/lib/vz/snippets/" + name
			require.NoError(t, pool.WriteFile(t.Context(), "pve2", file, strings.NewReader(name), 0o644))
			digest, err := pool.SHA256(t.Context(), "pve2", file)
			require.NoError(t, err)
			assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256([]byte(name))), digest)
			want = append(want, "local:snippets/"+name)
		}
		assert.ElementsMatch(t, want, snippets(t, sim, "pve2"))
		assert.Empty(t, snippets(t, sim, "pve1"))
		_, err := pool.ReadFile(t.Context(), "pve1", "/var/lib/vz/snippets/a b")
		assert.ErrorIs(t, err, fs.ErrNotExist)
	}
}

func TestSnippetsDirectoryIsMadeOnAFreshInstallation(t *testing.T) {
	t.Parallel()
	sim, pool := simulate(t, pvesim.PresetStock, "root")
	_, err := sim.Shell("pve", "ls /var/lib/vz/snippets")
	require.Error(t, err)
	require.NoError(t, pool.WriteFile(t.Context(), "pve", "/var/lib/vz/snippets/hook", strings.NewReader("#!/bin/sh\n"), 0o755))
	_, err = sim.Shell("pve", "test -x /var/lib/vz/snippets/hook")
	assert.NoError(t, err)
}

func TestClusterFileIsWrittenDespiteItsFixedMode(t *testing.T) {
	t.Parallel()
	_, pool := simulate(t, pvesim.PresetDefault, "ops")
	const config = "arch: amd64\nlxc.idmap: u 0 100000 65536\n"
	require.NoError(t, pool.WriteFile(t.Context(), "pve1", "/etc/pve/lxc/200.conf", strings.NewReader(config), 0o644))
	content, err := pool.ReadFile(t.Context(), "pve3", "/etc/pve/nodes/pve1/lxc/200.conf")
	require.NoError(t, err)
	assert.Equal(t, config, string(content))
}

func TestNodeIsReachedAgainAfterAnOutage(t *testing.T) {
	t.Parallel()
	sim, pool := simulate(t, pvesim.PresetDefault, "root")
	for _, down := range []bool{false, true, false} {
		sim.SetNodeDown("pve2", down)
		out, err := pool.Run(t.Context(), "pve2", nil, "hostname")
		if down {
			assert.ErrorContains(t, err, "cannot reach")
		} else {
			assert.NoError(t, err)
			assert.Equal(t, "pve2\n", string(out))
		}
	}
}
