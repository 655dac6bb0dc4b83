package pve

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const someToken = "pulumi@pve!ci=11111111-2222-3333-4444-555555555555"

// connect returns a client with the administrator's token.
func connect(t testing.TB, sim *pvesim.Sim, changes ...func(*Options)) *Client {
	t.Helper()
	options := Options{Endpoint: sim.Endpoint(), APIToken: sim.APIToken(), CACert: sim.CACert()}
	for _, change := range changes {
		change(&options)
	}
	client, err := New(options)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func impatient(o *Options) { o.Timeouts.Unreachable = time.Millisecond }

func asUser(name, password string) func(*Options) {
	return func(o *Options) { o.APIToken, o.Username, o.Password = "", name, password }
}

// serve returns a client of a server that is not Proxmox.
func serve(t *testing.T, handler http.HandlerFunc, changes ...func(*Options)) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	options := Options{Endpoint: server.URL, APIToken: someToken}
	for _, change := range changes {
		change(&options)
	}
	client, err := New(options)
	require.NoError(t, err)
	return client
}

func createVM(node string, vmid int) Call {
	return Call{Method: http.MethodPost, Path: Path("nodes", node, "qemu"), Params: Params{"vmid": vmid}}
}

func cloneVM(vmid int) Call {
	return Call{
		Method: http.MethodPost, Path: "/nodes/pve1/qemu/9000/clone", Params: Params{"newid": vmid, "full": true},
		Task: &TaskHint{Node: "pve1", Type: "qmclone", ID: "9000"},
	}
}

// count says how many requests had the method and a path with the suffix.
func count(sim *pvesim.Sim, method, suffix string) (n int) {
	for _, r := range sim.Requests() {
		if r.Method == method && strings.HasSuffix(r.Path, suffix) {
			n++
		}
	}
	return n
}

func exists(sim *pvesim.Sim, vmid int) bool {
	return sim.Call(http.MethodGet, "/cluster/nextid", pvesim.Params{"vmid": vmid}, nil) != nil
}

// transcript is a Reporter that keeps every line with its severity.
type transcript struct {
	mu     sync.Mutex
	lines  []string
	onLine func(string)
}

func listen(ctx context.Context) (context.Context, *transcript) {
	said := &transcript{}
	return WithReporter(ctx, said), said
}

func (r *transcript) add(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, line)
	if r.onLine != nil {
		r.onLine(line)
	}
}

func (r *transcript) Status(message string) { r.add("status: " + message) }
func (r *transcript) Info(message string)   { r.add("info: " + message) }
func (r *transcript) Warn(message string)   { r.add("warning: " + message) }
func (r *transcript) Debug(message string)  { r.add("debug: " + message) }

func (r *transcript) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.lines, "\n")
}
