package pvesim

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func apiDir(t *testing.T) string {
	t.Helper()
	dir := os.Getenv(apiDirVariable)
	if dir == "" {
		t.Skipf("set %s to the directory that holds Proxmox's API schemas and recordings", apiDirVariable)
	}
	return dir
}

type failureRecorder struct {
	testing.TB
	mutex    sync.Mutex
	failures string
}

func (r *failureRecorder) Errorf(format string, args ...any) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.failures += fmt.Sprintf(format, args...)
}

func TestRequestThatBreaksThePublishedSchemaFailsTheTest(t *testing.T) {
	t.Parallel()
	apiDir(t)
	const config = "PUT /nodes/pve1/qemu/100/config?"
	for _, c := range []struct {
		version          Version
		request, failure string
	}{
		{V9, config + "cores=2&net0=virtio%3DBC:24:11:00:00:01,bridge%3Dvmbr0&scsi30=ceph:1,ssd%3Don", ""},
		{V9, "DELETE /nodes/pve1/storage/local/content/local:iso/a.iso", ""},
		{V9, "GET /cluster/ha/rules", ""},
		{V8, "GET /cluster/ha/rules", "no such path"},
		{V9, "POST /version", "no such method"},
		{V9, "POST /nodes/pve1/qemu", "vmid: missing"},
		{V9, config + "bogus=1", "bogus: unknown"},
		{V9, config + "scsi31=ceph:1", "scsi31: unknown"},
		{V9, config + "onboot=true", "onboot: not of type boolean"},
		{V9, config + "cores=0", "cores: outside the range"},
		{V9, config + "bios=uefi", "bios: not one of"},
		{V9, config + "name=a_b", "name: not of format dns-name"},
		{V9, config + "net0=virtio,tag%3D5000", "net0: tag: outside the range"},
		{V9, config + "virtio0=ceph:1,ssd%3D1", "virtio0: ssd: unknown"},
		{V9, "POST /access/users/a@pve/token/1x", "tokenid: does not match"},
	} {
		recorder := &failureRecorder{TB: t}
		sim := Test(recorder, Options{Version: c.version})
		method, path, _ := strings.Cut(c.request, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, sim.Endpoint()+"/api2/json"+path, nil)
		require.NoError(t, err)
		response, err := sim.HTTPClient().Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())

		recorder.mutex.Lock()
		if c.failure == "" {
			assert.Empty(t, recorder.failures, c.request)
		} else {
			assert.Contains(t, recorder.failures, c.failure, c.request)
		}
		recorder.mutex.Unlock()
	}
}
