package tests

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

func TestLabExampleDeploysOnAFreshInstallation(t *testing.T) {
	t.Parallel()
	const password = "lab-password-7"
	stack := engine.Example(t, nil, "lab")
	stack.SetSecret("password", password)
	stack.SetConfig(map[string]any{
		"templateUrl": "https://images.invalid/ubuntu-24.04-standard_24.04-2_amd64.tar.zst", "imageUrl": exampleImageURL,
		"containerAddress": "127.0.5.101/24", "vmAddress": "127.0.5.102/24", "gateway": "127.0.5.1",
		"dnsServers": []string{"127.0.5.53", "127.0.5.54"}, "sshKeys": []string{exampleKey},
	})
	for _, version := range bothVersions {
		sim := pvesim.Test(t, pvesim.Options{Version: version, Preset: pvesim.PresetStock})
		useReadmeRole(t, stack, sim, "lab", "Lab")
		before := everythingOn(t, sim)

		output := stack.Preview().Text + stack.Up().Text

		assert.Empty(t, warningsIn(output))
		assert.NotContains(t, output+stack.Stored(), password)
		assert.Equal(t, map[string]any{"containerAddress": "127.0.5.101", "vmAddress": "127.0.5.102"}, exported(t, stack))
		assertLabDeployed(t, sim, password)
		settleAndDestroy(t, stack, sim, before)
	}
}

func assertLabDeployed(t *testing.T, sim *pvesim.Sim, password string) {
	t.Helper()
	bridge := sim.Get(t, "/nodes/pve/network/vmbr5", nil)
	assert.Subset(t, bridge, map[string]string{"active": "1", "comments": "Lab network\n"})
	assert.Empty(t, bridge["bridge_ports"])

	container := sim.Get(t, "/nodes/pve/lxc/101/config", nil)
	assert.Subset(t, container, map[string]string{"swap": "0", "nameserver": "127.0.5.53 127.0.5.54", "ostype": "ubuntu"})
	assert.Subset(t, strings.Split(container["net0"], ","), []string{"bridge=vmbr5", "ip=127.0.5.101/24", "gw=127.0.5.1"})
	inside := sim.InspectContainer(101)
	assert.Equal(t, password, inside.Password)
	assert.Contains(t, inside.SSHKeys, exampleKey)
	assert.Equal(t, 1, inside.Boots)

	vm := sim.Get(t, "/nodes/pve/qemu/102/config", nil)
	assert.Subset(t, vm, map[string]string{"memory": "2048", "balloon": "1024", "ciuser": "ops"})
	assert.Contains(t, vm["scsi0"], "size=20G")
	assert.Contains(t, vm["net0"], "bridge=vmbr5")
	assert.Contains(t, sim.VMCloudInit(t, 102).UserData, exampleKey)
	assert.Equal(t, 1, sim.VMBoots(t, 102))
}

// serviceContainer returns the example with a token of its role, and no SSH.
func serviceContainer(t *testing.T, version pvesim.Version) (*pvesim.Sim, *engine.Stack) {
	t.Helper()
	sim := pvesim.Test(t, pvesim.Options{Version: version})
	sim.Do(t, http.MethodPost, "/storage", pvesim.Params{
		"storage": "local-zfs", "type": "zfspool", "pool": "rpool/data", "content": "rootdir",
	})
	stack := engine.Example(t, nil, "service-container")
	useReadmeRole(t, stack, sim, "service-container", "ServiceContainer")
	stack.SetConfig(map[string]any{
		"node": "pve2", "templateUrl": exampleTemplateURL, "address": "127.0.6.20/24", "gateway": "127.0.6.1",
		"dataDirectory": "/tank/data", "mediaDirectory": "/tank/media", "sshKeys": []string{exampleKey},
	})
	return sim, stack
}

func deployServiceContainer(t *testing.T, sim *pvesim.Sim, stack *engine.Stack) {
	t.Helper()
	before := everythingOn(t, sim)

	assert.Empty(t, warningsIn(stack.Preview().Text+stack.Up().Text))

	outputs := exported(t, stack)
	assert.Equal(t, "127.0.6.20", outputs["address"])
	container := fmt.Sprint("/nodes/pve2/lxc/", outputs["vmId"])
	config := sim.Get(t, container+"/config", pvesim.Params{"current": 1})
	assert.Subset(t, config, map[string]string{"unprivileged": "1", "mp0": "/tank/data,mp=/data", "mp1": "/tank/media,mp=/media,ro=1"})
	assert.ElementsMatch(t, []string{"nesting=1", "keyctl=1"}, strings.Split(config["features"], ","))
	assert.Regexp(t, `^local-zfs:subvol-.*,size=10G`, config["rootfs"])
	assert.Equal(t, "running", sim.Get(t, container+"/status/current", nil)["status"])
	settleAndDestroy(t, stack, sim, before)
}

func TestServiceContainerExampleDeploysWithRootsLogin(t *testing.T) {
	t.Parallel()
	sim, stack := serviceContainer(t, pvesim.V9)
	env := stack.Sandbox.Env
	delete(env, "PROXMOX_VE_API_TOKEN")
	env["PROXMOX_VE_USERNAME"], env["PROXMOX_VE_PASSWORD"] = "root@pam", pvesim.RootPassword
	// A PAM login doubles as an SSH login, which must not go to this machine's own server.
	env["PROXMOX_VE_SSH_CONFIG_FILE"] = engine.WithSSH(t, sim)["PROXMOX_VE_SSH_CONFIG_FILE"]

	deployServiceContainer(t, sim, stack)
}

func TestServiceContainerExampleNeedsSSHBesideAToken(t *testing.T) {
	t.Parallel()
	for _, version := range bothVersions {
		sim, stack := serviceContainer(t, version)

		refused, err := stack.Try("preview")

		require.Error(t, err)
		for _, named := range []string{"keyctl", "mounts.mp0", "root@pam", "ssh"} {
			assert.Contains(t, refused.Text, named)
		}
		t.Log(refused.Text)
		assert.Empty(t, writesTo(sim))

		ssh, err := sim.SSHEnv()
		require.NoError(t, err)
		maps.Copy(stack.Sandbox.Env, ssh)
		deployServiceContainer(t, sim, stack)
	}
}
