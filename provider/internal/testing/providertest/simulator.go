package providertest

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// On returns a stack that has the simulator's administrator token and no SSH.
func On(t testing.TB, sim *pvesim.Sim) *Stack {
	return New(t, Props{"endpoint": sim.Endpoint(), "apiToken": Secret(sim.APIToken()), "caCert": sim.CACert()})
}

// WithSSH lets the stack log in to the simulator's nodes as root.
func (s *Stack) WithSSH(sim *pvesim.Sim) *Stack {
	s.t.Helper()
	env, err := sim.SSHEnv()
	require.NoError(s.t, err)
	s.Config["ssh"] = Props{"username": env["PROXMOX_VE_SSH_USERNAME"], "configFile": env["PROXMOX_VE_SSH_CONFIG_FILE"]}
	return s
}

// Writes lists the logged requests that are no reads, as "METHOD path".
func Writes(sim *pvesim.Sim) []string {
	var writes []string
	for _, request := range sim.Requests() {
		if request.Method != http.MethodGet && request.Path != "/access/ticket" {
			writes = append(writes, request.Method+" "+request.Path)
		}
	}
	return writes
}
