package faultsweep_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// A transport runs on the goroutine that makes the request, so this reaches each one that the provider starts for the API.
// A panic that escapes ends the test binary.
func TestPanicFailsOnlyItsOwnResource(t *testing.T) {
	t.Parallel()
	for _, s := range scenarios() {
		if s.usesSockets {
			continue
		}
		operations := s.operations()
		for _, o := range []operation{operations[0], operations[len(operations)-1]} {
			t.Run(s.name+"/"+o.name, func(t *testing.T) {
				for _, at := range o.baseline(t, false).points {
					o.inLab(t, false, func(tr *trial) { tr.panicAt(at) })
				}
			})
		}
	}
}

func (tr *trial) panicAt(at point) {
	tr.begin()
	tr.interceptor.target, tr.interceptor.onTarget = at, func(*http.Request) (*http.Response, error) { panic("planted") }
	tr.Stack.Run(func() {
		if err := tr.run(); err != nil {
			require.ErrorContains(tr.T, err, "planted", "%v", at)
		}
		tr.interceptor.clearTarget()
		tr.Resource("Volume", "other").Apply(props{"node": "pve1", "storage": "local-lvm", "size": "1G"})
	})
}
