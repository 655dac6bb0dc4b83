package storage_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func nodesWith(lab *providertest.Lab, volumeID string) (nodes []string) {
	for _, node := range lab.Nodes() {
		if _, found := lab.StoredFile(node, volumeID); found {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func TestDownloadOnSeveralNodesIsFetchedOnceAndFollowsTheList(t *testing.T) {
	lab := newLab(t)
	web := serve(t, map[string]string{"noble.qcow2": qcow2("noble")})
	const id = "local:import/noble.qcow2"
	on := func(nodes ...any) Props {
		return Props{"nodes": nodes, "storage": "local", "url": web.URL + "noble.qcow2", "fetchLocally": true}
	}
	image := lab.Resource("Download", "image")
	image.Up(on("pve1", "pve2"))
	assert.Equal(t, []string{"pve1", "pve2"}, nodesWith(lab, id))
	assert.Equal(t, 1, web.downloads())
	image.RequireSettled(on("pve2", "pve1"))

	for _, write := range lab.WritesDuring(func() { assert.Equal(t, providertest.Update, image.Up(on("pve1", "pve2", "pve3")).Action) }) {
		assert.Contains(t, write, "/nodes/pve3/")
	}
	image.Up(on("pve2", "pve3"))
	assert.Equal(t, []string{"pve2", "pve3"}, nodesWith(lab, id))
	assert.Equal(t, "pve2", image.Outputs.Text("node"))

	lab.Do(t, "DELETE", "/nodes/pve3/storage/local/content/"+id, nil)
	image.Refresh()
	assert.Equal(t, []string{"nodes"}, image.Up(on("pve2", "pve3")).Changes)
	assert.Equal(t, []string{"pve2", "pve3"}, nodesWith(lab, id))

	one := with(on(), Props{"nodes": nil, "node": "pve3"})
	assert.Equal(t, providertest.Update, image.Up(one).Action)
	assert.Equal(t, []string{"pve3"}, nodesWith(lab, id))
	image.Destroy()
	assert.Empty(t, nodesWith(lab, id))
}

func TestFailedCopyLeavesTheOthersAndNeverTakesAForeignFile(t *testing.T) {
	lab := newLab(t)
	web := serve(t, map[string]string{"debian.iso": "ours"})
	const id = "local:iso/debian.iso"
	program := Props{"nodes": []any{"pve1", "pve2", "pve3"}, "storage": "local", "url": web.URL + "debian.iso"}
	lab.StoreFile(t, "pve1", id, []byte("someone else's"))
	image := lab.Resource("Download", "image")
	for range 2 {
		_, err := image.TryApply(program)
		require.ErrorContains(t, err, "on node pve1 already exists")
		image.Refresh()
	}
	assert.Equal(t, 2, web.downloads())
	image.Destroy()
	assert.Equal(t, []string{"pve1"}, nodesWith(lab, id))
}

func TestFileOnSeveralNodesIsMendedWhereItDiffers(t *testing.T) {
	lab := newLab(t).WithSSH()
	const id = "local:snippets/motd"
	program := Props{"nodes": []any{"pve1", "pve3"}, "storage": "local", "contentType": "snippets", "fileName": "motd", "content": "one"}
	file := lab.Resource("File", "motd")
	file.Up(program)
	program["content"] = "two"
	file.Up(program)
	lab.StoreFile(t, "pve3", id, []byte("owt"))
	file.Refresh()
	file.Up(program)
	for _, node := range []string{"pve1", "pve3"} {
		stored, _ := lab.StoredFile(node, id)
		assert.Equal(t, "two", string(stored.Content), node)
	}
	file.RequireSettled(program)
	file.RequireRefused(with(program, Props{"node": "pve1"}), "either node or nodes")
	file.Destroy()
	assert.Empty(t, nodesWith(lab, id))
}

func TestSharedStorageGetsOneCopy(t *testing.T) {
	lab := newLab(t)
	lab.AddStorage(t, pvesim.Storage{ID: "nas", Type: "nfs", Content: []string{"iso"}})
	web := serve(t, map[string]string{"debian.iso": "debian"})
	program := Props{"nodes": []any{"pve1", "pve2"}, "storage": "nas", "url": web.URL + "debian.iso"}
	image := lab.Resource("Download", "image")
	image.Up(program)
	assert.Empty(t, lab.WritesDuring(func() { image.Up(with(program, Props{"nodes": []any{"pve2", "pve3"}})) }))
	assert.Equal(t, 1, web.downloads())
	assert.Len(t, nodesWith(lab, "nas:iso/debian.iso"), 3)
	image.Destroy()
	assert.Empty(t, nodesWith(lab, "nas:iso/debian.iso"))
}

func TestLostNodeCanBeTakenOutOfTheList(t *testing.T) {
	lab := newLab(t)
	program := Props{"nodes": []any{"pve3", "pve1"}, "storage": "local", "contentType": "iso", "fileName": "a.iso", "content": "a"}
	file := lab.Resource("File", "image")
	file.Up(program)
	lab.SetNodeDown("pve3", true)
	program["nodes"] = []any{"pve1"}
	assert.Contains(t, file.Up(program).Warnings, "on node pve3 is left in place")
	file.Destroy()
	assert.Equal(t, []string{"pve3"}, nodesWith(lab, "local:iso/a.iso"))
}
