package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/sshdtest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

// A fleetMachine is a row of the example's table, with the server that stands in for its guest.
type fleetMachine struct {
	Name, Role, Address string
	Cores, Memory       int
	sshd                *sshdtest.Server
}

func fleetTable(t *testing.T, subnet string) (machines []fleetMachine, sshPort int) {
	for i, name := range []string{"manager-1", "manager-2", "manager-3", "worker-1", "worker-2"} {
		address := fmt.Sprint(subnet, 11+i)
		sshd := guestSSHD(t, address, sshPort)
		sshPort = sshd.Port
		machines = append(machines, fleetMachine{name, strings.Split(name, "-")[0], address + "/24", 2 + i, 1024 * (1 + i), sshd})
	}
	return machines, sshPort
}

func TestFleetExampleDeploysInEveryLanguage(t *testing.T) {
	t.Parallel()
	for language, subnet := range map[string]string{"go": "127.0.11.", "typescript": "127.0.12.", "python": "127.0.13."} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			machines, sshPort := fleetTable(t, subnet)
			stack := engine.Example(t, nil, "fleet/"+language)
			stack.SetConfig(map[string]any{
				"machines": machines, "gateway": subnet + "1", "sshKeys": []string{exampleKey}, "sshPort": sshPort,
				"nodes": []string{"pve1", "pve2", "pve3"}, "imageUrl": exampleImageURL, "setupScript": "echo done >> /set-up",
			})
			// The program is the same in each language, so they share out the versions and the edits.
			sim := pvesim.Test(t, pvesim.Options{Version: map[bool]pvesim.Version{true: pvesim.V8, false: pvesim.V9}[language == "python"]})
			useReadmeRole(t, stack, sim, "fleet", "Fleet")
			before := everythingOn(t, sim)
			if language == "go" {
				assert.Empty(t, warningsIn(stack.Preview().Text))
			}
			assert.Empty(t, warningsIn(stack.Up().Text))

			managersDown := sim.WatchDowntime("manager-1", "manager-2", "manager-3")
			switch language {
			case "go":
				stack.SetConfig(map[string]any{"imageUrl": "https://images.invalid/resolute.img"})
				stack.Up()
				assert.Equal(t, 1, managersDown())
			case "typescript":
				stack.SetConfig(map[string]any{"nodes": []string{"pve1", "pve3"}, "sshKeys": []string{exampleKey, exampleKey + "2"}})
				stack.Up()
				assert.Empty(t, sim.List(t, "/nodes/pve2/qemu", nil))
				assert.Zero(t, managersDown())
			}

			outputs, resources, addresses := exported(t, stack), stack.Resources(), map[string]any{}
			for _, machine := range machines {
				addresses[machine.Name] = strings.TrimSuffix(machine.Address, "/24")
				assertFleetMachine(t, sim, machine, resources[machine.Name].Outputs)
				assertTrusted(t, outputs["knownHosts"].(string), machine.sshd)
			}
			assert.Equal(t, addresses, outputs["addresses"])
			settleAndDestroy(t, stack, sim, before)
		})
	}
}

func assertFleetMachine(t *testing.T, sim *pvesim.Sim, machine fleetMachine, outputs map[string]any) {
	t.Helper()
	vmid := int(outputs["vmId"].(float64))
	config := sim.Get(t, fmt.Sprintf("/nodes/%s/qemu/%d/config", outputs["currentNode"], vmid), nil)
	assert.Subset(t, config, map[string]string{
		"name": machine.Name, "cores": strconv.Itoa(machine.Cores), "memory": strconv.Itoa(machine.Memory), "onboot": "1",
	})
	assert.Regexp(t, `^ceph:vm-.*size=32G`, config["scsi0"])
	assert.Contains(t, sim.RunInGuest(t, vmid, "cat /home/ops/.ssh/authorized_keys"), exampleKey)
	assert.Equal(t, "done\n", sim.RunInGuest(t, vmid, "cat /set-up"))
	assert.Equal(t, 1, sim.VMBoots(t, vmid))
}

// assertTrusted logs in, trusting nothing but the given known_hosts.
func assertTrusted(t *testing.T, knownHosts string, server *sshdtest.Server) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "known_hosts")
	require.NoError(t, os.WriteFile(file, []byte(knownHosts), 0o600))
	check, err := knownhosts.New(file)
	require.NoError(t, err)
	key, err := ssh.NewSignerFromKey(server.Key)
	require.NoError(t, err)
	client, err := ssh.Dial("tcp", server.Address, &ssh.ClientConfig{
		User: server.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: check,
	})
	require.NoError(t, err)
	require.NoError(t, client.Close())
}
