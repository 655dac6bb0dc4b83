package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

// The engine hides an asset's path from Diff and Read, and deletes a renamed resource after creating its successor.
func TestFileFromAnAssetSurvivesEditsReplacementAndRenaming(t *testing.T) {
	t.Parallel()
	const volumeID = "local:snippets/web.yaml"
	sim := pvesim.Test(t, pvesim.Options{})
	source := filepath.Join(t.TempDir(), "web.yaml")
	save := func(text string) { require.NoError(t, os.WriteFile(source, []byte(text), 0o600)) }
	requireStored := func(text string) {
		t.Helper()
		file, _ := sim.StoredFile("pve1", volumeID)
		require.Equal(t, text, string(file.Content))
	}
	program := `
resources:
  before:
    type: proxmox:File
    properties: {
node: pve1, storage: local, contentType: snippets, fileName: web.yaml, source: {"fn::fileAsset": "` + filepath.ToSlash(source) + `"},
}
`
	save("one\r\n")
	stack := engine.YAML(t, engine.WithSSH(t, sim), program)
	stack.Up("--skip-preview")
	requireStored("one\n")
	assert.Empty(t, stack.Preview("--refresh").Changes)

	save("two\n")
	stack.Up("--skip-preview")
	requireStored("two\n")

	sim.StoreFile(t, "pve1", volumeID, []byte("by hand"))
	stack.Up("--skip-preview", "--refresh")
	requireStored("two\n")

	stack.Up("--skip-preview", "--replace", string(stack.Resources()["before"].URN))
	stack.SetProgram(strings.Replace(program, "before:", "after:", 1))
	stack.Up("--skip-preview", "--refresh")
	requireStored("two\n")

	stack.Destroy("--skip-preview", "--refresh")
	assert.Empty(t, sim.List(t, "/nodes/pve1/storage/local/content", nil))
}

// Each explicit provider is a process of its own, and --target leaves the old entry to a later run.
func TestFileSurvivesAChangeOfProviderAndADeletionInALaterRun(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	program := func(name, provider string) string {
		return `
resources:
  first: {type: "pulumi:providers:proxmox"}
  second: {type: "pulumi:providers:proxmox"}
  ` + name + `:
    type: proxmox:File
    properties: {node: pve1, storage: local, contentType: iso, fileName: tools.iso, content: an image}
    options: {provider: "${` + provider + `}"}
`
	}
	stack := engine.YAML(t, sim.Env(), program("before", "first"))
	stack.Up("--skip-preview")
	stack.SetProgram(program("after", "second"))
	stack.Up("--skip-preview", "--target", "**::after")
	stack.Up("--skip-preview")
	stack.SetProgram(program("after", "first"))
	stack.Up("--skip-preview")
	file, _ := sim.StoredFile("pve1", "local:iso/tools.iso")
	require.Equal(t, "an image", string(file.Content))

	stack.Destroy("--skip-preview")
	assert.Empty(t, sim.List(t, "/nodes/pve1/storage/local/content", nil))
}
