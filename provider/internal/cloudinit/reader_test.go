package cloudinit

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/testtool"
)

func run(t *testing.T, program, debianPackage string, args ...string) []byte {
	var stderr bytes.Buffer
	cmd := exec.Command(testtool.Find(t, program, debianPackage), args...)
	cmd.Env, cmd.Stderr = testtool.Env(), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return out
}

func writeISO(t *testing.T, seed Seed) string {
	image, err := seed.ISO()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "seed.iso")
	require.NoError(t, os.WriteFile(path, image, 0o600))
	return path
}

type guestView struct {
	InstanceID, FQDN, User, UserData, VendorData string
	Keys                                         []string
	Config, UserSettings                         map[string]any
	Network                                      json.RawMessage
}

// boot unpacks the image with libarchive, in place of the guest's kernel, and gives it to the real cloud-init.
func boot(t *testing.T, seed Seed) (view guestView) {
	testtool.Find(t, "/usr/lib/python3/dist-packages/cloudinit", "cloud-init")
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(dir+"/seed/nocloud", 0o700))
	run(t, "/usr/bin/bsdtar", "libarchive-tools", "-xf", writeISO(t, seed), "-C", dir+"/seed/nocloud")
	require.NoError(t, json.Unmarshal(run(t, "/usr/bin/python3", "python3", "testdata/read_seed.py", dir), &view))
	return view
}

func TestImageIsFoundByItsLabel(t *testing.T) {
	t.Parallel()
	out := string(run(t, "/sbin/blkid", "util-linux", "--probe", "--output", "export", writeISO(t, Seed{})))
	assert.Contains(t, out, "LABEL=cidata\n")
	assert.Contains(t, out, "TYPE=iso9660\n")
}

func TestCloudInitReadsARenderedSeed(t *testing.T) {
	t.Parallel()
	view := boot(t, example())
	assert.Equal(t, example().ID(), view.InstanceID)
	assert.Equal(t, "web.lab.example", view.FQDN)
	assert.Equal(t, "ops", view.User)
	assert.ElementsMatch(t, []string{keyA, keyB}, view.Keys)
	assert.Equal(t, true, view.Config["package_upgrade"])
	assert.JSONEq(t, `{
		"eth0": {"set-name": "eth0", "match": {"macaddress": "52:54:00:12:34:56"},
			"addresses": ["192.0.2.31/24", "2001:db8::31/64"], "gateway4": "192.0.2.1", "gateway6": "2001:db8::1",
			"nameservers": {"addresses": ["192.0.2.53"], "search": ["lab.example"]}},
		"eth1": {"set-name": "eth1", "match": {"macaddress": "bc:24:11:00:00:01"}, "dhcp4": true}}`, string(view.Network))

	hash := view.Config["password"].(string)
	assert.Equal(t, hash, string(run(t, "/usr/bin/perl", "perl-base", "-e", "print crypt($ARGV[0], $ARGV[1])", example().Password, hash)))
}

func TestCloudInitKeepsTheAccountBesideWindowsUserData(t *testing.T) {
	t.Parallel()
	text := "#cloud-config\npackages: [git]  \nusers:\n  - name: second\n# " + strings.Repeat("ü", 3000)
	seed := example()
	seed.UserData = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	view := boot(t, seed)
	assert.Equal(t, text, view.UserData)
	assert.Equal(t, []any{"git"}, view.Config["packages"])
	assert.Equal(t, "ops", view.User)
	assert.Contains(t, view.Config["password"], "$6$")
	assert.ElementsMatch(t, []string{keyA, keyB}, view.Keys)
	assert.Equal(t, "web.lab.example", view.FQDN)
	assert.NotContains(t, view.Config, "package_upgrade")
	assert.Empty(t, seed.Conflicts())
}

func TestCloudInitGetsGivenTextsExactly(t *testing.T) {
	t.Parallel()
	seed := example()
	seed.UserData, seed.VendorData = "#!/bin/sh\necho hi\n\n", "#cloud-config\ntimezone: UTC"
	seed.NetworkData = "version: 2\nethernets:\n  lan: {dhcp6: true}\n"
	view := boot(t, seed)
	assert.Equal(t, seed.UserData, view.UserData)
	assert.Equal(t, seed.VendorData, view.VendorData)
	assert.JSONEq(t, `{"lan": {"dhcp6": true}}`, string(view.Network))
	assert.ElementsMatch(t, []string{keyA, keyB}, view.Keys)
}

func TestCloudInitReadsAwkwardValuesAsText(t *testing.T) {
	t.Parallel()
	seed := Seed{Hostname: "no", User: "0123", Password: "$y$j9T$salt$hash", SSHKeys: []string{keyA + ": #\"x' ☃"}}
	view := boot(t, seed)
	assert.Equal(t, "no", view.Config["hostname"])
	assert.Equal(t, "0123", view.User)
	assert.Equal(t, seed.Password, view.UserSettings["hashed_passwd"])
	assert.Equal(t, seed.SSHKeys, view.Keys)
	assert.Equal(t, "null", string(view.Network))
}
