// Package sshdtest runs a real OpenSSH server on loopback for a test, leaving the machine and the user's ~/.ssh alone.
package sshdtest

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/testtool"
)

// Options adjusts a server.
type Options struct {
	// Config holds sshd_config lines that take precedence over the defaults.
	Config []string
	// Accounts adds the users of sandbox.go, with real passwords and sudo. The test is skipped where that cannot be done privately.
	Accounts bool
	// Listen is a loopback address and port, for standing in for a guest. The default is a free port of 127.0.0.1.
	Listen netip.AddrPort
}

// Server is an sshd that lasts as long as its test.
type Server struct {
	// Address is the loopback address with Port.
	Address string
	Port    int
	// User is whoever runs the test. If that is not root, its sudo is a stand-in that runs the command as it is.
	User string
	// Key lets every account in. KeyFile holds it.
	Key     ed25519.PrivateKey
	KeyFile string
	// Home is the home directory of every session.
	Home string

	dir     string
	command []string
	running sync.WaitGroup
	mu      sync.Mutex
	conns   []*net.TCPConn
}

// Start listens on a free port, and hands each connection to an sshd of its own, as inetd would.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	sshd := testtool.Find(t, "/usr/sbin/sshd", "openssh-server")
	me, err := user.Current()
	require.NoError(t, err)
	dir, err := os.MkdirTemp("", "sshd") // unlike t.TempDir, a path that the other accounts can enter
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, 0o755))

	s := &Server{User: me.Username, dir: dir, Home: filepath.Join(dir, "home"), KeyFile: filepath.Join(dir, "id_ed25519")}
	require.NoError(t, os.Mkdir(s.Home, 0o755))
	s.Key = s.writeKey(t, "id_ed25519")
	s.write(t, "authorized_keys", string(ssh.MarshalAuthorizedKey(publicKey(t, s.Key))), 0o644)
	s.ChangeHostKey(t)
	s.configure(t, options.Config)
	s.command = append(s.sandbox(t, options.Accounts), sshd, "-i", "-f", filepath.Join(dir, "sshd_config"), "-E", filepath.Join(dir, "log"))

	address := cmp.Or(options.Listen, netip.MustParseAddrPort("127.0.0.1:0"))
	require.True(t, address.Addr().IsLoopback(), "%s is not on loopback", address)
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	require.NoError(t, err)
	s.Address, s.Port = listener.Addr().String(), listener.Addr().(*net.TCPAddr).Port
	accepting := make(chan struct{})
	go func() {
		defer close(accepting)
		s.serve(listener)
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-accepting
		s.DropConnections()
		s.running.Wait()
		if t.Failed() {
			t.Logf("sshd's log:\n%s", s.Log())
		}
	})
	return s
}

func (s *Server) configure(t testing.TB, extra []string) {
	path := "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	if s.User != "root" {
		s.write(t, "bin/sudo", "#!/bin/sh\nwhile [ \"$1\" != -- ]; do shift; done; shift; exec \"$@\"\n", 0o755)
		path = filepath.Join(s.dir, "bin") + ":" + path
	}
	s.write(t, "sshd_config", strings.Join(extra, "\n")+fmt.Sprintf(`
HostKey %[1]s/host_key
AuthorizedKeysFile %[1]s/authorized_keys
SetEnv HOME=%[2]s PATH=%[3]s
StrictModes no
UsePAM no
PermitUserRC no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitOpen 127.0.0.1:*
Subsystem sftp internal-sftp
`, s.dir, s.Home, path), 0o644)
}

func (s *Server) serve(listener *net.TCPListener) {
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			return
		}
		s.mu.Lock()
		s.conns = append(s.conns, conn)
		s.mu.Unlock()
		s.running.Go(func() {
			defer conn.Close()
			if said, err := s.handle(conn); err != nil {
				_ = os.WriteFile(filepath.Join(s.dir, "exit"), fmt.Appendf(said, "%v\n", err), 0o600)
			}
		})
	}
}

func (s *Server) handle(conn *net.TCPConn) ([]byte, error) {
	socket, err := conn.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	var stderr bytes.Buffer
	cmd := exec.Command(s.command[0], s.command[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = testtool.Env(), socket, socket, &stderr
	err = cmd.Run()
	return stderr.Bytes(), err
}

// PrivateKey is Key as text.
func (s *Server) PrivateKey() string {
	text, _ := os.ReadFile(s.KeyFile)
	return string(text)
}

// Log is what sshd has logged so far.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	exit, _ := os.ReadFile(filepath.Join(s.dir, "exit"))
	return string(log) + string(exit)
}

// Connections counts those accepted so far.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}

// DropConnections cuts those that are open.
func (s *Server) DropConnections() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		_ = conn.CloseWrite()
		_ = conn.CloseRead()
	}
}

// ChangeHostKey gives later connections a new host key, and returns it.
func (s *Server) ChangeHostKey(t testing.TB) ssh.PublicKey {
	return publicKey(t, s.writeKey(t, "host_key"))
}

func (s *Server) writeKey(t testing.TB, name string) ed25519.PrivateKey {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	s.write(t, name, string(pem.EncodeToMemory(block)), 0o600)
	return key
}

func publicKey(t testing.TB, key ed25519.PrivateKey) ssh.PublicKey {
	public, err := ssh.NewPublicKey(key.Public())
	require.NoError(t, err)
	return public
}

func (s *Server) write(t testing.TB, name, content string, mode os.FileMode) {
	path := filepath.Join(s.dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), mode))
}
