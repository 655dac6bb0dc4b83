package pvesim_test

import (
	"bytes"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/kdomanski/iso9660"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const interfacesOf100 = vm100 + "/agent/network-get-interfaces"

func reportedIPv4(t *testing.T, sim *pvesim.Sim) map[string]string {
	t.Helper()
	var reply struct {
		Result []struct {
			MAC       string `json:"hardware-address"`
			Addresses []struct {
				Address netip.Addr `json:"ip-address"`
			} `json:"ip-addresses"`
		}
	}
	require.NoError(t, sim.Call("GET", interfacesOf100, nil, &reply))
	byMAC := map[string]string{}
	for _, card := range reply.Result {
		for _, entry := range card.Addresses {
			if entry.Address.Is4() {
				byMAC[card.MAC] = entry.Address.String()
			}
		}
	}
	return byMAC
}

func TestCloneOfTheTemplateBootsAndReportsItsAddresses(t *testing.T) {
	onBothVersions(t, func(t *testing.T, sim *pvesim.Sim) {
		sim.Do(t, "POST", onPVE1+"/9000/clone", vmParams{"newid": 100})
		sim.Do(t, "PUT", vm100+"/config", vmParams{
			"net0": "virtio=02:00:00:00:00:0A,bridge=vmbr0", "net1": "virtio=02:00:00:00:00:0B,bridge=vmbr0", "ipconfig1": "ip=127.9.0.5/24",
		})
		sim.Do(t, "POST", vm100+"/status/start", nil)

		addresses := reportedIPv4(t, sim)
		assert.Regexp(t, `^127\.1\.`, addresses["02:00:00:00:00:0a"])
		assert.Equal(t, "127.9.0.5", addresses["02:00:00:00:00:0b"])
		assert.Equal(t, "local-lvm:vm-100-disk-0,size=3G", sim.Get(t, vm100+"/config", nil)["scsi0"])

		needed := map[pvesim.Version]string{pvesim.V8: "VM.Monitor", pvesim.V9: "VM.GuestAgent.Audit"}[sim.Version()]
		assert.Contains(t, withToken(t, sim, sim.NewToken(t, pvesim.Grants{"/": {"VM.Audit"}}), "GET", interfacesOf100), needed)
		assert.Equal(t, "200 OK", withToken(t, sim, sim.NewToken(t, pvesim.Grants{"/": {needed}}), "GET", interfacesOf100))
	})
}

func TestAgentActsAsToldBeforeTheVMExists(t *testing.T) {
	t.Parallel()
	const huge = `[{"statistics":{"rx-packets":18446744073709550991}}]`
	sim := pvesim.Test(t, pvesim.Options{})
	sim.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{NoAgent: true})
	sim.SetVMBehavior(100, pvesim.VMBehavior{NetworkReplies: []string{`[]`, huge}})
	sim.SetVMBehavior(101, pvesim.VMBehavior{AgentDelay: time.Hour})
	for vmid := 100; vmid <= 102; vmid++ {
		sim.Do(t, "POST", onPVE1, vmParams{"vmid": vmid, "agent": 1, "start": 1})
	}
	sim.AwaitTasks()

	for _, reply := range []string{`[]`, huge, huge} {
		assert.Equal(t, reply, sim.Get(t, interfacesOf100, nil)["result"])
	}
	for _, silent := range []string{"/101", "/102"} {
		require.ErrorContains(t, sim.Call("POST", onPVE1+silent+"/agent/ping", nil, nil), "QEMU guest agent is not running")
	}
}

func TestCloudInitStatusReportsHowItEnded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		behavior     pvesim.VMBehavior
		code, output string
	}{
		"done":     {pvesim.VMBehavior{}, "0", `"status": "done"`},
		"failed":   {pvesim.VMBehavior{CloudInitErrors: []string{"no such package"}}, "1", "no such package"},
		"degraded": {pvesim.VMBehavior{CloudInitWarnings: []string{"deprecated key"}}, "2", "deprecated key"},
		"running":  {pvesim.VMBehavior{CloudInitDuration: time.Hour}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sim := withVM(t, vmParams{"agent": 1, "ide2": "ceph:cloudinit", "start": 1})
			sim.SetVMBehavior(100, c.behavior)
			var process vmParams
			command := []string{"cloud-init", "status", "--wait", "--format", "json"}
			require.NoError(t, sim.Call("POST", vm100+"/agent/exec", vmParams{"command": command}, &process))

			status := sim.Get(t, vm100+"/agent/exec-status", process)

			assert.Equal(t, c.code, status["exitcode"])
			assert.Contains(t, status["out-data"], c.output)
			unfinished := c.code == ""
			assert.Equal(t, unfinished, sim.Call("GET", vm100+"/agent/exec-status", process, nil) == nil)
			assert.Equal(t, unfinished, sim.Call("GET", vm100+"/agent/file-read", vmParams{"file": "/run/cloud-init/result.json"}, nil) != nil)
		})
	}
}

func TestGuestIsANewInstanceOnlyWhenItsCloudInitDataChanges(t *testing.T) {
	t.Parallel()
	sim := withVM(t, vmParams{"ide2": "ceph:cloudinit", "ciuser": "ops", "start": 1})
	restartWith := func(config vmParams) pvesim.CloudInitData {
		sim.Do(t, "PUT", vm100+"/config", config)
		sim.Do(t, "POST", vm100+"/status/stop", nil)
		sim.Do(t, "POST", vm100+"/status/start", nil)
		return sim.VMCloudInit(t, 100)
	}
	born := sim.VMCloudInit(t, 100)
	assert.Contains(t, born.UserData, "user: ops\n")
	assert.Contains(t, born.NetworkData, "- '127.0.0.53'", "the node's name server")
	assert.Equal(t, born, restartWith(vmParams{"cores": 2}))

	salted := restartWith(vmParams{"cipassword": "same"})
	assert.NotEqual(t, salted.MetaData, restartWith(vmParams{"cipassword": "same"}).MetaData)

	sim.StoreFile(t, "pve1", "local:snippets/u.yaml", []byte("#cloud-config\n"))
	assert.Equal(t, "#cloud-config\n", restartWith(vmParams{"cicustom": "user=local:snippets/u.yaml"}).UserData)
}

func TestGuestReadsAnAttachedNoCloudImage(t *testing.T) {
	t.Parallel()
	seed := pvesim.CloudInitData{
		UserData: "#cloud-config\n", MetaData: "instance-id: one\n",
		NetworkData: "version: 2\nethernets:\n  lan:\n    match: {macaddress: '02:00:00:00:00:0a'}\n    addresses: [127.9.0.7/24]\n",
	}
	writer, err := iso9660.NewWriter()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, writer.Cleanup()) })
	for name, content := range map[string]string{"user-data": seed.UserData, "meta-data": seed.MetaData, "network-config": seed.NetworkData} {
		require.NoError(t, writer.AddFile(strings.NewReader(content), name))
	}
	var image bytes.Buffer
	require.NoError(t, writer.WriteTo(&image, "cidata"))
	sim := withVM(t, vmParams{"agent": 1, "ide2": "ceph:cloudinit", "net0": "virtio=02:00:00:00:00:0A,bridge=vmbr0"})
	sim.StoreFile(t, "pve1", "local:iso/seed.iso", image.Bytes())
	sim.Do(t, "PUT", vm100+"/config", vmParams{"scsi1": "local:iso/seed.iso,media=cdrom"})

	sim.Do(t, "POST", vm100+"/status/start", nil)

	assert.Equal(t, seed, sim.VMCloudInit(t, 100))
	assert.Equal(t, "127.9.0.7", reportedIPv4(t, sim)["02:00:00:00:00:0a"])
}
