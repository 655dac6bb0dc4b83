package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// connectAsPrinted runs the command, and connects with nothing but the variables that it prints.
func connectAsPrinted(t *testing.T, args ...string) *cluster.Cluster {
	output, stdout := io.Pipe()
	ended := make(chan error)
	go func() {
		err := run(t.Context(), args, stdout, io.Discard)
		_ = stdout.Close()
		ended <- err
	}()
	t.Cleanup(func() { assert.NoError(t, <-ended) })
	printed := make([]byte, 4096)
	n, err := output.Read(printed)
	require.NoError(t, err)
	env := map[string]string{}
	for line := range strings.Lines(string(printed[:n])) {
		name, value, _ := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		env[name] = strings.Trim(value, "'\n")
	}
	c, err := cluster.Open(cluster.Config{}, func(name string) string { return env[name] })
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestPrintedVariablesAreEnoughToUploadASnippet(t *testing.T) {
	t.Parallel()
	c := connectAsPrinted(t)
	require.True(t, c.HasSSH())
	require.NoError(t, c.SSH.WriteFile(t.Context(), "pve3", "/var/lib/vz/snippets/a.yaml", strings.NewReader("#cloud-config\n"), 0o644))
	var files []pve.Values
	require.NoError(t, c.API.Get(t.Context(), "/nodes/pve3/storage/local/content", pve.Params{"content": "snippets"}, &files))
	require.Len(t, files, 1)
	assert.Equal(t, "local:snippets/a.yaml", files[0]["volid"])
}

func TestNoSSHLeavesOnlyTheToken(t *testing.T) {
	t.Parallel()
	assert.False(t, connectAsPrinted(t, "--no-ssh").HasSSH())
}
