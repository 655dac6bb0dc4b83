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
		touches:      guestArea | storageArea,
		resourceType: "VirtualMachine", program: vmOn("pve2"), shows: []string{"is running on pve2"},
		updates: []update{{"restart", props{"cpu": props{"cores": 2}}, []string{"cores=2"}}},
		prepare: func(l *lab) { l.Stack.Config["failoverEndpoints"] = []any{l.NodeEndpoint("pve3")} },
	}
	before := func(l *lab, r *http.Request) (*http.Response, error) {
		l.SetNodeDown("pve1", true)
		return l.interceptor.next.RoundTrip(r)
	}
	after := func(l *lab, r *http.Request) (*http.Response, error) {
		defer l.SetNodeDown("pve1", true)
		return once(pvesim.ReplyLost)(l, r)
	}
	for _, o := range s.operations() {
		t.Run(o.name, func(t *testing.T) {
			o.sweep(t, fault{name: "before", send: before, riddenOut: true}, o.baseline(t, false))
			o.sweep(t, fault{name: "after", send: after, riddenOut: true, withPassword: true}, o.baseline(t, true))
		})
	}
}

func TestNodeThatIsDownHoldsUpOnlyItsOwnGuests(t *testing.T) {
	t.Parallel()
	for name, silent := range map[string]bool{"refusing": false, "silent": true} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, pvesim.Options{}, func(l *lab) {
				offline := l.Resource("VirtualMachine", "offline")
				offline.Apply(vmOn("pve2"))
				l.SetNodeDown("pve2", true)
				if silent {
					l.Inject(pvesim.Fault{Kind: pvesim.Hang, Path: "/nodes/pve2/*", Count: pvesim.Always})
				}
				healthy, recorded := l.Resource("VirtualMachine", "healthy"), offline.Outputs
				program := props{"node": "pve3", "clone": props{"name": "ubuntu-template"}}
				grown := props{"memory": 1024}
				l.runBeside(offline.TryRefresh, "", func() { healthy.Up(program) })
				l.runBeside(func() (*providertest.Result, error) { return offline.TryApply(with(vmOn("pve2"), grown)) }, "pve2", func() {
					healthy.Up(with(program, grown))
					healthy.Refresh()
				})
				l.runBeside(offline.TryDestroy, "pve2", func() { healthy.Destroy() })
				assert.Equal(l.T, recorded, offline.Outputs)
				assert.Len(l.T, l.Guests(), 1)
			})
		})
	}
}

// runBeside runs a verb on a guest whose node is down and work on a healthy one in the same provider, and times both on the fake clock.
func (l *lab) runBeside(offline func() (*providertest.Result, error), failure string, healthy func()) {
	began := time.Now()
	l.Stack.Run(func() {
		ended := make(chan error, 1)
		go func() {
			_, err := offline()
			ended <- err
		}()
		healthy()
		assert.Less(l.T, time.Since(began), time.Second)
		err := <-ended
		if failure == "" {
			require.NoError(l.T, err)
		} else {
			require.ErrorContains(l.T, err, failure)
		}
		assert.Less(l.T, time.Since(began), 15*time.Second)
	})
}
