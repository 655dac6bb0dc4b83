package nodessh

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func route(t *testing.T, o Options, config string) (string, error) {
	o.ConfigFile = filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(o.ConfigFile, []byte(config), 0o600))
	o.Discover = func(context.Context, string) ([]string, error) { return []string{"192.0.2.1"}, nil }
	targets, err := o.targets(t.Context(), "pve1")
	if err != nil {
		return "", err
	}
	text := targets[0].user + "@" + targets[0].address()
	for hop := targets[0].via; hop != nil; hop = hop.via {
		text += " via " + hop.user + "@" + hop.address()
	}
	return text, nil
}

func TestRouteFollowsOptionsThenConfigThenCluster(t *testing.T) {
	t.Parallel()
	at := func(address string) Options { return Options{Nodes: map[string]string{"pve1": address}} }
	const named = "Host pve1\n HostName %h.lab\n Port 2200\n User ops\n"
	for _, c := range []struct {
		options      Options
		config, want string
	}{
		{Options{}, "", "root@192.0.2.1:22"},
		{Options{}, named, "ops@pve1.lab:2200"},
		{Options{User: "root", Port: 23}, named, "root@pve1.lab:23"},
		{at("192.0.2.9:24"), named, "ops@192.0.2.9:24"},
		{at("lab"), "Host lab\n HostName 192.0.2.7", "root@192.0.2.7:22"},
		{at("2001:db8::1"), "", "root@[2001:db8::1]:22"},
		{at(" [2001:db8::1] "), "", "root@[2001:db8::1]:22"},
		{at("[2001:db8::1]:25"), "", "root@[2001:db8::1]:25"},
		{Options{}, "\ufeffhost=192.0.2.?\r\n\tUSER = \"ops\" # note\r\nHost *\r\nUser other", "ops@192.0.2.1:22"},
		{Options{}, "Host * !pve1\n User other", "root@192.0.2.1:22"},
		{Options{}, "Match exec \"false\"\n User other\nMatch host a,192.0.2.*\n Port 26", "root@192.0.2.1:26"},
		{Options{}, "Host 192.0.2.*\n ProxyJump b@inner\nHost inner\n ProxyJump ssh://a@outer:27",
			"root@192.0.2.1:22 via b@inner:22 via a@outer:27"},
		{Options{}, "Host 192.0.2.*\n Port 28\n User other\nHost pve1\n User ops", "ops@192.0.2.1:28"},
		{Options{}, "Host * !192.0.2.* !outer\n ProxyJump a@outer", "root@192.0.2.1:22 via a@outer:22"},
		{Options{}, "Match localnetwork 192.0.2.0/24\n Compression yes", "root@192.0.2.1:22"},
		{Options{}, "Host pve1\n ProxyCommand none\nHost *\n ProxyJump a@outer", "root@192.0.2.1:22"},
	} {
		got, err := route(t, c.options, c.config)
		assert.NoError(t, err, c.config)
		assert.Equal(t, c.want, got, c.config)
	}
}

func TestJumpHostThatJumpsThroughItselfIsAnError(t *testing.T) {
	t.Parallel()
	_, err := route(t, Options{}, "Host *\n ProxyJump bastion")
	assert.ErrorContains(t, err, "circle")
}

func TestMalformedOptionsAreNamed(t *testing.T) {
	t.Parallel()
	for _, address := range []string{"", "ssh://pve1", "root@pve1", "pve1:0", "pve1:ssh", "-oX", "a b", "a:b:c", "$(x)"} {
		assert.ErrorContains(t, Options{Nodes: map[string]string{"pve1": address}}.Validate(), "ssh.nodes.pve1", address)
	}
	assert.ErrorContains(t, Options{Port: 70000}.Validate(), "ssh.port")
	assert.ErrorContains(t, Options{User: "a b"}.Validate(), "ssh.username")
	assert.ErrorContains(t, Options{PrivateKey: "~/.ssh/id_ed25519"}.Validate(), "not a path")
	assert.NoError(t, Options{User: "ops", Port: 2222}.Validate())
}
