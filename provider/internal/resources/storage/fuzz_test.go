package storage

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzChecksum(f *testing.F) {
	for _, text := range []string{
		strings.Repeat("aB", 16), "sha256:" + strings.Repeat("0f", 32) + "  noble.img", "md5:" + strings.Repeat("0f", 32), "xyz", "",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if sum, err := parseChecksum(text); err == nil {
			again, err := parseChecksum(sum.algorithm + ":" + sum.hex)
			require.NoError(t, err)
			require.Equal(t, sum, again)
		}
	})
}

func FuzzImportID(f *testing.F) {
	for _, id := range []string{"pve1/local:iso/debian.iso", "pve1/local-lvm:vm-9999-disk-0", "local:iso/x.iso", "pve1/local:", ":/"} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		if l, ok := parseID(id); ok {
			require.Equal(t, strings.TrimSpace(id), l.id())
		}
	})
}

func FuzzFileName(f *testing.F) {
	for _, name := range []string{"debian 12.iso", "../../etc/passwd", "$(id).yaml", "ü\n.img", ""} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		require.Regexp(t, `^[\w.-]*\z`, safeFileName(name))
	})
}
