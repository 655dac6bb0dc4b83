package livetest

import (
	"context"
	"net/http"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

// oddText has the separators of Proxmox's config files, and what it might decode.
const oddText = `Zürich: a; b=c, "100%" %20 #1`

// testAccess makes a user who is disabled and has no password, and grants only on an empty pool of its own.
func testAccess(l *liveRun) {
	l.needPrivileges("/access", "Sys.Audit", "Sys.Modify")
	l.needPrivileges("/access/groups", "Group.Allocate", "User.Modify")
	l.needPrivileges("/access/realm/pve", "Realm.AllocateUser")
	l.needPrivileges("/pool/"+l.name("pool"), "Pool.Allocate", "Pool.Audit", "Permissions.Modify")
	l.usedConfig = []collection{users, groups, roles, pools}

	pool := l.create("Pool", "pool", props{"name": l.name("pool")})
	role := l.create("Role", "role", props{"name": l.name("role"), "privileges": []any{"Pool.Audit", "VM.Audit"}})
	group := l.create("Group", "group", props{"name": l.name("group"), "comment": oddText})
	user := l.create("User", "user", props{
		"name": l.name("user@pve"), "enabled": false, "groups": []any{group.ID}, "comment": oddText, "expiresAt": "2099-01-01T00:00:00Z",
	})
	token := l.create("ApiToken", "token", props{"user": user.ID, "name": "live", "comment": oddText, "privilegeSeparation": false})
	acl := l.create("Acl", "acl", props{"path": "/pool/" + pool.ID, "role": role.ID, "token": token.ID, "propagate": false})
	rolePath := pve.Path("access", "roles", role.ID)
	groupPath := pve.Path("access", "groups", group.ID)
	userPath := pve.Path("access", "users", user.ID)
	tokenPath := userPath + "/token/live"
	assert.Subset(l, l.get(groupPath, nil), pve.Values{"comment": oddText, "members": user.ID})
	assert.Subset(l, l.get(userPath, nil), pve.Values{"comment": oddText, "enable": "0", "expire": "4070908800"})
	assert.Subset(l, l.get(tokenPath, nil), pve.Values{"comment": oddText, "privsep": "0"})
	assert.Subset(l, find(l.list("/access/acl"), "ugid", token.ID), pve.Values{"roleid": role.ID, "propagate": "0"})

	role.update("take a privilege away", props{"privileges": []any{"Pool.Audit"}})
	assert.Equal(l, pve.Values{"Pool.Audit": "1"}, l.get(rolePath, nil))
	group.update("drop the group's comment", props{"comment": nil})
	assert.Empty(l, l.get(groupPath, nil)["comment"])
	user.update("drop the user's settings", props{"comment": nil, "expiresAt": nil, "groups": []any{}})
	assert.Subset(l, l.get(userPath, nil), pve.Values{"expire": "0", "groups": ""})
	token.update("drop the token's settings", props{"comment": nil, "privilegeSeparation": nil})
	assert.Equal(l, "1", l.get(tokenPath, nil)["privsep"])
	assert.Empty(l, l.get(tokenPath, nil)["comment"])
	acl.update("drop propagate", props{"propagate": nil})
	assert.Equal(l, "1", find(l.list("/access/acl"), "ugid", token.ID)["propagate"])

	objects := []*managed{acl, token, user, group, role, pool}
	l.requireImportable(objects...)

	l.byHand("delete the token", http.MethodDelete, tokenPath, nil)
	token.requireGone()
	token.apply("make the token again", providertest.Create, token.program)
	for _, path := range []string{userPath, groupPath, rolePath, pve.Path("pools", pool.ID)} {
		l.byHand("delete "+path, http.MethodDelete, path, nil)
	}
	for _, m := range objects {
		m.requireGone()
	}
}

func testPool(l *liveRun) {
	l.needGuests("images")
	l.needPrivileges("/pool/"+l.name("pool"), "Pool.Allocate", "Pool.Audit")
	l.needPrivileges("/storage/"+l.diskStorage, "Datastore.Allocate")
	l.usedConfig = []collection{pools}
	members := func() (ids []string) {
		var pool struct{ Members []pve.Values }
		require.NoError(l, l.API.Get(context.Background(), pve.Path("pools", l.name("pool")), nil, &pool))
		for _, member := range pool.Members {
			ids = append(ids, member["vmid"]+member["storage"])
		}
		// A storage is listed once for each node.
		return slices.Compact(slices.Sorted(slices.Values(ids)))
	}

	listed := l.create("VirtualMachine", "listed", l.vm("listed", nil))
	pool := l.create("Pool", "pool", props{
		"name": l.name("pool"), "comment": oddText, "vmIds": []any{listed.vmID()}, "storages": []any{l.diskStorage},
	})
	joined := l.create("VirtualMachine", "joined", l.vm("joined", props{"pool": pool.ID}))
	assert.Equal(l, []string{listed.ID, joined.ID, l.diskStorage}, members())
	assert.Equal(l, oddText, find(l.list("/pools"), "poolid", pool.ID)["comment"])

	l.byHand("take a guest out", http.MethodPut, "/pools", pve.Params{"poolid": pool.ID, "vms": listed.ID, "delete": true})
	require.NotEmpty(l, pool.Refresh().Changes)
	pool.update("undo the drift, and drop the storage and the comment", props{"storages": nil, "comment": nil})
	assert.Equal(l, []string{listed.ID, joined.ID}, members())
	assert.Empty(l, find(l.list("/pools"), "poolid", pool.ID)["comment"])

	joined.update("leave the pool", props{"pool": nil})
	pool.destroy()
	assert.Nil(l, find(l.list("/pools"), "poolid", l.name("pool")))
	listed.RequireSettled(listed.program)
}
