package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// checkSettings brings settings into the shape of [Config]. With lenient set, keys that are no settings are dropped.
func checkSettings(inputs property.Map, lenient bool) (property.Map, lifecycle.Tree, []p.CheckFailure) {
	rules := lifecycle.ConfigRules{Namespace: Namespace, Validate: validateSettings}
	if !lenient {
		rules.UnknownKey = unknownKey
	}
	return lifecycle.CheckConfig[Config](inputs, rules)
}

func errorOf(failures []p.CheckFailure) error {
	problems := make([]error, len(failures))
	for i, failure := range failures {
		problems[i] = fmt.Errorf("%s:%s: %s", Namespace, failure.Property, failure.Reason)
	}
	return errors.Join(problems...)
}

func validateSettings(v *lifecycle.Validation) {
	fail := func(path string, err error) {
		if err != nil {
			v.Fail(path, "%v", err)
		}
	}
	for _, key := range v.Inputs.Keys() {
		if text := v.Inputs.Text(key); text != "" {
			fail(key, validate(key, text))
		}
	}
	for i, text := range v.Inputs.Texts("failoverEndpoints") {
		fail(fmt.Sprintf("failoverEndpoints[%d]", i), validate("endpoint", text))
	}
	for _, name := range v.Inputs.Sub("headers").Keys() {
		_, err := pve.ParseHeaders(map[string]string{name: v.Inputs.Text("headers", name)})
		fail("headers", err)
	}
	if port, ok := v.Inputs.Get("ssh", "port").(float64); ok && (port < 1 || port > 65535) {
		v.Fail("ssh.port", "must be a whole number from 1 to 65535")
	}
}

// validate checks one text setting. No message quotes the value, which may be a secret in the wrong place.
func validate(key, text string) (err error) {
	switch key {
	case "endpoint":
		_, err = pve.ParseEndpoint(text)
	case "apiToken":
		_, err = pve.ParseToken(text)
	case "username":
		err = pve.CheckUsername(text)
	case "totpSecret":
		_, err = pve.ParseTOTPSecret(text)
	case "tlsFingerprint":
		_, err = pve.ParseFingerprints(text)
	case "clusterChange":
		_, err = lifecycle.ParseClusterChange(text)
	}
	return err
}

// otherNames maps the settings of other Proxmox providers, and common guesses, to ours.
var otherNames = map[string]string{
	"url": "endpoint", "apiurl": "endpoint", "host": "endpoint", "hostname": "endpoint", "server": "endpoint",
	"endpoints": "failoverEndpoints", "token": "apiToken", "tokenid": "apiToken", "tokensecret": "apiToken",
	"apitokenid": "apiToken", "apitokensecret": "apiToken", "user": "username", "pass": "password",
	"tlsinsecure": "insecure", "skiptlsverify": "insecure", "insecureskipverify": "insecure", "fingerprint": "tlsFingerprint",
	"cafile": "caCert", "httpheaders": "headers", "totp": "totpSecret",
	"ssh.user": "username", "ssh.key": "privateKey", "ssh.node": "nodes", "ssh.host": "nodes", "ssh.address": "nodes",
}

func unknownKey(path lifecycle.Path, names []string) string {
	if strings.HasPrefix(path[0], "ssh.") {
		return fmt.Sprintf("is not a setting; nested keys need --path: `pulumi config set --path %s:%s ...`", Namespace, path[0])
	}
	prefix, key := "", path[len(path)-1]
	if len(path) > 1 {
		prefix = path[0] + "."
	}
	key = strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(key))
	key = strings.TrimPrefix(key, "pm")
	accepted := "the settings are " + strings.Join(names, ", ")
	if meant := cmp.Or(otherNames[prefix+key], lifecycle.Nearest(key, names)); meant != "" {
		return fmt.Sprintf("is not a setting; did you mean %s? (%s)", prefix+meant, accepted)
	}
	return "is not a setting; " + accepted
}
