package storage_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func invoke(t *testing.T, l *providertest.Lab, function string, args Props) providertest.Values {
	t.Helper()
	result, err := l.Stack.Invoke(function, args)
	require.NoError(t, err)
	return result
}

func column(result providertest.Values, list, key string) (values []any) {
	for _, row := range result.Get(list).([]any) {
		values = append(values, row.(map[string]any)[key])
	}
	return values
}

func TestVersionIsSplitIntoNumbers(t *testing.T) {
	l := newLab(t, pvesim.Options{Version: pvesim.V8}).WithSSH()
	version := invoke(t, l, "getVersion", nil)
	assert.Equal(t, []any{8, 4}, []any{version.Get("major"), version.Get("minor")})
	assert.Contains(t, version.Text("version"), "8.4")
}

func TestNodesAreListedEvenWhenOneIsDown(t *testing.T) {
	l := newLab(t)
	l.SetNodeDown("pve3", true)
	nodes := invoke(t, l, "getNodes", nil)
	assert.Equal(t, []any{"pve1", "pve2", "pve3"}, column(nodes, "nodes", "name"))
	assert.Equal(t, []any{true, true, false}, column(nodes, "nodes", "online"))
	assert.Equal(t, 256<<10, nodes.Get("nodes[0].memory"))
}

func TestStoragesAreFilteredByNodeAndContent(t *testing.T) {
	l := newLab(t)
	l.Do(t, "PUT", "/storage/local-lvm", pvesim.Params{"nodes": "pve1"})
	all := invoke(t, l, "getStorages", nil)
	assert.Equal(t, []any{"ceph", "local", "local-lvm"}, column(all, "storages", "name"))
	assert.Equal(t, []any{true, false, false}, column(all, "storages", "shared"))

	forDisks := invoke(t, l, "getStorages", Props{"node": "pve2", "contentType": "images"})
	assert.Equal(t, []any{"ceph"}, column(forDisks, "storages", "name"))
	assert.Equal(t, 64<<40, forDisks.Get("storages[0].total"))

	_, err := l.Stack.Invoke("getStorages", Props{"node": "pve9"})
	assert.ErrorContains(t, err, "the cluster has pve1, pve2, pve3")
}

func TestFilesAreListedWithoutTheDisksOfGuests(t *testing.T) {
	l := newLab(t)
	l.Do(t, "PUT", "/storage/local", pvesim.Params{"content": "iso,snippets,images"})
	l.Do(t, "POST", "/nodes/pve1/storage/local/content", pvesim.Params{"vmid": 100, "filename": "vm-100-disk-0.raw", "size": "1G"})
	l.StoreFile(t, "pve1", isoID, []byte("an image"))
	l.StoreFile(t, "pve1", snippetID, []byte(cloudConfig))
	local := Props{"node": "pve1", "storage": "local"}

	assert.Equal(t, []any{isoID, snippetID}, column(invoke(t, l, "getFiles", local), "files", "volumeId"))
	isos := invoke(t, l, "getFiles", with(local, Props{"contentType": "iso"}))
	assert.Equal(t, []any{"tools.iso"}, column(isos, "files", "fileName"))
	assert.Equal(t, 8, isos.Get("files[0].size"))
	assert.Empty(t, invoke(t, l, "getFiles", with(local, Props{"node": "pve2"})).Get("files"))
}
