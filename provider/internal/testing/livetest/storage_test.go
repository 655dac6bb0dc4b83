package livetest

import (
	"net/http"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

func testStorage(l *liveRun) {
	l.needSetting(l.directory, "DIRECTORY", "a path on the node, below which a directory may be made and left")
	l.needGuests("images")
	l.needPrivileges("/storage", "Datastore.Allocate", "Datastore.AllocateSpace")
	l.needPrivileges("/vms", "VM.Audit")
	l.usedConfig = []collection{storages}

	directory := strings.TrimRight(l.directory, "/") + "/" + l.name("storage")
	storage := l.create("DirectoryStorage", "storage", props{
		"name": l.name("storage"), "path": directory, "nodes": []any{l.node}, "contentTypes": []any{"images"},
	})
	path := storages.at(storage.ID)
	assert.Subset(l, l.get(path, nil), pve.Values{"type": "dir", "path": directory, "content": "images", "nodes": l.node})
	vm := l.create("VirtualMachine", "vm", l.vm("vm", props{"disks": props{"scsi0": props{"storage": storage.ID, "size": "64M"}}}))
	disk := volumeIn(vm.config()["scsi0"])
	require.NotNil(l, l.volume(disk))

	storage.update("add a content type and settings", props{
		"contentTypes": []any{"images", "backup"}, "retention": props{"keepLast": 3}, "bandwidthLimits": props{"restore": 10240},
	})
	assert.Subset(l, l.get(path, nil), pve.Values{"prune-backups": "keep-last=3", "bwlimit": "restore=10240"})
	l.requireImportable(storage)
	storage.update("drop the settings", props{"retention": nil, "bandwidthLimits": nil})
	assert.Empty(l, l.get(path, nil)["prune-backups"])

	storage.requireKept("guests would lose")
	vm.destroyGuest()
	assert.Nil(l, l.volume(disk))

	l.byHand("delete the storage", http.MethodDelete, path, nil)
	storage.requireGone()
	storage.apply("make the storage again", providertest.Create, storage.program)
}
