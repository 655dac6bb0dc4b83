package nodessh_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/skeema/knownhosts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"
)

func newSigner(t *testing.T) ssh.Signer {
	_, key, _ := ed25519.GenerateKey(nil)
	signer, err := ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	return signer
}

func keyText(key ssh.PublicKey) string { return string(ssh.MarshalAuthorizedKey(key)) }

func TestHostKeyUnderTheNodesNameCounts(t *testing.T) {
	t.Parallel()
	s, options := start(t)
	key, stranger := s.ChangeHostKey(t), newSigner(t).PublicKey()
	options.Nodes = map[string]string{"PVE1": s.Address}
	connect := func(strict bool, knownHosts string) error {
		options.StrictHostKeys, options.KnownHostsFile = strict, writeTemp(t, knownHosts)
		_, err := newPool(t, options).Run(t.Context(), "PVE1", nil, "true")
		return err
	}
	withPort := fmt.Sprintf("[pve1]:%d", s.Port)
	for _, name := range []string{withPort, strings.ToUpper(withPort), xknownhosts.HashHostname(withPort), "pve1"} {
		assert.NoError(t, connect(true, name+" "+keyText(key)), name)
		assert.ErrorContains(t, connect(false, name+" "+keyText(stranger)), "has changed", name)
	}
	byAddress := knownhosts.Line([]string{s.Address}, key) + "\n"
	assert.ErrorContains(t, connect(false, byAddress+withPort+" "+keyText(stranger)), "-R '"+withPort+"'")

	options.ConfigFile = writeTemp(t, "UserKnownHostsFile /dev/null\nHostKeyAlias lab")
	assert.NoError(t, connect(false, withPort+" "+keyText(stranger)), "the advised way out")
}

func TestRevokedHostKeyIsRefusedEvenIfKnown(t *testing.T) {
	t.Parallel()
	s, options := start(t)
	key := s.ChangeHostKey(t)
	others := "# retired\n" + keyText(newSigner(t).PublicKey())
	options.ConfigFile = writeTemp(t, "RevokedHostKeys "+writeTemp(t, others))
	require.NoError(t, login(t, options))
	for file, want := range map[string]string{
		writeTemp(t, others+keyText(key)): "is revoked", writeTemp(t, "SSHKRL\n\x00"): "KRL", "/nowhere": "cannot be read",
	} {
		options.ConfigFile = writeTemp(t, "RevokedHostKeys "+file)
		assert.ErrorContains(t, login(t, options), want)
	}
}

func TestCertificateFileLogsIn(t *testing.T) {
	t.Parallel()
	authority := newSigner(t)
	s, options := start(t, "TrustedUserCAKeys "+writeTemp(t, keyText(authority.PublicKey())))
	_, key, _ := ed25519.GenerateKey(nil)
	public, err := ssh.NewPublicKey(key.Public())
	require.NoError(t, err)
	certificate := &ssh.Certificate{Key: public, CertType: ssh.UserCert, ValidPrincipals: []string{s.User}, ValidBefore: ssh.CertTimeInfinity}
	require.NoError(t, certificate.SignCert(rand.Reader, authority))

	options.PrivateKey, options.AgentSocket = "", startAgent(t, 0, key)
	require.ErrorContains(t, login(t, options), "refused the login")
	options.ConfigFile = writeTemp(t, "CertificateFile "+writeTemp(t, keyText(certificate)))
	assert.NoError(t, login(t, options))
}
