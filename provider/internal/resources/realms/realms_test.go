package realms_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

func TestNewUsernameClaimSaysWhatItMeansForUsers(t *testing.T) {
	l := providertest.NewLab(t, pvesim.Options{})
	realm := l.Resource("OpenIdRealm", "sso")
	program := props{"name": "sso", "issuerUrl": "https://login.example.com", "clientId": "pve", "usernameClaim": "upn",
		"clientSecret": "first"}
	assert.True(t, realm.Up(program).Outputs.IsSecret("clientSecret"))
	imported := l.NewStack("other").Resource("OpenIdRealm", "sso")
	imported.Import("sso")
	assert.True(t, imported.Inputs.IsSecret("clientSecret") && imported.Outputs.IsSecret("clientSecret"))

	result := realm.Up(providertest.With(program, props{"usernameClaim": "email"}))
	assert.True(t, result.Action == providertest.Replace && result.DeleteFirst)
	assert.Contains(t, result.Preview.Warnings, "as users who have no permissions yet")
}

func TestSyncEndsBeforeTheRealmIsDoneAndRunsOnce(t *testing.T) {
	providertest.OnFakeClock(t, pvesim.Options{TaskDuration: time.Minute}, func(l *providertest.Lab) {
		t := l.T
		l.SetDirectory("right", []string{"carol"}, map[string][]string{"ops": {"carol"}})
		realm := l.Resource("LdapRealm", "corp")
		program := props{
			"name": "corp.example", "server": "ldap.example.com", "baseDn": "dc=corp", "usernameAttribute": "uid",
			"bindDn": "cn=pve", "bindPassword": "wrong", "sync": true,
		}
		_, err := realm.TryUp(program)
		require.ErrorContains(t, err, "Invalid credentials")
		program["bindPassword"] = "right"
		realm.Up(program)
		l.Resource("Acl", "ops").Up(props{"path": "/vms", "role": "PVEVMUser", "group": "ops-corp.example"})
		assert.Contains(t, l.Get(t, "/access/users/carol@corp.example", nil)["groups"], "ops-corp.example")

		l.ClearRequests()
		realm.RequireSettled(program)
		realm.Up(providertest.With(program, props{"comment": "Staff"}))
		assert.Equal(t, []string{"PUT /access/domains/corp.example"}, l.Writes())
		for _, request := range l.Requests() {
			assert.False(t, request.Params.Has("password"))
		}

		l.SetDirectory("right", []string{"carol", "dave"}, nil)
		realm.Up(providertest.With(program, props{"userFilter": "(active=yes)"}))
		assert.Equal(t, "1", l.Get(t, "/access/users/dave@corp.example", nil)["enable"])
	})
}
