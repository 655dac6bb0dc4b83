package faultsweep_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func vmOn(node string) props {
	return props{"node": node, "disks": props{"scsi0": disk("local-lvm", "2G")}, "cloudInit": props{"userData": "#cloud-config\n"}}
}

func TestFailoverCarriesARunThroughTheLossOfItsNode(t *testing.T) {
	t.Parallel()
	s := &scenario{
		resourceType: "VirtualMachine", program: vmOn("pve2"), shows: []string{"is running on pve2"},
		updates: []update{{"restart", props{"cpu": props{"cores": 2}}, []string{"cores=2"}}},
		prepare: func(l *lab) { l.stack.Config["failoverEndpoints"] = []any{l.NodeEndpoint("pve3")} },
	}
	before := func(l *lab, r *http.Request) (*http.Response, error) {
		l.SetNodeDown("pve1", true)
		return l.wire.next.RoundTrip(r)
	}
	after := func(l *lab, r *http.Request) (*http.Response, error) {
		defer l.SetNodeDown("pve1", true)
		return once(pvesim.ReplyLost)(l, r)
	}
	for _, o := range s.operations() {
		t.Run(o.name, func(t *testing.T) {
			o.sweep(t, way{name: "before", trouble: before, absorbed: true}, o.rehearse(t, false))
			o.sweep(t, way{name: "after", trouble: after, absorbed: true, withPassword: true}, o.rehearse(t, true))
		})
	}
}

func TestNodeThatIsDownHoldsUpOnlyItsOwnGuests(t *testing.T) {
	t.Parallel()
	for name, silent := range map[string]bool{"refusing": false, "silent": true} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, pvesim.Options{}, func(l *lab) {
				stranded := l.stack.Resource("VirtualMachine", "stranded")
				stranded.Apply(vmOn("pve2"))
				l.SetNodeDown("pve2", true)
				if silent {
					l.Inject(pvesim.Fault{Kind: pvesim.Hang, Path: "/nodes/pve2/*", Count: pvesim.Always})
				}
				healthy, recorded := l.stack.Resource("VirtualMachine", "healthy"), stranded.Outputs
				program := props{"node": "pve3", "clone": props{"name": "ubuntu-template"}}
				grown := props{"memory": 1024}
				l.beside(stranded.TryRefresh, "", func() { healthy.Up(program) })
				l.beside(func() (*providertest.Result, error) { return stranded.TryApply(with(vmOn("pve2"), grown)) }, "pve2", func() {
					healthy.Up(with(program, grown))
					healthy.Refresh()
				})
				l.beside(stranded.TryDestroy, "pve2", func() { healthy.Destroy() })
				assert.Equal(l.t, recorded, stranded.Outputs)
				assert.Len(l.t, l.guests(), 1)
			})
		})
	}
}

// beside runs a verb on a stranded guest and work on a healthy one in the same provider, and times both on the fake clock.
func (l *lab) beside(stranded func() (*providertest.Result, error), failure string, healthy func()) {
	began := time.Now()
	l.stack.Run(func() {
		ended := make(chan error, 1)
		go func() {
			_, err := stranded()
			ended <- err
		}()
		healthy()
		assert.Less(l.t, time.Since(began), time.Second)
		if err := <-ended; failure == "" {
			require.NoError(l.t, err)
		} else {
			require.ErrorContains(l.t, err, failure)
		}
		assert.Less(l.t, time.Since(began), 15*time.Second)
	})
}
