package access_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type (
	props  = providertest.Props
	params = pvesim.Params
	object = map[string]string
)

func listed(path string, query params, identity object) func(*testing.T, *pvesim.Sim) object {
	return func(t *testing.T, sim *pvesim.Sim) object {
		for _, item := range sim.List(t, path, query) {
			rest := maps.Clone(item)
			maps.DeleteFunc(rest, func(key, value string) bool { return identity[key] == value && value != "" })
			if len(rest) == len(item)-len(identity) {
				return rest
			}
		}
		return nil
	}
}

func livePool(t *testing.T, sim *pvesim.Sim) object {
	pool := listed("/pools", nil, object{"poolid": "dev"})(t, sim)
	if pool == nil {
		return nil
	}
	var found struct {
		Members []struct {
			VMID    int
			Storage string
		}
	}
	require.NoError(t, sim.Call("GET", "/pools/dev", nil, &found))
	var members []string
	for _, member := range found.Members {
		if member.Storage == "" {
			member.Storage = fmt.Sprint(member.VMID)
		}
		members = append(members, member.Storage)
	}
	pool["members"] = fmt.Sprint(slices.Compact(members))
	return pool
}

func newSim(t *testing.T, version pvesim.Version) *pvesim.Sim {
	sim := pvesim.Test(t, pvesim.Options{Version: version})
	sim.Do(t, "POST", "/access/groups", params{"groupid": "ops"})
	sim.Do(t, "POST", "/access/users", params{"userid": "al@pve"})
	return sim
}

var both = []pvesim.Version{pvesim.V8, pvesim.V9}
