package pvesim

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/contract"
)

// apiDirVariable names the directory that holds Proxmox's published schemas.
const apiDirVariable = "PROXMOX_API_DIR"

// enforceContract fails the test for each request that breaks the published schema.
func (s *Sim) enforceContract(t testing.TB, dir string) {
	s.setInspector(func(exchange api.Exchange) {
		schema, err := contract.Load(filepath.Join(dir, "schema-"+exchange.Version.String()+".json"))
		if err != nil {
			t.Errorf("%s: %v", apiDirVariable, err)
			return
		}
		if problems := schema.Check(exchange.Method, exchange.Path, exchange.Params, exchange.Complete); len(problems) > 0 {
			t.Errorf("%s %s breaks the published API schema of Proxmox VE %s: %s",
				exchange.Method, exchange.Path, exchange.Version, strings.Join(problems, "; "))
		}
	})
	t.Cleanup(s.AllowInvalidRequests)
}

// AllowInvalidRequests turns off the schema check of Test, for tests that send bad requests on purpose.
func (s *Sim) AllowInvalidRequests() { s.setInspector(nil) }

func (s *Sim) setInspector(inspect func(api.Exchange)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.inspect = inspect
}
