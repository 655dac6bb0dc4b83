package lookup_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

func TestFunctionsListWhatTheClusterHas(t *testing.T) {
	providertest.OnBothVersions(t, pvesim.Options{}, func(t *testing.T, l *providertest.Lab) {
		l.Do(t, "POST", "/pools", pvesim.Params{"poolid": "dev", "comment": "Development"})
		l.Do(t, "POST", "/access/groups", pvesim.Params{"groupid": "ops"})
		l.Do(t, "POST", "/access/users", pvesim.Params{"userid": "ann@pve", "groups": "ops", "enable": 0})
		l.Do(t, "POST", "/access/roles", pvesim.Params{"roleid": "Aa", "privs": "VM.Audit,Sys.Audit"})
		l.Resource("SdnSimpleZone", "zone").Up(props{"name": "lab"})
		l.Resource("SdnVnet", "vnet").Up(props{"name": "live", "zone": "lab"})
		l.Do(t, "POST", "/cluster/sdn/vnets", pvesim.Params{"vnet": "staged", "zone": "lab"})
		l.VM("vm").Up(props{"vmId": 120, "node": "pve2", "pool": "dev", "ha": props{"state": "started"}})
		for function, want := range map[string]props{
			"getPools":  {"pools": []any{props{"name": "dev", "comment": "Development", "vmIds": []any{120}}}},
			"getGroups": {"groups": []any{props{"name": "ops", "comment": "", "users": []any{"ann@pve"}}}},
			"getUsers":  {"users[0]": props{"name": "ann@pve", "enabled": false, "email": "", "comment": "", "groups": []any{"ops"}}},
			"getRoles": {"roles[0]": props{"name": "Aa", "builtIn": false, "privileges": []any{"Sys.Audit", "VM.Audit"}},
				"roles[1].builtIn": true},
			"getVnets":    {"vnets": []any{props{"name": "live", "zone": "lab", "tag": 0, "alias": ""}}},
			"getHaStatus": {"quorate": true, "guests": []any{props{"vmId": 120, "node": "pve2", "state": "started"}}},
		} {
			got, err := l.Stack.Invoke(function, props{})
			require.NoError(t, err, function)
			for path, value := range want {
				assert.Equal(t, value, got.Get(path), function)
			}
		}
	})
}
