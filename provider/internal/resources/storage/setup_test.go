package storage_test

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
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

var with = providertest.With

func start(t *testing.T) (*pvesim.Sim, *providertest.Stack) {
	return startWith(t, pvesim.Options{})
}

func startWith(t *testing.T, options pvesim.Options) (*pvesim.Sim, *providertest.Stack) {
	t.Parallel()
	sim := pvesim.Test(t, options)
	return sim, providertest.On(t, sim).WithSSH(sim)
}

func startWithoutSSH(t *testing.T) (*pvesim.Sim, *providertest.Stack) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	return sim, providertest.On(t, sim)
}

func stored(t *testing.T, sim *pvesim.Sim, volumeID string) string {
	t.Helper()
	file, found := sim.StoredFile(sim.Nodes()[0], volumeID)
	require.True(t, found, "%s is missing", volumeID)
	return string(file.Content)
}

func volumes(t *testing.T, sim *pvesim.Sim, node, storage string) (ids []string) {
	t.Helper()
	for _, row := range sim.List(t, "/nodes/"+node+"/storage/"+storage+"/content", nil) {
		if row["vmid"] != "9000" {
			ids = append(ids, row["volid"])
		}
	}
	return ids
}

func shell(t *testing.T, sim *pvesim.Sim, script string) string {
	t.Helper()
	output, err := sim.Shell("pve1", script)
	require.NoError(t, err)
	return output
}

func sum(content string) string {
	digest := sha256.Sum256([]byte(content))
	return hex.EncodeToString(digest[:])
}

// qcow2 is an image header followed by text that tells images apart.
func qcow2(text string) string {
	header := make([]byte, 104)
	copy(header, "QFI\xfb\x00\x00\x00\x03")
	binary.BigEndian.PutUint64(header[24:], 1<<30)
	return string(header) + text
}

func fileAsset(t testing.TB, content string) *resource.Asset {
	path := filepath.Join(t.TempDir(), "source")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	asset, err := resource.NewPathAsset(path)
	require.NoError(t, err)
	return asset
}

// site is a web server on loopback.
type site struct {
	URL   string
	mu    sync.Mutex
	files map[string]string
	gets  int
}

func serve(t *testing.T, files map[string]string) *site {
	s := &site{files: files}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL + "/"
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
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

func (s *site) publish(name, content string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[name] = content
}

func (s *site) downloads() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gets
}

func awaitTrue(ctx context.Context, condition func() bool) {
	for ctx.Err() == nil && !condition() {
		time.Sleep(5 * time.Millisecond)
	}
}
