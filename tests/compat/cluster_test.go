package compat

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// cluster says how to bring a new simulator to the state that goes with a stack export, without the provider.
type cluster struct {
	Version pvesim.Version `json:"version"`
	// Identity decides the root CA, by which resources know their cluster from 0.2.0 on.
	Identity string `json:"identity,omitempty"`
	Files    []file `json:"files"`
	Calls    []call `json:"calls"`
	// Guests holds, by API path, the configs that the calls must lead to.
	Guests map[string]map[string]string `json:"guests"`
}

type file struct {
	Node     string `json:"node"`
	VolumeID string `json:"volumeId"`
	Gzipped  []byte `json:"gzipped"`
}

type call struct {
	Method string        `json:"method"`
	Path   string        `json:"path"`
	Params pvesim.Params `json:"params,omitempty"`
}

func (c cluster) restore(t *testing.T) *pvesim.Sim {
	sim := pvesim.Test(t, pvesim.Options{Version: c.Version, Identity: c.Identity})
	for _, f := range c.Files {
		reader, err := gzip.NewReader(bytes.NewReader(f.Gzipped))
		require.NoError(t, err)
		content, err := io.ReadAll(reader)
		require.NoError(t, err)
		sim.StoreFile(t, f.Node, f.VolumeID, content)
	}
	for _, call := range c.Calls {
		sim.Do(t, call.Method, call.Path, call.Params)
		sim.AwaitTasks()
	}
	restored := guestsOf(t, sim)
	for path, config := range c.Guests {
		require.Equal(t, config, restored[path], "the simulator no longer reaches the recorded state of %s", path)
	}
	sim.RefreshStats()
	return sim
}

func guestsOf(t *testing.T, sim *pvesim.Sim) map[string]map[string]string {
	guests := map[string]map[string]string{}
	for _, guest := range sim.List(t, "/cluster/resources", pvesim.Params{"type": "vm"}) {
		path := "/nodes/" + guest["node"] + "/" + guest["type"] + "/" + guest["vmid"]
		guests[path] = sim.Get(t, path+"/config", nil)
		// These hold the time of creation.
		delete(guests[path], "meta")
		delete(guests[path], "digest")
	}
	return guests
}

var (
	createPath = regexp.MustCompile(`^/nodes/[^/]+/(qemu|lxc)(/\d+/clone)?$`)
	configPath = regexp.MustCompile(`^/nodes/[^/]+/(?:qemu|lxc)/(\d+)/config$`)
	// randomKey matches the settings that Proxmox fills with random values.
	randomKey = regexp.MustCompile(`^(smbios1|vmgenid|net\d+)$`)
)

// capture describes a simulator by the calls that were made on it, first by hand and then through its API.
func capture(t *testing.T, sim *pvesim.Sim, byHand []call) cluster {
	sim.AwaitTasks()
	c := cluster{Version: sim.Version(), Identity: sim.Identity(), Files: filesOf(t, sim), Guests: guestsOf(t, sim)}
	made := map[string]bool{}
	for _, call := range slices.Concat(byHand, writesTo(t, sim)) {
		if match := configPath.FindStringSubmatch(call.Path); match != nil {
			for key := range call.Params {
				if final := c.configOf(match[1])[key]; final != "" && randomKey.MatchString(key) {
					call.Params[key] = final
				}
			}
		}
		c.Calls = append(c.Calls, call)
		if match := createPath.FindStringSubmatch(call.Path); match != nil {
			vmid, node := call.text("newid", "vmid"), call.text("target")
			if node == "" {
				node = strings.Split(call.Path, "/")[2]
			}
			c.Calls = append(c.Calls, c.pin("/nodes/"+node+"/"+match[1]+"/"+vmid, vmid))
			made[vmid] = true
		}
	}
	// The preset's own guests are not the stack's concern.
	maps.DeleteFunc(c.Guests, func(path string, _ map[string]string) bool { return !made[path[strings.LastIndex(path, "/")+1:]] })
	return c
}

func (c call) text(names ...string) string {
	for _, name := range names {
		if value, given := c.Params[name].(string); given {
			return value
		}
	}
	return ""
}

func (c cluster) configOf(vmid string) map[string]string {
	for path, config := range c.Guests {
		if strings.HasSuffix(path, "/"+vmid) {
			return config
		}
	}
	return nil
}

// pin gives a guest that was just made the random values that it got when it was recorded.
func (c cluster) pin(path, vmid string) call {
	params := pvesim.Params{}
	for key, value := range c.configOf(vmid) {
		if randomKey.MatchString(key) {
			params[key] = value
		}
	}
	return call{http.MethodPut, path + "/config", params}
}

// writesTo lists the writes that took effect, but for uploads, which filesOf covers.
func writesTo(t *testing.T, sim *pvesim.Sim) (calls []call) {
	for _, request := range sim.Requests() {
		if request.Method == http.MethodGet || request.Status != http.StatusOK || strings.HasSuffix(request.Path, "/upload") {
			continue
		}
		// The SDN's lock has another token each time, and a login or a ping changes nothing.
		if request.Path == "/cluster/sdn/lock" || request.Path == "/access/ticket" || strings.HasSuffix(request.Path, "/agent/ping") {
			continue
		}
		if upid := strings.Split(request.Task, ":"); request.Task != "" {
			if sim.Get(t, "/nodes/"+upid[1]+"/tasks/"+request.Task+"/status", nil)["exitstatus"] != "OK" {
				continue
			}
		}
		params := pvesim.Params{}
		for name, values := range request.Params {
			if params[name] = values; len(values) == 1 {
				params[name] = values[0]
			}
		}
		for _, name := range []string{"digest", "lock-token", "release-lock"} {
			delete(params, name)
		}
		calls = append(calls, call{request.Method, request.Path, params})
	}
	return calls
}

// filesOf returns what was uploaded or written over SSH. A simulated download has no content, and is repeated instead.
func filesOf(t *testing.T, sim *pvesim.Sim) (files []file) {
	for _, node := range sim.Nodes() {
		for _, row := range sim.List(t, "/nodes/"+node+"/storage/local/content", nil) {
			if stored, _ := sim.StoredFile(node, row["volid"]); stored.Content != nil {
				var packed bytes.Buffer
				writer := gzip.NewWriter(&packed)
				_, err := writer.Write(stored.Content)
				require.NoError(t, err)
				require.NoError(t, writer.Close())
				files = append(files, file{node, row["volid"], packed.Bytes()})
			}
		}
	}
	return files
}
