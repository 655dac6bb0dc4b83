package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// environment reads the variables of bpg/proxmox (PROXMOX_VE_*, PM_VE_*) and of Telmate/proxmox (PM_*).
type environment struct {
	getenv   func(string) string
	problems []error
}

// lookup returns the first of a setting's variables that is not empty.
func (e *environment) lookup(suffix string, others ...string) (name, value string) {
	for _, name := range append([]string{"PROXMOX_VE_" + suffix, "PM_VE_" + suffix}, others...) {
		if value := e.getenv(name); value != "" {
			return name, value
		}
	}
	return "", ""
}

func (e *environment) fail(variable string, err error) {
	if err != nil {
		e.problems = append(e.problems, fmt.Errorf("%s: %w", variable, err))
	}
}

// text fills an empty setting. key tells validate which setting it is.
func (e *environment) text(setting *string, key, suffix string, others ...string) {
	name, value := e.lookup(suffix, others...)
	if *setting != "" || value == "" {
		return
	}
	*setting = value
	e.fail(name, validate(key, value))
}

func (e *environment) flag(setting **bool, suffix string, others ...string) {
	name, value := e.lookup(suffix, others...)
	if *setting != nil || value == "" {
		return
	}
	flag, ok := lifecycle.ParseFlag(value)
	if !ok {
		e.fail(name, errors.New("must be true or false"))
	}
	*setting = &flag
}

// WithEnvironment returns a copy whose gaps are filled from the environment.
func (c *Config) WithEnvironment(getenv func(string) string) (Config, error) {
	filled, e := *c, &environment{getenv: getenv}
	e.text(&filled.Endpoint, "endpoint", "ENDPOINT", "PM_API_URL")
	if filled.FailoverEndpoints == nil {
		_, list := e.lookup("FAILOVER_ENDPOINTS")
		filled.FailoverEndpoints = pve.SplitList(list)
	}
	e.credentials(&filled)
	e.flag(&filled.Insecure, "INSECURE", "PM_TLS_INSECURE")
	if c.CACert == "" && c.TLSFingerprint == "" {
		e.text(&filled.CACert, "caCert", "CA_CERT")
		e.text(&filled.TLSFingerprint, "tlsFingerprint", "TLS_FINGERPRINT")
	}
	e.flag(&filled.PreviewChecks, "PREVIEW_CHECKS")
	e.text(&filled.ClusterChange, "clusterChange", "CLUSTER_CHANGE")
	if filled.Headers == nil {
		filled.Headers = e.headers()
	}
	filled.SSH = e.ssh(c.SSH)
	return filled, errors.Join(e.problems...)
}

// credentials never lets a token in the environment override a login that the stack asks for.
func (e *environment) credentials(c *Config) {
	if c.Username == "" && c.Password == "" {
		e.text(&c.APIToken, "apiToken", "API_TOKEN")
		id, secret := e.getenv("PM_API_TOKEN_ID"), e.getenv("PM_API_TOKEN_SECRET")
		if c.APIToken == "" && id+secret != "" {
			c.APIToken = strings.TrimSpace(id) + "=" + secret
			e.fail("PM_API_TOKEN_ID and PM_API_TOKEN_SECRET", validate("apiToken", c.APIToken))
		}
	}
	// Beside a token these only serve as the defaults for SSH, so they are not checked.
	key := func(name string) string {
		if c.APIToken != "" {
			return ""
		}
		return name
	}
	e.text(&c.Username, key("username"), "USERNAME", "PM_USER")
	e.text(&c.Password, key("password"), "PASSWORD", "PM_PASS")
	e.text(&c.TOTPSecret, key("totpSecret"), "TOTP_SECRET")
	e.text(&c.OTP, key("otp"), "OTP", "PM_OTP")
}

func (e *environment) headers() map[string]string {
	name, text := e.lookup("HEADERS", "PM_HTTP_HEADERS")
	headers := map[string]string{}
	switch name {
	case "":
	case "PM_HTTP_HEADERS":
		parts := strings.Split(text, ",")
		if len(parts)%2 != 0 {
			e.fail(name, errors.New("must be names and values in turn: Name,value,Other,value"))
		}
		for i := 1; i < len(parts); i += 2 {
			headers[parts[i-1]] = parts[i]
		}
	default:
		if json.Unmarshal([]byte(text), &headers) != nil {
			e.fail(name, errors.New(`must be a JSON object of strings: {"Name": "value"}`))
		}
	}
	return headers
}

func (e *environment) ssh(given *SSH) *SSH {
	var s SSH
	if given != nil {
		s = *given
	}
	e.text(&s.Username, "ssh.username", "SSH_USERNAME")
	e.text(&s.Password, "ssh.password", "SSH_PASSWORD")
	e.text(&s.PrivateKey, "ssh.privateKey", "SSH_PRIVATE_KEY")
	e.text(&s.Passphrase, "ssh.passphrase", "SSH_PASSPHRASE")
	e.flag(&s.Agent, "SSH_AGENT")
	e.text(&s.AgentSocket, "ssh.agentSocket", "SSH_AUTH_SOCK")
	e.text(&s.ConfigFile, "ssh.configFile", "SSH_CONFIG_FILE")
	e.text(&s.KnownHostsFile, "ssh.knownHostsFile", "SSH_KNOWN_HOSTS_FILE")
	e.flag(&s.StrictHostKeys, "SSH_STRICT_HOST_KEYS")
	name, text := e.lookup("SSH_PORT")
	if s.Port == 0 && text != "" {
		var err error
		if s.Port, err = strconv.Atoi(strings.TrimSpace(text)); err != nil {
			e.fail(name, errors.New("must be a port number"))
		}
	}
	if given == nil && reflect.ValueOf(s).IsZero() {
		return nil
	}
	return &s
}
