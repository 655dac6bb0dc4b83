package cluster

import (
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

func open(t *testing.T, config Config, variables env) *Cluster {
	t.Helper()
	c, err := Open(config, variables.get)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestVariablesOfOtherProvidersAreEnough(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	token, err := pve.ParseToken(sim.APIToken())
	require.NoError(t, err)
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, []byte(sim.CACert()), 0o600))
	for name, variables := range map[string]env{
		"bpg":     sim.Env(),
		"old bpg": {"PM_VE_ENDPOINT": sim.Endpoint(), "PM_VE_USERNAME": "root@pam", "PM_VE_PASSWORD": pvesim.RootPassword, "PM_VE_INSECURE": "1"},
		"Telmate": {
			"PM_API_URL": sim.Endpoint() + "/api2/json", "PM_API_TOKEN_ID": token.ID, "PM_API_TOKEN_SECRET": token.Secret,
			"PM_TLS_INSECURE": "true",
		},
		"CA file": {"PROXMOX_VE_ENDPOINT": sim.Endpoint(), "PROXMOX_VE_API_TOKEN": sim.APIToken(), "PROXMOX_VE_CA_CERT": caFile},
	} {
		_, err := open(t, Config{}, variables).API.Version(t.Context())
		assert.NoError(t, err, name)
	}
}

func TestSettingsWinOverTheEnvironment(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	c := open(t, Config{Username: "root@pam", Insecure: new(false), PreviewChecks: new(true)}, env{
		"PROXMOX_VE_ENDPOINT": sim.Endpoint(), "PROXMOX_VE_API_TOKEN": sim.APIToken(), "PROXMOX_VE_PASSWORD": pvesim.RootPassword,
		"PROXMOX_VE_INSECURE": "true", "PROXMOX_VE_PREVIEW_CHECKS": "false",
	})
	assert.True(t, c.API.IsRoot() && c.PreviewChecks)
	_, err := c.API.Version(t.Context())
	assert.True(t, pve.IsUntrusted(err), err)
}

var minimal = env{"PROXMOX_VE_ENDPOINT": "127.0.0.1", "PROXMOX_VE_API_TOKEN": "ci@pve!a=secret"}

func TestMalformedVariableIsNamedAndNotQuoted(t *testing.T) {
	for _, name := range []string{
		"PROXMOX_VE_ENDPOINT", "PROXMOX_VE_API_TOKEN", "PROXMOX_VE_INSECURE", "PROXMOX_VE_TLS_FINGERPRINT",
		"PROXMOX_VE_HEADERS", "PM_HTTP_HEADERS", "PROXMOX_VE_SSH_PORT",
	} {
		variables := maps.Clone(minimal)
		variables[name] = "hunter2 x"
		_, err := Open(Config{}, variables.get)
		require.ErrorContains(t, err, name+": ")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestHeadersAreReadInBothSpellings(t *testing.T) {
	for name, text := range map[string]string{"PROXMOX_VE_HEADERS": `{"A":"1","B":"2"}`, "PM_HTTP_HEADERS": "A,1,B,2"} {
		config, err := new(Config).WithEnvironment(env{name: text}.get)
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"A": "1", "B": "2"}, config.Headers)
	}
}

func TestProxyVariablesAreHonoured(t *testing.T) {
	proxy := proxyFrom(env{"https_proxy": "socks5://127.0.0.1:1080", "NO_PROXY": ".lan"}.get)
	via, err := proxy(&url.URL{Scheme: "https", Host: "pve.example.com:8006"})
	require.NoError(t, err)
	assert.Equal(t, "socks5://127.0.0.1:1080", via.String())
	via, err = proxy(&url.URL{Scheme: "https", Host: "pve.lan:8006"})
	require.NoError(t, err)
	assert.Nil(t, via)
}

func TestOnlyTheSameLinuxAccountGetsTheLoginPasswordOverSSH(t *testing.T) {
	for name, c := range map[string]struct {
		config         Config
		hasSSH         bool
		user, password string
	}{
		"token":      {Config{}, false, "", ""},
		"pve realm":  {Config{Username: "ops@pve", Password: "login"}, false, "", ""},
		"pam realm":  {Config{Username: "ops@pam", Password: "login"}, true, "ops", "login"},
		"other user": {Config{Username: "ops@pam", Password: "login", SSH: &SSH{Username: "root"}}, true, "root", ""},
		"empty ssh":  {Config{SSH: &SSH{}}, true, "", ""},
	} {
		options := c.config.sshOptions()
		assert.Equal(t, []string{c.user, c.password}, []string{options.User, options.Password}, name)
		assert.Equal(t, c.hasSSH, open(t, c.config, minimal).HasSSH(), name)
	}
}

func TestNodeAddressComesFromTheClusterOrElseFromItsInterfaces(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	var want string
	for _, member := range sim.List(t, "/cluster/status", nil) {
		if member["name"] == "pve2" {
			want = member["ip"]
		}
	}
	withoutSysAudit := sim.NewToken(t, pvesim.Grants{"/": {"SDN.Use"}})
	for _, token := range []string{sim.APIToken(), withoutSysAudit} {
		addresses, err := open(t, Config{APIToken: token}, sim.Env()).NodeAddresses(t.Context(), "pve2")
		require.NoError(t, err)
		assert.Equal(t, []string{want}, addresses)
	}

	blind := open(t, Config{APIToken: sim.NewToken(t, pvesim.Grants{"/vms": {"VM.Audit"}})}, sim.Env())
	addresses, err := blind.NodeAddresses(t.Context(), "pve2")
	require.NoError(t, err)
	assert.Equal(t, []string{"pve2"}, addresses)
	_, err = blind.NodeAddresses(t.Context(), "pve9")
	assert.ErrorContains(t, err, "pve1, pve2, pve3")
}

func TestSingleNodeIsAlsoReachedAtTheEndpointsHost(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{Preset: pvesim.PresetStock})
	sim.Inject(pvesim.Fault{Kind: pvesim.Respond, Path: "/cluster/status", Status: http.StatusOK,
		Body: `{"data":[{"type":"node","name":"pve","ip":"127.0.0.9"}]}`})
	addresses, err := open(t, Config{}, sim.Env()).NodeAddresses(t.Context(), "pve")
	require.NoError(t, err)
	assert.Equal(t, []string{"127.0.0.9", "127.0.0.1"}, addresses)

	for endpoint, first := range map[string]string{"pve.example.com": "pve.example.com", "https://proxy.example.com/pve": "127.0.0.9"} {
		assert.Equal(t, first, open(t, Config{Endpoint: endpoint}, minimal).withEndpointHost([]string{"127.0.0.9"})[0])
	}
}
