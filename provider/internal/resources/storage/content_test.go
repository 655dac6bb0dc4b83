package storage_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

var (
	stock      = pvesim.Options{Preset: pvesim.PresetStock}
	stockTypes = []string{"iso", "vztmpl", "backup"}
	snippetsOn = Props{"storage": "local", "contentType": "snippets"}
)

func contentTypes(t *testing.T, sim *pvesim.Sim) []string {
	return strings.Split(sim.Get(t, "/storage/local", nil)["content"], ",")
}

func TestMissingContentTypeNamesBothWaysToTurnItOn(t *testing.T) {
	_, stack := startWith(t, stock)
	_, err := stack.Resource("File", "file").TryUp(with(snippet, Props{"node": "pve"}))
	require.ErrorContains(t, err, "StorageContent")
	assert.ErrorContains(t, err, "pvesm set local --content iso,vztmpl,backup,snippets")
}

func TestContentTypesAreTurnedOnTogetherAndOffAgain(t *testing.T) {
	sim, stack := startWith(t, stock)
	snippets, imports, file := stack.Resource("StorageContent", "snippets"), stack.Resource("StorageContent", "import"), stack.Resource("File", "file")
	stack.Run(func() {
		snippets.Preview(snippetsOn)
		assert.Empty(t, file.Preview(with(snippet, Props{"node": "pve"})).Warnings)
		require.NoError(t, stack.Together(
			func() error { _, err := snippets.TryApply(snippetsOn); return err },
			func() error { _, err := imports.TryApply(with(snippetsOn, Props{"contentType": "import"})); return err },
		))
		file.Apply(with(snippet, Props{"node": "pve"}))
	})
	assert.ElementsMatch(t, append([]string{"snippets", "import"}, stockTypes...), contentTypes(t, sim))
	snippets.RequireSettled(snippetsOn)

	file.Destroy()
	snippets.Destroy()
	imports.Destroy()
	assert.ElementsMatch(t, stockTypes, contentTypes(t, sim))
}

func TestContentTypeStaysOnIfItWasOnOrIsInUse(t *testing.T) {
	sim, stack := startWith(t, stock)
	isos, snippets := stack.Resource("StorageContent", "iso"), stack.Resource("StorageContent", "snippets")
	isos.Up(with(snippetsOn, Props{"contentType": "iso"}))
	isos.Destroy()
	assert.Empty(t, providertest.Writes(sim))

	snippets.Up(snippetsOn)
	sim.StoreFile(t, "pve", snippetID, []byte(cloudConfig))
	assert.Contains(t, snippets.Destroy().Warnings, "still has "+snippetID)
	assert.Contains(t, contentTypes(t, sim), "snippets")
}

func TestReplacedContentTypeStaysOn(t *testing.T) {
	sim, stack := startWith(t, stock)
	snippets := stack.Resource("StorageContent", "snippets")
	snippets.Up(snippetsOn)
	snippets.ForceReplace = true
	snippets.Up(snippetsOn)
	assert.Contains(t, contentTypes(t, sim), "snippets")
}

func TestContentTypeTurnedOffByHandComesBack(t *testing.T) {
	sim, stack := startWith(t, stock)
	snippets := stack.Resource("StorageContent", "snippets")
	snippets.Up(snippetsOn)
	sim.Do(t, "PUT", "/storage/local", pvesim.Params{"content": "iso"})
	assert.Equal(t, providertest.Delete, snippets.Refresh().Action)
	snippets.Up(snippetsOn)
	assert.ElementsMatch(t, []string{"iso", "snippets"}, contentTypes(t, sim))
}

func TestConflictingEditOfTheStorageIsRetried(t *testing.T) {
	sim, stack := startWith(t, stock)
	sim.Inject(pvesim.Fault{Kind: pvesim.Respond, Method: "PUT", Message: "update storage failed: detected modified configuration - file changed by other user? Try again."})
	stack.Resource("StorageContent", "snippets").Up(snippetsOn)
	assert.Contains(t, contentTypes(t, sim), "snippets")
}

func TestContentTypeThatTheStorageCannotHoldIsAnError(t *testing.T) {
	_, stack := startWith(t, stock)
	snippets, inputs := stack.Resource("StorageContent", "snippets"), with(snippetsOn, Props{"storage": "local-lvm"})
	_, err := snippets.TryPreview(inputs)
	require.ErrorContains(t, err, "cannot hold snippets")
	_, err = snippets.TryApply(inputs)
	require.ErrorContains(t, err, "cannot hold snippets")
	assert.Empty(t, snippets.ID)
}

func TestImportedContentTypePreviewsClean(t *testing.T) {
	_, stack := startWithoutSSH(t)
	snippets := stack.Resource("StorageContent", "snippets")
	assert.Equal(t, snippetsOn, snippets.Import("local/snippets"))
	snippets.RequireSettled(snippetsOn)
	_, err := snippets.TryImport("local")
	assert.ErrorContains(t, err, "storage/type")
}
