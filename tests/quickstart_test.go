package tests

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

const (
	quickStartSnippet = "local:snippets/quickstart-web.yaml"
	quickStartKey     = `ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBERERERERERERERERERERERERERERERERERERERERER ops: "laptop"`
)

// quickStartRole is the role that README.md tells the reader to make.
var quickStartRole = pvesim.Grants{"/": strings.Fields(`
	VM.Allocate VM.Audit VM.Clone VM.Config.Disk VM.Config.CPU VM.Config.Memory VM.Config.Network
	VM.Config.Options VM.Config.Cloudinit VM.Config.CDROM VM.Config.HWType VM.PowerMgmt VM.Console
	VM.Migrate VM.GuestAgent.Audit Datastore.Allocate Datastore.AllocateSpace Datastore.Audit
	Pool.Allocate Sys.Audit Sys.Modify SDN.Use`)}

// quickStart returns the example with a token of that role as a stack secret, and none in the environment.
func quickStart(t *testing.T, language string) (sim *pvesim.Sim, stack *engine.Stack, token string) {
	t.Helper()
	sim = pvesim.Test(t, pvesim.Options{})
	stack = engine.Example(t, engine.WithSSH(t, sim), "quickstart/"+language)
	delete(stack.Sandbox.Env, "PROXMOX_VE_API_TOKEN")
	token = sim.NewToken(t, quickStartRole)
	stack.SetSecret("proxmox:apiToken", token)
	return sim, stack, token
}

func TestQuickStartDeploysSettlesAndDestroys(t *testing.T) {
	t.Parallel()
	for _, language := range []string{"go", "typescript", "python", "yaml"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			sim, stack, token := quickStart(t, language)
			stack.SetConfig(map[string]any{"sshKey": quickStartKey})
			template := sim.Get(t, "/nodes/pve1/qemu/9000/config", nil)

			assert.Equal(t, map[string]int{"create": 3}, stack.Preview().Changes)
			assert.Empty(t, writesTo(sim), "a preview only reads")

			stack.Up()
			assertQuickStartDeployed(t, sim, stack)
			assert.Equal(t, []string{quickStartKey}, authorizedKeys(t, sim))
			assert.NotContains(t, stack.Stored(), secretOf(token))

			sim.ClearRequests()
			assert.Empty(t, stack.Up().Changes)
			assert.Empty(t, writesTo(sim))

			stack.Destroy()
			assert.Equal(t, []string{"9000"}, guestIDs(t, sim))
			assert.Equal(t, template, sim.Get(t, "/nodes/pve1/qemu/9000/config", nil))
			_, found := sim.StoredFile("pve1", quickStartSnippet)
			assert.False(t, found, "the snippet is left behind")
		})
	}
}

func TestQuickStartRunsWithTheOfficialLanguageHosts(t *testing.T) {
	t.Parallel()
	for language, runtime := range map[string]string{"go": "go", "typescript": "nodejs", "python": "python"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			engine.NeedOfficialHost(t, runtime)
			sim, stack, _ := quickStart(t, language)
			stack.Sandbox.UseHost = true

			stack.Up()

			assertQuickStartDeployed(t, sim, stack)
		})
	}
}

func TestPasswordFromTheEnvironmentNeverReachesTheState(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	env := engine.WithSSH(t, sim)
	delete(env, "PROXMOX_VE_API_TOKEN")
	env["PROXMOX_VE_USERNAME"], env["PROXMOX_VE_PASSWORD"] = "root@pam", pvesim.RootPassword
	stack := engine.Example(t, env, "quickstart/yaml")

	output := stack.Up().Text

	decrypted := stack.Pulumi("stack", "export", "--show-secrets")
	require.Contains(t, decrypted, quickStartSnippet)
	assert.NotContains(t, decrypted+stack.Stored()+output, pvesim.RootPassword)
}

func TestDemoUsesOnlyItsOwnSimulator(t *testing.T) {
	t.Parallel()
	engine.Tool(t, "pulumi")
	engine.Make(t, "plugin")
	usersCluster := pvesim.Test(t, pvesim.Options{})
	argv := []string{"env", "PM_API_URL=" + usersCluster.Endpoint()}
	for name, value := range usersCluster.Env() {
		argv = append(argv, name+"="+value)
	}

	output := run(t, engine.Root(), append(argv, "make", "demo")...)

	assert.Regexp(t, `address +127\.\d+\.\d+\.\d+`, output)
	assert.Contains(t, output, "3 deleted")
	assert.Empty(t, usersCluster.Requests())
}

func assertQuickStartDeployed(t *testing.T, sim *pvesim.Sim, stack *engine.Stack) {
	t.Helper()
	outputs := stack.Outputs()
	vm := fmt.Sprint("/nodes/pve1/qemu/", outputs["vmId"])
	config := sim.Get(t, vm+"/config", nil)
	assert.Subset(t, config, map[string]string{
		"name": "web", "cores": "2", "cpu": "x86-64-v2-AES", "memory": "2048", "scsihw": "virtio-scsi-single",
		"ipconfig0": "ip=dhcp", "cicustom": "user=" + quickStartSnippet, "tags": "quickstart;web",
	})
	assert.Subset(t, strings.Split(config["scsi0"], ","), []string{"size=10G", "iothread=1", "discard=on"})
	assert.Regexp(t, `^virtio=[0-9A-F:]{17},bridge=vmbr0`, config["net0"])

	require.NotEmpty(t, outputs["address"])
	assert.Contains(t, sim.Get(t, vm+"/agent/network-get-interfaces", nil)["result"], fmt.Sprintf("%q", outputs["address"]))
}

func authorizedKeys(t *testing.T, sim *pvesim.Sim) []string {
	t.Helper()
	snippet, found := sim.StoredFile("pve1", quickStartSnippet)
	require.True(t, found)
	var userData struct {
		Keys []string `yaml:"ssh_authorized_keys"`
	}
	require.NoError(t, yaml.Unmarshal(snippet.Content, &userData))
	return userData.Keys
}

func secretOf(token string) string {
	_, secret, _ := strings.Cut(token, "=")
	return secret
}

func guestIDs(t *testing.T, sim *pvesim.Sim) []string {
	t.Helper()
	var ids []string
	for _, guest := range sim.List(t, "/cluster/resources", pvesim.Params{"type": "vm"}) {
		ids = append(ids, guest["vmid"])
	}
	return ids
}

func writesTo(sim *pvesim.Sim) []string {
	var writes []string
	for _, request := range sim.Requests() {
		if request.Method != http.MethodGet {
			writes = append(writes, request.String())
		}
	}
	return writes
}
