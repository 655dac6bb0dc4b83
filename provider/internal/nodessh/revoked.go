package nodessh

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/textfile"
)

// revokedKeys is the content of a RevokedHostKeys file.
type revokedKeys struct {
	file string
	keys []ssh.PublicKey
}

// readRevokedKeys fails on a file that it cannot read in full, as any host's key may be in it.
func readRevokedKeys(t *target) (revokedKeys, error) {
	if !t.config.isOn("revokedhostkeys") {
		return revokedKeys{}, nil
	}
	revoked := revokedKeys{file: t.expandPath(t.config.first("revokedhostkeys"))}
	text, err := os.ReadFile(revoked.file)
	if err != nil {
		return revoked, fmt.Errorf("no host is trusted, as the ssh config's RevokedHostKeys cannot be read: %w", err)
	}
	for line := range strings.Lines(textfile.Decode(string(text))) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil {
			return revoked, t.config.values["revokedhostkeys"][0].unsupported("RevokedHostKeys that are no plain list of public keys, such as a KRL")
		}
		revoked.keys = append(revoked.keys, key)
	}
	return revoked, nil
}

// covers reports whether a key is revoked, or for a certificate, its key or its authority.
func (r revokedKeys) covers(key ssh.PublicKey) bool {
	if certificate, ok := key.(*ssh.Certificate); ok && (r.covers(certificate.Key) || r.covers(certificate.SignatureKey)) {
		return true
	}
	return slices.ContainsFunc(r.keys, func(revoked ssh.PublicKey) bool { return bytes.Equal(revoked.Marshal(), key.Marshal()) })
}
