package storage_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

func TestWhatIsMadeOfASecretStaysHidden(t *testing.T) {
	l := newLab(t).WithSSH()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/hushName.iso" {
			http.NotFound(w, r)
		}
	}))
	defer web.Close()
	from := func(path string) Props {
		return Props{"node": "pve1", "storage": "local", "url": providertest.Secret(web.URL + path), "fetchLocally": true}
	}
	download := l.Resource("Download", "image")
	for _, path := range []string{"/share/hushKind", "/hushFolder x/missing.iso"} {
		_, err := download.TryUp(from(path))
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hush")
	}
	_, err := l.Resource("File", "file").TryUp(with(snippet, Props{"fileName": providertest.Secret("hushSuggestion!")}))
	require.ErrorContains(t, err, "is not accepted")
	assert.NotContains(t, err.Error(), "hush")

	assert.Contains(t, download.Up(from("/hushName.iso")).Warnings, "part of this resource's id")
	assert.True(t, download.Outputs.IsSecret("fileName"))
	assert.True(t, download.Outputs.IsSecret("volumeId"))
	download.RequireSettled(from("/hushName.iso"))
}

func TestSnippetThatBecomesSecretBecomesPrivate(t *testing.T) {
	l := newLab(t).WithSSH()
	file := l.Resource("File", "user-data")
	file.Up(snippet)
	for _, mode := range []fs.FileMode{0o600, 0o644} {
		inputs := snippet
		if mode == 0o600 {
			inputs = with(snippet, Props{"content": providertest.Secret(cloudConfig)})
		}
		assert.Equal(t, providertest.Update, file.Up(inputs).Action)
		onNode, _ := l.StoredFile("pve1", snippetID)
		assert.Equal(t, mode, onNode.Mode)
		assert.Equal(t, mode == 0o600, file.Outputs.IsSecret("content"))
		file.RequireSettled(inputs)
	}
}
