package storage_test

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type Props = providertest.Props

// recordUploads is how many uploads record a new holder, before its file is written.
const recordUploads = 2

var with = providertest.With

func newLab(t *testing.T, options ...pvesim.Options) *providertest.Lab {
	t.Helper()
	t.Parallel()
	return providertest.NewLab(t, append(options, pvesim.Options{})[0])
}

// qcow2 is an image header followed by text that tells images apart.
func qcow2(text string) string { return string(providertest.Qcow2(1<<30)) + text }

func sum(content string) string {
	digest := sha256.Sum256([]byte(content))
	return hex.EncodeToString(digest[:])
}

func fileAsset(t testing.TB, content string) *resource.Asset {
	path := filepath.Join(t.TempDir(), "source")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	asset, err := resource.NewPathAsset(path)
	require.NoError(t, err)
	return asset
}

// webServer is a web server on loopback.
type webServer struct {
	URL   string
	mu    sync.Mutex
	files map[string]string
	gets  int
}

func serve(t *testing.T, files map[string]string) *webServer {
	s := &webServer{files: files}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL + "/"
	return s
}

func (s *webServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	content, found := s.files[strings.TrimPrefix(r.URL.Path, "/")]
	if !found {
		http.NotFound(w, r)
		return
	}
	if r.Method == http.MethodGet {
		s.gets++
	}
	_, _ = w.Write([]byte(content))
}

func (s *webServer) publish(name, content string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[name] = content
}

func (s *webServer) downloads() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gets
}

func awaitTrue(ctx context.Context, condition func() bool) {
	for ctx.Err() == nil && !condition() {
		time.Sleep(5 * time.Millisecond)
	}
}
