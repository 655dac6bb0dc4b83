package guest

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Whoever controls a guest controls what its agent says, and the addresses end up in commands and inventories.
func FuzzAgentReply(f *testing.F) {
	for _, address := range []string{
		`"192.0.2.7"`, `"fe80::1%eth0"`, `"2001:db8::1%$(id)"`, `"::ffff:192.0.2.7"`, `"0.0.0.0"`, `"-oProxyCommand=x"`, `7`, `null`, `{}`,
	} {
		f.Add(`[{"name":"eth0","hardware-address":"bc:24:11:00:00:01","ip-addresses":[{"ip-address":` + address + `}]}]`)
	}
	f.Add(`[{"hwaddr":"BC-24-11-00-00-01","inet":"192.0.2.7/24","inet6":"2001:db8::7/64","statistics":{"rx-bytes":1e40}}]`)
	f.Add(`[null,{"name":"docker0","ip-addresses":null}]`)
	f.Fuzz(func(t *testing.T, reply string) {
		var interfaces []Interface
		if json.Unmarshal([]byte(reply), &interfaces) != nil {
			return
		}
		v4, v6 := addressesOf(interfaces, "BC:24:11:00:00:01")
		for i, text := range append(v4, v6...) {
			address, err := netip.ParseAddr(text)
			require.NoError(t, err)
			require.Equal(t, i < len(v4), address.Is4())
			require.Empty(t, strings.Trim(text, "0123456789abcdef.:"))
			require.False(t, address.IsLinkLocalUnicast() || address.IsUnspecified() || address.IsMulticast())
		}
	})
}

func FuzzMarker(f *testing.F) {
	for _, description := range []string{
		"", "Web server\n", "<!-- note -->", "a\f", "<!-- being created by Pulumi: 0123456789abcdef01234567 -->",
	} {
		f.Add(description)
	}
	f.Fuzz(func(t *testing.T, description string) {
		description, _ = cutMarks(description)
		mark := unrecordedMark{strings.Repeat("a", 24), strings.Repeat("b", 8), strings.Repeat("c", 12), newNonce()}
		g := &Guest{marks: marks{id: newNonce(), unrecorded: mark}}
		marked := g.describe(description)
		require.LessOrEqual(t, len(marked), maxDescriptionBytes)
		text, found := cutMarks(marked)
		require.Equal(t, g.marks, found)
		if len(description) < maxDescriptionBytes/2 {
			require.Equal(t, strings.TrimSpace(description), strings.TrimSpace(text))
		}
	})
}

func FuzzImportID(f *testing.F) {
	for _, id := range []string{"100", "pve1/100", "pve1/qemu/100", " 100 ", "pve1/lxc/100", "99", "1e3", "/", ""} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		if node, vmid, err := new(Kind).parseID(id); err == nil {
			require.NotContains(t, node, "/")
			require.NoError(t, settings.CheckVMID(vmid))
		}
	})
}
