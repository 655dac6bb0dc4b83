package storagedef_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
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

var scratch = props{"name": "scratch", "path": "/srv/scratch"}

func inLab(t *testing.T, test func(*testing.T, *lab)) {
	t.Parallel()
	providertest.OnFakeClock(t, pvesim.Options{}, func(l *lab) { test(l.T, l) })
}

func vmOn(storage string) props {
	return props{"node": "pve1", "vmId": 200, "disks": props{"scsi0": props{"storage": storage, "size": "2G"}}}
}

func TestSharesPasswordRotatesAndItsOptionsGoInPlace(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		share, program := l.Resource("CifsStorage", "office"), props{
			"name": "office", "server": "files.example.test", "share": "vms", "subdirectory": "/pve", "username": "pve",
			"password": "first-password", "domain": "CORP", "mountOptions": []any{"soft", "echo_interval=5"},
		}
		share.Up(program)
		assert.Subset(t, l.Get(t, "/storage/office", nil), map[string]string{
			"subdir": "/pve", "username": "pve", "domain": "CORP", "options": "soft,echo_interval=5",
		})

		program = with(program, props{"password": "second-password", "mountOptions": nil})
		result := share.Up(program)
		assert.Equal(t, providertest.Update, result.Action)
		assert.Equal(t, "second-password", l.StorageSecrets("office")["password"])
		assert.NotContains(t, l.Get(t, "/storage/office", nil), "options")
		assert.True(t, share.Outputs.IsSecret("password"))
		assert.NotContains(t, result.Messages+result.Preview.Messages, "-password")
		share.RequireSettled(program)

		nfs, program := l.Resource("NfsStorage", "nas"), props{"name": "nas", "server": "nas.example.test", "export": "/vms"}
		nfs.Up(with(program, props{"mountOptions": []any{"vers=4.2", "soft"}}))
		assert.Equal(t, "vers=4.2,soft", l.Get(t, "/storage/nas", nil)["options"])
		assert.Equal(t, providertest.Update, nfs.Up(program).Action)
		assert.NotContains(t, l.Get(t, "/storage/nas", nil), "options")
	})
}

var encrypted = props{
	"name": "pbs", "server": "pbs.example.test", "datastore": "main", "password": "a-password", "generateEncryptionKey": true,
}

func TestGeneratedKeyIsMadeOnceAndErasedOnlyWithConsent(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		plain := l.Resource("PbsStorage", "plain")
		plain.Up(with(encrypted, props{"name": "plain", "generateEncryptionKey": nil}))
		assert.Nil(t, plain.Outputs.Get("generatedEncryptionKey"))
		plain.Destroy()

		pbs := l.Resource("PbsStorage", "pbs")
		pbs.Up(encrypted)
		key := pbs.Outputs.Text("generatedEncryptionKey")
		require.NotEmpty(t, key)
		requireKept := func() {
			t.Helper()
			require.Equal(t, key, l.StorageSecrets("pbs")["encryption-key"])
			require.Equal(t, key, pbs.Outputs.Text("generatedEncryptionKey"))
			require.True(t, pbs.Outputs.IsSecret("generatedEncryptionKey"))
		}
		program := with(encrypted, props{"retention": props{"keepLast": 3}, "password": "rotated"})
		pbs.Up(program)
		pbs.RequireSettled(program)
		requireKept()

		l.Do(t, http.MethodPut, "/storage/pbs", params{"delete": "encryption-key"})
		pbs.Refresh()
		pbs.Up(program)
		requireKept()

		pbs.RequireRefused(with(program, props{"generateEncryptionKey": false}), "allowKeyDeletion")
		pbs.RequireRefused(with(program, props{"datastore": "other"}), "cannot be read without that key")
		_, err := pbs.TryDestroy()
		require.ErrorContains(t, err, "cannot be read without that key")
		requireKept()

		pbs.Up(with(program, props{"allowKeyDeletion": true}))
		pbs.Destroy()
		assert.Empty(t, l.StorageSecrets("pbs"))
	})
}

func TestKeyWhoseReplyWasLostStillReachesTheState(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		lost := l.Inject(pvesim.Fault{Kind: pvesim.ReplyLost, Method: http.MethodPost, Path: "/storage"})
		key := l.Resource("PbsStorage", "pbs").Apply(encrypted).Outputs.Text("generatedEncryptionKey")
		assert.Equal(t, 1, lost.Hits())
		require.NotEmpty(t, key)
		assert.Equal(t, key, l.StorageSecrets("pbs")["encryption-key"])
	})
}

func TestStorageAndADiskOnItDeployInOneRunAndTheDiskKeepsIt(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		storage, vm := l.Resource("DirectoryStorage", "scratch"), l.VM("web")
		l.Stack.Run(func() {
			storage.Preview(scratch)
			assert.Empty(t, vm.Preview(vmOn("scratch")).Warnings)
			vm.RequireRefused(vmOn("scrach"), "scrach")
		})
		l.Stack.Run(func() {
			storage.Apply(scratch)
			vm.Apply(vmOn("scratch"))
		})
		storage.RequireSettled(scratch)
		data := vm.Data("scsi0")

		moved := with(scratch, props{"path": "/srv/other"})
		storage.RequireRefused(moved, "cannot be made in place", "200")
		_, err := storage.TryApply(moved)
		require.ErrorContains(t, err, "200")
		_, err = storage.TryDestroy()
		require.ErrorContains(t, err, "200")
		assert.Contains(t, storage.Preview(with(scratch, props{"nodes": []any{"pve2"}})).Warnings, "cannot start without it")
		assert.Equal(t, data, vm.Data("scsi0"))

		vm.Destroy()
		storage.Destroy()
	})
}

func TestStorageMustBecomeActiveOnEachOfItsNodes(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.SetStorageFailure("pve3", "nas", "mount failed")
		nas, program := l.Resource("NfsStorage", "nas"), props{"name": "nas", "server": "nas.example.test", "export": "/vms"}
		for range 2 {
			_, err := nas.TryApply(program)
			require.ErrorContains(t, err, "inactive on pve3")
			nas.Refresh()
		}
		program["nodes"] = []any{"pve1", "pve2"}
		nas.Up(program)
		nas.RequireSettled(program)
	})
}

func TestLocalIsManagedInPartBesideStorageContentAndNeverRemoved(t *testing.T) {
	t.Parallel()
	providertest.OnFakeClock(t, pvesim.Options{Preset: pvesim.PresetStock}, func(l *lab) {
		content := func() []string { return strings.Split(l.Get(l.T, "/storage/local", nil)["content"], ",") }
		local, program := l.Resource("DirectoryStorage", "local"), props{
			"name": "local", "path": "/var/lib/vz", "contentTypes": []any{"import"}, "retention": props{"keepLast": 2},
		}
		snippets, wanted := l.Resource("StorageContent", "snippets"), props{"storage": "local", "contentType": "snippets"}
		local.Up(program)
		snippets.Up(wanted)
		local.RequireSettled(program)
		snippets.RequireSettled(wanted)
		assert.ElementsMatch(l.T, []string{"backup", "iso", "vztmpl", "import", "snippets"}, content())

		assert.Empty(l.T, l.WritesDuring(func() { local.Destroy() }))
	})
}

func TestLessCommonOptionsAreStored(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		for typeName, c := range map[string]struct {
			program props
			stored  map[string]string
		}{
			"DirectoryStorage": {
				props{
					"path": "/srv/a", "shared": true, "mountPoint": "/srv/a", "createBasePath": false, "createSubdirectories": false,
					"contentDirectories": props{"iso": "media/isos"}, "defaultFormat": "qcow2", "preallocation": "off",
					"bandwidthLimits": props{"move": 100}, "maxProtectedBackups": -1, "retention": props{"keepAll": true}, "enabled": false,
				},
				map[string]string{
					"shared": "1", "is_mountpoint": "/srv/a", "create-base-path": "0", "create-subdirs": "0", "content-dirs": `{"iso":"media/isos"}`,
					"format": "qcow2", "preallocation": "off", "bwlimit": "move=100", "max-protected-backups": "-1", "disable": "1",
				},
			},
			"RbdStorage": {
				props{"monitors": []any{"192.0.2.1", "192.0.2.2"}, "keyring": "[client.pve]\n\tkey = a\n", "username": "pve", "krbd": true},
				map[string]string{"monhost": "192.0.2.1 192.0.2.2", "username": "pve", "krbd": "1"},
			},
			"LvmStorage": {
				props{"volumeGroup": "vg", "wipeRemovedVolumes": true, "snapshotAsVolumeChain": true},
				map[string]string{"saferemove": "1", "snapshot-as-volume-chain": "1"},
			},
			"ZfsStorage":   {props{"pool": "tank", "blockSize": "64K"}, map[string]string{"blocksize": "64k"}},
			"IscsiStorage": {props{"portal": "192.0.2.5", "target": "iqn.a", "useLunsDirectly": false}, map[string]string{"content": "none"}},
		} {
			name := strings.ToLower(typeName)
			storage, program := l.Resource(typeName, name), with(c.program, props{"name": name})
			storage.Up(program)
			assert.Subset(t, l.Get(t, "/storage/"+name, nil), c.stored)
			storage.RequireSettled(program)
		}
	})
}
