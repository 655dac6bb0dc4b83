package doctor

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type env = map[string]string

func examine(t *testing.T, sim *pvesim.Sim, changes env, args ...string) (status int, output string) {
	variables := sim.Env()
	maps.Copy(variables, changes)
	var out strings.Builder
	status = run(t.Context(), args, func(name string) string { return variables[name] }, &out, &out)
	return status, out.String()
}

func TestHealthyClusterPassesAndSeesNoWrite(t *testing.T) {
	t.Parallel()
	for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		sim := pvesim.Test(t, pvesim.Options{Version: version})
		variables, err := sim.SSHEnv()
		require.NoError(t, err)
		variables["PROXMOX_VE_TLS_FINGERPRINT"], variables["PROXMOX_VE_FAILOVER_ENDPOINTS"] = sim.TLSFingerprint(), sim.NodeEndpoint("pve2")
		status, output := examine(t, sim, variables)
		require.Zero(t, status, output)
		assert.Contains(t, output, "pve3 runs commands as root")
		assert.Contains(t, output, "0 failed, 0 to consider")
		assert.NotContains(t, output, "cannot")
		for _, request := range sim.Requests() {
			assert.Equal(t, http.MethodGet, request.Method)
		}
	}
}

func TestWhatWorksRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Do(t, http.MethodPost, "/storage", pvesim.Params{
		"storage": "spare", "type": "dir", "path": "/spare", "content": "images", "nodes": "pve2",
	})
	token := sim.NewToken(t, pvesim.Grants{"/": {"Sys.Audit", "Sys.Modify", "Datastore.Audit"}})
	_, output := examine(t, sim, env{"PROXMOX_VE_API_TOKEN": token})
	assert.Contains(t, output, "may download images")
	assert.NotContains(t, output, "is not active")
}

func TestEachFailureSaysHowToMendIt(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.SetNodeDown("pve3", true)
	var bare struct{ Value string }
	require.NoError(t, sim.Call(http.MethodPost, "/access/users/pulumi@pve/token/bare", nil, &bare))
	ssh, err := sim.SSHEnv()
	require.NoError(t, err)
	ssh["PROXMOX_VE_SSH_USERNAME"] = "nobody"
	for want, changes := range map[string]env{
		`FAIL +settings .*PROXMOX_VE_ENDPOINT`:               {"PROXMOX_VE_ENDPOINT": ""},
		`FAIL +endpoint +cannot reach`:                       {"PROXMOX_VE_ENDPOINT": sim.NodeEndpoint("pve3")},
		`FAIL +tls .*` + sim.TLSFingerprint():                {"PROXMOX_VE_INSECURE": ""},
		`FAIL +login .*refused the token`:                    {"PROXMOX_VE_API_TOKEN": "pulumi@pve!ci=hunter2"},
		`FAIL +failover +cannot reach`:                       {"PROXMOX_VE_FAILOVER_ENDPOINTS": sim.NodeEndpoint("pve3")},
		`FAIL +privileges .*privilege-separated`:             {"PROXMOX_VE_API_TOKEN": "pulumi@pve!bare=" + bare.Value},
		`FAIL +privileges +cannot use bridges.*--privs SDN.`: {"PROXMOX_VE_API_TOKEN": sim.NewToken(t, pvesim.Grants{"/": {"VM.Audit"}})},
		`FAIL +ssh +pve1: .*nobody`:                          ssh,
	} {
		status, output := examine(t, sim, changes)
		assert.Equal(t, 1, status, output)
		assert.Regexp(t, "(?s)"+want, output)
		assert.NotContains(t, output, "hunter2")
	}
}

func TestFreshInstallationPassesWithNotesOnWhatItLacks(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{Preset: pvesim.PresetStock})
	sim.Do(t, http.MethodPost, "/pools", pvesim.Params{"poolid": "dev"})
	token := sim.NewToken(t, pvesim.Grants{
		"/pool/dev": strings.Fields(needsOfGuests), "/storage": {"Datastore.AllocateSpace"}, "/sdn/zones/localnetwork/vmbr0": {"SDN.Use"},
	})
	status, output := examine(t, sim, env{"PROXMOX_VE_API_TOKEN": token})
	require.Zero(t, status, output)
	assert.Contains(t, output, "may manage guests, on /pool/dev only")
	assert.Contains(t, output, "--privs VM.GuestAgent.Audit")
	assert.Regexp(t, `pvesm set local --content \S+,snippets`, output)
	assert.Contains(t, output, "pulumi config set proxmox:tlsFingerprint "+sim.TLSFingerprint())
}

const needsOfGuests = "VM.Allocate VM.Audit VM.PowerMgmt VM.Config.CPU VM.Config.Memory VM.Config.Disk VM.Config.Network VM.Config.Options"

func TestHelpSucceedsAndAMistakeShowsTheUsage(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	for arg, want := range map[string]int{"--help": 0, "--stak": 2, "dev": 2} {
		status, output := examine(t, sim, nil, arg)
		assert.Equal(t, want, status)
		assert.Contains(t, output, "--stack NAME")
	}
	assert.Empty(t, sim.Requests())
}

func TestSSHOrFailoverThatLeadsToAnotherClusterFails(t *testing.T) {
	t.Parallel()
	sim, other := pvesim.Test(t, pvesim.Options{}), pvesim.Test(t, pvesim.Options{})
	variables, err := other.SSHEnv()
	require.NoError(t, err)
	maps.Copy(variables, env{
		"PROXMOX_VE_FAILOVER_ENDPOINTS": other.Endpoint(), "PROXMOX_VE_API_TOKEN": "",
		"PROXMOX_VE_USERNAME": "root@pam", "PROXMOX_VE_PASSWORD": pvesim.RootPassword,
	})
	status, output := examine(t, sim, variables)
	assert.Equal(t, 1, status)
	assert.Regexp(t, `FAIL +failover .* belongs to another cluster`, output)
	assert.Regexp(t, `FAIL +ssh +pve1: .* of another cluster`, output)
}
