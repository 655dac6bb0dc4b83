package guest_test

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestWaitsForAPortAndAURL(t *testing.T) {
	t.Parallel()
	lab := providertest.NewLab(t, pvesim.Options{})
	var asked atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	port := server.Listener.Addr().(*net.TCPAddr).Port
	waiting := func(waits props) props {
		return ubuntu(props{"networks": props{"net0": props{"ipv4": "127.0.0.1/8"}}, "waitFor": waits})
	}
	url := fmt.Sprintf("https://{address}:%d/health?token=hunter2", port)

	_, err := lab.VM("untrusted").TryUp(waiting(props{"httpUrl": url, "timeout": "1s"}))
	require.ErrorContains(t, err, "certificate")
	assert.NotContains(t, err.Error(), "hunter2")
	assert.Zero(t, asked.Load())

	lab.VM("web").Up(waiting(props{"tcpPort": port, "httpUrl": url, "httpInsecure": true}))
	assert.EqualValues(t, 3, asked.Load())

	server.Close()
	_, err = lab.VM("closed").TryUp(waiting(props{"tcpPort": port, "timeout": "1s"}))
	require.ErrorContains(t, err, fmt.Sprint("TCP port ", port))

	lab.VM("bad").RequireRefused(waiting(props{"httpUrl": "web/health"}), "write a URL such as")
}
