package pvesim

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/nodeshell"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/nodesshd"
)

// SSHEnv returns the variables that, added to Env, let the provider log in to the nodes as root. The first call
// starts the nodes' SSH servers.
//
// PROXMOX_VE_SSH_CONFIG_FILE names a temporary ssh config with its own key and known hosts, so that nothing in ~/.ssh
// is used; "ssh -F" takes it too. The same key lets in the user ops, who has sudo.
func (s *Sim) SSHEnv() (map[string]string, error) {
	s.ssh.once.Do(func() { s.ssh.err = s.ssh.start(s.server) })
	if s.ssh.err != nil {
		return nil, fmt.Errorf("starting the simulator's SSH servers: %w", s.ssh.err)
	}
	return map[string]string{
		"PROXMOX_VE_SSH_USERNAME":    "root",
		"PROXMOX_VE_SSH_CONFIG_FILE": filepath.Join(s.ssh.dir, "config"),
	}, nil
}

// Shell runs a script as root in a node's simulated shell, the way an administrator does by hand, and returns its output.
func (s *Sim) Shell(node, script string) (string, error) {
	if s.cluster.Node(node) == nil {
		return "", fmt.Errorf("no node %q", node)
	}
	var stdout, stderr strings.Builder
	streams := nodeshell.Streams{In: strings.NewReader(""), Out: &stdout, Err: &stderr}
	if status := nodeshell.Run(context.Background(), s.server, node, "root", script, streams); status != 0 {
		return stdout.String(), fmt.Errorf("exit status %d: %s", status, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), nil
}

type sshService struct {
	once    sync.Once
	err     error
	dir     string
	servers []*nodesshd.Server
}

const sshDefaults = `Host *
  User root
  IdentityFile "%[1]s/id_ed25519"
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile "%[1]s/known_hosts"
  GlobalKnownHostsFile none
  StrictHostKeyChecking yes
`

func (s *sshService) start(server *api.Server) (err error) {
	if s.dir, err = os.MkdirTemp("", "pvesim-ssh-"); err != nil {
		return err
	}
	clientKey, clientKeyText, err := newSSHKey()
	if err != nil {
		return err
	}
	var config, knownHosts []byte
	for _, node := range server.Cluster.Nodes {
		hostKey, _, err := newSSHKey()
		if err != nil {
			return err
		}
		sshd, err := nodesshd.Start(server, node, hostKey, clientKey.PublicKey())
		if err != nil {
			return err
		}
		s.servers = append(s.servers, sshd)
		config = fmt.Appendf(config, "Host %s\n  HostName 127.0.0.1\n  Port %d\n", node.Name, sshd.Port())
		knownHosts = fmt.Appendf(knownHosts, "[127.0.0.1]:%d %s", sshd.Port(), ssh.MarshalAuthorizedKey(hostKey.PublicKey()))
	}
	config = fmt.Appendf(config, sshDefaults, filepath.ToSlash(s.dir))
	for name, content := range map[string][]byte{"config": config, "known_hosts": knownHosts, "id_ed25519": clientKeyText} {
		err = errors.Join(err, os.WriteFile(filepath.Join(s.dir, name), content, 0o600))
	}
	return err
}

func (s *sshService) Close() (err error) {
	s.once.Do(func() { s.err = errors.New("the simulator is closed") })
	for _, server := range s.servers {
		err = errors.Join(err, server.Close())
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}

func newSSHKey() (signer ssh.Signer, text []byte, err error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, nil, err
	}
	signer, err = ssh.NewSignerFromKey(key)
	return signer, pem.EncodeToMemory(block), err
}
