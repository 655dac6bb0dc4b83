package sdn_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type (
	props  = providertest.Props
	params = pvesim.Params
	lab    = providertest.Lab
)

var with = providertest.With

const root = "/cluster/sdn"

var (
	labZone = props{"name": "lab"}
	labVnet = props{"name": "labnet", "zone": "lab"}
)

func onVersion(t *testing.T, version pvesim.Version, test func(*testing.T, *lab)) {
	t.Parallel()
	providertest.OnFakeClock(t, pvesim.Options{Version: version}, func(l *lab) { test(l.T, l) })
}

func onBothVersions(t *testing.T, test func(*testing.T, *lab)) {
	t.Parallel()
	for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		t.Run(string(version), func(t *testing.T) { onVersion(t, version, test) })
	}
}

func create(l *lab, typeName string, program props) *providertest.Resource {
	l.T.Helper()
	r := l.Resource(typeName, typeName)
	r.Up(program)
	return r
}

// requireAtRest fails if anything is staged or locked.
func requireAtRest(l *lab) {
	l.T.Helper()
	state := l.SDNState()
	require.Equal(l.T, pvesim.SDNState{Applies: state.Applies}, state)
}
