package certificates_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/example"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

func rootLab(t *testing.T) *providertest.Lab {
	l := providertest.NewLab(t, pvesim.Options{TaskDuration: 50 * time.Millisecond})
	l.LogIn("root@pam", pvesim.RootPassword)
	return l
}

// trusting makes the lab's stack verify the simulator by one setting alone.
func trusting(l *providertest.Lab, setting, value string) {
	l.Stack.Config = providertest.With(l.Stack.Config, props{"tlsFingerprint": nil, "caCert": nil, "insecure": nil})
	l.Stack.Config[setting] = value
}

func orders(l *providertest.Lab) int {
	return len(slices.DeleteFunc(l.Writes(), func(write string) bool { return !strings.HasSuffix(write, "/acme/certificate") }))
}

func TestCertificateIsOrderedOnceAndAFailedChallengeShowsItsLog(t *testing.T) {
	l := rootLab(t)
	l.Resource("AcmeAccount", "account").Up(props{"name": "default", "contacts": []any{"a@example.com"}, "acceptTerms": true})
	plugin, certificate := l.Resource("AcmeDnsPlugin", "dns"), l.Resource("AcmeCertificate", "pve2")
	bare := props{"name": "dns", "api": "cf"}
	program := props{"node": "pve2", "domains": []any{props{"name": "pve2.example.com", "plugin": "dns"}}}
	plugin.Up(bare)
	_, err := certificate.TryUp(program)
	require.ErrorContains(t, err, "Error add txt for domain")

	plugin.Up(providertest.With(bare, props{"credentials": props{"CF_Key": "hunter2-key", "CF_Email": "a@example.com"}}))
	assert.Equal(t, "CF_Email=a@example.com\nCF_Key=hunter2-key\n", l.Get(t, "/cluster/acme/plugins/dns", nil)["data"])
	plugin.Refresh()
	assert.True(t, plugin.Outputs.IsSecret("credentials"))
	l.ClearRequests()
	fingerprint := certificate.Up(program).Outputs.Text("fingerprint")
	certificate.RequireSettled(program)
	assert.Equal(t, fingerprint, l.List(t, "/nodes/pve2/certificates/info", nil)[2]["fingerprint"])
	assert.Equal(t, 1, orders(l))

	l.Do(t, "DELETE", "/nodes/pve2/certificates/custom", nil)
	assert.Equal(t, providertest.Update, certificate.Refresh().Action)
	certificate.Up(program)
	assert.Equal(t, 2, orders(l))

	plugin.Up(bare)
	assert.NotContains(t, l.Get(t, "/cluster/acme/plugins/dns", nil), "data")
}

func TestAccountNeedsRootsPasswordAndTakesAnExternalAccount(t *testing.T) {
	l := providertest.NewLab(t, pvesim.Options{})
	account := l.Resource("AcmeAccount", "private")
	program := props{
		"name": "private", "contacts": []any{"a@example.com"}, "directoryUrl": "https://ca.example.com/acme",
		"externalAccount": props{"keyId": "one", "hmacKey": "hunter2-hmac"},
	}
	var token struct{ Value string }
	require.NoError(t, l.Call("POST", "/access/users/root@pam/token/full", pvesim.Params{"privsep": 0}, &token))
	l.Stack.Config["apiToken"] = providertest.Secret("root@pam!full=" + token.Value)
	account.RequireRefused(program, "logged in with its password")

	l.LogIn("root@pam", pvesim.RootPassword)
	assert.True(t, account.Up(program).Outputs.IsSecret("externalAccount.hmacKey"))
	account.RequireSettled(program)
	_, err := l.Resource("AcmeAccount", "public").TryUp(props{"name": "public", "contacts": []any{"a@example.com"}})
	require.ErrorContains(t, err, "the CA has terms of service, at https://")
}

func TestNewCertificateOfTheEndpointBreaksOnlyLaterRunsAndSaysSo(t *testing.T) {
	files, err := example.Files()
	require.NoError(t, err)
	asSavedOnWindows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	for kind, program := range map[string]props{
		"NodeCertificate": {"node": "pve1", "certificate": asSavedOnWindows(files["pve3.pem"]),
			"privateKey": asSavedOnWindows(files["pve3.key"])},
		"AcmeCertificate": {"node": "pve1", "domains": []any{props{"name": "pve1.example.com"}}},
	} {
		for _, setting := range []string{"tlsFingerprint", "caCert"} {
			t.Run(kind+"/"+setting, func(t *testing.T) {
				t.Parallel()
				l := rootLab(t)
				trusting(l, setting, map[string]string{"tlsFingerprint": l.TLSFingerprint(), "caCert": l.CACert()}[setting])
				l.Resource("AcmeAccount", "account").Up(props{"name": "default", "contacts": []any{"a@example.com"}, "acceptTerms": true})
				certificate, group := l.Resource(kind, "pve1"), l.Resource("Group", "after")
				assert.Contains(t, certificate.Preview(program).Warnings, setting)
				l.Stack.Run(func() {
					certificate.Apply(program)
					group.Apply(props{"name": "after"})
				})
				_, err := group.TryRefresh()
				require.ErrorContains(t, err, certificate.Outputs.Text("fingerprint"))

				trusting(l, "tlsFingerprint", certificate.Outputs.Text("fingerprint"))
				certificate.RequireSettled(program)
				l.Stack.Run(func() {
					assert.Contains(t, certificate.Destroy().Warnings, l.TLSFingerprint())
					group.Destroy()
				})
				assert.Len(t, l.List(t, "/nodes/pve1/certificates/info", nil), 2)
			})
		}
	}
}

func TestRunThatInstallsACertificateAcceptsNoOther(t *testing.T) {
	files, err := example.Files()
	require.NoError(t, err)
	l := rootLab(t)
	trusting(l, "tlsFingerprint", l.TLSFingerprint())
	l.Stack.Run(func() {
		l.Resource("NodeCertificate", "pve3").Apply(props{"node": "pve3", "certificate": files["pve3.pem"], "privateKey": files["pve3.key"]})
		require.NoError(t, l.RenewCertificate())
		l.Do(t, "DELETE", "/nodes/pve1/certificates/custom", pvesim.Params{"restart": 1})
		_, err = l.Resource("Group", "after").TryApply(props{"name": "after"})
	})
	require.ErrorContains(t, err, "not in tlsFingerprint")
}

func TestOrderNeverOverwritesAnUploadedKey(t *testing.T) {
	files, err := example.Files()
	require.NoError(t, err)
	l := rootLab(t)
	l.Do(t, "POST", "/nodes/pve3/certificates/custom", pvesim.Params{"certificates": files["pve3.pem"], "key": files["pve3.key"]})
	_, err = l.Resource("AcmeCertificate", "pve3").TryApply(props{"node": "pve3", "domains": []any{props{"name": "pve3.example.com"}}})
	require.ErrorContains(t, err, "has an uploaded certificate")
	assert.Empty(t, l.Get(t, "/nodes/pve3/config", nil))
}
