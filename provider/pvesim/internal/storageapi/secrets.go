package storageapi

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

// setSecret stores a secret, or erases it if the value is empty. Of a backup server's keys, the entry shows a trace.
func setSecret(s *core.Storage, key, value string) error {
	if value == "" {
		delete(s.Secrets, key)
		delete(s.Options, key)
		return nil
	}
	switch key {
	case "master-pubkey":
		s.Options[key] = "1"
	case "encryption-key":
		if value == "autogen" {
			value = newEncryptionKey()
		}
		var fields map[string]any
		err := json.Unmarshal([]byte(value), &fields)
		if _, hasData := fields["data"]; err != nil || !hasData {
			return core.Errorf("Value does not seems like a valid, JSON formatted encryption key!")
		}
		s.Options[key] = "1"
		if fingerprint, _ := fields["fingerprint"].(string); fingerprint != "" {
			s.Options[key] = fingerprint
		}
	}
	s.Secrets[key] = value
	return nil
}

func newEncryptionKey() string {
	data, now := make([]byte, 32), time.Now().Format(time.RFC3339)
	_, _ = rand.Read(data)
	fingerprint := strings.ReplaceAll(fmt.Sprintf("% x", sha256.Sum256(data)), " ", ":")
	key, _ := json.Marshal(map[string]any{"kdf": nil, "created": now, "modified": now, "data": data, "fingerprint": fingerprint})
	return string(key)
}
