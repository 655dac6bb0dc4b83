package tests

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/sshdtest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

// An ansibleService is the example, with a real sshd on this machine in place of its container's.
type ansibleService struct {
	*engine.Stack
	sshd *sshdtest.Server
	// directory is where the playbooks write.
	directory string
}

const ansibleOSTemplate = "local:vztmpl/debian-12-standard_12.12-1_amd64.tar.zst"

func newAnsibleService(t *testing.T) ansibleService {
	engine.Tool(t, "ansible-playbook")
	sshd, services := guestSSHD(t, "127.0.14.30", 0), t.TempDir()
	stack := engine.Example(t, nil, "ansible")
	stack.SetConfig(map[string]any{
		"name": "web", "node": "pve1", "osTemplate": ansibleOSTemplate, "address": "127.0.14.30/24", "gateway": "127.0.14.1",
		"sshKeys": []string{exampleKey}, "sshPort": sshd.Port, "variables": map[string]string{"services_directory": services},
	})
	maps.Copy(stack.Sandbox.Env, map[string]string{
		"LC_ALL": "C.UTF-8",
		// ssh and Ansible find the user's own files through the password database, whatever HOME says.
		"ANSIBLE_SSH_ARGS": "-F /dev/null -o IdentitiesOnly=yes", "ANSIBLE_REMOTE_TEMP": t.TempDir(),
		"ANSIBLE_PRIVATE_KEY_FILE": sshd.KeyFile, "ANSIBLE_REMOTE_USER": sshd.User,
		// Many people have this in their profile. The example must check the key all the same.
		"ANSIBLE_HOST_KEY_CHECKING": "False",
	})
	return ansibleService{stack, sshd, filepath.Join(services, "web")}
}

func (s ansibleService) moveTo(t *testing.T, version pvesim.Version) (sim *pvesim.Sim, before []string) {
	sim = pvesim.Test(t, pvesim.Options{Version: version})
	sim.StoreFile(t, "pve1", ansibleOSTemplate, []byte("a root file system"))
	useReadmeRole(t, s.Stack, sim, "ansible", "Service")
	require.NoError(t, os.RemoveAll(s.directory))
	return sim, everythingOn(t, sim)
}

func (s ansibleService) assertConfigured(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(s.directory, "index.html"))
	require.NoError(t, err)
	assert.Equal(t, "<h1>web at 127.0.14.30</h1>\n", string(page))
}

func (s ansibleService) settleAndDestroy(t *testing.T, sim *pvesim.Sim, before []string) {
	connections := s.sshd.Connections()
	settleAndDestroy(t, s.Stack, sim, before)
	assert.Equal(t, connections, s.sshd.Connections(), "only up may reach the guest")
}

func TestAnsibleExampleConfiguresItsContainer(t *testing.T) {
	t.Parallel()
	service := newAnsibleService(t)

	t.Log("The up that creates the container configures it, and a preview does not.")
	sim, before := service.moveTo(t, pvesim.V8)
	assert.Equal(t, map[string]int{"create": 2}, service.Preview().Changes)
	assert.Zero(t, service.sshd.Connections())
	assert.Regexp(t, `(?s)PLAY \[Prepare any.*PLAY \[Configure the web`, service.Up().Text)
	service.assertConfigured(t)

	t.Log("A server with another key is refused.")
	require.NoError(t, os.RemoveAll(service.directory))
	service.sshd.ChangeHostKey(t)
	logins := strings.Count(service.sshd.Log(), "Accepted publickey")
	_, err := service.Try("up")
	// Ansible reports a broken pipe if ssh has given up before it is sent the module.
	require.Regexp(t, `UNREACHABLE.*(Host key verification failed|Broken pipe)`, err)
	assert.Equal(t, logins, strings.Count(service.sshd.Log(), "Accepted publickey"))
	assert.NoDirExists(t, service.directory)
	service.settleAndDestroy(t, sim, before)

	t.Log("A new container at that address brings its own key. A failed playbook fails the run.")
	sim, before = service.moveTo(t, pvesim.V9)
	require.NoError(t, os.WriteFile(service.directory, []byte("a file in the directory's way"), 0o600))
	failed, err := service.Try("up")
	require.ErrorContains(t, err, "already exists as a file")
	assert.NotContains(t, failed.Text, "Publish the start page")
	created := service.Resources()["web"].Outputs["fingerprint"]
	require.NotEmpty(t, created)

	t.Log("The next run tries again, on the same container.")
	require.NoError(t, os.Remove(service.directory))
	service.Up()
	service.assertConfigured(t)
	assert.Equal(t, created, service.Resources()["web"].Outputs["fingerprint"])
	service.settleAndDestroy(t, sim, before)
}
