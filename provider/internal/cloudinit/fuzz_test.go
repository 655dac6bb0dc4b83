package cloudinit

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzSSHKeys(f *testing.F) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq"
	for _, entry := range []string{key, key + " me@example.test\r\n# note\n" + key, `no-pty,from="a b" ` + key, key + " " + key,
		"ssh-rsa AAAA", ""} {
		f.Add(entry)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		keys, err := NormalizeSSHKeys([]string{entry})
		if err != nil {
			return
		}
		require.False(t, strings.ContainsAny(strings.Join(keys, ""), "\r\n"))
		again, err := NormalizeSSHKeys(keys)
		require.NoError(t, err)
		require.Equal(t, keys, again)
	})
}
