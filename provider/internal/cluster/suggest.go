package cluster

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
)

// otherNames maps the settings of other Proxmox providers, and common guesses, to ours.
var otherNames = map[string]string{
	"url": "endpoint", "apiurl": "endpoint", "host": "endpoint", "hostname": "endpoint", "server": "endpoint",
	"endpoints": "failoverEndpoints", "token": "apiToken", "tokenid": "apiToken", "tokensecret": "apiToken",
	"apitokenid": "apiToken", "apitokensecret": "apiToken", "user": "username", "pass": "password",
	"tlsinsecure": "insecure", "skiptlsverify": "insecure", "insecureskipverify": "insecure", "fingerprint": "tlsFingerprint",
	"cafile": "caCert", "httpheaders": "headers", "totp": "totpSecret",
	"ssh.user": "username", "ssh.key": "privateKey", "ssh.node": "nodes", "ssh.host": "nodes", "ssh.address": "nodes",
}

func unknownKey(prefix, key string, names []string) string {
	if nested, ok := strings.CutPrefix(key, "ssh."); ok && prefix == "" {
		return fmt.Sprintf("is not a setting; nested keys need --path: `pulumi config set --path %s:ssh.%s ...`", Namespace, nested)
	}
	accepted := "the settings are " + strings.Join(names, ", ")
	if meant := likeliest(prefix, key, names); meant != "" {
		return fmt.Sprintf("is not a setting; did you mean %s? (%s)", prefix+meant, accepted)
	}
	return "is not a setting; " + accepted
}

func likeliest(prefix, key string, names []string) string {
	key = strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(key))
	key = strings.TrimPrefix(key, "pm")
	if name, ok := otherNames[prefix+key]; ok {
		return name
	}
	best, distance := "", min(3, 1+len(key)/3)
	for _, name := range names {
		if d := levenshtein.Distance(key, strings.ToLower(name), nil); d < distance {
			best, distance = name, d
		}
	}
	return best
}
