package pvesim_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestIdentityDecidesTheRootCA(t *testing.T) {
	start := func(identity string) *pvesim.Sim { return pvesim.Test(t, pvesim.Options{Identity: identity}) }
	require.NotEqual(t, start("").CACert(), start("").CACert())
	sim := start("lab")
	root, web := sim.CACert(), sim.TLSFingerprint()
	require.Equal(t, root, start("lab").CACert())
	connect := func() {
		response, err := sim.HTTPClient().Get(sim.Endpoint() + "/api2/json/version")
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
	}

	require.NoError(t, sim.RenewCertificate())
	require.Equal(t, root, sim.CACert())
	require.NotEqual(t, web, sim.TLSFingerprint())
	connect()

	require.NoError(t, sim.SetIdentity(""))
	require.NotEqual(t, root, sim.CACert())
	connect()
}

func TestEveryNodeShowsTheIdentity(t *testing.T) {
	sim := pvesim.Test(t, pvesim.Options{})
	for _, node := range sim.Nodes() {
		files := sim.List(t, "/nodes/"+node+"/certificates/info", nil)
		require.Equal(t, "pve-root-ca.pem", files[0]["filename"])
		require.Equal(t, sim.CACert(), files[0]["pem"])
		require.Equal(t, sim.TLSFingerprint(), files[1]["fingerprint"])
		require.Equal(t, files[0]["subject"], files[1]["issuer"])

		output, err := sim.Shell(node, "hostname; uname -n; readlink /etc/pve/local; cat /etc/pve/pve-root-ca.pem")
		require.NoError(t, err)
		require.Equal(t, node+"\n"+node+"\nnodes/"+node+"\n"+sim.CACert(), output)

		output, err = sim.Shell(node, "cat /etc/pve/.members")
		require.NoError(t, err)
		var members struct {
			NodeName string
			NodeList map[string]any
		}
		require.NoError(t, json.Unmarshal([]byte(output), &members))
		require.Equal(t, node, members.NodeName)
		require.Len(t, members.NodeList, 3)
	}
}
