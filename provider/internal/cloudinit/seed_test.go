package cloudinit

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	keyA = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIB0VuB93B3Khn8SKLUbO8QENC4SHQG8H9AClLjWMmKv9 ops@laptop"
	keyB = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHsHpfJxHdre/DL7+hMXmdRifiPEJTyDEVB4gxrHj1xO"
)

func example() Seed {
	return Seed{
		InstanceKey: "vm-120", Hostname: "web", User: "ops", Password: "pass: wörd", SSHKeys: []string{keyA, keyB},
		DNSServers: []string{"192.0.2.53"}, SearchDomains: []string{"lab.example"},
		NICs: []NIC{
			{Name: "net0", MAC: "52:54:00:12:34:56", IPv4: "192.0.2.31/24", Gateway4: "192.0.2.1", IPv6: "2001:db8::31/64", Gateway6: "2001:db8::1"},
			{Name: "net1", MAC: "BC:24:11:00:00:01", IPv4: "dhcp"},
			{Name: "net2", MAC: "BC:24:11:00:00:02"},
		},
	}
}

func changed(change func(*Seed)) Seed {
	seed := example()
	change(&seed)
	return seed
}

func TestNormalizeRemovesOnlyWhatWindowsAdds(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"\ufeff#cloud-config\r\na: b\r\n": "#cloud-config\na: b\n",
		"a\r\r\nb":                        "a\nb",
		"  a \t\rb\ufeff\n\n":             "  a \t\rb\ufeff\n\n",
		"\x1f\x8b\r\n":                    "\x1f\x8b\r\n",
	} {
		assert.Equal(t, want, Normalize(text))
	}
}

func TestKeysAreTheSameHoweverTheyArePasted(t *testing.T) {
	t.Parallel()
	for _, entries := range [][]string{
		{" " + keyA + " \r\n", "", "\t" + keyB},
		{"\ufeff# team\n" + keyA + "\r\n\r\n" + keyB + "\n"},
		{strings.ReplaceAll(keyA, " ", " \t "), keyB, keyA},
	} {
		keys, err := NormalizeSSHKeys(entries)
		require.NoError(t, err)
		assert.Equal(t, []string{keyA, keyB}, keys)
	}
	restricted := []string{`command="echo  a,b",no-pty ` + keyA}
	keys, err := NormalizeSSHKeys(restricted)
	require.NoError(t, err)
	assert.Equal(t, restricted, keys)
}

func TestWhatIsNoPublicKeyIsRefusedUnquoted(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]string{
		"-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n": "entry 1 is a private key",
		"PuTTY-User-Key-File-3: ssh-ed25519\nhunter2":    "entry 1 is a private key",
		"~/.ssh/hunter2.pub":                             "entry 1 is not an OpenSSH public key",
		keyA + " " + keyB + " hunter2":                   "entry 1 has several keys on one line",
		strings.ReplaceAll(keyB, " ", "\u00a0"):          "plain spaces",
		keyB[:40] + "\n" + keyB[40:] + " hunter2":        "entry 1 is not an OpenSSH public key",
	} {
		_, err := NormalizeSSHKeys([]string{keyA, entry})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

// If this fails, a provider upgrade would make every guest a new instance, with new SSH host keys.
func TestInstanceIDIsTheSameInEveryRelease(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "bd7affb40f328f3b6ff1531d36f05af6", example().ID())
	assert.Equal(t, "fcfd44413bcbb78a7d326f3f6fab1118", changed(func(s *Seed) { s.UserData = "#cloud-config\n" }).ID())
}

func TestImageIgnoresWhatTheGuestWouldNotNotice(t *testing.T) {
	t.Parallel()
	want, err := example().ISO()
	require.NoError(t, err)
	assert.NotContains(t, string(want), example().Password)
	for i, change := range []func(*Seed){
		func(s *Seed) { s.SSHKeys = []string{keyB + " \n" + keyA} },
		func(s *Seed) { slices.Reverse(s.NICs) },
		func(s *Seed) { s.NICs = s.NICs[:2] },
		func(s *Seed) { s.NICs[1].MAC = strings.ToLower(s.NICs[1].MAC) },
		func(s *Seed) { s.NICs[0].IPv6 = "2001:DB8:0::31/64" },
		func(s *Seed) { s.Upgrade = new(true) },
	} {
		got, err := changed(change).ISO()
		require.NoError(t, err)
		assert.True(t, slices.Equal(want, got), "change %d", i)
	}
}

func TestInstanceIDFollowsWhatTheGuestSees(t *testing.T) {
	t.Parallel()
	seen := []string{example().ID()}
	for i, change := range []func(*Seed){
		func(s *Seed) { s.InstanceKey = "vm-121" },
		func(s *Seed) { s.Hostname = "db" },
		func(s *Seed) { s.User = "root" },
		func(s *Seed) { s.Password = "other" },
		func(s *Seed) { s.SSHKeys = s.SSHKeys[:1] },
		func(s *Seed) { s.DNSServers = nil },
		func(s *Seed) { s.Upgrade = new(false) },
		func(s *Seed) { s.NICs[0].Gateway4 = "192.0.2.2" },
		func(s *Seed) { s.UserData = "#cloud-config\n" },
		func(s *Seed) { s.UserData, s.SSHKeys = "#cloud-config\n", nil },
		func(s *Seed) { s.VendorData = "#cloud-config\n" },
		func(s *Seed) { s.NetworkData = "version: 2\n" },
	} {
		id := changed(change).ID()
		assert.NotContains(t, seen, id, "change %d", i)
		seen = append(seen, id)
	}
}

func TestDNSAloneLeavesTheGuestOnDHCP(t *testing.T) {
	t.Parallel()
	config, err := changed(func(s *Seed) { s.NICs = s.NICs[2:] }).networkConfig()
	require.NoError(t, err)
	assert.Contains(t, config, "dhcp4")
}

func TestMalformedNetworkIsNamed(t *testing.T) {
	t.Parallel()
	for _, change := range []func(*Seed){
		func(s *Seed) { s.NICs[0].MAC = "" },
		func(s *Seed) { s.NICs[0].IPv4 = "192.0.2.31" },
		func(s *Seed) { s.NICs[0].IPv6 = "192.0.2.31/24" },
		func(s *Seed) { s.NICs[0].Gateway4 = "2001:db8::1" },
	} {
		_, err := changed(change).ISO()
		assert.ErrorContains(t, err, "networks.net0")
	}
}

func TestConflictsNameWhatIsIgnored(t *testing.T) {
	t.Parallel()
	const config = "#cloud-config\n"
	for want, seed := range map[string]Seed{
		`user is ignored, because both userData and vendorData`:   {User: "ops", UserData: config, VendorData: config},
		`password is ignored, because userData sets "password"`:   {Password: "a", UserData: config + "password: b"},
		`password is ignored, because userData turns vendor data`: {Password: "a", UserData: config + "vendor_data: {enabled: false}"},
		`add "default" to its "users"`:                            {SSHKeys: []string{keyA}, UserData: config + "users: [{name: b}]"},
		`the DNS settings are not given`:                          {DNSServers: []string{"192.0.2.53"}, NetworkData: "version: 2"},
		`the addresses under networks`:                            {NICs: []NIC{{IPv4: "dhcp"}}, NetworkData: "version: 2"},
	} {
		require.Len(t, seed.Conflicts(), 1, want)
		assert.Contains(t, seed.Conflicts()[0], want)
	}
	assert.Empty(t, changed(func(s *Seed) { s.VendorData = config }).Conflicts())
}
