package access_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// privilegesOf logs in and returns what is held on /vms.
func privilegesOf(t *testing.T, sim *pvesim.Sim, login pve.Options) (pve.Values, error) {
	login.Endpoint, login.CACert = sim.Endpoint(), sim.CACert()
	api, err := pve.New(login)
	require.NoError(t, err)
	defer api.Close()
	var held map[string]pve.Values
	err = api.Get(t.Context(), "/access/permissions", pve.Params{"path": "/vms"}, &held)
	return held["/vms"], err
}

func TestBootstrappedTokenHoldsExactlyItsRole(t *testing.T) {
	t.Parallel()
	for _, version := range both {
		sim := newSim(t, version)
		stack := providertest.On(t, sim)
		stack.Resource("Role", "role").Up(props{"name": "Deploy", "privileges": []any{"VM.Clone"}})
		stack.Resource("User", "user").Up(props{"name": "deploy@pve"})
		token, inputs := stack.Resource("ApiToken", "token"), props{"user": "deploy@pve", "name": "ci"}
		created := token.Up(inputs)
		stack.Resource("Acl", "user").Up(props{"path": "/", "role": "Deploy", "user": "deploy@pve"})
		grant := stack.Resource("Acl", "token")
		grant.Up(props{"path": "/", "role": "Deploy", "token": token.Outputs.Text("tokenId")})

		value, secret := token.Outputs.Text("value"), token.Outputs.Text("secret")
		held, err := privilegesOf(t, sim, pve.Options{APIToken: value})
		require.NoError(t, err)
		assert.Equal(t, pve.Values{"VM.Clone": "1"}, held)
		assert.Equal(t, providertest.Unknown, created.Preview.Outputs.Get("value"))
		assert.NotContains(t, created.Messages, secret)

		inputs["comment"] = "changed"
		assert.Equal(t, value, token.Up(inputs).Preview.Outputs.Text("value"))
		token.Refresh()
		assert.Equal(t, "deploy@pve!ci="+secret, token.Outputs.Text("value"))
		assert.True(t, token.Outputs.IsSecret("value") && token.Outputs.IsSecret("secret"))

		sim.Do(t, "DELETE", "/access/users/deploy@pve", nil)
		grant.Destroy()
		token.Refresh()
		assert.Empty(t, token.ID)
	}
}

func TestTokenWhoseSecretWasLostIsMadeAgain(t *testing.T) {
	t.Parallel()
	for _, lost := range []int{1, pvesim.Always} {
		sim := newSim(t, pvesim.V9)
		token, inputs := providertest.On(t, sim).Resource("ApiToken", "token"), props{"user": "al@pve", "name": "ci"}
		sim.Inject(pvesim.Fault{Kind: pvesim.ReplyLost, Method: "POST", Count: lost})
		_, err := token.TryApply(inputs)
		require.Equal(t, lost == pvesim.Always, err != nil, err)
		sim.ClearFaults()
		token.Refresh()
		token.Up(inputs)
		_, err = privilegesOf(t, sim, pve.Options{APIToken: token.Outputs.Text("value")})
		require.NoError(t, err)
	}
}

func TestPrivilegeOfTheOtherVersionSaysWhatToUse(t *testing.T) {
	t.Parallel()
	for version, pair := range map[pvesim.Version][2]string{
		pvesim.V9: {"VM.Monitor", "use VM.GuestAgent.Audit"}, pvesim.V8: {"VM.GuestAgent.Audit", "use VM.Monitor"},
	} {
		role := providertest.On(t, newSim(t, version)).Resource("Role", "role")
		inputs := props{"name": "Deploy", "privileges": []any{"VM.Audit", pair[0]}}
		_, err := role.TryPreview(inputs)
		require.ErrorContains(t, err, pair[1])
		_, err = role.TryApply(inputs)
		require.ErrorContains(t, err, pair[1])
		assert.Empty(t, role.ID)
	}
}

func TestPasswordChangesOnlyWithAPasswordLogin(t *testing.T) {
	t.Parallel()
	sim := newSim(t, pvesim.V9)
	sim.AddUser(t, pvesim.User{ID: "admin@pve", Password: "admin-password", Grants: pvesim.Grants{"/": {"Realm.AllocateUser", "User.Modify"}}})
	stack := providertest.On(t, sim)
	user := stack.Resource("User", "user")
	user.Up(props{"name": "bo@pve", "password": "first-password"})
	user.RequireSettled(props{"name": "bo@pve", "password": "first-password"})
	assert.True(t, user.Outputs.IsSecret("password"))
	_, err := privilegesOf(t, sim, pve.Options{Username: "bo@pve", Password: "first-password"})
	require.NoError(t, err)

	changed := props{"name": "bo@pve", "password": "second-password"}
	_, err = user.TryPreview(changed)
	require.ErrorContains(t, err, "an API token cannot change a password")

	delete(stack.Config, "apiToken")
	stack.Config["username"], stack.Config["password"] = "admin@pve", "admin-password"
	result := user.Up(changed)
	assert.NotRegexp(t, "admin-password|second-password", result.Messages)
	_, err = privilegesOf(t, sim, pve.Options{Username: "bo@pve", Password: "second-password"})
	require.NoError(t, err)
}

func TestPoolLeavesUndeclaredMembersAlone(t *testing.T) {
	t.Parallel()
	sim := newSim(t, pvesim.V9)
	pool, inputs := providertest.On(t, sim).Resource("Pool", "dev"), props{"name": "dev", "storages": []any{"ceph"}}
	pool.Up(inputs)
	sim.Do(t, "PUT", "/pools", params{"poolid": "dev", "vms": 9000})
	pool.RequireSettled(inputs)
	pool.Up(props{"name": "dev"})

	_, err := pool.TryDestroy()
	require.ErrorContains(t, err, "contains VM 9000")
	assert.Equal(t, object{"members": "[9000]"}, livePool(t, sim))
	_, err = pool.TryUp(props{"name": "dev", "vmIds": []any{123}})
	require.ErrorContains(t, err, "there is no guest 123")
}

func TestPoolNeedsOnlyPoolAllocate(t *testing.T) {
	t.Parallel()
	sim := newSim(t, pvesim.V8)
	stack := providertest.On(t, sim)
	stack.Config["apiToken"] = sim.NewToken(t, pvesim.Grants{"/pool": {"Pool.Allocate"}})
	parent, child := stack.Resource("Pool", "parent"), stack.Resource("Pool", "child")
	parent.Up(props{"name": "dev"})
	child.Up(props{"name": "dev/web"})
	child.RequireSettled(props{"name": "dev/web"})
	assert.Len(t, sim.List(t, "/pools", nil), 2)
	_, err := stack.Resource("Pool", "again").TryApply(props{"name": "dev"})
	require.ErrorContains(t, err, "already exists")
	child.Destroy()
	parent.Destroy()
	assert.Empty(t, sim.List(t, "/pools", nil))
}

func TestAnotherRoleIsGrantedBeforeTheOldOneGoes(t *testing.T) {
	t.Parallel()
	sim := newSim(t, pvesim.V9)
	grant := providertest.On(t, sim).Resource("Acl", "grant")
	grant.Up(props{"path": "/vms", "role": "PVEAuditor", "user": "al@pve"})
	result := grant.Up(props{"path": "/vms", "role": "PVEVMUser", "user": "al@pve"})
	assert.Equal(t, providertest.Replace, result.Action)
	assert.False(t, result.DeleteFirst)
	assert.Equal(t, "PVEVMUser", listed("/access/acl", nil, object{"ugid": "al@pve"})(t, sim)["roleid"])
	assert.Len(t, sim.List(t, "/access/acl", nil), 2)
}

func TestDestroyingAnImportedRootKeepsItsTokens(t *testing.T) {
	t.Parallel()
	sim := newSim(t, pvesim.V9)
	sim.Do(t, "POST", "/access/users/root@pam/token/backup", nil)
	root := providertest.On(t, sim).Resource("User", "root")
	root.Import("root@pam")
	root.Destroy()
	assert.Len(t, sim.List(t, "/access/users/root@pam/token", nil), 1)
}

func TestBadInputsAreRefusedOffline(t *testing.T) {
	t.Parallel()
	sim := newSim(t, pvesim.V9)
	for _, c := range []struct {
		kind   string
		inputs props
		want   string
	}{
		{"Pool", props{"name": "a b"}, "use letters"},
		{"Pool", props{"name": "a", "vmIds": []any{5}}, "not a VMID"},
		{"Role", props{"name": "pveMine", "privileges": []any{}}, "reserved"},
		{"Role", props{"name": "Mine", "privileges": []any{"VM.Audit Sys.Modify"}}, "one per item"},
		{"User", props{"name": "zoë@pve"}, "only ASCII"},
		{"User", props{"name": "norealm"}, "name@realm"},
		{"User", props{"name": "a@pve", "password": "short"}, "8 to 64"},
		{"User", props{"name": "a@pve", "expiresAt": "tomorrow"}, "RFC 3339"},
		{"ApiToken", props{"user": "a@pve", "name": "1x"}, "use a letter"},
		{"Acl", props{"path": "/bogus", "role": "R", "user": "a@pve"}, "/storage"},
		{"Acl", props{"path": "/", "role": "R"}, "exactly one"},
		{"Acl", props{"path": "/", "role": "R", "user": "root@pam"}, "stores no ACL entry"},
		{"Acl", props{"path": "/", "role": "R", "user": "a@pve,root@pam"}, "name@realm"},
		{"Acl", props{"path": "/", "role": "R", "token": "a@pve!ci=planted"}, "without the secret"},
	} {
		_, err := providertest.On(t, sim).Resource(c.kind, "it").TryPreview(c.inputs)
		require.ErrorContains(t, err, c.want, c.inputs)
		assert.NotContains(t, err.Error(), "planted")
	}
	assert.Empty(t, sim.Requests())
}

func TestTextThatProxmoxDropsIsNoDrift(t *testing.T) {
	t.Parallel()
	sim := newSim(t, pvesim.V9)
	stack := providertest.On(t, sim)
	for typeName, inputs := range map[string]props{
		"Group":    {"name": "zero", "comment": "0"},
		"Pool":     {"name": "zero", "comment": "0"},
		"User":     {"name": "zero@pve", "comment": "0", "lastName": "0"},
		"ApiToken": {"user": "al@pve", "name": "zero", "comment": "0"},
	} {
		resource := stack.Resource(typeName, "zero")
		resource.Up(inputs)
		resource.RequireSettled(inputs)
	}
	sim.Do(t, "PUT", "/access/groups/ops", params{"comment": "0"})
	assert.NotContains(t, sim.Get(t, "/access/groups/ops", nil), "comment")
}
