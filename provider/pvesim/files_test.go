package pvesim_test

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func uploadISO(t *testing.T, sim *pvesim.Sim, node string, content []byte, quote string, fields ...string) (status int) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for _, name := range append([]string{"content"}, fields...) {
		require.NoError(t, form.WriteField(name, "iso"))
	}
	part, err := form.CreateFormFile("filename", "a.iso")
	require.NoError(t, err)
	_, _ = part.Write(content)
	require.NoError(t, form.Close())

	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost,
		strings.TrimSuffix(sim.Endpoint(), "/")+"/api2/json/nodes/"+node+"/storage/local/upload", &body)
	require.NoError(t, err)
	request.Header.Set("Content-Type", "multipart/form-data; boundary="+quote+form.Boundary()+quote)
	request.Header.Set("Authorization", "PVEAPIToken="+sim.APIToken())
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	sim.AwaitTasks()
	return response.StatusCode
}

func TestUploadsArriveWholeAndOnlySmallOnesAreKept(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	for _, size := range []int{0, 1, 64<<10 - 300, 64 << 10, 9 << 20} {
		content := bytes.Repeat([]byte("\r\n--"), size)[:size]
		require.Equal(t, http.StatusOK, uploadISO(t, sim, "pve2", content, ""))
		file, found := sim.StoredFile("pve2", "local:iso/a.iso")
		require.True(t, found)
		assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(content)), file.SHA256, size)
		assert.Equal(t, size > 8<<20, file.Content == nil, size)
	}
	assert.Contains(t, sim.Requests()[0].Task, "UPID:pve1:", "the task stays on the node that received the file")
}

func TestFormsThatProxmoxCannotParseAreRefused(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.AllowInvalidRequests()
	assert.Equal(t, http.StatusInternalServerError, uploadISO(t, sim, "pve1", []byte("x"), `"`), "quoted boundary")
	assert.Equal(t, http.StatusBadRequest, uploadISO(t, sim, "pve1", []byte("x"), "", "comment"), "unknown field")
	assert.Empty(t, sim.List(t, "/nodes/pve1/storage/local/content", nil))
}

func TestOnlyLoopbackURLsAreReallyFetched(t *testing.T) {
	t.Parallel()
	// Go's resolver rejects this name by its form, so that not even a broken guard could reach anything.
	const elsewhere = "http://no..host/a.iso"
	routes := http.NewServeMux()
	routes.Handle("/near", http.RedirectHandler("/file", http.StatusFound))
	routes.Handle("/far", http.RedirectHandler(elsewhere, http.StatusFound))
	routes.HandleFunc("/file", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("real")) })
	web := httptest.NewServer(routes)
	defer web.Close()
	sim := pvesim.Test(t, pvesim.Options{})
	for name, c := range map[string]struct{ url, content string }{
		"near.iso": {web.URL + "/near", "real"}, "far.iso": {web.URL + "/far", ""}, "direct.iso": {elsewhere, ""},
	} {
		sim.Do(t, "POST", "/nodes/pve1/storage/local/download-url", pvesim.Params{"content": "iso", "filename": name, "url": c.url})
		file, _ := sim.StoredFile("pve1", "local:iso/"+name)
		assert.Equal(t, c.content, string(file.Content), name)
		assert.Positive(t, file.Size, name)
	}
}

func TestStorageUpdateChecksTheDigestAndDropsUnsupportedContent(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	digest := sim.Get(t, "/storage/local", nil)["digest"]
	sim.Do(t, "PUT", "/storage/local-lvm", pvesim.Params{"content": "images,snippets", "digest": digest})
	assert.Equal(t, "images", sim.Get(t, "/storage/local-lvm", nil)["content"])
	assert.ErrorContains(t, sim.Call("PUT", "/storage/local", pvesim.Params{"content": "iso", "digest": digest}, nil),
		"detected modified configuration")
}
