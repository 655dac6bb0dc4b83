package storage_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// Each verb in these tests is served by a provider of its own, so nothing rests on a process's memory.

var contentDirs = []string{"snippets", "template/iso", "template/cache", "import"}

func requireNoRecords(t *testing.T, l *providertest.Lab) {
	t.Helper()
	for _, dir := range contentDirs {
		require.NotContains(t, l.RunOn("pve1", "ls -A /var/lib/vz/"+dir), "pulumi")
	}
}

// eachFile runs a test for every content type, with SSH only for snippets.
func eachFile(t *testing.T, test func(t *testing.T, l *providertest.Lab, inputs Props, id string)) {
	t.Parallel()
	for contentType, name := range map[string]string{"snippets": "a.yaml", "iso": "a.iso", "vztmpl": "a.tar.gz", "import": "a.raw"} {
		t.Run(contentType, func(t *testing.T) {
			l := newLab(t)
			if contentType == "snippets" {
				l.WithSSH()
			}
			test(t, l, with(iso, Props{"contentType": contentType, "fileName": name}), "local:"+contentType+"/"+name)
			assert.Empty(t, l.VolumesOn("pve1", "local"))
			requireNoRecords(t, l)
		})
	}
}

// asReleased makes an entry and the cluster look as release 0.1.0 left them.
func asReleased(l *providertest.Lab, r *providertest.Resource) {
	for _, dir := range contentDirs {
		for _, name := range strings.Fields(l.RunOn("pve1", "ls -A /var/lib/vz/"+dir)) {
			if strings.HasPrefix(name, ".pulumi-") {
				l.RunOn("pve1", "rm /var/lib/vz/"+dir+"/"+name)
			}
		}
	}
	r.Outputs["fingerprint"] = resource.NewProperty("4VLQZ2Y7K3N5XWJH6RTBMCDEFG")
}

func TestOnlyTheLastResourceToLeaveDeletesAFile(t *testing.T) {
	eachFile(t, func(t *testing.T, l *providertest.Lab, inputs Props, id string) {
		for _, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {0, 2, 1}} {
			files := []*providertest.Resource{l.Resource("File", "a"), l.Resource("File", "b"), l.Resource("File", "c")}
			files[0].Apply(inputs)
			files[1].Apply(with(inputs, Props{"overwrite": true}))
			files[2].Import("pve1/" + id)
			for _, i := range order {
				assert.Equal(t, []string{id}, l.VolumesOn("pve1", "local"), order)
				files[i].Destroy()
			}
			require.Empty(t, l.VolumesOn("pve1", "local"), order)
		}
	})
}

func TestSuccessorInheritsAFileOfTheFirstRelease(t *testing.T) {
	eachFile(t, func(t *testing.T, l *providertest.Lab, inputs Props, id string) {
		old, renamed := l.Resource("File", "old"), l.Resource("File", "new")
		old.Apply(inputs)
		asReleased(l, old)
		assert.Empty(t, l.WritesDuring(func() { old.RequireSettled(inputs) }))

		renamed.Apply(inputs)
		assert.Contains(t, old.Destroy().Messages, "another resource manages it")
		renamed.Up(with(inputs, Props{"content": "changed"}))
		assert.Equal(t, "changed", l.FileText(id))
		renamed.Destroy()
	})
}

func TestFileMadeAnewForASuccessorIsNotDeletedByTheOldEntry(t *testing.T) {
	eachFile(t, func(t *testing.T, l *providertest.Lab, inputs Props, id string) {
		for _, name := range []string{"old", "new"} {
			old, successor := l.Resource("File", "old"), l.Resource("File", name)
			old.Apply(inputs)
			l.Do(t, "DELETE", "/nodes/pve1/storage/local/content/"+id, nil)
			successor.Apply(inputs)
			old.Destroy()
			assert.Equal(t, inputs["content"], l.FileText(id))
			successor.Destroy()
		}
	})
}

func TestFileOfARunThatWasNeverRecordedIsOwnedByTheNext(t *testing.T) {
	eachFile(t, func(t *testing.T, l *providertest.Lab, inputs Props, id string) {
		l.Resource("File", "file").Apply(inputs)
		file := l.Resource("File", "file")
		_, err := file.TryApply(with(inputs, Props{"content": "AN IMAGE"}))
		require.ErrorContains(t, err, id)
		file.Apply(inputs)
		assert.Equal(t, true, file.Outputs.Get("owned"))
		file.Destroy()
	})
}

func TestFileThatSomeoneExchangedIsNotDeleted(t *testing.T) {
	eachFile(t, func(t *testing.T, l *providertest.Lab, inputs Props, id string) {
		for _, theirs := range []string{"AN IMAGE", "of another size"} {
			file := l.Resource("File", "file")
			file.Apply(inputs)
			l.StoreFile(t, "pve1", id, []byte(theirs))
			assert.Contains(t, file.Destroy().Warnings, "not what this resource stored")
			assert.Equal(t, theirs, l.FileText(id))
			l.Do(t, "DELETE", "/nodes/pve1/storage/local/content/"+id, nil)
		}
	})
}

func TestFailedReplacementLeavesTheFileToTheOldEntry(t *testing.T) {
	l := newLab(t)
	web := serve(t, map[string]string{"a.iso": "one"})
	image := l.Resource("Download", "image")
	image.Apply(download(web.URL + "a.iso"))
	_, err := l.Resource("Download", "image").TryApply(with(download(web.URL+"absent/a.iso"), Props{"overwrite": true}))
	require.ErrorContains(t, err, "404")
	image.Destroy()
	assert.Empty(t, l.VolumesOn("pve1", "local"))
	requireNoRecords(t, l)
}

func TestDownloadThatAKilledRunLeftGoingIsNotTakenForAnother(t *testing.T) {
	t.Parallel()
	providertest.OnFakeClock(t, pvesim.Options{TaskDurations: map[string]time.Duration{"download": time.Minute}}, func(l *providertest.Lab) {
		const id = "local:iso/a.iso"
		ctx, kill := context.WithCancel(l.T.Context())
		l.Stack.Context = ctx
		time.AfterFunc(30*time.Second, kill)
		_, err := l.Resource("Download", "image").TryApply(with(download("https://images.example.test/v1/a.iso"), Props{"checksum": sum("one")}))
		require.Error(l.T, err)

		l.Stack.Context = l.T.Context()
		image := l.Resource("Download", "image")
		image.Apply(with(download("https://images.example.test/v2/a.iso"), Props{"checksum": sum("two")}))
		l.AwaitTasks()
		stored, _ := l.StoredFile("pve1", id)
		assert.Equal(l.T, sum("two"), stored.SHA256)
		image.Destroy()
		assert.Empty(l.T, l.VolumesOn("pve1", "local"))
	})
}

func TestRenamedContentTypeStaysOnUntilItsSuccessorGoes(t *testing.T) {
	l := newLab(t, stock)
	old, renamed := l.Resource("StorageContent", "old"), l.Resource("StorageContent", "new")
	old.Apply(snippetsOn)
	renamed.Apply(snippetsOn)
	old.Destroy()
	assert.Contains(t, contentTypes(t, l), "snippets")
	renamed.Destroy()
	assert.ElementsMatch(t, stockTypes, contentTypes(t, l))
}

func TestVolumeThatASuccessorImportedIsNotDeleted(t *testing.T) {
	l := newLab(t)
	for _, released := range []bool{false, true} {
		old, renamed := l.Resource("Volume", "old"), l.Resource("Volume", "new")
		old.Apply(dataDisk)
		if released {
			asReleased(l, old)
			delete(old.Outputs, "fingerprint")
		}
		data := l.VolumeData(t, "pve1", old.Outputs.Text("volumeId"))
		renamed.Import(old.ID)
		assert.Contains(t, old.Destroy().Warnings, "left in place")
		l.RequireKept(data)
		renamed.Destroy()
		assert.Empty(t, l.VolumesOn("pve1", "local-lvm"))
		requireNoRecords(t, l)
	}
}

func TestVolumeMadeAnewByAReplacementIsNotDeletedByTheOldEntry(t *testing.T) {
	l := newLab(t)
	disk := l.Resource("Volume", "data")
	disk.Apply(dataDisk)
	l.Do(t, "DELETE", "/nodes/pve1/storage/local-lvm/content/"+disk.Outputs.Text("volumeId"), nil)
	disk.ForceReplace = true
	disk.Up(dataDisk)
	assert.Len(t, l.VolumesOn("pve1", "local-lvm"), 1)
	disk.Destroy()
	assert.Empty(t, l.VolumesOn("pve1", "local-lvm"))
}

func TestVolumeOfARunThatWasNeverRecordedIsNamedWhateverTheInputsAreNow(t *testing.T) {
	l := newLab(t)
	lost := l.Resource("Volume", "data")
	lost.Apply(dataDisk)
	disk := l.Resource("Volume", "data")
	for _, change := range []Props{nil, {"size": "8G"}, {"storage": "ceph"}, {"node": "pve2"}, {"ownerVmId": 9999}} {
		_, err := disk.TryUp(with(dataDisk, change))
		require.ErrorContains(t, err, lost.ID, change)
	}
	assert.Len(t, l.Volumes(), 1)
	assert.Empty(t, l.WritesDuring(func() { disk.Import(lost.ID) }))
	disk.Destroy()
	assert.Empty(t, l.Volumes())
	requireNoRecords(t, l)
}
