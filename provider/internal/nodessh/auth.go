package nodessh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/textfile"
)

// sshd hangs up after six failed attempts by default, so a full agent must leave room for the password.
const maxKeysBeforePassword = 4

var defaultIdentityFiles = []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"}

// signer parses PrivateKey, as it arrives from config files and CI variables.
func (o Options) signer() (ssh.Signer, error) {
	text := strings.TrimSpace(textfile.Decode(o.PrivateKey))
	if !strings.HasPrefix(text, "-----BEGIN ") {
		return nil, errors.New("ssh.privateKey must be the text of a private key, starting with -----BEGIN: not a path, " +
			"a public key or a PuTTY key")
	}
	var pem strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(text, `\n`, "\n")) {
		pem.WriteString(strings.TrimSpace(line) + "\n")
	}
	signer, err := parseKey([]byte(pem.String()), o.Passphrase)
	if err != nil {
		return nil, fmt.Errorf("ssh.privateKey %w", err)
	}
	return signer, nil
}

func parseKey(pem []byte, passphrase string) (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey(pem)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		if passphrase == "" {
			return nil, errors.New("is encrypted: set ssh.passphrase, or add the key to your SSH agent")
		}
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(pem, []byte(passphrase)); err != nil {
			return nil, fmt.Errorf("cannot be opened with ssh.passphrase: %w", err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	return signer, nil
}

// credentials are what one host is offered.
type credentials struct {
	signers  []ssh.Signer
	password string
	unusable []string // what could not be offered, and why
}

// credentials gathers them for a host. The agent stays connected until ctx ends.
func (o Options) credentials(ctx context.Context, t *target) (*credentials, error) {
	c := &credentials{}
	if !t.isJump {
		c.password = o.Password
	}
	var agentKeys []ssh.Signer
	if o.PrivateKey == "" || t.isJump {
		agentKeys = c.agentKeys(ctx, o.agentSocket(t))
	}
	if o.PrivateKey != "" {
		signer, err := o.signer()
		if err != nil {
			return nil, err
		}
		c.add(signer)
	}
	for _, file := range t.paths(t.config.all("identityfile")) {
		c.addFile(file, o.Passphrase, agentKeys)
	}
	if !t.config.isYes("identitiesonly") {
		c.add(agentKeys...)
	}
	if !t.config.has("identityfile") && (o.PrivateKey == "" || t.isJump) {
		for _, file := range t.paths(defaultIdentityFiles) {
			if _, err := os.Stat(file); err == nil {
				c.addFile(file, o.Passphrase, agentKeys)
			}
		}
	}
	c.addCertificates(t.paths(t.config.all("certificatefile")), agentKeys)
	if c.password != "" {
		c.signers = c.signers[:min(len(c.signers), maxKeysBeforePassword)]
	}
	return c, nil
}

func hasKey(key ssh.PublicKey) func(ssh.Signer) bool {
	return func(s ssh.Signer) bool { return bytes.Equal(s.PublicKey().Marshal(), key.Marshal()) }
}

func (c *credentials) add(signers ...ssh.Signer) {
	for _, signer := range signers {
		if !slices.ContainsFunc(c.signers, hasKey(signer.PublicKey())) {
			c.signers = append(c.signers, signer)
		}
	}
}

// addFile offers an identity file, through the agent if that holds its key, and its certificate if it has one.
func (c *credentials) addFile(file, passphrase string, agentKeys []ssh.Signer) {
	signer, err := loadIdentity(file, passphrase, agentKeys)
	if err != nil {
		c.unusable = append(c.unusable, fmt.Sprintf("%s %v", file, err))
		return
	}
	if certificate, ok := readPublicKey(file + "-cert.pub").(*ssh.Certificate); ok {
		if certified, err := ssh.NewCertSigner(certificate, signer); err == nil {
			c.add(certified)
		}
	}
	c.add(signer)
}

// addCertificates offers first each certificate whose key is at hand.
func (c *credentials) addCertificates(files []string, agentKeys []ssh.Signer) {
	keys := slices.Concat(c.signers, agentKeys)
	var certified []ssh.Signer
	for _, file := range files {
		certificate, ok := readPublicKey(file).(*ssh.Certificate)
		if !ok {
			c.unusable = append(c.unusable, file+" holds no certificate")
			continue
		}
		at := slices.IndexFunc(keys, hasKey(certificate.Key))
		if at < 0 {
			c.unusable = append(c.unusable, file+" certifies none of the keys")
			continue
		}
		if signer, err := ssh.NewCertSigner(certificate, keys[at]); err == nil {
			certified = append(certified, signer)
		}
	}
	plain := c.signers
	c.signers = nil
	c.add(append(certified, plain...)...)
}

func loadIdentity(file, passphrase string, agentKeys []ssh.Signer) (ssh.Signer, error) {
	content, err := os.ReadFile(file)
	pem := []byte(textfile.Decode(string(content)))
	public := readPublicKey(strings.TrimSuffix(file, ".pub") + ".pub")
	if public == nil {
		_, err := ssh.ParsePrivateKey(pem)
		if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
			public = locked.PublicKey
		}
	}
	if public != nil {
		if i := slices.IndexFunc(agentKeys, hasKey(public)); i >= 0 {
			return agentKeys[i], nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", errors.Unwrap(err))
	}
	return parseKey(pem, passphrase)
}

// readPublicKey returns nil if the file holds none.
func readPublicKey(file string) ssh.PublicKey {
	text, _ := textfile.Read(file)
	key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(text))
	return key
}

func (o Options) agentSocket(t *target) string {
	socket := cmp.Or(o.AgentSocket, t.config.first("identityagent"), "SSH_AUTH_SOCK")
	switch {
	case o.DisableAgent || socket == "none":
		return ""
	case socket == "SSH_AUTH_SOCK" && runtime.GOOS == "windows":
		return cmp.Or(os.Getenv(socket), `\\.\pipe\openssh-ssh-agent`)
	case socket == "SSH_AUTH_SOCK":
		return os.Getenv(socket)
	case strings.HasPrefix(socket, "$"):
		return os.ExpandEnv(socket)
	}
	return t.expandPath(socket)
}

func (c *credentials) agentKeys(ctx context.Context, socket string) []ssh.Signer {
	if socket == "" {
		return nil
	}
	var signers []ssh.Signer
	conn, err := dialAgent(ctx, socket)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		// Hiding Close keeps the client to one request at a time, which is all that a Windows pipe can do.
		signers, err = agent.NewClient(struct{ io.ReadWriter }{conn}).Signers()
	}
	if err != nil {
		c.unusable = append(c.unusable, fmt.Sprintf("the SSH agent does not answer: %v", err))
	}
	return signers
}

func dialAgent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	if strings.HasPrefix(strings.ReplaceAll(socket, "/", `\`), `\\.\pipe\`) {
		return os.OpenFile(socket, os.O_RDWR, 0)
	}
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}

func (c *credentials) methods() []ssh.AuthMethod {
	var methods []ssh.AuthMethod
	if len(c.signers) > 0 {
		methods = append(methods, ssh.PublicKeys(c.signers...))
	}
	if c.password != "" {
		methods = append(methods, ssh.Password(c.password), ssh.KeyboardInteractive(c.answer))
	}
	return methods
}

// answer gives the password to a prompt for one, and nothing to any other, such as that for a one-time code.
func (c *credentials) answer(_, _ string, questions []string, _ []bool) ([]string, error) {
	answers := make([]string, len(questions))
	for i, question := range questions {
		if !strings.Contains(strings.ToLower(question), "passw") {
			return nil, fmt.Errorf("unable to authenticate: the server asks %q, which only a person can answer", question)
		}
		answers[i] = c.password
	}
	return answers, nil
}

// refusedError is a login that the server turned down.
type refusedError struct {
	target  *target
	offered *credentials
	cause   error
}

func (e *refusedError) Error() string {
	var offered []string
	for _, signer := range e.offered.signers {
		offered = append(offered, "key "+ssh.FingerprintSHA256(signer.PublicKey()))
	}
	if e.offered.password != "" {
		offered = append(offered, "the password")
	}
	advice := "Set ssh.username with ssh.privateKey or ssh.password, or add an authorized key to your SSH agent"
	if e.target.isJump {
		advice = "A jump host takes its User and IdentityFile from your ssh config, and keys from your SSH agent"
	}
	notes := append([]string{"offered: " + cmp.Or(strings.Join(offered, ", "), "nothing")}, e.offered.unusable...)
	return fmt.Sprintf("%s refused the login as %s (%s). %s. %v",
		e.target.address(), e.target.user, strings.Join(notes, "; "), advice, e.cause)
}
