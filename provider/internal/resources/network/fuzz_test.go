package network

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzStagedDiff(f *testing.F) {
	f.Add("--- a\n+++ b\n@@ -8,3 +8,6 @@\n \tbridge-fd 0\n \n+auto vmbr5\n+iface vmbr5 inet manual\n+#Internal\n")
	f.Add("@@ -1 +1 @@\n-\tmtu 1400\n+\taddress 2001:db8::1/64\n\\ No newline at end of file\n")
	f.Add("@@\n+\n-\nx")
	f.Fuzz(func(t *testing.T, diff string) {
		for name, keys := range stagedEdits(diff, interfaces{"vmbr0": config{"type": kindBridge}}) {
			require.Contains(t, diff+" vmbr0 "+elsewhere, name)
			require.NotEmpty(t, keys)
		}
	})
}

func FuzzVlanRanges(f *testing.F) {
	for _, text := range []string{"2-4094", "10 11 12-20 15", "30-20", "0 5000", "-", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		merged := mergedRanges(text)
		require.Equal(t, merged, mergedRanges(merged))
	})
}
