package pve

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestSelfSignedCertificateErrorShowsTheFingerprintAndTheWaysOut(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	_, err := connect(t, sim, func(o *Options) { o.CACert = "" }).Version(t.Context())
	require.True(t, IsUntrusted(err), err)
	for _, want := range []string{sim.TLSFingerprint(), "tlsFingerprint", "caCert", "insecure"} {
		assert.ErrorContains(t, err, want)
	}
	assert.Empty(t, sim.Requests())
}

func TestEachWayOfTrustingACertificateConnects(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{Version: pvesim.V8})
	other := strings.Repeat("ab", 32)
	for name, change := range map[string]func(*Options){
		"ca":          func(*Options) {},
		"insecure":    func(o *Options) { o.CACert, o.Insecure = "", true },
		"fingerprint": func(o *Options) { o.CACert, o.TLSFingerprint = "", other+", "+strings.ToLower(sim.TLSFingerprint()) },
	} {
		version, err := connect(t, sim, change).Version(t.Context())
		require.NoError(t, err, name)
		assert.True(t, version.AtLeast(8, 4) && !version.AtLeast(9, 0), version)
	}
}

func TestFingerprintIsEnforcedEvenWithInsecure(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	_, err := connect(t, sim, func(o *Options) { o.Insecure, o.TLSFingerprint = true, strings.Repeat("ab", 32) }).Version(t.Context())
	assert.ErrorContains(t, err, sim.TLSFingerprint()+", which is not in tlsFingerprint")
}

func TestRefusedTokenIsNamedAndTriedOnce(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	_, err := connect(t, sim, func(o *Options) { o.APIToken = someToken }).Version(t.Context())
	require.True(t, IsUnauthorized(err), err)
	assert.ErrorContains(t, err, "refused the token pulumi@pve!ci")
	assert.NotContains(t, err.Error(), "11111111")
	assert.Len(t, sim.Requests(), 1)
}

func TestManyCallersShareOneLogin(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	client := connect(t, sim, asUser("root@pam", pvesim.RootPassword))
	var group errgroup.Group
	for i := range 8 {
		group.Go(func() error { return client.Run(t.Context(), createVM("pve1", 100+i)) })
	}
	require.NoError(t, group.Wait())
	assert.True(t, client.IsRoot())
	assert.Equal(t, 1, count(sim, http.MethodPost, "/access/ticket"))
}

func TestWrongPasswordIsSentOnlyOnce(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	client := connect(t, sim, asUser("root@pam", "not-the-password"))
	for range 3 {
		assert.ErrorContains(t, client.Get(t.Context(), "/version", nil, nil), "refused the login of root@pam")
	}
	assert.Len(t, sim.Requests(), 1)
}

func TestExpiredTicketIsReplacedWithoutRepeatingTheWrite(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	client := connect(t, sim, asUser("root@pam", pvesim.RootPassword))
	sim.Inject(pvesim.Fault{Kind: pvesim.TicketExpired, Method: http.MethodPost, Path: "*/qemu"})
	require.NoError(t, client.Run(t.Context(), createVM("pve1", 100)))
	assert.True(t, exists(sim, 100))
	assert.Equal(t, 2, count(sim, http.MethodPost, "/access/ticket"))
}

const totpSecret = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"

func withSecondFactor(t *testing.T) (*pvesim.Sim, func(*Options)) {
	sim := pvesim.Test(t, pvesim.Options{})
	sim.AddUser(t, pvesim.User{ID: "ops@pve", Password: "ops-password", TOTPSecret: totpSecret})
	return sim, asUser("ops@pve", "ops-password")
}

func TestTOTPSecretServesAPreviewAndTheUpdateRightAfter(t *testing.T) {
	t.Parallel()
	sim, login := withSecondFactor(t)
	for _, secret := range []string{"jbsw y3dp ehpk 3pxp jbsw y3dp ehpk 3pxp", "otpauth://totp/ops?secret=" + totpSecret} {
		_, err := connect(t, sim, login, func(o *Options) { o.TOTPSecret = secret }).Version(t.Context())
		require.NoError(t, err)
	}
}

func TestAgeingTicketIsRenewedWithoutASecondFactor(t *testing.T) {
	t.Parallel()
	sim, login := withSecondFactor(t)
	code, err := totp.GenerateCode(totpSecret, time.Now())
	require.NoError(t, err)
	client := connect(t, sim, login, func(o *Options) { o.OTP = code })
	require.NoError(t, client.Get(t.Context(), "/version", nil, nil))

	client.session.ticket.issued = time.Now().Add(-renewAfter)
	sim.ClearRequests()
	require.NoError(t, client.Get(t.Context(), "/version", nil, nil))
	assert.Equal(t, 1, count(sim, http.MethodPost, "/access/ticket"))
}

func TestMissingOrWrongSecondFactorIsExplained(t *testing.T) {
	t.Parallel()
	sim, login := withSecondFactor(t)
	_, err := connect(t, sim, login).Version(t.Context())
	require.ErrorContains(t, err, "needs a second factor")
	_, err = connect(t, sim, login, func(o *Options) { o.OTP = "12345" }).Version(t.Context())
	assert.ErrorContains(t, err, "second factor of ops@pve was refused")
}

func TestMissingPrivilegeIsNamedWithItsPathAndThePveumLine(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	token := sim.NewToken(t, pvesim.Grants{"/storage": {"Datastore.Audit"}})
	client := connect(t, sim, func(o *Options) { o.APIToken = token })

	err := client.Get(t.Context(), "/nodes/pve1/qemu/9000/config", nil, nil)
	require.True(t, IsForbidden(err), err)
	assert.False(t, IsNotFound(err))
	assert.ErrorContains(t, err, "lacks VM.Audit on /vms/9000")
	assert.ErrorContains(t, err, "pveum role modify <role> --append 1 --privs VM.Audit")
	assert.ErrorContains(t, client.Run(t.Context(), createVM("pve1", 100)), "--privs VM.Allocate")
}

func TestErrorKeepsWhatIsWrongWithEachParameter(t *testing.T) {
	t.Parallel()
	for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		sim := pvesim.Test(t, pvesim.Options{Version: version})
		sim.AllowInvalidRequests()
		client := connect(t, sim)
		call := createVM("pve1", 100)
		call.Params["name"] = "not_a_dns_name"
		err := client.Run(t.Context(), call)
		require.ErrorContains(t, err, "name: invalid format")
		assert.NotContains(t, err.Error(), "Parameter verification failed")
		assert.True(t, IsNotFound(client.Get(t.Context(), "/nodes/pve1/qemu/100/config", nil, nil)))
	}
}

func TestFailoverCarriesOnAfterTheEndpointIsLost(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	client := connect(t, sim, asUser("root@pam", pvesim.RootPassword), func(o *Options) {
		o.FailoverEndpoints = []string{sim.NodeEndpoint("pve3"), sim.NodeEndpoint("pve2")}
	})
	sim.SetTaskDuration("qmcreate", 100*time.Millisecond)
	sim.SetNodeDown("pve3", true)
	ctx, said := listen(t.Context())
	call := createVM("pve2", 100)
	call.Accepted = func() { sim.SetNodeDown("pve1", true) }

	require.NoError(t, client.Run(ctx, call))
	require.NoError(t, client.Run(ctx, createVM("pve2", 101)))
	assert.Equal(t, sim.NodeEndpoint("pve2"), client.Endpoint().String())
	assert.Equal(t, 2, count(sim, http.MethodPost, "/qemu"), said)
}

func TestDownNodeFailsItsOwnCallsOnly(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	client := connect(t, sim, func(o *Options) { o.Timeouts.Unreachable = time.Hour })
	sim.SetNodeDown("pve3", true)

	err := client.Run(t.Context(), createVM("pve3", 100))
	require.True(t, IsUnreachable(err), err)
	assert.False(t, IsOutcomeUnknown(err) || IsNotFound(err))
	assert.ErrorContains(t, err, "Node pve3 cannot be reached")
	require.NoError(t, client.Run(t.Context(), createVM("pve2", 100)))
}

func TestRequestThatHangsOnAnOfflineNodeIsCutShort(t *testing.T) {
	t.Parallel()
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != apiRoot+"/nodes" {
			<-r.Context().Done()
			return
		}
		_, _ = w.Write([]byte(`{"data":[{"node":"pve3","status":"offline"}]}`))
	}, impatient)
	err := client.Get(t.Context(), "/nodes/pve3/qemu", nil, nil)
	assert.True(t, IsUnreachable(err))
	assert.ErrorContains(t, err, "node pve3 is offline")
}
