package main

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type controlled struct {
	*pvesim.Sim
	t   *testing.T
	url string
}

func underControl(t *testing.T, options pvesim.Options) controlled {
	sim := pvesim.Test(t, options)
	server, url, err := serveControl(sim)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	return controlled{sim, t, url}
}

func (c controlled) send(method, url, body string) (status int, answer string) {
	request, err := http.NewRequestWithContext(c.t.Context(), method, url, strings.NewReader(body))
	require.NoError(c.t, err)
	request.Header.Set("Authorization", "PVEAPIToken="+c.APIToken())
	request.Header.Set("Content-Type", "application/json")
	response, err := c.HTTPClient().Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return response.StatusCode, strings.TrimSpace(string(text))
}

func (c controlled) control(method, path, body string) string {
	status, answer := c.send(method, c.url+path, body)
	require.Equal(c.t, http.StatusOK, status, answer)
	return answer
}

func (c controlled) api(method, path, body string) int {
	status, _ := c.send(method, c.Endpoint()+"/api2/json"+path, body)
	return status
}

func TestFaultIsInjectedCountedAndEnded(t *testing.T) {
	c := underControl(t, pvesim.Options{})
	fault := `{"kind": "respond", "status": 503, "path": "/version", "skip": 1, "count": -1}`
	assert.JSONEq(t, `{"id": 1}`, c.control("POST", "/faults", fault))
	assert.Equal(t, 200, c.api("GET", "/version", ""))
	assert.Equal(t, 503, c.api("GET", "/version", ""))
	assert.JSONEq(t, `{"hits": 1}`, c.control("GET", "/faults/1", ""))
	c.control("DELETE", "/faults/1", "")
	assert.Equal(t, 200, c.api("GET", "/version", ""))

	for _, kind := range pvesim.FaultKinds() {
		c.control("POST", "/faults", `{"kind": "`+string(kind)+`"}`)
	}
}

func TestTimePassesForTasksAndHA(t *testing.T) {
	c := underControl(t, pvesim.Options{HADelay: time.Hour})
	c.Do(t, "POST", "/nodes/pve2/qemu", pvesim.Params{"vmid": 100, "scsi0": "ceph:1"})
	c.SetTaskDuration("", time.Hour)
	status := func() string { return c.Get(t, "/nodes/pve2/qemu/100/status/current", nil)["status"] }

	require.Equal(t, 200, c.api("POST", "/nodes/pve2/qemu/100/status/start", "{}"))
	c.control("POST", "/time", `{"seconds": 1800}`)
	assert.Equal(t, "stopped", status())
	c.control("POST", "/time", `{"seconds": 1800}`)
	assert.Equal(t, "running", status())

	c.Do(t, "POST", "/cluster/ha/resources", pvesim.Params{"sid": "vm:100"})
	c.control("POST", "/nodes/pve2/down", "")
	assert.Equal(t, 595, c.api("GET", "/nodes/pve2/status", ""))
	c.control("POST", "/time", `{"seconds": 86400}`)
	recovered := c.List(t, "/cluster/resources", pvesim.Params{"type": "vm"})[0]
	assert.Equal(t, "100 running", recovered["vmid"]+" "+recovered["status"])
	assert.NotEqual(t, "pve2", recovered["node"])
	c.control("POST", "/nodes/pve2/up", "")
	assert.Equal(t, 200, c.api("GET", "/nodes/pve2/status", ""))
}

func TestBadControlRequestsNameTheirCause(t *testing.T) {
	c := underControl(t, pvesim.Options{})
	for _, bad := range []struct{ method, path, body, cause string }{
		{"POST", "/nodes/pve9/down", "", "pve1, pve2, pve3"},
		{"POST", "/faults", `{"kind": "ReplyLost"}`, `"reply-lost"`},
		{"POST", "/faults", `{"kind": "hang", "times": 2}`, `"times"`},
		{"POST", "/faults", `{"kind": "respond", "status": 5}`, "200 to 599"},
		{"POST", "/faults", `{"kind": "hang", "skip": -1}`, "negative"},
		{"POST", "/faults", `kind=hang`, "JSON"},
		{"GET", "/faults/1", "", "no fault"},
		{"POST", "/time", `{"seconds": 1e30}`, "a year"},
	} {
		status, answer := c.send(bad.method, c.url+bad.path, bad.body)
		assert.GreaterOrEqual(t, status, 400, bad)
		assert.Contains(t, answer, bad.cause)
	}
	status, _ := c.send("POST", c.url[:strings.LastIndex(c.url, "/")]+"/nodes/pve1/down", "")
	assert.Equal(t, 404, status, "the random path is needed")
}
