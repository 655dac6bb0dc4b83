package cluster

import (
	"context"
	"errors"
	"net/http"
	"os"

	"github.com/pulumi/pulumi-go-provider/infer"
)

// Config is the provider's configuration. No field has a default in the schema: infer and the SDKs would copy
// defaults, those from the environment included, into the state.
type Config struct {
	Endpoint          string            `pulumi:"endpoint,optional"`
	FailoverEndpoints []string          `pulumi:"failoverEndpoints,optional"`
	APIToken          string            `pulumi:"apiToken,optional"          provider:"secret"`
	Username          string            `pulumi:"username,optional"`
	Password          string            `pulumi:"password,optional"          provider:"secret"`
	TOTPSecret        string            `pulumi:"totpSecret,optional"        provider:"secret"`
	OTP               string            `pulumi:"otp,optional"               provider:"secret"`
	Insecure          *bool             `pulumi:"insecure,optional"`
	CACert            string            `pulumi:"caCert,optional"`
	TLSFingerprint    string            `pulumi:"tlsFingerprint,optional"`
	Headers           map[string]string `pulumi:"headers,optional"           provider:"secret"`
	SSH               *SSH              `pulumi:"ssh,optional"`
	PreviewChecks     *bool             `pulumi:"previewChecks,optional"`
	ClusterChange     string            `pulumi:"clusterChange,optional"`

	cluster   *Cluster
	transport http.RoundTripper
	missing   error
}

// SSH says how to reach the nodes for what the API cannot do.
type SSH struct {
	Username       string            `pulumi:"username,optional"`
	Password       string            `pulumi:"password,optional"       provider:"secret"`
	PrivateKey     string            `pulumi:"privateKey,optional"     provider:"secret"`
	Passphrase     string            `pulumi:"passphrase,optional"     provider:"secret"`
	Agent          *bool             `pulumi:"agent,optional"`
	AgentSocket    string            `pulumi:"agentSocket,optional"`
	ConfigFile     string            `pulumi:"configFile,optional"`
	KnownHostsFile string            `pulumi:"knownHostsFile,optional"`
	StrictHostKeys *bool             `pulumi:"strictHostKeys,optional"`
	Port           int               `pulumi:"port,optional"`
	Nodes          map[string]string `pulumi:"nodes,optional"`
}

var (
	_ infer.Annotated       = (*Config)(nil)
	_ infer.CustomConfigure = (*Config)(nil)
	_ infer.Annotated       = (*SSH)(nil)
)

// Annotate describes the settings.
func (c *Config) Annotate(a infer.Annotator) {
	a.Describe(c, "Connects to one Proxmox VE cluster. A setting that is left out is read from the environment, "+
		"and then never reaches the state. Changing a setting replaces no resource.")
	a.Describe(&c.Endpoint, "The address of any node: `host`, `host:8006`, or a URL such as `https://host:8006/` or "+
		"`https://proxy.example.com/pve`. Without a scheme the port is 8006. Defaults to `PROXMOX_VE_ENDPOINT` or `PM_API_URL`.")
	a.Describe(&c.FailoverEndpoints, "Other nodes of the same cluster, tried in order when `endpoint` stops answering. "+
		"Defaults to `PROXMOX_VE_FAILOVER_ENDPOINTS`, separated by commas.")
	a.Describe(&c.APIToken, "An API token as `user@realm!name=secret`. It takes precedence over `username` and `password`. "+
		"Defaults to `PROXMOX_VE_API_TOKEN`, or `PM_API_TOKEN_ID` with `PM_API_TOKEN_SECRET`.")
	a.Describe(&c.Username, "The user of a password login, with its realm, such as `root@pam`. "+
		"Defaults to `PROXMOX_VE_USERNAME` or `PM_USER`.")
	a.Describe(&c.Password, "The password of `username`. Defaults to `PROXMOX_VE_PASSWORD` or `PM_PASS`.")
	a.Describe(&c.TOTPSecret, "The base32 secret or `otpauth://` URL of the user's TOTP factor, "+
		"from which the provider makes its own codes. "+
		"Defaults to `PROXMOX_VE_TOTP_SECRET`.")
	a.Describe(&c.OTP, "One TOTP code, good for one login. Defaults to `PROXMOX_VE_OTP` or `PM_OTP`.")
	a.Describe(&c.Insecure, "Skip the verification of the server's certificate. Ignored when `caCert` or `tlsFingerprint` is set. "+
		"Defaults to `PROXMOX_VE_INSECURE` or `PM_TLS_INSECURE`, else false.")
	a.Describe(&c.CACert, "The CA to trust instead of the system's: PEM text, or the path of a PEM file. "+
		"A cluster's own CA is `/etc/pve/pve-root-ca.pem`. Defaults to `PROXMOX_VE_CA_CERT`.")
	a.Describe(&c.TLSFingerprint, "The SHA-256 fingerprint of the server's certificate, or several separated by commas. "+
		"No other certificate is then accepted. Defaults to `PROXMOX_VE_TLS_FINGERPRINT`.")
	a.Describe(&c.Headers, "Extra HTTP headers for every request, for a gateway in front of the API. "+
		"Defaults to `PROXMOX_VE_HEADERS` (a JSON object) or `PM_HTTP_HEADERS`.")
	a.Describe(&c.SSH, "SSH access to the nodes, for what the API cannot do, such as writing snippets. "+
		"It connects only when something needs it.")
	a.Describe(&c.PreviewChecks, "Whether a preview checks privileges, nodes, storages and bridges against the cluster. "+
		"Turn it off to preview offline. Defaults to `PROXMOX_VE_PREVIEW_CHECKS`, else true.")
	a.Describe(&c.ClusterChange, "Accepts a cluster that was reinstalled or has joined another, as `OLD=NEW`: the SHA-256 fingerprints "+
		"of its former and its present root CA. The error that refuses the cluster shows the value. "+
		"Defaults to `PROXMOX_VE_CLUSTER_CHANGE`.")
}

// Annotate describes the settings.
func (s *SSH) Annotate(a infer.Annotator) {
	a.SetToken("index", "ProviderSsh")
	a.Describe(s, "SSH access to the nodes. What is left out comes from the environment, then from the user's ssh config.")
	a.Describe(&s.Username, "The Linux account. Any but root needs sudo. "+
		"Defaults to `PROXMOX_VE_SSH_USERNAME`, then the user of a `@pam` password login, then the ssh config, then root.")
	a.Describe(&s.Password, "The account's password, also given to sudo. "+
		"Defaults to `PROXMOX_VE_SSH_PASSWORD`, then the password of a `@pam` login of the same user.")
	a.Describe(&s.PrivateKey, "The text of a private key. Defaults to `PROXMOX_VE_SSH_PRIVATE_KEY`, "+
		"else the agent's keys and identity files are used.")
	a.Describe(&s.Passphrase, "Unlocks `privateKey` and identity files. Defaults to `PROXMOX_VE_SSH_PASSPHRASE`.")
	a.Describe(&s.Agent, "Whether to use the SSH agent. Defaults to `PROXMOX_VE_SSH_AGENT`, else true.")
	a.Describe(&s.AgentSocket, "The path of the agent's socket. Defaults to `PROXMOX_VE_SSH_AUTH_SOCK`, then the ssh config, "+
		"then `SSH_AUTH_SOCK`.")
	a.Describe(&s.ConfigFile, "The ssh config to read, or `none`. Defaults to `PROXMOX_VE_SSH_CONFIG_FILE`, "+
		"else `~/.ssh/config` and the system's.")
	a.Describe(&s.KnownHostsFile, "The file of known host keys. Defaults to `PROXMOX_VE_SSH_KNOWN_HOSTS_FILE`, then the ssh config, "+
		"then `~/.ssh/known_hosts`.")
	a.Describe(&s.StrictHostKeys, "Refuse a node whose host key is not known yet, instead of recording it. "+
		"A changed key is always refused. "+
		"Defaults to `PROXMOX_VE_SSH_STRICT_HOST_KEYS`, else false.")
	a.Describe(&s.Port, "The SSH port of the nodes. Defaults to `PROXMOX_VE_SSH_PORT`, then the ssh config, then 22.")
	a.Describe(&s.Nodes, "Addresses by node name, as `host` or `host:port`. By default the cluster is asked for them.")
}

type transportKey struct{}

// WithTransport makes a provider that is configured under ctx send its API requests through transport.
func WithTransport(ctx context.Context, transport http.RoundTripper) context.Context {
	return context.WithValue(ctx, transportKey{}, transport)
}

type environmentKey struct{}

// WithEnvironment makes a provider that is configured under ctx read variables in place of the process's environment.
func WithEnvironment(ctx context.Context, variables map[string]string) context.Context {
	return context.WithValue(ctx, environmentKey{}, variables)
}

// Configure reads the environment and prepares the clients, without connecting.
func (c *Config) Configure(ctx context.Context) error {
	c.transport, _ = ctx.Value(transportKey{}).(http.RoundTripper)
	getenv := os.Getenv
	if variables, given := ctx.Value(environmentKey{}).(map[string]string); given {
		getenv = func(name string) string { return variables[name] }
	}
	opened, err := Open(*c, getenv)
	if err == nil {
		opened.ProviderID, _ = ctx.Value(providerIDKey{}).(string)
	}
	c.cluster, c.missing = opened, nil
	// Checks and diffs work without a cluster, so missing settings fail only the calls that need one.
	if _, incomplete := errors.AsType[missingError](err); incomplete {
		c.missing = err
		return nil
	}
	return err
}
