package guest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// onStart runs hook when a guest is about to be started, as a hook script would be.
type onStart struct {
	http.RoundTripper
	hook func(configPath string)
}

func (o onStart) RoundTrip(req *http.Request) (*http.Response, error) {
	if guest, found := strings.CutSuffix(req.URL.Path, "/status/start"); found {
		o.hook(strings.TrimPrefix(guest, "/api2/json") + "/config")
	}
	return o.RoundTripper.RoundTrip(req)
}

func TestNotesAddedDuringACreateAreKept(t *testing.T) {
	t.Parallel()
	const template = "local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst"
	programs := map[string]providertest.Props{
		"VirtualMachine": {"node": "pve1"},
		"Container": {
			"node": "pve1", "osTemplate": template, "rootfs": props{"storage": "local-lvm", "size": "2G"}, "networks": nicOn("vmbr0"),
		},
	}
	edits := map[string]func(marked string) string{
		"before the marker": func(marked string) string { return "Call Ada first\n\n" + marked },
		"after the marker":  func(marked string) string { return marked + "\nCall Ada first" },
		"over the marker":   func(string) string { return "Call Ada first" },
	}
	for kind, program := range programs {
		for where, edit := range edits {
			t.Run(kind+" "+where, func(t *testing.T) {
				t.Parallel()
				sim := pvesim.Test(t, pvesim.Options{InMemory: true})
				sim.StoreFile(t, "pve1", template, make([]byte, 4096))
				var configPath string
				stack := providertest.On(t, sim)
				stack.Transport = onStart{sim.Transport(), func(path string) {
					configPath = path
					sim.Do(t, "PUT", path, pvesim.Params{"description": edit(sim.Get(t, path, nil)["description"])})
				}}
				stack.Resource(kind, "db").Up(program)
				assert.Equal(t, "Call Ada first", strings.TrimSpace(sim.Get(t, configPath, nil)["description"]))
			})
		}
	}
}
