package pvesim_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const (
	onPVE1 = "/nodes/pve1/qemu"
	vm100  = onPVE1 + "/100"
)

type vmParams = pvesim.Params

func onBothVersions(t *testing.T, test func(*testing.T, *pvesim.Sim)) {
	t.Parallel()
	for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			test(t, pvesim.Test(t, pvesim.Options{Version: version}))
		})
	}
}

// withVM returns a cluster in which VM 100 exists on pve1, and runs if the configuration has start.
func withVM(t *testing.T, config vmParams) *pvesim.Sim {
	t.Helper()
	sim := pvesim.Test(t, pvesim.Options{LockTimeout: 100 * time.Millisecond})
	config["vmid"] = 100
	sim.Do(t, "POST", onPVE1, config)
	sim.AwaitTasks()
	return sim
}

func pendingKeys(t *testing.T, sim *pvesim.Sim) (keys []string) {
	t.Helper()
	for _, entry := range sim.List(t, vm100+"/pending", nil) {
		if entry["pending"] != "" || entry["delete"] != "" {
			keys = append(keys, entry["key"])
		}
	}
	return keys
}

func diskVolumes(t *testing.T, sim *pvesim.Sim, node, storage string) (ids []string) {
	t.Helper()
	for _, volume := range sim.List(t, "/nodes/"+node+"/storage/"+storage+"/content", nil) {
		if volume["vmid"] != "9000" {
			ids = append(ids, volume["volid"])
		}
	}
	return ids
}

// withToken is sendVMRequest followed by the wait for its task.
func withToken(t *testing.T, sim *pvesim.Sim, token, method, pathAndQuery string) string {
	t.Helper()
	defer sim.AwaitTasks()
	return sendVMRequest(t, sim, token, method, pathAndQuery)
}

// sendVMRequest sends a request over HTTPS, so that privileges and faults apply, and returns its status line.
func sendVMRequest(t *testing.T, sim *pvesim.Sim, token, method, pathAndQuery string) string {
	t.Helper()
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(sim.CACert())))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	request, err := http.NewRequestWithContext(t.Context(), method, sim.Endpoint()+"/api2/json"+pathAndQuery, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "PVEAPIToken="+token)
	response, err := client.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.Status
}

func TestReleasesAcceptTheirOwnVMKeys(t *testing.T) {
	onBothVersions(t, func(t *testing.T, sim *pvesim.Sim) {
		newer := sim.Version() == pvesim.V9
		sim.Do(t, "POST", onPVE1, vmParams{"vmid": 100, "tags": "b,A"})
		tags := "b,A"
		if newer {
			tags = "a;b"
		}
		assert.Equal(t, tags, sim.Get(t, vm100+"/config", nil)["tags"])
		for _, config := range []vmParams{{"allow-ksm": 0}, {"agent": "1,freeze-fs=0"}, {"tpmstate0": "ceph:1,format=raw"}} {
			assert.Equal(t, newer, sim.Call("PUT", vm100+"/config", config, nil) == nil, config)
		}
		assert.Equal(t, !newer, sim.Call("PUT", vm100+"/config", vmParams{"sata0": "ceph:1,cyls=10"}, nil) == nil)
	})
}

func TestRunningVMTakesOnlyWhatCanBeHotplugged(t *testing.T) {
	t.Parallel()
	const disk = "local-lvm:vm-100-disk-0"
	for name, c := range map[string]struct {
		hotplug string
		change  vmParams
		pending []string
	}{
		"memory with its feature":    {"memory", vmParams{"memory": 4096}, nil},
		"memory without":             {"1", vmParams{"memory": 4096}, []string{"memory"}},
		"vcpus with their feature":   {"cpu", vmParams{"vcpus": 2}, nil},
		"cores":                      {"cpu", vmParams{"cores": 4}, []string{"cores"}},
		"new disks":                  {"1", vmParams{"virtio0": "ceph:1", "sata0": "ceph:1"}, []string{"sata0"}},
		"new devices without":        {"0", vmParams{"scsi1": "ceph:1", "net1": "virtio"}, []string{"net1", "scsi1"}},
		"a limit":                    {"0", vmParams{"scsi0": disk + ",mbps=10"}, nil},
		"a cache mode":               {"1", vmParams{"scsi0": disk + ",cache=unsafe"}, []string{"scsi0"}},
		"a VLAN":                     {"0", vmParams{"net0": "virtio=02:00:00:00:00:01,bridge=vmbr0,tag=5"}, nil},
		"a MAC without the feature":  {"0", vmParams{"net0": "virtio,bridge=vmbr0"}, []string{"net0"}},
		"the size of the balloon":    {"0", vmParams{"balloon": 1024}, nil},
		"switching the balloon off":  {"0", vmParams{"balloon": 0}, []string{"balloon"}},
		"the agent's trim option":    {"0", vmParams{"agent": "1,fstrim_cloned_disks=1"}, nil},
		"removing a boot device":     {"1", vmParams{"delete": "net0"}, []string{"boot"}},
		"enabling memory hot-plug":   {"1", vmParams{"hotplug": "memory"}, []string{"hotplug"}},
		"metadata and cloud-init":    {"0", vmParams{"name": "b", "ciuser": "ops", "protection": 1}, nil},
		"removing a setting of QEMU": {"1", vmParams{"delete": "numa"}, []string{"numa"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sim := withVM(t, vmParams{
				"start": 1, "hotplug": c.hotplug, "numa": 1, "memory": 2048, "cores": 2, "agent": 1,
				"scsi0": "local-lvm:1", "net0": "virtio=02:00:00:00:00:01,bridge=vmbr0",
			})
			sim.Do(t, "PUT", vm100+"/config", c.change)
			assert.Equal(t, c.pending, pendingKeys(t, sim))
			assert.Equal(t, 1, sim.VMBoots(t, 100))

			sim.Do(t, "POST", vm100+"/status/shutdown", nil)
			assert.Empty(t, pendingKeys(t, sim))
		})
	}
}

func TestFailedHotplugStaysPending(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"start": 1, "virtio1": "ceph:1", "boot": "c"})
	sim.SetVMBehavior(100, pvesim.VMBehavior{IgnoresUnplug: true})

	err := sim.Call("PUT", vm100+"/config", vmParams{"delete": "virtio1", "net0": "virtio,bridge=vmbr9"}, nil)

	require.ErrorContains(t, err, "hotplug problem - error on hot-unplugging device 'virtio1'")
	require.ErrorContains(t, err, "hotplug problem - bridge 'vmbr9' does not exist")
	assert.Equal(t, []string{"net0", "virtio1"}, pendingKeys(t, sim))
}

func TestGuestThatIgnoresShutdownStopsOnlyByForce(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"start": 1})
	sim.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{IgnoresShutdown: true})

	require.ErrorContains(t, sim.Call("POST", vm100+"/status/shutdown", vmParams{"timeout": 1}, nil), "quit/powerdown failed")
	assert.Equal(t, "running", sim.Get(t, vm100+"/status/current", nil)["status"])

	sim.Do(t, "POST", vm100+"/status/shutdown", vmParams{"timeout": 1, "forceStop": 1})
	assert.Equal(t, "stopped", sim.Get(t, vm100+"/status/current", nil)["status"])
}

func TestRebootStartsTheVMOnceMore(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"start": 1})
	sim.Do(t, "POST", vm100+"/status/reboot", nil)
	require.Eventually(t, func() bool { return sim.VMBoots(t, 100) == 2 }, time.Minute, time.Millisecond)
	assert.Equal(t, "running", sim.Get(t, vm100+"/status/current", nil)["status"])
}

func TestMappedDeviceNeedsItsPrivilegeAndAnEntryForTheNode(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{})
	sim.Do(t, "POST", "/cluster/mapping/pci", vmParams{"id": "gpu", "map": []string{"node=pve2,id=10de:1234,path=0000:01:00.0"}})
	const attach = vm100 + "/config?hostpci0=mapping%3Dgpu"

	assert.Equal(t, "403 Permission check failed (/mapping/pci/gpu, Mapping.Use)",
		withToken(t, sim, sim.NewToken(t, pvesim.Grants{"/vms": {"VM.Config.HWType"}}), "PUT", attach))
	assert.Equal(t, "200 OK", withToken(t, sim, sim.APIToken(), "PUT", attach))
	assert.Equal(t, "gpu", sim.List(t, "/cluster/mapping/pci", nil)[0]["id"])

	require.ErrorContains(t, sim.Call("POST", vm100+"/status/start", nil, nil), "PCI device mapping not found for 'gpu'")
	assert.JSONEq(t, `["pve2"]`, sim.Get(t, vm100+"/migrate", nil)["allowed_nodes"])
	sim.Do(t, "POST", vm100+"/migrate", vmParams{"target": "pve2"})
	sim.Do(t, "POST", "/nodes/pve2/qemu/100/status/start", nil)
}

func TestPlantedKeysAndOptionsAreReadBackAndAccepted(t *testing.T) {
	t.Parallel()
	const card = "virtio=02:00:00:00:00:01,bridge=vmbr0,offload=on"
	sim := withVM(t, vmParams{"cores": 2})
	require.Error(t, sim.Call("PUT", vm100+"/config", vmParams{"net0": card}, nil))

	sim.PlantVMConfig(t, 100, map[string]string{"teleport": "1", "net0": card})
	sim.Do(t, "PUT", vm100+"/config", vmParams{"net0": card + ",tag=5"})
	assert.Equal(t, "200 OK", withToken(t, sim, sim.APIToken(), "PUT", vm100+"/config?teleport=2"))

	assert.Subset(t, sim.Get(t, vm100+"/config", nil), map[string]string{"teleport": "2", "net0": card + ",tag=5"})
}

func TestQuotedNumbersAreStrings(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"cores": 2, "description": `a "3" 4`})
	var config map[string]any
	require.NoError(t, sim.Call("GET", vm100+"/config", nil, &config))
	assert.IsType(t, float64(0), config["cores"])

	sim.QuoteNumbers(true)
	require.NoError(t, sim.Call("GET", vm100+"/config", nil, &config))
	assert.Subset(t, config, map[string]any{"cores": "2", "description": `a "3" 4`})
}

func TestBusyVMFailsTheRequestOnRelease8AndTheTaskOnRelease9(t *testing.T) {
	t.Parallel()
	for version, status := range map[pvesim.Version]string{pvesim.V8: "^500 can't lock file", pvesim.V9: "^200"} {
		sim := pvesim.Test(t, pvesim.Options{Version: version, LockTimeout: 10 * time.Millisecond})
		sim.SetTaskDuration("qmclone", time.Hour)
		require.Equal(t, "200 OK", sendVMRequest(t, sim, sim.APIToken(), "POST", onPVE1+"/9000/clone?newid=100"))
		require.Eventually(t, func() bool { return sim.Call("GET", vm100+"/config", nil, nil) == nil }, time.Minute, time.Millisecond)

		assert.Regexp(t, status, sendVMRequest(t, sim, sim.APIToken(), "POST", onPVE1+"/9000/config?cores=2"))
		require.ErrorContains(t, sim.Call("POST", onPVE1+"/9000/config", vmParams{"cores": 2}, nil), "can't lock file")
	}
}

func TestRefusedBridgeLeavesTheNICOffItsOldOne(t *testing.T) {
	t.Parallel()
	const nic = "virtio=BC:24:11:00:00:01,bridge="
	sim := withVM(t, vmParams{"net0": nic + "vmbr0", "start": 1})
	require.Equal(t, "vmbr0", sim.VMBridge(t, 100, "net0"))
	requireOutcome(t, sim, vm100+"/config", vmParams{"net0": nic + "vmbr9"}, "interface vmbr9 does not exist")
	sim.Do(t, "PUT", vm100+"/config", vmParams{"revert": "net0"})
	require.Empty(t, sim.VMBridge(t, 100, "net0"))
	sim.Do(t, "PUT", vm100+"/config", vmParams{"net0": nic + "vmbr0,link_down=0"})
	require.Equal(t, "vmbr0", sim.VMBridge(t, 100, "net0"))
}

func TestHibernatedVMResumesWithoutBooting(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"scsi0": "local-lvm:1", "start": 1})
	sim.Do(t, "POST", vm100+"/status/suspend", vmParams{"todisk": 1})
	require.Equal(t, "suspended", sim.Get(t, vm100+"/config", nil)["lock"])
	require.Len(t, diskVolumes(t, sim, "pve1", "local-lvm"), 2)

	sim.Do(t, "POST", vm100+"/status/start", nil)
	require.NotContains(t, sim.Get(t, vm100+"/config", nil), "lock")
	require.Len(t, diskVolumes(t, sim, "pve1", "local-lvm"), 1)
	require.Equal(t, 1, sim.VMBoots(t, 100))
}

func TestNodeLimitsVCPUsAndListsModels(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"cores": 8})
	sim.SetNodeCPU("pve1", "Small CPU", 4)
	requireOutcome(t, sim, vm100+"/status/start", nil, "MAX 4 vcpus")
	require.Contains(t, sim.Get(t, "/nodes/pve1/status", nil)["cpuinfo"], "Small CPU")
	models := sim.List(t, "/nodes/pve1/capabilities/qemu/cpu", nil)
	require.Contains(t, models, map[string]string{"name": "EPYC-Rome", "vendor": "AuthenticAMD", "custom": "0"})
	require.Contains(t, models, map[string]string{"name": "x86-64-v2-AES", "vendor": "default", "custom": "0"})
}

func TestVNCClipboardPreventsLiveMigration(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"vga": "std,clipboard=vnc", "start": 1})
	require.JSONEq(t, `["clipboard=vnc"]`, sim.Get(t, vm100+"/migrate", nil)["local_resources"])
	requireOutcome(t, sim, vm100+"/migrate", vmParams{"target": "pve2", "online": 1}, "migration aborted")
}
