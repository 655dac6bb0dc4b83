package storage_test

import (
	"context"
	"io/fs"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const (
	cloudConfig = "#cloud-config\npackages: [htop]\n"
	snippetID   = "local:snippets/web.yaml"
	isoID       = "local:iso/tools.iso"
)

var (
	snippet = Props{"node": "pve1", "storage": "local", "contentType": "snippets", "fileName": "web.yaml", "content": cloudConfig}
	iso     = Props{"node": "pve1", "storage": "local", "contentType": "iso", "fileName": "tools.iso", "content": "an image"}
)

func TestSnippetLivesAndGoesWithTheQuickStartRole(t *testing.T) {
	l := newLab(t).WithSSH()
	l.Stack.Config["apiToken"] = l.NewToken(t, pvesim.Grants{"/": strings.Fields(`VM.Allocate VM.Audit VM.Clone VM.Config.Disk VM.Config.CPU
		VM.Config.Memory VM.Config.Network VM.Config.Options VM.Config.Cloudinit VM.Config.CDROM VM.Config.HWType
		VM.PowerMgmt VM.Console VM.Migrate
		VM.GuestAgent.Audit Datastore.Allocate Datastore.AllocateSpace Datastore.Audit Pool.Allocate Sys.Audit Sys.Modify SDN.Use`)})
	file := l.Resource("File", "user-data")

	created := file.Up(snippet)
	assert.Equal(t, snippetID, created.Preview.Outputs.Get("volumeId"))
	assert.Empty(t, created.Preview.Warnings+created.Warnings)
	assert.Equal(t, cloudConfig, l.FileText(snippetID))
	assert.Equal(t, sum(cloudConfig), file.Outputs.Get("sha256"))
	file.RequireSettled(snippet)

	changed := file.Up(with(snippet, Props{"content": "#cloud-config\n"}))
	assert.Equal(t, providertest.Update, changed.Action)
	assert.Equal(t, snippetID, changed.Preview.Outputs.Get("volumeId"))
	assert.Equal(t, "#cloud-config\n", l.FileText(snippetID))

	file.Destroy()
	assert.Empty(t, l.VolumesOn("pve1", "local"))
}

func TestSnippetSavedOnWindowsIsAWorkingCloudConfig(t *testing.T) {
	l := newLab(t).WithSSH()
	windows := "\ufeff" + strings.ReplaceAll(cloudConfig, "\n", "\r\n")
	for _, inputs := range []Props{
		with(snippet, Props{"content": windows}), with(snippet, Props{"content": nil, "source": fileAsset(t, windows)}),
	} {
		file := l.Resource("File", "user-data")
		file.Up(inputs)
		assert.Equal(t, cloudConfig, l.FileText(snippetID))
		file.RequireSettled(inputs)
		file.Destroy()
	}
}

func TestCheckingASnippetOutWithOtherLineEndsIsNoChange(t *testing.T) {
	l := newLab(t).WithSSH()
	file := l.Resource("File", "user-data")
	file.Up(snippet)
	assert.Equal(t, providertest.Same, file.Preview(with(snippet, Props{"content": strings.ReplaceAll(cloudConfig, "\n", "\r\n")})).Action)
}

func TestScriptsAreExecutableAndSecretsAreForRootAlone(t *testing.T) {
	l := newLab(t).WithSSH()
	l.Resource("File", "hook").Up(with(snippet, Props{"fileName": "hook.sh", "content": "#!/bin/sh\n"}))
	secret := l.Resource("File", "secret")
	secret.Up(with(snippet, Props{"content": providertest.Secret(cloudConfig)}))

	for id, mode := range map[string]fs.FileMode{"local:snippets/hook.sh": 0o755, snippetID: 0o600} {
		file, _ := l.StoredFile("pve1", id)
		assert.Equal(t, mode, file.Mode, id)
	}
	secret.Refresh()
	assert.True(t, secret.Outputs.IsSecret("content"))
	assert.True(t, secret.Outputs.IsSecret("sha256"))
}

func TestFileChangedByHandIsDriftAndIsRestored(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		inputs          Props
		id, edit, input string
	}{
		"snippet of the same size": {snippet, snippetID, strings.Replace(cloudConfig, "htop", "btop", 1), "content"},
		"line ends":                {snippet, snippetID, strings.ReplaceAll(cloudConfig, "\n", "\r\n"), "content"},
		"snippet from an asset":    {with(snippet, Props{"content": nil, "source": fileAsset(t, cloudConfig)}), snippetID, "other", "source"},
		"image":                    {with(iso, Props{"content": nil, "source": fileAsset(t, cloudConfig)}), isoID, "other", "source"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t).WithSSH()
			file := l.Resource("File", "file")
			file.Up(c.inputs)
			l.StoreFile(t, "pve1", c.id, []byte(c.edit))

			assert.Equal(t, providertest.Update, file.Refresh().Action)
			assert.Equal(t, []string{c.input}, file.Up(c.inputs).Changes)
			assert.Equal(t, cloudConfig, l.FileText(c.id))
			file.RequireSettled(c.inputs)
		})
	}
}

func TestFileDeletedByHandIsDroppedByRefreshAndIgnoredByDestroy(t *testing.T) {
	l := newLab(t).WithSSH()
	file := l.Resource("File", "file")
	file.Up(iso)
	l.Do(t, "DELETE", "/nodes/pve1/storage/local/content/"+isoID, nil)
	assert.Equal(t, providertest.Delete, file.Refresh().Action)

	file.Up(iso)
	l.Do(t, "DELETE", "/nodes/pve1/storage/local/content/"+isoID, nil)
	file.Destroy()
}

func TestFileThatCannotBeSeenIsNotTakenAsDeleted(t *testing.T) {
	l := newLab(t).WithSSH()
	remote, hidden := l.Resource("File", "remote"), l.Resource("File", "hidden")
	remote.Up(with(iso, Props{"node": "pve3"}))
	hidden.Up(snippet)

	l.SetNodeDown("pve3", true)
	assert.Contains(t, remote.Refresh().Warnings, "keeps its state")
	assert.NotEmpty(t, remote.ID)

	l.Do(t, "PUT", "/storage/local", pvesim.Params{"content": "iso"})
	hidden.RequireSettled(snippet)

	l.Stack.Config["apiToken"] = l.NewToken(t, pvesim.Grants{"/": {"Datastore.Audit"}})
	_, err := hidden.TryRefresh()
	require.ErrorContains(t, err, "Datastore.Allocate on /storage/local")
	assert.NotEmpty(t, hidden.ID)
}

func TestImagesGoThroughTheAPIAndFollowTheirHash(t *testing.T) {
	l := newLab(t)
	for contentType, name := range map[string]string{"iso": "a.iso", "vztmpl": "a.tar.zst", "import": "a.qcow2"} {
		inputs := Props{"node": "pve2", "storage": "local", "contentType": contentType, "fileName": name, "source": fileAsset(t, qcow2("one"))}
		file := l.Resource("File", name)
		file.Up(inputs)
		file.RequireSettled(with(inputs, Props{"source": fileAsset(t, qcow2("one"))}))

		assert.Equal(t, providertest.Update, file.Up(with(inputs, Props{"source": fileAsset(t, qcow2("two"))})).Action)
		live, _ := l.StoredFile("pve2", file.Outputs.Text("volumeId"))
		assert.Equal(t, qcow2("two"), string(live.Content))
		file.Destroy()
	}
	assert.Empty(t, l.VolumesOn("pve2", "local"))
}

func TestTextAndRemoteAssetsAreStored(t *testing.T) {
	l := newLab(t).WithSSH()
	text, err := resource.NewTextAsset(cloudConfig)
	require.NoError(t, err)
	remote, err := resource.NewURIAsset(serve(t, map[string]string{"a": "from the web"}).URL + "a")
	require.NoError(t, err)
	l.Resource("File", "text").Up(with(snippet, Props{"content": nil, "source": text}))
	l.Resource("File", "remote").Up(with(iso, Props{"content": nil, "source": remote}))
	assert.Equal(t, cloudConfig, l.FileText(snippetID))
	assert.Equal(t, "from the web", l.FileText(isoID))
}

func eachKind(t *testing.T, test func(t *testing.T, l *providertest.Lab, inputs Props, id string)) {
	t.Parallel()
	for id, inputs := range map[string]Props{snippetID: snippet, isoID: iso} {
		t.Run(inputs["contentType"].(string), func(t *testing.T) {
			l := newLab(t).WithSSH()
			test(t, l, inputs, id)
		})
	}
}

func TestSomeoneElsesFileIsOverwrittenOnlyWhenAsked(t *testing.T) {
	eachKind(t, func(t *testing.T, l *providertest.Lab, inputs Props, id string) {
		theirs := strings.ToUpper(inputs["content"].(string))
		l.StoreFile(t, "pve1", id, []byte(theirs))
		file := l.Resource("File", "file")

		result, err := file.TryUp(inputs)
		require.ErrorContains(t, err, "set overwrite to true")
		assert.Contains(t, result.Preview.Warnings, "already exists")
		assert.Empty(t, file.ID)
		assert.Equal(t, theirs, l.FileText(id))

		file.Up(with(inputs, Props{"overwrite": true}))
		assert.Equal(t, inputs["content"], l.FileText(id))
		file.Destroy()
		assert.Empty(t, l.VolumesOn("pve1", "local"))
	})
}

func TestAdoptedFileIsNeitherChangedNorDeleted(t *testing.T) {
	eachKind(t, func(t *testing.T, l *providertest.Lab, inputs Props, id string) {
		l.StoreFile(t, "pve1", id, []byte(inputs["content"].(string)))
		file := l.Resource("File", "file")
		file.Up(inputs)
		assert.Equal(t, false, file.Outputs.Get("owned"))

		changed := with(inputs, Props{"content": "mine"})
		_, err := file.TryPreview(changed)
		require.ErrorContains(t, err, "set overwrite to true")
		_, err = file.TryApply(changed)
		require.ErrorContains(t, err, "set overwrite to true")
		file.Destroy()
		assert.Equal(t, inputs["content"], l.FileText(id))
	})
}

func TestForcedReplacementKeepsTheFileUntilDestroy(t *testing.T) {
	eachKind(t, func(t *testing.T, l *providertest.Lab, inputs Props, id string) {
		file := l.Resource("File", "file")
		file.Up(inputs)
		file.ForceReplace = true
		file.Up(inputs)
		file.Up(inputs)
		assert.Equal(t, inputs["content"], l.FileText(id))

		file.ForceReplace = false
		file.RequireSettled(inputs)
		file.Destroy()
		assert.Empty(t, l.VolumesOn("pve1", "local"))
		assert.NotContains(t, l.RunOn("pve1", "ls -A /var/lib/vz/snippets /var/lib/vz/template/iso"), "pulumi")
	})
}

func TestAnotherNameOrNodeReplacesTheFile(t *testing.T) {
	l := newLab(t).WithSSH()
	file := l.Resource("File", "file")
	file.Up(iso)
	moved := file.Up(with(iso, Props{"fileName": "other.iso"}))
	assert.Equal(t, providertest.Replace, moved.Action)
	assert.False(t, moved.DeleteFirst)
	assert.Equal(t, []string{"local:iso/other.iso"}, l.VolumesOn("pve1", "local"))

	file.Up(with(iso, Props{"fileName": "other.iso", "node": "pve2"}))
	assert.Empty(t, l.VolumesOn("pve1", "local"))
	assert.Equal(t, []string{"local:iso/other.iso"}, l.VolumesOn("pve2", "local"))
}

func TestOnSharedStorageAnotherNodeMovesNothing(t *testing.T) {
	l := newLab(t).WithSSH()
	l.Do(t, "POST", "/storage", pvesim.Params{
		"storage": "nas", "type": "nfs", "server": "127.0.0.9", "export": "/x", "content": "snippets", "content-dirs": "snippets=ci",
	})
	require.JSONEq(t, `{"snippets": "ci"}`, l.Get(t, "/storage/nas", nil)["content-dirs"])
	file, inputs := l.Resource("File", "file"), with(snippet, Props{"storage": "nas"})
	file.Up(inputs)
	assert.Equal(t, cloudConfig, l.RunOn("pve1", "cat /mnt/pve/nas/ci/web.yaml"))

	assert.Equal(t, providertest.Update, file.Up(with(inputs, Props{"node": "pve2"})).Action)
	assert.Equal(t, cloudConfig, l.FileText("nas:snippets/web.yaml"))
	file.Destroy()
	assert.Empty(t, l.VolumesOn("pve1", "nas"))
}

func TestImportedFilesPreviewClean(t *testing.T) {
	l := newLab(t).WithSSH()
	l.StoreFile(t, "pve1", snippetID, []byte(cloudConfig))
	l.StoreFile(t, "pve1", isoID, []byte("an image"))

	text, image := l.Resource("File", "text"), l.Resource("File", "image")
	assert.Equal(t, snippet, text.Import("pve1/"+snippetID))
	text.RequireSettled(snippet)
	image.RequireSettled(image.Import("pve1/" + isoID))
	image.Up(iso)
	assert.NotContains(t, l.Writes(), "POST /nodes/pve1/storage/local/upload")

	_, err := text.TryImport("web.yaml")
	require.ErrorContains(t, err, "node/storage:type/name")
	_, err = text.TryImport("pve1/local:iso/absent.iso")
	require.ErrorContains(t, err, "does not exist")
}

func TestBadFilesFailInPreview(t *testing.T) {
	l := newLab(t).WithSSH()
	for want, change := range map[string]Props{
		"give no directory":        {"fileName": "../../etc/cron.d/x.iso"},
		`for example "a_b_.iso"`:   {"fileName": "a b;.iso"},
		"ends in .iso, .img":       {"fileName": "tools.zip"},
		"not both":                 {"source": fileAsset(t, "x")},
		"needs content or source":  {"content": nil},
		"expected an asset":        {"content": nil, "source": "./tools.iso"},
		"source: expected":         {"content": nil, "source": []any{}},
		"the cluster has pve1":     {"node": "pve9"},
		"is not a storage id":      {"storage": "local/../x"},
		"cannot hold files":        {"storage": "local-lvm"},
		"use one of iso, vztmpl, ": {"contentType": "snippet"},
	} {
		_, err := l.Resource("File", "file").TryPreview(with(iso, change))
		assert.ErrorContains(t, err, want)
	}
}

func TestImageInAnotherFormatIsNotStoredAsRaw(t *testing.T) {
	l := newLab(t).WithSSH()
	_, err := l.Resource("File", "disk").TryUp(with(iso, Props{
		"contentType": "import", "fileName": "a.raw", "content": nil, "source": fileAsset(t, qcow2("")),
	}))
	require.ErrorContains(t, err, "it is a qcow2 image")
	assert.Empty(t, l.VolumesOn("pve1", "local"))
}

func TestUnknownInputsHideOnlyWhatDependsOnThem(t *testing.T) {
	l := newLab(t).WithSSH()
	file := l.Resource("File", "file")
	assert.Equal(t, snippetID, file.Preview(with(snippet, Props{
		"content": providertest.Unknown, "node": providertest.Unknown,
	})).Outputs.Get("volumeId"))
	assert.Equal(t, providertest.Unknown, file.Preview(with(snippet, Props{"storage": providertest.Unknown})).Outputs.Get("volumeId"))

	file.Up(snippet)
	renamed := file.Preview(with(snippet, Props{"fileName": providertest.Unknown}))
	assert.Equal(t, providertest.Update, renamed.Action)
	assert.Equal(t, providertest.Unknown, renamed.Outputs.Get("volumeId"))
}

func TestPreviewNamesAMissingPrivilege(t *testing.T) {
	l := newLab(t).WithSSH()
	l.Stack.Config["apiToken"] = l.NewToken(t, pvesim.Grants{"/storage/local": {"Datastore.Audit"}})
	_, err := l.Resource("File", "file").TryPreview(iso)
	assert.ErrorContains(t, err, "Datastore.AllocateTemplate")
}

func TestCancelledUploadIsTrackedAndFinishedByTheNextRun(t *testing.T) {
	l := newLab(t).WithSSH()
	hang := l.Inject(pvesim.Fault{Kind: pvesim.HangAfter, Path: "*/upload", Skip: recordUploads})
	ctx, cancel := context.WithCancel(t.Context())
	l.Stack.Context = ctx
	go func() {
		defer cancel()
		awaitTrue(ctx, func() bool { _, found := l.StoredFile("pve1", isoID); return found })
	}()
	file := l.Resource("File", "file")
	_, err := file.TryApply(iso)
	require.Error(t, err)
	require.Equal(t, 1, hang.Hits())
	require.True(t, file.Failed)

	l.Stack.Context = t.Context()
	file.Up(iso)
	file.RequireSettled(iso)
	file.Destroy()
	assert.Empty(t, l.VolumesOn("pve1", "local"))
}

func TestUploadThatIsHungUpOnNamesTheMissingPrivilege(t *testing.T) {
	l := newLab(t)
	l.Stack.Config["apiToken"] = providertest.Secret(l.NewToken(t, pvesim.Grants{"/": {"Datastore.Audit"}}))
	l.Inject(pvesim.Fault{Kind: pvesim.Refused, Path: "*/upload", Count: pvesim.Always})
	_, err := l.Resource("File", "iso").TryApply(Props{
		"node": "pve1", "storage": "local", "contentType": "iso", "fileName": "large.iso", "content": "x",
	})
	require.ErrorContains(t, err, "lacks Datastore.AllocateTemplate on /storage/local")
}
