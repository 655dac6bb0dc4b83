package access_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type (
	props  = providertest.Props
	params = pvesim.Params
	object = map[string]string
)

// kind describes one resource type through its life.
type kind struct {
	id string
	// full declares everything, and bare only what is required. They lead to fullLive and bareLive.
	full, bare         props
	fullLive, bareLive object
	// live returns nil if the entry does not exist.
	live func(*testing.T, *pvesim.Sim) object
	// drift changes one declared input by hand.
	drift   func(*testing.T, *pvesim.Sim)
	drifted string
	remove  func(*testing.T, *pvesim.Sim)
}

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

func byHand(method, path string, p params) func(*testing.T, *pvesim.Sim) {
	return func(t *testing.T, sim *pvesim.Sim) { sim.Do(t, method, path, p) }
}

const awkward = "a: b; c=d&é \"%20\""

var kinds = map[string]kind{
	"Group": {
		id: "dev", full: props{"name": "dev", "comment": awkward}, bare: props{"name": "dev"},
		fullLive: object{"comment": awkward, "users": ""}, bareLive: object{"users": ""},
		live:  listed("/access/groups", nil, object{"groupid": "dev"}),
		drift: byHand("PUT", "/access/groups/dev", params{"comment": "x"}), drifted: "comment",
		remove: byHand("DELETE", "/access/groups/dev", nil),
	},
	"Role": {
		id:   "Deploy",
		full: props{"name": "Deploy", "privileges": []any{"VM.Clone", "VM.Audit"}}, bare: props{"name": "Deploy", "privileges": []any{}},
		fullLive: object{"privs": "VM.Audit,VM.Clone", "special": "0"}, bareLive: object{"privs": "", "special": "0"},
		live:  listed("/access/roles", nil, object{"roleid": "Deploy"}),
		drift: byHand("PUT", "/access/roles/Deploy", params{"privs": "Sys.Modify", "append": true}), drifted: "privileges",
		remove: byHand("DELETE", "/access/roles/Deploy", nil),
	},
	"User": {
		id: "deploy@pve", bare: props{"name": "deploy@pve"},
		full: props{
			"name": "deploy@pve", "groups": []any{"ops"}, "enabled": false, "expiresAt": "2033-05-18T05:33:20+02:00",
			"email": "d@example.test", "firstName": "D", "lastName": "E", "comment": awkward,
		},
		fullLive: object{
			"groups": "ops", "enable": "0", "expire": "2000000000", "email": "d@example.test", "firstname": "D", "lastname": "E",
			"comment": awkward, "tokens": "",
		},
		bareLive: object{"groups": "", "enable": "1", "expire": "0", "tokens": ""},
		live:     listed("/access/users", params{"full": true}, object{"userid": "deploy@pve", "realm-type": "pve"}),
		drift:    byHand("PUT", "/access/users/deploy@pve", params{"groups": ""}), drifted: "groups",
		remove: byHand("DELETE", "/access/users/deploy@pve", nil),
	},
	"ApiToken": {
		id: "al@pve!ci", bare: props{"user": "al@pve", "name": "ci"},
		full:     props{"user": "al@pve", "name": "ci", "privilegeSeparation": false, "expiresAt": "2033-05-18T03:33:20Z", "comment": awkward},
		fullLive: object{"privsep": "0", "expire": "2000000000", "comment": awkward}, bareLive: object{"privsep": "1", "expire": "0"},
		live:  listed("/access/users/al@pve/token", nil, object{"tokenid": "ci"}),
		drift: byHand("PUT", "/access/users/al@pve/token/ci", params{"expire": 0}), drifted: "expiresAt",
		remove: byHand("DELETE", "/access/users/al@pve/token/ci", nil),
	},
	"Acl": {
		id:       "/storage/local:ops:PVEAuditor",
		full:     props{"path": "/storage/local/", "role": "PVEAuditor", "group": "ops", "propagate": false},
		bare:     props{"path": "/storage/local", "role": "PVEAuditor", "group": "ops"},
		fullLive: object{"propagate": "0"}, bareLive: object{"propagate": "1"},
		live:  listed("/access/acl", nil, object{"path": "/storage/local", "type": "group", "ugid": "ops", "roleid": "PVEAuditor"}),
		drift: byHand("PUT", "/access/acl", params{"path": "/storage/local", "roles": "PVEAuditor", "groups": "ops"}), drifted: "propagate",
		remove: byHand("PUT", "/access/acl", params{"path": "/storage/local", "roles": "PVEAuditor", "groups": "ops", "delete": true}),
	},
	"Pool": {
		id: "dev", full: props{"name": "dev", "comment": awkward, "vmIds": []any{9000}, "storages": []any{"ceph"}}, bare: props{"name": "dev"},
		fullLive: object{"comment": awkward, "members": "[9000 ceph]"}, bareLive: object{"members": "[]"},
		live:  livePool,
		drift: byHand("PUT", "/pools", params{"poolid": "dev", "vms": 9000, "delete": true}), drifted: "vmIds",
		remove: func(t *testing.T, sim *pvesim.Sim) {
			sim.Do(t, "PUT", "/pools", params{"poolid": "dev", "vms": 9000, "storage": "ceph", "delete": true})
			sim.Do(t, "DELETE", "/pools", params{"poolid": "dev"})
		},
	},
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

func eachKind(t *testing.T, versions []pvesim.Version, test func(*testing.T, *pvesim.Sim, string, kind)) {
	t.Parallel()
	for name, k := range kinds {
		for _, version := range versions {
			t.Run(name+" on "+string(version), func(t *testing.T) {
				t.Parallel()
				test(t, newSim(t, version), name, k)
			})
		}
	}
}

var (
	both   = []pvesim.Version{pvesim.V8, pvesim.V9}
	latest = []pvesim.Version{pvesim.V9}
)

func TestDroppedInputsReturnToTheirDefaults(t *testing.T) {
	eachKind(t, both, func(t *testing.T, sim *pvesim.Sim, name string, k kind) {
		resource := providertest.On(t, sim).Resource(name, "it")
		resource.Preview(k.full)
		assert.Empty(t, providertest.Writes(sim))
		resource.Up(k.full)
		assert.Equal(t, k.id, resource.ID)
		assert.Equal(t, k.fullLive, k.live(t, sim))
		resource.RequireSettled(k.full)

		assert.Equal(t, providertest.Update, resource.Up(k.bare).Action)
		assert.Equal(t, k.bareLive, k.live(t, sim))
		resource.RequireSettled(k.bare)
		resource.Destroy()
		assert.Nil(t, k.live(t, sim))
	})
}

func TestDriftIsFoundAndRepaired(t *testing.T) {
	eachKind(t, both, func(t *testing.T, sim *pvesim.Sim, name string, k kind) {
		resource := providertest.On(t, sim).Resource(name, "it")
		resource.Apply(k.full)
		k.drift(t, sim)
		resource.Refresh()
		assert.Equal(t, []string{k.drifted}, resource.Apply(k.full).Changes)
		assert.Equal(t, k.fullLive, k.live(t, sim))

		k.remove(t, sim)
		resource.Refresh()
		assert.Empty(t, resource.ID)
		resource.Apply(k.full)
		k.remove(t, sim)
		resource.Destroy()
	})
}

func TestWhatExistsIsImportedAndNeverAdopted(t *testing.T) {
	eachKind(t, both, func(t *testing.T, sim *pvesim.Sim, name string, k kind) {
		stack := providertest.On(t, sim)
		_, err := stack.Resource(name, "early").TryImport(k.id)
		require.Error(t, err)
		stack.Resource(name, "theirs").Apply(k.full)

		ours := stack.Resource(name, "ours")
		assert.Contains(t, ours.Preview(k.bare).Warnings, "already exists")
		_, err = ours.TryApply(k.bare)
		require.ErrorContains(t, err, "pulumi import proxmox:index:"+name)
		assert.Empty(t, ours.ID)

		ours.RequireSettled(ours.Import(k.id))
		assert.Equal(t, providertest.Same, ours.Preview(k.full).Action)
		assert.Equal(t, k.fullLive, k.live(t, sim))
	})
}

func TestRefreshKeepsWhatTheLoginMayNotSee(t *testing.T) {
	eachKind(t, latest, func(t *testing.T, sim *pvesim.Sim, name string, k kind) {
		stack := providertest.On(t, sim)
		resource := stack.Resource(name, "it")
		resource.Apply(k.full)
		stack.Config["apiToken"] = sim.NewToken(t, pvesim.Grants{"/vms": {"VM.Audit"}})
		resource.RequireSettled(k.full)
		assert.Equal(t, k.id, resource.ID)
	})
}

func TestEveryFailedWriteIsRecoveredFrom(t *testing.T) {
	eachKind(t, latest, func(t *testing.T, sim *pvesim.Sim, name string, k kind) {
		resource := providertest.On(t, sim).Resource(name, "it")
		for _, fault := range []pvesim.FaultKind{pvesim.Refused, pvesim.ReplyLost, pvesim.ProxyTimeout, pvesim.LockTimeout, pvesim.Respond} {
			for _, step := range []struct {
				run  func() (*providertest.Result, error)
				want object
			}{
				{func() (*providertest.Result, error) { return resource.TryApply(k.full) }, k.fullLive},
				{func() (*providertest.Result, error) { return resource.TryApply(k.bare) }, k.bareLive},
				{resource.TryDestroy, nil},
			} {
				var faults []*pvesim.Injection
				for _, method := range []string{"POST", "PUT", "DELETE"} {
					faults = append(faults, sim.Inject(pvesim.Fault{Kind: fault, Method: method}))
				}
				_, err := step.run()
				assert.Positive(t, faults[0].Hits()+faults[1].Hits()+faults[2].Hits())
				sim.ClearFaults()
				if fault == pvesim.Respond {
					require.Error(t, err)
					_, err = step.run()
				}
				require.NoError(t, err, fault)
				require.Equal(t, step.want, k.live(t, sim), fault)
			}
		}
	})
}

func TestCreateOfUnknownOutcomeIsTrackedAndFinished(t *testing.T) {
	eachKind(t, latest, func(t *testing.T, sim *pvesim.Sim, name string, k kind) {
		resource := providertest.On(t, sim).Resource(name, "it")
		resource.Apply(k.full)
		write := slices.IndexFunc(sim.Requests(), func(r pvesim.Request) bool { return r.Method != http.MethodGet })
		resource.Destroy()
		for _, fault := range []pvesim.FaultKind{pvesim.ReplyLost, pvesim.Refused} {
			sim.Inject(pvesim.Fault{Kind: fault, Skip: write})
			sim.Inject(pvesim.Fault{Kind: pvesim.Respond, Skip: write + 1, Count: pvesim.Always})
			_, err := resource.TryApply(k.full)
			require.Error(t, err)
			assert.Equal(t, k.id, resource.ID)

			sim.ClearFaults()
			resource.Apply(k.full)
			assert.Equal(t, k.fullLive, k.live(t, sim))
			resource.RequireSettled(k.full)
			resource.Destroy()
		}
	})
}

func TestPreviewNamesTheMissingPrivilege(t *testing.T) {
	needs := object{
		"Group": "Group.Allocate", "Role": "Sys.Modify", "User": "Realm.AllocateUser",
		"ApiToken": "User.Modify", "Acl": "Permissions.Modify", "Pool": "Pool.Allocate",
	}
	eachKind(t, latest, func(t *testing.T, sim *pvesim.Sim, name string, k kind) {
		stack := providertest.On(t, sim)
		stack.Config["apiToken"] = sim.NewToken(t, pvesim.Grants{"/": {"Sys.Audit"}})
		result, err := stack.Resource(name, "it").TryPreview(k.bare)
		assert.Contains(t, fmt.Sprint(err, result.Warnings), needs[name])
	})
}

func TestUnknownInputsPreviewWithoutReplacing(t *testing.T) {
	eachKind(t, latest, func(t *testing.T, sim *pvesim.Sim, name string, k kind) {
		unknown := props{}
		for input := range k.full {
			unknown[input] = providertest.Unknown
		}
		resource := providertest.On(t, sim).Resource(name, "it")
		assert.Equal(t, providertest.Create, resource.Preview(unknown).Action)
		resource.Apply(k.full)
		assert.Equal(t, providertest.Update, resource.Preview(unknown).Action)
	})
}
