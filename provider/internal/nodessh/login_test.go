package nodessh_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skeema/knownhosts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/sshdtest"
	"github.com/proxmox-native/pulumi-proxmox-native/internal/testtool"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/nodessh"
)

// TestMain keeps every test away from the user's own keys, config and agent.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "home")
	if err := errors.Join(err, os.Setenv("HOME", home), os.Setenv("USERPROFILE", home), os.Unsetenv("SSH_AUTH_SOCK")); err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	m.Run()
}

func start(t *testing.T, config ...string) (*sshdtest.Server, nodessh.Options) {
	return startWith(t, sshdtest.Options{Config: config})
}

func startWith(t *testing.T, options sshdtest.Options) (*sshdtest.Server, nodessh.Options) {
	s := sshdtest.Start(t, options)
	return s, nodessh.Options{
		User: s.User, PrivateKey: s.PrivateKey(), Nodes: map[string]string{"pve1": s.Address},
		ConfigFile: "none", KnownHostsFile: filepath.Join(t.TempDir(), "new", "known_hosts"), DialTimeout: 2 * time.Minute,
	}
}

func newPool(t *testing.T, options nodessh.Options) *nodessh.Pool {
	pool := nodessh.NewPool(options)
	t.Cleanup(pool.Close)
	return pool
}

func login(t *testing.T, options nodessh.Options) error {
	out, err := newPool(t, options).Run(t.Context(), "pve1", nil, "echo", "in")
	if err == nil {
		assert.Equal(t, "in\n", string(out))
	}
	return err
}

func writeTemp(t *testing.T, content string) string {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
	return file
}

func encrypted(t *testing.T, key ed25519.PrivateKey) string {
	block, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("open sesame"))
	require.NoError(t, err)
	return string(pem.EncodeToMemory(block))
}

// startAgent holds some keys that no server knows, and then those given.
func startAgent(t *testing.T, strangers int, keys ...ed25519.PrivateKey) string {
	ring := agent.NewKeyring()
	for range strangers {
		_, key, _ := ed25519.GenerateKey(nil)
		keys = append([]ed25519.PrivateKey{key}, keys...)
	}
	for _, key := range keys {
		require.NoError(t, ring.Add(agent.AddedKey{PrivateKey: key}))
	}
	dir, err := os.MkdirTemp("", "agent") // a socket's path must be short
	require.NoError(t, err)
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = listener.Close(), os.RemoveAll(dir) })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(ring, conn) }()
		}
	}()
	return listener.Addr().String()
}

func closedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = conn.Close(), listener.Close() })
	return conn.LocalAddr().String() // taken, so no other test gets it, but not listening
}

func TestKeyWorksAsConfigFilesAndVariablesMangleIt(t *testing.T) {
	t.Parallel()
	s, options := start(t)
	for _, lineEnd := range []string{"\r\n", `\n`, "\n    "} {
		options.PrivateKey = " " + strings.ReplaceAll(s.PrivateKey(), "\n", lineEnd)
		assert.NoError(t, login(t, options), "%q", lineEnd)
	}
}

func TestEncryptedKeyNeedsItsPassphrase(t *testing.T) {
	t.Parallel()
	s, options := start(t)
	options.PrivateKey = encrypted(t, s.Key)
	assert.ErrorContains(t, options.Validate(), "set ssh.passphrase")
	options.Passphrase = "not this"
	err := options.Validate()
	require.ErrorContains(t, err, "cannot be opened with ssh.passphrase")
	assert.NotContains(t, err.Error(), "not this")
	options.Passphrase = "open sesame"
	assert.NoError(t, login(t, options))
}

func TestAgentLogsInUnlessDisabled(t *testing.T) {
	t.Parallel()
	s, options := start(t)
	options.PrivateKey, options.AgentSocket = "", startAgent(t, 1, s.Key)
	assert.NoError(t, login(t, options))
	options.DisableAgent = true
	assert.ErrorContains(t, login(t, options), "offered: nothing")
}

func TestIdentityFilePicksItsKeyOutOfACrowdedAgent(t *testing.T) {
	t.Parallel()
	s, options := start(t)
	options.PrivateKey = ""
	options.ConfigFile = writeTemp(t, fmt.Sprintf("Host pve1\n IdentityFile %q\n IdentityAgent %s\n",
		writeTemp(t, encrypted(t, s.Key)), startAgent(t, 9, s.Key)))
	assert.NoError(t, login(t, options))
}

func TestDefaultsComeFromTheHomeDirectory(t *testing.T) {
	s, _ := start(t)
	dir := filepath.Join(t.TempDir(), ".ssh")
	t.Setenv("HOME", filepath.Dir(dir))
	require.NoError(t, os.Mkdir(dir, 0o700))
	for name, content := range map[string]string{
		"id_ed25519": s.PrivateKey(),
		"config":     "Include lab*\nHost *\n ProxyCommand none\n GlobalKnownHostsFile none\n",
		"lab.conf":   fmt.Sprintf("Host pve1\n HostName 127.0.0.1\n Port %d\n User %s\n", s.Port, s.User),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	require.NoError(t, login(t, nodessh.Options{Discover: func(context.Context, string) ([]string, error) {
		return nil, errors.New("the ssh config already locates the node")
	}}))
	assert.FileExists(t, filepath.Join(dir, "known_hosts"))
}

func TestPasswordLogsInDespiteACrowdedAgent(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"PasswordAuthentication yes", "KbdInteractiveAuthentication yes\nUsePAM yes"} {
		_, options := startWith(t, sshdtest.Options{Accounts: true, Config: []string{method, "PermitRootLogin yes"}})
		options.PrivateKey, options.Password, options.AgentSocket = "", sshdtest.Password, startAgent(t, 9)
		assert.NoError(t, login(t, options), method)
	}
}

func TestRefusedLoginIsExplainedAndNotRepeated(t *testing.T) {
	t.Parallel()
	s, options := start(t)
	options.PrivateKey, options.Password = "", "hunter2"
	options.ConfigFile = writeTemp(t, "IdentityFile /nowhere/id_lab")
	pool := newPool(t, options)
	for range 3 {
		_, err := pool.Run(t.Context(), "pve1", nil, "true")
		require.ErrorContains(t, err, "refused the login as "+s.User)
		assert.ErrorContains(t, err, "/nowhere/id_lab cannot be read")
		assert.NotContains(t, err.Error(), "hunter2")
	}
	assert.Equal(t, 1, s.Connections())
}

func TestJumpHostsAreCrossedInOrder(t *testing.T) {
	t.Parallel()
	outer, _ := start(t)
	inner, _ := start(t)
	_, options := start(t)
	options.ConfigFile = writeTemp(t, fmt.Sprintf(`
Host pve*
  ProxyJump outer,%s@inner:%d
Host outer
  Port %d
  User %s
  IdentityFile %s
Host inner
  IdentityFile %s
Host outer inner
  HostName 127.0.0.1
`, inner.User, inner.Port, outer.Port, outer.User, outer.KeyFile, inner.KeyFile))
	pool := newPool(t, options)
	for range 2 {
		_, err := pool.Run(t.Context(), "pve1", nil, "true")
		require.NoError(t, err)
		outer.DropConnections()
	}
	assert.Equal(t, []int{2, 2}, []int{outer.Connections(), inner.Connections()})
}

func TestJumpHostIsNeverSentTheNodePassword(t *testing.T) {
	t.Parallel()
	jump, _ := startWith(t, sshdtest.Options{Accounts: true, Config: []string{"PasswordAuthentication yes"}})
	_, options := start(t)
	options.Password = sshdtest.Password
	options.ConfigFile = writeTemp(t, "Host pve1\n ProxyJump "+sshdtest.FreeSudoUser+"@"+jump.Address)
	assert.ErrorContains(t, login(t, options), "jump host 127.0.0.1: "+jump.Address+" refused the login")
}

func TestProxyCommandCarriesTheConnection(t *testing.T) {
	t.Parallel()
	jump, _ := start(t)
	_, options := start(t)
	options.ConfigFile = writeTemp(t, fmt.Sprintf(
		"ProxyCommand %s -F none -o UserKnownHostsFile=/dev/null -o StrictHostKeyChecking=no -i %s -p %d -W %%h:%%p 127.0.0.1",
		testtool.Find(t, "/usr/bin/ssh", "openssh-client"), jump.KeyFile, jump.Port))
	require.NoError(t, login(t, options))
	assert.Equal(t, 1, jump.Connections())

	options.ConfigFile = writeTemp(t, "ProxyCommand echo tunnel is down >&2")
	assert.ErrorContains(t, login(t, options), "ProxyCommand said: tunnel is down")
}

func TestNewHostKeyIsRecordedAndAChangedOneRefused(t *testing.T) {
	t.Parallel()
	s, options := start(t)
	const before = "# mine\nnot a valid line\nold.example ssh-rsa AAAAbroken"
	options.KnownHostsFile = writeTemp(t, before)
	key := s.ChangeHostKey(t)
	require.NoError(t, login(t, options))
	require.NoError(t, login(t, options))

	changed := s.ChangeHostKey(t)
	options.ConfigFile = writeTemp(t, "StrictHostKeyChecking no")
	err := login(t, options)
	assert.ErrorContains(t, err, "has changed: it is now "+ssh.FingerprintSHA256(changed))
	assert.ErrorContains(t, err, fmt.Sprintf("-R '[127.0.0.1]:%d'", s.Port))
	after, _ := os.ReadFile(options.KnownHostsFile)
	assert.Equal(t, before+"\n"+knownhosts.Line([]string{s.Address}, key)+"\n", string(after))
}

func TestStrictCheckingAcceptsOnlyRecordedKeys(t *testing.T) {
	t.Parallel()
	s, options := start(t)
	key := s.ChangeHostKey(t)
	byConfig := options
	options.StrictHostKeys, byConfig.ConfigFile = true, writeTemp(t, "StrictHostKeyChecking yes")
	for _, o := range []nodessh.Options{options, byConfig} {
		assert.ErrorContains(t, login(t, o), knownhosts.Line([]string{s.Address}, key))
		assert.NoFileExists(t, o.KnownHostsFile)
	}
	hashed := xknownhosts.HashHostname(knownhosts.Normalize(s.Address))
	options.KnownHostsFile = writeTemp(t, hashed+" "+strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))+" a long comment\r\n")
	assert.NoError(t, login(t, options))
}

func TestEachOfAServersKeysIsFoundAndEnough(t *testing.T) {
	t.Parallel()
	second, err := ecdsa.GenerateKey(elliptic.P256(), nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(second, "")
	require.NoError(t, err)
	s, options := start(t, "HostKey "+writeTemp(t, string(pem.EncodeToMemory(block))))

	lines, err := nodessh.HostKeys(t.Context(), "127.0.0.1", s.Port)
	require.NoError(t, err)
	require.Len(t, lines, 2)
	assert.NotContains(t, s.Log(), "Accepted")
	for _, line := range lines {
		options.StrictHostKeys, options.KnownHostsFile = true, writeTemp(t, line)
		assert.NoError(t, login(t, options), line)
	}
}

func TestKeyThatCannotBeSavedStillHoldsForTheRun(t *testing.T) {
	t.Parallel()
	s, options := start(t)
	dangling := filepath.Join(t.TempDir(), "dangling")
	require.NoError(t, os.Symlink("nowhere/at/all", dangling))
	var warning string
	options.KnownHostsFile, options.Warn = dangling, func(_ context.Context, text string) { warning = text }
	pool := newPool(t, options)
	_, err := pool.Run(t.Context(), "pve1", nil, "true")
	require.NoError(t, err)
	assert.Contains(t, warning, "ssh.knownHostsFile")

	s.ChangeHostKey(t)
	s.DropConnections()
	_, err = pool.Run(t.Context(), "pve1", nil, "true")
	assert.ErrorContains(t, err, "has changed")
}

func TestDiscoveredAddressesAreTriedInOrder(t *testing.T) {
	t.Parallel()
	s, options := start(t)
	addresses := []string{closedAddress(t), s.Address}
	options.Nodes, options.Discover = nil, func(context.Context, string) ([]string, error) { return addresses, nil }
	assert.NoError(t, login(t, options))
	addresses = addresses[:1]
	err := login(t, options)
	assert.ErrorContains(t, err, "cannot reach "+addresses[0])
	assert.ErrorContains(t, err, "ssh.nodes")
}

func TestSilentServerEndsInATimeoutOrOnCancel(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	options := nodessh.Options{ConfigFile: "none",
		Nodes: map[string]string{"pve1": silent.Addr().String()}, DialTimeout: 100 * time.Millisecond}
	assert.ErrorContains(t, login(t, options), "no answer within 100ms")

	options.DialTimeout = time.Hour
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = newPool(t, options).Run(ctx, "pve1", nil, "true")
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = nodessh.HostKeys(ctx, "127.0.0.1", silent.Addr().(*net.TCPAddr).Port)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestMissingConfigFileIsNotAMissingRemoteFile(t *testing.T) {
	t.Parallel()
	_, err := newPool(t, nodessh.Options{ConfigFile: filepath.Join(t.TempDir(), "absent")}).SHA256(t.Context(), "pve1", "/a")
	assert.ErrorContains(t, err, "ssh.configFile")
	assert.NotErrorIs(t, err, fs.ErrNotExist)
}
