package nodessh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/textfile"
)

// hostTrust decides which host keys to accept.
type hostTrust struct {
	options Options

	mu      sync.Mutex
	unsaved []string // known_hosts lines that could not be written to a file
}

// files returns the known_hosts files to consult, and the one that takes new keys.
func (h *hostTrust) files(t *target) (all []string, own string) {
	switch {
	case h.options.KnownHostsFile != "":
		all = []string{expandHome(h.options.KnownHostsFile)}
	case t.config.has("userknownhostsfile"):
		all = t.paths(t.config.words("userknownhostsfile"))
	default:
		all = t.paths([]string{"~/.ssh/known_hosts", "~/.ssh/known_hosts2"})
	}
	if len(all) > 0 {
		own = all[0]
	}
	if t.config.has("globalknownhostsfile") {
		all = append(all, t.paths(t.config.words("globalknownhostsfile"))...)
	} else if h.options.KnownHostsFile == "" {
		all = append(all, "/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2")
	}
	return all, own
}

// keyNames returns the names under which a target's host key may be on record. The usual ones are those that ssh
// looks up, given the address or the alias; a new key is recorded under the first. The spare ones count if those have none.
func (t *target) keyNames() (usual, spare []string) {
	if alias := t.keyAlias(); alias != "" {
		return []string{net.JoinHostPort(alias, "22")}, nil
	}
	port := strconv.Itoa(t.port)
	usual = slices.Compact([]string{t.address(), net.JoinHostPort(t.namedHost, port)})
	if !t.isJump {
		node := strings.ToLower(t.alias)
		spare = []string{net.JoinHostPort(node, port), net.JoinHostPort(node, "22")}
	}
	return usual, spare
}

// protect makes a client config check the target's host key.
func (h *hostTrust) protect(ctx context.Context, t *target, config *ssh.ClientConfig) error {
	files, own := h.files(t)
	known, err := h.load(files)
	if err != nil {
		return err
	}
	revoked, err := readRevokedKeys(t)
	if err != nil {
		return err
	}
	usual, spare := t.keyNames()
	// Asking first for the kinds on record keeps a server's other keys from looking like a change.
	var algorithms []string
	for _, name := range slices.Concat(usual, spare) {
		algorithms = append(algorithms, known.HostKeyAlgorithms(name)...)
	}
	for _, algorithm := range append(algorithms, plainHostKeyAlgorithms...) {
		if !slices.Contains(config.HostKeyAlgorithms, algorithm) {
			config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, algorithm)
		}
	}
	var accepted []byte
	config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if bytes.Equal(accepted, key.Marshal()) {
			return nil // a later key exchange on the same connection
		}
		if revoked.covers(key) {
			return fmt.Errorf("the host key of %s (%s) is revoked in %s", t.address(), ssh.FingerprintSHA256(key), revoked.file)
		}
		name, err := lookUp(known, usual, key)
		if knownhosts.IsHostUnknown(err) && len(spare) > 0 {
			name, err = lookUp(known, spare, key)
		}
		shown, line := knownhosts.Normalize(name), knownhosts.Line(usual[:1], key)
		switch {
		case knownhosts.IsHostKeyChanged(err):
			return fmt.Errorf("the host key of %s has changed: it is now %s, which is not the one in %s. "+
				"Someone may be intercepting the connection. If the host was reinstalled, forget the old key with: ssh-keygen -f %s -R %s\n"+
				"If that key is another machine's of the same name, give this one a HostKeyAlias in the ssh config",
				shown, ssh.FingerprintSHA256(key), strings.Join(files, " or "), quote(own), quote(shown))
		case knownhosts.IsHostUnknown(err) && (h.options.StrictHostKeys || t.config.isYes("stricthostkeychecking")):
			return fmt.Errorf("the host key of %s (%s) is unknown and host key checking is strict. If it is the right key, add this line to %s: %s",
				knownhosts.Normalize(usual[0]), ssh.FingerprintSHA256(key), own, line)
		case knownhosts.IsHostUnknown(err):
			h.record(ctx, own, line)
		case err != nil:
			return fmt.Errorf("the host key of %s is not accepted: %w", shown, err)
		}
		accepted = key.Marshal()
		return nil
	}
	return nil
}

// lookUp checks a key under several names of one host, and returns the name that decides. A different key of the same
// kind under any name is a change, whatever the others have.
func lookUp(known *knownhosts.HostKeyDB, names []string, key ssh.PublicKey) (decider string, verdict error) {
	sameKind := func(k knownhosts.PublicKey) bool { return !k.Cert && k.Type() == key.Type() }
	for i, name := range names {
		err := known.HostKeyCallback()(name, &net.TCPAddr{}, key)
		switch {
		case knownhosts.IsHostKeyChanged(err) && slices.ContainsFunc(known.HostKeys(name), sameKind):
			return name, err
		case i == 0 || err == nil || knownhosts.IsHostUnknown(verdict):
			decider, verdict = name, err
		}
	}
	return decider, verdict
}

// load reads the files as OpenSSH does, skipping lines that it cannot parse. The library would stop at them,
// and reads only files, hence the copy.
func (h *hostTrust) load(files []string) (*knownhosts.HostKeyDB, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	lines := slices.Clone(h.unsaved)
	for _, file := range files {
		text, err := textfile.Read(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot check host keys (set ssh.knownHostsFile to a readable file): %w", err)
		}
		for line := range strings.Lines(text) {
			if entry, ok := knownHostsEntry(line); ok {
				lines = append(lines, entry)
			}
		}
	}
	usable, err := os.CreateTemp("", "known_hosts")
	if err != nil {
		return nil, fmt.Errorf("cannot check host keys: %w", err)
	}
	defer os.Remove(usable.Name())
	_, err = usable.WriteString(strings.Join(lines, "\n"))
	if err := errors.Join(err, usable.Close()); err != nil {
		return nil, fmt.Errorf("cannot check host keys: %w", err)
	}
	known, err := knownhosts.NewDB(usable.Name())
	if err != nil {
		return nil, fmt.Errorf("cannot check host keys in %s: %w", strings.Join(files, " and "), err)
	}
	return known, nil
}

// knownHostsEntry returns a line without its comment, and whether it holds a key.
func knownHostsEntry(line string) (string, bool) {
	fields, length := strings.Fields(line), 3
	if len(fields) > 0 && (fields[0] == "@cert-authority" || fields[0] == "@revoked") {
		length++
	}
	// Host names match in any case; a hashed one is made of the lower-case name.
	if hosts := length - 3; hosts < len(fields) && !strings.HasPrefix(fields[hosts], "|") {
		fields[hosts] = strings.ToLower(fields[hosts])
	}
	entry := strings.Join(fields[:min(length, len(fields))], " ")
	_, _, _, _, _, err := ssh.ParseKnownHosts([]byte(entry))
	return entry, err == nil
}

func (h *hostTrust) record(ctx context.Context, file, line string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := appendLine(file, line); err != nil {
		h.unsaved = append(h.unsaved, line)
		if h.options.Warn != nil && file != "" {
			h.options.Warn(ctx, fmt.Sprintf("A new SSH host key is trusted for this run only. Set ssh.knownHostsFile to a writable file: %v", err))
		}
	}
}

func appendLine(file, line string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	if text, _ := os.ReadFile(file); len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		line = "\n" + line
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(line + "\n")
	return errors.Join(err, f.Close())
}
