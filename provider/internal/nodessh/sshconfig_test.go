package nodessh

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/testtool"
)

// requireSameAsSSH compares our reading of a config with that of ssh -G, which connects to nothing.
func requireSameAsSSH(t *testing.T, node, config string) {
	t.Helper()
	config += "\nMatch all\n UserKnownHostsFile /default\n"
	o := Options{ConfigFile: filepath.Join(t.TempDir(), "config")}
	require.NoError(t, os.WriteFile(o.ConfigFile, []byte(config), 0o600))
	targets, err := o.targets(t.Context(), node)
	require.NoError(t, err, config)
	ours := targets[0]

	args := []string{"-G", "-F", o.ConfigFile, node}
	if !ours.config.has("user") {
		args = append([]string{"-l", "root"}, args...)
	}
	command := exec.CommandContext(t.Context(), testtool.Find(t, "/usr/bin/ssh", "openssh-client"), args...)
	output, err := command.Output()
	require.NoError(t, err, config)
	theirs := map[string]string{}
	for line := range strings.Lines(string(output)) {
		keyword, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		theirs[keyword] = value
	}
	files, _ := new(hostTrust).files(ours)
	for keyword, value := range map[string]string{
		"hostname": ours.host, "port": strconv.Itoa(ours.port), "user": ours.user, "hostkeyalias": ours.keyAlias(),
		"proxyjump": ours.config.proxy("proxyjump"), "proxycommand": ours.config.proxy("proxycommand"),
		"userknownhostsfile": files[0], "revokedhostkeys": ours.config.first("revokedhostkeys"),
	} {
		require.Equal(t, theirs[keyword], value, "%s of %s under:\n%s", keyword, node, config)
	}
}

func TestConfigIsReadAsSSHReadsIt(t *testing.T) {
	t.Parallel()
	for _, config := range []string{
		"UserKnownHostsFile /%k/%L/%l/%i/%C/%h/%n/%p/%r/%u/%%h/${PATH}",
		"HostKeyAlias Lab\nHostName %h.Example.TEST\nUserKnownHostsFile /%k/%h/%C",
		"Match final\n Port 1\n HostName late\nHost *\n Port 2",
		"Host pve1\n HostName real\nHost real\n Port 3\nMatch final",
		"Host pve1\n HostName real\nHost real\n Port 3",
		"CanonicalizeHostname yes\nMatch canonical\n Port 4",
		"Match user root\n Port 5",
		"User ops\nMatch user root\n Port 5\nMatch user=ops\n Port 6",
		"Match exec \"test %n = pve1 -a %r = root\"\n Port 7",
		"Host PVE1\n Port 8\nMatch host PVE1\n User ops",
	} {
		requireSameAsSSH(t, "pve1", config)
		requireSameAsSSH(t, "PVE1", config)
	}
}

func TestRandomConfigsAreReadAsSSHReadsThem(t *testing.T) {
	t.Parallel()
	// No block applies to the jump host, which could otherwise jump through itself.
	blocks := []string{
		"Host pve1", "Host pve? other", "Host * !pve1 !jump", "Host * !10.* !jump", "Host real", "Match host real", "Match host pve*,!real",
		"Match originalhost pve1", "Match !host real,jump", "Match final host real,pve1", "Match user ops host *,!jump",
		"Match user root host *,!jump", "Match localuser * !exec false originalhost pve1", "Match exec false", "Match !final host pve1",
	}
	settings := []string{
		"HostName real", "Port %d", "Port %d", "User ops", "ProxyJump jump", "ProxyJump none", "ProxyCommand tunnel %d",
		"HostKeyAlias a%d", "UserKnownHostsFile /%d/%%k/%%h", "RevokedHostKeys /%d",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 80 {
		var config strings.Builder
		for i := range 6 {
			fmt.Fprintln(&config, blocks[random.IntN(len(blocks))])
			for range 2 {
				setting := settings[random.IntN(len(settings))]
				fmt.Fprintln(&config, strings.NewReplacer("%d", strconv.Itoa(i+1), "%%", "%").Replace(setting))
			}
		}
		requireSameAsSSH(t, "pve1", config.String())
	}
}

func TestWhatCannotBeFollowedIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{
		"Match localnetwork 192.0.2.0/24\n ProxyJump jump":        "Match localnetwork",
		"Host pve1\n KnownHostsCommand /bin/keys":                 "KnownHostsCommand",
		"Host pve1\n UserKnownHostsFile /%z":                      "the token %z",
		"Host pve1\n UserKnownHostsFile /${NO_SUCH_VARIABLE}":     "NO_SUCH_VARIABLE",
		"CanonicalizeHostname yes\nCanonicalDomains example.test": "CanonicalDomains",
		"Host 192.0.2.1\n BindInterface eth1":                     "BindInterface",
	} {
		_, err := route(t, Options{}, config)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "config line 2")
	}
}
