package access

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzACLID(f *testing.F) {
	for _, id := range []string{"/vms:deploy@pve:PVEVMAdmin", "//pool/dev/:ops:Role", "/:a@pve!ci:NoAccess", "/vms::", ""} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		if args, err := parseACLID(id); err == nil {
			again, err := parseACLID(args.id())
			require.NoError(t, err)
			require.Equal(t, args, again)
		}
	})
}
