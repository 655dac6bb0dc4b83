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

func contentTypes(t *testing.T, l *providertest.Lab) []string {
	return strings.Split(l.Get(t, "/storage/local", nil)["content"], ",")
}

func TestMissingContentTypeNamesBothWaysToTurnItOn(t *testing.T) {
	l := newLab(t, stock).WithSSH()
	_, err := l.Resource("File", "file").TryUp(with(snippet, Props{"node": "pve"}))
	require.ErrorContains(t, err, "StorageContent")
	assert.ErrorContains(t, err, "pvesm set local --content iso,vztmpl,backup,snippets")
}

func TestContentTypesAreTurnedOnTogetherAndOffAgain(t *testing.T) {
	l := newLab(t, stock).WithSSH()
	snippets, imports, file := l.Resource("StorageContent", "snippets"), l.Resource("StorageContent", "import"), l.Resource("File", "file")
	l.Stack.Run(func() {
		snippets.Preview(snippetsOn)
		assert.Empty(t, file.Preview(with(snippet, Props{"node": "pve"})).Warnings)
		require.NoError(t, l.Stack.Together(
			func() error { _, err := snippets.TryApply(snippetsOn); return err },
			func() error { _, err := imports.TryApply(with(snippetsOn, Props{"contentType": "import"})); return err },
		))
		file.Apply(with(snippet, Props{"node": "pve"}))
	})
	assert.ElementsMatch(t, append([]string{"snippets", "import"}, stockTypes...), contentTypes(t, l))
	snippets.RequireSettled(snippetsOn)

	file.Destroy()
	snippets.Destroy()
	imports.Destroy()
	assert.ElementsMatch(t, stockTypes, contentTypes(t, l))
}

func TestContentTypeStaysOnIfItWasOnOrIsInUse(t *testing.T) {
	l := newLab(t, stock).WithSSH()
	isos, snippets := l.Resource("StorageContent", "iso"), l.Resource("StorageContent", "snippets")
	isos.Up(with(snippetsOn, Props{"contentType": "iso"}))
	isos.Destroy()
	assert.NotContains(t, l.Writes(), "PUT /storage/local")

	snippets.Up(snippetsOn)
	l.StoreFile(t, "pve", snippetID, []byte(cloudConfig))
	assert.Contains(t, snippets.Destroy().Warnings, "still has "+snippetID)
	assert.Contains(t, contentTypes(t, l), "snippets")
}

func TestReplacedContentTypeStaysOn(t *testing.T) {
	l := newLab(t, stock).WithSSH()
	snippets := l.Resource("StorageContent", "snippets")
	snippets.Up(snippetsOn)
	snippets.ForceReplace = true
	snippets.Up(snippetsOn)
	assert.Contains(t, contentTypes(t, l), "snippets")
}

func TestContentTypeTurnedOffByHandComesBack(t *testing.T) {
	l := newLab(t, stock).WithSSH()
	snippets := l.Resource("StorageContent", "snippets")
	snippets.Up(snippetsOn)
	l.Do(t, "PUT", "/storage/local", pvesim.Params{"content": "iso"})
	assert.Equal(t, providertest.Delete, snippets.Refresh().Action)
	snippets.Up(snippetsOn)
	assert.ElementsMatch(t, []string{"iso", "snippets"}, contentTypes(t, l))
}

func TestConflictingEditOfTheStorageIsRetried(t *testing.T) {
	l := newLab(t, stock).WithSSH()
	l.Inject(pvesim.Fault{
		Kind: pvesim.Respond, Method: "PUT",
		Message: "update storage failed: detected modified configuration - file changed by other user? Try again.",
	})
	l.Resource("StorageContent", "snippets").Up(snippetsOn)
	assert.Contains(t, contentTypes(t, l), "snippets")
}

func TestContentTypeThatTheStorageCannotHoldIsAnError(t *testing.T) {
	l := newLab(t, stock).WithSSH()
	snippets, inputs := l.Resource("StorageContent", "snippets"), with(snippetsOn, Props{"storage": "local-lvm"})
	_, err := snippets.TryPreview(inputs)
	require.ErrorContains(t, err, "cannot hold snippets")
	_, err = snippets.TryApply(inputs)
	require.ErrorContains(t, err, "cannot hold snippets")
	assert.Empty(t, snippets.ID)
}

func TestImportedContentTypePreviewsClean(t *testing.T) {
	l := newLab(t)
	snippets := l.Resource("StorageContent", "snippets")
	assert.Equal(t, snippetsOn, snippets.Import("local/snippets"))
	snippets.RequireSettled(snippetsOn)
	_, err := snippets.TryImport("local")
	assert.ErrorContains(t, err, "storage/type")
}
