// Package cluster turns the provider's configuration and the environment into clients for one Proxmox VE cluster.
//
// Register [Config] with infer as a pointer, apply [Wrap] to the built provider, and call [From] in resources.
// Commands that run without Pulumi call [Open].
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"strings"
	"sync"

	"github.com/pulumi/pulumi-go-provider/infer"
	"golang.org/x/net/http/httpproxy"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/nodessh"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/textfile"
)

// Cluster holds the clients for one cluster. They connect when they are first used.
type Cluster struct {
	API *pve.Client
	// SSH is never nil: without settings it tries what the ssh command would.
	SSH           *nodessh.Pool
	PreviewChecks bool
	// ProviderID is the random id of the provider resource in the stack's state. It tells apart stacks whose names are the same.
	ProviderID string

	binding *lifecycle.Binding
	hasSSH  bool
	locals  sync.Map
}

// From returns the cluster of the provider that serves ctx.
func From(ctx context.Context) (*Cluster, error) {
	if c, given := ctx.Value(clusterKey{}).(*Cluster); given {
		return c, nil
	}
	config := infer.GetConfig[*Config](ctx)
	if config.cluster == nil {
		return nil, cmp.Or(config.missing, errors.New("the provider has not been configured"))
	}
	return config.cluster, nil
}

type clusterKey struct{}

// With lets a command that runs without Pulumi call the resources.
func With(ctx context.Context, c *Cluster) context.Context {
	return context.WithValue(ctx, clusterKey{}, c)
}

// HasSSH reports that the user has configured SSH, or logs in with the password of a Linux account.
func (c *Cluster) HasSSH() bool { return c.hasSSH }

// Close ends the connections.
func (c *Cluster) Close() {
	c.API.Close()
	c.SSH.Close()
}

// Local returns the cluster's one value of type T, which starts out zero. A package keeps there what its
// resources share, as a package variable would also be shared with other providers in the process.
func Local[T any](c *Cluster) *T {
	stored, _ := c.locals.LoadOrStore(reflect.TypeFor[T](), new(T))
	local, _ := stored.(*T)
	return local
}

type missingError string

func (e missingError) Error() string { return string(e) }

// Open fills the gaps in config from the environment and prepares the clients. It does not connect.
func Open(config Config, getenv func(string) string) (*Cluster, error) {
	config, err := config.WithEnvironment(getenv)
	if err != nil {
		return nil, err
	}
	if err := config.complete(getenv); err != nil {
		return nil, err
	}
	caCert, err := readPEM(config.CACert)
	if err != nil {
		return nil, err
	}
	api, err := pve.New(pve.Options{
		Endpoint: config.Endpoint, FailoverEndpoints: config.FailoverEndpoints,
		APIToken: config.APIToken, Username: config.Username, Password: config.Password, TOTPSecret: config.TOTPSecret, OTP: config.OTP,
		Insecure: isTrue(config.Insecure), CACert: caCert, TLSFingerprint: config.TLSFingerprint,
		Headers: config.Headers, Proxy: proxyFrom(getenv), Transport: config.transport,
	})
	if err != nil {
		return nil, err
	}
	c := &Cluster{API: api, PreviewChecks: !isFalse(config.PreviewChecks), hasSSH: config.SSH != nil || config.linuxUser() != ""}
	accepted, err := lifecycle.ParseClusterChange(config.ClusterChange)
	if err != nil {
		return nil, err
	}
	c.binding = &lifecycle.Binding{API: api, Accepted: accepted, PreviewChecks: c.PreviewChecks}
	options := config.sshOptions()
	if err := options.Validate(); err != nil {
		return nil, err
	}
	api.Redact(options.Password, options.Passphrase, options.PrivateKey)
	options.Discover, options.ClusterID = c.NodeAddresses, api.ClusterID
	options.Warn = func(ctx context.Context, message string) { pve.Report(ctx).Warn(message) }
	c.SSH = nodessh.NewPool(options)
	return c, nil
}

func (c *Config) complete(getenv func(string) string) error {
	var gaps []string
	if strings.TrimSpace(c.Endpoint) == "" {
		gaps = append(gaps, "no endpoint is set: run `pulumi config set proxmox:endpoint pve.example.com`, or set PROXMOX_VE_ENDPOINT")
	}
	if strings.TrimSpace(c.APIToken) == "" && c.Username == "" && c.Password == "" {
		gaps = append(gaps, "no credentials are set: run `pulumi config set --secret proxmox:apiToken` and enter user@realm!name=secret, "+
			"or set PROXMOX_VE_API_TOKEN; username and password (PROXMOX_VE_USERNAME, PROXMOX_VE_PASSWORD) work too")
		if getenv("PROXMOX_VE_AUTH_TICKET") != "" {
			gaps = append(gaps, "PROXMOX_VE_AUTH_TICKET is not supported")
		}
	}
	if len(gaps) == 0 {
		return nil
	}
	return missingError(strings.Join(gaps, "\n"))
}

// linuxUser is the account behind a password login in the pam realm, or "".
func (c *Config) linuxUser() string {
	user, isPAM := strings.CutSuffix(strings.TrimSpace(c.Username), "@pam")
	if !isPAM || c.Password == "" {
		return ""
	}
	return user
}

func (c *Config) sshOptions() nodessh.Options {
	s := cmp.Or(c.SSH, &SSH{})
	options := s.options()
	if user := c.linuxUser(); user != "" && cmp.Or(s.Username, user) == user {
		options.User, options.Password = user, cmp.Or(s.Password, c.Password)
	}
	return options
}

func (s *SSH) options() nodessh.Options {
	return nodessh.Options{
		User: s.Username, Password: s.Password, PrivateKey: s.PrivateKey, Passphrase: s.Passphrase,
		DisableAgent: isFalse(s.Agent), AgentSocket: s.AgentSocket,
		ConfigFile: s.ConfigFile, KnownHostsFile: s.KnownHostsFile, StrictHostKeys: isTrue(s.StrictHostKeys),
		Nodes: s.Nodes, Port: s.Port,
	}
}

func readPEM(textOrPath string) (string, error) {
	textOrPath = strings.TrimSpace(textfile.Decode(textOrPath))
	if textOrPath == "" || strings.Contains(textOrPath, "-----BEGIN") {
		return textOrPath, nil
	}
	content, err := textfile.Read(textOrPath)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return "", fmt.Errorf("caCert is neither PEM text nor the path of a readable file: %w", pathErr.Err)
	}
	if err != nil {
		return "", fmt.Errorf("caCert: %w", err)
	}
	if content == "" {
		return "", errors.New("caCert names an empty file")
	}
	return content, nil
}

func proxyFrom(getenv func(string) string) func(*url.URL) (*url.URL, error) {
	config := httpproxy.Config{
		HTTPSProxy: cmp.Or(getenv("PM_PROXY"), getenv("HTTPS_PROXY"), getenv("https_proxy"), getenv("ALL_PROXY"), getenv("all_proxy")),
		NoProxy:    cmp.Or(getenv("NO_PROXY"), getenv("no_proxy")),
	}
	return config.ProxyFunc()
}

func isTrue(flag *bool) bool  { return flag != nil && *flag }
func isFalse(flag *bool) bool { return flag != nil && !*flag }
